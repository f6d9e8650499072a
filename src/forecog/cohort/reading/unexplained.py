"""Columns that no fact or hint explains, held against the follow-up that the cohort ended up with.

Such a column passes only if it cannot be follow-up that the cohort lacks. Whatever it is called, it is a question if

- it holds times that the cohort's follow-up does not reach;
- it codes how follow-up ended, and the cohort's own outcomes do not determine its codes; or
- nobody has dementia, and the data do not rule out that this column tells of it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, only, pick
from forecog.cohort.findings import UNANSWERED, Fix, Problem, allowing, column_fix, printable, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.outcome_columns import END, FILLER
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.observations import PERSON, Observations
from forecog.cohort.reading.identity import Roster
from forecog.cohort.roles import SLIPS, Unexplained
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import SPELLINGS, YEARS_IN, YES_NO, diagnosis_of

ENOUGH_PEOPLE = 30
_MOST_PEOPLE = 5000
_FEW = 10
_MOST_CODES = 8
_SAME_OCCASION = 0.25
_PAPERWORK = r"next|<due|sched|plan|export|extract|download|enter|creat|modif|updat|stamp"
_ENDING = r"status|state|outcome|disposition|reason|exit"
_STAGES = ("CN", "MCI", "nondemented", "dementia", "dead", "")


def open_questions(
    columns: Sequence[Unexplained], visits: Observations, allowed: frozenset[str], *, is_settled: bool
) -> Iterator[Problem]:
    """A question for each unexplained column that may hold follow-up.

    Until the reading `is_settled`, an open question may yet supply the outcomes, so only times are asked about.
    """
    if not columns or not len(visits) or len(np.unique(visits[PERSON])) < ENOUGH_PEOPLE:
        return
    people = _People(visits.take(visits[PERSON] < visits[PERSON][0] + _MOST_PEOPLE))
    tables = {ids: people.rows_of(ids) for ids in dict.fromkeys(each.ids for each in columns)}
    suspects = [_Suspect(each, *tables[each.ids], people.size) for each in columns]
    lacks_dementia = is_settled and not people.demented.any() and "dementias" not in allowed
    entry = _entry_dates(suspects, people)
    asked = False
    for at, suspect in enumerate(suspects):
        if clock := _clock_if_late(suspect, people, entry, lacks_dementia=lacks_dementia):
            beside = (each for each in suspects[max(at - 1, 0) : at + 2] if each.is_coded and each.is_fixed)
            yield _ask_what_time(suspect, clock, next(beside, None))
        elif is_settled and _is_an_untold_ending(suspect, people):
            yield _ask_what_ending(suspect)
        else:
            continue
        asked = True
    if lacks_dementia:
        # A time that was asked about may be the onset, but it cannot be a diagnosis at each visit.
        staged = [each for each in suspects if not asked or (each.is_coded and not each.is_fixed)]
        yield from _ask_for_dementia(staged, people)


class _People:
    """What the cohort knows of each person's follow-up. Times are years since their first visit."""

    def __init__(self, visits: Observations) -> None:
        groups, years, diagnosis = Groups(visits[PERSON]), visits["years"], visits["diagnosis"]
        first, self.size = groups.first_rows, groups.size
        scores = [name for name, each in visits.measures.items() if each.score and each.kind != "category"]
        is_examined = visits.filled(["diagnosis", *scores]) & (diagnosis != "dead")
        self.ids = pd.Index(visits["participant"][first])
        self.entry_date = groups.lowest(visits.numbers("date") / DAYS_A_YEAR - years)[first]
        self.entry_age = groups.lowest(visits.numbers("age") - years)[first]
        self.last_visit = np.nan_to_num(groups.highest(only(is_examined, years))[first])
        self.end = groups.highest(years)[first]
        self.demented, self.impaired, self.dead = (
            (groups.count(diagnosis == each) > 0)[first] for each in ("dementia", "MCI", "dead")
        )
        self.first_diagnosis = diagnosis[first]
        self.has_changing_diagnoses = bool(
            (np.isin(diagnosis, ("CN", "MCI")) & (diagnosis != groups.first(diagnosis))).any()
        )
        self.last_score = np.full(self.size, np.nan)
        if scores:
            score = visits[max(scores, key=lambda name: np.isfinite(visits[name]).sum())]
            self.last_score = groups.first(score, years == groups.highest(only(np.isfinite(score), years)))[first]

    def rows_of(self, ids: Column) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a table that are these people's, and whose each is."""
        texts, places = ids.distinct
        spelt = np.array([text or None for text in texts], object)
        found = self.ids.get_indexer(spelt)
        if (found >= 0).sum() < min(self.size, len(texts) - 1):
            found = self.ids.get_indexer(each_text(spelt, Roster(self.ids).find))
        rows = np.flatnonzero(found[places] >= 0)
        return rows, found[places[rows]]


