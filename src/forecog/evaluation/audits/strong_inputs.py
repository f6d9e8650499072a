"""Single inputs that predict better than any honest measure could, beyond what was plain at the landmark."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.audits.context import Finding, leakage_remedy
from forecog.evaluation.comparisons import CHANCE_LEVEL
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.targets import Classes, Risk, Score, Stages, Target
from forecog.stats import Bootstrap, Statistic, headcount
from forecog.tasks import Event, Examples

MOST_LEVELS = 10
LONGEST_FOLLOW_UP = 20
MARGIN = 0.1


class Thresholds(NamedTuple):
    """The strengths at which an input is suspicious."""

    catalogued: float
    unknown: float
    unknown_and_best: float
    """For an unknown input that is also `MARGIN` ahead of every catalogued one, a cognitive test among them."""


AUC_THRESHOLDS = Thresholds(0.98, 0.95, 0.85)
CORRELATION_THRESHOLDS = Thresholds(0.9, 0.8, 0.65)


class Feature(NamedTuple):
    """An input as a number for each landmark."""

    measure: Measure
    transform: str
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Contrast:
    """An outcome for one input to predict."""

    text: str
    landmark: np.ndarray
    person: np.ndarray
    outcome: np.ndarray
    """Yes or no, compared among those with the same diagnosis; or a score, compared at the same latest score."""
    given: np.ndarray
    """That diagnosis or latest score."""

    @property
    def chance(self) -> float:
        return 0.5 if self.outcome.dtype == bool else 0.0

    def known(self, values: np.ndarray) -> tuple[Contrast, np.ndarray]:
        """The contrast among the landmarks that have `values`, and theirs."""
        values = values[self.landmark]
        rows = np.flatnonzero(~np.isnan(values + self.given))
        if len(rows) == len(values):
            return self, values
        parts = (each[rows] for each in (self.landmark, self.person, self.outcome, self.given))
        return Contrast(self.text, *parts), values[rows]

    def strength(self, values: np.ndarray) -> tuple[float, float]:
        """How well `values` predict the outcome, and the standard error that this would have if they were noise.

        For a score it is the partial correlation, with an error of 1 / sqrt(people). For a yes or no it is the AUC,
        with the Mann-Whitney error sqrt((m + n + 1) / (12 m n)) for m cases and n controls. Both are NaN if the people
        are too few.
        """
        if math.isnan(self._null_error):
            return np.nan, np.nan
        if self.outcome.dtype == bool:
            return stats.auc_value(self.outcome, values, self.given), self._null_error
        x, y = _residuals(values, self.given), _residuals(self.outcome, self.given)
        spread = math.sqrt((x @ x) * (y @ y))
        return x @ y / spread if spread else np.nan, self._null_error

    @cached_property
    def _null_error(self) -> float:
        outcome, given = self.outcome, self.given
        if (people := headcount(self.person)) < 2 * SMALLEST_GROUP:
            return np.nan
        if outcome.dtype != bool:
            return people**-0.5
        cases_given = np.bincount(given, outcome)
        paired = ((cases_given > 0) & (cases_given < np.bincount(given)))[given]
        cases, controls = headcount(self.person[paired & outcome]), headcount(self.person[paired & ~outcome])
        if min(cases, controls) < SMALLEST_GROUP:
            return np.nan
        return math.sqrt((cases + controls + 1) / (12 * cases * controls))

    def statistic(self, values: np.ndarray) -> Statistic:
        """`strength`, to be resampled."""
        if self.outcome.dtype == bool:
            return stats.auc(self.outcome, values, strata=self.given)
        return stats.correlation(_residuals(self.outcome, self.given), _residuals(values, self.given))


class Association(NamedTuple):
    feature: Feature
    contrast: Contrast
    gain: float
    """Over chance. Negative where low values go with the outcome."""
    error: float

    @property
    def strength(self) -> float:
        return self.contrast.chance + abs(self.gain)

    @property
    def catalogued(self) -> bool:
        return self.feature.measure.modality != "other"


def audit_strong_inputs(targets: Sequence[Target], bootstrap: Bootstrap) -> Iterator[Finding]:
    """For each target, every suspicious input, or else the strongest."""
    if not targets:
        return
    examples = targets[0].held_out.examples
    every_feature = [feature for measure in examples.question.inputs for feature in _features(examples, measure)]
    for target in targets:
        features = [feature for feature in every_feature if feature.measure.name != target.name]
        by_contrast = [list(_associations(features, contrast)) for contrast in _contrasts(target)]
        tested = [each for found in by_contrast for each in found]
        thresholds = CORRELATION_THRESHOLDS if isinstance(target, Score) else AUC_THRESHOLDS
        suspects = [each for found in by_contrast for each in _suspicious(found, thresholds, len(tested))]
        suspects.sort(key=lambda each: each.strength)
        strongest = {each.feature.measure.name: each for each in suspects}
        yield from (_finding(target, each, bootstrap, flagged=True) for each in reversed(strongest.values()))
        if tested and not suspects:
            yield _finding(target, max(tested, key=lambda each: each.strength), bootstrap, flagged=False)


def _features(examples: Examples, measure: Measure) -> Iterator[Feature]:
    """A measure as numbers to test: itself, each of its categories, or its excess over age.

    The last finds an age at onset or at last contact, which looks innocent until the present age is subtracted.
    """
    known = examples.landmarks.known
    values = known[measure.name]
    if measure.kind == "category":
        for level in values.value_counts().index[:MOST_LEVELS]:
            yield Feature(measure, "", np.where(values.isna(), np.nan, values.eq(level)))
        return
    yield Feature(measure, "", values.to_numpy(dtype=float))
    if measure.modality == "other" and "age" in known:
        ahead = (values - known["age"]).to_numpy(dtype=float)
        if (ahead >= 0).any() and 0 <= np.nanmedian(ahead) <= LONGEST_FOLLOW_UP:
            yield Feature(measure, " minus age", ahead)


def _contrasts(target: Target) -> Iterator[Contrast]:
    examples, rows = target.held_out.examples, target.rows
    known = examples.landmarks.known
    diagnosis = pd.factorize(known["diagnosis"], use_na_sentinel=False)[0]

    def among(text: str, landmark: np.ndarray, outcome: np.ndarray) -> Contrast:
        return Contrast(text, landmark, examples.person[landmark], outcome, diagnosis[landmark])

    if isinstance(target, Risk):
        yield among("who ever reaches the endpoint", target.landmark, target.event == Event.ENDPOINT)
        if years := target.main_horizon:
            status = target.diagnoses.status(years)
            seen = status.weights > 0
            yield among(f"who reaches the endpoint by year {years:g}", target.landmark[seen], status.outcome[seen])
    elif isinstance(target, Classes):
        for one in target.common[: 1 if len(target.classes) == 2 else None]:
            yield among(f'who is in the class "{target.classes[one]}"', target.landmark, target.truth == one)
    elif isinstance(target, Stages):
        stage = pd.Index(target.classes).get_indexer(known["diagnosis"])
        stage[stage < 0] = len(target.classes) - 2  # Only dementia is surely worse than an unknown stage.
        for when, visits in _next_and_last(rows).items():
            landmark = visits["landmark"].to_numpy()
            worse = visits["label"].to_numpy() > stage[landmark]
            yield among(f"who has a worse diagnosis at {when}", landmark, worse)
    else:
        for when, visits in (_by_month(rows) if examples.question.horizons else _next_and_last(rows)).items():
            landmark = visits["landmark"].to_numpy()
            latest = known[target.name].to_numpy()[landmark]
            observed = visits["observed"].to_numpy()
            yield Contrast(f"{target.label} at {when}", landmark, examples.person[landmark], observed, latest)


def _by_month(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {f"month {12 * years:g}": visits for years, visits in rows.groupby("horizon")}


def _next_and_last(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "the next visit": rows.drop_duplicates("landmark"),
        "the last visit": rows.drop_duplicates("landmark", keep="last"),
    }


def _residuals(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The residuals of a linear regression of `values` on `given`. They are exactly zero if the fit is perfect."""
    values, given = values - values.sum() / len(values), given - given.sum() / len(given)
    left = values - given * (values @ given / max(given @ given, 1e-12))
    return left if left @ left > 1e-12 * (values @ values) else np.zeros(len(left))


