"""What rows mean once they are read: time, gaps, duplicates, deaths, and columns outside the catalogue."""

import numpy as np
import pandas as pd
import pytest

from forecog.cohort import inspect_tables, read_cohort
from forecog.errors import InputError
from forecog.evaluation import cohort_leakage
from forecog.files import csv_bytes

FAULTY = """
    participant,years,diagnosis,sex,mmse,hippocampus
    A,0,CN,F,29,7.1
    A,0,CN,F,25,7.1

    B,0,MCI,M,45,6.5
    B,1,confused,M,ten,6400
    C,0,CN,F,28,
    C,2,dead,F,,
    C,3,CN,F,27,
    ,1,CN,F,27,
    D,0,CN,F,30,
    D,,CN,F,30,
    D,2,CN,M,30,
"""


def test_every_problem_is_reported_at_once_by_row(problems):
    found = {(problem.column, problem.rows): str(problem) for problem in problems(FAULTY)}
    expected = {
        ("", (2, 3)): "disagree on mmse",
        ("mmse", (5,)): "outside 0-30",
        ("mmse", (6,)): '"ten" cannot be read as a number',
        ("diagnosis", (6,)): '"confused"',
        ("hippocampus", (6,)): "1,000 times too large",
        ("", (9,)): "after the person's death",
        ("", (10,)): "no participant",
        ("", (12,)): "no time",
        ("", (11, 13)): "sex differs",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[place] for place, words in expected.items())


def test_invalid_values_are_left_out_only_when_asked(read):
    with pytest.raises(InputError, match=r"(?s)8 problems.*--skip-invalid"):
        read(FAULTY.replace("confused", ""))
    cohort = read(FAULTY, skip_invalid=True, columns={"diagnosis": {"codes": {"confused": ""}}})
    assert cohort.visits.mmse.fillna(-1).tolist() == [-1, -1, -1, 28, -1, 30, 30]
    assert len(cohort.notices) == 8
    assert cohort.notes == ("Invalid values in 9 rows of the tables were left out.",)


def test_rows_of_one_visit_fill_each_others_gaps(read):
    visits = read("participant,months,mmse\nA,12,27\nA,6,28\nA,6,28", "participant,months,faq\nA,6,2").visits
    assert visits[["years", "mmse", "faq"]].fillna(-1).to_numpy().tolist() == [[0, 28, 2], [0.5, 27, -1]]


def test_visit_labels_serve_where_there_is_no_other_time(read):
    assert read("participant,visit,mmse\nA,m18,27\nA,bl,28").visits.years.tolist() == [0, 1.5]


def test_only_inborn_facts_are_filled_backwards(read):
    visits = read("""
        participant,years,age,sex,apoe4,education,mmse,marital_status
        A,0,,,,,29,
        A,1,71,F,1,12,,widowed
        A,2,,,,,25,
    """).visits
    assert visits.sex.tolist() == ["F"] * 3
    assert visits.apoe4.tolist() == [1] * 3
    assert visits[["age", "education", "mmse"]].fillna(0).to_numpy().tolist() == [[0, 0, 29], [71, 12, 0], [72, 12, 25]]
    assert visits.marital_status.notna().tolist() == [False, True, False]


def test_an_age_that_never_changes_is_the_age_at_baseline(read):
    table = "participant,years,age,mmse\nA,0,70,29\nA,3,70,29\nB,0,70,29\nB,0.9,70,29"
    assert read(table).visits.age.tolist() == [70, 73, 70, 70]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("participant,years,age\nA,0,70\nA,12,71\nA,24,72", "12 times more slowly"),
        ("participant,years,mmse\nA,0,28\nA,365,27", "more than 80 years"),
        ("participant,mmse\nA,28\nA,27", "no time"),
        ("participant,years,mmse\np1,0,28\nP1,1,27", "differ only in capitals"),
        ("participant,sex\nA,1", 'codes = { "1" = '),
        ("participant,icv\nA,1.45", "1,000 times too small"),
        ("participant,mmse\nA,inf", "cannot be read as a number"),
        ("participant,date,birth_date\nA,2020-01-01,2019-01-01", "age at the visit works out"),
    ],
)
def test_tables_that_cannot_mean_what_they_say(table, message, read):
    with pytest.raises(InputError, match=message):
        read(table)


def test_a_person_with_an_id_and_nothing_else_is_set_aside(read):
    cohort = read("participant,years,site,mmse\nA,,,\nB,0,1,28\nB,,,\nC,0,1,")
    assert cohort.visits.participant.tolist() == ["B"]
    assert cohort.empty_participants == ("A", "C")
    assert read(csv_bytes(cohort.to_tidy())).empty_participants == ("A", "C")
    assert read("participant,mmse\nA,").visits.empty


def test_one_row_with_no_time_or_diagnosis_and_a_blank_column(read):
    cohort = read("participant,mmse,faq,grip\nA,28,,")
    assert cohort.visits[["participant", "years", "origin", "mmse"]].to_numpy().tolist() == [["A", 0, 0, 28]]
    assert list(cohort.measures) == ["mmse", "faq", "grip"]


