"""However a table records outcomes and visits, it gives the same risks or a refusal. The people are synthetic."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, read_cohort
from forecog.tasks import TaskSettings, build_examples

pytestmark = pytest.mark.filterwarnings("ignore::forecog.InputWarning")
ONSET = {"participant": "participant", "onset": {"event": "dem", "years": "time"}}


@pytest.fixture(scope="module")
def cohort():
    tidy = forecog.simulate_cohort(300, seed=4, deaths=True).cohort.to_tidy()
    table = tidy[["participant", "years", "diagnosis", "age", "mmse"]]
    return table[table["diagnosis"].notna()].replace({"diagnosis": {"EMCI": "MCI", "LMCI": "MCI"}})


@pytest.fixture(scope="module")
def a_row_a_person():
    random = np.random.default_rng(0)
    onset, death, leaving = random.exponential([[12], [9], [8]], (3, 300))
    time = np.min([onset, death, leaving], axis=0)
    outcomes = {"time": time + 0.01, "dem": (onset == time).astype(int), "died": (death == time).astype(int)}
    return pd.DataFrame({"participant": np.arange(300), "age": random.normal(75, 5, 300), **outcomes})


def examples_of(table, **options):
    return build_examples(read_cohort(table, **options), TaskSettings())


def test_deaths_leave_a_row_a_person_exact(a_row_a_person):
    examples = examples_of(a_row_a_person, columns=ONSET | {"death": {"event": "died", "years": "time"}})
    assert examples.observation == "exact"
    assert np.bincount(examples.event)[1:].tolist() == a_row_a_person[["dem", "died"]].sum().tolist()


def test_a_time_only_for_the_events_is_refused(a_row_a_person):
    table = a_row_a_person.assign(time=a_row_a_person["time"].where(a_row_a_person["dem"] == 1)).drop(columns="died")
    with pytest.raises(InputError, match="end of follow-up of those with no event"):
        examples_of(table, columns=ONSET)


def test_diagnoses_given_only_when_they_change_are_refused(cohort):
    unchanged = cohort["diagnosis"].eq(cohort.groupby("participant")["diagnosis"].shift())
    with pytest.raises(InputError, match="only when it changes"):
        examples_of(cohort.assign(diagnosis=cohort["diagnosis"].mask(unchanged)))
    with pytest.raises(InputError, match="carry_forward = true"):
        examples_of(cohort.assign(diagnosis=cohort["diagnosis"].mask(unchanged).replace("MCI", "CIND")))

    changes = cohort.assign(diagnosis=cohort["diagnosis"].mask(unchanged & cohort["mmse"].notna()))
    assert read_cohort(changes, columns={"carry_forward": True}).visits.equals(read_cohort(cohort).visits)


@pytest.mark.parametrize(("flag", "codes"), [("died", (0, 1)), ("Vital status", ("Alive", "Dead"))])
def test_a_flag_says_whose_time_of_death_is_one(cohort, flag, codes):
    dead = cohort["diagnosis"].eq("dead")
    died, end = dead.groupby(cohort["participant"]).transform("any"), cohort.groupby("participant")["years"]
    table = cohort.assign(**{flag: np.where(died, codes[1], codes[0])}, death_years=end.transform("max"))[~dead]
    assert read_cohort(table).visits["diagnosis"].eq("dead").sum() == dead.sum() > 10

    with pytest.raises(InputError, match="marks people as dead"):
        read_cohort(table.drop(columns="death_years"))


def test_empty_rows_for_planned_visits_are_no_signs_of_life(cohort):
    last = cohort.groupby("participant").tail(1).query("diagnosis != 'dead'")[["participant", "years"]]
    padded = pd.concat([cohort, *(last.assign(years=last["years"] + later) for later in (1, 2))])
    pd.testing.assert_frame_equal(read_cohort(padded).visits, read_cohort(cohort).visits)


def test_a_trials_covariate_comes_from_baseline_or_not_at_all(cohort):
    model = forecog.fit(cohort, model="cox")
    rows = [("late", 0.5, 20), ("plain", 0, 24), ("screened", -0.1, 28), ("screened", 0, 24), ("screened", 1, 15)]
    trial = pd.DataFrame(rows, columns=["participant", "years", "mmse"]).assign(diagnosis="MCI", age=np.nan)
    found = model.predict(trial, horizons=[2], start="first").set_index("participant")
    assert found.loc["screened", "risk_dementia"] == found.loc["plain", "risk_dementia"]
    assert found.loc["screened", "from_years"] == 0
    assert np.isnan(found.loc["late", "risk_dementia"])
    assert "after baseline" in found.loc["late", "warnings"]
    assert model.predict(trial, horizons=[2])["from_years"].tolist() == [0.5, 0, 1]


def test_a_dementia_flag_is_not_passed_over_for_an_absent_diagnosis(cohort):
    person = pd.DataFrame({"participant": ["a"], "age": 74, "mmse": 24, "dementia": 1})
    with pytest.raises(InputError, match='column "dementia"'):
        forecog.fit(cohort, model="cox").predict(person)


def test_visits_may_be_named_with_at():
    wide = pd.DataFrame({"participant": ["a"], "mmse": 28, "MMSE at 12 months": 24})
    assert read_cohort(wide).visits[["years", "mmse"]].to_numpy().tolist() == [[0, 28], [1, 24]]


def test_spaces_separate_where_nothing_else_does(cohort, tmp_path):
    cohort.to_csv(tmp_path / "cohort.txt", sep=" ", index=False, na_rep="NA")
    pd.testing.assert_frame_equal(read_cohort(tmp_path / "cohort.txt").visits, read_cohort(cohort).visits)


def outcomes_of(table, **options):
    """The years to each person's dementia and death, and to the last time that they were free of dementia."""
    visits = read_cohort(table, **options).visits
    years = visits.assign(diagnosis=visits["diagnosis"].replace(["CN", "MCI"], "nondemented"))
    years = years.groupby(["participant", "diagnosis"])["years"]
    return years.min().unstack().assign(nondemented=years.max().unstack()["nondemented"])


