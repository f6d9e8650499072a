"""Kaplan-Meier and Aalen-Johansen curves.

Here and throughout, `event` is 0 for censoring, 1 for the endpoint and 2 for a competing event. Someone censored at
the time of another's event was seen free of it then, so events come first among ties.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def kaplan_meier(
    time: np.ndarray, event: np.ndarray, at: ArrayLike, *, weights: np.ndarray | None = None
) -> np.ndarray:
    """The chance of being free of every event at the times `at`. It stays level after the last `time`.

    `weights` has one weight a row, or is resamples by rows, which gives resamples by `at`.
    """
    return 1 - aalen_johansen(time, event != 0, at, weights=weights)


def aalen_johansen(
    time: np.ndarray, event: np.ndarray, at: ArrayLike, *, cause: int = 1, weights: np.ndarray | None = None
) -> np.ndarray:
    """The chance of the event `cause` by the times `at`, where other events forestall it. See `kaplan_meier`."""
    order = np.argsort(time)
    steps, firsts = np.unique(time[order], return_index=True)
    weights = np.ones(len(time)) if weights is None else np.asarray(weights, dtype=float)[..., order]
    leaving, of_any, of_cause = (
        np.add.reduceat(weights * counted, firsts, axis=-1) for counted in (1, event[order] != 0, event[order] == cause)
    )
    at_risk = np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1]
    at_risk[at_risk == 0] = 1
    free_before = _from(1, np.cumprod(1 - of_any / at_risk, axis=-1))[..., :-1]
    incidence = _from(0, np.cumsum(free_before * of_cause / at_risk, axis=-1))
    return incidence[..., np.searchsorted(steps, np.asarray(at), side="right")]


def _from(first: float, curves: np.ndarray) -> np.ndarray:
    return np.insert(curves, 0, first, axis=-1)
