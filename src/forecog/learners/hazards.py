"""The one way from a learner's log hazards to a forecast, and the baselines for a learner that only ranks people."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.forecast import Forecast
from forecog.learners.protocol import Array
from forecog.stats import fit_illness_death
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import Examples


def integrate(hazards: LogHazards, horizons: np.ndarray, errors: np.ndarray | None = None) -> Forecast:
    """The risks by each horizon, and the median and mean times, that follow from some log hazards.

    Parameters
    ----------
    hazards
        A row for each landmark.
    horizons
        In years.
    errors
        What `LogHazards.errors` gives for these horizons, if the forecast is to have intervals.
    """
    risk, competing = hazards.risks(horizons)
    median, mean = hazards.years_free()
    return Forecast(
        horizons,
        risk,
        competing if hazards.competes else None,
        median,
        mean,
        risk_error=None if errors is None else errors[0],
        competing_risk_error=errors[1] if errors is not None and hazards.competes else None,
        hazards=hazards,
    )


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazards of someone whose log hazard ratio of onset is 0. The competing hazard is the same for everyone."""

    edges: Array
    log_hazards: Array
    """Causes by intervals."""
    follow_up: float

    @classmethod
    def fit(cls, examples: Examples, log_ratio: np.ndarray) -> Baseline:
        """The most likely baselines, for `examples` that are all at risk and have these log hazard ratios."""
        model = fit_illness_death(
            examples.observed,
            np.empty((len(examples), 0)),
            offsets=(_bounded(log_ratio), 0.0),
            rows_a_person=examples.landmarks_a_person,
        )
        return cls(model.edges, model.baselines, examples.risk_horizon)

    def forecast(self, log_ratio: np.ndarray, horizons: np.ndarray) -> Forecast:
        """The forecast for landmarks with these log hazard ratios."""
        values = np.tile(self.log_hazards, (len(log_ratio), 1, 1))
        values[:, 0] += _bounded(log_ratio)
        return integrate(LogHazards.capped(self.edges, values, self.follow_up), horizons)


def _bounded(log_ratio: np.ndarray) -> np.ndarray:
    return np.asarray(log_ratio, dtype=float).clip(NEVER, -NEVER)[:, None]
