"""One row of features for each landmark, from that visit and the same person's earlier ones."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecog.cohort import Measure
from forecog.learners.ensemble.columns import Columns
from forecog.learners.ensemble.factors import FactorModel, Posterior
from forecog.learners.ensemble.kalman import UNKNOWN, KalmanFilter, Timeline
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.tasks import Examples, Landmarks, WhatIfs
from forecog.workers import by_blocks

_COURSE = {"factors": 1.0, "shared slope": 1.0, "fixed": 1.0, "stage": 1.0, "span": 1.0, "entry": 0.5}
_CURVES = {"lines": 1.0, "bends": 0.7, "products": 0.5}
_PRIOR_SCALES = _COURSE | _CURVES | {"level": 1.0, "latest": 0.6, "slope": 0.3, "fall": 0.2, "rise": 0.2, "missed": 0.3}
"""The spread given to each kind of feature, and so the prior size of its effects."""
_MOST_SPREADS = 5.0
_MOST_SCALED_ON = 10_000
_MOST_CURVED = 5
_KNOTS = np.array([-1.0, 0.0, 1.0])


class State(NamedTuple):
    """Where each landmark stands."""

    features: np.ndarray
    curves: np.ndarray
    """A few of them again, as linear splines and products."""
    levels: dict[str, np.ndarray]
    """For each score that is an input, three rows in its own units: its true level, between one error each way."""
    factors: np.ndarray
    factor_covariance: np.ndarray
    """The covariance of each landmark's factors."""
    years_followed: np.ndarray
    """Since the first visit."""
    every_feature: np.ndarray
    """The `features` and then the `curves`."""

    @classmethod
    def concatenate(cls, states: Sequence[State]) -> State:
        """The landmarks of each in turn."""
        first = states[0]
        if len(states) == 1:
            return first
        factors, covariance, years, features = (
            np.concatenate([getattr(state, name) for state in states])
            for name in ("factors", "factor_covariance", "years_followed", "every_feature")
        )
        levels = {name: np.hstack([state.levels[name] for state in states]) for name in first.levels}
        straight, curves = np.split(features, [first.features.shape[1]], axis=1)
        return cls(straight, curves, levels, factors, covariance, years, features)

    @property
    def first_visit(self) -> np.ndarray:
        """A column: 1 at a first visit, fading as the history grows."""
        return np.exp(-self.years_followed / 2)[:, None]


class Record(NamedTuple):
    """What each landmark's visits so far say of each column, with a row for each landmark.

    `level` and `variance` cover every column. The other arrays cover only the columns that change over time.
    """

    level: np.ndarray
    variance: np.ndarray
    slope: np.ndarray
    latest: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    missed: np.ndarray
    """Whether the landmark lacks the measure. Those who cannot finish a test are often the worse for it."""
    span: np.ndarray
    """Years since the first visit."""

    @property
    def absent(self) -> np.ndarray:
        """For every column, whether it was never measured."""
        return self.variance > UNKNOWN / 2

    def take(self, rows: np.ndarray | slice) -> Record:
        return Record(*(part[rows] for part in self))

    def where(self, columns: np.ndarray, changing: np.ndarray, other: Record) -> Record:
        """This record, with the cells marked in `columns` taken from `other`."""
        marks = [columns] * 2 + [columns[..., changing]] * 5
        parts = [np.where(mark, new, old) for mark, new, old in zip(marks, other, self, strict=False)]
        return Record._make([*parts, self.span])

    def without(self, columns: np.ndarray, changing: np.ndarray) -> Record:
        """As if the cells marked in `columns` had never been measured."""
        never = (0.0, UNKNOWN, 0.0, np.nan, np.nan, np.nan, True, 0.0)
        return self.where(columns, changing, Record(*map(np.array, never)))


