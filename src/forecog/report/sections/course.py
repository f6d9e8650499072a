"""What became of the participants, with no model involved."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecog.report import wording
from forecog.report.charts import HALF, WIDE, Panel, Scale, Series, bars, curves, key, panel_width, pen
from forecog.report.content import Content
from forecog.report.document import Figure
from forecog.report.sections.horizons import time_scale


def course(content: Content) -> Iterator[Figure]:
    if content.task.shows_conversions:
        yield from _outcomes(content)
        yield from _event_times(content)
    else:
        yield from _diagnoses(content)
        yield from _trajectories(content)


def _outcomes(content: Content) -> Iterator[Figure]:
    table = content.assessment.outcomes
    if table["people"].gt(0).any():
        x = Scale("People", (0, 1.05 * table["people"].max()))
        panels = [
            bars(rows.set_index("outcome")["people"], title=wording.capital(str(group)), x=x, width=HALF)
            for group, rows in table.groupby("group", sort=False)
        ]
        caption = "A group with few events gives a model little to learn from, and its results wide intervals."
        yield Figure("outcomes", "How follow-up ended, by group at baseline", caption, panels, data=table)


def _event_times(content: Content) -> Iterator[Figure]:
    table = content.assessment.event_times
    if len(table) < 2:
        return
    pens, series = {}, []
    for place, (group, rows) in enumerate(table.groupby("group", sort=False)):
        edges = rows[["from_years", "to_years"]].to_numpy().ravel()
        rate = (rows["people"] / (rows["to_years"] - rows["from_years"])).to_numpy().repeat(2)
        pens[str(group)] = pen(place)
        series.append(Series(np.r_[0, edges, edges[-1]], np.r_[0, rate, 0], pen(place)))
    x, y = Scale("Years from baseline", (0, None)), Scale("People a year", (0, None))
    yield Figure(
        "conversion-times",
        f"When people reached {wording.endpoint(content)}",
        "Years are joined until a step holds ten people. Forecasts are least sure where the steps are low.",
        [curves(series, title="Conversions", x=x, y=y, width=WIDE)],
        key(pens) if len(pens) > 1 else None,
        table,
    )


def _diagnoses(content: Content) -> Iterator[Figure]:
    table = content.assessment.groups_over_time
    if table.empty or not table["people"].gt(0).any():
        return
    groups = list(table["diagnosis"].unique())
    yield Figure(
        "diagnoses-over-time",
        "Diagnoses over time",
        "People seen near each horizon, from their first landmark. Counts fall through dropout and progression, so "
        "look at how many remain at the longest horizons. Withheld counts are not drawn.",
        [
            _lines(
                content, table.rename(columns={"diagnosis": "group"}), groups, "people", "People seen", "People", WIDE
            )
        ],
        key({group: pen(place, marker=True) for place, group in enumerate(groups)}),
        table,
    )


def _trajectories(content: Content) -> Iterator[Figure]:
    assessments = [each for each in (content.assessment, *content.other_scores.values()) if len(each.trajectories)]
    if not assessments:
        return
    table = pd.concat([each.trajectories for each in assessments], ignore_index=True)
    labels = {
        score.name: wording.with_unit(score.label, score.unit) for each in assessments for score in each.question.scores
    }
    groups, scores = list(table["group"].unique()), table.groupby("score", sort=False)
    yield Figure(
        "mean-trajectories",
        "Mean observed scores over time",
        "These are the changes that a model has to foresee. Those who decline most tend to leave, which flattens the "
        "later part of each line.",
        [
            _lines(content, rows, groups, "mean", labels[score], "Mean", panel_width(len(scores)))
            for score, rows in scores
        ],
        key({group: pen(place, marker=True) for place, group in enumerate(groups)}) if len(groups) > 1 else None,
        table,
    )


def _lines(
    content: Content, table: pd.DataFrame, groups: list[str], column: str, title: str, label: str, width: float
) -> Panel:
    x, factor = time_scale(content)
    series = [
        Series(factor * rows["horizon"], rows[column], pen(groups.index(group), marker=True))
        for group, rows in table.groupby("group", sort=False)
    ]
    return curves(series, title=title, x=x, y=Scale(label, (0 if column == "people" else None, None)), width=width)
