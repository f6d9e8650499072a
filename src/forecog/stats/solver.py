"""The one penalised solver, for hazards, baselines, blends and a site's update."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from forecog.errors import ConvergenceWarning

Objective = Callable[[np.ndarray], tuple[float, np.ndarray, Callable[[], np.ndarray]]]
"""From parameters to a log-likelihood, its gradient, and a function that gives the information matrix there."""

_NEWTON_STEPS = 3
_MOST_STEPS = 200
_MOST_BACKTRACKS = 20
_ROUNDING = 1e-6
"""The share of a log-likelihood that is lost by summing it in single precision."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The maximum of a penalised log-likelihood."""

    parameters: np.ndarray
    value: float
    """The log-likelihood less its penalty."""
    converged: bool
    steps: int
    _information: Callable[[], np.ndarray]

    @property
    def information(self) -> np.ndarray:
        """The objective's information matrix at the maximum, with the penalty added."""
        return self._information()


def maximise(
    objective: Objective,
    start: np.ndarray,
    penalty: np.ndarray,
    *,
    prior_mean: np.ndarray | float = 0.0,
    tolerance: float = 1e-3,
    what: str = "A model",
) -> Solution:
    """Maximise `log_likelihood(b) - (b - m)' P (b - m) / 2` over the parameters `b`.

    The first steps are Newton's. Later ones refine the curvature by BFGS, so the objective's information matrix only
    has to be approximate, as that of complete data is when some onsets went unseen.

    Parameters
    ----------
    objective
        Gives the log-likelihood, its gradient, and a function for its information matrix.
    start
        The parameters to start from.
    penalty
        The precision matrix `P` of a Gaussian prior.
    prior_mean
        Its mean `m`.
    tolerance
        Stop when the value is within about this much of its maximum.
    what
        Names the thing being fitted, at the start of a warning.

    Returns
    -------
    Solution
        The best parameters found. If they are not a maximum, `converged` is false and a `ConvergenceWarning` is given.
    """

    def penalised(parameters: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        value, gradient, information = objective(parameters)
        departure = parameters - prior_mean
        pull = penalty @ departure
        return value - departure @ pull / 2, gradient - pull, lambda: information() + penalty

    parameters = np.asarray(start, dtype=float)
    value, gradient, information = penalised(parameters)
    for steps in range(_MOST_STEPS):
        if steps < _NEWTON_STEPS:
            inverse = np.linalg.inv(information())
        step = inverse @ gradient
        expected_gain = gradient @ step
        if expected_gain < tolerance:
            return Solution(parameters + step, value, True, steps, information)

        for _ in range(_MOST_BACKTRACKS):
            trial = penalised(parameters + step)
            if trial[0] >= value:
                break
            if expected_gain < _ROUNDING * abs(value):
                return Solution(parameters, value, True, steps, information)
            step = step / 3
        else:
            break

        inverse = _bfgs_update(inverse, step, gradient - trial[1])
        parameters = parameters + step
        value, gradient, information = trial

    message = f"{what} did not converge, so its figures may be wrong. Check the inputs for extreme values."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Solution(parameters, value, False, steps, information)


def _bfgs_update(inverse: np.ndarray, step: np.ndarray, fall_in_gradient: np.ndarray) -> np.ndarray:
    """The inverse information, made to agree with how the gradient fell over the last `step`."""
    curvature = fall_in_gradient @ step
    if not curvature > 0:
        return inverse
    steered = inverse @ fall_in_gradient
    stretch = 1 + fall_in_gradient @ steered / curvature
    return inverse + (np.outer(step, stretch * step - steered) - np.outer(steered, step)) / curvature
