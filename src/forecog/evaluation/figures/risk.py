"""Risk curves, calibration curves and decision curves."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from forecog import stats
from forecog.evaluation.privacy import SMALLEST_GROUP, enough, headcount, plotted_bins, quantile_bins
from forecog.evaluation.subgroups import stage_groups
from forecog.evaluation.targets import Risk
from forecog.stats import Bootstrap, Status
from forecog.tasks import Event

THRESHOLDS = np.arange(1, 41) / 50
MOST_CURVE_STEPS = 30
RISK_GROUPS = ("lowest third", "middle third", "highest third")


def curves(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    third = quantile_bins(target.without_fold_effect(target.ranking(model)[:, 0]), len(RISK_GROUPS))
    everyone = np.ones(len(third), dtype=bool)
    groups = [("everyone", "all", everyone)]
    groups += [("risk", name, third == place) for place, name in enumerate(RISK_GROUPS)]
    stages = stage_groups(target.held_out.examples)
    groups += [("stage", name, members[target.landmark]) for name, members in stages.items() if len(stages) > 1]
    for grouping, group, rows in groups:
        points = _curve(target, model, rows, Event.ENDPOINT, bootstrap)
        yield from ((grouping, group, "endpoint", *point) for point in points)
    if target.offers(model, "competing_risk"):
        points = _curve(target, model, everyone, Event.COMPETING, bootstrap)
        yield from (("everyone", "all", "competing", *point) for point in points)


def _curve(target: Risk, model: str, rows: np.ndarray, cause: Event, bootstrap: Bootstrap) -> Iterator[tuple]:
    """It ends with the training follow-up, or when too few of these people are left."""
    follow_up, time, person = target.held_out.follow_up, target.time[rows], target.person[rows]
    step = next((step for step in (0.25, 0.5, 1) if follow_up <= step * MOST_CURVE_STEPS), 2)
    censoring = stats.Censoring(time, target.event[rows])
    for years in step * np.arange(follow_up // step + 1):
        if (followed := headcount(person[time >= years])) < SMALLEST_GROUP:
            return
        predicted = target.read_at(model, "risk" if cause == Event.ENDPOINT else "competing_risk", years)[rows]
        observed = bootstrap.estimate(stats.observed_risk(censoring.status(years, cause=cause)), person)
        yield years, predicted.mean(), *observed.with_interval(), followed


def calibration(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    for years in target.estimable:
        risk = target.risk(model, years)
        for rows in plotted_bins(risk, target.person):
            time, event, person = target.time[rows], target.event[rows], target.person[rows]
            # Unless someone was followed to the horizon, or all had an event, the bin's risk by then is unknown.
            if time.max() >= years or event[time == time.max()].all():
                observed = _observed_in_bin(stats.Censoring(time, event).status(years), person, bootstrap)
                yield years, risk[rows].mean(), *observed, headcount(person)


def _observed_in_bin(status: Status, person: np.ndarray, bootstrap: Bootstrap) -> tuple[float, float, float]:
    """Resampling cannot vary a bin with no events, or only events, so it gets the exact binomial interval."""
    seen = status.weights > 0
    bound = 0.025 ** (1 / headcount(person[seen]))
    if not status.outcome.any():
        return 0, 0, 1 - bound
    if status.outcome[seen].all():
        return 1, bound, 1
    return bootstrap.estimate(stats.observed_risk(status), person).with_interval()


def decisions(target: Risk, model: str) -> Iterator[tuple]:
    for years in target.estimable:
        risk = target.risk(model, years)
        own, everyone = (
            stats.net_benefit(target.time, target.event, forecast, horizon=years, thresholds=THRESHOLDS)
            for forecast in (risk, np.ones(len(risk)))
        )
        for threshold, *benefits in zip(THRESHOLDS, own, everyone, strict=True):
            chosen = risk >= threshold
            if not chosen.any() or enough(target.person[chosen]):
                yield years, threshold, *benefits
