"""One invented clinic, kept in the ways that data managers keep one. None of these needs a map."""

import re
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.cohort import inspect_tables, read_cohort, summarise
from forecog.cohort.maps.draft import draft_map
from forecog.cohort.vocabulary import diagnosis_of, is_no_answer
from forecog.evaluation.audits.hindsight import questions_about

VISITS = pd.read_csv(
    Path(__file__).with_name("cases") / "vital-other-names/same.csv", parse_dates=["date", "death_date"]
)
BY_PERSON = VISITS.groupby("participant")
WAVE = BY_PERSON.cumcount()
FIRST, LAST, DIED = BY_PERSON.date.transform("first"), BY_PERSON.date.transform("last"), VISITS.death_date
ONSET = VISITS.date.where(VISITS.diagnosis == "dementia").groupby(VISITS.participant).transform("min")
LONG = VISITS[["participant", "date", "diagnosis", "age", "sex", "mmse"]]
PEOPLE = LONG[WAVE == 0][["participant", "age", "sex", "mmse"]]


def years(until, since=FIRST):
    return ((until - since).dt.days / 365.25).round(2)


def wide(name, table=LONG):
    visits = table.drop(columns="sex").assign(wave=WAVE).pivot(index="participant", columns="wave")
    visits.columns = [name(column, wave) for column, wave in visits.columns]
    return PEOPLE[["participant", "sex"]].join(visits, on="participant")


def asked(tables, **options):
    reading = inspect_tables(tables, **options)
    return reading.problems or reading.cohort.questions


WITH_DEATHS = {
    "the year of death": LONG.assign(year_of_death=DIED.dt.year),
    "the age at death": LONG.assign(AgeDied=BY_PERSON.age.transform("first") + years(DIED)),
    "days to death": LONG.assign(days_to_death=(DIED - FIRST).dt.days),
    "overall survival": LONG.assign(os_event=DIED.notna() * 1, os_months=12 * years(DIED.fillna(LAST))),
    "four dates": PEOPLE.assign(baseline_date=FIRST, dementia_date=ONSET, death_date=DIED, last_seen=LAST),
    "two flags and two times": PEOPLE.assign(
        dem=ONSET.notna() * 1,
        years_to_dem=years(ONSET.fillna(LAST)),
        death=DIED.notna() * 1,
        years_to_death=years(DIED.fillna(LAST)),
    ),
    "a row for each death": pd.concat(
        [LONG.assign(seen="Interviewed"), PEOPLE[["participant"]].assign(date=DIED, seen="Died").dropna()]
    ),
    "a visit that is a death": pd.concat(
        [LONG.assign(visit="Clinic"), PEOPLE[["participant"]].assign(date=DIED, visit="Death").dropna()]
    ),
    "an ID on each first row": LONG.assign(participant=LONG.participant.where(WAVE == 0), dod=DIED),
    "times to events": [
        LONG.drop(columns="diagnosis"),
        pd.concat(
            PEOPLE[["participant"]].assign(PARAMCD=code, AVAL=1, CNSR=time.isna() * 1, ADT=time.fillna(LAST))
            for code, time in (("TTDEM", ONSET), ("TTDTH", DIED))
        ),
    ],
}
WITHOUT_DEATHS = {
    "a flag at each visit": LONG.drop(columns="diagnosis").assign(dementia=LONG.diagnosis.eq("dementia") * 1),
    "a date of diagnosis": LONG.drop(columns="diagnosis").assign(date_of_dementia_diagnosis=ONSET),
    "the next visit's values": LONG.assign(dx_next=BY_PERSON.diagnosis.shift(-1), mmse_next=BY_PERSON.mmse.shift(-1)),
    "the time that is left": LONG.assign(ttd=years(ONSET, VISITS.date)),
    "two diagnoses": PEOPLE.assign(
        baseline_dx=LONG.diagnosis, followup_dx=BY_PERSON.diagnosis.transform("last"), followup_years=years(LAST)
    ),
    "stable and progressive": PEOPLE.assign(
        group=pd.Series(np.where(ONSET.notna(), "pMCI", "sMCI")), months_followed=12 * years(ONSET.fillna(LAST))
    ),
    "a flag for each kind": PEOPLE.assign(
        AD=(ONSET.dt.day <= 15) * 1, VaD=(ONSET.dt.day > 15) * 1, followup_years=years(ONSET.fillna(LAST))
    ),
    "a tick for each diagnosis": LONG.drop(columns="diagnosis").assign(
        **{stage: np.where(LONG.diagnosis == stage, "x", None) for stage in ("CN", "MCI", "dementia")}
    ),
    "a summary of the visits": LONG.assign(mmse_sd=BY_PERSON.mmse.transform("std")),
    "numbered rows": LONG.rename(columns={"participant": "Code"}).assign(ID=range(len(LONG))),
    "months alone": LONG.assign(date=LONG.date.dt.strftime("%Y-%m")),
    "a date in parts": LONG.drop(columns="date").assign(visit_year=LONG.date.dt.year, visit_month=LONG.date.dt.month),
    "other dates": LONG.rename(columns={"date": "Seen on"}).assign(
        entered=LAST, mri_date=LONG.date + pd.Timedelta(days=20)
    ),
    "labels in front": wide(lambda column, wave: f"T{wave}_{column}"),
    "labels in words": wide(lambda column, wave: f"{column} ({wave} years)" if wave else f"{column} (Baseline)"),
    "repeated names": wide(lambda column, wave: f"{column}.{wave}" if wave else column),
    "numbers run in": wide(lambda column, wave: f"{column}{wave + 1}"),
}


