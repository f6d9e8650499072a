"""Sample sizes for two equal arms and a two-sided test."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

_quantile = NormalDist().inv_cdf


def events_needed(hazard_ratio: float, *, power: float, alpha: float) -> float:
    """Schoenfeld's number of events, in both arms together, for the log-rank test."""
    return float(4 * ((_quantile(1 - alpha / 2) + _quantile(power)) / np.log(hazard_ratio)) ** 2)


def people_for_means(difference: ArrayLike, variance: ArrayLike, *, power: float, alpha: float) -> np.ndarray:
    """People with an outcome, in both arms together, for a t test; or with the residual `variance`, for ANCOVA.

    The last term is Guenther's, which takes the normal approximation to the t distribution.
    """
    critical = _quantile(1 - alpha / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.where(np.equal(difference, 0), np.inf, np.divide(variance, np.square(difference)))
    return 4 * (critical + _quantile(power)) ** 2 * noise + critical**2 / 2


def observed_share(
    hazard: np.ndarray, competing_hazard: np.ndarray, staying: np.ndarray, *, hazard_ratio: float
) -> np.ndarray:
    """The share of an arm whose endpoint is seen, before any competing event and before they drop out.

    Along the last axis are steps of time: the chance of each event in that step for those who reach it untreated,
    and the chance of not having dropped out by then.
    """
    spared = np.clip(1 - hazard, 0, 1)
    alive = 1 - np.divide(competing_hazard, spared, out=np.zeros_like(spared), where=spared > 0)
    spared = spared**hazard_ratio
    reaching = np.cumprod(np.insert(spared * alive, 0, 1, axis=-1), axis=-1)[..., :-1]
    return np.sum(reaching * (1 - spared) * staying, axis=-1)


def in_equal_arms(people: np.ndarray) -> np.ndarray:
    return 2 * np.ceil(people / 2)


def residual_variance(outcome: np.ndarray, covariates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What least squares on people by `covariates` leaves of the outcome's variance, for each row of `weights`."""
    columns = np.column_stack([covariates, outcome])
    spread = np.append(covariates.std(axis=0), 1)
    varying = spread > 1e-9
    columns = np.insert((columns - columns.mean(axis=0))[:, varying] / spread[varying], 0, 1, axis=1)
    size = columns.shape[1]
    products = (weights @ (columns[:, :, None] * columns[:, None, :]).reshape(len(columns), -1)).reshape(-1, size, size)
    # The trace of ridge keeps a resample solvable where it lacks a category.
    gram, moments = products[:, :-1, :-1] + 1e-8 * np.eye(size - 1), products[:, :-1, -1:]
    explained = np.sum(moments * np.linalg.solve(gram, moments), axis=(1, 2))
    return np.maximum(products[:, -1, -1] - explained, 0) / np.maximum(weights.sum(axis=1) - (size - 1), 1)
