"""Markers' hazard ratios for onset, adjusted for the other inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from forecog.cohort import Measure
from forecog.tasks import Examples


@dataclass(frozen=True, eq=False)
class HazardRatios:
    table: pd.DataFrame
    """A row for each number, and each level of a category against the commonest: `measure`, `hazard_ratio` (a unit),
    `low`, `high`, `per_sd`, `p_value`, and `proportional_p`, which is small if the ratio changes with time."""
    p_value: float
    """Of the likelihood-ratio test of all the markers together."""
    people: int
    events: int
    adjusted_for: tuple[str, ...]

    @property
    def summary(self) -> str:
        test = f"likelihood-ratio p {'< 0.001' if self.p_value < 0.001 else f'= {self.p_value:.2g}'}"
        if len(self.table) > 1:
            return f"adjusted for the other inputs, {test}"
        ratio, low, high = self.table.loc[0, ["hazard_ratio", "low", "high"]]
        return f"its adjusted hazard ratio is {ratio:.3g} ({low:.3g} to {high:.3g}; {test})"


def hazard_ratios(examples: Examples, markers: Sequence[Measure]) -> HazardRatios | None:
    return None
