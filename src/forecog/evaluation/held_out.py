"""Forecasts for people whom the models never saw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forecog.learners import Forecast
from forecog.tasks import Examples


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What cross-validation or external validation gives, ready to be assessed."""

    examples: Examples
    forecasts: Mapping[str, Sequence[Forecast]]
    """By model, the one of chief interest first: a forecast of every example for each repeat.

    All share their horizons, which begin at 0 and are dense enough to interpolate between.
    """
    folds: np.ndarray
    """Repeats by examples: the fold in which each was held out. One row of zeros in an external validation."""
    follow_up: float
    """The longest horizon, in years, that every fitted model had training data for."""
