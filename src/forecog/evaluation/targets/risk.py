"""The risk of the endpoint, among the landmarks that were at risk and followed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP, enough, headcount
from forecog.evaluation.targets.imputed import impute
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
MOST_CURVE_STEPS = 30
MOST_MODELS_TO_IMPUTE_FROM = 8
DAYS_A_YEAR = 365.25

_imputations: WeakKeyDictionary[HeldOut, stats.Imputation] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Risk(Target):
    """Metrics of order and timing use the dates of diagnosis. Those at a horizon are about onset by then."""

    kind, key, comparators = "risk", "risk", ("cox",)
    primary = chance_metric = "c_index"

    @classmethod
    def of(cls, held_out: HeldOut) -> Risk:
        examples = held_out.examples
        times = {"time": examples.time, "free_until": examples.observed.free_until}
        rows = pd.DataFrame({name: without_rounding_error(years) for name, years in times.items()})
        rows = rows.assign(event=examples.event, landmark=rows.index)[examples.at_risk]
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
        if (years, cause) not in self._statuses:
            self._statuses[years, cause] = self._outcomes.status(years, cause=cause)
        return self._statuses[years, cause]

    @property
    def imputation(self) -> stats.Imputation | None:
        """None where onsets are dated by a convention, as in the papers. Those dates are taken as they are."""
        held_out, whole = self.held_out, self.whole or self
        if held_out.examples.onset not in ("interval", "exact"):
            return None
        if held_out not in _imputations:
            times = [*whole.estimable, *whole._brier_times, *whole.curve_times]
            _imputations[held_out] = impute(held_out.examples, whole._telling_forecasts(), times)
        return _imputations[held_out]

    @cached_property
    def curve_times(self) -> np.ndarray:
        reach = self.held_out.reach
        step = next((step for step in (0.25, 0.5, 1) if reach <= step * MOST_CURVE_STEPS), 2)
        return step * np.arange(reach // step + 1)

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
            if self.imputation:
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
        events = self._events_by(years)
        obstacles = {
            "too few people followed this long": followed < SMALLEST_GROUP,
            BEYOND: years > self.held_out.reach,
            "too few events by then": events < SMALLEST_GROUP,
        }
        return Horizon(years, followed, events, next((reason for reason, holds in obstacles.items() if holds), ""))

    def _events_by(self, years: float) -> int:
        """About how many people had fallen ill by then, taking onset to be as likely at any time between two visits."""
        reached = self.event == Event.ENDPOINT
        earliest, latest = self.column("free_until")[reached], self.time[reached]
        share = np.where(latest <= years, 1, (years - earliest) / np.maximum(latest - earliest, 1e-9))
        by_person = np.zeros(self.held_out.examples.people)
        np.maximum.at(by_person, self.person[reached], share)
        return round(by_person.sum())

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
    def _outcomes(self) -> stats.Censoring | stats.ImputedRows:
        return self.imputation.take(self._position()) if self.imputation else self.diagnoses

    @per_row
    def _position(self) -> np.ndarray:
        return np.tile(np.arange(len(self.rows)), len(self.held_out.folds))

    def _telling_forecasts(self) -> list[np.ndarray]:
        """Each model's risks in brief, averaged over repeats."""
        years, models = self.main_horizon or self.held_out.reach, list[str]()
        for model in (self.models[0], self.comparator or self.models[0], *self.models):
            # The same forecasts under a second label must change no score.
            if not any(np.allclose(self.risk(model, years), self.risk(other, years)) for other in models):
                models.append(model)
        risks = [self.risk(model, years) for model in models[:MOST_MODELS_TO_IMPUTE_FROM]]
        risks += [self.risk(models[0], ends) for ends in {*self.estimable[:1], *self.estimable[-1:]} - {years}]
        risks += [self.risk(each, years, Event.COMPETING) for each in models[:2] if self.offers(each, "competing_risk")]
        return [self.without_fold_effect(risk).reshape(-1, len(self.rows)).mean(axis=0) for risk in risks]

    @cached_property
    def _statuses(self) -> dict[tuple[float, Event], Status]:
        return {}

    @property
    def _brier_times(self) -> np.ndarray:
        return without_rounding_error(np.linspace(0, max(self.estimable, default=0), BRIER_STEPS + 1))

    @cached_property
    def _brier_grid(self) -> list[Status]:
        return [self.status(years) for years in self._brier_times]

    @cached_property
    def _null_brier(self) -> Statistic:
        overall = [stats.observed_risk(status).value for status in self._brier_grid]
        return stats.integrated_brier(self._brier_grid, np.broadcast_to(overall, (len(self.time), len(overall))))


def _against_null(brier: Statistic, null: Statistic) -> dict[str, Statistic]:
    return {"brier": brier, "null_brier": null, "brier_skill": stats.skill(brier, null)}
