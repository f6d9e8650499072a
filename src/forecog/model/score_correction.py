"""Recalibrating any model's forecast of a score, and the width of its intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.cohort import Measure
from forecog.learners import Forecast
from forecog.stats import error_correction, interval_correction
from forecog.tasks import Examples
from forecog.tasks.selection import MIN_PEOPLE

_INTERVALS = {"": 0.9, "_50": 0.5}
_SETTLING_YEARS = 0.5
_NARROWEST = -0.4


@dataclass(frozen=True)
class ScoreCorrection:
    score: Measure
    years: float
    """How long the local people were followed. The correction's drift stops there."""
    from_start: bool
    """Whether even the score at the landmark may be corrected, since the model is not told it."""
    terms: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    """A shift, a drift each year, and what is added for each unit of the change and of the level forecast."""
    widening: tuple[float, float] = (0.0, 0.0)
    """How far each end of the 90% and of the 50% interval moves outwards, as a share of its width."""
    typical: float = 0.0
    """The mean change in the local people's forecasts."""

    @property
    def changes_nothing(self) -> bool:
        return not any((*self.terms, *self.widening))

    def apply(self, forecast: Forecast) -> Forecast:
        """`forecast`, whose horizons begin at 0, with this score corrected."""
        name = self.score.name
        if self.changes_nothing or name not in forecast.scores:
            return forecast
        arrays, before = forecast.arrays(), forecast.scores[name]
        design = self._design(before, before[:, :1], forecast.horizons)
        shift = sum(term * column for term, column in zip(self.terms, design, strict=True))
        central = arrays[f"scores/{name}"] = self._possible(before + shift)
        if name in forecast.means:
            arrays[f"means/{name}"] = self._possible(forecast.means[name] + shift)

        outer: tuple = (-np.inf, np.inf)
        for level, widening in zip(_INTERVALS, self.widening, strict=True):
            if ends := self._ends(forecast, level):
                margin = widening * self._width(*ends)
                low, high = ends[0] + shift - margin, ends[1] + shift + margin
                if self.score.kind == "whole":
                    low, high = np.minimum(np.ceil(low - 1e-6), np.floor(central + 0.5)), np.floor(high + 1e-6)
                    high = np.maximum(high, np.floor(central + 0.5))
                outer = self._possible(low.clip(outer[0], central)), self._possible(high.clip(central, outer[1]))
                arrays[f"lows{level}/{name}"], arrays[f"highs{level}/{name}"] = outer
        return replace(Forecast.from_arrays(forecast.horizons, arrays), hazards=forecast.hazards)

    def _design(self, central: np.ndarray, at_landmark: np.ndarray, time: np.ndarray) -> list[np.ndarray]:
        settled = np.ones_like(time) if self.from_start else np.minimum(time / _SETTLING_YEARS, 1)
        return [settled, np.minimum(time, self.years), central - at_landmark, settled * central]

    def _ends(self, forecast: Forecast, level: str) -> tuple[np.ndarray, np.ndarray] | None:
        lows, highs = getattr(forecast, f"lows{level}"), getattr(forecast, f"highs{level}")
        return (lows[self.score.name], highs[self.score.name]) if self.score.name in lows else None

    def _width(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return high - low + (1.0 if self.score.kind == "whole" else 1e-9)

    def _possible(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.score.low, self.score.high)


@dataclass(frozen=True, eq=False)
class ScoreErrors:
    """A model's forecasts of one score at the local people's later visits, with what was seen there."""

    unchanged: ScoreCorrection
    person: np.ndarray
    weights: np.ndarray
    """They make up for people who left after a recorded decline."""
    observed: np.ndarray
    central: np.ndarray
    design: np.ndarray
    """Visits by `ScoreCorrection.terms`."""
    intervals: dict[str, tuple[np.ndarray, np.ndarray]]
    """The ends of those intervals that the model gives."""

    @classmethod
    def of(cls, forecast: Forecast, examples: Examples, score: Measure, follow_up: float) -> ScoreErrors:
        """For a model with this `follow_up`, which gave `examples` this `forecast`."""
        later = examples.later
        measured = (later[score.name].notna() & (later["time"] <= follow_up)).to_numpy()
        landmark, time, observed = (later[name].to_numpy()[measured] for name in ("landmark", "time", score.name))
        years = round(float(np.quantile(time, 0.95)), 1) if len(time) else 0.0
        unchanged = ScoreCorrection(score, years, bool(examples.question.horizons))
        onward, before = np.modf(np.interp(time, forecast.horizons, np.arange(len(forecast.horizons))))
        cell = landmark * len(forecast.horizons) + before.astype(int)

        def at_visits(curves: np.ndarray) -> np.ndarray:
            return (1 - onward) * curves.take(cell) + onward * curves.take(cell + (onward > 0))

        central = at_visits(forecast.scores[score.name])
        design = np.array(unchanged._design(central, forecast.scores[score.name][landmark, 0], time)).T
        intervals = {}
        for level in _INTERVALS:
            if ends := unchanged._ends(forecast, level):
                low, high = (at_visits(end).round() if score.kind == "whole" else at_visits(end) for end in ends)
                intervals[level] = low, high
        person, weights = examples.person[landmark], examples.later_weights[measured]
        return cls(unchanged, person, weights, observed, central, design, intervals)

    def correction(self, people: np.ndarray | None = None) -> ScoreCorrection:
        """The correction that some `people` support, given as a mask. By default they are everyone."""
        rows = np.arange(len(self.person)) if people is None else np.flatnonzero(people[self.person])
        person, weights, observed = self.person[rows], self.weights[rows], self.observed[rows]
        design = self.design.T.take(rows, axis=1).T
        if np.count_nonzero(np.bincount(person)) < MIN_PEOPLE:
            return self.unchanged
        terms = error_correction(design, observed - self.central[rows], person, weights)
        shift = design @ terms

        widening = dict.fromkeys(_INTERVALS, 0.0)
        for level, ends in self.intervals.items():
            low, high = ends[0][rows] + shift, ends[1][rows] + shift
            misses = np.maximum(low - observed, observed - high) / self.unchanged._width(low, high)
            # Whole-number ends cover more than they claim, and only a wider interval could be called for.
            least = 0.0 if self.unchanged.score.kind == "whole" and level else _NARROWEST
            widening[level] = round(max(interval_correction(misses, person, weights, _INTERVALS[level]), least), 4)
        typical = float(f"{shift.mean():.2g}")
        return replace(
            self.unchanged, terms=tuple(terms.tolist()), widening=(widening[""], widening["_50"]), typical=typical
        )