def dates(years):
    return (pd.Timestamp("2010-01-01") + pd.to_timedelta(np.round(years * 365.25), "D")).dt.strftime("%Y-%m-%d")


def test_a_flag_on_an_interval_belongs_to_its_stop_even_if_a_draft_took_it_for_the_diagnosis():
    start = np.tile([0, 1.1, 2.3], 20)
    table = pd.DataFrame({"id": np.repeat(range(20), 3), "tstart": start, "tstop": np.tile([1.1, 2.3, 3.2], 20)})
    table = table.assign(mmse=28, dementia=((start == 2.3) & (table["id"] < 8)).astype(int))
    drafted = {"column": "dementia", "codes": {"0": "nondemented", "1": "dementia"}}
    found = outcomes_of(table, columns={"participant": "id", "time": {"years": "tstart"}, "diagnosis": drafted})
    assert found["dementia"].dropna().tolist() == pytest.approx([3.2] * 8)


def test_the_code_of_a_later_dementia_is_not_the_first_visits_diagnosis(a_row_a_person):
    people, ill = a_row_a_person, a_row_a_person["dem"] == 1
    table = people[["participant", "age"]].assign(
        date="2010-01-01", dementia_date=dates(people["time"]).where(ill), icd=np.where(ill, "G30.9", None)
    )
    table["free_date"] = dates(people["time"]).mask(ill)
    free = {"free": {"date": "free_date"}}
    assert outcomes_of(table, columns=free)["dementia"].min() > 0
    with pytest.raises(InputError, match="over a year before its onset"):
        read_cohort(table, columns=free | {"diagnosis": {"column": "icd"}, "onset": {"date": "dementia_date"}})


