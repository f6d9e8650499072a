"""The values that a measure can take, and a smooth change of units that centres it and takes out its skew."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.cohort import Measure
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import headcount


@dataclass(frozen=True)
class Values:
    """The values that a measure can take: its limits, where it has any, and its step."""

    low: float | None
    high: float | None
    step: float
    """1 for whole numbers, 0.5 for halves, and 0 for anything finer."""

    @classmethod
    def fit(cls, measure: Measure, values: np.ndarray, person: np.ndarray) -> Values:
        """Where the measure states no limit, an extreme that several people share is taken for one."""

        def shared(extreme: float) -> float | None:
            return float(extreme) if headcount(person[values == extreme]) >= MIN_PEOPLE_STORED else None

        low = shared(values.min()) if measure.low is None else measure.low
        high = shared(values.max()) if measure.high is None else measure.high
        step = next((step for step in (1.0, 0.5) if (values % step == 0).mean() > 0.99), 0.0)
        return cls(0.0 if low is None and values.min() >= 0 else low, high, 1.0 if measure.kind == "whole" else step)

    def within(self, values: np.ndarray) -> np.ndarray:
        return values.clip(-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.within(np.floor(values / self.step + 0.5) * self.step if self.step else values)


_WINSOR = 0.005
_MOST_VALUES = 10_000


@dataclass(frozen=True, eq=False)
class Scale:
    """For each column, a smooth and increasing transformation that centres it and removes its skew.

        z      = (value - centre) / spread
        scaled = (z - bend * sqrt(1 + z^2) - shift) / stretch

    `bend` is chosen to leave the least skewness, and `shift` and `stretch` standardise the result again. Unlike ranks
    this stores nobody's value, and unlike a logarithm it needs no origin.
    """

    centre: Array
    spread: Array
    bend: Array
    shift: Array
    stretch: Array

    @classmethod
    def fit(cls, values: np.ndarray, *, most_bend: float) -> Scale:
        """From rows by columns, with NaN for gaps. Every column must have a value."""
        return cls(*np.array([_fit_column(column, most_bend) for column in values.T]).reshape(-1, 5).T)

    def take(self, columns: np.ndarray | int) -> Scale:
        """The transformation of some of the columns."""
        return Scale(*(part[columns] for part in vars(self).values()))

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (_bent((values - self.centre) / self.spread, self.bend) - self.shift) / self.stretch

    def backward(self, scaled: np.ndarray) -> np.ndarray:
        """The inverse of `forward`, which is the root of a quadratic."""
        bent, flatness = scaled * self.stretch + self.shift, 1 - self.bend**2
        return (bent + self.bend * np.sqrt(bent**2 + flatness)) / flatness * self.spread + self.centre


def _bent(standard: np.ndarray, bend: np.ndarray) -> np.ndarray:
    return standard - bend * np.sqrt(1 + standard**2)


def _fit_column(column: np.ndarray, most_bend: float) -> tuple[float, ...]:
    """The five fields of `Scale` for one column, from its winsorised values."""
    values = column[~np.isnan(column)]
    values = values[:: -(-len(values) // _MOST_VALUES)]
    low, high = np.quantile(values, [_WINSOR, 1 - _WINSOR])
    if low < high:
        values = values.clip(low, high)
    centre, spread = values.mean(), values.std()
    if values.min() == values.max():
        return centre, 1.0, 0.0, 0.0, 1.0

    two_valued = np.isin(values, (values.min(), values.max())).all()
    bends = np.zeros(1) if two_valued else np.linspace(-most_bend, most_bend, 9)
    bent = _bent((values - centre) / spread, bends[:, None])
    shifts, stretches = bent.mean(axis=1), bent.std(axis=1)
    deviations = bent - shifts[:, None]
    skewness = (deviations**2 * deviations).mean(axis=1) / stretches**3
    best = np.abs(skewness).argmin()
    return centre, spread, bends[best], shifts[best], stretches[best]
