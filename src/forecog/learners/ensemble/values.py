"""The values that a score can take: its range, and its step."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.cohort import Measure
from forecog.learners.ensemble.columns import FEWEST_PEOPLE


@dataclass(frozen=True)
class Values:
    low: float | None
    high: float | None
    step: float
    """1 for whole numbers, 0.5 for halves, and 0 for anything finer."""

    @classmethod
    def fit(cls, measure: Measure, values: np.ndarray, person: np.ndarray) -> Values:
        """Where the measure states no limit, an extreme that several people share is taken for one."""

        def shared(extreme: float) -> float | None:
            return float(extreme) if len(np.unique(person[values == extreme])) >= FEWEST_PEOPLE else None

        low = shared(values.min()) if measure.low is None else measure.low
        high = shared(values.max()) if measure.high is None else measure.high
        step = next((step for step in (1.0, 0.5) if (values % step == 0).mean() > 0.99), 0.0)
        return cls(0.0 if low is None and values.min() >= 0 else low, high, 1.0 if measure.kind == "whole" else step)

    def within(self, values: np.ndarray) -> np.ndarray:
        return values.clip(-np.inf if self.low is None else self.low, np.inf if self.high is None else self.high)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.within(np.floor(values / self.step + 0.5) * self.step if self.step else values)
