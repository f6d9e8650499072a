"""Who was studied, who was left out, and what was missing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.charts import flow
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table, Text
from forecog.report.estimates import Estimates
from forecog.report.sections.course import course

_MOST_ROWS = 120


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    assessment = content.assessment
    if assessment.flow.empty:
        return
    yield _flow(assessment.flow)
    yield _characteristics(assessment.characteristics)
    yield from _missingness(assessment.missingness)
    yield from course(content)


def _flow(table: pd.DataFrame) -> Figure:
    def lines(step: str, form: str) -> list[str]:
        rows = table[table["step"] == step].itertuples()
        return [form.format(people=wording.count(row.people), label=row.label) for row in rows]

    left_out = lines("left out", "{people} with {label}")
    panel = flow(
        lines("cohort", "{people} people {label}"),
        ["Left out", *(line.replace("with outside", "outside") for line in left_out)]
        if left_out
        else ["Nobody was left out"],
        lines("included", "{people} {label}") + lines("outcome", "{label}: {people}"),
    )
    caption = "Each person left out is counted once, under the first rule that they failed. Check that few were lost."
    return Figure("participant-flow", "The flow of participants", caption, [panel], data=table)


def _header(groups: list[str]) -> list[str]:
    return ["Measure", *(wording.capital(group) for group in groups), "p"]


def _characteristics(table: pd.DataFrame) -> Table:
    groups, rows = list(table["group"].unique()), []
    by_line: dict[tuple[str, str], list[Any]] = {}
    for row in table.itertuples():
        by_line.setdefault((row.variable, row.level), []).append(row)
    previous = ""
    for (variable, level), cells in by_line.items():
        first = cells[0]
        name = f"{first.label}: {level}" if level else wording.with_unit(first.label, first.unit)
        p = "" if variable in (previous, "people") else wording.p_value(first.p_value)
        rows.append(Row([name, *(_characteristic(cell, first.mean) for cell in cells), p], marked=variable == "people"))
        previous = variable
    caption = (
        "At each person's first visit that counts: mean ± SD, or people and their share of those recorded. The p "
        "compares the groups (Welch's ANOVA, or chi-squared) and is not adjusted. Look for groups that differ in more "
        f"than the disease. Figures on under ten people are withheld, and so are counts that would reveal them. "
        f"For the same reason, All leaves out a withheld group of so few.{_cut(rows)}"
    )
    return Table("characteristics", "Characteristics", caption, _header(groups), rows[:_MOST_ROWS], table)


def _characteristic(row: Any, overall_mean: float) -> str:
    if row.variable == "people":
        return wording.count(row.people)
    if row.level:
        return _counted(row.people, row.share)
    return wording.mean_and_sd(row.mean, row.sd, like=overall_mean) if row.people else wording.DASH


def _counted(people: float, share: float) -> str:
    return wording.WITHHELD if pd.isna(people) else f"{wording.count(people)} ({share:.0%})"


def _missingness(table: pd.DataFrame) -> Iterator[Block]:
    groups, rows = list(table["group"].unique()), []
    by_input: dict[str, list[Any]] = {}
    for row in table.itertuples():
        by_input.setdefault(row.variable, []).append(row)
    for cells in by_input.values():
        if (first := cells[0]).missing > 0:
            shares: list[Cell | str] = [_counted(cell.missing, cell.share) for cell in cells]
            rows.append(
                Row([first.label, *shares, wording.p_value(first.p_value)], wording.modality_label(first.modality))
            )
    if not rows and table["missing"].notna().any():
        yield Text("No input was missing at anyone's first visit.")
    if not rows:
        return
    order = list(dict.fromkeys(row.group for row in rows))
    rows.sort(key=lambda row: order.index(row.group))
    caption = (
        "The people without each input at that visit, and their share. Inputs that nobody lacks are left out. "
        f"Gaps that differ between groups (a small p) can give the outcome away.{_cut(rows)}"
    )
    yield Table("missing-values", "Missing values", caption, _header(groups), rows[:_MOST_ROWS], table)


def _cut(rows: list[Row]) -> str:
    return (
        f" These are the first {_MOST_ROWS} of {len(rows):,} rows, and the file has all."
        if len(rows) > _MOST_ROWS
        else ""
    )
