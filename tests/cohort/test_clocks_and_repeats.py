"""Unusual clocks and labels of visits are refused, and the line that the refusal prints gives the true cohort."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, read_cohort
from forecog.cohort import inspect_tables

PEOPLE = 30
NUMBER = np.repeat(np.arange(PEOPLE), 3)
WAVE = np.tile(np.arange(3), PEOPLE)
INTERVAL = np.where(WAVE, 300 + 7 * NUMBER - 40 * WAVE, np.nan)
DAYS = np.nan_to_num(INTERVAL).reshape(-1, 3).cumsum(axis=1).ravel()
DATES = pd.Series(pd.to_datetime(15_000 + 9 * NUMBER + DAYS, unit="D"))
UNTIMED = pd.DataFrame(
    {
        "participant": NUMBER + 101,
        "diagnosis": np.where((NUMBER % 3 == 0) & (WAVE == 2), "dementia", "MCI"),
        "MMSE": 30 - NUMBER % 11 - WAVE,
        "grip": 20 + NUMBER % 7 + WAVE % 2,
    }
)
DATED = UNTIMED.assign(date=DATES.dt.strftime("%Y-%m-%d"))
FIRST_AND_LAST = DATED[WAVE != 1]


def counted(start, unit="D"):
    return (DATES - pd.Timestamp(start)) // pd.Timedelta(1, unit)


def wide(table, *forms):
    """The table with a row for each person, and each visit's columns named by one of `forms`."""
    visits = table.set_index("participant").groupby(table.groupby("participant").cumcount().to_numpy())
    return pd.concat([rows.rename(columns=forms[at].format) for at, rows in visits], axis=1).reset_index()


def read_as_offered(table, when=""):
    """The visits, once the first line that is offered with the words `when` is pasted into a map."""
    reading = inspect_tables(table)
    assert '"?"' in reading.draft
    line = next(fix.line for problem in reading.problems for fix in problem.fixes if when in fix.when)
    assert f"`{line}`" in reading.complaint()
    return read_cohort(table, columns=tomllib.loads(line)).visits


def assert_same(visits, table):
    pd.testing.assert_frame_equal(visits.drop(columns="date"), read_cohort(table).visits.drop(columns="date"))


@pytest.mark.parametrize(
    ("column", "counts", "when"),
    [
        ("Seen", counted("1899-12-30"), "a spreadsheet"),
        ("date", counted("1960-01-01"), "SAS or Stata"),
        ("date", counted("1970-01-01"), "from R,"),
        ("date", counted("1582-10-14", "s"), "SPSS"),
    ],
)
def test_dates_that_are_counts(column, counts, when):
    visits = read_as_offered(UNTIMED.assign(**{column: counts}), when)
    pd.testing.assert_frame_equal(visits, read_cohort(DATED).visits)


def test_a_missing_code_among_counts_is_no_date():
    table = DATED.assign(death_date=np.where(NUMBER, -9, 20_000))
    stated = {"unit": "days since 1960-01-01", "missing_codes": [-9]}
    visits = read_cohort(table, columns={"columns": {"death_date": stated}}).visits
    assert visits.date[visits.diagnosis == "dead"].tolist() == [pd.Timestamp("2014-10-04")]
    with pytest.raises(InputError, match="days since 1960-01-01"):
        read_cohort(table, columns={"columns": {"death_date": {"unit": "days since 1960"}}})


@pytest.mark.parametrize("spelling", ["%YQ%q", "Q%q %Y", "%Y-Q%q"])
def test_a_quarter_stands_for_its_middle(spelling):
    cohort = read_cohort(UNTIMED.assign(date=DATES.dt.to_period("Q").dt.strftime(spelling)))
    assert cohort.visits.date[0] == pd.Timestamp("2011-02-15")
    assert (cohort.visits.date - DATES).abs().max() <= pd.Timedelta(days=46)
    assert cohort.account.rules("converted") == {"a month, a quarter or a year stands for its middle": len(DATES)}


INTERVALS = UNTIMED.assign(days_since_last_visit=INTERVAL)
AS_INTERVALS = {"columns": {"days_since_last_visit": "since_previous_days"}}


@pytest.mark.parametrize(
    "table",
    [INTERVALS, wide(INTERVALS, "{}_v1", "{}_v2", "{}_v3"), UNTIMED.assign(Abstand=INTERVAL)],
    ids=["long", "wide", "with no unit"],
)
def test_times_since_the_previous_visit(table):
    assert_same(read_as_offered(table, "days since the previous visit"), DATED)


def test_intervals_follow_the_numbers_of_the_visits_and_are_refused_out_of_order():
    assert_same(read_cohort(INTERVALS.assign(visit=WAVE + 1)[::-1], columns=AS_INTERVALS).visits, DATED)
    with pytest.raises(InputError, match="blank or 0 at a person's first visit"):
        read_cohort(INTERVALS[::-1], columns=AS_INTERVALS)


def test_no_time_is_known_after_a_missing_interval():
    table = INTERVALS.assign(days_since_last_visit=np.where((NUMBER == 1) & (WAVE == 1), np.nan, INTERVAL))
    (problem,) = inspect_tables(table, columns=AS_INTERVALS).problems
    assert problem.rows == (5, 6)


@pytest.mark.parametrize("forms", [("a{}", "b{}", "c{}"), ("{}a", "{}b", "{}c")])
def test_visits_that_are_lettered(forms):
    assert_same(read_as_offered(wide(DATED, *forms)), DATED)


INITIAL = wide(FIRST_AND_LAST, "Initial {}", "Most recent {}")


@pytest.mark.parametrize(
    "table",
    [
        INITIAL,
        INITIAL.iloc[:, ::-1],
        INITIAL.rename(columns={"Initial date": "Referred on", "Most recent date": "Last seen"}),
        INITIAL.drop(columns=["Initial date", "Most recent date"]).assign(followup_days=DAYS[WAVE == 2]),
    ],
    ids=["alike", "last first", "other dates", "a length of follow-up"],
)
def test_an_initial_and_a_most_recent_visit(table):
    assert_same(read_as_offered(table), FIRST_AND_LAST)


def test_a_measure_that_only_a_later_visit_has_is_no_baseline_input():
    visits = read_as_offered(INITIAL.assign(**{"Most recent gait": 1.5}))
    assert visits.gait.notna().tolist() == [False, True] * PEOPLE


def test_lettered_scores_beside_an_outcome_are_inputs_only_if_the_map_says_so():
    table = wide(UNTIMED.drop(columns="diagnosis"), "a{}", "b{}", "c{}")
    table = table.assign(dementia=np.arange(PEOPLE) % 2, fu_years=5.5)
    assert "cmmse" in read_as_offered(table, "measured at baseline")


def test_the_lists_of_a_map_must_be_as_long_as_each_other():
    with pytest.raises(InputError, match="one column for each visit"):
        read_cohort(INITIAL, columns={"repeated": {"mmse": ["Initial MMSE", "Most recent MMSE"], "grip": ["x"]}})
