"""Single inputs that predict better than any honest measure could."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.audits.finding import Finding
from forecog.evaluation.comparisons import CHANCE_LEVEL
from forecog.evaluation.privacy import SMALLEST_GROUP, headcount
from forecog.evaluation.targets import Classes, Risk, Score, Stages, Target
from forecog.stats import Bootstrap, Statistic
from forecog.tasks import Event, Examples

MOST_LEVELS = 10
LONGEST_FOLLOW_UP = 20
REMEDY = "If it was recorded after the starting visit, or derived from the outcome, leave it out with --exclude {name}."


class Limits(NamedTuple):
    """The strengths at which an input is suspicious."""

    catalogued: float
    unknown: float
    unknown_and_best: float
    """For an unknown input that is also `MARGIN` ahead of every catalogued one, a cognitive test among them."""


AUC_LIMITS, CORRELATION_LIMITS, MARGIN = Limits(0.98, 0.95, 0.85), Limits(0.9, 0.8, 0.65), 0.1


@dataclass(frozen=True, eq=False)
class Contrast:
    """An outcome of some starts, to be predicted beyond what was already plain at the start."""

    text: str
    start: np.ndarray
    outcome: np.ndarray
    """Yes or no, compared among those with the same diagnosis; or a score, compared at the same latest score."""
    given: np.ndarray


class Strength(NamedTuple):
    measure: Measure
    form: str
    contrast: Contrast
    statistic: Statistic
    person: np.ndarray
    value: float
    error: float
    p_value: float


def audit_inputs(targets: Sequence[Target], bootstrap: Bootstrap) -> Iterator[Finding]:
    """For each target, every suspicious input, or else the strongest."""
    if not targets:
        return
    examples = targets[0].held_out.examples
    forms = [(measure, *form) for measure in examples.question.inputs for form in _forms(examples, measure)]
    for target in targets:
        by_contrast = [
            [found for form in forms if form[0].name != target.name and (found := _strength(examples, contrast, *form))]
            for contrast in _contrasts(target)
        ]
        tests = sum(map(len, by_contrast))
        limits = CORRELATION_LIMITS if isinstance(target, Score) else AUC_LIMITS
        suspects = [each for found in by_contrast for each in _suspicious(found, limits, tests)]
        strongest = {each.measure.name: each for each in sorted(suspects, key=lambda each: each.value)}
        yield from (_finding(target, each, bootstrap, flagged=True) for each in reversed(strongest.values()))
        if tests and not suspects:
            best = max((each for found in by_contrast for each in found), key=lambda each: each.value)
            yield _finding(target, best, bootstrap, flagged=False)


def _forms(examples: Examples, measure: Measure) -> Iterator[tuple[str, np.ndarray]]:
    """An input as numbers. An age at onset or at last contact looks innocent until the present age is taken from it."""
    known = examples.starts.known
    values = known[measure.name]
    if measure.kind == "category":
        for level in values.value_counts().index[:MOST_LEVELS]:
            yield "", values.eq(level).where(values.notna()).to_numpy(dtype=float, na_value=np.nan)
        return
    yield "", values.to_numpy(dtype=float)
    if measure.modality == "other" and "age" in known:
        ahead = values - known["age"]
        if 0 <= ahead.median() <= LONGEST_FOLLOW_UP:
            yield " minus age", ahead.to_numpy(dtype=float)


def _contrasts(target: Target) -> Iterator[Contrast]:
    known, rows = target.held_out.examples.starts.known, target.rows
    diagnosis = pd.factorize(known["diagnosis"], use_na_sentinel=False)[0]

    def among(text: str, start: np.ndarray, outcome: np.ndarray) -> Contrast:
        return Contrast(text, start, outcome, diagnosis[start])

    if isinstance(target, Risk):
        yield among("who ever reaches the endpoint", target.start, target.event == Event.ENDPOINT)
        if years := target.main_horizon:
            status = target.censoring.status(years)
            seen = status.weights > 0
            yield among(f"who reaches the endpoint by year {years:g}", target.start[seen], status.outcome[seen])
    elif isinstance(target, Classes):
        for one in target.common[: 1 if len(target.classes) == 2 else None]:
            yield among(f'who is in the class "{target.classes[one]}"', target.start, target.truth == one)
    elif isinstance(target, Stages):
        stage = pd.Index(target.classes).get_indexer(known["diagnosis"])
        stage[stage < 0] = len(target.classes) - 2  # Only dementia is surely worse than an unknown stage.
        for which, visit in _next_and_last(rows).items():
            start = visit["start"].to_numpy()
            worse = visit["label"].to_numpy() > stage[start]
            yield among(f"who has a worse diagnosis at the {which} visit", start, worse)
    else:
        fixed = {f"month {12 * years:g}": part for years, part in rows.groupby("horizon")}
        ends = {f"the {which} visit": visit for which, visit in _next_and_last(rows).items()}
        for when, visit in (fixed if target.held_out.examples.question.horizons else ends).items():
            start = visit["start"].to_numpy()
            latest = known[target.name].to_numpy()[start]
            yield Contrast(f"{target.label} at {when}", start, visit["observed"].to_numpy(), latest)


def _next_and_last(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"next": rows.drop_duplicates("start"), "last": rows.drop_duplicates("start", keep="last")}


def _strength(
    examples: Examples, contrast: Contrast, measure: Measure, form: str, values: np.ndarray
) -> Strength | None:
    """How well `values` predict the contrast, in whichever direction is better. None if too few people can say."""
    rows = np.flatnonzero(~np.isnan(values[contrast.start] + contrast.given))
    person, x = examples.person[contrast.start[rows]], values[contrast.start[rows]]
    outcome, given = contrast.outcome[rows], contrast.given[rows]
    if headcount(person) < 2 * SMALLEST_GROUP:
        return None
    if outcome.dtype == bool:
        statistic, chance = stats.auc(outcome, x, strata=given), 0.5
        paired = statistic.terms[1] > 0
        cases, controls = headcount(person[paired & outcome]), headcount(person[paired & ~outcome])
        if min(cases, controls) < SMALLEST_GROUP:
            return None
        error = np.sqrt((cases + controls + 1) / (12 * cases * controls))
    else:
        statistic, chance = stats.correlation(_beyond(outcome, given), _beyond(x, given)), 0.0
        error = 1 / np.sqrt(headcount(person))
    if np.isnan(gain := statistic.value - chance):
        return None
    if gain < 0:
        statistic = stats.combine(lambda value: 2 * chance - value, statistic)
    return Strength(measure, form, contrast, statistic, person, chance + abs(gain), error, stats.normal_p(gain, error))


def _beyond(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What a straight line in `given` leaves of `values`, with nothing left of an exact copy."""
    values, given = values - values.mean(), given - given.mean()
    left = values - given * (values @ given) / max(given @ given, 1e-12)
    return left if left @ left > 1e-12 * (values @ values) else np.zeros(len(left))


