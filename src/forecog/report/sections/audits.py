"""Whether something other than the disease could explain the results."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from forecog.report import wording
from forecog.report.answers import flags_of
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Heading, Note, Row, Table, Text, titled
from forecog.report.estimates import Estimates
from forecog.report.sections.subgroups import within_phases


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    audits = content.assessment.audits
    if audits.empty:
        return
    yield Text(
        "A model can score well for the wrong reason: by recognising the study phase or the scanner, or through a "
        "column that was filled in after the outcome was known. These checks look for such shortcuts."
    )
    for finding in flags_of(audits):
        yield Note("Flag.", finding, "caution")
    yield from titled("Context alone", _context(audits, estimates))
    yield from titled("Within each phase", within_phases(content, estimates))
    quiet = audits[audits["audit"].ne("context") & ~audits["flagged"]]
    if len(quiet):
        yield Heading("Single inputs")
        yield Table(
            "audit-inputs",
            "Checks of each input that raised no flag",
            "Make sure that the strongest input was really known at the landmark.",
            ["Finding"],
            [Row([finding]) for finding in quiet["finding"]],
            audits[audits["audit"] != "context"],
            finding=f"{wording.plural(len(quiet), 'check')} raised no flag.",
        )


def _context(audits: pd.DataFrame, estimates: Estimates) -> Iterator[Block]:
    context = audits[audits["audit"] == "context"].dropna(subset="value")
    if context.empty:
        yield Text("Nothing was checked: this cohort has no phases, sites, field strengths or gaps to tell people by.")
        return
    columns = context.drop_duplicates("target").set_index("target")
    columns = columns.loc[[target.name for target in estimates.targets if target.name in columns.index]]
    labels = {target.name: wording.capital(target.label) for target in estimates.targets}
    header = [Cell(labels[row.Index], estimates.heading(row.metric)) for row in columns.itertuples()]
    has_classes = context["accuracy"].notna().any()
    if has_classes:
        header.append(Cell("Accuracy", f"commonest class: {context['majority'].max():.1%}"))
    rows = []
    for label, part in context.groupby("label", sort=False):
        cells = {row.target: _cell(row.value, row.low, row.high, flagged=row.flagged) for row in part.itertuples()}
        accuracy = [wording.number(part["accuracy"].max(), ".1%")] if has_classes else []
        rows.append(Row([str(label), *(cells.get(target, wording.DASH) for target in columns.index), *accuracy]))
    yield Table(
        "audit-context",
        "What can be predicted with no measure of the disease",
        "Each row is a model that is told this alone. Look for a value well above chance (0.5 for C and AUC, 0 for a "
        "correlation): the real models could get that far without reading the disease. A triangle marks a flag.",
        ["Told only", *header],
        rows,
        context,
        finding=_strongest(context, estimates),
    )


def _strongest(context: pd.DataFrame, estimates: Estimates) -> str:
    top = max(context.itertuples(), key=lambda row: (row.flagged, row.value - row.chance))
    return (
        f"The strongest is {top.label[:1].lower()}{top.label[1:]}, which is {'' if top.flagged else 'not '}flagged "
        f"({estimates.definitions[top.metric].label} {wording.number(top.value, '.2f')})."
    )


def _cell(value: float, low: float, high: float, *, flagged: bool) -> Cell:
    cell = wording.estimate(value, low, high, ".2f")
    return Cell(f"▲ {cell.text}", cell.detail) if flagged else cell
