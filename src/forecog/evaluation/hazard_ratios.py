"""Markers' hazard ratios for onset, adjusted for the other inputs and for where people were seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.evaluation.comparisons import LEVEL
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.learners.preprocessing import Preprocessor, log_floor
from forecog.stats import Z_95
from forecog.tasks import Examples, Landmarks

EVENTS_A_RATIO = 5
MOST_ADJUSTERS = 100
SETTINGS = {"cohort": "cohort", "site": "site", "phase": "study phase"}
"""Assays and patients differ by each of these, so they are adjusted for whether or not they are inputs."""
_FREE, _PINNED = 0.0, 1e8
"""Precisions of priors on a log hazard ratio."""
_SETTING_PRECISION = 2.0
_TOLERANCE = 1e-4
_PER_UNIT, _PER_SD = ["hazard_ratio", "low", "high"], ["per_sd", "per_sd_low", "per_sd_high"]


@dataclass(frozen=True, eq=False)
class HazardRatios:
    table: pd.DataFrame
    """A row for each number, and each level of a category against the commonest: `measure`, `hazard_ratio` (a unit),
    `low`, `high`, the same `per_sd`, `p_value`, `proportional_p`, which is small if the ratio changes with time, and
    `scale`. That is `linear`, or `log2`, where a unit is a doubling and the standard deviation is the logarithm's."""
    p_value: float
    """Of the likelihood-ratio test of all the markers together."""
    people: int
    events: int
    adjusted_for: tuple[str, ...]
    settings: tuple[str, ...] = ()
    """Those of `adjusted_for` that are among `SETTINGS`."""

    @property
    def not_proportional(self) -> list[str]:
        """The measures whose ratio clearly changes with time."""
        return list(self.table.loc[self.table["proportional_p"] < LEVEL / len(self.table), "measure"])


def hazard_ratios(examples: Examples, markers: Sequence[Measure]) -> HazardRatios | None:
    """The effects of some markers on onset, in an illness-death model.

    The other inputs are shrunk where there are few events for so many. A marker that resembles them would then take
    the credit that they lose. So each marker enters as its residual from a linear regression on them, which changes
    nothing in a model without shrinkage and removes that bias from one with it.

    Parameters
    ----------
    examples
        Each person counts once, from their first landmark at risk, so that the rows are independent.
    markers
        Those of the question's inputs that are under test.

    Returns
    -------
    HazardRatios or None
        None if there are too few events, or the markers say nothing that the other columns do not.
    """
    first = examples.take(examples.at_risk)
    first = first.take(~pd.Index(first.person).duplicated())
    observed, events = first.observed, int(first.observed.found.sum())
    values, logged = _marker_columns(first.landmarks.known, markers)
    settings = [name for name in SETTINGS if name not in {marker.name for marker in markers}]
    others = [each for each in first.question.inputs if each not in markers and each.name not in settings]
    inputs, input_labels = _input_columns(first.landmarks, others)
    places, place_labels = _setting_columns(first.landmarks.known, settings)

    tested = _residuals((values - values.mean()) / values.std(), np.hstack([inputs, places]))
    count = tested.shape[1]
    if not count or events < max(SMALLEST_GROUP, EVENTS_A_RATIO * count):
        return None
    design = np.hstack([tested, inputs, places])
    # The other inputs are all but unpenalised until there are nearly as many of them as events.
    on_inputs = 40 * ((count + inputs.shape[1]) / events) ** 2
    on_the_rest = np.repeat([on_inputs, _SETTING_PRECISION], [count + inputs.shape[1], places.shape[1]])

    def precisions(on_markers: float, on_others: np.ndarray | float) -> np.ndarray:
        """As causes by columns. Only the markers' effect on onset is under test."""
        by_cause = np.full((2, design.shape[1]), on_others)
        by_cause[0, :count] = on_markers
        return by_cause

    def fit(on_markers: float, on_changes: np.ndarray | None = None) -> stats.IllnessDeathFit:
        problem = stats.PenalisedLikelihood(observed, design, precisions(on_markers, on_the_rest), on_changes)
        return stats.IllnessDeathFit(problem, _TOLERANCE)

    full, reduced, changing = fit(_FREE), fit(_PINNED), fit(_FREE, precisions(_FREE, _PINNED))
    effects, errors = full.model.effects[0, :count, 0], full.errors[0, :count, 0]
    changes, change_errors = changing.model.effects[0, :count, 1], changing.errors[0, :count, 1]
    per_sd = np.column_stack([effects, effects - Z_95 * errors, effects + Z_95 * errors])
    per_unit = per_sd / values[tested.columns].std().to_numpy()[:, None]

    table = pd.DataFrame({"measure": tested.columns})
    with np.errstate(over="ignore"):
        table[_PER_UNIT], table[_PER_SD] = np.exp(per_unit), np.exp(per_sd)
    table["p_value"] = list(map(stats.normal_p, effects, errors))
    table["proportional_p"] = list(map(stats.normal_p, changes, change_errors))
    table["scale"] = np.where(tested.columns.isin(logged), "log2", "linear")
    p_value = stats.likelihood_ratio_p(full.log_likelihood - reduced.log_likelihood, count)
    return HazardRatios(table, p_value, len(first), events, (*place_labels, *input_labels), place_labels)


