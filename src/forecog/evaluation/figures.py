"""The points of every figure about the models: curves on fixed grids, and means of bins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.privacy import SMALLEST_GROUP, enough, plotted_bins, quantile_bins, shown_together
from forecog.evaluation.subgroups import split, stage_groups
from forecog.evaluation.targets import Categorical, Risk, Score, Target
from forecog.stats import Bootstrap, headcount
from forecog.tasks import Event

_COLUMNS = {
    "curves": ["model", "grouping", "group", "outcome", "years", "predicted", "observed", "low", "high", "people"],
    "calibration": ["model", "horizon", "predicted", "observed", "low", "high", "people"],
    "decisions": ["model", "horizon", "threshold", "net_benefit", "act_on_all"],
    "roc": ["model", "target", "group", "horizon", "false_rate", "sensitivity", "auc"],
    "confusion": ["model", "target", "observed", "predicted", "count", "share"],
    "agreement": ["model", "score", "horizon", "predicted", "observed", "sd", "people"],
    "mean_scores": ["model", "score", "group", "horizon", "predicted", "observed", "people"],
    "coverage": ["model", "score", "by", "group", "coverage", "low", "high", "width", "people"],
}

THRESHOLDS = np.arange(1, 41) / 50
RISK_GROUPS = ("lowest third", "middle third", "highest third")

FALSE_RATES = np.linspace(0, 1, 51)

IMPAIRMENT_GROUPS = ("least impaired", "middle", "most impaired")
UNDIRECTED_GROUPS = ("lowest", "middle", "highest")


def figure_tables(targets: Sequence[Target], models: Sequence[str], bootstrap: Bootstrap) -> dict[str, pd.DataFrame]:
    records: dict[str, list[tuple]] = defaultdict(list)
    for target in targets:
        for place, model in enumerate(model for model in models if model in target.models):
            own = target.forecast_by(model)
            if not enough(own.person):
                continue
            for table, rows in _tables(own, model, bootstrap, first=place == 0).items():
                records[table] += [(model, *row) for row in rows]
    return {table: pd.DataFrame(records[table], columns=columns) for table, columns in _COLUMNS.items()}


def _tables(target: Target, model: str, bootstrap: Bootstrap, *, first: bool) -> dict[str, Iterator[tuple]]:
    if isinstance(target, Risk):
        return {
            "curves": risk_curves(target, model, bootstrap) if first else iter(()),
            "calibration": calibration_bins(target, model, bootstrap),
            "decisions": decision_curves(target, model),
            "roc": risk_roc(target, model),
        }
    if isinstance(target, Categorical):
        return {"roc": class_roc(target, model), "confusion": confusion(target, model)}
    assert isinstance(target, Score)
    return {
        "agreement": agreement(target, model),
        "mean_scores": mean_scores(target, model),
        "coverage": coverage_by_group(target, model, bootstrap),
    }


def risk_curves(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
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


def calibration_bins(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    for years in target.scored_horizons(model):
        for rows in plotted_bins(target.risk(model, years), target.person):
            part = target.take(rows)
            last = part.time.max()
            # Unless someone was followed to the horizon, or all had an event, the bin's risk by then is unknown.
            if last >= years or part.event[part.time == last].all():
                observed = bootstrap.estimate(stats.observed_risk(part.status(model, years)), part.person)
                yield years, part.risk(model, years).mean(), *observed.as_share(part.people), part.people


def decision_curves(target: Risk, model: str) -> Iterator[tuple]:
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


def risk_roc(target: Risk, model: str) -> Iterator[tuple]:
    for years in target.scored_horizons(model):
        status, risk = target.status(model, years), target.risk(model, years)
        area = stats.time_auc(status, risk, strata=target.fold).value
        curve = stats.roc_curve(status.outcome, risk, FALSE_RATES, weights=status.weights, strata=target.fold)
        yield from _points(target, f"by {years:g} year{'' if years == 1 else 's'}", years, curve, area)


def class_roc(target: Categorical, model: str) -> Iterator[tuple]:
    for one in target.common:
        member, rank = target.truth == one, target.ranks(model)[:, one]
        if enough(target.person[~member]):
            area = stats.auc(member, rank, strata=target.fold).value
            curve = stats.roc_curve(member, rank, FALSE_RATES, strata=target.fold)
            yield from _points(target, target.classes[one], np.nan, curve, area)


def _points(target: Target, group: str, years: float, curve: np.ndarray, area: float) -> Iterator[tuple]:
    if np.isfinite(area):
        yield from ((target.name, group, years, *point, area) for point in zip(FALSE_RATES, curve, strict=True))


def confusion(target: Categorical, model: str) -> Iterator[tuple]:
    chosen, repeats = target.likeliest(model), len(target.held_out.folds)
    counts = stats.confusion(target.truth, chosen, len(target.classes)) / repeats
    for true, (observed, row) in enumerate(zip(target.classes, counts, strict=True)):
        cells = [target.person[(target.truth == true) & (chosen == other)] for other in range(len(row))]
        few = np.array([len(person) > 0 and not enough(person) for person in cells])
        for predicted, count in zip(target.classes, shown_together(row, also=few), strict=True):
            yield target.name, observed, predicted, count, count / max(row.sum(), 1)


def agreement(target: Score, model: str) -> Iterator[tuple]:
    for years, part in [(np.nan, target), *((years, target.at(years)) for years in target.estimable)]:
        forecast = part.forecast(model)
        for rows in plotted_bins(forecast, part.person):
            observed, people = part.observed[rows], headcount(part.person[rows])
            yield target.name, years, forecast[rows].mean(), observed.mean(), observed.std(ddof=1), people


def mean_scores(target: Score, model: str) -> Iterator[tuple]:
    for group, members in stage_groups(target.held_out.examples).items():
        for years in target.estimable:
            part = target.at(years).of_landmarks(members)
            if not part.shortfall:
                yield target.name, group, years, part.forecast(model).mean(), part.observed.mean(), part.people


def coverage_by_group(target: Score, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    if target.bounds(model) is None:
        return
    parts = [("horizon", f"{years:g}", target.at(years)) for years in target.estimable]
    diagnoses = split(target.held_out.examples, "diagnosis")
    parts += [("diagnosis", name, target.of_landmarks(rows)) for name, rows in diagnoses.items()]
    parts += [("impairment", name, target.of_landmarks(rows)) for name, rows in _impairment(target)]
    for by, group, part in parts:
        if not part.shortfall:
            metrics = part.subgroup_metrics(model)
            held = bootstrap.estimate(metrics[f"{target.name}_coverage"], part.person)
            yield target.name, by, group, *held.with_interval(), metrics[f"{target.name}_width"].value, part.people


def _impairment(target: Score) -> Iterator[tuple[str, np.ndarray]]:
    """Thirds of the score's own value at the landmark."""
    examples = target.held_out.examples
    latest = examples.landmarks.known[target.name].to_numpy()
    known, third = ~np.isnan(latest), np.full(len(latest), -1)
    worse = examples.question.measures[target.name].worse
    third[known] = quantile_bins(-latest[known] if worse == "low" else latest[known], 3)
    yield from ((name, third == place) for place, name in enumerate(IMPAIRMENT_GROUPS if worse else UNDIRECTED_GROUPS))