def test_a_last_visit_just_before_its_planned_time_still_counts():
    table = pd.DataFrame({"participant": range(30), "mmse_bl": 28, "mmse_m12": 27, "mmse_m24": 26, "seen": 1.9})
    table["onset"] = np.where(table["participant"] < 5, 3.0, np.nan)
    found = outcomes_of(table, columns={"onset": {"years": "onset"}, "free": {"years": "seen"}})
    assert found["nondemented"].tolist() == pytest.approx([1.9] * 30)


def test_a_list_of_events_dates_dementia_and_death(a_row_a_person):
    people = a_row_a_person
    exams = pd.concat(people[["participant"]].assign(date=day, mmse=28) for day in ("2009-01-01", "2010-01-01"))
    kind = np.select([people["dem"] == 1, people["died"] == 1], ["Dementia", "Death"], "Stroke")
    found = outcomes_of([exams, people[["participant"]].assign(event=kind, event_date=dates(people["time"]))])
    for outcome, flag in (("dementia", "dem"), ("dead", "died")):
        expected = 1 + people["time"][people[flag] == 1]
        assert sorted(found[outcome].dropna()) == pytest.approx(sorted(expected), abs=0.01)


def test_a_table_of_times_to_events_is_a_cohort_by_itself(a_row_a_person):
    people = a_row_a_person
    columns = {"USUBJID": people["participant"], "AGE": people["age"], "PARAMCD": "TTDEM", "STARTDT": "2010-01-01"}
    table = pd.DataFrame(columns).assign(ADT=dates(people["time"]), AVAL=people["time"] * 365, CNSR=1 - people["dem"])
    assert list(read_cohort(table).measures) == ["age"]
    assert outcomes_of(table)["dementia"].count() == people["dem"].sum()


def test_the_time_to_another_event_and_its_flag_are_no_inputs_but_a_duration_is(a_row_a_person):
    random = np.random.default_rng(1)
    stroke, diabetes = random.random((2, 300)) < 0.2
    table = a_row_a_person.assign(stroke=stroke * 1, stroke_days=random.integers(1, 900, 300))
    table = table.assign(diabetes=diabetes * 1, diabetes_years=diabetes * random.uniform(1, 20, 300))
    cohort = read_cohort(table.drop(columns="died"), columns=ONSET)
    assert list(cohort.measures) == ["age", "diabetes", "diabetes_years"]


def test_undated_forms_belong_to_the_first_visit_if_they_come_first_and_to_none_if_they_come_last(cohort):
    visits = cohort[cohort["diagnosis"] != "dead"]
    people = visits[["participant"]].drop_duplicates()
    table = pd.concat([people.assign(smoker=1), visits, people.assign(form_9=2)]).sort_values(
        "participant", kind="stable"
    )
    read = read_cohort(table)
    assert "form_9" not in read.measures
    assert read.visits["smoker"].notna().equals(read.visits["years"].eq(0))
    assert len(read.visits) == len(visits)


def test_a_ptid_does_not_make_a_table_adnis(cohort):
    assert read_cohort(cohort.rename(columns={"participant": "ptid"})).visits.equals(read_cohort(cohort).visits)


def test_a_conference_a_few_days_after_the_tests_diagnoses_their_visit(cohort):
    visits = cohort[cohort["diagnosis"].ne("dead") & cohort["mmse"].notna()]
    conferences = visits.drop(columns="mmse").assign(years=visits["years"] + 0.02, age=visits["age"] + 0.02)
    read = read_cohort(pd.concat([visits.drop(columns="diagnosis"), conferences])).visits
    pd.testing.assert_frame_equal(read.drop(columns="origin"), read_cohort(visits).visits.drop(columns="origin"))
    assert (read["origin"] - read["years"]).to_numpy() == pytest.approx(0.02)