def _marker_columns(known: pd.DataFrame, markers: Sequence[Measure]) -> tuple[pd.DataFrame, list[str]]:
    """Each number, and each level that enough people have against the commonest, with the names of logarithms."""
    columns, logged = {}, []
    for marker in markers:
        values = known[marker.name]
        if marker.kind == "category":
            people = values.value_counts()
            for level in people.index[people >= SMALLEST_GROUP][1:]:
                columns[f"{marker.name}: {level} against {people.index[0]}"] = values.eq(level).mask(values.isna())
        elif (logarithm := _logarithm(known, marker)) is not None:
            columns[marker.name] = logarithm
            logged.append(marker.name)
        else:
            columns[marker.name] = values
    table = pd.DataFrame(columns, known.index).astype(float)
    return table.loc[:, table.std() > 0], logged


def _logarithm(known: pd.DataFrame, measure: Measure) -> pd.Series | None:
    """To base 2, for a measure that the field takes on the log scale."""
    values = known[measure.name]
    floor = None if measure.kind == "category" else log_floor(measure, values.to_numpy(dtype=float))
    return None if floor is None else values.clip(lower=floor).transform(np.log2)


def _input_columns(landmarks: Landmarks, inputs: Sequence[Measure]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The other inputs, standardised and imputed, with their labels. Of too many, the principal components."""
    known = landmarks.known
    logarithms = {each.name: values for each in inputs if (values := _logarithm(known, each)) is not None}
    landmarks = Landmarks(known.assign(**logarithms), np.arange(len(known)))
    try:
        preprocessor = Preprocessor.fit(landmarks, inputs)
    except InputError:
        return np.zeros((len(landmarks), 0)), ()
    columns = preprocessor.transform(landmarks)
    most = min(MOST_ADJUSTERS, len(landmarks) // 3)
    if columns.shape[1] > most:
        axes = np.linalg.eigh(columns.T @ columns)[1]
        columns = columns @ axes[:, -most:]
    return columns, tuple(dict.fromkeys(measure.label for measure in preprocessor.sources))


def _setting_columns(known: pd.DataFrame, settings: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """A centred indicator for each of the commonest levels of the `settings` that vary, with their labels."""
    indicators, labels = [], []
    for name in (name for name in settings if name in known):
        people = known[name].value_counts()
        levels = people.index[people > 1][:MOST_ADJUSTERS]
        if len(people) > 1 and len(levels):
            indicators += [known[name].isin([level]).to_numpy() for level in levels]
            labels.append(SETTINGS[name])
    columns = np.array(indicators, dtype=float).reshape(len(indicators), len(known)).T
    return columns - columns.mean(axis=0), tuple(labels)


def _residuals(markers: pd.DataFrame, adjusters: np.ndarray) -> pd.DataFrame:
    """What the `adjusters` leave of each standardised marker, where they leave anything. A gap is 0."""
    design = np.column_stack([np.ones(len(adjusters)), adjusters])
    residuals = markers.copy()
    for name, values in markers.items():
        measured = design[values.notna()]
        fitted = np.linalg.lstsq(measured.T @ measured, values.dropna().to_numpy() @ measured, rcond=1e-10)[0]
        residuals[name] = (values - design @ fitted).fillna(0)
    return residuals.loc[:, residuals.std() > 1e-3]
