"""How far forecast scores were from the observed ones, and whether their intervals held."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from forecog.report import wording
from forecog.report.charts import (
    Panel,
    Scale,
    Series,
    curves,
    key,
    panel_width,
    pen,
)
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates, Target
from forecog.report.sections.performance import time_scale

_COVERAGE_BY = {"diagnosis": "By diagnosis at the landmark", "impairment": "By the latest score"}


def errors(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Figure | None:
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
    if not panels:
        return None
    leads = [_lead(estimates, each, models[0]) for each in targets if each.comparator not in ("", models[0])]
    return Figure(
        "score-errors",
        "Error by horizon",
        panels=panels,
        key=key({model: pen(place, marker=True) for place, model in enumerate(models)}),
        data=points.drop(columns="subgroup"),
        facts={"model": models[0], "leads": leads},
    )


def _lead(estimates: Estimates, target: Target, model: str) -> dict[str, Any]:
    """At how many horizons the `model` has a smaller error than its comparator."""
    horizons = estimates.horizons(target.name)
    own, other = (
        [estimates.get(each, target.metric, horizon=years)[0] for years in horizons]
        for each in (model, target.comparator)
    )
    return {"label": target.label, "ahead": np.less(own, other).sum(), "horizons": len(horizons)}


def agreement(content: Content, estimates: Estimates, targets: Sequence[Target]) -> Figure | None:
    bins, model = content.assessment.agreement, estimates.leading(targets[0])
    if bins.empty:
        return None
    own = bins[bins["model"] == model]
    if content.question.horizons:
        parts = {
            f"{targets[0].label} at {wording.horizon(content, years)}": rows for years, rows in own.groupby("horizon")
        }
    else:
        parts = {target.label: own[own["score"].eq(target.name) & own["horizon"].isna()] for target in targets}
    parts = {title: rows for title, rows in parts.items() if len(rows)}
    if not parts:
        return None
    return Figure(
        "predicted-against-observed",
        f"Predicted against observed scores, for {model}",
        panels=[_agreement_panel(content, title, rows, panel_width(len(parts))) for title, rows in parts.items()],
        data=bins,
        facts={"gaps": {title: (rows["observed"] - rows["predicted"]).abs().max() for title, rows in parts.items()}},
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


def coverage(estimates: Estimates, targets: Sequence[Target]) -> Table | None:
    table, model = estimates.assessment.coverage, estimates.leading(targets[0])
    if table.empty:
        return None
    own = table[table["model"].eq(model) & table["by"].isin(_COVERAGE_BY)]
    rows = []
    for (by, group), part in own.groupby(["by", "group"], sort=False):
        cells = {row.score: wording.estimate(row.coverage, row.low, row.high, ".1%") for row in part.itertuples()}
        rows.append(Row([group, *(cells.get(target.name, Cell(wording.DASH)) for target in targets)], _COVERAGE_BY[by]))
    if not rows:
        return None
    lowest = min(own.itertuples(), key=lambda row: row.coverage)
    return Table(
        "coverage",
        f"How often the 90% intervals of {model} held the observed score",
        header=["Group", *(target.label for target in targets)],
        rows=sorted(rows, key=lambda row: row.group),
        data=table,
        facts={"lowest": lowest, "score": next(target.label for target in targets if target.name == lowest.score)},
    )
