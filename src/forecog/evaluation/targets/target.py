"""One thing that the models forecast, with the held-out outcomes to score them against."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import enough, headcount
from forecog.stats import Statistic, centred

BEYOND = "beyond the training follow-up"


class MetricRow(NamedTuple):
    metric: str
    statistic: Statistic
    person: np.ndarray
    subgroup: str = ""
    horizon: float = np.nan


class Horizon(NamedTuple):
    years: float
    people: int
    events: int | None
    obstacle: str
    """Why it cannot be estimated, or blank."""


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Arrays have an entry for each of `rows` in each repeat, so one statistic of them averages the repeats."""

    held_out: HeldOut
    name: str
    label: str
    rows: pd.DataFrame
    """A row an outcome: its `landmark`, and what was seen."""

    kind: ClassVar[str]
    comparators: ClassVar[tuple[str, ...]]
    """The simplest model is the first of these that forecasts the target."""
    chance: ClassVar[float] = 0.5
    """The `discrimination` of a forecast that knows nothing."""

    @property
    @abstractmethod
    def key(self) -> str:
        """The name in `Forecast.arrays` that a model must have to be scored."""

    @property
    @abstractmethod
    def primary(self) -> str:
        """The metric on which models are said to beat each other."""

    @property
    @abstractmethod
    def chance_metric(self) -> str:
        """The name of `discrimination`."""

    @abstractmethod
    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        """The few metrics that are given for each subgroup."""

    @abstractmethod
    def headline(self, model: str) -> dict[str, Statistic]: ...

    @abstractmethod
    def details(self, model: str) -> Iterator[MetricRow]:
        """Metrics by horizon or by class."""

    @abstractmethod
    def ranking(self, model: str) -> np.ndarray:
        """Rows by columns: the forecast, with no help from knowing when the outcome was seen."""

    @abstractmethod
    def discrimination(self, ranking: np.ndarray) -> Statistic: ...

    @abstractmethod
    def regression_outcome(self) -> np.ndarray:
        """The outcome as numbers, whose regression on anything gives a `ranking`."""

    @property
    def horizons(self) -> list[Horizon]:
        return []

    @property
    def shortfall(self) -> str:
        """Why these rows are too few to judge a model by, or blank."""
        return "" if enough(self.person) else "too few people"

    @property
    def estimable(self) -> list[float]:
        return [horizon.years for horizon in self.horizons if not horizon.obstacle]

    @cached_property
    def models(self) -> list[str]:
        return [model for model, repeats in self.held_out.forecasts.items() if self.offers(model, self.key)]

    @property
    def comparator(self) -> str:
        return next((model for model in self.comparators if model in self.models), "")

    @cached_property
    def landmark(self) -> np.ndarray:
        return self.column("landmark")

    @cached_property
    def person(self) -> np.ndarray:
        return self.held_out.examples.person[self.landmark]

    @property
    def people(self) -> int:
        return headcount(self.person)

    @cached_property
    def fold(self) -> np.ndarray:
        """Rows that one fitted model forecast.

        Only these are ranked against each other. A fold with more events leaves fewer to train on and so gets lower
        risks, which would drag a pooled C or AUC below one half.
        """
        folds = self.held_out.folds
        count = int(folds.max()) + 1
        return (folds[:, self.rows["landmark"]] + count * np.arange(len(folds))[:, None]).ravel()

    def where(self, keep: np.ndarray) -> Self:
        """The target for those `rows` where `keep` is true."""
        return replace(self, rows=self.rows[keep])

    def of_landmarks(self, keep: np.ndarray) -> Self:
        return self.where(keep[self.rows["landmark"]])

    def column(self, name: str) -> np.ndarray:
        return np.tile(self.rows[name].to_numpy(), len(self.held_out.folds))

    def offers(self, model: str, key: str) -> bool:
        return all(key in forecast.arrays() for forecast in self.held_out.forecasts[model])

    def read(self, model: str, key: str) -> np.ndarray:
        """A part of the forecast that has no horizons."""
        landmark = self.rows["landmark"].to_numpy()
        return np.concatenate([each.arrays()[key][landmark] for each in self.held_out.forecasts[model]], dtype=float)

    def read_at(self, model: str, key: str, times: float | np.ndarray) -> np.ndarray:
        """A part of the forecast at one time, or at a time for each of `rows`: linear between its horizons."""
        repeats, landmark = self.held_out.forecasts[model], self.rows["landmark"].to_numpy()
        position = np.interp(times, repeats[0].horizons, np.arange(len(repeats[0].horizons)))
        before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
        curves = [forecast.arrays()[key] for forecast in repeats]
        first, second = (
            np.array([each[landmark, column] for each in curves], dtype=float) for column in (before, after)
        )
        return (first + (position - before) * (second - first)).ravel()

    def without_fold_effect(self, forecast: np.ndarray) -> np.ndarray:
        """`forecast`, or one constant if it differs only from fold to fold."""
        return forecast if centred(forecast, self.fold).any() else np.full(len(forecast), forecast.mean())


def without_rounding_error(years: np.ndarray) -> np.ndarray:
    """Times are differences of times, and two that should tie may differ in their last digit."""
    return np.round(years, 9)


def up_to_first_beyond(horizons: Sequence[float], held_out: HeldOut) -> Sequence[float]:
    """Those of `horizons` that training or held-out people were followed for, and one more, to be marked."""
    longest = max(held_out.follow_up, held_out.examples.follow_up)
    return horizons[: int(np.searchsorted(horizons, longest, side="right")) + 1]
