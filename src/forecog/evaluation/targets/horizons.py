"""The horizons at which results are given."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecog.evaluation.held_out import HeldOut
from forecog.tasks import Examples

BEYOND = "beyond the training follow-up"
VISIT_HORIZONS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0)


def without_rounding_error(years: np.ndarray) -> np.ndarray:
    """Times are differences of times, and two that should tie may differ in their last digit."""
    return np.round(years, 9)


def up_to_first_beyond(horizons: Sequence[float], held_out: HeldOut) -> Sequence[float]:
    """Those of `horizons` that training or held-out people were followed for, and one more, to be marked."""
    longest = max(held_out.follow_up, held_out.examples.follow_up)
    return horizons[: int(np.searchsorted(horizons, longest, side="right")) + 1]


def later_visits(examples: Examples) -> pd.DataFrame:
    """`Examples.later`, with the `horizon` that each visit is nearest to."""
    horizons = np.array(examples.question.horizons or VISIT_HORIZONS)
    nearest = np.searchsorted((horizons[1:] + horizons[:-1]) / 2, without_rounding_error(examples.later["time"]))
    return examples.later.assign(horizon=horizons[nearest])
