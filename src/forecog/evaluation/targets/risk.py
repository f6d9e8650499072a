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
    main_horizon: float | None = None

    kind, key, comparators = "risk", "risk", ("cox",)
    primary = chance_metric = "c_index"

    @classmethod
    def of(cls, held_out: HeldOut) -> Risk:
        examples = held_out.examples
        rows = pd.DataFrame({"time": without_rounding_error(examples.time), "event": examples.event})
        rows = rows.assign(landmark=rows.index)[examples.at_risk]
        label = f"risk of {(examples.question.endpoint or DEMENTIA).label}"
        usual = min(rows["time"].median(), LONGEST_MAIN_HORIZON)
        estimable = cls(held_out, "risk", label, rows).estimable
        return cls(held_out, "risk", label, rows, min(estimable, key=lambda years: abs(years - usual), default=None))

    @cached_property
    def time(self) -> np.ndarray:
        return self.column("time")

    @cached_property
    def event(self) -> np.ndarray:
        return self.column("event")

    @cached_property
    def censoring(self) -> stats.Censoring:
        return stats.Censoring(self.time, self.event)

    @cached_property
    def horizons(self) -> list[Horizon]:
        short_study = (0.5,) if self.held_out.follow_up < 2 else ()
        return [self._horizon(years) for years in up_to_first_beyond((*short_study, *HORIZONS), self.held_out)]

    @property
    def shortfall(self) -> str:
        return super().shortfall or ("" if enough(self.person[self.event == Event.ENDPOINT]) else "too few events")

    def followed(self, years: float) -> int:
        return headcount(self.person[self.time >= years])

    def risk(self, model: str, years: float) -> np.ndarray:
        return self.read_at(model, "risk", years)

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"c_index": self.discrimination(self.ranking(model))}
        if self.main_horizon and not self._horizon(self.main_horizon).obstacle:
            metrics |= self._at(model, self.censoring.status(self.main_horizon))
        return metrics

    def headline(self, model: str) -> dict[str, Statistic]:
        metrics = self.subgroup_metrics(model) | self._time_errors(model)
        if self.estimable:
            ranking, last = self.ranking(model)[:, 0], self.estimable[-1]
            risks = np.column_stack([self.risk(model, status.horizon) for status in self._brier_grid])
            brier = stats.integrated_brier(self._brier_grid, risks)
            metrics |= {
                "uno_c": stats.uno_c(self.time, self.event, ranking, until=last, strata=self.fold),
                **_against_null(brier, self._null_brier),
            }
        return metrics

    def details(self, model: str) -> Iterator[MetricRow]:
        for years in self.estimable:
            status = self.censoring.status(years)
            null = stats.brier(status, np.full(len(self.time), stats.observed_risk(status).value))
            metrics = self._at(model, status) | _against_null(stats.brier(status, self.risk(model, years)), null)
            yield from (MetricRow(name, statistic, self.person, horizon=years) for name, statistic in metrics.items())

    def ranking(self, model: str) -> np.ndarray:
        """The mean risk over the follow-up, since curves may cross."""
        times = np.linspace(0, self.held_out.follow_up, 11)[1:]
        return np.mean([self.risk(model, years) for years in times], axis=0)[:, None]

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.harrell_c(self.time, self.event, ranking[:, 0], strata=self.fold)

    def regression_outcome(self) -> np.ndarray:
        """Martingale residuals: each row's event, less what its time at risk would lead one to expect."""
        reached = self.event == Event.ENDPOINT
        time = np.where(self.event == Event.COMPETING, self.time.max(), self.time)
        expected = -np.log(np.maximum(stats.kaplan_meier(time, reached, time), 1 / len(time)))
        return (reached - expected)[:, None]

    def _horizon(self, years: float) -> Horizon:
        followed = self.followed(years)
        events = headcount(self.person[(self.event == Event.ENDPOINT) & (self.time <= years)])
        obstacles = {
            BEYOND: years > self.held_out.follow_up,
            "too few people followed this long": followed < SMALLEST_GROUP,
            "too few events by then": events < SMALLEST_GROUP,
        }
        return Horizon(years, followed, events, next((reason for reason, holds in obstacles.items() if holds), ""))

    def _at(self, model: str, status: Status) -> dict[str, Statistic]:
        risk = self.risk(model, status.horizon)
        metrics = {
            "time_auc": stats.time_auc(status, risk, strata=self.fold),
            "calibration_slope": stats.calibration_slope(status, self.without_fold_effect(risk)),
            "observed_expected": stats.observed_over_expected(status, risk),
        }
        competing = self.censoring.status(status.horizon, cause=Event.COMPETING)
        if self.offers(model, "competing_risk") and enough(self.person[competing.outcome]):
            expected = self.read_at(model, "competing_risk", status.horizon)
            metrics["competing_observed_expected"] = stats.observed_over_expected(competing, expected)
        return metrics

    def _time_errors(self, model: str) -> dict[str, Statistic]:
        if self.shortfall or not (self.offers(model, "median_years") and self.offers(model, "mean_years")):
            return {}
        median, restricted_mean = self.read(model, "median_years"), self.read(model, "mean_years")
        forecast = np.where(np.isnan(median), restricted_mean, median)
        errors = {"mae_days": stats.converter_error(self.time, self.event, forecast)}
        if self.estimable:
            errors["restricted_mae_days"] = stats.restricted_error(self._brier_grid[-1], self.time, median)
        return {name: stats.combine(lambda years: DAYS_A_YEAR * years, error) for name, error in errors.items()}

    @cached_property
    def _brier_grid(self) -> list[Status]:
        grid = without_rounding_error(np.linspace(0, self.estimable[-1], BRIER_STEPS + 1))
        return [self.censoring.status(years) for years in grid]

    @cached_property
    def _null_brier(self) -> Statistic:
        overall = stats.aalen_johansen(self.time, self.event, [status.horizon for status in self._brier_grid])
        return stats.integrated_brier(self._brier_grid, np.broadcast_to(overall, (len(self.time), len(overall))))


def _against_null(brier: Statistic, null: Statistic) -> dict[str, Statistic]:
    return {"brier": brier, "null_brier": null, "brier_skill": stats.skill(brier, null)}
