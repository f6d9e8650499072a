"""How well the risks rank people, match what happened, and would guide a decision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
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
_GROUPINGS = {"risk": "By third of forecast risk", "stage": "By group at the start"}
_FORECAST, _OBSERVED = (2.5, 1.5), Pen(GUIDE.colour)
_MOST_MODELS = 3
_MILDEST_FIRST = (0, 2, 1)
"""Blue, green, then vermilion."""


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    assessment = content.assessment
    for target in estimates.of_kind("risk"):
        yield from _survival(content, assessment.curves)
        caption = (
            f"People are those followed this long after {'baseline' if content.task.baseline_only else 'a landmark'}. "
            "Brier should be below the null Brier, and the slope and observed/expected (O/E) near 1."
        )
        yield from by_horizon(content, estimates, [target], _COLUMNS, caption)
        yield from roc_figure(content, estimates, target)
        yield from _calibration(content, estimates, target)
        yield from _decisions(content, estimates, target)


def _survival(content: Content, points: pd.DataFrame) -> Iterator[Figure]:
    if points.empty:
        return
    name, model, origin = wording.endpoint(content), points["model"].iloc[0], wording.origin(content, first=True)
    # One minus a risk is survival only when nothing competes with the event.
    competing = content.question.competing
    everyone = points[points["grouping"] == "everyone"]
    labels = {"endpoint": name if competing else "everyone", "competing": content.endpoint.competing_label}
    parts = {title: points[points["grouping"] == grouping] for grouping, title in _GROUPINGS.items()}
    parts = {title: part for title, part in parts.items() if part["group"].nunique() > 1}
    parts = {"The whole cohort": everyone.assign(group=everyone["outcome"].map(labels))} | parts
    width = panel_width(min(len(parts), 2))
    yield Figure(
        "survival-curves",
        f"{'Cumulative risk of' if competing else 'Survival free of'} {name}",
        f"Each person counts once, from {origin}. Solid lines are what happened, as estimated by "
        f"{content.assessment.estimator}, with 95% bands. Dashed lines are the mean forecast of {model}. A curve ends "
        "where under ten people remain.",
        [_survival_panel(title, part, origin, width, competing=competing) for title, part in parts.items()],
        key({"observed": _OBSERVED, "forecast": replace(_OBSERVED, dashes=_FORECAST)}),
        points,
        _cohort_risk(content, everyone[everyone["outcome"] == "endpoint"]),
    )


def _cohort_risk(content: Content, curve: pd.DataFrame) -> str:
    """At ten years, or the last whole year before."""
    row = min(curve.itertuples(), key=lambda row: (row.years % 1 > 0 or not row.years, abs(row.years - 10)))
    risk = wording.estimate(row.observed, row.low, row.high, ".0%")
    interval = f" ({risk.detail})" if risk.detail else ""
    rest = "" if content.question.competing else f", so {1 - row.observed:.0%} were free of it"
    return (
        f"By {wording.when(row.years)}, the cohort's risk of {wording.endpoint(content)} was {risk.text}{interval}"
        f"{rest}. The mean forecast risk was {row.predicted:.0%}."
    )


def _survival_panel(title: str, points: pd.DataFrame, origin: str, width: float, *, competing: bool) -> Panel:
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
    x = Scale(f"Years from {origin}", (0, 1.03 * points["years"].max()))
    return curves(series, title=title, x=x, y=y, width=width)


def _calibration(content: Content, estimates: Estimates, target: Target) -> Iterator[Figure]:
    if (bins := content.assessment.calibration).empty:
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
        f"Each point is a group of {wording.cases(content)} with similar forecasts. Points should lie on the diagonal: "
        f"above it, the forecast was too low. Bars are 95% intervals for {models[0]}.",
        panels,
        key({model: pen(place, marker=True) for place, model in enumerate(models)}),
        bins,
        _largest_gap(_at_main_horizon(content, bins, models[0])),
    )


def _at_main_horizon(content: Content, table: pd.DataFrame, model: str) -> pd.DataFrame:
    own = table[table["model"] == model]
    distance = (own["horizon"] - (content.assessment.main_horizon or 0)).abs()
    return own[distance == distance.min()]


def _largest_gap(bins: pd.DataFrame) -> str:
    worst = max(bins.itertuples(), key=lambda row: abs(row.observed - row.predicted))
    inside = bins["predicted"].between(bins["low"], bins["high"]).sum()
    return (
        f"By {wording.when(worst.horizon)}, {inside} of {len(bins)} groups had a forecast within the interval of their "
        f"observed risk. The widest gap was {worst.predicted:.0%} forecast against {worst.observed:.0%} observed."
    )


def _decisions(content: Content, estimates: Estimates, target: Target) -> Iterator[Figure]:
    if (points := content.assessment.decisions).empty:
        return
    models = estimates.drawn(target, points["model"])[:_MOST_MODELS]
    pens = {model: pen(place) for place, model in enumerate(models)}
    rules = {"act on everyone": Pen(GUIDE.colour, width=0.9), "act on no one": GUIDE}
    horizons, panels = points[points["model"].isin(models)].groupby("horizon"), []
    thresholds = _every_threshold(points["threshold"].unique())
    for years, rows in horizons:
        benefits = {name: np.full(len(thresholds), np.nan) for name in pens | rules}
        for row in rows.itertuples():
            place = np.abs(thresholds - row.threshold).argmin()
            benefits[row.model][place], benefits["act on everyone"][place] = row.net_benefit, row.act_on_all
        benefits["act on no one"][:] = 0
        series = [Series(thresholds, 100 * benefits[name], each) for name, each in (pens | rules).items()]
        top = 110 * max(np.nanmax(list(benefits.values())), 0.005)
        x = Scale("Risk threshold", (0, rows["threshold"].max()), percent=True)
        y = Scale("Net cases found per 100", (-0.15 * top, top))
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
        _where_it_helps(_at_main_horizon(content, points, models[0])),
    )


def _every_threshold(shown: np.ndarray) -> np.ndarray:
    """With those that were withheld, so that no line is drawn across them."""
    shown = np.sort(shown)
    step = np.diff(shown).min(initial=1)
    return np.arange(shown[0], shown[-1] + step / 2, step)


def _where_it_helps(points: pd.DataFrame) -> str:
    model, years = points["model"].iloc[0], wording.when(points["horizon"].iloc[0])
    helps = points.loc[points["net_benefit"] > points["act_on_all"].clip(lower=0), "threshold"]
    span = f", between {helps.min():.0%} and {helps.max():.0%}" if len(helps) > 1 else ""
    return f"By {years}, {model} does better than both simple rules at {len(helps)} of {len(points)} thresholds{span}."
