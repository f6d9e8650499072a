"""Whether risks mean what they say."""

from __future__ import annotations

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean, total
from forecog.stats.censoring import Status

_SMALLEST_RISK = 1e-6
_NEWTON_STEPS = 50


def observed_over_expected(status: Status, risk: np.ndarray) -> Statistic:
    return combine(np.divide, status.mean(1, 0), mean(risk))


def calibration_line(outcome: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a logistic regression of `outcome` on the log-odds of `risk`, or NaN if none fits."""
    odds = _log_odds(risk)
    powers = weights * np.array([np.ones(len(odds)), odds, odds**2])
    line = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        fitted = _logistic(line[0] + line[1] * odds)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            step = np.array(_newton_step(*powers[:2] @ (outcome - fitted), *powers @ (fitted * (1 - fitted))))
        if not np.isfinite(step).all():
            break
        line += step
        if np.abs(step).max() < 1e-4:  # What is left is about its square.
            return float(line[0]), float(line[1])
    return np.nan, np.nan


def calibration_slope(status: Status, risk: np.ndarray) -> Statistic:
    """Below 1, `risk` is too extreme. Each resample takes one Newton step from the fit to everyone."""
    intercept, slope = calibration_line(status.outcome, risk, status.weights)
    odds = _log_odds(risk)
    fitted = _logistic(intercept + slope * odds)
    variance = status.weights * fitted * (1 - fitted)
    gradients = [status.total((1 - fitted) * factor, -fitted * factor) for factor in (1, odds)]
    curvatures = [total(variance * factor) for factor in (1, odds, odds**2)]
    return combine(lambda *sums: slope + _newton_step(*sums)[1], *gradients, *curvatures)


def recalibrated(risk: np.ndarray, intercept: float, slope: float) -> np.ndarray:
    return _logistic(intercept + slope * _log_odds(risk))


def _log_odds(risk: np.ndarray) -> np.ndarray:
    risk = np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    return np.log(risk / (1 - risk))


def _logistic(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-odds, 700)))


def _newton_step(*sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    residual, moment, variance, first, second = sums
    spread = second - first**2 / variance
    slope = (moment - residual * first / variance) / np.where(spread > 1e-10 * second, spread, np.nan)
    return (residual - slope * first) / variance, slope
