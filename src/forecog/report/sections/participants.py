"""Who was studied, who was left out, and what was missing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.charts import flow
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table, Text
from forecog.report.estimates import Estimates
from forecog.report.sections.course import course

_MOST_ROWS = 120
_CLEAR_DIFFERENCE = 0.001
_SEXES = {"F": "Female", "M": "Male"}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    assessment = content.assessment
    if assessment.flow.empty:
        return
    yield _flow(assessment.flow)
    yield _characteristics(content)
    yield from _missingness(content)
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
    people = table.groupby("step")["people"].sum()
    finding = f"Of {people['cohort']:,} people, {people['included']:,} were included."
    caption = "Each person left out is counted once, under the first rule that they failed."
    return Figure("participant-flow", "The flow of participants", caption, [panel], data=table, finding=finding)


def _characteristics(content: Content) -> Table:
    """Table 1."""
    table = content.assessment.characteristics
    by_variable: dict[str, dict[str, list[Any]]] = {}
    for cell in table[table["variable"] != "people"].itertuples():
        by_variable.setdefault(cell.variable, {}).setdefault(cell.level, []).append(cell)
    rows = _by_modality([row for levels in by_variable.values() for row in _variable_rows(levels)])

    header = _group_headings(table)
    finding = f"These are the {content.assessment.people:,} people at {wording.origin(content, first=True)}."
    caption = "Percentages are of those recorded. "
    if compared := len(header) > 1:
        differing = table[table["p_value"] < _CLEAR_DIFFERENCE].sort_values("p_value", kind="stable")["label"].unique()
        finding += f" The groups differ (p < 0.001) in {wording.listed(differing, most=5) or 'nothing'}."
        caption += "The p compares the groups (Welch's ANOVA, or chi-squared) and is not adjusted. "
    caption += f"A figure on under ten people is withheld, with any that would reveal it.{_cut(rows)}"
    header = ["Characteristic", *header, "Missing", *(["p"] if compared else [])]
    title = "Characteristics of the participants"
    return Table("characteristics", title, caption, header, rows[:_MOST_ROWS], table, finding=finding)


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


def _missingness(content: Content) -> Iterator[Block]:
    table, origin = content.assessment.missingness, wording.origin(content, first=True)
    by_input: dict[str, list[Any]] = {}
    for cell in table.itertuples():
        by_input.setdefault(cell.variable, []).append(cell)
    lacking = [cells for cells in by_input.values() if cells[0].missing]
    if not lacking:
        yield Text(f"No input was missing at {origin}.")
        return

    headings, rows = _group_headings(content.assessment.characteristics), []
    compared = len(headings) > 1
    for cells in lacking:
        shares = [wording.count_and_share(cell.missing, cell.share) for cell in cells]
        tests = [wording.p_value(cells[0].p_value)] if compared else []
        rows.append(Row([cells[0].label, *shares, *tests], wording.modality_label(cells[0].modality)))
    worst = max((cells[0] for cells in lacking), key=lambda cell: cell.missing)
    yield Table(
        "missing-values",
        "Missing values",
        f"These are the people without each input at {origin}. Gaps that differ between outcomes (a small p) can give "
        f"the outcome away.{_cut(rows)}",
        ["Input", *headings, *(["p"] if compared else [])],
        _by_modality(rows)[:_MOST_ROWS],
        table,
        finding=f"{len(lacking):,} of {wording.plural(len(by_input), 'input')} had gaps, and {worst.label} the most "
        f"({wording.share(worst.share)} of people).",
    )


def _cut(rows: list[Row]) -> str:
    return (
        f" These are the first {_MOST_ROWS} of {len(rows):,} rows, and the file has all."
        if len(rows) > _MOST_ROWS
        else ""
    )