@pytest.mark.parametrize("name", [*WITH_DEATHS, *WITHOUT_DEATHS])
def test_every_outcome_is_found_and_none_becomes_an_input(name):
    tables = (WITH_DEATHS | WITHOUT_DEATHS)[name]
    reading = inspect_tables(tables)
    cohort = reading.result()
    drafted = read_cohort(tables, columns=tomllib.loads(draft_map({}, reading.hints, [])))
    pd.testing.assert_frame_equal(drafted.visits, cohort.visits)
    summary = summarise(cohort)
    assert (summary.participants, summary.incident_dementias, summary.deaths) == (130, 49, 39 * (name in WITH_DEATHS))
    assert list(cohort.measures) == ["age", "sex", "mmse"]
    assert not cohort.questions


def test_a_worksheet_may_list_the_deaths_or_the_dementias(tmp_path):
    with pd.ExcelWriter(tmp_path / "clinic.xlsx") as book:
        LONG.drop(columns="diagnosis").to_excel(book, sheet_name="Visits", index=False)
        for title, dates in (("Deaths", DIED), ("Dementia", ONSET)):
            listed = PEOPLE[["participant"]].assign(Date=dates, Source="Registry").dropna()
            listed.to_excel(book, sheet_name=title, index=False)
    summary = summarise(read_cohort(tmp_path / "clinic.xlsx"))
    assert (summary.visits, summary.incident_dementias, summary.deaths) == (503, 49, 39)


def test_a_worksheet_of_converters_is_no_table_of_the_healthy(tmp_path):
    with pd.ExcelWriter(tmp_path / "clinic.xlsx") as book:
        for title, chosen in (("Converters", ONSET.notna()), ("Non-converters", ONSET.isna())):
            PEOPLE[chosen[PEOPLE.index]].to_excel(book, sheet_name=title, index=False)
    (problem,) = inspect_tables(tmp_path / "clinic.xlsx").problems
    assert len(problem.rows) == 49


def test_the_flags_of_an_interval_hold_at_its_stop():
    table = pd.DataFrame(
        {"id": [1, 1, 2, 2], "start_months": [0, 12, 0, 6], "stop_months": [12, 30, 6, 18], "mmse": 27}
    )
    visits = read_cohort(table.assign(dementia=[0, 1, 0, 0], death=[0, 0, 0, 1])).visits
    assert visits.years.tolist() == [0, 1, 2.5, 0, 0.5, 1.5, 1.5]
    assert visits.diagnosis.str[:3].tolist() == ["non", "non", "dem", "non", "non", "non", "dea"]


@pytest.mark.parametrize(
    "columns",
    [
        {"zzz": DIED},
        {"zzz": DIED.dt.strftime("%Y%m%d")},
        {"q": DIED.notna() * 1, "zzz": BY_PERSON.age.transform("first") + years(DIED.fillna(LAST))},
        {"q": DIED.notna() * 1, "zzz": 12 * years(DIED.fillna(LAST))},
    ],
)
def test_a_time_after_the_last_visit_is_asked_about_whatever_its_name(columns):
    (problem,) = asked(LONG.assign(**columns))
    answer = tomllib.loads(problem.fixes["q" in columns].line)
    assert summarise(read_cohort(LONG.assign(**columns), columns=answer)).deaths == 39


