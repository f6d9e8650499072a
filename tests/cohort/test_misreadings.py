"""Tables that could pass for something else are read as they were meant, or refused with the line to add."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from forecog.cohort import inspect_tables, read_cohort, summarise
from forecog.errors import InputError
from forecog.files import csv_bytes

LONG = """
    participant,months,sex,age,diagnosis,mmse,grip
    1,0,F,74,MCI,29,30
    1,12,F,75,dementia,22,28
    2,0,M,70,CN,30,41
"""
ONSET = {"participant": "id", "onset": {"event": "flag", "years": "time"}}


def same(cohort, other):
    pd.testing.assert_frame_equal(cohort.visits, other.visits)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{}", "{}_m12"),
        ("{}_bl", "{}_Y1"),
        ("baseline_{}", "12mo_{}"),
        ("{}.M0", "{} month 12"),
        ("{}_2019", "{}_2020"),
    ],
)
def test_a_wide_table_becomes_visits(first, second, read):
    header = ",".join(form.format(name) for form in (first, second) for name in ("dx", "mmse", "grip"))
    same(read(f"participant,sex,age,{header}\n1,F,74,MCI,29,30,dementia,22,28\n2,M,70,CN,30,41,,,"), read(LONG))


@pytest.mark.parametrize(("first", "second"), [("_W1", "_W2"), ("", "_v3"), ("_1", "_2"), ("_bl", "_last")])
def test_waves_need_their_times(first, second, read):
    header = ",".join(name + wave for wave in (first, second) for name in ("diagnosis", "mmse", "grip"))
    header = header.replace("diagnosis_last", "dx_last")
    rows = ["1,F,74,MCI,29,30,dementia,22,28", "2,M,70,CN,30,41,,,"]
    table = "\n".join([f"participant,sex,age,{header}", *rows])
    with pytest.raises(InputError, match=rf'visits = {{ .*{second[1:].lower()}"? = "\?"'):
        read(table, skip_invalid=True)
    same(read(table, columns={"visits": {first[1:]: 0, second[1:]: 1}}), read(LONG))
    same(read(f"participant,sex,age{first},{header},age{second}\n{rows[0]},75\n{rows[1]},"), read(LONG))


def test_a_wide_tables_only_diagnosis_holds_at_each_visit(read):
    visits = read("participant,diagnosis,mmse,mmse_m12\nA,MCI,29,22\nB,CN,30,").visits
    assert visits.diagnosis.tolist() == ["MCI", "MCI", "CN"]


@pytest.mark.parametrize("named", ["Folstein", "Folstein_bl"])
def test_a_map_names_a_wide_tables_measure_by_its_stem_or_one_column(named, read):
    columns = {"participant": "id", "measures": {"mmse": named}, "onset": {"event": "dem_fu", "age": "age_last"}}
    visits = read("id,age_bl,Folstein_bl,Folstein_m6,dem_fu,age_last\nA,70,29,25,1,73", columns=columns).visits
    assert visits[["years", "mmse"]].fillna(0).to_numpy().tolist() == [[0, 29], [0.5, 25], [3, 0]]


def test_the_draft_leaves_a_wide_tables_visits_to_be_read():
    table = pd.DataFrame({"ID": ["A"], "dx_bl": "MCI", "dx_m12": "AD", "mmse_bl": 28, "mmse_m12": 20})
    draft = tomllib.loads(inspect_tables(table).draft)
    assert read_cohort(table, columns=draft).visits.diagnosis.tolist() == ["MCI", "dementia"]


def test_a_later_visits_column_is_never_a_baseline_input(read):
    visits = read("participant,mmse,mmse_y0.5,recall_m24\nA,28,27,5").visits
    assert visits[["years", "mmse", "recall"]].fillna(0).to_numpy().tolist() == [[0, 28, 0], [0.5, 27, 0], [2, 0, 5]]


def test_names_that_only_look_like_visits_are_left_alone(read):
    names = ["abeta_40", "abeta_38", "bmi_kg_m2", "il_6", "il_8", "vitamin_b12", "walk_4m", "walk_6m", "pc1", "pc2"]
    cohort = read(f"participant,mmse,{','.join(names)}\nA,28{',1.5' * len(names)}")
    assert set(cohort.measures) == {"mmse", *names}
    items = read("participant,years,faq,faq_1,faq_2\nA,0,3,1,2")
    assert len(items.visits) == 1


def test_a_later_visits_column_in_a_long_table_is_no_input(read):
    assert list(read("participant,years,mmse,mmse_m24\nA,0,28,20\nA,2,20,20").measures) == ["mmse"]


def test_a_wide_table_keeps_its_onsets_and_its_ends_of_follow_up(read):
    visits = read("id,mmse_bl,mmse_m12,flag,time\nA,27,21,1,0.5\nB,29,28,0,6\nC,28,,1,4", columns=ONSET).visits
    assert visits.years.tolist() == [0, 0.5, 1, 0, 1, 6, 0, 4]
    assert visits.diagnosis.eq("dementia").tolist() == [False, True, True, False, False, False, False, True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("participant,years,mmse\n0042,0,28\n42,1,27", "differ only in capitals, zeros"),
        ("participant,mmse\n1.23457E+11,28", "lost digits"),
        ("participant,years,date,baseline_age\nA,0,2020-01-10,70\nA,12,2021-01-12,70", "date disagree"),
        ("participant,years,baseline_age,mmse\nA,0,70,28\nA,12,70,27\nA,24,70,25", "look like months"),
        ("participant,months,age,mmse\nA,0,70,28\nA,2,72,27\nB,0,60,28\nB,2,62,27", "12 times faster"),
        ("participant,years,diagnosis\nA,0,MCI\nA,1,CBS\nB,0,MCI\nB,2,MCI", "codes = { CBS = "),
    ],
)
def test_what_skipping_would_not_put_right_is_refused(table, message, read):
    with pytest.raises(InputError, match=message):
        read(table, skip_invalid=True)


def test_ages_agree_with_times_and_births_unless_they_are_capped(read, problems):
    (problem,) = problems("participant,years,age,mmse\nA,0,70,28\nA,1,71,28\nA,2,82,27")
    assert problem.rows == (4,)
    assert problems("participant,date,dob,age\nA,2020-01-01,1950-01-01,60")
    assert read("participant,years,age,mmse\nA,0,88,28\nA,1,89+,28\nA,6,89+,27").visits.age.tolist() == [88, 89, 94]


def test_one_rule_of_identity_joins_tables(read):
    cohort = read("participant,years,mmse\n0042,0,28\n1-11,0,27", "participant,years,faq\n42,0,3\n11-1,0,4")
    assert cohort.visits.participant.tolist() == ["0042", "1-11", "11-1"]
    assert cohort.visits.loc[0, ["mmse", "faq"]].tolist() == [28, 3]


@pytest.mark.parametrize(
    ("values", "code"), [(range(40), 999), (range(52), 99), (range(15), -1), (range(5), -9), ([0, 1] * 9, 9)]
)
def test_a_spike_at_a_missing_code_is_refused_until_the_map_says_what_it_is(values, code):
    table = pd.DataFrame({"score": [*values, *values, code, code], "mmse": 28}).rename_axis("participant")
    with pytest.raises(InputError, match=rf"missing_codes = \[{code}\]"):
        read_cohort(table)
    assert read_cohort(table, columns={"missing_codes": [code]}).visits.score.isna().sum() == 2
    real = {"measures": {"score": {"column": "score", "missing_codes": []}}}
    assert read_cohort(table, columns=real).visits.score.notna().all()


@pytest.mark.parametrize("values", [range(88, 101), range(-9, 10), range(12), [*range(30), 60, 77, 99, 140]])
def test_usual_codes_among_other_values_are_values(values):
    assert not inspect_tables(pd.DataFrame({"score": [*values] * 3}).rename_axis("participant")).problems


@pytest.fixture(scope="module")
def survival():
    rng = np.random.default_rng(0)
    flag = np.arange(200) < 80
    mmse, time = rng.integers(25, 31, 200) - 3 * flag, rng.uniform(0.5, 4, 200) + 3 * ~flag
    return pd.DataFrame({"id": range(200), "mmse": mmse, "flag": flag * 1, "time": time})


def events(table, **event):
    columns = {**ONSET, "onset": {"event": {"column": "flag", **event}, "years": "time"}}
    return summarise(read_cohort(table, columns=columns, skip_invalid=True)).incident_dementias


def test_an_event_coded_1_and_2_needs_all_its_codes(survival):
    table = survival.assign(flag=survival.flag + 1)
    with pytest.raises(InputError, match=r'codes = { "1" = "\?", "2" = "\?" }'):
        events(table)
    with pytest.raises(InputError, match='"1" cannot be understood'):
        events(table, codes={"2": 1})
    assert events(table, codes={"1": 0, "2": 1}) == 80


def test_a_reversed_flag_is_refused_unless_its_name_and_its_people_agree(survival):
    table = survival.assign(flag=1 - survival.flag)
    with pytest.raises(InputError, match="1 means no dementia"):
        events(table)
    assert events(table, codes={"0": 1, "1": 0}) == events(survival) == 80
    assert events(table.rename(columns={"flag": "censored"}), column="censored") == 80
    with pytest.raises(InputError, match="its name says"):
        events(survival.rename(columns={"flag": "censor"}), column="censor")


def test_a_map_saved_by_powershell(survival, tmp_path):
    (tmp_path / "map.toml").write_text('participant="id"\r\n[onset]\r\nevent="flag"\r\nyears="time"\r\n', "utf-16")
    same(read_cohort(survival, columns=tmp_path / "map.toml"), read_cohort(survival, columns=ONSET))


def test_genotypes_labels_and_similar_names(read):
    cohort = read("""
        participant,APOE,CDR sum of boxes,FAQ score,neutrophils,neutrophils_%
        A,ε3/ε4,3,12,3.1,55
        B,E4E4,0,0,4,61
        C,2-3,0,0,4,61
    """)
    assert list(cohort.measures) == ["apoe4", "cdr_sb", "faq", "neutrophils", "neutrophils_percent"]
    assert cohort.visits.apoe4.tolist() == [1, 2, 0]


def test_a_last_row_that_tells_nothing_new_means_alive(read):
    cohort = read("""
        participant,years,diagnosis,age,sex,diploma,mmse
        A,0,CN,70,F,1,29
        A,5,,,,,
        B,0,CN,70,F,1,29
        B,2,,72,F,1,
        B,4,,74,F,1,
        C,0,CN,70,M,0,29
        C,2,,72,M,0,27
    """)
    assert cohort.visits.years.tolist() == [0, 5, 0, 4, 0, 2]
    assert cohort.is_visit.tolist() == [True, False, True, False, True, True]
    assert cohort.visits.loc[[1, 3], ["diagnosis", *cohort.measures]].isna().all(axis=None)
    assert (summarise(cohort).visits, summarise(cohort).known_alive) == (4, 2)
    same(read(csv_bytes(cohort.to_tidy())), cohort)


@pytest.mark.parametrize(
    "said", [{"death": {"event": "gone", "age": "end"}}, {"death": {"age": "died"}, "alive": {"age": "end"}}]
)
def test_a_map_gives_vital_status(said, read):
    table = "participant,age,mmse,gone,end,died\nA,70,28,1,75,75\nB,70,29,0,78,"
    visits = read(table, columns={**said, "ignore": ["gone"] * ("alive" in said)}).visits
    assert visits.years.tolist() == [0, 5, 0, 8]
    assert visits.diagnosis.fillna("").tolist() == ["", "dead", "", ""]


def test_headings_above_repeated_names_are_the_visits(read):
    table = ",,,Baseline,,,12 months,,\nparticipant,sex,age,dx,mmse,grip,dx,mmse,grip\n"
    same(read(f"{table}1,F,74,MCI,29,30,dementia,22,28\n2,M,70,CN,30,41,,,"), read(LONG))


def test_a_wide_table_beside_a_long_one_leaves_its_diagnoses_alone(read):
    visits = read(LONG, "participant,recall_bl,recall_m12\n1,9,4\n2,12,").visits
    assert visits[["diagnosis", "recall"]].to_numpy().tolist() == [["MCI", 9], ["dementia", 4], ["CN", 12]]
