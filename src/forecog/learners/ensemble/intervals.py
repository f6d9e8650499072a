"""Intervals around a median, by conformal quantile regression on held-out errors, counting each person once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from forecog.learners.protocol import Array
from forecog.stats import maximise

COVERAGES = (0.5, 0.9)
_COLUMNS = {0.5: 1, 0.9: 3}
"""How many of the multipliers are for no more coverage. Models of format 1 have them for 0.5, 0.8, 0.9 and 0.95."""
_TAIL = 0.075
"""The share of errors beyond each side. It sets how lopsided intervals are, and not how much they cover."""
_NARROWEST = 0.2
_PENALTY = 1.0
_SIZE_PENALTY = 15.0
_MEAN_PENALTY = 10.0
_LEVERAGE_WIDENING = 3.0
"""How fast an interval widens where few training people had such covariates, and calibration is itself uncertain."""
_MOST_LOG_SIZE = 2.0
_LEAST_ERROR = 0.01
_MAJORISATIONS = 30


@dataclass(frozen=True, eq=False)
class Intervals:
    """How far intervals reach below and above a median.

    Each part is linear in some covariates of the forecast, such as its horizon and the length of the history, so that
    coverage holds across those covariates as well as on average.
    """

    sizes: Array
    """By covariate: the logarithm of an error's mean size. It is the unit of `sides`."""
    sides: Array
    """Covariates by 2: how far errors reach below and above the median."""
    multipliers: Array
    """Covariates by `COVERAGES`: how much of that reach each interval takes."""
    leverage: Array
    """Covariates by covariates: the quadratic form that gives a forecast's leverage among the training people."""
    usual_leverage: float
    """Twice the training people's mean. Only more than this widens an interval."""

    @classmethod
    def fit(
        cls,
        covariates: np.ndarray,
        lowest: np.ndarray,
        highest: np.ndarray,
        person: np.ndarray,
        dropout_weight: np.ndarray | float = 1.0,
    ) -> Intervals:
        """Calibrate intervals on the errors of held-out forecasts.

        Parameters
        ----------
        covariates
            Errors by covariates. The first covariate is the constant 1.
        lowest, highest
            The range of each error. A rounded score stands for all the values that round to it, and an interval
            covers the score if it touches that range.
        person
            Whose error each is, numbered from 0.
        dropout_weight
            Each error's inverse-probability weight.
        """
        weight = dropout_weight / np.bincount(person)[person]
        covariates = np.asfortranarray(covariates)
        sizes = _fit_sizes(covariates, np.abs(lowest + highest) / 2, weight)
        lowest, highest = np.array([lowest, highest]) / _size(covariates, sizes)
        error = (lowest + highest) / 2
        sides = np.column_stack([fit_quantile(covariates, sign * error, weight, 1 - _TAIL) for sign in (-1, 1)])
        below, above = (covariates @ sides).clip(_NARROWEST).T
        needed = np.maximum(-highest / below, lowest / above)
        multipliers = np.column_stack([_conformal(covariates, needed, weight, coverage) for coverage in COVERAGES])
        leverage = np.linalg.inv((covariates.T * weight) @ covariates + _penalty(covariates, 1.0))
        return cls(sizes, sides, multipliers, leverage, float(2 * covariates.shape[1] / weight.sum()))

    def reach(self, covariates: np.ndarray) -> dict[float, tuple[np.ndarray, np.ndarray]]:
        """For each of `COVERAGES`, how far its interval goes below and above the median.

        Each interval contains those of less coverage.
        """
        leverage = np.einsum("...k,...k->...", linear_in(covariates, self.leverage), covariates)
        excess = (leverage - self.usual_leverage).clip(0, 0.5)
        size = _size(covariates, self.sizes) * (1 + _LEVERAGE_WIDENING * excess)
        sides = linear_in(covariates, self.sides).clip(_NARROWEST)
        below, above = size * sides[..., 0], size * sides[..., 1]

        multipliers, reaches = linear_in(covariates, self.multipliers), {}
        for coverage in COVERAGES:
            multiplier = multipliers[..., : _COLUMNS[coverage]].max(axis=-1).clip(0)
            reaches[coverage] = multiplier * below, multiplier * above
        return reaches


def linear_in(covariates: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`covariates @ matrix` as one product, where `@` would make one for each landmark."""
    return np.moveaxis(np.tensordot(matrix.T, np.moveaxis(covariates, -1, 0), axes=1), 0, -1)


def _size(covariates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.exp(linear_in(covariates, sizes[:, None])[..., 0].clip(-_MOST_LOG_SIZE, _MOST_LOG_SIZE))


def _fit_sizes(covariates: np.ndarray, distance: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Ridge regression of the logarithm of an error's mean size, under Laplace's law.

    Unlike a far quantile, it learns from every error, so it needs few people.
    """
    distance = distance.clip(min=_LEAST_ERROR)
    information = (covariates.T * weight) @ covariates

    def log_likelihood(sizes: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        log_size = covariates @ sizes
        relative = distance * np.exp(-log_size.clip(min=-30))
        return -weight @ (log_size + relative), (weight * (relative - 1)) @ covariates, lambda: information

    start, penalty = np.zeros(covariates.shape[1]), _penalty(covariates, _SIZE_PENALTY)
    return maximise(log_likelihood, start, penalty, what="The model of a score's errors").parameters


def _penalty(covariates: np.ndarray, strength: float) -> np.ndarray:
    """A ridge penalty that leaves the first covariate, the constant, free."""
    return np.diag([1e-6, *[strength] * (covariates.shape[1] - 1)])


def fit_quantile(covariates: np.ndarray, values: np.ndarray, weight: np.ndarray, level: float) -> np.ndarray:
    """Ridge quantile regression by Hunter and Lange's majorisation."""
    penalty = _penalty(covariates, 2 * _PENALTY)
    coefficients = np.eye(covariates.shape[1])[0] * np.quantile(values, level, weights=weight, method="inverted_cdf")
    pull = (2 * level - 1) * weight @ covariates
    covariates, values, weight = (part.astype(np.float32) for part in (covariates, values, weight))
    for _ in range(_MAJORISATIONS):
        residual = values - covariates @ coefficients.astype(np.float32)
        weighted = covariates.T * (weight / (_LEAST_ERROR + np.abs(residual)))
        coefficients = np.linalg.solve(weighted @ covariates + penalty, weighted @ values + pull)
    return coefficients


def fit_mean(
    covariates: np.ndarray, error: np.ndarray, width: np.ndarray, weight: np.ndarray, people: int
) -> np.ndarray:
    """The coefficients b for which `width * (covariates @ b)` is the mean of `error`.

    This is ridge regression of the error in widths, weighted by the width, so that the errors that remain sum to zero
    in the score's own units. The errors together count as `people` observations against the penalty.
    """
    weight = weight * people / max(weight @ width, 1e-12)
    information = (covariates.T * (weight * width)) @ covariates + _penalty(covariates, _MEAN_PENALTY)
    return np.linalg.solve(information, (weight * error) @ covariates)


def _conformal(covariates: np.ndarray, needed: np.ndarray, weight: np.ndarray, coverage: float) -> np.ndarray:
    """The quantile regression, shifted to cover enough of these people that one more would still leave `coverage`."""
    coefficients = fit_quantile(covariates, needed, weight, coverage)
    level = min(coverage * (1 + 1 / weight.sum()), 1.0)
    coefficients[0] += np.quantile(needed - covariates @ coefficients, level, weights=weight, method="inverted_cdf")
    return coefficients
