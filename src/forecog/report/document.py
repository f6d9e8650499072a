"""The parts that a report is made of. Each holds plain text, which the template escapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

import pandas as pd

from forecog.report.charts import Panel

Tone = Literal["good", "neutral", "caution"]

# In letters.
_WRAPS_AFTER, _PADDING = 20, 2
_BOLD = 1.15
"""How much wider the letters of a heading are."""


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str


@dataclass(frozen=True)
class Heading:
    kind: ClassVar = "heading"
    text: str


@dataclass(frozen=True)
class Note:
    """A statement set apart. Its tone shows as a sign as well as a colour."""

    kind: ClassVar = "note"
    lead: str
    text: str = ""
    tone: Tone = "neutral"
    details: Sequence[str] = ()
    prominent: bool = False

    @property
    def lines(self) -> list[str]:
        """As plain text."""
        return [f"{self.lead} {self.text}".strip(), *(f"- {detail}" for detail in self.details)]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Smaller and second, as an interval is."""
    link: str = ""
    """The name of a section."""


@dataclass(frozen=True)
class Tiles:
    """A few numbers in large type."""

    kind: ClassVar = "tiles"
    tiles: Sequence[tuple[str, Cell, Sequence[str]]]
    """What each number is, the number, and lines that help to read it."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell | str]
    group: str = ""
    """Consecutive rows of one group are set under it as a subheading."""
    marked: bool = False
    indented: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    kind: ClassVar = "table"
    name: str
    title: str
    _: KW_ONLY
    header: Sequence[Cell | str]
    rows: Sequence[Row]
    data: pd.DataFrame | None = None
    """What its CSV file holds, where that is more exact than the cells."""
    text_columns: int = 1
    """How many of the first columns hold words. The rest hold numbers."""
    finding: str = ""
    """What this run showed. It opens the caption."""
    caption: str = ""
    """How to read the table."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What its caption quotes, taken from the same numbers that it shows."""

    @property
    def file(self) -> str:
        return f"tables/{self.name}.csv"

    @property
    def headings(self) -> list[str]:
        """The header as plain text."""
        return [_plain(cell) for cell in self.header]

    @property
    def letters_across(self) -> int:
        """About how many letters wide the table is, once every cell that may wrap has done so."""
        total = 0
        for place, (heading, *cells) in enumerate(zip(self.header, *(row.cells for row in self.rows), strict=True)):
            longest_line = max((len(line) for cell in cells for line in _lines(cell)), default=0)
            if place < self.text_columns:
                longest_line = min(longest_line, _WRAPS_AFTER)
            longest_word = max(len(word) for line in _lines(heading) for word in line.split(" "))
            total += max(longest_line, round(_BOLD * longest_word)) + _PADDING
        return total

    def frame(self) -> pd.DataFrame:
        if self.data is not None:
            return self.data
        shown = pd.DataFrame([map(_plain, row.cells) for row in self.rows], columns=self.headings)
        if any(row.group for row in self.rows):
            shown.insert(0, "Group", [row.group for row in self.rows], allow_duplicates=True)
        return shown


@dataclass(frozen=True, eq=False)
class Figure:
    kind: ClassVar = "figure"
    name: str
    title: str
    _: KW_ONLY
    panels: Sequence[Panel]
    key: Panel | None = None
    data: pd.DataFrame | None = None
    """The numbers that it plots, for a CSV file of the same name."""
    finding: str = ""
    """What this run showed. It opens the caption."""
    caption: str = ""
    """How to read the figure."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What its caption quotes, taken from the same numbers that it shows."""

    @property
    def file(self) -> str:
        return f"figures/{self.name}.svg"


Block = Text | Heading | Note | Tiles | Table | Figure


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


def _lines(cell: Cell | str) -> list[str]:
    """Its lines when it is at its narrowest. A detail may wrap at any space."""
    return [cell] if isinstance(cell, str) else [cell.text, *cell.detail.split(" ")]


def _plain(cell: Cell | str) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell.text} ({cell.detail})" if cell.detail else cell.text
