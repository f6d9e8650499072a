"""Each study's codes mean what its own dictionary says. Every row under `downloads/` is invented."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from forecog.cohort import CATALOGUE, Roster, inspect_tables, read_cohort
from forecog.errors import InputError

DOWNLOADS = Path(__file__).with_name("downloads")


def last_rows(cohort):
    last = cohort.visits.groupby("participant").tail(1)
    return [f"{row.participant} {row.date:%F} {row.diagnosis}".replace("nan", "alive") for row in last.itertuples()]


def told(cohort):
    return " ".join([*cohort.notes, *cohort.notices])


@pytest.fixture
def adni(tmp_path):
    """ADNI's three invented people, with more tables that are given as lines of text."""

    def read(**tables):
        for name in ("DXSUM.csv", "PTDEMOG.csv"):
            shutil.copy(DOWNLOADS / "adni-deaths" / name, tmp_path)
        for name, lines in tables.items():
            (tmp_path / f"{name}.csv").write_text("\n".join(lines))
        return read_cohort(tmp_path)

    return read


@pytest.mark.parametrize("form", ["coded", "decoded"])
def test_a_call_about_an_autopsy_is_no_sign_of_life(form):
    assert last_rows(read_cohort(DOWNLOADS / "adni-vistype" / form)) == [
        "90001 2021-02-01 alive",
        "90002 2021-02-01 alive",
        "90003 2019-02-01 MCI",
    ]


def test_adnis_deaths_are_used_or_counted():
    cohort = read_cohort(DOWNLOADS / "adni-deaths")
    assert last_rows(cohort) == ["90001 2019-11-20 dead", "90002 2019-02-01 MCI", "90003 2014-09-10 dead"]
    assert cohort.account.tallies["deaths"] == (3, 2)


@pytest.mark.parametrize(
    ("phase", "reason", "dead"),
    [
        ("ADNI1", "2", True),
        ("ADNI1", "1", False),
        ("ADNI2", "2", False),
        ("ADNI2", "11", False),
        ("ADNIGO", "6:1", True),
        ("ADNI2", '"Death (SAE required, provide details below)"', True),
    ],
)
def test_the_code_for_a_withdrawal_by_death_depends_on_the_phase(phase, reason, dead, adni):
    cohort = adni(TREATDIS=["PHASE,RID,EXAMDATE,WDREASON", f"{phase},90003,2014-09-10,{reason}"])
    assert cohort.visits.diagnosis.eq("dead").any() == dead


def test_a_withdrawal_needs_its_phase_and_may_have_only_a_year(adni):
    with pytest.raises(InputError, match="lacks the PHASE"):
        adni(TREATDIS=["RID,EXAMDATE,WDREASON", "90003,2014-09-10,1"])
    cohort = adni(TREATDIS=["PHASE,RID,EXAMDATE,EXAMDATEYR_DRVD,WDREASON", "ADNI2,90003,,2015,1"])
    assert last_rows(cohort)[-1] == "90003 2015-07-01 dead"


def test_a_withdrawal_dates_a_death_only_within_its_recorded_year(adni):
    cohort = adni(
        ADVERSE=["RID,AEOUTCOME,AEHDTHDT", "90001,Fatal,2019", "90002,5,2019", "90003,1,"],
        STUDYSUM=["RID,SDDATE,SDPRIMARY", "90001,2019-11-20,Death", "90002,2020-06-01,1", "90003,2015-01-01,13"],
    )
    assert last_rows(cohort) == ["90001 2019-11-20 dead", "90002 2019-07-01 dead", "90003 2014-02-01 MCI"]


def test_people_who_were_never_enrolled_are_left_out():
    cohort = read_cohort(DOWNLOADS / "adni-never-enrolled")
    assert set(cohort.visits.participant) == {"90001", "90002"}
    assert "never enrolled" in told(cohort)


def test_not_rolling_over_into_a_phase_keeps_the_earlier_visits(adni):
    cohort = adni(
        STUDYSUM=["RID,SDSTATUS,SDDATE,SDPRIMARY", "90003,1,2018-01-20,"],
        MMSE=["RID,VISCODE2,VISDATE,MMSCORE", "7,sc,2012-01-20,25", "8,sc,2012-01-20,25"],
        ARM=["RID,ARM,ENROLLED", "7,2,-1", "8,2,1"],
    )
    assert set(cohort.visits.participant) == {"90001", "90002", "90003", "8"}


def test_each_qc_rating_covers_the_regions_that_adni_lists():
    visits = read_cohort(DOWNLOADS / "adni-hippoqc").visits.groupby("participant").head(1)
    volumes = visits[["entorhinal", "fusiform", "middle_temporal"]].fillna(0).to_numpy().tolist()
    assert volumes == [[0, 0, 20.1], [3.7, 0, 0], [3.7, 16.1, 20.1]]


def test_volumes_that_failed_qc_are_in_the_account():
    columns = {each.column: each for each in read_cohort(DOWNLOADS / "adni-hippoqc").columns}
    assert columns["ST26CV"].blanked == {"the scan or the region failed QC": 2}


def test_the_mpacc_of_an_average_control_is_zero(real_data, adni):
    mean = pd.read_csv(real_data / "dictionaries" / "adni_pacc_norms.csv", index_col=0)["mean"]
    scores = [*mean[["adas_q4", "digit_symbol", "logical_memory_delayed", "mmse"]], 2.718282 ** mean.iloc[-1] - 1]
    header = "RID,VISCODE2,Q4SCORE,DIGITSCOR,LDELTOTAL,MMSCORE,TRABSCOR"
    visits = adni(NEUROBAT=[header, f"90001,bl,{','.join(map(str, scores))}"]).visits
    assert visits.loc[0, ["mpacc_digit", "mpacc_trails"]].tolist() == pytest.approx([0, 0], abs=1e-4)


