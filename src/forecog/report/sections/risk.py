"""How well the risks match what happened, and what acting on them would do."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from math import isnan

import numpy as np
import pandas as pd

from forecog.evaluation.subgroups import HISTORY
from forecog.report import wording
from forecog.report.charts import (
    GUIDE,
    Panel,
    Pen,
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

_GROUPINGS = {"risk": "By third of forecast risk", "stage": "By group at the start"}
_FORECAST, _OBSERVED = (2.5, 1.5), Pen(GUIDE.colour)
_MOST_MODELS = 3
_MILDEST_FIRST = (0, 2, 1)
"""Blue, green, then vermilion."""
_QUOTED_YEARS = 10
_AT_THRESHOLDS = {
    "share_above": "At or above it",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "share_between": "Between it and the next",
}


def by_years_of_history(estimates: Estimates) -> dict[str, Cell]:
    """The first model's observed/expected, by how long people had been followed at the landmark."""
    model, metric = estimates.first, "observed_expected"
    return {
        row.group: estimates.cell(model, metric, row.subgroup)
        for row in estimates.assessment.subgroups.itertuples()
        if (row.target, row.variable) == ("risk", HISTORY) and estimates.has(model, metric, row.subgroup)
    }


def survival(content: Content) -> Figure | None:
    if (points := content.assessment.curves).empty:
        return None
    name, origin = content.endpoint.label, wording.origin(content, first=True)
    # One minus a risk is survival only when nothing competes with the event.
    competing = content.question.competing
    everyone = points[points["grouping"] == "everyone"]
    labels = {"endpoint": name if competing else "everyone", "competing": content.endpoint.competing_label}
    parts = {title: points[points["grouping"] == grouping] for grouping, title in _GROUPINGS.items()}
    parts = {title: part for title, part in parts.items() if part["group"].nunique() > 1}
    parts = {"The whole cohort": everyone.assign(group=everyone["outcome"].map(labels))} | parts
    width = panel_width(min(len(parts), 2))
    cohort_curve = everyone[everyone["outcome"] == "endpoint"].itertuples()
    quoted = min(cohort_curve, key=lambda row: (row.years % 1 > 0 or not row.years, abs(row.years - _QUOTED_YEARS)))
    return Figure(
        "survival-curves",
        f"{'Cumulative risk of' if competing else 'Survival free of'} {name}",
        panels=[_survival_panel(title, part, origin, width, competing=competing) for title, part in parts.items()],
        key=key({"observed": _OBSERVED, "forecast": replace(_OBSERVED, dashes=_FORECAST)}),
        data=points,
        facts={"row": quoted},
    )


def _survival_panel(title: str, points: pd.DataFrame, origin: str, width: float, *, competing: bool) -> Panel:
    columns = ["predicted", "observed", "low", "high"]
    points = points if competing else points.assign(**{column: 1 - points[column] for column in columns})
    series = []
    for place, (group, rows) in enumerate(points.groupby("group", sort=False)):
        own = pen(_MILDEST_FIRST[place] if points["group"].nunique() == 3 else place, marker=True, line=False)
        years, band = rows["years"], (rows["low"], rows["high"])
        series += [
            Series(years, rows["observed"], Pen(own.colour), *band, label=str(group), symbol=own.marker),
            Series(years, rows["predicted"], Pen(own.colour, _FORECAST, width=1.1), symbol=own.marker),
        ]
    y = Scale("Cumulative risk", (0, None), percent=True) if competing else Scale("Survival", (0, 1.01), True)
    x = Scale(f"Years from {origin}", (0, 1.03 * points["years"].max()))
    return curves(series, title=title, x=x, y=y, width=width)


