"""Intervals around a median, by conformal quantile regression on held-out errors, counting each person once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.protocol import Array

COVERAGES = (0.5, 0.8, 0.9, 0.95)
_TAIL = 0.05
_NARROWEST = 0.2
_PENALTY = 3.0


@dataclass(frozen=True, eq=False)
class Intervals:
    """Both parts are linear in some traits of a forecast, so that coverage holds across those traits too."""

    sides: Array
    """Traits by 2: how far errors reach below and above the median."""
    multipliers: Array
    """Traits by `COVERAGES`: how much of that reach each interval takes."""

    @classmethod
    def fit(cls, traits: np.ndarray, lowest: np.ndarray, highest: np.ndarray, person: np.ndarray) -> Intervals:
        """An interval covers a value if, before it is rounded, it touches the errors from `lowest` to `highest`.

        The first trait is the constant 1.
        """
        weight = 1 / np.bincount(person)[person]
        error = (lowest + highest) / 2
        sides = np.column_stack([fit_quantile(traits, sign * error, weight, 1 - _TAIL) for sign in (-1, 1)])
        below, above = (traits @ sides).clip(_NARROWEST).T
        needed = np.maximum(-highest / below, lowest / above)
        multipliers = np.column_stack([_conformal(traits, needed, weight, coverage) for coverage in COVERAGES])
        return cls(sides, multipliers)

    def reach(self, traits: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """How far the interval goes below and above the median. It contains every interval of less coverage."""
        multiplier = (traits @ self.multipliers[:, : COVERAGES.index(coverage) + 1]).max(axis=-1).clip(0)
        sides = (traits @ self.sides).clip(_NARROWEST)
        return multiplier * sides[..., 0], multiplier * sides[..., 1]


def fit_quantile(traits: np.ndarray, values: np.ndarray, weight: np.ndarray, level: float) -> np.ndarray:
    """Ridge quantile regression by Hunter and Lange's majorisation. The first trait's coefficient is free."""
    penalty = np.diag([1e-6, *[2 * _PENALTY] * (traits.shape[1] - 1)])
    coefficients = np.eye(traits.shape[1])[0] * np.quantile(values, level, weights=weight, method="inverted_cdf")
    pull = (2 * level - 1) * weight @ traits
    for _ in range(40):
        weighted = traits.T * (weight / (0.01 + np.abs(values - traits @ coefficients)))
        coefficients = np.linalg.solve(weighted @ traits + penalty, weighted @ values + pull)
    return coefficients


def _conformal(traits: np.ndarray, needed: np.ndarray, weight: np.ndarray, coverage: float) -> np.ndarray:
    """The quantile regression, shifted to cover enough of these people that one more would still leave `coverage`."""
    coefficients = fit_quantile(traits, needed, weight, coverage)
    level = min(coverage * (1 + 1 / weight.sum()), 1.0)
    coefficients[0] += np.quantile(needed - traits @ coefficients, level, weights=weight, method="inverted_cdf")
    return coefficients
