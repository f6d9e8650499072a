"""The risk of the endpoint, among the landmarks that were at risk and followed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP, enough, headcount
from forecog.evaluation.targets.target import (
    BEYOND,
    Horizon,
    MetricRow,
    Target,
    per_row,
    up_to_first_beyond,
    without_rounding_error,
)
from forecog.stats import Statistic, Status
from forecog.tasks import DEMENTIA, Event

HORIZONS = (1.0, 2.0, 3.0, 5.0, 10.0, 15.0)
LONGEST_MAIN_HORIZON = 5.0
BRIER_STEPS = 20
DAYS_A_YEAR = 365.25


@dataclass(frozen=True, eq=False)
class Risk(Target):
    """Metrics of order and timing use the dates of diagnosis. Those at a horizon are about onset by then."""

    kind, key, comparators = "risk", "risk", ("cox",)
    primary = chance_metric = "c_index"

    @classmethod
    def of(cls, held_out: HeldOut) -> Risk:
        examples = held_out.examples
        rows = pd.DataFrame({"time": without_rounding_error(examples.time), "event": examples.event})
        rows = rows.assign(landmark=rows.index)[examples.at_risk]
        return cls(held_out, "risk", f"risk of {(examples.question.endpoint or DEMENTIA).label}", rows)

    @cached_property
    def time(self) -> np.ndarray:
        return self.column("time")

    @cached_property
    def event(self) -> np.ndarray:
        return self.column("event")

    @cached_property
    def diagnoses(self) -> stats.Censoring:
        """The endpoint as it was dated, with Kaplan-Meier weights."""
        return stats.Censoring(self.time, self.event)

    def status(self, years: float, cause: Event = Event.ENDPOINT) -> Status:
        """Who had the `cause` by a horizon."""
        return self.diagnoses.status(years, cause=cause)

    @cached_property
    def horizons(self) -> list[Horizon]:
        short_study = (0.5,) if self.held_out.follow_up < 2 else ()
        asked = self.held_out.horizons or up_to_first_beyond((*short_study, *HORIZONS), self.held_out)
        return [self._horizon(years) for years in asked]

    @cached_property
    def main_horizon(self) -> float | None:
        if self.whole:
            return self.whole.main_horizon
        usual = min(self.rows["time"].median(), LONGEST_MAIN_HORIZON)
        return min(self.estimable, key=lambda years: abs(years - usual), default=None)

    @cached_property
    def shortfall(self) -> str:
        return super().shortfall or ("" if enough(self.person[self.event == Event.ENDPOINT]) else "too few events")

    def followed(self, years: float) -> int:
        return headcount(self.person[self.time >= years])

    @per_row
    def risk(self, model: str, years: float, cause: Event = Event.ENDPOINT) -> np.ndarray:
        return self.read_at(model, "risk" if cause == Event.ENDPOINT else "competing_risk", years)

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"c_index": self.discrimination(self.ranking(model))}
        if self.main_horizon and not self._horizon(self.main_horizon).obstacle:
            metrics |= self._at(model, self.main_horizon)
        return metrics

    def headline(self, model: str) -> dict[str, Statistic]:
        metrics = self.subgroup_metrics(model) | self._time_errors(model)
        if self.estimable:
            ranking, last = self.ranking(model)[:, 0], self.estimable[-1]
            metrics["uno_c"] = stats.uno_c(self.time, self.event, ranking, until=last, strata=self.fold)
            risks = np.array([self.read_at(model, "risk", status.horizon) for status in self._brier_grid])
            metrics |= _against_null(stats.integrated_brier(self._brier_grid, risks.T), self._null_brier)
        return metrics

    def details(self, model: str) -> Iterator[MetricRow]:
        for years in self.estimable:
            status, risk = self.status(years), self.risk(model, years)
            null = stats.brier(status, stats.observed_risk(status).value)
            metrics = self._at(model, years) | _against_null(stats.brier(status, risk), null)
            metrics["truncated_c"] = stats.harrell_c(self.time, self.event, risk, until=years, strata=self.fold)
            metrics["diagnosis_brier"] = stats.brier(self.diagnoses.status(years), risk)
            yield from (MetricRow(name, statistic, self.person, horizon=years) for name, statistic in metrics.items())

    @per_row
    def ranking(self, model: str) -> np.ndarray:
        """The mean risk over the follow-up, since curves may cross."""
        times = np.linspace(0, self.held_out.reach, 11)[1:]
        return np.mean([self.read_at(model, "risk", years) for years in times], axis=0)[:, None]

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.harrell_c(self.time, self.event, ranking[:, 0], strata=self.fold)

    def regression_outcome(self) -> np.ndarray:
        time = np.where(self.event == Event.COMPETING, self.time.max(), self.time)
        return stats.martingale_residuals(time, self.event == Event.ENDPOINT)[:, None]

    def _horizon(self, years: float) -> Horizon:
        followed = self.followed(years)
        events = headcount(self.person[(self.event == Event.ENDPOINT) & (self.time <= years)])
        obstacles = {
            "too few people followed this long": followed < SMALLEST_GROUP,
            BEYOND: years > self.held_out.reach,
            "too few events by then": events < SMALLEST_GROUP,
        }
        return Horizon(years, followed, events, next((reason for reason, holds in obstacles.items() if holds), ""))

    def _at(self, model: str, years: float) -> dict[str, Statistic]:
        status, risk = self.status(years), self.risk(model, years)
        metrics = {
            "time_auc": stats.time_auc(status, risk, strata=self.fold),
            "calibration_slope": stats.calibration_slope(status, self.without_fold_effect(risk)),
            "observed_expected": stats.observed_over_expected(status, risk),
        }
        forestalled = self.person[(self.event == Event.COMPETING) & (self.time <= years)]
        if self.offers(model, "competing_risk") and enough(forestalled):
            status, risk = self.status(years, Event.COMPETING), self.risk(model, years, Event.COMPETING)
            metrics["competing_observed_expected"] = stats.observed_over_expected(status, risk)
        return metrics

    def _time_errors(self, model: str) -> dict[str, Statistic]:
        if self.shortfall or not (self.offers(model, "median_years") and self.offers(model, "mean_years")):
            return {}
        median, restricted_mean = self.read(model, "median_years"), self.read(model, "mean_years")
        forecast = np.where(np.isnan(median), restricted_mean, median)
        errors = {"mae_days": stats.converter_error(self.time, self.event, forecast)}
        if self.estimable:
            by_the_last = self.diagnoses.status(self.estimable[-1])
            errors["restricted_mae_days"] = stats.restricted_error(by_the_last, self.time, median)
        return {name: stats.combine(lambda years: DAYS_A_YEAR * years, error) for name, error in errors.items()}

    @cached_property
    def _brier_grid(self) -> list[Status]:
        grid = without_rounding_error(np.linspace(0, self.estimable[-1], BRIER_STEPS + 1))
        return [self.status(years) for years in grid]

    @cached_property
    def _null_brier(self) -> Statistic:
        overall = [stats.observed_risk(status).value for status in self._brier_grid]
        return stats.integrated_brier(self._brier_grid, np.broadcast_to(overall, (len(self.time), len(overall))))


def _against_null(brier: Statistic, null: Statistic) -> dict[str, Statistic]:
    return {"brier": brier, "null_brier": null, "brier_skill": stats.skill(brier, null)}
