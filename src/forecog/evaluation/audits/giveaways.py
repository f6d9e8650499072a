"""A gap or a value that only cases have. It may be too rare to move an AUC, and still give those people away."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.audits.context import REMEDIES, SUBJECTS
from forecog.evaluation.audits.finding import Finding
from forecog.evaluation.audits.inputs import MOST_LEVELS, REMEDY
from forecog.evaluation.comparisons import LEVEL
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.tasks import ENDPOINT_LABELS, UNLABELLED, Event, Examples

FEWEST_GAPS = 5
PURITY = 0.9
EXPLAINED = 0.8
MOST_NAMED = 3
_SEVERITY = {"CN": 0, "nondemented": 0, "MCI": 1, "dementia": 2}


def audit_giveaways(examples: Examples) -> Iterator[Finding]:
    """Findings give no counts, since the people concerned may be few."""
    first = examples.take(~pd.Series(examples.person).duplicated().to_numpy())
    later, ever = _outcomes(first)
    tests = [(*mark, *outcome) for mark in _gaps(first) for outcome in (later | ever).items()]
    value_tests = [(*mark, *outcome) for mark in _values(first) for outcome in later.items()]
    found: dict[str, Finding] = {}
    by_design: dict[str, dict[str, Measure]] = {}
    for family in (tests, value_tests):
        for measures, state, marked, who, outcome in family:
            seen = ~np.isnan(outcome)
            if not _gives_away(marked[seen], outcome[seen] == 1, len(family)):
                continue
            if family is tests and (cause := _cause(first.landmarks.known[seen], marked[seen], outcome[seen])):
                by_design.setdefault(cause, {}).update({measure.name: measure for measure in measures})
            else:
                found.setdefault(measures[0].name, _finding(measures, state, who))
    yield from found.values()
    yield from (_design_finding(list(measures.values()), cause) for cause, measures in by_design.items())
    if not found and not by_design:
        yield Finding(
            "giveaway", "", "", "Gaps and rare values", False, "No input has a gap or a value that only cases have."
        )


def _gives_away(marked: np.ndarray, outcome: np.ndarray, tests: int) -> bool:
    """Nearly all the marked have the outcome, and the share without it is a fraction of everyone else's."""
    if marked.sum() < FEWEST_GAPS or marked.all():
        return False
    exceptions, elsewhere = 1 - outcome[marked].mean(), 1 - outcome[~marked].mean()
    return exceptions <= min(1 - PURITY, elsewhere / 4) and stats.fisher_exact(marked, outcome) * tests < LEVEL


def _cause(known: pd.DataFrame, marked: np.ndarray, outcome: np.ndarray) -> str:
    """The phase, field strength or site, if its other people's outcomes foretell nearly all of the marked's excess."""
    excess = pd.Series(outcome - outcome.mean())
    for context in (name for name in ("phase", "field_strength", "site") if name in known):
        peers = excess.groupby(known[context].to_numpy())
        foretold = ((peers.transform("sum") - excess) / (peers.transform("size") - 1).clip(lower=1)).fillna(0)
        if foretold[marked].mean() >= EXPLAINED * excess[marked].mean():
            return context
    return ""


def _outcomes(first: Examples) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """What is to be forecast, and whether each person was ever a case: 1, 0, or NaN where it was not seen."""
    question = first.question
    now = first.landmarks.known["diagnosis"].map(_SEVERITY).to_numpy(dtype=float)
    severity = first.later["diagnosis"].map(_SEVERITY).astype(float)
    worst = severity.groupby(first.later["landmark"]).max().reindex(range(len(first))).to_numpy()
    later = {
        f'are in the class "{name}"': np.where(first.label == UNLABELLED, np.nan, first.label == position)
        for position, name in enumerate(question.classes)
    }
    if question.endpoint:
        reached = np.where(first.at_risk, first.event == Event.ENDPOINT, np.nan)
        later[f"go on to {ENDPOINT_LABELS[question.endpoint]}"] = reached
    if question.stages:
        later["go on to a worse diagnosis"] = np.where(np.isnan(now + worst) | (now == 2), np.nan, worst > now)
    peak = np.fmax(now, worst)
    return later, {"are or become impaired": np.where(np.isnan(peak), np.nan, peak > 0)}


def _gaps(first: Examples) -> Iterator[tuple[list[Measure], str, np.ndarray]]:
    """Inputs that are missing for the very same people are tested once."""
    alike: dict[bytes, list[Measure]] = {}
    for measure in first.question.inputs:
        alike.setdefault(first.landmarks.known[measure.name].isna().to_numpy().tobytes(), []).append(measure)
    for pattern, measures in alike.items():
        gap = np.frombuffer(pattern, dtype=bool)
        for state, marked in {"missing": gap, "recorded": ~gap}.items():
            if marked.sum() >= FEWEST_GAPS and (~marked).sum() >= 2 * SMALLEST_GROUP:
                yield measures, state, marked


def _values(first: Examples) -> Iterator[tuple[list[Measure], str, np.ndarray]]:
    """Only for unknown inputs: a catalogued test may well have a result that only cases get."""
    for measure in (measure for measure in first.question.inputs if measure.modality == "other"):
        values = first.landmarks.known[measure.name]
        counts = values.value_counts()
        for level in counts.index[counts >= SMALLEST_GROUP] if len(counts) <= MOST_LEVELS else ():
            yield [measure], f'"{level}"' if isinstance(level, str) else f"{level:g}", values.eq(level).to_numpy()


def _named(measures: list[Measure]) -> str:
    names = ", ".join(f'"{measure.name}"' for measure in measures[:MOST_NAMED])
    return f"{names} and {len(measures) - MOST_NAMED} more" if len(measures) > MOST_NAMED else names


def _design_finding(measures: list[Measure], cause: str) -> Finding:
    text = f"Gaps in {_named(measures)} follow the {SUBJECTS[cause]}, and so give the outcome away. {REMEDIES[cause]}"
    return Finding("giveaway", "", cause, SUBJECTS[cause].capitalize(), True, text)


def _finding(measures: list[Measure], state: str, who: str) -> Finding:
    subject = f"The inputs {_named(measures)} are" if len(measures) > 1 else f"The input {_named(measures)} is"
    text = f"{subject} {state} almost only for people who {who}. {REMEDY.format(name=measures[0].name)}"
    return Finding("giveaway", "", measures[0].name, measures[0].label, True, text)