def calibration(content: Content, estimates: Estimates, target: Target) -> Figure | None:
    if (bins := content.assessment.calibration).empty:
        return None
    models = estimates.drawn(target, bins["model"])[:_MOST_MODELS]
    horizons, panels = bins[bins["model"].isin(models)].groupby("horizon"), []
    for years, rows in horizons:
        series = []
        for place, model in enumerate(models):
            own = rows[rows["model"] == model]
            interval = (own["low"], own["high"]) if place == 0 else ()
            series.append(
                Series(own["predicted"], own["observed"], replace(pen(place, marker=True), width=0.9), *interval)
            )
        top = min(1.02, 1.08 * max(rows[["predicted", "observed", "high"]].max().max(), 0.01))
        x, y = (Scale(label, (-0.02 * top, top), percent=True) for label in ("Forecast risk", "Observed risk"))
        panels.append(
            curves(series, title=f"By {wording.when(years)}", x=x, y=y, width=panel_width(len(horizons)), diagonal=True)
        )

    main = _at_main_horizon(content, bins, models[0])
    return Figure(
        "calibration",
        "Calibration by horizon",
        panels=panels,
        key=key({model: pen(place, marker=True) for place, model in enumerate(models)}),
        data=bins,
        facts={
            "groups": len(main),
            "inside": main["predicted"].between(main["low"], main["high"]).sum(),
            "worst": max(main.itertuples(), key=lambda row: abs(row.observed - row.predicted)),
        },
    )


def _at_main_horizon(content: Content, table: pd.DataFrame, model: str) -> pd.DataFrame:
    own = table[table["model"] == model]
    distance = (own["horizon"] - (content.assessment.main_horizon or 0)).abs()
    return own[distance == distance.min()]


def thresholds(content: Content) -> Table | None:
    if (table := content.assessment.thresholds).empty:
        return None
    main = _at_main_horizon(content, table, table["model"].iloc[0])
    columns = [name for name in _AT_THRESHOLDS if name != "share_between" or main[name].notna().any()]
    rows = []
    for row in main.to_dict("records"):
        cells = [wording.estimate(row[name], row[f"{name}_low"], row[f"{name}_high"], ".1%") for name in columns]
        withheld = [wording.WITHHELD] * len(columns) if isnan(row["share_above"]) else None
        rows.append(Row([wording.percent(row["threshold"]), *(withheld or cells)]))

    shown = list(main.dropna(subset="share_above").itertuples())
    dividing = [row for row in shown if 0 < row.share_above < 1]
    return Table(
        "thresholds",
        f"Acting on the risk that {table['model'].iloc[0]} gives by {wording.when(main['horizon'].iloc[0])}",
        header=["Threshold", *(_AT_THRESHOLDS[name] for name in columns)],
        rows=rows,
        data=table,
        facts={
            "example": dividing[len(dividing) // 2] if dividing else None,
            "between": [(lower, upper.threshold) for lower, upper in pairwise(shown)],
            "withheld": len(shown) < len(main),
        },
    )


def decisions(content: Content, estimates: Estimates, target: Target) -> Figure | None:
    if (points := content.assessment.decisions).empty:
        return None
    models = estimates.drawn(target, points["model"])[:_MOST_MODELS]
    pens = {model: pen(place) for place, model in enumerate(models)}
    rules = {"act on everyone": Pen(GUIDE.colour, width=0.9), "act on no one": GUIDE}
    horizons, panels = points[points["model"].isin(models)].groupby("horizon"), []
    grid = _every_threshold(points["threshold"].unique())
    for years, rows in horizons:
        benefits = {name: np.full(len(grid), np.nan) for name in pens | rules}
        for row in rows.itertuples():
            place = np.abs(grid - row.threshold).argmin()
            benefits[row.model][place], benefits["act on everyone"][place] = row.net_benefit, row.act_on_all
        benefits["act on no one"][:] = 0
        series = [Series(grid, 100 * benefits[name], each) for name, each in (pens | rules).items()]
        top = 110 * max(np.nanmax(list(benefits.values())), 0.005)
        x = Scale("Risk threshold", (0, rows["threshold"].max()), percent=True)
        y = Scale("Net cases found per 100", (-0.15 * top, top))
        panels.append(curves(series, title=f"By {wording.when(years)}", x=x, y=y, width=panel_width(len(horizons))))

    main = _at_main_horizon(content, points, models[0])
    helpful = list(main.loc[main["net_benefit"] > main["act_on_all"].clip(lower=0), "threshold"])
    facts = {"model": models[0], "horizon": main["horizon"].iloc[0], "thresholds": len(main), "helpful": helpful}
    return Figure("decision-curves", "Decision curves", panels=panels, key=key(pens | rules), data=points, facts=facts)


def _every_threshold(shown: np.ndarray) -> np.ndarray:
    """With those that were withheld, so that no line is drawn across them."""
    shown = np.sort(shown)
    step = np.diff(shown).min(initial=1)
    return np.arange(shown[0], shown[-1] + step / 2, step)
