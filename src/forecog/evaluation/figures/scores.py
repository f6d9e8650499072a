"""Forecast against observed scores, and the coverage of their intervals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from forecog.evaluation.privacy import headcount, plotted_bins, quantile_bins
from forecog.evaluation.subgroups import split, stage_groups
from forecog.evaluation.targets import Score
from forecog.stats import Bootstrap

IMPAIRMENT_GROUPS = ("least impaired", "middle", "most impaired")
UNDIRECTED_GROUPS = ("lowest", "middle", "highest")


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


def coverage(target: Score, model: str, bootstrap: Bootstrap) -> Iterator[tuple]:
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
