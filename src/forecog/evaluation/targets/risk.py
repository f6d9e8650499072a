"""The risk of the endpoint, among the landmarks that were at risk and followed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP, enough
from forecog.evaluation.targets.target import (
    BEYOND,
    Horizon,
    MetricRow,
    Target,
    per_row,
    up_to_first_beyond,
    without_rounding_error,
)
from forecog.stats import Statistic, Status, headcount
from forecog.tasks import DEMENTIA, Event

HORIZONS = (1.0, 2.0, 3.0, 5.0, 10.0, 15.0)
LONGEST_MAIN_HORIZON = 5.0
MOST_CURVE_STEPS = 20
VISIT_LEEWAY = 1.25
"""A visit shows the outcome by a horizon if it comes within this multiple of it."""
LEAST_SHARE_FOUND = 0.5
"""A horizon has figures only if visits had by then found this share of the onsets that probably preceded it."""


@dataclass(frozen=True, eq=False)
class Risk(Target):
    """Metrics of order and timing use the dates of diagnosis. Those at a horizon are about onset by then."""

    curve_times: tuple[float, ...] = field(default=(), kw_only=True)
    """The times at which outcomes are wanted, if not the estimable horizons."""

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

    @cached_property
    def horizons(self) -> list[Horizon]:
        short_study = (0.5,) if self.held_out.follow_up < 2 else ()
        asked = self.held_out.horizons or up_to_first_beyond((*short_study, *HORIZONS), self.held_out)
        return [self.horizon(years) for years in asked]

    @cached_property
    def main_horizon(self) -> float | None:
        if self.whole:
            return self.whole.main_horizon
        usual = min(self.rows["time"].median(), LONGEST_MAIN_HORIZON)
        return min(self.estimable, key=lambda years: abs(years - usual), default=None)

    @cached_property
    def metric_against_chance(self) -> str:
        """Over a long follow-up in which more die first than fall ill, the old are hardly likelier ever to fall ill.

        C is then near one half even for the true risks, so the AUC at the main horizon takes its place.
        """
        years, counts = self.main_horizon, np.bincount(self.event, minlength=len(Event))
        is_long = years is not None and self.held_out.follow_up >= 2 * years
        if not (years and is_long and counts[Event.COMPETING] > counts[Event.ENDPOINT]):
            return self.chance_metric
        return "time_auc" if all(self.gives_risk(model, years) for model in self.models) else self.chance_metric

    @cached_property
    def shortfall(self) -> str:
        return super().shortfall or ("" if enough(self.person[self.event == Event.ENDPOINT]) else "too few events")

    def horizon(self, years: float) -> Horizon:
        """What these rows can say of the risk by `years`. It depends on no model."""
        followed, events = self.followed(years), self._people_with_onset(years)
        obstacles = {
            "too few people followed this long": followed < SMALLEST_GROUP,
            BEYOND: years > self.held_out.follow_up,
            "visits are too far apart to date onsets this soon": not self._is_dated(years),
            "too few events by then": events < SMALLEST_GROUP,
        }
        return Horizon(years, followed, events, next((reason for reason, holds in obstacles.items() if holds), ""))

    def followed(self, years: float) -> int:
        """How many people were examined for the endpoint this long after a landmark. A death is no examination."""
        last_look = np.where(self.event == Event.ENDPOINT, self.time, self.column("free_until"))
        return headcount(self.person[last_look >= years])

    def forecast_by(self, *models: str) -> Risk:
        given = np.all([self._is_given(model) for model in models], axis=0)
        return self if given.all() else self.where(given)

    def gives_risk(self, model: str, years: float) -> bool:
        return all(curves.covers(years) for curves in self.held_out.risk_curves(model))

    def forecasts_deaths(self, model: str) -> bool:
        return all(curves.has_deaths for curves in self.held_out.risk_curves(model))

    def scored_horizons(self, model: str) -> list[float]:
        """The estimable horizons at which `model` gives a risk."""
        return [years for years in self.estimable if self.gives_risk(model, years)]

    def from_first_landmarks(self, model: str) -> Risk:
        """Each person's first landmark that `model` forecasts, with the `curve_times` at which visits date onsets."""
        rows = self.rows[self.rows["landmark"].isin(self.forecast_by(model).landmark)]
        rows = rows[~pd.Index(self.held_out.examples.person[rows["landmark"]]).duplicated()]
        first = Risk(self.held_out, self.name, self.label, rows)
        follow_up = self.held_out.follow_up
        step = next((step for step in (0.25, 0.5, 1) if follow_up <= step * MOST_CURVE_STEPS), 2)
        times = np.union1d(step * np.arange(1, follow_up // step + 1), self.estimable).tolist()
        return replace(first, curve_times=tuple(filter(first._is_dated, times)))

    @per_row
    def risk(self, model: str, years: float, cause: Event = Event.ENDPOINT) -> np.ndarray:
        return self.read_at(model, "risk" if cause == Event.ENDPOINT else "competing_risk", years)

    def status(self, model: str, years: float, cause: Event = Event.ENDPOINT) -> Status:
        """Who had the `cause` by a horizon, for scoring `model` on just these rows."""
        if not years or not self.held_out.examples.observation.dates_onset:
            return self.diagnoses.status(years, cause=cause)
        chances = stats.Chances(*self._chances(model, years, cause).T)
        # Every repeat holds the same people, who count once. Subgroups share the error, so it cannot set them apart.
        share = 0 if self.whole else 1 / len(self.held_out.folds)
        return stats.pseudo_observations(years, chances._replace(influence=share * chances.influence))

    def subgroup_metrics(self, model: str) -> dict[str, Statistic]:
        metrics = {"c_index": self.discrimination(self.ranking(model))}
        if (years := self.main_horizon) and self.gives_risk(model, years) and not self.horizon(years).obstacle:
            metrics |= self._at(model, years)
        return metrics

    def headline(self, model: str) -> dict[str, Statistic]:
        """A metric that spans the horizons needs a risk at each, or it could not be compared between models."""
        metrics = self.subgroup_metrics(model) | self._time_errors(model)
        horizons = (self.whole or self).estimable
        if horizons and horizons == self.scored_horizons(model):
            ranking = self.ranking(model)[:, 0]
            metrics["uno_c"] = stats.uno_c(self.time, self.event, ranking, until=horizons[-1], strata=self.fold)
            statuses = [self.status(model, years) for years in (0.0, *horizons)]
            risks = np.array([np.zeros(len(ranking)), *(self.risk(model, years) for years in horizons)]).T
            overall = np.broadcast_to([stats.observed_risk(status).value for status in statuses], risks.shape)
            metrics |= _against_null(*(stats.integrated_brier(statuses, each) for each in (risks, overall)))
        return metrics

    def details(self, model: str) -> Iterator[MetricRow]:
        for years in (years for years in self.scored_horizons(model) if years in (self.whole or self).estimable):
            status, risk = self.status(model, years), self.risk(model, years)
            null = stats.brier(status, stats.observed_risk(status).value)
            metrics = self._at(model, years) | _against_null(stats.brier(status, risk), null)
            metrics["truncated_c"] = stats.harrell_c(self.time, self.event, risk, until=years, strata=self.fold)
            if self.held_out.examples.observation.dates_onset:
                metrics["diagnosis_brier"] = stats.brier(self.diagnoses.status(years), risk)
            yield from (MetricRow(name, statistic, self.person, horizon=years) for name, statistic in metrics.items())

    @per_row
    def ranking(self, model: str) -> np.ndarray:
        landmark = self.rows["landmark"].to_numpy()
        return np.concatenate([curves.mean_risk()[landmark] for curves in self.held_out.risk_curves(model)])[:, None]

    def discrimination(self, ranking: np.ndarray) -> Statistic:
        return stats.harrell_c(self.time, self.event, ranking[:, 0], strata=self.fold)

    def regression_outcome(self) -> np.ndarray:
        time = np.where(self.event == Event.COMPETING, self.time.max(), self.time)
        return stats.martingale_residuals(time, self.event == Event.ENDPOINT)[:, None]

    def _onset_by(self, years: float) -> np.ndarray:
        """For each row that reached the endpoint, its chance of having done so by then, evenly between two visits."""
        reached = self.event == Event.ENDPOINT
        earliest, latest = self.column("free_until")[reached], self.time[reached]
        return np.where(latest <= years, 1, (years - earliest).clip(min=0) / np.maximum(latest - earliest, 1e-9))

    def _people_with_onset(self, years: float) -> int:
        by_person = np.zeros(self.held_out.examples.people)
        np.maximum.at(by_person, self.person[self.event == Event.ENDPOINT], self._onset_by(years))
        return round(by_person.sum())

    def _is_dated(self, years: float) -> bool:
        """Whether visits came soon enough to show the risk by then, so that it is more than an assumption."""
        found = (self.time[self.event == Event.ENDPOINT] <= VISIT_LEEWAY * years).sum()
        return bool(found >= LEAST_SHARE_FOUND * self._onset_by(years).sum())

    def _at(self, model: str, years: float) -> dict[str, Statistic]:
        status, risk = self.status(model, years), self.risk(model, years)
        metrics = {
            "time_auc": stats.time_auc(status, risk, strata=self.fold),
            "calibration_slope": stats.calibration_slope(status, self.without_fold_effect(risk)),
            "observed_expected": stats.observed_over_expected(status, risk),
        }
        died_first = self.person[(self.event == Event.COMPETING) & (self.time <= years)]
        if self.forecasts_deaths(model) and enough(died_first):
            status, risk = self.status(model, years, Event.COMPETING), self.risk(model, years, Event.COMPETING)
            metrics["competing_observed_expected"] = stats.observed_over_expected(status, risk)
        return metrics

    def _time_errors(self, model: str) -> dict[str, Statistic]:
        if self.shortfall or not (self.offers(model, "median_years") and self.offers(model, "mean_years")):
            return {}
        median, restricted_mean = self.read(model, "median_years"), self.read(model, "mean_years")
        forecast = np.where(np.isnan(median), restricted_mean, median)
        errors = {"mae_days": stats.converter_error(self.time, self.event, forecast)}
        if horizons := (self.whole or self).estimable:
            by_the_last = self.diagnoses.status(horizons[-1])
            errors["restricted_mae_days"] = stats.restricted_error(by_the_last, self.time, median)
        return {name: stats.combine(lambda years: DAYS_A_YEAR * years, error) for name, error in errors.items()}

    @per_row
    def _is_given(self, model: str) -> np.ndarray:
        given = np.all([curves.given for curves in self.held_out.risk_curves(model)], axis=0)
        return np.tile(given[self.rows["landmark"]], len(self.held_out.folds))

    @per_row
    def _chances(self, model: str, years: float, cause: Event) -> np.ndarray:
        """Rows by the parts of `stats.Chances`. All the usual times are worked out at once, which is quicker."""
        usual = self.curve_times or tuple(self.estimable)
        times = usual if years in usual else (years,)
        if (model, times) not in self._arrays:
            landmarks, repeats = self.rows["landmark"].to_numpy(), self.held_out.risk_curves(model)
            found = {each: self.held_out.working_model(each).chances(landmarks, np.array(times)) for each in {*repeats}}
            self._arrays[model, times] = np.concatenate([found[each] for each in repeats], axis=2)
        return self._arrays[model, times][times.index(years), cause - 1]


def _against_null(brier: Statistic, null: Statistic) -> dict[str, Statistic]:
    return {"brier": brier, "null_brier": null, "brier_skill": stats.skill(brier, null)}
