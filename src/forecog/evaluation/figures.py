"""The points of every figure about the models: curves on fixed grids, and means of bins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.privacy import SMALLEST_GROUP, enough, headcount, merge_bins, quantile_bins
from forecog.evaluation.subgroups import split, stage_groups
from forecog.evaluation.targets import Risk, Score, Sorting, Target
from forecog.stats import Bootstrap
from forecog.tasks import Event

FALSE_RATES = np.linspace(0, 1, 51)
THRESHOLDS = np.arange(1, 41) / 50
MOST_BINS = 10
PEOPLE_A_BIN = 40
MOST_CURVE_STEPS = 30
RISK_GROUPS = ("lowest third", "middle third", "highest third")
IMPAIRMENT_GROUPS = ("least impaired", "middle", "most impaired")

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


def figure_tables(targets: Sequence[Target], models: Sequence[str], bootstrap: Bootstrap) -> dict[str, pd.DataFrame]:
    records: dict[str, list[tuple]] = defaultdict(list)
    for target in targets:
        for place, model in enumerate(model for model in models if model in target.models):
            for table, rows in _tables(target, model, bootstrap, first=place == 0).items():
                records[table] += [(model, *row) for row in rows]
    return {table: pd.DataFrame(records[table], columns=columns) for table, columns in _COLUMNS.items()}


def _tables(target: Target, model: str, bootstrap: Bootstrap, *, first: bool) -> dict[str, Iterator[tuple]]:
    if isinstance(target, Risk):
        return {
            "curves": _curves(target, model, bootstrap) if first else iter(()),
            "calibration": _calibration(target, model, bootstrap),
            "decisions": _decisions(target, model),
            "roc": _risk_roc(target, model),
        }
    if isinstance(target, Sorting):
        return {"roc": _class_roc(target, model), "confusion": _confusion(target, model)}
    assert isinstance(target, Score)
    return {
        "agreement": _agreement(target, model),
        "mean_scores": _mean_scores(target, model),
        "coverage": _coverage(target, model, bootstrap),
    }


def _bins(values: np.ndarray, person: np.ndarray) -> list[np.ndarray]:
    count = int(np.clip(headcount(person) // PEOPLE_A_BIN, 3, MOST_BINS))
    return merge_bins(quantile_bins(values, count), person)


def _curves(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    follow_up = target.held_out.follow_up
    step = next((step for step in (0.25, 0.5, 1) if follow_up <= step * MOST_CURVE_STEPS), 2)
    grid = step * np.arange(follow_up // step + 1)
    third = quantile_bins(target.without_fold_effect(target.ranking(model)[:, 0]), len(RISK_GROUPS))
    groups = [("everyone", "all", np.ones(len(third), dtype=bool))]
    groups += [("risk", name, third == place) for place, name in enumerate(RISK_GROUPS)]
    stages = stage_groups(target.held_out.examples)
    groups += [("stage", name, members[target.start]) for name, members in stages.items() if len(stages) > 1]
    for cause, key in {Event.ENDPOINT: "risk", Event.COMPETING: "competing_risk"}.items():
        if not target.offers(model, key):
            continue
        predicted = np.column_stack([target.read_at(model, key, years) for years in grid])
        for grouping, group, rows in groups if cause == Event.ENDPOINT else groups[:1]:
            time, person = target.time[rows], target.person[rows]
            censoring = stats.Censoring(time, target.event[rows])
            for years, expected in zip(grid, predicted[rows].T, strict=True):
                if (followed := headcount(person[time >= years])) >= SMALLEST_GROUP:
                    observed = bootstrap.estimate(stats.observed_risk(censoring.status(years, cause=cause)), person)
                    yield (
                        grouping,
                        group,
                        cause.name.lower(),
                        years,
                        expected.mean(),
                        *observed.with_interval(),
                        followed,
                    )


def _calibration(target: Risk, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    for years in target.estimable:
        risk = target.risk(model, years)
        for rows in _bins(risk, target.person):
            time, event, person = target.time[rows], target.event[rows], target.person[rows]
            # Unless someone was followed to the horizon, or all had an event, the bin's risk by then is unknown.
            if time.max() >= years or event[time == time.max()].all():
                observed = bootstrap.estimate(stats.observed_risk(stats.Censoring(time, event).status(years)), person)
                yield years, risk[rows].mean(), *observed.with_interval(), headcount(person)


def _decisions(target: Risk, model: str) -> Iterator[tuple]:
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


def _risk_roc(target: Risk, model: str) -> Iterator[tuple]:
    for years in target.estimable:
        status = target.censoring.status(years)
        group = f"by {years:g} year{'' if years == 1 else 's'}"
        yield from _roc(target, (group, years), status.outcome, target.risk(model, years), status.weights)


def _class_roc(target: Sorting, model: str) -> Iterator[tuple]:
    chances = target.chances(model)
    for one in target.common:
        if enough(target.person[target.truth != one]):
            yield from _roc(target, (target.classes[one], np.nan), target.truth == one, chances[:, one], None)


def _roc(
    target: Target, names: tuple[str, float], outcome: np.ndarray, score: np.ndarray, weights: np.ndarray | None
) -> Iterator[tuple]:
    area = stats.auc(outcome, score, weights=weights, strata=target.fold).value
    curve = stats.roc_curve(outcome, score, FALSE_RATES, weights=weights, strata=target.fold)
    if np.isfinite(area):
        yield from ((target.name, *names, *point, area) for point in zip(FALSE_RATES, curve, strict=True))


def _confusion(target: Sorting, model: str) -> Iterator[tuple]:
    chosen, repeats = target.chances(model).argmax(axis=1), len(target.held_out.folds)
    counts = stats.confusion(target.truth, chosen, len(target.classes)) / repeats
    for (true, called), count in np.ndenumerate(counts):
        in_cell = target.person[(target.truth == true) & (chosen == called)]
        if count and (count < SMALLEST_GROUP or not enough(in_cell)):
            count = np.nan
        yield target.name, target.classes[true], target.classes[called], count, count / max(counts[true].sum(), 1)


def _agreement(target: Score, model: str) -> Iterator[tuple]:
    for years, part in [(np.nan, target), *((years, target.at(years)) for years in target.estimable)]:
        forecast = part.forecast(model)
        for rows in _bins(forecast, part.person):
            observed = part.observed[rows]
            yield (
                target.name,
                years,
                forecast[rows].mean(),
                observed.mean(),
                observed.std(ddof=1),
                headcount(part.person[rows]),
            )


def _mean_scores(target: Score, model: str) -> Iterator[tuple]:
    for group, members in stage_groups(target.held_out.examples).items():
        for years in target.estimable:
            part = target.at(years).of_starts(members)
            if enough(part.person):
                yield target.name, group, years, part.forecast(model).mean(), part.observed.mean(), part.people


def _coverage(target: Score, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
    if target.bounds(model) is None:
        return
    parts = [("horizon", f"{years:g}", target.at(years)) for years in target.estimable]
    parts += [
        ("diagnosis", name, target.of_starts(rows)) for name, rows in split(target.held_out.examples, "diagnosis")
    ]
    parts += [("impairment", name, target.of_starts(rows)) for name, rows in _impairment(target)]
    for by, group, part in parts:
        if enough(part.person):
            metrics = part.brief(model)
            held = bootstrap.estimate(metrics[f"{target.name}_coverage"], part.person)
            yield target.name, by, group, *held.with_interval(), metrics[f"{target.name}_width"].value, part.people


def _impairment(target: Score) -> Iterator[tuple[str, np.ndarray]]:
    """Thirds of the score's own value at the start."""
    examples = target.held_out.examples
    latest = examples.starts.known[target.name].to_numpy()
    known, third = ~np.isnan(latest), np.full(len(latest), -1)
    worse = examples.question.measures[target.name].worse
    third[known] = quantile_bins(-latest[known] if worse == "low" else latest[known], 3)
    yield from ((name, third == place) for place, name in enumerate(IMPAIRMENT_GROUPS if worse else RISK_GROUPS))
