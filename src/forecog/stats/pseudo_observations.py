"""Outcomes that visits left in doubt, as pseudo-observations that any metric can average."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.stats.censoring import Status

_LEAST_SEEN = 0.05


class Chances(NamedTuple):
    """Each row's chance of an event by one horizon, under a working model."""

    prior: np.ndarray
    """From what was known at the landmark."""
    posterior: np.ndarray
    """From all that was seen afterwards too. It is 0 or 1 where nothing is in doubt."""
    prior_slope: np.ndarray
    """The derivative of `prior` in the model's log hazard of the event."""
    posterior_slope: np.ndarray
    """The same for `posterior`. It is 0 where nothing is in doubt."""

    @property
    def seen_share(self) -> float:
        """How much of these rows' risk the data decide: 1 if every outcome was seen, and 0 if none was."""
        return 1 - float(self.posterior_slope.sum(dtype=float)) / max(float(self.prior_slope.sum(dtype=float)), 1e-12)


def pseudo_observations(horizon: float, chances: Chances) -> Status:
    """Outcomes whose mean, over these rows, is decided by what was seen and not by the working model.

    The posterior alone would pull a group's observed risk towards the working model's, as far as its outcomes are in
    doubt. So each row's surprise is scaled up by the share that was seen::

        outcome = prior + (posterior - prior) / seen_share

    An error in the working model's level then cancels to first order, as in augmented inverse-probability weighting.
    Single outcomes may lie outside 0 to 1. Where everything was seen, they are the outcomes themselves.

    Parameters
    ----------
    horizon
        In years.
    chances
        Of the rows that are to be averaged together.

    Returns
    -------
    Status
        With a weight of 1 for every row.
    """
    prior = chances.prior.astype(float)
    surprise = chances.posterior - prior
    outcome = prior + surprise / np.clip(chances.seen_share, _LEAST_SEEN, 1)
    return Status(horizon, outcome, np.broadcast_to(1.0, len(outcome)))
