"""Markers' hazard ratios for onset, adjusted for the other inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.learners.preprocessing import Preprocessor
from forecog.tasks import Examples, Landmarks

EVENTS_A_RATIO = 5
MOST_ADJUSTERS = 100
Z_95 = 1.959964
_FREE, _PINNED = 0.0, 1e8
"""Precisions of priors on a log hazard ratio."""
_TOLERANCE = 1e-4
_PER_UNIT, _PER_SD = ["hazard_ratio", "low", "high"], ["per_sd", "per_sd_low", "per_sd_high"]


@dataclass(frozen=True, eq=False)
class HazardRatios:
    table: pd.DataFrame
    """A row for each number, and each level of a category against the commonest: `measure`, `hazard_ratio` (a unit),
    `low`, `high`, the same `per_sd`, `p_value`, and `proportional_p`, which is small if the ratio changes with time."""
    p_value: float
    """Of the likelihood-ratio test of all the markers together."""
    people: int
    events: int
    adjusted_for: tuple[str, ...]

    @property
    def summary(self) -> str:
        test = f"likelihood-ratio p {'< 0.001' if self.p_value < 0.001 else f'= {self.p_value:.2g}'}"
        if len(self.table) > 1:
            return f"adjusted for the other inputs, {test}"
        contrast = str(self.table.loc[0, "measure"]).partition(": ")[2]
        is_level = " against " in contrast
        ratio, low, high = self.table.loc[0, _PER_UNIT if is_level else _PER_SD]
        step = f" for {contrast}" if is_level else " a standard deviation"
        return f"its adjusted hazard ratio is {ratio:.2f}{step} ({low:.2f} to {high:.2f}; {test})"


def hazard_ratios(examples: Examples, markers: Sequence[Measure]) -> HazardRatios | None:
    """The effects of `markers` on onset in an illness-death model, or None if `examples` has too few events for them.

    Each person counts once, from their first landmark at risk, so that the rows are independent.
    """
    first = examples.take(examples.at_risk)
    first = first.take(~pd.Index(first.person).duplicated())
    observed, events = first.observed, int(first.observed.found.sum())
    tested = _marker_columns(first.landmarks.known, markers)
    count = tested.shape[1]
    if not count or events < max(SMALLEST_GROUP, EVENTS_A_RATIO * count):
        return None
    adjusters, labels = _adjusters(first.landmarks, [each for each in first.question.inputs if each not in markers])
    sd = tested.std().to_numpy()
    design = np.hstack([((tested - tested.mean()) / sd).fillna(0), adjusters])
    # The adjusters are all but unpenalised until there are nearly as many of them as events.
    steadying = 10 * (design.shape[1] / events) ** 2

    def priors(on_markers: float, on_the_rest: float) -> np.ndarray:
        """As causes by columns. Only the markers' effect on onset is under test."""
        precisions = np.full((2, design.shape[1]), on_the_rest)
        precisions[0, :count] = on_markers
        return precisions

    def fit(on_markers: float, tilts: np.ndarray | None = None) -> stats.IllnessDeathFit:
        problem = stats.PenalisedLikelihood(observed, design, priors(on_markers, steadying), tilts)
        return stats.IllnessDeathFit(problem, _TOLERANCE)

    full, reduced, changing = fit(_FREE), fit(_PINNED), fit(_FREE, priors(_FREE, _PINNED))
    effects, errors = full.model.effects[0, :count, 0], full.errors[0, :count, 0]
    tilts, tilt_errors = changing.model.effects[0, :count, 1], changing.errors[0, :count, 1]
    per_sd = np.column_stack([effects, effects - Z_95 * errors, effects + Z_95 * errors])
    table = pd.DataFrame({"measure": tested.columns})
    with np.errstate(over="ignore"):
        table[_PER_UNIT], table[_PER_SD] = np.exp(per_sd / sd[:, None]), np.exp(per_sd)
    table["p_value"] = list(map(stats.normal_p, effects, errors))
    table["proportional_p"] = list(map(stats.normal_p, tilts, tilt_errors))
    p_value = stats.likelihood_ratio_p(full.log_likelihood - reduced.log_likelihood, count)
    return HazardRatios(table, p_value, len(first), events, labels)


def _marker_columns(known: pd.DataFrame, markers: Sequence[Measure]) -> pd.DataFrame:
    """Each number, and each level that enough people have against the commonest."""
    columns = {}
    for marker in markers:
        values = known[marker.name]
        if marker.kind != "category":
            columns[marker.name] = values
            continue
        people = values.value_counts()
        for level in people.index[people >= SMALLEST_GROUP][1:]:
            columns[f"{marker.name}: {level} against {people.index[0]}"] = values.eq(level).mask(values.isna())
    table = pd.DataFrame(columns, known.index).astype(float)
    return table.loc[:, table.std() > 0]


def _adjusters(landmarks: Landmarks, inputs: Sequence[Measure]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The other inputs, standardised and imputed, with their labels. Of too many, the principal components."""
    try:
        preprocessor = Preprocessor.fit(landmarks, inputs)
    except InputError:
        return np.zeros((len(landmarks), 0)), ()
    columns = preprocessor.transform(landmarks)
    if columns.shape[1] > MOST_ADJUSTERS:
        axes = np.linalg.eigh(columns.T @ columns)[1]
        columns = columns @ axes[:, -MOST_ADJUSTERS:]
    return columns, tuple(dict.fromkeys(measure.label for measure in preprocessor.sources))
