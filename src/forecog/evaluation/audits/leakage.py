"""Leakage: inputs that hold the outcome, by being too strong or through a gap or value that only cases have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.audits.context import CONTEXT_REMEDIES, CONTEXTS, Finding, context_label, leakage_remedy
from forecog.evaluation.audits.strong_inputs import MOST_LEVELS, audit_strong_inputs
from forecog.evaluation.comparisons import LEVEL
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.targets import Target
from forecog.stats import Bootstrap
from forecog.tasks import UNLABELLED, Event, Examples

MIN_FLAGGED_PEOPLE = 5
PURITY = 0.9
_EXPLAINING_CONTEXTS = ("phase", "field_strength", "resolution", "freesurfer_version", "site")
EXPLAINED_BY_CONTEXT = 0.8
MOST_NAMED = 3
_SEVERITY = {"CN": 0, "nondemented": 0, "MCI": 1, "dementia": 2}


class Indicator(NamedTuple):
    """The people for whom some inputs are missing, are recorded, or have one value."""

    measures: list[Measure]
    state: str
    marked: np.ndarray


def audit_leakage(examples: Examples, targets: Sequence[Target], bootstrap: Bootstrap) -> Iterator[Finding]:
    """Look for inputs that predict too well, and for gaps or values that almost only cases have."""
    yield from audit_strong_inputs(targets, bootstrap)
    first = examples.take(~pd.Index(examples.person).duplicated())
    clear = "No input has a gap or a value that only cases have."
    yield from _audit_indicators(first) or [Finding("leakage", "", "", "Gaps and rare values", False, clear)]


def _audit_indicators(first: Examples) -> list[Finding]:
    """Test every gap and every rare value against the outcome, at each person's `first` landmark.

    Such a leak may touch too few people to move an AUC. For the same reason, the findings give no counts.
    """
    later, ever = _outcomes(first)
    found: dict[str, Finding] = {}
    by_context: dict[str, dict[str, Measure]] = {}
    for gap, who, outcome in _leaks(list(_gaps(first)), later | ever):
        if context := _explaining_context(first.landmarks.known, gap.marked, outcome):
            by_context.setdefault(context, {}).update({measure.name: measure for measure in gap.measures})
        else:
            found.setdefault(gap.measures[0].name, _finding(gap, who))
    for value, who, _ in _leaks(list(_values(first)), later):
        found.setdefault(value.measures[0].name, _finding(value, who))
    return [*found.values(), *(_context_finding(list(each.values()), name) for name, each in by_context.items())]


def _leaks(indicators: list[Indicator], outcomes: dict[str, np.ndarray]) -> Iterator[tuple[Indicator, str, np.ndarray]]:
    """The pairs of an indicator and an outcome in which the one all but implies the other.

    At least `PURITY` of the marked people must have the outcome. The share without it must be at most a quarter of that
    among everyone else, and Fisher's exact test must be significant after Bonferroni's correction.
    """
    tests = len(indicators) * len(outcomes)
    for indicator, (who, outcome) in product(indicators, outcomes.items()):
        seen = ~np.isnan(outcome)
        marked, case = indicator.marked[seen], outcome[seen] == 1
        if marked.sum() < MIN_FLAGGED_PEOPLE or marked.all():
            continue
        exceptions, elsewhere = 1 - case[marked].mean(), 1 - case[~marked].mean()
        if exceptions <= min(1 - PURITY, elsewhere / 4) and stats.fisher_exact(marked, case) * tests < LEVEL:
            yield indicator, who, outcome


def _explaining_context(known: pd.DataFrame, marked: np.ndarray, outcome: np.ndarray) -> str:
    """The first context, such as the site, that explains why the `marked` people have the outcome. Blank if none does.

    Each person's outcome is predicted by the mean of the others in the same group. The context explains the leak if
    that gives most of the marked people's excess over the overall rate.
    """
    seen = ~np.isnan(outcome)
    excess, marked = pd.Series(outcome[seen] - outcome[seen].mean()), marked[seen]
    for context in (name for name in _EXPLAINING_CONTEXTS if name in known):
        peers = excess.groupby(known[context].to_numpy()[seen])
        others = (peers.transform("size") - 1).clip(lower=1)
        predicted = ((peers.transform("sum") - excess) / others).fillna(0)
        if predicted[marked].mean() >= EXPLAINED_BY_CONTEXT * excess[marked].mean():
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
        later[f"go on to {question.endpoint.label}"] = reached
    if question.stages:
        later["go on to a worse diagnosis"] = np.where(np.isnan(now + worst) | (now == 2), np.nan, worst > now)
    peak = np.fmax(now, worst)
    return later, {"are or become impaired": np.where(np.isnan(peak), np.nan, peak > 0)}


def _gaps(first: Examples) -> Iterator[Indicator]:
    """Inputs that are missing for the very same people are tested once."""
    alike: dict[bytes, list[Measure]] = {}
    for measure in first.question.inputs:
        missing = first.landmarks.known[measure.name].isna().to_numpy()
        alike.setdefault(missing.tobytes(), []).append(measure)
    for pattern, measures in alike.items():
        missing = np.frombuffer(pattern, dtype=bool)
        for state, marked in {"missing": missing, "recorded": ~missing}.items():
            if marked.sum() >= MIN_FLAGGED_PEOPLE and (~marked).sum() >= 2 * SMALLEST_GROUP:
                yield Indicator(measures, state, marked)


def _values(first: Examples) -> Iterator[Indicator]:
    """Only for unknown inputs: a catalogued test may well have a result that only cases get."""
    for measure in (measure for measure in first.question.inputs if measure.modality == "other"):
        values = first.landmarks.known[measure.name]
        counts = values.value_counts()
        if measure.kind == "category" or len(counts) <= MOST_LEVELS:
            for level in counts.index[counts >= SMALLEST_GROUP]:
                state = f'"{level}"' if isinstance(level, str) else f"{level:g}"
                yield Indicator([measure], state, values.eq(level).to_numpy())


def _named(measures: list[Measure]) -> str:
    names = ", ".join(f'"{measure.name}"' for measure in measures[:MOST_NAMED])
    return f"{names} and {len(measures) - MOST_NAMED} more" if len(measures) > MOST_NAMED else names


def _context_finding(measures: list[Measure], context: str) -> Finding:
    label = CONTEXTS[context].removeprefix("the ")
    text = f"Gaps in {_named(measures)} follow the {label}, and so leak the outcome. {CONTEXT_REMEDIES[context]}"
    return Finding("leakage", "", context, context_label(context), True, text)


def _finding(indicator: Indicator, who: str) -> Finding:
    measures, first = indicator.measures, indicator.measures[0]
    subject = f"The inputs {_named(measures)} are" if len(measures) > 1 else f"The input {_named(measures)} is"
    text = f"{subject} {indicator.state} almost only for people who {who}. {leakage_remedy(first.name)}"
    return Finding("leakage", "", first.name, first.label, True, text)