@pytest.mark.parametrize(
    ("column", "table"),
    [
        ("diagnosis", LONG.assign(diagnosis=BY_PERSON.diagnosis.transform("last"), date_of_diagnosis=LAST)),
        (
            "zzz",
            LONG.drop(columns="diagnosis").assign(zzz=LONG.diagnosis.map({"CN": "a", "MCI": "b", "dementia": "c"})),
        ),
        ("zzz", LONG.drop(columns="diagnosis").assign(zzz=LONG.diagnosis.map({"CN": 0, "MCI": 1, "dementia": 2}))),
        ("diag_02", LONG.drop(columns="diagnosis").assign(diag_02=np.where(LONG.date == ONSET, "F03X", "I10X"))),
        ("aao", PEOPLE.assign(aao=PEOPLE.age + years(ONSET))),
        ("acd", PEOPLE.assign(acd=ONSET.notna() * 1, t2acd=years(ONSET.fillna(LAST)))),
        ("zzz", LONG.drop(columns="diagnosis").assign(zzz=np.where(LONG.date == ONSET, "Now has dementia", "Same"))),
        ("", [LONG, PEOPLE[["participant"]].assign(grip_w3=30)]),
        ("yod", LONG.assign(yod=DIED.dt.year)),
        ("†", LONG.assign(**{"†": DIED})),
        ("zzz", LONG.assign(q=np.where(DIED.notna(), 2, 3), zzz=DIED.fillna(LAST + pd.Timedelta(days=99)))),
        ("zzz", LONG.assign(zzz=DIED.dt.year + DIED.dt.day_of_year / 365)),
        ("zzz", LONG.assign(death_date=DIED, zzz=(LAST + pd.Timedelta(days=400)).where(DIED.isna()))),
        ("zzz", PEOPLE.assign(zzz=pd.Series(np.where(ONSET.notna(), "case", "control")), q=years(LAST))),
        ("informant_dementia", LONG.assign(informant_dementia=DIED.notna() * 1)),
        ("final_status", LONG.assign(final_status=np.where(DIED.notna(), 3, ONSET.notna() + 1))),
        ("dx", LONG.assign(diagnosis=LONG.diagnosis.where(WAVE == 0), dx=LONG.diagnosis.where(WAVE > 0))),
        ("test_id", pd.concat([LONG.assign(test_id=7, zzz=LONG.mmse), LONG.assign(test_id=8, zzz=LONG.age)])),
        ("dfs_event", PEOPLE.assign(dfs_event=ONSET.notna() * 1, dfs_months=12 * years(ONSET.fillna(LAST)))),
        ("alive_date", PEOPLE.assign(date=FIRST, dementia_date=ONSET, alive_date=LAST)),
    ],
)
def test_what_could_hide_an_outcome_is_asked_about(column, table):
    assert [problem.column for problem in asked(table)] == [column]


def test_ordinary_columns_and_those_that_the_cohort_explains_raise_no_question():
    drawn = np.random.default_rng(0).integers(3, size=130)[BY_PERSON.ngroup()]
    ordinary = {"smoking": np.array(["never", "former", "current"])[drawn], "gds": np.arange(len(LONG)) % 5}
    explained = {"final_status": ONSET.notna() * 1, "fu_months": 12 * years(LAST), "mri_date": FIRST}
    for table in (LONG.assign(**ordinary, **explained), LONG.drop(columns="diagnosis").assign(**ordinary)):
        assert not questions_about(read_cohort(table), {})


def test_a_question_about_follow_up_stops_a_fit_and_no_forecast():
    doubtful = read_cohort(LONG.assign(zzz=DIED))
    model = forecog.fit(LONG, model="cox")
    assert len(model.predict(doubtful, horizons=[2])) == 130
    for run in (forecog.fit, partial(forecog.validate, model), partial(forecog.update, model)):
        with pytest.raises(forecog.InputError, match='"zzz": it holds times'):
            run(doubtful)


