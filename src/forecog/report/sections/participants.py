"""Who was studied, who was left out, what became of them, and whether they are enough."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecog.evaluation import (
    Assessment,
)
from forecog.report import wording
from forecog.report.charts import (
    HALF,
    WIDE,
    Panel,
    Scale,
    Series,
    bars,
    curves,
    flow,
    key,
    panel_width,
    pen,
)
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.sections.performance import time_scale
from forecog.tasks.sample_size import CAUTIOUS_STRENGTH, SampleSize

_MOST_ROWS = 120
_CLEAR_DIFFERENCE = 0.001
_SEXES = {"F": "Female", "M": "Male"}
_STRENGTHS = {"Weak": CAUTIOUS_STRENGTH, "Moderate": 0.3, "Strong": 0.5}
"""Values of Nagelkerke's R²."""


class Flow(NamedTuple):
    """The counts that the flow diagram draws and that Methods quotes."""

    cohort: int
    left_out: list[str]
    """A count and its reason, such as "8 with no follow-up"."""
    included: int


def flow_counts(assessment: Assessment) -> Flow:
    table = assessment.flow
    people = table.groupby("step")["people"].sum()
    left_out = [f"{row.people:,} with {row.label}" for row in table[table["step"] == "left out"].itertuples()]
    return Flow(people["cohort"], left_out, people["included"])


def flow_diagram(assessment: Assessment) -> Figure:
    table, counts = assessment.flow, flow_counts(assessment)
    outcomes = [f"{row.label}: {row.people:,}" for row in table[table["step"] == "outcome"].itertuples()]
    panel = flow(
        [f"{counts.cohort:,} people in the table"],
        ["Left out", *counts.left_out] if counts.left_out else ["Nobody was left out"],
        [f"{counts.included:,} included", *outcomes],
    )
    return Figure("participant-flow", "The flow of participants", panels=[panel], data=table, facts={"flow": counts})


def characteristics(assessment: Assessment) -> Table:
    """A paper's Table 1."""
    table = assessment.characteristics
    by_variable: dict[str, dict[str, list[Any]]] = {}
    for cell in table[table["variable"] != "people"].itertuples():
        by_variable.setdefault(cell.variable, {}).setdefault(cell.level, []).append(cell)
    rows = _by_modality([row for levels in by_variable.values() for row in _variable_rows(levels)])

    headings = _group_headings(table)
    compared = len(headings) > 1
    differing = table[table["p_value"] < _CLEAR_DIFFERENCE].sort_values("p_value", kind="stable")["label"].unique()
    return Table(
        "characteristics",
        "Characteristics of the participants",
        header=["Characteristic", *headings, "Missing", *(["p"] if compared else [])],
        rows=rows[:_MOST_ROWS],
        data=table,
        facts={"compared": compared, "differing": differing, "rows": len(rows), "shown": _MOST_ROWS},
    )


