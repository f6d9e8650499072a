"""From a plan to its files, and to the text that a terminal shows."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from forecog.report.document import Block, Cell, Note, Section, Table, Text
from forecog.report.page import Cover, labelled_csv, render_sections
from forecog.report.trial import tables, words
from forecog.report.trial.content import TrialContent
from forecog.report.trial.figures import enrichment
from forecog.report.trial.methods import methods
from forecog.report.wording import MINUS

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


def render_trial(content: TrialContent) -> dict[str, bytes]:
    """By relative path, with the page last."""
    cover = _cover(content)
    return {"trial.csv": labelled_csv(content.plan.table, cover)} | render_sections(
        list(_sections(content)), cover, TRIAL_PAGE
    )


def summarise_trial(content: TrialContent) -> str:
    opening = Text(f"{_cover(content).stamp} {words.basis(content)}. {words.assumptions(content)}".strip())
    shown = [table for kind in content.aims for table in _main_tables(content, kind)]
    blocks: list[Block] = [opening, *words.caveats(content), *shown, *_conclusions(content)]
    return "\n\n".join(map(_as_text, blocks)).replace(MINUS, "-")


def _cover(content: TrialContent) -> Cover:
    return Cover(f"Planning a trial of {content.length}", words.basis(content), content.synthetic, content.protocol)


def _conclusions(content: TrialContent) -> list[Note]:
    return [*words.findings(content), *words.recommendations(content), *words.gaps(content)]


def _main_tables(content: TrialContent, kind: str) -> list[Table]:
    return [tables.sizes(content, kind), *([tables.power(content, kind)] if content.design.size else [])]


def _sections(content: TrialContent) -> Iterator[Section]:
    brief: list[Block] = [*words.caveats(content), Text(words.assumptions(content)), tables.headline(content)]
    yield Section("brief", "In brief", [*brief, *_conclusions(content)])
    for kind in content.aims:
        others = [tables.analyses(content)] if kind == "score" else []
        yield Section(kind, _TITLES[kind], [*_main_tables(content, kind), *enrichment(content, kind), *others])
    yield Section("control-arm", "What the sizes assume", [tables.control_arm(content)])
    if "excluded_rate" in content.plan.table:
        yield Section("screened-out", "Who is screened out", [tables.screened_out(content)])
    advice = Text(
        "To use the forecast in the trial, fix the model before randomisation, and take the covariate from "
        f"`forecog predict MODEL TABLE --from first --horizons {round(content.months[-1] / 12, 4):g}`."
    )
    savings = [tables.savings(content, kind) for kind in content.aims]
    yield Section("adjustment", "Adjusting for the forecast", [advice, *savings])
    yield Section("methods", "Methods", list(map(Text, methods(content))))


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