def test_a_death_is_one_last_row_with_no_measures(read):
    visits = read("""
        participant,years,diagnosis,sex,mmse
        A,0,AD,F,20
        A,0,dead,F,
        A,2,dead,F,
        A,4,,F,
    """).visits
    assert visits.diagnosis.tolist() == ["dementia", "dead"]
    assert visits.cause[0] == "alzheimer"
    assert visits.loc[1, ["sex", "mmse"]].isna().all()
    dated = read("participant,date,mmse,date of death\nA,2020-01-01,28,2021-01-01\nB,2020-01-01,28,").visits
    assert dated.date.dt.year.tolist() == [2020, 2021, 2020]


def test_a_table_of_people_spreads_over_their_visits(read):
    visits = read(
        "participant,years,mmse,diagnosis\nA,1,27,\nA,0,29,",
        "participant,sex,age,abeta,diagnosis\nA,F,70,900,MCI",
    ).visits
    assert visits[["sex", "age", "abeta"]].fillna(0).to_numpy().tolist() == [["F", 70, 900], ["F", 71, 0]]
    assert visits.diagnosis.isna().all()


def test_other_columns_are_predictors_unless_ids_dates_outcomes_or_text():
    people = range(30)
    table = pd.DataFrame(
        {
            "participant": people,
            "Word count": people,
            "Grip (kg)": np.linspace(10, 40, 30),
            "smoker": ["Yes", "no"] * 15,
            "blood": ["A+", "A-", "a+"] * 10,
            "amygdala_ml": 2.9,
            "nfl_pg_ml": 21.5,
            "csf_glcm_Contrast": 0.3,
            "Hippocampus (mm3)": 7100,
            "ImageID": people,
            "entered": "4 March 2020",
            "sample": [f"tube {at}" for at in people],
            "notes": "fine",
            "agedem": 80,
        }
    )
    reading = inspect_tables(table)
    cohort = reading.result()
    assert {name: (each.modality, each.kind) for name, each in cohort.measures.items()} == {
        "hippocampus": ("mri", "continuous"),
        "amygdala": ("mri", "continuous"),
        "blood": ("other", "category"),
        "csf_glcm_Contrast": ("radiomics", "continuous"),
        "grip_kg": ("other", "continuous"),
        "nfl_pg_ml": ("other", "continuous"),
        "smoker": ("other", "whole"),
        "word_count": ("other", "whole"),
    }
    assert cohort.visits.hippocampus[0] == 7.1
    assert cohort.measures["blood"].categories == ("A+", "A-")
    assert {each.column for each in reading.columns if each.ignored_because} == {
        "ImageID",
        "entered",
        "sample",
        "notes",
        "agedem",
    }


def test_text_that_a_spreadsheet_would_run_survives_a_round_trip(read):
    cohort = read("participant,site,mmse\n=1+1,@home,28\n-5,+44,27")
    written = csv_bytes(cohort.to_tidy())
    assert b"'=1+1" in written
    pd.testing.assert_frame_equal(read(written).visits, cohort.visits)


def test_tables_from_different_sources_are_not_mixed(read):
    with pytest.raises(InputError, match="different sources"):
        read(
            "participant,years,icv,sources\nA,0,1400,mri=freesurfer", "participant,years,icv,sources\nB,0,1500,mri=spm"
        )


def test_columns_that_leak_the_outcome_are_named():
    rng = np.random.default_rng(0)
    converts = np.arange(200) < 60
    people = pd.DataFrame(
        {
            "participant": range(200),
            "flag": converts * 1,
            "group": np.where(converts, "worse", "stable"),
            "ses": np.where(np.arange(200) < 15, np.nan, rng.integers(1, 5, 200)),
            "honest": converts + rng.normal(size=200),
            "ward": rng.choice(list("ABCDEFGHIJKLMNOP"), 200),
        }
    )
    later = people.assign(years=2, diagnosis=np.where(converts, "dementia", "MCI"))
    cohort = read_cohort(pd.concat([people.assign(years=0, diagnosis="MCI"), later]))
    assert set(cohort_leakage(cohort)) == {"flag", "group", "ses"}


def test_a_cohort_shows_itself_without_naming_anyone(read):
    cohort = read("participant,years,mmse,diagnosis,sources\nP0417,0,28,CN,cognitive=<b>\nP0417,2,20,dementia,")
    assert repr(cohort) == "<Cohort: 1 participant, 2 visits, 1 measure>"
    page = cohort._repr_html_()
    assert "1 new dementia" in page
    assert "&lt;b&gt;" in page
    assert "P0417" not in page


def test_one_row_of_a_visit_gives_the_age_for_all_of_them(read):
    visits = read("participant,years,age,mmse\nA,0,70,\nA,0,,28\nA,1.4,71,\nA,1.4,,27").visits
    assert visits[["age", "mmse"]].to_numpy().tolist() == [[70, 28], [71, 27]]