@dataclass
class _Suspect:
    """An unexplained column, with one value for each of the cohort's people."""

    source: Unexplained
    rows: np.ndarray
    person: np.ndarray
    people: int

    @property
    def column(self) -> Column:
        return self.source.column

    def _extreme(self, choose: np.ufunc) -> np.ndarray:
        values = np.full(self.people, np.nan)
        choose.at(values, self.person, self.column.values[self.rows])
        return values

    @cached_property
    def highest(self) -> np.ndarray:
        return self._extreme(np.fmax)

    @cached_property
    def last(self) -> np.ndarray:
        """The value in the last of a person's rows that has one."""
        rows, filled = np.full(self.people, -1), ~np.isnan(self.column.values[self.rows])
        np.maximum.at(rows, self.person[filled], self.rows[filled])
        return pick(self.column.values, rows)

    @cached_property
    def is_fixed(self) -> bool:
        return bool((self.highest > self._extreme(np.fmin)).mean() <= SLIPS)

    @cached_property
    def is_coded(self) -> bool:
        return not self.column.is_date and 0 < len(pd.unique(self.column.values[self.rows])) <= _MOST_CODES + 1

    @cached_property
    def calendar(self) -> np.ndarray | None:
        """Years since 1970, if it holds dates or years of the calendar, whole or not."""
        if self.column.is_date:
            return self.highest / DAYS_A_YEAR
        stated = self.highest[(self.highest > 0) & (self.highest < 8888)] if self.column.is_numeric else np.empty(0)
        if len(stated) and ((stated > 1880) & (stated < 2100)).mean() > 0.9:
            return only((self.highest > 1880) & (self.highest < 2100), self.highest - 1970)
        return None

    def problem(self, what: str, fixes: Sequence[Fix]) -> Problem:
        name = printable(self.column.name)
        return Problem(self.source.file, what, "", name, skippable=False, fixes=tuple(fixes))

    def passing(self) -> list[Fix]:
        """The answers that say that it tells of no outcome."""
        as_input = column_fix(self.column.name, "role", "input", "If it was known at the first visit")
        ignoring = column_fix(self.column.name, "role", "ignore", "To go on without it")
        return [*[as_input] * (not self.source.unread_because), ignoring]


def _entry_dates(suspects: list[_Suspect], people: _People) -> np.ndarray:
    """Where visits have no dates, the earliest date that everyone has, other than their birth, stands for the first."""
    if np.isfinite(people.entry_date).any():
        return people.entry_date
    dates = [each.calendar for each in suspects if each.calendar is not None and not each.column.mentions(names.BIRTH)]
    shared = [each for each in dates if np.isfinite(each).mean() > 0.9]
    # A year alone may stand for any of its days.
    return min(shared, key=np.nanmedian) + 1 if shared else np.full(people.size, -np.inf)