def test_records_that_end_after_a_death_follow_nobody_beyond_it(a_row_a_person):
    times = {f"{flag}_at": a_row_a_person["time"].where(a_row_a_person[flag] == 1) for flag in ("dem", "died")}
    table = a_row_a_person[["participant", "age"]].assign(**times, end=60.0)
    table["end"] = table["end"].mask(table["dem_at"].notna())
    stated = {"onset": {"years": "dem_at"}, "death": {"years": "died_at"}, "free": {"years": "end"}}
    dead = outcomes_of(table, columns=stated).dropna(subset="dead")
    assert len(dead) == a_row_a_person["died"].sum()
    assert dead["nondemented"].equals(dead["dead"])


@pytest.mark.parametrize("code", [-96, 4444])
def test_any_number_that_many_rows_share_far_from_the_rest_is_asked_about(a_row_a_person, code):
    seconds = np.where(np.arange(300) % 10, 30 + np.arange(300), code)
    with pytest.raises(InputError, match=rf"missing_codes = \[{code}\]"):
        read_cohort(a_row_a_person.drop(columns="died").assign(walk=seconds), columns=ONSET)


def test_a_legend_in_a_flags_name_does_not_turn_it_round(a_row_a_person):
    name = "Progression (0=stable, 1=dementia)"
    table = a_row_a_person.drop(columns="died").rename(columns={"dem": name})
    found = outcomes_of(table, columns={"onset": {"event": name, "years": "time"}})
    assert found["dementia"].count() == a_row_a_person["dem"].sum()


def test_a_late_date_is_asked_about_beside_an_open_question_on_the_diagnosis(cohort):
    visits = cohort[cohort["diagnosis"].ne("dead")]
    died = cohort["years"].where(cohort["diagnosis"].eq("dead")).groupby(cohort["participant"]).transform("max")
    table = visits.assign(date=dates(visits["years"]), zgon=dates(died), diagnosis=pd.factorize(visits["diagnosis"])[0])
    reading = forecog.cohort.inspect_tables(table)
    assert [each.column for each in (*reading.problems, *reading.cohort.questions)] == ["diagnosis", "zgon"]


def test_the_time_of_death_is_not_the_end_of_an_interval_that_holds_the_onset(a_row_a_person):
    people = a_row_a_person
    table = people[["participant", "age"]].assign(inc_dem=people["dem"], dem_years=people["time"], mort=people["died"])
    found = outcomes_of(table.assign(mort_years=people["time"] + 3 * people["dem"]))
    assert sorted(found["dementia"].dropna()) == pytest.approx(sorted(people["time"][people["dem"] == 1]))


def test_an_age_at_extraction_gives_way_to_the_date_of_birth(cohort):
    visits = cohort[cohort["diagnosis"].ne("dead")]
    people = visits.groupby("participant")["age"]
    table = visits.assign(date=dates(visits["years"]), dob=dates(-people.transform("first")))
    read = read_cohort(table.assign(age=people.transform("last").round() + 2)).visits
    assert read["age"].to_numpy() == pytest.approx(read_cohort(visits).visits["age"].to_numpy(), abs=0.1)


def test_a_dash_beside_a_plus_is_an_answer(a_row_a_person):
    table = a_row_a_person.drop(columns="died").assign(amyloid=np.resize(["+", "-", "-"], 300))
    first = read_cohort(table, columns=ONSET).visits.drop_duplicates("participant")
    assert sorted(first["amyloid"].value_counts()) == [100, 200]


def test_one_greek_letter_does_not_make_a_file_western(tmp_path):
    (tmp_path / "t.csv").write_text("participant,age,ΔMMSE\n1,70,2\n", encoding="utf-8")
    (tmp_path / "map.toml").write_text('participant = "participant"\nmeasures.change = "ΔMMSE"\n', encoding="utf-8")
    assert read_cohort(tmp_path / "t.csv", columns=tmp_path / "map.toml").visits["change"].tolist() == [2]


