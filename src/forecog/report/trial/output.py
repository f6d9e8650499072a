"""From a plan to its files, and to the text that a terminal shows."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from forecog.report.document import Block, Cell, Section, Table, Text
from forecog.report.page import Cover, labelled_csv, render_sections
from forecog.report.trial import tables, words
from forecog.report.trial.content import TrialContent

TRIAL_PAGE = "trial.html"
TRIAL_FILES = (
    TRIAL_PAGE,
    "trial.csv",
    "tables/trial-screened-out.csv",
    *(f"tables/trial-{kind}{part}.csv" for kind in ("event", "score") for part in ("", "-adjusted")),
    *(f"figures/trial-{kind}.svg" for kind in ("event", "score")),
)
"""Every file that a plan may have."""

_TITLES = {"event": "Delaying the endpoint", "score": "Slowing a score"}
_PARAGRAPH = textwrap.TextWrapper(100, break_on_hyphens=False)


def render_trial(content: TrialContent) -> dict[str, bytes]:
    """By relative path, with the page last."""
    cover = _cover(content)
    sections = [section for section in _sections(content) if section.blocks]
    return {"trial.csv": labelled_csv(content.plan.table, cover)} | render_sections(sections, cover, TRIAL_PAGE)


def summarise_trial(content: TrialContent) -> str:
    notes = [*words.findings(content), *words.gaps(content)]
    opening = f"{_cover(content).stamp} {words.basis(content)}. {words.assumptions(content)}".strip()
    parts = [_PARAGRAPH.fill(opening), *(_as_text(tables.sizes(content, kind)) for kind in content.aims)]
    return "\n\n".join([*parts, *(_PARAGRAPH.fill(f"{note.lead} {note.text}") for note in notes)])


def _cover(content: TrialContent) -> Cover:
    return Cover(f"Planning a trial of {content.length}", words.basis(content), content.synthetic, content.protocol)


def _sections(content: TrialContent) -> Iterator[Section]:
    from forecog.report.trial.figures import enrichment  # Brings matplotlib, which text does without.

    brief: list[Block] = [Text(words.assumptions(content)), *words.findings(content), *words.gaps(content)]
    yield Section("brief", "In brief", brief)
    for kind in content.aims:
        yield Section(kind, _TITLES[kind], [tables.sizes(content, kind), *enrichment(content, kind)])
    if "excluded_rate" in content.plan.table:
        yield Section("screened-out", "Who is screened out", [tables.screened_out(content)])
    yield Section("adjustment", "Adjusting for the forecast", [tables.savings(content, kind) for kind in content.aims])
    yield Section("methods", "Methods", list(map(Text, words.methods(content))))


def _as_text(table: Table) -> str:
    """Intervals are given for the people to randomise alone, so that the table fits a terminal."""

    def text(cell: Cell | str, heading: Cell | str) -> str:
        if isinstance(cell, str):
            return cell
        return f"{cell.text} ({cell.detail})" if heading == "Randomise" and cell.detail else cell.text

    rows = [list(map(text, cells, table.header)) for cells in (table.header, *(row.cells for row in table.rows))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join([table.title, *lines])