def _clock_if_late(suspect: _Suspect, people: _People, entry: np.ndarray, *, lacks_dementia: bool) -> str:
    """The clock on which a column holds times that the cohort does not account for, or nothing."""
    if suspect.column.mentions(f"{_PAPERWORK}|{names.BIRTH}"):
        return ""
    for clock, years in _as_times(suspect, people, entry):
        # The cohort is complete for the dead, whatever was noted of them afterwards.
        beyond = (years > people.end + _SAME_OCCASION) & ~people.dead
        if beyond.sum() >= (2 if suspect.is_fixed else people.size / 10):
            return clock
        # A time within follow-up is hindsight in an input, and may be the onset that the cohort lacks.
        is_later = (years > _SAME_OCCASION).sum() > max(np.isfinite(years).sum() / 4, 2)
        if is_later and suspect.is_fixed and (lacks_dementia or not suspect.source.unread_because):
            return clock
    return ""


def _as_times(suspect: _Suspect, people: _People, entry: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each clock on which a column could be a time, with the fewest years since the first visit that it then means."""
    if suspect.calendar is not None:
        yield "date", suspect.calendar - entry
        return
    if not suspect.column.is_numeric or not suspect.is_fixed:
        return
    values, is_about_later = suspect.highest, suspect.source.unread_because == FUTURE
    if _follows(values, people.entry_age, slack=1, share=0.7) or (is_about_later and names.is_age(suspect.column)):
        yield "age", values - people.entry_age - 1
    elif is_about_later and (unit := names.unit_of(suspect.column)):
        yield unit, (values - 0.5 * (np.nan_to_num(values) % 1 == 0).all()) * YEARS_IN[unit]
    else:
        for unit, years in reversed(YEARS_IN.items()):
            if _follows(values * years, people.last_visit, slack=0.1, share=0.98):
                yield unit, values * years
                return


def _follows(times: np.ndarray, others: np.ndarray, *, slack: float, share: float) -> bool:
    """Whether this `share` of some times come after others, not by decades, and in step with them."""
    known = np.isfinite(times + others)
    times, others = times[known], others[known]
    if len(times) < _FEW or (times >= others - slack).mean() < share or np.median(times - others) > 15:
        return False
    if len(np.unique(times)) < _MOST_CODES or not others.std():
        return False
    return bool(np.corrcoef(times, others)[0, 1] > max(0.4, 2.5 / np.sqrt(len(times))))


def _ask_what_time(suspect: _Suspect, clock: str, flag: _Suspect | None) -> Problem:
    name = suspect.column.name
    meanings = {
        "death": "time of death",
        "alive": "last time known alive",
        "onset": "onset of dementia",
        "free": "last time known to be free of dementia",
    }
    fixes = [column_fix(name, "role", f"{role}_{clock}", f"If it is the {words}") for role, words in meanings.items()]
    if flag:
        fixes[1:1] = [
            Fix(
                ("columns",),
                {name: {"role": f"{outcome}_{clock}"}, flag.column.name: {"role": role}},
                f"If {quoted([flag.column.name])} says who {words} by then",
            )
            for outcome, role, words in (("death", "died", "died"), ("onset", "event", "had dementia"))
        ]
    what = "it holds times that the rest of the table does not account for, so it may tell of deaths or of dementia"
    return suspect.problem(what, [*fixes, *suspect.passing()])


def _is_an_untold_ending(suspect: _Suspect, people: _People) -> bool:
    """Whether a column codes how follow-up ended, in a way that the cohort's diagnoses and deaths do not give."""
    column = suspect.column
    is_named = (
        column.is_called(_ENDING, f"{FILLER}|{END}|for|code|last|current|participant|subject") and suspect.is_fixed
    )
    is_about_later = suspect.source.unread_because == FUTURE and column.mentions(f"{_ENDING}|{names.OUTCOME}|dx|diag")
    if not (is_named or is_about_later) or not suspect.is_coded:
        return False
    # Words that are understood have been held against the cohort one by one, and a change of stage may be anyone's.
    words = set(map(label_key, column.labels)) - YES_NO.keys()
    if words & SPELLINGS["died"].keys() or any(map(diagnosis_of, column.labels)) or not suspect.is_fixed:
        return False
    known = np.isfinite(suspect.last)
    if (people.dead | people.demented)[known].all():
        return False
    courses = Groups(*(each[known] for each in (people.first_diagnosis, people.impaired, people.demented, people.dead)))
    usual = np.bincount(courses.index, minlength=courses.size) * 0
    np.maximum.at(usual, courses.index, Groups(courses.index, suspect.last[known]).sizes)
    return bool(usual.sum() < 0.95 * known.sum())


def _ask_what_ending(suspect: _Suspect) -> Problem:
    column = suspect.column
    stated = {"role": ["event", "died"], "codes": dict.fromkeys(sorted(column.labels), UNANSWERED)}
    ending = Fix(("columns", column.name), stated, "If it tells how follow-up ended", ("censored", "dementia", "dead"))
    what = f"{quoted(sorted(column.labels))} may tell of dementias or deaths that the rest of the table lacks"
    return suspect.problem(what, [ending, *suspect.passing()])


def _ask_for_dementia(suspects: list[_Suspect], people: _People) -> Iterator[Problem]:
    """One question, about the likeliest of the columns that the data do not rule out."""
    likelihoods = [(_likeness_to_dementia(each, people), each) for each in suspects]
    possible = [each for likeness, each in sorted(likelihoods, key=lambda pair: -pair[0]) if likeness > 0]
    if not possible:
        return
    column, others = possible[0].column, [each.column.name for each in possible[1:]]
    what = f"nobody in the cohort has dementia, and this column{f' or {quoted(others)}' * bool(others)} may tell of it"
    fixes = [Fix(allowing("dementias").key, True, "If the table does not tell of dementia")]
    if possible[0].is_coded:
        role, choices = ("event", ("censored", "dementia")) if possible[0].is_fixed else ("diagnosis", _STAGES)
        stated = {"role": role, "codes": dict.fromkeys(sorted(column.labels), UNANSWERED)}
        fixes.insert(0, Fix(("columns", column.name), stated, "If this column does", choices))
    yield possible[0].problem(what, [*fixes, *possible[0].passing()])


def _likeness_to_dementia(suspect: _Suspect, people: _People) -> float:
    """0 if a column cannot tell who developed dementia, and otherwise higher the more it looks as if it does."""
    column = suspect.column
    if not column.is_numeric and not column.is_date and any(map(_speaks_of_dementia, column.labels[:1000])):
        return 2
    if people.has_changing_diagnoses:
        return 0
    known = np.isfinite(suspect.last)
    # Who has a value at all may tell as much as a code does.
    codes = np.nan_to_num(suspect.last, nan=-1) if suspect.is_coded else known
    if np.unique(codes, return_counts=True)[1].max() > people.size - 3 or not (suspect.is_coded or known.mean() < 0.7):
        return 0
    scored = np.isfinite(people.last_score) & (people.last_visit > 0)
    if scored.sum() < ENOUGH_PEOPLE or not people.last_score[scored].std():
        return 0.01 * (1 + suspect.is_coded + column.mentions(names.DIAGNOSIS) + (not suspect.is_fixed))
    # With scores from later visits, a column that says nothing of them is no dementia.
    scores, groups = people.last_score[scored], Groups(codes[scored])
    explained = groups.mean(scores).var() / scores.var()
    return explained if explained > max(0.1, (groups.size + _FEW) / len(scores)) else 0


def _speaks_of_dementia(label: str) -> bool:
    is_told = re.search("demen|alzheim", label, re.IGNORECASE) or diagnosis_of(label) in ("dementia", "non-AD")
    return bool(is_told) and not names.NOT_THEIRS.search(label)
