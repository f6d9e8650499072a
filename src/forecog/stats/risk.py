"""How right the forecast risks of an event were, where some people were censored or met a competing event."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from forecog.stats.bootstrap import Statistic, combine, mean
from forecog.stats.censoring import Status, aalen_johansen
from forecog.stats.concordance import auc


def observed_risk(status: Status) -> Statistic:
    """The Aalen-Johansen estimate at the status's horizon, which is one minus Kaplan-Meier's if nothing competes."""
    return combine(lambda risk: np.clip(risk, 0, 1), status.mean(status.outcome))


def time_auc(status: Status, risk: np.ndarray, *, strata: np.ndarray | None = None) -> Statistic:
    """The cumulative/dynamic AUC. Those with a competing event are among the controls."""
    return status.reweighting(auc(status.outcome, risk, weights=status.weights, strata=strata))


def brier(status: Status, risk: np.ndarray) -> Statistic:
    return status.mean((status.outcome - risk) ** 2)


def integrated_brier(statuses: Sequence[Status], risks: np.ndarray) -> Statistic:
    """The mean Brier score from the first status's horizon to the last, by trapezia. `risks` is rows by statuses."""
    horizons = [status.horizon for status in statuses]
    shares = np.asarray(np.trapezoid(np.eye(len(horizons)), horizons)) / (horizons[-1] - horizons[0])
    total = np.zeros((2, len(risks)))
    for share, status, risk in zip(shares, statuses, risks.T, strict=True):
        total += share * np.array(brier(status, risk).terms)
    return Statistic(list(total), np.divide)


def skill(error: Statistic, null_error: Statistic) -> Statistic:
    """The share of the null model's error that a model removes."""
    return combine(lambda own, null: 1 - own / null, error, null_error)


def net_benefit(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, *, horizon: float, thresholds: np.ndarray
) -> np.ndarray:
    """True positives less weighted false positives, for each person, from acting at each threshold of risk or above."""
    chosen = risk >= thresholds[:, None]
    among_chosen = np.array([aalen_johansen(time[rows], event[rows], horizon) if rows.any() else 0 for rows in chosen])
    return chosen.mean(axis=1) * (among_chosen - (1 - among_chosen) * thresholds / (1 - thresholds))


def converter_error(time: np.ndarray, event: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of forecast times, among those seen to reach the endpoint."""
    return mean(np.abs(time - forecast), (event == 1) * 1.0)


def restricted_error(status: Status, time: np.ndarray, forecast: np.ndarray) -> Statistic:
    """The mean absolute error of everyone's time free of the endpoint, counting no further than the horizon."""
    return status.mean(np.abs(np.where(status.outcome, time, status.horizon) - np.fmin(forecast, status.horizon)))
