"""Each change to the map that a problem offers, pasted as it is printed, puts that problem right."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, read_cohort
from forecog.cohort import inspect_tables

PEOPLE = 40
NUMBER = np.repeat(np.arange(PEOPLE), 3)
WAVE = np.tile(np.arange(3), PEOPLE)
CONVERTS = NUMBER % 3 == 0
LONG = pd.DataFrame(
    {
        "participant": NUMBER + 1,
        "years": WAVE,
        "sex": np.where(NUMBER % 2, "F", "M"),
        "diagnosis": np.where(CONVERTS & (WAVE == 2), "dementia", "MCI"),
        "mmse": 30 - NUMBER % 11 - WAVE,
    }
)
FIRST = LONG[WAVE == 0].drop(columns="years")
EVENT = CONVERTS[WAVE == 0] * 1
DATES = pd.to_datetime(15_000 + 9 * NUMBER + 365 * WAVE, unit="D").strftime("%Y-%m-%d")
ODD = NUMBER + WAVE == 0


def spoilt(name, cell, table=LONG, rows=ODD):
    return table.assign(**{name: table[name].astype(object).mask(rows, cell)})


FAULTS = {
    "an unknown diagnosis": spoilt("diagnosis", "muddled"),
    "codes for sex": LONG.assign(sex=NUMBER % 2 + 1),
    "codes under another name": LONG.drop(columns="diagnosis").assign(cogstat=WAVE),
    "a word for a gap": spoilt("mmse", "poorly"),
    "a word with a number": spoilt("mmse", "about 20"),
    "a score out of range": spoilt("mmse", 99),
    "a spike": LONG.assign(animals=np.where(WAVE + NUMBER % 9 == 0, -9, 10 + NUMBER % 13)),
    "litres": LONG.assign(icv=1.4),
    "another measure altogether": LONG.assign(faq=100 + NUMBER),
    "no IDs": LONG.rename(columns={"participant": "who"}).drop(columns="sex"),
    "two IDs": LONG.rename(columns={"participant": "patient"}).assign(subject=NUMBER // 2).drop(columns="sex"),
    "a time with no unit": LONG.rename(columns={"years": "time"}),
    "waves with no times": LONG.drop(columns="years").assign(visit=[f"V{wave}" for wave in WAVE]),
    "wide waves with no times": FIRST.drop(columns="mmse").assign(mmse_w1=28, mmse_w2=25),
    "two dates": LONG.drop(columns="years").assign(seen_on=DATES, assessed=DATES[::-1]),
    "a placeholder": spoilt("date", "1900-01-01", LONG.assign(date=DATES)),
    "a word for a date": spoilt("date", "lost", LONG.assign(date=DATES)),
    "repeated readings": pd.concat([LONG, LONG[:1].assign(mmse=20)]),
    "deaths with no time": LONG.assign(died=CONVERTS * 1),
    "deaths beside a last contact": LONG.assign(died=CONVERTS * 1, alive_years=4),
    "a death that lacks its time": LONG.assign(died=1, death_years=np.where(NUMBER, 4, np.nan)),
    "a dementia with no time": spoilt("years", None, rows=(NUMBER == 0) & (WAVE == 2)),
    "a dementia with no ID": spoilt("participant", None, rows=(NUMBER == 0) & (WAVE == 2)),
    "onsets that no visit shows": LONG.assign(dementia_years=np.where(NUMBER % 3 == 1, 5, np.nan)),
    "a final diagnosis that no visit shows": LONG.assign(final_dx=np.where(NUMBER % 2, "dementia", "MCI")),
    "a follow-up with no unit": FIRST.assign(converted=EVENT, time=np.linspace(1, 9, PEOPLE)),
    "a flag with no time": FIRST.assign(converted=EVENT),
    "a reversed flag": FIRST.assign(mmse=20 + 8 * EVENT, dementia=EVENT, fu_years=np.linspace(1, 9, PEOPLE)),
    "a flag of 1 and 2": FIRST.assign(dementia=EVENT + 1, fu_years=np.linspace(1, 9, PEOPLE)),
    "a status of three kinds": FIRST.assign(status=np.arange(PEOPLE) % 3, fu_years=np.linspace(1, 9, PEOPLE)),
    "a status of two kinds": FIRST.assign(status=EVENT, fu_years=np.linspace(1, 9, PEOPLE)),
    "a conversion from health": FIRST.assign(diagnosis="CN", converted=EVENT, fu_years=np.linspace(1, 9, PEOPLE)),
    "deaths among the reasons for leaving": LONG.assign(why=np.where(CONVERTS, "Patient died", "Moved away")),
    "a time of death for everyone": LONG.assign(death_years=4, status=CONVERTS * 1),
    "a time to death for everyone": LONG.assign(months_to_death=40 + NUMBER),
    "a death in place of a score": spoilt("mmse", "died"),
    "a word and a spike": LONG.assign(animals=np.where(ODD, "poorly", np.where(NUMBER == 5, 999, NUMBER))),
    "carriers as 1 and 2": LONG.assign(apoe4=1 + CONVERTS),
    "a measure that may be repeated": FIRST.assign(
        fluency1=np.arange(PEOPLE), fluency2=np.arange(PEOPLE) + 1, dementia=EVENT, fu_years=5.5
    ),
}


def answered(line, fix):
    """The line with a different one of the choices, or of 1, 2, 3, in place of each question mark."""
    answers = iter([*(fix.choices or range(1, 9))] * 9)
    return re.sub(r'"\?"', lambda _: f'"{each}"' if isinstance(each := next(answers), str) else str(each), line)


@pytest.mark.parametrize("fault", FAULTS)
def test_every_fix_puts_its_problem_right(fault):
    reading = inspect_tables(FAULTS[fault])
    problems = [problem for problem in reading.problems if problem.fixes]
    assert problems, reading.problems
    for problem in problems:
        lines = re.findall(r"`([^`]+)`", str(problem))
        for line, fix in zip(lines, problem.fixes, strict=True):
            after = inspect_tables(FAULTS[fault], columns=tomllib.loads(answered(line, fix)))
            assert all(each.file for each in after.problems), after.problems
            assert (problem.column, problem.what) not in {(each.column, each.what) for each in after.problems}, line
    with pytest.raises(InputError, match="unanswered"):
        read_cohort(FAULTS[fault], columns=tomllib.loads(reading.draft))


@pytest.mark.parametrize("fault", [name for name in FAULTS if re.search("death|dementia|onset|diagnosis|flag", name)])
def test_skipping_is_neither_offered_nor_enough_where_an_outcome_would_be_lost(fault):
    with pytest.raises(InputError) as refusal:
        read_cohort(FAULTS[fault], skip_invalid=True)
    assert "--skip-invalid" not in str(refusal.value) + inspect_tables(FAULTS[fault]).complaint()


def test_the_map_can_allow_a_loss_which_the_account_then_counts():
    cohort = read_cohort(FAULTS["a death that lacks its time"], columns={"allow": {"lost_deaths": True}})
    assert cohort.tallies["deaths"] == (PEOPLE, PEOPLE - 1)


def test_skipping_never_empties_a_measure():
    with pytest.raises(InputError, match="outside 0-30") as refusal:
        read_cohort(FAULTS["another measure altogether"], skip_invalid=True)
    assert "--skip-invalid" not in str(refusal.value)


def test_answering_one_doubt_about_a_column_does_not_hide_another():
    for problem in inspect_tables(FAULTS["a word and a spike"]).problems:
        assert problem.fixes[0].value == ["poorly", 999]
