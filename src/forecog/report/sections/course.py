"""What became of the participants, with no model involved."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.report import wording
from forecog.report.charts import HALF, WIDE, Panel, Scale, Series, bars, curves, key, panel_width, pen
from forecog.report.content import Content
from forecog.report.document import Figure
from forecog.report.sections.horizons import horizon_label, time_scale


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
        reached = table[table["outcome"] == table["outcome"].iloc[0]]
        counts = wording.listed(f"{wording.count(row.people)} ({row.group})" for row in reached.itertuples())
        finding = f"The people who {table['outcome'].iloc[0]} number {counts}."
        yield Figure("outcomes", "How follow-up ended, by group at baseline", caption, panels, None, table, finding)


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
        f"When people were found to have {wording.endpoint(content)}",
        "Years are joined until a step holds ten people, and a group with fewer is not drawn.",
        [curves(series, title="Conversions", x=x, y=y, width=WIDE)],
        key(pens) if len(pens) > 1 else None,
        table,
        f"The {table['people'].sum():,} people drawn were found within {wording.when(table['to_years'].max())}.",
    )


def _diagnoses(content: Content) -> Iterator[Figure]:
    table = content.assessment.groups_over_time
    if table.empty or not table["people"].gt(0).any():
        return
    shown = table[table["people"] > 0]
    groups = [name for name in table["diagnosis"].unique() if shown["diagnosis"].eq(name).any()]
    drawn = table[table["diagnosis"].isin(groups)].rename(columns={"diagnosis": "group"})
    last = shown[shown["horizon"] == shown["horizon"].max()]
    counts = wording.listed(f"{wording.count(row.people)} {row.diagnosis}" for row in last.itertuples())
    yield Figure(
        "diagnoses-over-time",
        "Diagnoses over time",
        "People by their diagnosis near each horizon. Counts fall through dropout as well as progression. A gap in a "
        "line is a withheld count, and not zero.",
        [_lines(content, drawn, groups, "people", "People by diagnosis", "People", WIDE)],
        key({group: pen(place, marker=True) for place, group in enumerate(groups)}),
        table,
        f"The last counts that can be shown, at {horizon_label(content, last['horizon'].iloc[0])}, are {counts}.",
    )


def _trajectories(content: Content) -> Iterator[Figure]:
    assessments = [each for each in (content.assessment, *content.other_scores.values()) if len(each.trajectories)]
    if not assessments:
        return
    table = pd.concat([each.trajectories for each in assessments], ignore_index=True)
    measures = {score.name: score for each in assessments for score in each.question.scores}
    groups, scores = list(table["group"].unique()), table.groupby("score", sort=False)
    panels = []
    for name, rows in scores:
        title, label = measures[name].label, wording.with_unit("Mean", measures[name].unit)
        panels.append(_lines(content, rows, groups, "mean", title, label, panel_width(len(scores))))
    yield Figure(
        "mean-trajectories",
        "Mean observed scores over time",
        "Those who decline most tend to leave, which flattens the later part of each line.",
        panels,
        key({group: pen(place, marker=True) for place, group in enumerate(groups)}) if len(groups) > 1 else None,
        table,
        _changes(content, table, measures[table["score"].iloc[0]]),
    )


def _changes(content: Content, table: pd.DataFrame, score: Measure) -> str:
    changes = []
    for group, rows in table[table["score"] == score.name].groupby("group", sort=False):
        first, last = rows["mean"].iloc[[0, -1]]
        spec = wording.three_figures(first)
        who = "" if group == "all" else f" ({group})"
        changes.append(
            f"from {first:{spec}} to {last:{spec}} by {horizon_label(content, rows['horizon'].iloc[-1])}{who}"
        )
    return f"Among those still seen, mean {score.label} goes {wording.listed(changes)}."


def _lines(
    content: Content, table: pd.DataFrame, groups: list[str], column: str, title: str, label: str, width: float
) -> Panel:
    x, factor = time_scale(content, first=True)
    series = [
        Series(factor * rows["horizon"], rows[column], pen(groups.index(group), marker=True))
        for group, rows in table.groupby("group", sort=False)
    ]
    return curves(series, title=title, x=x, y=Scale(label, (0 if column == "people" else None, None)), width=width)
