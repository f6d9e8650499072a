"""Intervals around a median, by conformal quantile regression on held-out errors, counting each person once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.protocol import Array

COVERAGES = (0.5, 0.8, 0.9, 0.95)
_TAIL = 0.075
"""The share of errors beyond each side. It sets how lopsided intervals are, and not how much they cover."""
_NARROWEST = 0.2
_PENALTY = 1.0
_SIZE_PENALTY = 15.0
_CAUTION = 3.0
"""How fast an interval widens where few training people had such traits, and calibration is itself in doubt."""
_MOST_LOG_SIZE = 2.0


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each part depends on some traits of a forecast, so that coverage holds across those traits too."""

    sizes: Array
    """By trait: the logarithm of an error's mean size. It is the unit of `sides`."""
    sides: Array
    """Traits by 2: how far errors reach below and above the median."""
    multipliers: Array
    """Traits by `COVERAGES`: how much of that reach each interval takes."""
    rarity: Array
    """Traits by traits: the quadratic form that gives a forecast's leverage among the training people."""
    usual_leverage: float
    """Twice the training people's mean. Only more than this widens an interval."""

    @classmethod
    def fit(cls, traits: np.ndarray, lowest: np.ndarray, highest: np.ndarray, person: np.ndarray) -> Intervals:
        """An interval covers a value if, before it is rounded, it touches the errors from `lowest` to `highest`.

        The first trait is the constant 1.
        """
        weight = 1 / np.bincount(person)[person]
        sizes = _fit_sizes(traits, np.abs(lowest + highest) / 2, weight)
        lowest, highest = np.array([lowest, highest]) / _size(traits, sizes)
        error = (lowest + highest) / 2
        sides = np.column_stack([fit_quantile(traits, sign * error, weight, 1 - _TAIL) for sign in (-1, 1)])
        below, above = (traits @ sides).clip(_NARROWEST).T
        needed = np.maximum(-highest / below, lowest / above)
        multipliers = np.column_stack([_conformal(traits, needed, weight, coverage) for coverage in COVERAGES])
        rarity = np.linalg.inv((traits.T * weight) @ traits + _penalty(traits, 1.0))
        return cls(sizes, sides, multipliers, rarity, float(2 * traits.shape[1] / weight.sum()))

    def reach(self, traits: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """How far the interval goes below and above the median. It contains every interval of less coverage."""
        multiplier = (traits @ self.multipliers[:, : COVERAGES.index(coverage) + 1]).max(axis=-1).clip(0)
        excess = (((traits @ self.rarity) * traits).sum(axis=-1) - self.usual_leverage).clip(0, 0.5)
        multiplier = multiplier * _size(traits, self.sizes) * (1 + _CAUTION * excess)
        sides = (traits @ self.sides).clip(_NARROWEST)
        return multiplier * sides[..., 0], multiplier * sides[..., 1]


def _size(traits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.exp((traits @ sizes).clip(-_MOST_LOG_SIZE, _MOST_LOG_SIZE))


def _fit_sizes(traits: np.ndarray, distance: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Ridge regression under Laplace's law. Unlike a far quantile, it learns from every error, so needs few people."""
    penalty, sizes = _penalty(traits, _SIZE_PENALTY), np.zeros(traits.shape[1])
    information = (traits.T * weight) @ traits + penalty
    for _ in range(20):
        step = np.linalg.solve(information, weight * (distance / _size(traits, sizes) - 1) @ traits - penalty @ sizes)
        sizes += step / max(2.0, np.abs(traits @ step).max())
    return sizes


def _penalty(traits: np.ndarray, strength: float) -> np.ndarray:
    """The first trait, the constant, goes free."""
    return np.diag([1e-6, *[strength] * (traits.shape[1] - 1)])


def fit_quantile(traits: np.ndarray, values: np.ndarray, weight: np.ndarray, level: float) -> np.ndarray:
    """Ridge quantile regression by Hunter and Lange's majorisation."""
    penalty = _penalty(traits, 2 * _PENALTY)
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
