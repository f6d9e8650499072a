import tomllib

import pytest

from forecog.cohort import inspect_tables, read_cohort
from forecog.errors import InputError

CLINIC = """
    PatientNo,Seen,Status,Gender,MMSE_tot,HippoVol,Fluency,Discharge,DOB
    1,2020-01-15,1,2,29,7100,21,0,15/06/1950
    1,2021-01-15,2,2,-9,6900,n.d.,0,15/06/1950
    2,2020-01-15,3,1,18,,9,1,01/02/40
"""
MAP = """
participant = "PatientNo"
missing_codes = [-9, "n.d."]
ignore = ["Discharge"]
time = { date = "Seen" }
diagnosis = { column = "Status", codes = { 1 = "CN", 2 = "mci", 3 = "AD" } }

[measures]
sex = { column = "Gender", codes = { 1 = "M", 2 = "F" } }
mmse = "MMSE_tot"
hippocampus = { column = "HippoVol", unit = "mm3", source = "freesurfer" }
animals = { column = "Fluency", modality = "cognitive", low = 0, high = 77, worse = "low" }
"""


def test_a_map_gives_names_units_codes_and_time(read, tmp_path):
    (tmp_path / "map.toml").write_text(MAP)
    cohort = read(CLINIC, columns=tmp_path / "map.toml")
    visits = cohort.visits
    assert list(cohort.measures) == ["age", "sex", "mmse", "hippocampus", "animals"]
    assert visits.diagnosis.tolist() == ["CN", "MCI", "dementia"]
    assert visits.sex.tolist() == ["F", "F", "M"]
    assert visits.age.round(1).tolist() == [69.6, 70.6, 80]
    assert visits[["mmse", "hippocampus", "animals"]].fillna(0).to_numpy().tolist() == [
        [29, 7.1, 21],
        [0, 6.9, 0],
        [18, 0, 9],
    ]
    assert cohort.measures["hippocampus"].source == "freesurfer"
    assert cohort.measures["animals"].score


def test_an_onset_is_dated_at_the_next_visit_and_is_no_input(read):
    table = """
        id,t,mmse,case,when,gone,end
        1,0,29,1,14,1,40
        1,12,27,1,14,1,40
        1,24,20,1,14,1,40
        2,0,30,0,9,0,12
        2,12,30,0,9,0,12
    """
    columns = {
        "participant": "id",
        "time": {"months": "t"},
        "onset": {"event": "case", "months": "when"},
        "death": {"event": "gone", "months": "end"},
    }
    cohort = read(table, columns=columns)
    assert list(cohort.measures) == ["mmse"]
    assert cohort.visits.diagnosis.tolist() == [
        "nondemented",
        "nondemented",
        "dementia",
        "dead",
        "nondemented",
        "nondemented",
    ]
    assert (cohort.visits.years * 12).round().tolist() == [0, 12, 24, 40, 0, 12]
    to_forecast = read("id,t,mmse\n3,0,28", columns=columns)
    assert to_forecast.visits.mmse.tolist() == [28]
    assert len(to_forecast.notices) == 4


def test_baselines_with_a_time_to_event_gain_a_row_at_that_time(read):
    columns = {"participant": "id", "onset": {"event": "case", "years": "time"}}
    visits = read("id,mmse,case,time\n1,25,yes,2.5\n2,29,no,8", columns=columns).visits
    assert visits.years.tolist() == [0, 2.5, 0, 8]
    assert visits.diagnosis.tolist() == ["nondemented", "dementia", "nondemented", "nondemented"]
    assert visits.mmse.notna().tolist() == [True, False, True, False]


def test_a_map_can_amend_a_known_layout(read):
    columns = {"measures": {"diabetes": {"column": "DIABETES", "missing_codes": [9]}}, "ignore": ["NACCMMSE"]}
    cohort = read("NACCID,NACCUDSD,NACCMMSE,DIABETES\nA,1,28,1\nB,3,25,9", columns=columns)
    assert cohort.layout == "NACC UDS"
    assert list(cohort.measures) == ["diabetes"]
    assert cohort.visits.diabetes.fillna(-1).tolist() == [1, -1]


def test_a_missing_code_that_is_also_a_possible_value_is_asked_about(read):
    table = "participant,mmse,trails_b\nA,99,99"
    with pytest.raises(InputError, match=r'"trails_b": 99 is a missing code and also a possible value'):
        read(table, columns={"missing_codes": [99]})
    columns = {"missing_codes": [99], "measures": {"trails_b": {"column": "trails_b", "missing_codes": []}}}
    assert read(table, columns=columns).visits[["mmse", "trails_b"]].fillna(0).to_numpy().tolist() == [[0, 99]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ignore =", "ignored =", "ignored: no such key"),
        ('{ date = "Seen" }', '{ date = "Seen", age = "Age" }', "exactly one of"),
        ('"mci"', '"poorly"', 'cannot mean "poorly"'),
        ('"mm3"', '"pints"', 'cannot be converted from "pints"'),
        ('mmse = "MMSE_tot"', 'mmse = { column = "MMSE_tot", high = 35 }', "fixes its high"),
        ("animals =", "years =", "cannot name a measure"),
        ('"Discharge"', '"Discharged"', 'Did you mean "Discharge"'),
        ('"PatientNo"', '"Who"', "Name its column of IDs in the map"),
        ("[measures]", "[measures", "not TOML"),
    ],
)
def test_a_faulty_map_is_explained(old, new, message, read, tmp_path):
    (tmp_path / "map.toml").write_text(MAP.replace(old, new))
    with pytest.raises(InputError, match=message):
        read(CLINIC, columns=tmp_path / "map.toml")


def test_the_draft_finds_near_matches_and_leaves_codes_to_the_user(tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text(CLINIC.replace(" ", "").replace("-9", "").replace("n.d.", ""))
    draft = tomllib.loads(inspect_tables(path).draft)
    assert (draft["participant"], draft["time"]) == ("PatientNo", {"date": "Seen"})
    assert draft["measures"] == {"mmse": "MMSE_tot", "hippocampus": "HippoVol"}
    assert draft["columns"]["Status"] == {"codes": {"1": "?", "2": "?", "3": "?"}}
    with pytest.raises(InputError, match="unanswered"):
        read_cohort(path, columns=draft)
    draft["columns"]["Status"]["codes"] = {"1": "CN", "2": "MCI", "3": "dementia"}
    draft["columns"]["Gender"]["codes"] = {"1": "M", "2": "F"}
    assert read_cohort(path, columns=draft).visits.diagnosis.tolist() == ["CN", "MCI", "dementia"]
    assert read_cohort(path, columns=draft).visits.hippocampus[0] == 7.1


def test_oasis_3_can_be_staged_by_its_clinicians_and_then_says_nothing_of_the_cdr(read):
    table = "OASISID,days_to_visit,CDRTOT,dx1\nOAS30001,0,0,Cognitively normal\nOAS30001,400,0.5,AD Dementia"
    assert any("global CDR" in note for note in read(table).notes)
    cohort = read(table, columns={"diagnosis": "dx1"})
    assert cohort.visits.diagnosis.tolist() == ["CN", "dementia"]
    assert cohort.visits.cause[1] == "alzheimer"
    assert not cohort.notes


def test_a_time_to_death_may_be_counted_from_each_visit(read):
    table = "participant,years,mmse,left\nA,0,28,5\nA,2,25,3"
    assert read(table, columns={"death": {"years": "left"}}).visits.years.tolist() == [0, 2, 5]