def test_a_list_of_icd_codes_dates_dementia(a_row_a_person):
    people = a_row_a_person
    exams = pd.concat(people[["participant"]].assign(date=day, mmse=28) for day in ("2009-01-01", "2010-01-01"))
    codes = people[["participant"]].assign(eventdate=dates(people["time"]), icd=np.where(people["dem"], "F03", "I10"))
    found = outcomes_of([exams, pd.concat([codes.assign(eventdate=dates(people["time"] + 1)), codes])])
    assert found["dementia"].min() == pytest.approx(1 + people["time"][people["dem"] == 1].min(), abs=0.01)
    assert (found["dementia"].count(), found["nondemented"].count()) == (people["dem"].sum(), 300)


def test_a_flag_of_dementia_at_baseline_is_asked_about_and_then_used(a_row_a_person):
    prevalent = (a_row_a_person["dem"] == 0) & (a_row_a_person.index < 30)
    table = a_row_a_person.drop(columns="died").assign(prevdem=prevalent * 1)
    (problem,) = forecog.cohort.inspect_tables(table, columns=ONSET).problems
    found = outcomes_of(table, columns=ONSET | tomllib.loads(problem.fixes[0].line))
    assert found["dementia"].eq(0).sum() == prevalent.sum()
    assert found["dementia"].count() == prevalent.sum() + table["dem"].sum()


def test_a_reason_for_censoring_tells_who_died(a_row_a_person):
    people = a_row_a_person
    reason = np.select([people["dem"] == 1, people["died"] == 1], ["Dementia", "Death without dementia"], "Last visit")
    columns = {"USUBJID": people["participant"], "MMSEBL": 27, "PARAMCD": "TTDEM", "STARTDT": "2010-01-01"}
    table = pd.DataFrame(columns).assign(ADT=dates(people["time"]), AVAL=1, CNSR=1 - people["dem"], EVNTDESC=reason)
    assert list(read_cohort(table).measures) == ["mmse"]
    assert outcomes_of(table)[["dementia", "dead"]].count().tolist() == people[["dem", "died"]].sum().tolist()


def test_a_month_of_death_joins_its_year():
    table = pd.DataFrame({"participant": range(12), "date": "2010-01-01", "mmse": 28, "diagnosis": "CN"})
    died = {"death_year": [2014] * 4 + [None] * 8, "death_month": [1, 2, 11, 12] + [None] * 8}
    visits = read_cohort(table.assign(**died)).visits
    assert sorted(visits["date"][visits["diagnosis"] == "dead"].dt.month) == [1, 2, 11, 12]


def test_a_panels_rows_for_missed_waves_are_no_visits(cohort):
    visits = cohort[cohort["diagnosis"] != "dead"].assign(sampling=1.5)
    missed = visits[["participant"]].drop_duplicates().assign(sampling=0.5)
    assert read_cohort(pd.concat([visits, missed])).visits.equals(read_cohort(visits).visits)


def test_a_column_that_starts_from_zero_is_not_asked_about(cohort):
    visits = cohort[cohort["diagnosis"] != "dead"]
    followed = np.log1p(visits["years"]).where((visits["years"] == 0) | (visits["years"] > 0.9))
    assert read_cohort(visits.assign(log_followed=followed)).visits["log_followed"].min() == 0


def test_a_death_after_leaving_for_another_reason_is_still_a_death(cohort):
    died = cohort["years"].where(cohort["diagnosis"].eq("dead")).groupby(cohort["participant"]).transform("max")
    has_left = pd.factorize(cohort["participant"])[0] % 4 == 0
    reason = np.where(died.notna() & ~has_left, "Deceased", "Completed")
    table = cohort.assign(exit_reason=reason, death_years=died)[cohort["diagnosis"] != "dead"]
    assert outcomes_of(table)["dead"].count() == cohort["diagnosis"].eq("dead").sum()


def test_an_onset_within_hours_of_the_first_visit_is_an_onset():
    table = pd.DataFrame({"participant": 1, "years": [0, 0.001], "diagnosis": ["nondemented", "dementia"]})
    assert read_cohort(table).visits["years"].tolist() == [0, 0.001]
