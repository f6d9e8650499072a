"""Targets that are seen at later visits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.targets.target import (
    BEYOND,
    Horizon,
    MetricRow,
    Target,
    up_to_first_beyond,
    without_rounding_error,
)
from forecog.tasks import Examples

VISIT_HORIZONS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0)
WINDOW = 0.25
"""As a share of the horizon."""


def later_visits(examples: Examples) -> pd.DataFrame:
    """`Examples.later`, with the `horizon` that each visit is nearest to."""
    horizons = np.array(examples.question.horizons or VISIT_HORIZONS)
    nearest = np.searchsorted((horizons[1:] + horizons[:-1]) / 2, without_rounding_error(examples.later["time"]))
    return examples.later.assign(horizon=horizons[nearest])


@dataclass(frozen=True, eq=False)
class VisitTarget(Target):
    """`rows` also have each visit's `time`, at which it is scored, and the `horizon` that it is reported under."""

    @cached_property
    def horizons(self) -> list[Horizon]:
        held_out = self.held_out
        asked = held_out.examples.question.horizons or held_out.horizons or up_to_first_beyond(VISIT_HORIZONS, held_out)
        return [self._horizon(years) for years in asked if years > 0]

    def at(self, years: float) -> Self:
        """The visits that are reported under a horizon. For a user's own, those within `WINDOW` of it."""
        if self.held_out.horizons:
            return self.where(np.abs(self.column("time") - years) <= WINDOW * years)
        return self.where(self.column("horizon") == years)

    def details(self, model: str) -> Iterator[MetricRow]:
        for years in self.estimable:
            part = self.at(years)
            yield from (MetricRow(*metric, part.person, horizon=years) for metric in part.headline(model).items())

    @cached_property
    def fold_and_horizon(self) -> np.ndarray:
        """Strata within which the passing of time tells a model nothing."""
        horizon, distinct = pd.factorize(self.column("horizon"))
        return self.fold * len(distinct) + horizon

    def _horizon(self, years: float) -> Horizon:
        people = self.at(years).people
        too_few = "" if people >= SMALLEST_GROUP else "too few people seen near then"
        return Horizon(years, people, None, BEYOND if years > self.held_out.reach else too_few)
