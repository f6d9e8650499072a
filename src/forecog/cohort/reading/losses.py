"""Outcomes in and out. Every dementia and death that the tables tell of must be in the cohort, or the map allow it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort.account import Tally
from forecog.cohort.arrays import Groups, only
from forecog.cohort.findings import Findings, Problem, allowing, count
from forecog.cohort.observations import PERSON, TIME, Observations
from forecog.cohort.reading.evidence import ROUNDING, Evidence
from forecog.cohort.reading.identity import Roster
from forecog.cohort.roles import Witness
from forecog.cohort.vocabulary import DEMENTIA_LABELS

_SEVERITY = {"CN": 0.0, "nondemented": 0.0, "MCI": 1.0, "dementia": 2.0, "dead": 3.0}
_DIAGNOSES = {"dementias": "dementia", "deaths": "dead"}


class Claims(NamedTuple):
    """The rows that tell of one kind of outcome."""

    outcome: str
    people: np.ndarray
    lines: np.ndarray
    latest: np.ndarray
    """The time by which the cohort must show it: NaN if that is unknown, and infinity if any time will do."""


def stated_claims(observations: Observations) -> list[Claims]:
    """What the rows' own diagnoses say, before any row is left out."""
    diagnoses, time = observations.texts("diagnosis"), observations[TIME]
    demented, dead = pd.Index(diagnoses, dtype=object).isin(DEMENTIA_LABELS), diagnoses == "dead"
    return [
        _claims(observations, "dementias", demented, time),
        _claims(observations, "deaths", dead, np.full(len(time), np.inf)),
    ]


def evidence_claims(observations: Observations, evidence: Evidence) -> list[Claims]:
    any_time = np.full(len(observations), np.inf)
    return [
        _claims(observations, "dementias", evidence.demented == 1, any_time),
        _claims(observations, "deaths", evidence.dead, any_time),
    ]


def _claims(observations: Observations, outcome: str, rows: np.ndarray, latest: np.ndarray) -> Claims:
    return Claims(outcome, observations[PERSON][rows].astype(int), observations.lines[rows], latest[rows])


def tally_outcomes(
    claims: Sequence[Claims], visits: Observations, seen: np.ndarray
) -> Iterator[tuple[str, Tally, np.ndarray]]:
    """For dementias and for deaths, the people in and out, and the lines whose evidence is lost.

    `seen` says of each person whether they have a visit. The death of someone who has none biases nothing.
    """
    person, time, diagnoses = visits[PERSON].astype(int), visits[TIME], visits["diagnosis"]
    for outcome, diagnosis in _DIAGNOSES.items():
        shown = np.full(len(seen), np.nan)
        np.fmin.at(shown, person[diagnoses == diagnosis], time[diagnoses == diagnosis])
        _, people, lines, latest = (
            np.concatenate([np.atleast_1d(each[at]) for each in claims if each.outcome == outcome]) for at in range(4)
        )
        lost = ~(shown[people] <= latest + ROUNDING) & seen[people]
        kept = np.flatnonzero(~np.isnan(shown))
        yield outcome, Tally(len(np.union1d(people, kept)), len(kept)), lines[lost]


def report_losses(outcome: str, lines: np.ndarray, visits: Observations, is_allowed: bool, findings: Findings) -> None:
    for file, rows in visits.ledger.places(lines) if len(lines) else ():
        what = f"{outcome} would be lost, since they have no time that can be used or their rows are at fault"
        if is_allowed:
            what = f"{outcome} have no time that can be used"
            findings.oddities.append(Problem(file, what, "They were left out.", rows=rows))
            findings.notes.append(f"Some {outcome} were left out, having no time that could be used.")
        else:
            remedy = "Give each its time, on a clock that the visits have too."
            findings.problems.append(Problem(file, what, remedy, "", rows, False, (allowing(outcome),)))


def hear_witnesses(witnesses: Sequence[Witness], visits: Observations, allowed: frozenset[str]) -> Iterator[Problem]:
    """A problem for each unread column that tells of outcomes that the cohort lacks."""
    if not witnesses:
        return
    people, diagnoses = Groups(visits[PERSON]), visits["diagnosis"]
    severity = pd.Series(diagnoses, dtype=object).map(_SEVERITY).to_numpy(float)
    shows = {outcome: people.count(diagnoses == diagnosis) > 0 for outcome, diagnosis in _DIAGNOSES.items()}
    worsened = people.highest(severity) > people.first(only(diagnoses != "dead", severity))
    shows["progressions"] = shows["dementias"] | worsened
    everyone = Roster(visits["participant"])
    allowed |= {"progressions"} if "dementias" in allowed else set()
    for witness in (each for each in witnesses if each.outcome not in allowed):
        spared = set(visits["participant"][~shows[witness.outcome]])
        if rows := sorted(row for person, row in witness.people.items() if everyone.find(person) in spared):
            what = f"{witness.problem.what}, for {count(len(rows), 'person', 'people')}"
            yield replace(witness.problem, what=what, rows=tuple(rows))
