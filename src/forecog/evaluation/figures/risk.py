"""Risk curves, calibration curves and decision curves."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from forecog import stats
from forecog.evaluation.privacy import SMALLEST_GROUP, plotted_bins, quantile_bins
from forecog.evaluation.subgroups import stage_groups
from forecog.evaluation.targets import Risk
from forecog.stats import Bootstrap
from forecog.tasks import Event

THRESHOLDS = np.arange(1, 41) / 50
RISK_GROUPS = ("lowest third", "middle third", "highest third")


def curves(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    """From each person's first landmark at risk, so that the curves are the cohort's own."""
    examples, first = target.held_out.examples, target.from_first_landmarks(model)
    third = quantile_bins(first.without_fold_effect(first.ranking(model)[:, 0]), len(RISK_GROUPS))
    stages = stage_groups(examples)
    groups = [("everyone", "all", first)]
    groups += [("risk", name, first.where(third == place)) for place, name in enumerate(RISK_GROUPS)]
    groups += [("stage", name, first.of_landmarks(members)) for name, members in stages.items() if len(stages) > 1]
    for grouping, group, part in groups:
        yield from ((grouping, group, "endpoint", *point) for point in _curve(part, model, Event.ENDPOINT, bootstrap))
    if target.forecasts_deaths(model):
        points = _curve(first, model, Event.COMPETING, bootstrap)
        yield from (("everyone", "all", "competing", *point) for point in points)


def _curve(part: Risk, model: str, cause: Event, bootstrap: Bootstrap) -> Iterator[tuple]:
    """It ends with the training follow-up, or when too few of these people are left."""
    for years in (0.0, *filter(partial(part.gives_risk, model), part.curve_times)):
        if (followed := part.followed(years)) < SMALLEST_GROUP:
            return
        observed = bootstrap.estimate(stats.observed_risk(part.status(model, years, cause)), part.person)
        forecast = part.risk(model, years, cause).mean() if years else 0.0
        yield years, forecast, *observed.with_interval(), followed


def calibration(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    for years in target.scored_horizons(model):
        for rows in plotted_bins(target.risk(model, years), target.person):
            part = target.take(rows)
            last = part.time.max()
            # Unless someone was followed to the horizon, or all had an event, the bin's risk by then is unknown.
            if last >= years or part.event[part.time == last].all():
                observed = bootstrap.estimate(stats.observed_risk(part.status(model, years)), part.person)
                yield years, part.risk(model, years).mean(), *observed.as_share(part.people), part.people


def decisions(target: Risk, model: str) -> Iterator[tuple]:
    """A threshold that only a few people reach is left out."""
    for years in target.scored_horizons(model):
        status, risk = target.status(model, years), target.risk(model, years)
        highest = np.zeros(target.person.max() + 1)
        np.maximum.at(highest, target.person, risk)
        chosen = (highest[:, None] >= THRESHOLDS).sum(axis=0)
        own, everyone = (stats.decision_curve(status, each, THRESHOLDS) for each in (risk, np.ones(len(risk))))
        for people, *point in zip(chosen, THRESHOLDS, own, everyone, strict=True):
            if not 0 < people < SMALLEST_GROUP:
                yield years, *point
