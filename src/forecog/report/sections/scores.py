"""How far forecast scores were from the observed ones, and whether their intervals held."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from forecog.report import wording
from forecog.report.charts import Panel, Scale, Series, curves, key, panel_width, pen
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table, Text
from forecog.report.estimates import Estimates, Target
from forecog.report.sections.horizons import by_horizon, horizon_label, time_scale

_COLUMNS = {"mae": "MAE", "rmse": "RMSE", "correlation": "Correlation", "coverage": "90% coverage"}
_COVERAGE_BY = {"diagnosis": "By diagnosis at the landmark", "impairment": "By the latest score"}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    targets = estimates.of_kind("score")
    if not targets:
        return
    if 0 in content.question.horizons:
        yield Text(
            "Month 0 is no forecast: it is the score at the very visit that the inputs come from, which carry-forward "
            "simply copies. It is shown by horizon, and counts towards no headline figure."
        )
    yield from _errors(content, estimates, targets)
    yield from _agreement(content, estimates, targets)
    caption = (
        "Visits are gathered under the nearest horizon. A person counts at every horizon near which they were seen."
    )
    yield from by_horizon(content, estimates, targets, _COLUMNS, caption)
    yield from _coverage(content, estimates, targets)


def _errors(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Iterator[Figure]:
    points = estimates.rows(metric=[target.metric for target in targets], subgroup=[""]).dropna(subset="horizon")
    featured = content.assessment.agreement.get("model", ())
    models = estimates.drawn(targets[0], featured)
    targets = [target for target in targets if points["metric"].eq(target.metric).any()]
    (x, factor), panels = time_scale(content), []
    for target in targets if models else ():
        series = []
        for place, model in enumerate(models):
            own = points[points["model"].eq(model) & points["metric"].eq(target.metric)]
            interval = (own["low"], own["high"]) if place == 0 else ()
            series.append(Series(factor * own["horizon"], own["value"], pen(place, marker=True), *interval))
        y = Scale(wording.with_unit("Mean absolute error", estimates.unit(target.metric)), (0, None))
        panels.append(curves(series, title=target.label, x=x, y=y, width=panel_width(len(targets))))
    if panels:
        yield Figure(
            "score-errors",
            "Error by horizon",
            "Lower is better. Carrying the last score forward does well over short times, so look at the longer ones. "
            f"Bars are 95% intervals for {models[0]}.",
            panels,
            key({model: pen(place, marker=True) for place, model in enumerate(models)}),
            points.drop(columns="subgroup"),
            _lead_by_horizon(estimates, targets, models[0]),
        )


def _lead_by_horizon(estimates: Estimates, targets: Sequence[Target], model: str) -> str:
    rival = targets[0].comparator
    if rival in ("", model):
        return estimates.beside_comparator(targets[0], targets[0].metric)
    tallies = []
    for target in targets:
        horizons = estimates.horizons(target.name)
        own, other = ([estimates.get(m, target.metric, horizon=years)[0] for years in horizons] for m in (model, rival))
        tallies.append(f"{np.less(own, other).sum()} of {wording.plural(len(horizons), 'horizon')} for {target.label}")
    return f"The error of {model} is below that of {rival} at {wording.listed(tallies)}."


def _agreement(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Iterator[Figure]:
    bins, model = content.assessment.agreement, estimates.leading(targets[0])
    if bins.empty:
        return
    own = bins[bins["model"] == model]
    if content.question.horizons:
        parts = {
            f"{targets[0].label} at {horizon_label(content, years)}": rows for years, rows in own.groupby("horizon")
        }
    else:
        parts = {target.label: own[own["score"].eq(target.name) & own["horizon"].isna()] for target in targets}
    parts = {title: rows for title, rows in parts.items() if len(rows)}
    gaps = (f"{(rows['observed'] - rows['predicted']).abs().max():.2f} for {title}" for title, rows in parts.items())
    if parts:
        yield Figure(
            "predicted-against-observed",
            f"Predicted against observed scores, for {model}",
            "Each point is the mean of a group with similar forecasts, so that no person is plotted. Points should lie "
            "on the diagonal. Bars are one standard deviation of the observed scores: the shorter, the sharper.",
            [_agreement_panel(content, title, rows, panel_width(len(parts))) for title, rows in parts.items()],
            data=bins,
            finding=f"The widest gap between a group's mean forecast and its mean score is {wording.listed(gaps)}.",
        )


def _agreement_panel(content: Content, title: str, bins: pd.DataFrame, width: float) -> Panel:
    low, high = bins["observed"] - bins["sd"], bins["observed"] + bins["sd"]
    values = np.concatenate([low, high, bins["predicted"]])
    margin = 0.05 * np.ptp(values) or 1
    limits = values.min() - margin, values.max() + margin
    series = [Series(bins["predicted"], bins["observed"], pen(0, marker=True, line=False), low, high)]
    unit = content.question.measures[bins["score"].iloc[0]].unit
    x, y = (Scale(wording.with_unit(label, unit), limits) for label in ("Predicted", "Observed"))
    return curves(series, title=title, x=x, y=y, width=width, diagonal=True)


def _coverage(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Iterator[Table]:
    table, model = content.assessment.coverage, estimates.leading(targets[0])
    if table.empty:
        return
    own = table[table["model"].eq(model) & table["by"].isin(_COVERAGE_BY)]
    rows = []
    for (by, group), part in own.groupby(["by", "group"], sort=False):
        cells = {row.score: wording.estimate(row.coverage, row.low, row.high, ".1%") for row in part.itertuples()}
        rows.append(Row([group, *(cells.get(target.name, Cell(wording.DASH)) for target in targets)], _COVERAGE_BY[by]))
    if rows:
        lowest = min(own.itertuples(), key=lambda row: row.coverage)
        labels = {target.name: target.label for target in targets}
        yield Table(
            "coverage",
            f"How often the 90% intervals of {model} held the observed score",
            "Each should be near 90%. Look for a kind of person whose intervals are too narrow.",
            ["Group", *(target.label for target in targets)],
            sorted(rows, key=lambda row: row.group),
            table,
            finding=f"The lowest is {lowest.coverage:.1%}, for {labels[lowest.score]} in the group {lowest.group}.",
        )