def _group_headings(characteristics: pd.DataFrame) -> list[Cell | str]:
    sizes = characteristics[characteristics["variable"] == "people"].itertuples()
    return [
        Cell(wording.capital(row.group), f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{row.people:,.0f}") for row in sizes
    ]


def _variable_rows(levels: Mapping[str, Sequence[Any]]) -> Iterator[Row]:
    """One row for a number or a yes/no column. A category has a heading, and then a row for each level."""
    cells = next(iter(levels.values()))
    overall = cells[0]
    label, group = wording.with_unit(overall.label, overall.unit), wording.modality_label(overall.modality)
    ending = [wording.count(overall.missing), *([wording.p_value(overall.p_value)] if len(cells) > 1 else [])]
    if "" in levels:
        means = (wording.mean_and_sd(x.mean, x.sd, like=overall.mean) if x.people else wording.DASH for x in cells)
        yield Row([f"{label}, mean (SD)", *means, *ending], group)
    elif set(levels) <= {"no", "yes"} and "yes" in levels:
        yield Row([f"{label}, n (%)", *_counts(levels["yes"]), *ending], group)
    else:
        yield Row([f"{label}, n (%)", *[""] * len(cells), *ending], group)
        for level, counts in levels.items():
            name = _SEXES.get(level, level) if overall.variable == "sex" else level
            yield Row([name, *_counts(counts), *[""] * len(ending)], group, indented=True)


def _counts(cells: Sequence[Any]) -> list[str]:
    return [wording.count_and_share(cell.people, cell.share) for cell in cells]


def _by_modality(rows: Sequence[Row]) -> list[Row]:
    order = list(dict.fromkeys(row.group for row in rows))
    return sorted(rows, key=lambda row: order.index(row.group))


def inputs_with_gaps(assessment: Assessment) -> dict[str, list[Any]]:
    """The rows of `Assessment.missingness` for each input that anyone lacks. The first is that of all the people."""
    by_input: dict[str, list[Any]] = {}
    for cell in assessment.missingness.itertuples():
        by_input.setdefault(cell.variable, []).append(cell)
    return {name: cells for name, cells in by_input.items() if cells[0].missing}


def missing_values(assessment: Assessment) -> Table | None:
    if not (lacking := list(inputs_with_gaps(assessment).values())):
        return None
    headings, rows = _group_headings(assessment.characteristics), []
    compared = len(headings) > 1
    for cells in lacking:
        shares = [wording.count_and_share(cell.missing, cell.share) for cell in cells]
        tests = [wording.p_value(cells[0].p_value)] if compared else []
        rows.append(Row([cells[0].label, *shares, *tests], wording.modality_label(cells[0].modality)))
    counted = [cells[0] for cells in lacking if not isnan(cells[0].missing)]
    return Table(
        "missing-values",
        "Missing values",
        header=["Input", *headings, *(["p"] if compared else [])],
        rows=_by_modality(rows)[:_MOST_ROWS],
        data=assessment.missingness,
        facts={
            "lacking": len(lacking),
            "inputs": assessment.missingness["variable"].nunique(),
            "worst": max(counted, key=lambda cell: cell.missing, default=None),
            "rows": len(rows),
            "shown": _MOST_ROWS,
        },
    )


def sample_size(size: SampleSize) -> Table:
    needed = [
        (name, strength, size.people_needed(strength), size.events_needed(strength))
        for name, strength in _STRENGTHS.items()
    ]
    rows = [Row([name, f"{strength:.2f}", f"{people:,}", f"{events:,}"]) for name, strength, people, events in needed]
    rows.append(Row(["This cohort has", "", f"{size.people:,}", f"{size.events:,}"], marked=True))
    data = pd.DataFrame([row[1:] for row in needed], columns=["nagelkerke_r_squared", "people_needed", "events_needed"])
    return Table(
        "sample-size",
        "The people needed to develop a model of the risk",
        header=["If the model is", "Nagelkerke R²", "People", "Events"],
        rows=rows,
        data=data.assign(parameters=size.parameters, people=size.people, events=size.events),
    )


def outcomes(assessment: Assessment) -> Figure | None:
    table = assessment.outcomes
    if not table["people"].gt(0).any():
        return None
    x = Scale("People", (0, 1.05 * table["people"].max()))
    panels = [
        bars(rows.set_index("outcome")["people"], title=wording.capital(str(group)), x=x, width=HALF)
        for group, rows in table.groupby("group", sort=False)
    ]
    facts = {"rows": list(table[table["outcome"] == table["outcome"].iloc[0]].itertuples())}
    return Figure("outcomes", "How follow-up ended, by group at baseline", panels=panels, data=table, facts=facts)


def event_times(content: Content) -> Figure | None:
    table = content.assessment.event_times
    if len(table) < 2:
        return None
    pens, series = {}, []
    for place, (group, rows) in enumerate(table.groupby("group", sort=False)):
        edges = rows[["from_years", "to_years"]].to_numpy().ravel()
        rate = (rows["people"] / (rows["to_years"] - rows["from_years"])).to_numpy().repeat(2)
        pens[str(group)] = pen(place)
        series.append(Series(np.r_[0, edges, edges[-1]], np.r_[0, rate, 0], pen(place)))
    x, y = Scale("Years from baseline", (0, None)), Scale("People a year", (0, None))
    return Figure(
        "conversion-times",
        f"When people were found to have {content.endpoint.label}",
        panels=[curves(series, title="Conversions", x=x, y=y, width=WIDE)],
        key=key(pens) if len(pens) > 1 else None,
        data=table,
        facts={"people": table["people"].sum(), "years": table["to_years"].max()},
    )


def diagnoses(content: Content) -> Figure | None:
    table = content.assessment.groups_over_time
    if table.empty or not table["people"].gt(0).any():
        return None
    shown = table[table["people"] > 0]
    groups = [name for name in table["diagnosis"].unique() if shown["diagnosis"].eq(name).any()]
    drawn = table[table["diagnosis"].isin(groups)].rename(columns={"diagnosis": "group"})
    return Figure(
        "diagnoses-over-time",
        "Diagnoses over time",
        panels=[_lines(content, drawn, groups, "people", "People by diagnosis", "People", WIDE)],
        key=key({group: pen(place, marker=True) for place, group in enumerate(groups)}),
        data=table,
        facts={"last": list(shown[shown["horizon"] == shown["horizon"].max()].itertuples())},
    )


def trajectories(content: Content) -> Figure | None:
    assessments = [each for each in (content.assessment, *content.other_scores.values()) if len(each.trajectories)]
    if not assessments:
        return None
    table = pd.concat([each.trajectories for each in assessments], ignore_index=True)
    measures = {score.name: score for each in assessments for score in each.question.scores}
    groups, scores = list(table["group"].unique()), table.groupby("score", sort=False)
    panels = []
    for name, rows in scores:
        title, label = measures[name].label, wording.with_unit("Mean", measures[name].unit)
        panels.append(_lines(content, rows, groups, "mean", title, label, panel_width(len(scores))))
    quoted = table["score"].iloc[0]
    return Figure(
        "mean-trajectories",
        "Mean observed scores over time",
        panels=panels,
        key=key({group: pen(place, marker=True) for place, group in enumerate(groups)}) if len(groups) > 1 else None,
        data=table,
        facts={"score": measures[quoted].label, "changes": list(_changes(table[table["score"] == quoted]))},
    )


def _changes(means: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for group, rows in means.groupby("group", sort=False):
        spec = wording.three_figures(rows["mean"].iloc[0])
        start, end = (wording.number(mean, spec) for mean in rows["mean"].iloc[[0, -1]])
        yield {"group": group, "start": start, "end": end, "years": rows["horizon"].iloc[-1]}


def _lines(
    content: Content, table: pd.DataFrame, groups: list[str], column: str, title: str, label: str, width: float
) -> Panel:
    x, factor = time_scale(content, first=True)
    series = [
        Series(factor * rows["horizon"], rows[column], pen(groups.index(group), marker=True))
        for group, rows in table.groupby("group", sort=False)
    ]
    return curves(series, title=title, x=x, y=Scale(label, (0 if column == "people" else None, None)), width=width)