def test_uds_4():
    cohort = read_cohort(DOWNLOADS / "nacc-uds4")
    person = cohort.visits.query("participant == 'NACC900002'")
    assert person[["ravlt_immediate", "ravlt_learning", "ravlt_forgetting"]].to_numpy().tolist() == [
        [42, 6, 3],
        [29, 3, 4],
    ]
    assert person[["moca", "moca_blind"]].fillna(0).to_numpy().tolist() == [[27, 0], [0, 15]]
    assert set(person.race) == {"Middle Eastern or North African"}
    assert cohort.account.tallies["deaths"] == (1, 0)


def test_oasis_3s_cause_is_the_primary_one():
    visits = read_cohort(DOWNLOADS / "oasis3-d1").visits
    assert visits.cause.dropna().tolist() == ["other", "other"]


def test_aibl_reads_by_itself_and_its_ids_are_not_adnis(tmp_path):
    folder = shutil.copytree(DOWNLOADS / "aibl", tmp_path / "aibl")
    (folder / "aibl_registry_01-Jan-2020.csv").write_text("RID,SITEID,VISCODE,EXAMDATE,RGCONDCT\n9001,1,bl,,1")
    cohort = read_cohort(folder)
    person = cohort.visits.query("participant == 'AIBL9002'")
    assert cohort.layout == "AIBL"
    assert person[["diagnosis", "mmse", "apoe4", "sex"]].to_numpy().tolist() == [
        ["MCI", 27, 1, "F"],
        ["MCI", 27, 1, "F"],
        ["dementia", 25, 1, "F"],
    ]
    assert person.age.tolist() == pytest.approx([75.7, 77.2, 78.7], abs=0.05)
    assert person.cause.iloc[-1] == "alzheimer"
    assert Roster(cohort.visits.participant).find("9002") is None

    scans = pd.DataFrame({"participant": [9002], "date": "2011-03-20", "hippocampus": 6.5})
    assert read_cohort(folder, imaging=scans).visits.hippocampus.dropna().tolist() == [6.5]


def test_aibls_tables_are_known_under_any_name():
    tables = [pd.read_csv(path) for path in sorted((DOWNLOADS / "aibl").iterdir())]
    pd.testing.assert_frame_equal(read_cohort(tables).visits, read_cohort(DOWNLOADS / "aibl").visits)


def test_freesurfers_template_is_left_out():
    folder = DOWNLOADS / "freesurfer-template"
    cohort = read_cohort(folder / "v.csv", imaging=folder / "aseg.tsv")
    assert cohort.visits.hippocampus.item() == 7.1
    assert "templates" in told(cohort)


def test_fastsurfers_longitudinal_folders_are_refused(tmp_path):
    people, scans = DOWNLOADS / "fastsurfer-aparc" / "v.csv", tmp_path / "aseg.tsv"
    scans.write_text("Measure:volume\tctx-lh-entorhinal\tctx-rh-entorhinal\nP01\t1800\t1700\nP01_bl\t1850\t1700")
    with pytest.raises(InputError, match="later ones too"):
        read_cohort(people, imaging=scans, skip_invalid=True)

    scans.write_text("Measure:volume\teTIV\nP01_bl\t1500000\nP02_bl\t1400000")
    (tmp_path / "P01").mkdir()
    (tmp_path / "P01" / "base-tps.fastsurfer").write_text("P01_bl\nP01_m12\n")
    assert [problem.rows for problem in inspect_tables(people, imaging=scans).problems] == [(2,)]


def test_fastsurfers_cortical_thickness():
    folder = DOWNLOADS / "fastsurfer-aparc"
    cohort = read_cohort(folder / "v.csv", imaging=[folder / "lh.tsv", folder / "rh.tsv"])
    assert cohort.visits.entorhinal_thickness.dropna().tolist() == [3.1, 3.3]
    assert cohort.measures["entorhinal_thickness"].source == "fastsurfer"


def test_a_column_called_amyloid_pet_is_the_users_own(read):
    assert list(read("participant,amyloid_pet\nA,1.55\nB,1.02").measures) == ["amyloid_pet"]


def test_the_manual_lists_every_measure():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "measures.md").read_text(encoding="utf-8")
    assert [name for name in CATALOGUE if f"| `{name}` |" not in page and not name.startswith("ecog_")] == []


def test_every_code_of_uds_4_is_a_value_or_a_gap(real_data):
    """Each variable that is read takes, in turn, both ends of every range that NACC lists for it."""
    listed = pd.read_csv(real_data / "dictionaries" / "nacc_uds4.csv").drop_duplicates("column", keep="last")
    listed = listed[listed["values"].str.startswith("Integers") & (listed.column != "BIRTHMO")]
    codes = {row.column: [int(code) for code in re.findall(r"\d+", row.values)] for row in listed.itertuples()}
    table = pd.DataFrame({column: (each * 8)[:8] for column, each in codes.items()})
    reading = inspect_tables(table.assign(NACCID=list("ABCDEFGH"), NACCUDSD=1))
    assert (reading.problems, reading.oddities) == ((), ())
    assert {"sex", "faq", "trails_b", "moca_blind", "cerad_delayed", "ravlt_immediate"} <= set(reading.cohort.measures)


def test_clinicas_oasis_is_staged_by_the_cdr(read):
    cohort = read("participant_id,session_id,MMS,diagnosis,cdr_global\nsub-OASIS10001,ses-M000,26,AD,0.5")
    assert cohort.visits.diagnosis.item() == "MCI"
