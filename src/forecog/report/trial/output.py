"""From a plan to its files, and to the text that a terminal shows."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from math import inf

import numpy as np

from forecog.report import prose
from forecog.report.charts import HALF, THIRD, Scale, Series, curves, pen
from forecog.report.document import Block, Cell, Figure, Note, Section, Table, Text
from forecog.report.page import Cover, labelled_csv, render_sections
from forecog.report.trial import tables
from forecog.report.trial.content import TrialContent
from forecog.report.wording import MINUS
from forecog.trial.design import USUAL_YEARS
from forecog.trial.plan import EVENTS_TO_RECOMMEND

TRIAL_PAGE = "trial.html"
TRIAL_FILES = (
    TRIAL_PAGE,
    "trial.csv",
    *(f"tables/trial-{name}.csv" for name in ("brief", "control-arm", "score-analyses", "screened-out")),
    *(f"tables/trial-{kind}{part}.csv" for kind in ("event", "score") for part in ("", "-adjusted", "-power")),
    *(f"figures/trial-{kind}.svg" for kind in ("event", "score")),
)
"""Every file that a plan may have."""

_TITLES = {"event": "Delaying the endpoint", "score": "Slowing a score"}
_WIDTH = 100
_WITH_DETAILS = ("Randomise", "Rests on", "Power")

_TALLEST = 2.5
"""How far an interval may stretch the plot, as a multiple of the largest estimate."""


def render_trial(content: TrialContent) -> dict[str, bytes]:
    """The contents of the plan's files by their relative paths, with the page last."""
    cover = _cover(content)
    report = render_sections(list(_sections(content)), cover, TRIAL_PAGE)
    return {"trial.csv": labelled_csv(content.plan.table, cover), **report}


def summarise_trial(content: TrialContent) -> str:
    """The plan's assumptions, main tables and conclusions, as plain text for a terminal."""
    cover = _cover(content)
    blocks = [Text(f"{cover.stamp} {cover.subtitle}.".strip()), *_write(content, "assumptions", "caveats")]
    for kind in content.aims:
        blocks.append(tables.sizes(content, kind))
        if content.design.size:
            blocks.append(tables.power(content, kind))
    blocks += _write(content, "conclusions")
    return "\n\n".join(map(_as_text, blocks)).replace(MINUS, "-")


def _cover(content: TrialContent) -> Cover:
    return Cover(f"Planning a trial of {content.length}", content.basis, content.synthetic, content.protocol)


def _sections(content: TrialContent) -> Iterator[Section]:
    yield Section("brief", "In brief", _write(content, "caveats", "assumptions", "headline", "conclusions"))
    for kind in content.aims:
        yield Section(kind, _TITLES[kind], _write(content, "sizes", kind=kind))
    yield Section("control-arm", "What the sizes assume", _write(content, "control_arm"))
    if "excluded_rate" in content.plan.table:
        yield Section("screened-out", "Who is screened out", _write(content, "screened_out"))
    yield Section("adjustment", "Adjusting for the forecast", _write(content, "adjustment"))
    yield Section("methods", "Methods", _write(content, "methods"))


def _write(content: TrialContent, *templates: str, kind: str = "") -> list[Block]:
    """The blocks that these templates in `templates/trial/` build. Their sentences quote the plan's own table."""
    names = {
        "trial": content,
        "design": content.design,
        "plan": content.plan,
        "everyone": content.plan.table.iloc[0],
        "kind": kind,
        "tables": tables,
        "enrichment": enrichment,
        "figure": tables.quoted,
        "infinity": inf,
        "usual_years": USUAL_YEARS[0],
        "events_to_recommend": EVENTS_TO_RECOMMEND,
    }
    return [block for template in templates for block in prose.write(f"trial/{template}", **names)]


def _as_text(block: Block) -> str:
    if isinstance(block, Table):
        return _table_as_text(block)
    lines = block.lines if isinstance(block, Note) else [block.text] if isinstance(block, Text) else []
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)


def _table_as_text(table: Table) -> str:
    """Only some columns keep their intervals, so that the table fits a terminal."""

    def text(cell: Cell | str, heading: Cell | str) -> str:
        if isinstance(cell, str):
            return cell
        return f"{cell.text} ({cell.detail})" if heading in _WITH_DETAILS and cell.detail else cell.text

    rows = [list(map(text, cells, table.header)) for cells in (table.header, *(row.cells for row in table.rows))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join([table.title, *lines])


def enrichment(content: TrialContent, kind: str) -> Figure | None:
    """The people to randomise and to screen for one `kind` of trial, by cut-off, if there are cut-offs to compare."""
    table = content.plan.table
    table = table[np.isfinite(table[f"{kind}_randomise"])]
    if len(table) < 2:
        return None
    plotted = [
        ("randomise", "To randomise", "Thousands of people", 1e3),
        ("screen", "To screen", "Thousands of people", 1e3),
    ]
    if content.design.has_costs:
        plotted.append(("cost", "Cost", "Millions", 1e6))
    cutoff = Scale(f"Least risk by {content.length}", percent=True)
    width = THIRD if content.design.has_costs else HALF

    panels, clipped = [], False
    for name, title, label, unit in plotted:
        value, low, high = (table[f"{kind}_{name}{end}"] / unit for end in ("", "_low", "_high"))
        top = 1.05 * min(high.max(), _TALLEST * value.max()) or 1
        clipped |= high.max() > top
        series = Series(table["cutoff"], value, pen(0, marker=True), low, high.clip(upper=top))
        panels.append(curves([series], title=title, x=cutoff, y=Scale(label, (0, top)), width=width))

    facts = {"first": table.iloc[0], "least": table.loc[table[f"{kind}_randomise"].idxmin()], "clipped": clipped}
    return Figure(f"trial-{kind}", f"Size by cut-off, for {content.aims[kind]}", panels=panels, facts=facts)
