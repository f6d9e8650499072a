"""How right the forecast risks of an event were, where some people were censored or met a competing event."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean
from forecog.stats.censoring import Status


def observed_risk(status: Status) -> Statistic:
    """The share with the event by the horizon of `status`. With censoring weights, it is Aalen and Johansen's."""
    return combine(lambda risk: np.clip(risk, 0, 1), status.mean(1, 0))


def brier(status: Status, risk: np.ndarray | float) -> Statistic:
    """The mean squared error of `risk`, against `status`."""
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
    """True positives less weighted false positives, a person, from acting where `risk` reaches each threshold."""
    reached = np.searchsorted(thresholds, risk, side="right")

    def share_reaching(weights: np.ndarray) -> np.ndarray:
        return np.bincount(reached, weights, len(thresholds) + 1)[:0:-1].cumsum()[::-1] / len(risk)

    true = share_reaching(status.weights * status.outcome)
    false = share_reaching(status.weights * (1.0 - status.outcome))
    return true - false * thresholds / (1 - thresholds)


def converter_error(time: np.ndarray, event: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of `forecast` times, among those seen to reach the endpoint."""
    return mean(np.abs(time - forecast), (event == 1) * 1.0)


def restricted_error(status: Status, time: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of everyone's `time` free of the endpoint, counting no further than the horizon."""
    forecast = np.fmin(forecast, status.horizon)
    return status.mean(np.abs(time - forecast), status.horizon - forecast)
