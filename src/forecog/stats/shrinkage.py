"""Corrections that go no further than the evidence for them: fitted, and then shrunk towards none."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from forecog.stats.solver import maximise

_OCCAMS_WINDOW = 9.0
_CHANCE_OF_NO_CHANGE = 0.8
_USUAL_SHORTFALL = 0.2
_TINY = 1e-9


def spike_and_slab(
    estimate: np.ndarray, covariance: np.ndarray, slab_sd: np.ndarray, chances: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior of some corrections, each of which is probably either nothing or substantial.

    The corrections are in order of importance. Some first few are needed, and are Gaussian about 0. The rest are 0.
    The result averages over how many are needed, among the choices that are at least a ninth as likely as the
    likeliest (Occam's window). So weak evidence changes nothing at all, and strong evidence is taken almost whole.

    Parameters
    ----------
    estimate
        The corrections as they were fitted.
    covariance
        Of `estimate`.
    slab_sd
        The prior standard deviation of each correction, if it is needed.
    chances
        The prior chance that none is needed, that only the first is, that the first two are, and so on.

    Returns
    -------
    tuple of numpy.ndarray
        The posterior mean and covariance.
    """
    needed = np.tri(len(estimate) + 1, len(estimate), -1)
    priors = (needed * slab_sd**2)[:, None, :] * np.eye(len(estimate))
    precisions = np.linalg.inv(priors + covariance)
    log_evidence = (np.linalg.slogdet(precisions)[1] - precisions @ estimate @ estimate) / 2
    log_weights = log_evidence + np.log(np.maximum(chances, 1e-300))
    weights = np.exp(log_weights - log_weights.max())
    weights[weights < 1 / _OCCAMS_WINDOW] = 0
    weights /= weights.sum()

    gains = priors @ precisions
    means = gains @ estimate
    mean = weights @ means
    within = np.tensordot(weights, priors - gains @ priors, 1)
    between = ((means - mean).T * weights) @ (means - mean)
    return mean, within + between


def influence(information: np.ndarray, scores: np.ndarray, person: np.ndarray, people: int = 0) -> np.ndarray:
    """People by parameters: how far each person moved an estimate, given the `scores` of each of their rows.

    Its product with itself is the sandwich covariance. There is a row for at least so many `people`.
    """
    by_person = np.array([np.bincount(person, column, people) for column in scores.T])
    return np.linalg.solve(information, by_person).T


def error_correction(design: np.ndarray, errors: np.ndarray, person: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients of `errors` regressed on a `design`. All are 0 unless the mean absolute error surely falls.

    Scores are skewed, so the loss is the pseudo-Huber one, which is a smoothed absolute error. Each row has a `person`
    and one of the `weights`.
    """
    typical = np.abs(errors).mean() + _TINY
    scaled_design, scaled_errors = design / (typical / 2), errors / (typical / 2)

    def residuals_and_losses(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals = scaled_errors - scaled_design @ coefficients
        return residuals, np.sqrt(1 + residuals * residuals)

    def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        residuals, losses = residuals_and_losses(coefficients)
        slopes = weights / losses
        gradient = (slopes * residuals) @ scaled_design
        return -weights @ losses, gradient, lambda: (scaled_design.T * (slopes / losses**2)) @ scaled_design

    slab_sd = typical / np.sqrt(np.square(design).mean(axis=0) + _TINY)
    penalty = np.diag(0.01 / slab_sd**2)
    solution = maximise(objective, np.zeros(len(slab_sd)), penalty, tolerance=0.1, what="A score's update")
    residuals, losses = residuals_and_losses(solution.parameters)
    moves = influence(solution.information, scaled_design * (weights * residuals / losses)[:, None], person)
    covariance = moves.T @ moves + np.diag(1e-8 * slab_sd**2)

    chances = [_CHANCE_OF_NO_CHANGE, *np.full(len(slab_sd), (1 - _CHANCE_OF_NO_CHANGE) / len(slab_sd))]
    coefficients = spike_and_slab(solution.parameters, covariance, slab_sd, chances)[0]
    gain, error = _clustered_mean(np.abs(errors) - np.abs(errors - design @ coefficients), person, weights)
    return coefficients * (gain > error)


def interval_correction(misses: np.ndarray, person: np.ndarray, weights: np.ndarray, coverage: float) -> float:
    """How far to move an interval's ends outwards so that it comes towards its `coverage`.

    `misses` says how far outside it each observation fell, and is negative inside it. Each has a `person` and one of
    the `weights`.
    """
    inside = misses <= _TINY
    covered, error = _clustered_mean(inside, person, weights)
    estimate, variance = np.array([coverage - covered]), np.array([[error**2 + _TINY]])
    chances = _CHANCE_OF_NO_CHANGE, 1 - _CHANCE_OF_NO_CHANGE
    shortfall = spike_and_slab(estimate, variance, np.array([_USUAL_SHORTFALL]), chances)[0].item()
    return float(np.quantile(misses, np.clip(inside.mean() + shortfall, 0, 1))) if shortfall else 0.0


def _clustered_mean(values: np.ndarray, person: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean of `values`, and its standard error given that each `person` has several."""
    mean = float(weights @ values / weights.sum())
    return mean, float(np.linalg.norm(np.bincount(person, weights * (values - mean))) / weights.sum())
