"""How well the risks rank people, match what happened, and would guide a decision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from forecog.report import wording
from forecog.report.charts import GUIDE, Panel, Pen, Scale, Series, curves, key, panel_width, pen
from forecog.report.content import Content
from forecog.report.document import Block, Figure
from forecog.report.estimates import Estimates, Target
from forecog.report.sections.horizons import by_horizon
from forecog.report.sections.roc import roc_figure

_COLUMNS = {
    "time_auc": "AUC",
    "brier": "Brier",
    "null_brier": "Null Brier",
    "calibration_slope": "Slope",
    "observed_expected": "O/E",
}
_GROUPINGS = {"risk": "By third of forecast risk", "stage": "By group at the landmark"}
_FORECAST, _OBSERVED = (2.5, 1.5), Pen(GUIDE.colour)
_MOST_MODELS = 3
_MILDEST_FIRST = (0, 2, 1)
"""Blue, green, then vermilion."""


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    assessment = content.assessment
    for target in estimates.of_kind("risk"):
        yield from _survival(content, assessment.curves)
        caption = (
            "People are those still followed. Brier should be below the null Brier, and the slope and "
            "observed/expected (O/E) near 1. Distrust horizons with few people."
        )
        yield from by_horizon(content, estimates, [target], _COLUMNS, caption)
        yield from roc_figure(content, estimates, target)
        yield from _calibration(assessment.calibration, estimates, target)
        yield from _decisions(assessment.decisions, estimates, target)


def _survival(content: Content, points: pd.DataFrame) -> Iterator[Figure]:
    if points.empty:
        return
    name, competing = wording.endpoint(content), points["outcome"].eq("competing").any()
    parts = {title: points[points["grouping"] == grouping] for grouping, title in _GROUPINGS.items()}
    parts = {title: part for title, part in parts.items() if part["group"].nunique() > 1}
    if competing or len(parts) < 2:
        labels = {"endpoint": name if competing else "everyone", "competing": content.endpoint.competing_label}
        parts["Everyone"] = points[points["grouping"] == "everyone"].assign(group=points["outcome"].map(labels))
    width = panel_width(min(len(parts), 2))
    # One minus a risk is survival only when nothing competes with the event.
    competing |= content.question.competing
    yield Figure(
        "survival-curves",
        f"{'Cumulative risk of' if competing else 'Survival free of'} {name}",
        f"Solid lines are what happened ({'Aalen-Johansen' if competing else 'Kaplan-Meier'}), with 95% bands. Dashed "
        f"lines are the mean forecast of {points['model'].iloc[0]}. Look for groups that lie far apart, each close to "
        "its dashed line. A curve ends where fewer than ten people remain.",
        [_survival_panel(title, part, width, competing=competing) for title, part in parts.items()],
        key({"observed": _OBSERVED, "forecast": replace(_OBSERVED, dashes=_FORECAST)}),
        points,
    )


def _survival_panel(title: str, points: pd.DataFrame, width: float, *, competing: bool) -> Panel:
    columns = ["predicted", "observed", "low", "high"]
    points = points if competing else points.assign(**{column: 1 - points[column] for column in columns})
    series = []
    for place, (group, rows) in enumerate(points.groupby("group", sort=False)):
        own = pen(_MILDEST_FIRST[place] if points["group"].nunique() == 3 else place, marker=True, line=False)
        years, marked = rows["years"], rows.iloc[-1 : 0 : -max(1, len(rows) // 3)]
        series += [
            Series(years, rows["observed"], Pen(own.colour), rows["low"], rows["high"], label=str(group)),
            Series(years, rows["predicted"], Pen(own.colour, _FORECAST, width=1.1)),
            Series([*marked["years"], *marked["years"]], [*marked["observed"], *marked["predicted"]], own),
        ]
    y = Scale("Cumulative risk", (0, None), percent=True) if competing else Scale("Survival", (0, 1.01), True)
    return curves(
        series,
        title=title,
        x=Scale("Years from the landmark", (0, 1.03 * points["years"].max() or 1)),
        y=y,
        width=width,
    )


def _calibration(bins: pd.DataFrame, estimates: Estimates, target: Target) -> Iterator[Figure]:
    if bins.empty:
        return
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
    yield Figure(
        "calibration",
        "Calibration by horizon",
        "Each point is a group of people with similar forecasts. Points should lie on the diagonal: above it, the "
        f"forecast was too low. Bars are 95% intervals for {models[0]}.",
        panels,
        key({model: pen(place, marker=True) for place, model in enumerate(models)}),
        bins,
    )


def _decisions(points: pd.DataFrame, estimates: Estimates, target: Target) -> Iterator[Figure]:
    if points.empty:
        return
    models = estimates.drawn(target, points["model"])[:_MOST_MODELS]
    pens = {model: pen(place) for place, model in enumerate(models)}
    rules = {"act on everyone": Pen(GUIDE.colour, width=0.9), "act on no one": GUIDE}
    horizons, panels = points[points["model"].isin(models)].groupby("horizon"), []
    for years, rows in horizons:
        benefit = rows.pivot(index="threshold", columns="model", values="net_benefit").reindex(columns=models)
        benefit["act on everyone"] = rows.groupby("threshold")["act_on_all"].first()
        benefit = _with_gaps(benefit).assign(**{"act on no one": 0.0})
        series = [Series(benefit.index, 100 * benefit[name], each) for name, each in (pens | rules).items()]
        top = 110 * max(benefit.max().max(), 0.005)
        x, y = Scale("Risk threshold", (0, benefit.index.max()), True), Scale("Net benefit per 100", (-0.15 * top, top))
        panels.append(curves(series, title=f"By {wording.when(years)}", x=x, y=y, width=panel_width(len(horizons))))
    yield Figure(
        "decision-curves",
        "Decision curves",
        "Suppose that you act on (say, enrol) everyone whose risk passes a threshold. Net benefit counts the true "
        "cases found, less the false alarms weighted by that threshold's odds, allowing for censoring. A model helps "
        "where its curve lies above both grey lines. A gap is where it would pick under ten people.",
        panels,
        key(pens | rules),
        points,
    )


def _with_gaps(benefit: pd.DataFrame) -> pd.DataFrame:
    """A blank row wherever thresholds were withheld, so that no line is drawn across them."""
    steps = benefit.index.to_series().diff()
    gaps = (steps.index - steps / 2)[steps > 1.5 * steps.min()]
    return benefit.reindex(sorted([*benefit.index, *gaps]))
