"""Whether risks mean what they say."""

from __future__ import annotations

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean
from forecog.stats.censoring import Status

_SMALLEST_RISK = 1e-6
_NEWTON_STEPS = 50


def observed_over_expected(status: Status, risk: np.ndarray) -> Statistic:
    return combine(np.divide, status.mean(status.outcome), mean(risk))


def calibration_line(outcome: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a weighted logistic regression on the log-odds, or NaN if it has no finite fit."""
    odds, line = _log_odds(risk), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        with np.errstate(divide="ignore", invalid="ignore"):
            step = np.array(_newton_step(*np.sum(_newton_terms(outcome, odds, weights, *line), axis=1)))
        if not np.isfinite(step).all():
            break
        line += step
        if np.abs(step).max() < 1e-8:
            return float(line[0]), float(line[1])
    return np.nan, np.nan


def calibration_slope(status: Status, risk: np.ndarray) -> Statistic:
    """Below 1, the risks are too extreme. Each resample takes one Newton step from the fit to everyone."""
    intercept, slope = calibration_line(status.outcome, risk, status.weights)
    terms = _newton_terms(status.outcome, _log_odds(risk), status.weights, intercept, slope)
    return status.reweighting(Statistic(terms, lambda *sums: slope + _newton_step(*sums)[1]))


def recalibrated(risk: np.ndarray, intercept: float, slope: float) -> np.ndarray:
    return _logistic(intercept + slope * _log_odds(risk))


def _log_odds(risk: np.ndarray) -> np.ndarray:
    risk = np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    return np.log(risk / (1 - risk))


def _logistic(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2)) / 2


def _newton_terms(
    outcome: np.ndarray, odds: np.ndarray, weights: np.ndarray, intercept: float, slope: float
) -> list[np.ndarray]:
    """Each row's part in the two gradients and the three curvatures."""
    fitted = _logistic(intercept + slope * odds)
    residual, variance = weights * (outcome - fitted), weights * fitted * (1 - fitted)
    return [residual, residual * odds, variance, variance * odds, variance * odds**2]


def _newton_step(*sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    residual, moment, variance, first, second = sums
    spread = second - first**2 / variance
    slope = (moment - residual * first / variance) / np.where(spread > 1e-10 * second, spread, np.nan)
    return (residual - slope * first) / variance, slope
