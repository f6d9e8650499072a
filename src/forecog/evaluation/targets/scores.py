"""One score, at the visits after each landmark."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Measure
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets.target import MetricRow, VisitTarget, per_row
from forecog.stats import Statistic


@dataclass(frozen=True, eq=False)
class Score(VisitTarget):
    at_landmark: pd.DataFrame
    """Rows for month 0, which is no forecast. It is reported as a horizon and counts towards nothing else."""

    kind, comparators, chance = "score", ("carry-forward",), 0.0

    @classmethod
    def of(cls, held_out: HeldOut, score: Measure, later: pd.DataFrame) -> Score:
        columns = {name: later[name].to_numpy() for name in ("landmark", "time", "horizon")}
        columns["observed"] = later[score.name].to_numpy(dtype=float)
        measured, ahead = ~np.isnan(columns["observed"]), columns["time"] > 0
        rows, at_landmark = (
            pd.DataFrame({name: values[keep] for name, values in columns.items()}, copy=False)
            for keep in (measured & ahead, measured & ~ahead)
        )
        return cls(held_out, score.name, score.label, rows, at_landmark)

    @property
    def key(self) -> str:
        return f"scores/{self.name}"

    @property
    def primary(self) -> str:
        return f"{self.name}_mae"

    @property
    def chance_metric(self) -> str:
        return f"{self.name}_horizon_correlation"

    @cached_property
    def observed(self) -> np.ndarray:
        return self.column("observed")

    @per_row
    def forecast(self, model: str) -> np.ndarray:
        return self.read_at(model, self.key, "time")

    def bounds(self, model: str, level: str = "") -> tuple[np.ndarray, np.ndarray] | None:
        """The 90% interval, or with `level="_50"` the 50% one. Whole-number bounds stay whole between horizons."""
        low, high = f"lows{level}/{self.name}", f"highs{level}/{self.name}"
        return (self._bound(model, low), self._bound(model, high)) if self.offers(model, low) else None

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"mae": stats.mae(self.observed, self.forecast(model))}
        if bounds := self.bounds(model):
            low, high = bounds
            metrics |= {"coverage": stats.coverage(self.observed, low, high), "width": stats.mean(high - low)}
        return self._named(metrics)

    def headline(self, model: str) -> dict[str, Statistic]:
        observed, forecast = self.observed, self.forecast(model)
        metrics = {
            "rmse": stats.rmse(observed, forecast),
            "correlation": stats.correlation(observed, self.without_fold_effect(forecast)),
        }
        if bounds := self.bounds(model):
            metrics["interval_score"] = stats.interval_score(observed, *bounds)
        if (bounds := self.bounds(model, "_50")) and (bounds[1] > bounds[0]).all():
            metrics["wes"] = stats.weighted_error(observed, forecast, *bounds)
            metrics["cpa"] = stats.coverage_error(observed, *bounds)
        return self.subgroup_metrics(model) | self._named(metrics)

    def details(self, model: str) -> Iterator[MetricRow]:
        month_0 = replace(self, rows=self.at_landmark)
        if enough(month_0.person):
            yield from (MetricRow(*metric, month_0.person, horizon=0.0) for metric in month_0.headline(model).items())
        yield from super().details(model)
        for years in self.estimable:
            part = self.where(self.column("time") <= years)
            metrics = {} if part.shortfall else part._up_to_a_horizon(model)
            yield from (MetricRow(*metric, part.person, horizon=years) for metric in self._named(metrics).items())

    def ranking(self, model: str) -> np.ndarray:
        return self.read_at(model, self.key, "horizon")[:, None]

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.correlation(self.observed, ranking[:, 0], strata=self.fold_and_horizon)

    def regression_outcome(self) -> np.ndarray:
        return stats.centred(self.observed, pd.factorize(self.column("horizon"))[0])[:, None]

    def _up_to_a_horizon(self, model: str) -> dict[str, Statistic]:
        metrics = {"cumulative_mae": stats.mae(self.observed, self.forecast(model))}
        if bounds := self.bounds(model):
            metrics["cumulative_coverage"] = stats.coverage(self.observed, *bounds)
            metrics["cumulative_interval_score"] = stats.interval_score(self.observed, *bounds)
        return metrics

    @per_row
    def _bound(self, model: str, key: str) -> np.ndarray:
        bound = self.read_at(model, key, "time")
        return bound.round() if self.held_out.examples.question.measures[self.name].kind == "whole" else bound

    def _named(self, metrics: dict[str, Statistic]) -> dict[str, Statistic]:
        return {f"{self.name}_{name}": statistic for name, statistic in metrics.items()}