def test_the_baseline_diagnosis_stays_when_the_map_names_the_later_ones():
    table = LONG.drop(columns="diagnosis").assign(
        baseline_dx=BY_PERSON.diagnosis.transform("first"), zzz=LONG.diagnosis.where(WAVE > 0)
    )
    assert read_cohort(table, columns={"diagnosis": "zzz"}).visits.diagnosis.tolist() == LONG.diagnosis.tolist()


def test_a_table_of_outcomes_gives_no_input():
    outcomes = PEOPLE[["participant"]].assign(death_date=DIED, nursing_home=ONSET.notna() * 1)
    assert list(read_cohort([LONG, outcomes]).measures) == ["age", "sex", "mmse"]


def test_a_question_about_the_ids_hides_no_other():
    table = LONG.rename(columns={"participant": "who"}).drop(columns="sex").assign(diagnosis=WAVE % 2)
    assert tomllib.loads(inspect_tables(table).draft).keys() == {"participant", "columns"}


@pytest.mark.parametrize("when", [{"age": PEOPLE.age + 2.5}, {"taken": FIRST + pd.Timedelta(days=913)}])
def test_a_table_of_scans_is_placed_by_its_age_or_its_date(when):
    scans = PEOPLE[["participant"]].assign(**when, hippocampus=6.0)
    visits = read_cohort([LONG, scans]).visits
    assert visits.years[visits.hippocampus.notna()].tolist() == pytest.approx([2.5] * 130, abs=0.01)


def test_names_that_only_brush_against_an_outcome_or_a_time_are_inputs():
    names = [
        "mother_dementia",
        "dementia_medication",
        "csf_ad_profile",
        "ventricle_width",
        "sleep_onset_latency",
        "delay",
    ]
    values = np.random.default_rng(0).integers(2, size=(len(LONG), len(names)))
    assert set(read_cohort(LONG.join(pd.DataFrame(values, columns=names))).measures) == {"age", "sex", "mmse", *names}


def test_the_manuals_map_reads_uk_biobank():
    fields = {"date": "53", "age": "21003", "mmse": "20016"}
    table = wide(lambda column, wave: f"p{fields[column]}_i{wave}", LONG.drop(columns="diagnosis"))
    table = table.assign(sex=table.sex.eq("M") * 1, p42018=ONSET, p40000_i0=DIED, end_of_records=DIED.fillna(LAST))
    guide = (Path(__file__).parents[2] / "docs/guides/your-table.md").read_text(encoding="utf-8")
    columns = tomllib.loads(re.findall(r'(participant = "eid".*?)```', guide, re.S)[0])
    cohort = read_cohort(table.rename(columns={"participant": "eid", "sex": "p31"}), columns=columns)
    assert (summarise(cohort).incident_dementias, summarise(cohort).deaths) == (49, 39)
    assert list(cohort.measures) == ["age", "sex", "fluid_intelligence"]


@pytest.mark.parametrize(
    ("diagnosis", "labels"),
    [
        ("CN", ["Subjective memory complaints", "No cognitive impairment", "preclinical AD", "1 - Normal"]),
        ("MCI", ["MCI due to AD", "Non-amnestic MCI, multiple domain", "prodromal Alzheimer's disease", "F06.7"]),
        ("nondemented", ["No dementia", "non-demented", "Cognitive impairment, no dementia"]),
        ("AD", ["Probable AD", "Dementia in Alzheimer's disease", "F00.1"]),
        ("non-AD", ["VaD", "Dementia with Lewy bodies", "bvFTD", "Non-AD dementia", "Parkinson's disease dementia"]),
        ("dementia", ["Dementia, aetiology unknown", "Mixed dementia", "Mixed AD/VaD", "Démence"]),
        (None, ["?dementia", "suspected AD", "MCI/dementia", "Parkinson's disease", "Depression", "AD excluded"]),
    ],
)
def test_a_diagnosis_is_understood_only_if_all_its_words_are(diagnosis, labels):
    assert {label: diagnosis_of(label) for label in labels} == dict.fromkeys(labels, diagnosis)


def test_a_label_is_a_gap_only_if_all_of_it_says_so():
    assert all(map(is_no_answer, ["Not done", "ND", "Refused / don't know", "Missing data"]))
    assert not any(map(is_no_answer, ["Dementia, type unknown", "Missing teeth", "Refused care"]))
