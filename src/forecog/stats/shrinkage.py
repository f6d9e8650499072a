"""Corrections that go no further than the evidence for them: fitted, and then shrunk towards none."""

from __future__ import annotations

import numpy as np
import pandas as pd

LEVEL_HURDLE = 2.3
"""The standard errors by which an overall level must be out before it is corrected at all."""
SHAPE_HURDLE = 2.8
"""The same for each further term, of which there are several."""
_LEAST_SEEN = 0.25
_STEPS = 30
_TINY = 1e-9


def shrunk(estimate: np.ndarray | float, error: np.ndarray | float, hurdle: np.ndarray | float) -> np.ndarray:
    """0 within `hurdle` times its standard `error` of 0, and nearly all of a sure `estimate`: an adaptive garrote."""
    return estimate * np.maximum(0, 1 - (hurdle * error / np.maximum(np.abs(estimate), _TINY)) ** 4)


def rate_correction(
    design: np.ndarray,
    events: np.ndarray,
    expected: np.ndarray,
    weights: np.ndarray,
    landmark: np.ndarray,
    person: np.ndarray,
    *,
    unshrunk: int = 0,
) -> np.ndarray:
    """The coefficients of the log of `events` over `expected`, by Poisson regression.

    Parameters
    ----------
    design
        Rows by terms. The first is the level, and the others follow in order of importance.
    events, expected
        Counts. An event that was not seen for certain is shared among rows as fractions.
    weights
        How much each row counts.
    landmark, person
        Whose each row is.
    unshrunk
        How many of the first terms are known to need correcting.
    """
    events, expected = weights * events, weights * expected
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = np.log((events.sum() + 0.5) / (expected.sum() + 0.5))
    # One event's worth of doubt keeps every term finite.
    doubt = np.diag(design.var(axis=0) + _TINY)
    for _ in range(_STEPS):
        fitted = expected * np.exp((design @ coefficients).clip(-20, 20))
        information = (design.T * fitted) @ design + doubt
        step = np.linalg.solve(information, design.T @ (events - fitted) - doubt @ coefficients)
        coefficients += step / max(1.0, np.abs(design @ step).max() / 2)
        if np.abs(step).max() < 1e-6:
            break

    # Fractions vary less than whole events would, by just the share of the information that was seen (Louis 1982).
    pulls = design * (events - fitted)[:, None]
    seen = np.square(_errors(information, pulls / np.sqrt(weights)[:, None], landmark)).clip(_LEAST_SEEN, 1)
    return _supported(coefficients, information, _errors(information, pulls, person) / seen, unshrunk)


def error_correction(design: np.ndarray, errors: np.ndarray, person: np.ndarray) -> np.ndarray:
    """The coefficients of the typical one of `errors`. They are all 0 unless the mean absolute error surely falls.

    The loss is a smoothed absolute error, since scores are skewed. `design` and `person` are as for `rate_correction`.
    """
    coefficients, bend = np.zeros(design.shape[1]), np.abs(errors).mean() / 2 + _TINY
    doubt = np.diag(np.square(design).mean(axis=0) + _TINY) / 100
    for _ in range(_STEPS):
        weights = 1 / np.hypot(1, (errors - design @ coefficients) / bend)
        coefficients = np.linalg.solve((design.T * weights) @ design + doubt, design.T @ (weights * errors))
    pulls = design * (weights * (errors - design @ coefficients))[:, None]
    information = (design.T * weights**3) @ design + doubt
    coefficients = _supported(coefficients, information, _errors(information, pulls, person))
    gain, error = clustered_mean(np.abs(errors) - np.abs(errors - design @ coefficients), person)
    return coefficients * (gain > error)


def interval_correction(misses: np.ndarray, person: np.ndarray, coverage: float) -> float:
    """How far to move an interval's ends outwards so that it comes towards its `coverage`.

    `misses` says how far outside it each observation fell, and is negative inside it.
    """
    covered, error = clustered_mean(misses <= _TINY, person)
    shortfall = float(shrunk(coverage - covered, error, LEVEL_HURDLE))
    return float(np.quantile(misses, covered + shortfall)) if shortfall else 0.0


def clustered_mean(values: np.ndarray, person: np.ndarray) -> tuple[float, float]:
    """The mean of `values`, and its standard error given that each `person` has several."""
    mean = float(values.mean())
    return mean, float(np.linalg.norm(np.bincount(person, values - mean))) / len(values)


def _errors(information: np.ndarray, pulls: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Sandwich errors of what each term adds to those before it, on the scale on which `information` makes them 1."""
    by_cluster = pd.DataFrame(pulls).groupby(cluster).sum().to_numpy()
    return np.linalg.norm(np.linalg.solve(np.linalg.cholesky(information), by_cluster.T), axis=1)


def _supported(coefficients: np.ndarray, information: np.ndarray, errors: np.ndarray, unshrunk: int = 0) -> np.ndarray:
    root = np.linalg.cholesky(information).T
    hurdles = np.append(LEVEL_HURDLE, np.full(len(coefficients) - 1, SHAPE_HURDLE))
    hurdles[:unshrunk] = 0
    return np.linalg.solve(root, shrunk(root @ coefficients, errors, hurdles))
