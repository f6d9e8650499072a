"""Combining one figure from several cohorts, whose true values may differ."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RandomEffects:
    """The result of a random-effects meta-analysis. Its intervals are 95% ones."""

    mean: float
    low: float
    high: float
    new_low: float
    new_high: float
    """With `new_low`, the prediction interval: where the true value in a new cohort is expected to lie."""
    tau: float
    """The standard deviation of the true values between cohorts."""
    i_squared: float
    """The share of the estimates' variance that is not down to chance."""


def random_effects(estimates: np.ndarray, errors: np.ndarray) -> RandomEffects:
    r"""Pool two or more estimates, as `rma(method = "REML", test = "adhoc")` does in R's metafor.

    Each of the $k$ estimates is taken to be $y_i \sim N(\mu, s_i^2 + \tau^2)$, and $\tau^2$ is fitted by restricted
    maximum likelihood. With weights $w_i = 1 / (s_i^2 + \tau^2)$, the mean is $\hat\mu = \sum w_i y_i / \sum w_i$.

    Its variance is Knapp and Hartung's, $q / \sum w_i$ with $q = \sum w_i (y_i - \hat\mu)^2 / (k - 1)$. Here $q$ is
    never less than 1, so that a few cohorts that happen to agree do not give a very narrow interval. The prediction
    interval adds $\tau^2$ to that variance. Both intervals use Student's t with $k - 1$ degrees of freedom.

    Parameters
    ----------
    estimates
        One for each cohort, on a scale on which they are roughly normal.
    errors
        Their standard errors, all above zero.
    """
    from scipy.special import stdtrit

    variances = errors**2
    freedom = len(estimates) - 1
    between = _between_variance(estimates, variances)

    weights = 1 / (variances + between)
    mean = np.average(estimates, weights=weights)
    inflation = max(1, _weighted_squares(estimates, weights) / freedom)
    variance = inflation / weights.sum()

    quantile = stdtrit(freedom, 0.975)
    margin = quantile * np.sqrt(variance)
    new_margin = quantile * np.sqrt(variance + between)

    precisions = 1 / variances
    typical_variance = freedom / (precisions.sum() - precisions @ precisions / precisions.sum())
    return RandomEffects(
        mean=float(mean),
        low=float(mean - margin),
        high=float(mean + margin),
        new_low=float(mean - new_margin),
        new_high=float(mean + new_margin),
        tau=float(np.sqrt(between)),
        i_squared=float(between / (between + typical_variance)),
    )


def cochran_p(estimates: np.ndarray, errors: np.ndarray) -> float:
    """The p-value of Cochran's Q test that `estimates` with these standard `errors` share one true value."""
    from scipy.special import chdtrc

    return float(chdtrc(len(estimates) - 1, _weighted_squares(estimates, errors**-2.0)))


def _between_variance(estimates: np.ndarray, variances: np.ndarray) -> float:
    """The variance between cohorts that maximises the restricted likelihood."""
    from scipy.optimize import minimize_scalar

    def deviance(tau: float) -> float:
        weights = 1 / (variances + tau**2)
        return np.log(weights.sum()) - np.log(weights).sum() + _weighted_squares(estimates, weights)

    fit = minimize_scalar(deviance, bounds=(0, np.ptp(estimates)), method="bounded", options={"xatol": 1e-8})
    return float(fit.x**2) if fit.fun < deviance(0) else 0.0


def _weighted_squares(estimates: np.ndarray, weights: np.ndarray) -> float:
    deviations = estimates - np.average(estimates, weights=weights)
    return float(weights @ deviations**2)