@dataclass(frozen=True, eq=False)
class History:
    """How histories become features. A measure that a person never had is taken as typical, given their others."""

    columns: Columns
    changing: Array
    """Which columns are followed over time. The others have only a latest value."""
    trends: KalmanFilter
    course: FactorModel
    centre: Array
    spread: Array
    emphasis: Array
    course_features: int
    """How many of the features, from the first, describe the latent course, the diagnosis and fixed traits."""
    curved: tuple[int, ...] = ()
    """Those of the levels, followed by the factors, whose effects may bend and interact."""
    marks_entry: bool = False
    """Whether a feature says that a visit is the first, at which the study chose its people. Not in format 1."""

    @classmethod
    def fit(cls, examples: Examples) -> tuple[History, Record]:
        """The fitted history, and its `record` of the examples."""
        landmarks, columns = examples.landmarks, Columns.fit(examples)
        values, timeline = columns.encode(landmarks.visits), Timeline.of(landmarks.visits)
        fixed = {measure.name for measure in examples.question.inputs if _is_fixed(measure)}
        changing = np.flatnonzero(_vary(values, timeline) * [name not in fixed for name in columns.measures])

        trends = KalmanFilter.fit(values[:, changing], timeline)
        record = _record(values, timeline, landmarks.rows, changing, trends)
        course = FactorModel.fit(record.level, record.variance, examples.people)

        curved, unset = _curved(values, course), np.empty(0)
        unscaled = cls(columns, changing, trends, course, unset, unset, unset, 0, curved, marks_entry=True)
        sample = record.take(np.arange(0, len(landmarks), -(-len(landmarks) // _MOST_SCALED_ON)))
        return unscaled._scaled_to(unscaled._parts(sample, course.locate(sample.level, sample.variance))), record

    def record(self, landmarks: Landmarks) -> Record:
        if isinstance(landmarks, WhatIfs) and not self.columns.summaries:
            return self._record_what_ifs(landmarks)
        values, timeline = self.columns.encode(landmarks.visits), Timeline.of(landmarks.visits)
        return _record(values, timeline, landmarks.rows, self.changing, self.trends)

    def _record_what_ifs(self, landmarks: WhatIfs) -> Record:
        """Each column is filtered on its own, so a few passes over the visits serve any number of substitutions."""
        actual = self.record(landmarks.actual)
        others = {other: self.record(other) for other in {other for other, _ in landmarks.substitutions}}
        measures = self.columns.measures
        records = [
            actual.where(np.array([measure in names for measure in measures]), self.changing, others[other])
            for other, names in landmarks.substitutions
        ]
        return Record(*map(np.concatenate, zip(actual, *records, strict=True)))

    def describe(self, record: Record, scores: Collection[str], *, copies: int = 1) -> State:
        """Turn a `record` into standardised features, and find the true level of each of `scores`.

        A feature is (value - centre) / spread, clipped, and then multiplied by the prior scale of its kind. A record of
        what-ifs holds several `copies` of the same visits, which differ only in their values.
        """
        if copies > 1:
            return self._describe(record, scores, copies)
        return State.concatenate(by_blocks(lambda rows: self._describe(record.take(rows), scores, 1), len(record.span)))

    def _describe(self, record: Record, scores: Collection[str], copies: int) -> State:
        posterior = self.course.locate(record.level, record.variance[: len(record.level) // copies])
        parts = self._parts(record, posterior)
        features = np.empty((len(record.span), len(self.centre)), np.float32, order="F")
        np.concatenate(list(parts.values()), axis=1, out=features)

        features -= self.centre.astype(np.float32)
        features /= self.spread.astype(np.float32)
        features[np.isnan(features)] = 0.0
        features.clip(-_MOST_SPREADS, _MOST_SPREADS, out=features)
        features *= self.emphasis.astype(np.float32)

        measures = self.columns.measures
        levels = {name: self._levels(measures.index(name), posterior) for name in scores if name in measures}
        linear = sum(part.shape[1] for kind, part in parts.items() if kind not in _CURVES)
        straight, curves = np.split(features, [linear], axis=1)
        return State(straight, curves, levels, posterior.factors, posterior.factor_covariance, record.span, features)

    def _parts(self, record: Record, posterior: Posterior) -> dict[str, np.ndarray]:
        """The features before they are standardised, by kind. Each is an array of landmarks by some columns."""
        level = posterior.level[:, self.changing]
        never = np.isnan(record.latest)
        latest = np.where(never, level, record.latest)
        curved = np.hstack([posterior.level, posterior.factors])[:, list(self.curved)].clip(-3, 3)
        first, second = np.triu_indices(len(self.curved), 1)
        return {
            "factors": posterior.factors,
            "shared slope": record.slope @ self.course.loadings[self.changing, :2],
            "fixed": np.delete(posterior.level, self.changing, axis=1),
            "stage": latest[:, np.isin(self.changing, self.columns.categories)],
            "span": np.sqrt(record.span)[:, None],
            "entry": (record.span == 0)[:, None][:, : int(self.marks_entry)],
            "level": level,
            "latest": latest,
            "slope": record.slope,
            "fall": record.highest - record.latest,
            "rise": record.latest - record.lowest,
            "missed": np.where(never, np.nan, record.missed),
            "lines": curved,
            "bends": np.abs(curved[:, :, None] - _KNOTS).reshape(len(curved), len(self.curved) * len(_KNOTS)),
            "products": curved[:, first] * curved[:, second],
        }

    def _scaled_to(self, parts: dict[str, np.ndarray]) -> History:
        kinds = np.repeat(list(parts), [part.shape[1] for part in parts.values()])
        centre, spread = np.hstack([_mean_and_sd(part.astype(np.float32)) for part in parts.values()])
        emphasis = np.array([_PRIOR_SCALES[kind] for kind in kinds]) * (spread > 1e-5)
        # However rare a missed test was in training, it must not look like an extreme result.
        spread = np.maximum(spread, np.where(kinds == "missed", 0.3, 1e-5))
        course_features = sum(parts[kind].shape[1] for kind in _COURSE)
        return replace(self, centre=centre, spread=spread, emphasis=emphasis, course_features=course_features)

    def _levels(self, column: int, posterior: Posterior) -> np.ndarray:
        level, error = posterior.level[:, column], np.sqrt(posterior.variance[:, column])
        return self.columns.unscale(column, np.array([level - error, level, level + error]))


def _record(
    values: np.ndarray, timeline: Timeline, rows: np.ndarray, changing: np.ndarray, trends: KalmanFilter
) -> Record:
    level = timeline.accumulate(_carry_forward, values)[rows]
    latest, absent = level[:, changing], np.isnan(level)
    level[absent], variance = 0.0, UNKNOWN * absent
    moving = np.ascontiguousarray(values[:, changing])
    level[:, changing], variance[:, changing], slope = trends.filter(moving, timeline, rows)
    lowest, highest = (timeline.accumulate(extreme, moving)[rows] for extreme in (np.fmin, np.fmax))
    span = timeline.years[rows] - timeline.years[rows - timeline.turn[rows]]
    return Record(level, variance, slope, latest, lowest, highest, np.isnan(moving[rows]), span)


def _carry_forward(earlier: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), earlier, values)


def _mean_and_sd(values: np.ndarray) -> np.ndarray:
    """Of each column, over the rows that have it."""
    counts = (~np.isnan(values)).sum(axis=0).clip(1)
    mean = np.nansum(values, axis=0, dtype=float) / counts
    variance = np.nansum((values - mean.astype(np.float32)) ** 2, axis=0, dtype=float) / counts
    return np.array([mean, np.sqrt(variance)])


def _curved(values: np.ndarray, course: FactorModel) -> tuple[int, ...]:
    """The continuous columns if they are few, and otherwise the leading factors, which sum them up."""
    sample = np.sort(values[:: -(-len(values) // 1000)], axis=0)
    continuous = np.flatnonzero((np.diff(sample, axis=0) > 0).sum(axis=0) > 2 * len(_KNOTS))
    if len(continuous) <= _MOST_CURVED:
        return tuple(continuous.tolist())
    columns, factors = course.loadings.shape
    return tuple(range(columns, columns + min(factors, _MOST_CURVED)))


def _is_fixed(measure: Measure) -> bool:
    """Whether the latest value says all that there is to say."""
    two_valued = measure.kind == "category" and len(measure.categories) <= 2
    return measure.constant or two_valued or measure.modality in ("demographics", "genetics")


def _vary(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Whether each column takes different values within enough people."""
    returns = timeline.turn > 0
    followed = returns | np.roll(returns, -1)
    values, first = values[followed], np.flatnonzero(~returns[followed])
    return (np.fmax.reduceat(values, first) > np.fmin.reduceat(values, first)).sum(axis=0) >= MIN_PEOPLE_STORED
