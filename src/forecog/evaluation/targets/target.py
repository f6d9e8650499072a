"""One thing that the models forecast, with the held-out outcomes to score them against."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd

from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.stats import Statistic, headcount
from forecog.tasks import Examples

BEYOND = "longer than one of the models was trained for"

Method = TypeVar("Method", bound=Callable[..., np.ndarray])

VISIT_HORIZONS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0)
WINDOW = 0.25
"""As a share of the horizon."""


def per_row(method: Method) -> Method:
    """Work a method's array out once, for the whole target. Each part of the target takes its own rows of it."""

    @wraps(method)
    def shared(self: Target, *arguments: Any) -> np.ndarray:
        whole, key = self.whole or self, (method.__name__, *arguments)
        if key not in whole._arrays:
            whole._arrays[key] = method(whole, *arguments)
        return whole._arrays[key] if self.kept is None else whole._arrays[key].take(self.kept, axis=0)

    return cast(Method, shared)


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
    """A row for each outcome: its `landmark`, and what was seen. A part, such as a subgroup, keeps the whole's."""
    whole: Self | None = field(default=None, kw_only=True)
    kept: np.ndarray | None = field(default=None, kw_only=True)
    """A part's positions in the arrays of its `whole`."""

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

    @property
    def metric_against_chance(self) -> str:
        """The metric on which a model is said to beat chance."""
        return self.chance_metric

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
        return "" if self.people >= SMALLEST_GROUP else "too few people"

    @property
    def estimable(self) -> list[float]:
        return [horizon.years for horizon in self.horizons if not horizon.obstacle]

    @cached_property
    def models(self) -> list[str]:
        return [model for model in self.held_out.forecasts if self.offers(model, self.key)]

    @property
    def comparator(self) -> str:
        return next((model for model in self.comparators if model in self.models), "")

    @cached_property
    def landmark(self) -> np.ndarray:
        return self.column("landmark")

    @cached_property
    def person(self) -> np.ndarray:
        return self.held_out.examples.person[self.landmark]

    @cached_property
    def people(self) -> int:
        return headcount(self.person)

    @cached_property
    def fold(self) -> np.ndarray:
        """Rows that one fitted model forecast.

        Only these are ranked against each other. A fold with more events leaves fewer to train on and so gets lower
        risks, which would drag a pooled C or AUC below one half.
        """
        return self._fold()

    def where(self, keep: np.ndarray) -> Self:
        """The part of the target where the boolean array `keep` is true."""
        return self.take(np.flatnonzero(keep))

    def take(self, positions: np.ndarray) -> Self:
        kept = positions if self.kept is None else self.kept[positions]
        return replace(self, whole=self.whole or self, kept=kept)

    def of_landmarks(self, keep: np.ndarray) -> Self:
        return self.where(keep[self.landmark])

    def forecast_by(self, *models: str) -> Self:
        """The part that none of the `models` leaves blank. A model's metrics must be asked of its own part."""
        return self

    @per_row
    def column(self, name: str) -> np.ndarray:
        values, repeats = self.rows[name].to_numpy(), len(self.held_out.folds)
        return values if repeats == 1 else np.tile(values, repeats)

    def offers(self, model: str, key: str) -> bool:
        return key in self.held_out.arrays[model]

    @per_row
    def read(self, model: str, key: str) -> np.ndarray:
        """A part of the forecast that has no horizons."""
        landmark = self.rows["landmark"].to_numpy()
        return np.concatenate([array[landmark] for array in self.held_out.arrays[model][key]], dtype=float)

    def read_at(self, model: str, key: str, times: float | str) -> np.ndarray:
        """A part of the whole target's forecast, linear between its horizons: at one time, or at a column of times."""
        horizons = self.held_out.forecasts[model][0].horizons
        before, onward = self._between(tuple(horizons), times)
        cell = self.rows["landmark"].to_numpy() * len(horizons) + before
        next_cell = cell + (onward > 0)
        repeats = []
        for curves in self.held_out.arrays[model][key]:
            first = curves.take(cell)
            repeats.append(first + onward * (curves.take(next_cell) - first))
        # There are many more visits than landmarks, so their forecasts stay in the precision that they came in.
        return np.concatenate(repeats, dtype=None if isinstance(times, str) else float)

    def without_fold_effect(self, forecast: np.ndarray) -> np.ndarray:
        """`forecast`, or one constant if it differs only from fold to fold."""
        one_a_fold = np.zeros(self.fold.max(initial=0) + 1)
        one_a_fold[self.fold] = forecast
        return forecast if (forecast != one_a_fold[self.fold]).any() else np.full(len(forecast), forecast.mean())

    @per_row
    def _fold(self) -> np.ndarray:
        folds = self.held_out.folds
        across_repeats = folds + (int(folds.max()) + 1) * np.arange(len(folds))[:, None]
        return across_repeats[:, self.rows["landmark"]].ravel()

    def _between(self, horizons: tuple[float, ...], times: float | str) -> tuple[np.ndarray, np.ndarray]:
        """The position of the horizon before each time, and how far the time is on the way to the next."""
        if (key := (horizons, times)) not in self._arrays:
            years = np.minimum(self.rows[times].to_numpy(), self.held_out.reach) if isinstance(times, str) else times
            onward, before = np.modf(np.interp(years, horizons, np.arange(len(horizons))))
            self._arrays[key] = before.astype(np.int16), onward.astype(np.float32)
        return self._arrays[key]

    @cached_property
    def _arrays(self) -> dict[tuple, Any]:
        return {}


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
