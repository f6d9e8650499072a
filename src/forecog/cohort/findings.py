"""What reading a cohort turned up: problems to put right, and what became of each column."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

SHOWN = 8


@dataclass(frozen=True)
class Problem:
    """Something wrong in a table. Rows are numbered as a spreadsheet shows them, and from 1 in a DataFrame."""

    file: str
    what: str
    remedy: str
    column: str = ""
    rows: tuple[int, ...] = ()
    skippable: bool = True
    """Leaving out these cells or rows gives a sound cohort."""

    @classmethod
    def fatal(cls, message: str) -> Problem:
        """From a message that already names its place and its remedy."""
        return cls("", message, "", skippable=False)

    @property
    def statement(self) -> str:
        if not self.file:
            return self.what
        place = f'{self.file}, column "{self.column}"' if self.column else self.file
        return f"{place}: {self.what}{f' ({row_list(self.rows)})' if self.rows else ''}."

    def __str__(self) -> str:
        return f"{self.statement} {self.remedy}".strip()


@dataclass(frozen=True)
class ColumnUse:
    file: str
    column: str
    used_as: str = ""
    ignored_because: str = ""


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    oddities: list[Problem] = field(default_factory=list)
    """What a study's own download is known to hold, and which stops nothing. Each remedy says what was done."""
    columns: list[ColumnUse] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Choices that belong beside the results. They name no participant, so they can be shared."""
    notices: list[str] = field(default_factory=list)
    """For whoever runs the command. They may name files, rows and participants."""


def some(items: Sequence[object], limit: int = SHOWN) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def row_list(rows: Sequence[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {some(rows)}"


def quoted(texts: Iterable[object], limit: int = 4) -> str:
    """A few of a user's distinct values, cut short and with control characters made harmless."""
    return some([f'"{printable(str(text)[:40])}"' for text in dict.fromkeys(texts)], limit)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
