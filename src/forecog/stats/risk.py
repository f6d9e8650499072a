"""Metrics of forecast risks under censoring and competing events: their error, calibration and net benefit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean, total
from forecog.stats.censoring import Status

_SMALLEST_RISK = 1e-6
_NEWTON_STEPS = 50


def observed_risk(status: Status) -> Statistic:
    """The share with the event by the horizon of `status`. With censoring weights, it is Aalen and Johansen's."""
    return combine(lambda risk: np.clip(risk, 0, 1), status.mean(1, 0))


def brier(status: Status, risk: np.ndarray | float) -> Statistic:
    """The Brier score, mean((outcome - risk)^2), where `status` gives each outcome and its weight for censoring."""
    return status.mean((1 - risk) ** 2, risk**2)


def integrated_brier(statuses: Sequence[Status], risks: np.ndarray) -> Statistic:
    """The mean Brier score from the first status's horizon to the last, by trapezia. `risks` is rows by statuses."""
    horizons = [status.horizon for status in statuses]
    shares = np.asarray(np.trapezoid(np.eye(len(horizons)), horizons)) / (horizons[-1] - horizons[0])
    errors = np.zeros(len(risks))
    for share, status, risk in zip(shares, statuses, risks.T, strict=True):
        errors += share * status.total((1 - risk) ** 2, risk**2).terms[0]
    return mean(errors)


def skill(error: Statistic, null_error: Statistic) -> Statistic:
    """The share of `null_error` that a model with `error` removes."""
    return combine(lambda own, null: 1 - own / null, error, null_error)


def net_benefit(status: Status, risk: np.ndarray, thresholds: np.ndarray) -> Statistic:
    """The mean of `decision_curve` over `thresholds`."""
    reached = np.searchsorted(thresholds, risk, side="right")
    harms = np.append(0, np.cumsum(thresholds / (1 - thresholds)))
    return status.mean(reached / len(thresholds), -harms[reached] / len(thresholds))


def decision_curve(status: Status, risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The net benefit of acting on everyone whose `risk` reaches each of the `thresholds` (Vickers and Elkin).

    net benefit(t) = true positives / n - (false positives / n) * t / (1 - t)
    """
    reached = np.searchsorted(thresholds, risk, side="right")

    def share_reaching(weights: np.ndarray) -> np.ndarray:
        return np.bincount(reached, weights, len(thresholds) + 1)[:0:-1].cumsum()[::-1] / len(risk)

    true_positives = share_reaching(status.weights * status.outcome)
    false_positives = share_reaching(status.weights * (1.0 - status.outcome))
    return true_positives - false_positives * thresholds / (1 - thresholds)


def converter_error(time: np.ndarray, event: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of `forecast` times, among those seen to reach the endpoint."""
    return mean(np.abs(time - forecast), (event == 1) * 1.0)


def restricted_error(status: Status, time: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of everyone's `time` free of the endpoint, counting no further than the horizon."""
    forecast = np.fmin(forecast, status.horizon)
    return status.mean(np.abs(time - forecast), status.horizon - forecast)


def observed_over_expected(status: Status, risk: np.ndarray) -> Statistic:
    """The observed risk divided by the mean forecast `risk`. Above 1, the forecasts are too low overall."""
    return combine(np.divide, status.mean(1, 0), mean(risk))


def calibration_line(outcome: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The intercept and slope of a logistic regression of `outcome` on the log-odds of `risk`, or NaN if none fits."""
    log_odds = _log_odds(risk)
    powers = weights * np.array([np.ones(len(log_odds)), log_odds, log_odds**2])
    line = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        fitted = _logistic(line[0] + line[1] * log_odds)
        gradient = powers[:2] @ (outcome - fitted)
        information = powers @ (fitted * (1 - fitted))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            step = np.array(_newton_step(*gradient, *information))
        if not np.isfinite(step).all():
            break
        line += step
        if np.abs(step).max() < 1e-4:  # The error after a Newton step is about the step's square.
            return float(line[0]), float(line[1])
    return np.nan, np.nan


def calibration_slope(status: Status, risk: np.ndarray) -> Statistic:
    """The slope b of logit(P(outcome)) = a + b logit(risk). Below 1, the risks are too extreme.

    The line is fitted once, to everyone. Each resample takes one Newton step from there, which needs only sums.
    """
    intercept, slope = calibration_line(status.outcome, risk, status.weights)
    log_odds = _log_odds(risk)
    fitted = _logistic(intercept + slope * log_odds)
    variance = status.weights * fitted * (1 - fitted)
    gradients = [status.total((1 - fitted) * factor, -fitted * factor) for factor in (1, log_odds)]
    curvatures = [total(variance * factor) for factor in (1, log_odds, log_odds**2)]
    return combine(lambda *sums: slope + _newton_step(*sums)[1], *gradients, *curvatures)


def recalibrated(risk: np.ndarray, intercept: float, slope: float) -> np.ndarray:
    """`risk` after logistic recalibration: expit(intercept + slope * logit(risk))."""
    return _logistic(intercept + slope * _log_odds(risk))


def _log_odds(risk: np.ndarray) -> np.ndarray:
    risk = np.clip(risk, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    return np.log(risk / (1 - risk))


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 700)))


def _newton_step(*sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Newton step in the intercept and the slope of a logistic regression on one variable, x.

    `sums` are the gradient, sum(r) and sum(r x), and then the information, sum(v), sum(v x) and sum(v x^2). Here r is
    each residual and v its variance. The step is NaN if x does not vary.
    """
    residual, moment, variance, first, second = sums
    spread = second - first**2 / variance
    slope = (moment - residual * first / variance) / np.where(spread > 1e-10 * second, spread, np.nan)
    return (residual - slope * first) / variance, slope