def _associations(features: Sequence[Feature], contrast: Contrast) -> Iterator[Association]:
    for feature in features:
        measured, values = contrast.known(feature.values)
        strength, error = measured.strength(values)
        if math.isfinite(strength):
            yield Association(feature, contrast, strength - contrast.chance, error)


def _suspicious(found: Sequence[Association], thresholds: Thresholds, tests: int) -> Iterator[Association]:
    unknown = thresholds.unknown
    if any(each.feature.measure.modality == "cognitive" for each in found):
        best = max(each.strength - each.error for each in found if each.catalogued)
        unknown = min(unknown, max(thresholds.unknown_and_best, best + MARGIN))
    for each in found:
        beyond_noise = stats.normal_p(each.gain, each.error) * tests < CHANCE_LEVEL
        if beyond_noise and each.strength >= (thresholds.catalogued if each.catalogued else unknown):
            yield each


def _finding(target: Target, found: Association, bootstrap: Bootstrap, *, flagged: bool) -> Finding:
    (measure, transform, values), contrast = found.feature, found.contrast
    measured, values = contrast.known(values if found.gain >= 0 else -values)
    figures = bootstrap.estimate(measured.statistic(values), measured.person).with_interval()
    if isinstance(target, Score):
        metric, size = f"{target.name}_correlation", f"correlation {found.strength:.2f}, beyond the latest value"
    else:
        metric, size = "auc", f"AUC {found.strength:.2f} among people with the same diagnosis"
    name = f'"{measure.name}"{transform}'
    if flagged:
        text = f"The input {name} predicts {contrast.text} suspiciously well ({size}). {leakage_remedy(measure.name)}"
    else:
        text = f"No input predicts {target.label} too well. The strongest is {name}, for {contrast.text} ({size})."
    return Finding("input", target.name, measure.name, measure.label, flagged, text, metric, *figures, target.chance)
