"""One row of features for each start, from that visit and the same person's earlier ones."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecog.cohort import Measure
from forecog.learners.ensemble.columns import FEWEST_PEOPLE, Columns
from forecog.learners.ensemble.course import Course, Position
from forecog.learners.ensemble.trends import UNKNOWN, Timeline, Trends
from forecog.learners.protocol import Array
from forecog.tasks import Examples, Starts

_EMPHASIS = {
    "factors": 1.0,
    "level": 1.0,
    "latest": 0.6,
    "pace": 0.3,
    "shared pace": 0.5,
    "fall": 0.2,
    "rise": 0.2,
    "missed": 0.3,
    "span": 0.5,
}
"""The spread given to each kind of feature, and so the prior size of its effects."""
_MOST_SPREADS = 5.0


class Anchor(NamedTuple):
    """A measure's true level at each start, in its own units, between one standard deviation each way."""

    low: np.ndarray
    level: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class History:
    """How histories become features. A measure that a person never had is taken as typical, given their others."""

    columns: Columns
    changing: Array
    """Which columns are followed over time. The others have only a latest value."""
    trends: Trends
    course: Course
    centre: Array
    spread: Array
    emphasis: Array

    @classmethod
    def fit(cls, examples: Examples) -> History:
        starts, columns = examples.starts, Columns.fit(examples)
        values, timeline = columns.encode(starts.visits), Timeline.of(starts.visits)
        fixed = [measure.name for measure in examples.question.inputs if _is_fixed(measure)]
        changing = np.flatnonzero(
            _vary(values, timeline) & np.array([name not in fixed for name in columns.measures], dtype=bool)
        )
        trends = Trends.fit(values[:, changing], timeline)
        seen = _observe(values, timeline, starts.rows, changing, trends)
        course = Course.fit(seen.level, seen.variance, examples.people)
        unscaled = cls(columns, changing, trends, course, *np.empty((3, 0)))
        parts = unscaled._parts(seen)[0]
        raw = np.hstack(list(parts.values()))
        counts = (~np.isnan(raw)).sum(axis=0).clip(1)
        centre = np.nansum(raw, axis=0) / counts
        spread = np.sqrt(np.nansum((raw - centre) ** 2, axis=0) / counts)
        emphasis = np.concatenate([np.full(part.shape[1], _EMPHASIS[kind]) for kind, part in parts.items()])
        return replace(unscaled, centre=centre, spread=spread.clip(1e-6), emphasis=emphasis * (spread > 1e-6))

    def describe(self, starts: Starts, scores: Collection[str]) -> tuple[np.ndarray, dict[str, Anchor]]:
        """The features, and an anchor for each of `scores` that is an input."""
        values, timeline = self.columns.encode(starts.visits), Timeline.of(starts.visits)
        parts, position = self._parts(_observe(values, timeline, starts.rows, self.changing, self.trends))
        features = (np.hstack(list(parts.values())) - self.centre) / self.spread
        features[np.isnan(features)] = 0.0
        anchors = {
            name: self._anchor(c, position) for c, name in enumerate(self.columns.measures) if name and name in scores
        }
        return features.clip(-_MOST_SPREADS, _MOST_SPREADS) * self.emphasis, anchors

    def _anchor(self, column: int, position: Position) -> Anchor:
        level, doubt = position.level[:, column], np.sqrt(position.variance[:, column])
        return Anchor(*(self.columns.unscale(column, level + side * doubt) for side in (-1, 0, 1)))

    def _parts(self, seen: _Observed) -> tuple[dict[str, np.ndarray], Position]:
        factors, level, _ = position = self.course.locate(seen.level, seen.variance)
        moving, never = level[:, self.changing], np.isnan(seen.latest)
        parts = {
            "factors": factors,
            "level": level,
            "latest": np.where(never, moving, seen.latest),
            "pace": seen.pace,
            "shared pace": seen.pace @ self.course.loadings[self.changing, :2],
            "fall": seen.highest - seen.latest,
            "rise": seen.latest - seen.lowest,
            "missed": np.where(never, np.nan, seen.missed),
            "span": np.sqrt(seen.span)[:, None],
        }
        return parts, position


class _Observed(NamedTuple):
    """A row a start. `level` and `variance` cover every column, the others those that change."""

    level: np.ndarray
    variance: np.ndarray
    pace: np.ndarray
    latest: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    missed: np.ndarray
    """Whether the starting visit lacks the measure: those who cannot finish a test are often the worse for it."""
    span: np.ndarray


def _observe(
    values: np.ndarray, timeline: Timeline, rows: np.ndarray, changing: np.ndarray, trends: Trends
) -> _Observed:
    latest = np.take_along_axis(values, timeline.last_measured(values)[rows], axis=0)
    level, variance = np.nan_to_num(latest), UNKNOWN * np.isnan(latest)
    moving = values[:, changing]
    state = trends.filter(moving, timeline)
    level[:, changing], variance[:, changing] = state.level[rows], state.level_variance[rows]
    lowest, highest = (timeline.accumulate(extreme, moving)[rows] for extreme in (np.fmin, np.fmax))
    span = timeline.years[rows] - timeline.years[rows - timeline.turn[rows]]
    return _Observed(
        level, variance, state.pace[rows], latest[:, changing], lowest, highest, np.isnan(moving[rows]), span
    )


def _is_fixed(measure: Measure) -> bool:
    """Whether the latest value says all that there is to say."""
    two_valued = measure.kind == "category" and len(measure.categories) <= 2
    return measure.constant or two_valued or measure.modality in ("demographics", "genetics")


def _vary(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Whether each column takes different values within enough people."""
    first = np.flatnonzero(timeline.turn == 0)
    return (np.fmax.reduceat(values, first) > np.fmin.reduceat(values, first)).sum(axis=0) >= FEWEST_PEOPLE
