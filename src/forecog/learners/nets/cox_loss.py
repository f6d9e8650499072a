"""Cox's partial likelihood with Efron's correction for ties, in time linear in the number of people."""

from __future__ import annotations

import numpy as np

from forecog.learners.nets.layers import below_zero, masked_mean, namespace
from forecog.learners.nets.problem import Tensor, Tensors

_TINY = 1e-30


def risk_sets(time: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The order that `cox_loss` needs its rows in, and the arrays that it needs beside them, in that order.

    With the latest times first and the censored ahead of the events they tie with, everyone at risk of an event is
    among the first `at_risk` rows, and the first `survivors` of those outlast it.
    """
    order = np.lexsort((event, -time))
    time, event = time[order], event[order].astype(bool)
    at_risk = np.searchsorted(-time, -time, side="right")
    events_so_far = np.concatenate([[0], np.cumsum(event)])
    tied = events_so_far[at_risk] - events_so_far[np.searchsorted(-time, -time, side="left")]
    survivors = at_risk - tied
    share = np.where(event, (np.arange(len(time)) - survivors) / np.maximum(tied, 1), 0.0)
    return order, {"event": event, "at_risk": at_risk, "survivors": survivors, "tie_share": share}


def cox_loss(log_hazard: Tensor, batch: Tensors) -> Tensor:
    """The negative log partial likelihood for each event (Eq. 6), or zero if there is none."""
    xp = namespace(log_hazard)
    shifted = below_zero(log_hazard, 0)
    among_first = xp.cumulative_sum(xp.exp(shifted), include_initial=True)
    share = batch["tie_share"]
    exposed = (1 - share) * among_first[batch["at_risk"]] + share * among_first[batch["survivors"]]
    exposed = xp.where(exposed > _TINY, exposed, _TINY)
    return masked_mean(xp.log(exposed) - shifted, batch["event"])