def _suspicious(found: Sequence[Strength], limits: Limits, tests: int) -> Iterator[Strength]:
    unknown = limits.unknown
    if any(each.measure.modality == "cognitive" for each in found):
        best = max(each.value - each.error for each in found if each.measure.modality != "other")
        unknown = min(unknown, max(limits.unknown_and_best, best + MARGIN))
    for each in found:
        limit = unknown if each.measure.modality == "other" else limits.catalogued
        if each.p_value * tests < CHANCE_LEVEL and each.value >= limit:
            yield each


def _finding(target: Target, strength: Strength, bootstrap: Bootstrap, *, flagged: bool) -> Finding:
    measure, estimate = strength.measure, bootstrap.estimate(strength.statistic, strength.person)
    if isinstance(target, Score):
        metric, figures = (
            f"{target.name}_correlation",
            f"correlation {estimate.value:.2f}, beyond the latest {target.label}",
        )
    else:
        metric, figures = "auc", f"AUC {estimate.value:.2f} among people with the same diagnosis"
    name, outcome = f'"{measure.name}"{strength.form}', strength.contrast.text
    if flagged:
        text = f"The input {name} predicts {outcome} suspiciously well ({figures}). {REMEDY.format(name=measure.name)}"
    else:
        text = f"No input predicts {target.label} too well. The strongest is {name}, for {outcome} ({figures})."
    return Finding(
        "input",
        target.name,
        measure.name,
        measure.label,
        flagged,
        text,
        metric,
        *estimate.with_interval(),
        target.chance,
    )
