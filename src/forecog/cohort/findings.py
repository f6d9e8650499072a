"""What reading a cohort turned up: problems, the changes to the map that put them right, and remarks."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from forecog.cohort.account import Ledger

SHOWN = 8
UNANSWERED = "?"


@dataclass(frozen=True)
class Fix:
    """A change to the `--columns` map that puts a problem right."""

    key: tuple[str, ...]
    """Such as `("columns", "MMSE", "missing_codes")`."""
    value: object = field(hash=False)
    """What to set it to. In a table of codes or visits, "?" stands for each answer that only the user knows."""
    when: str = ""
    """The words that say when this is the right change, such as "If they mean missing"."""
    choices: tuple[object, ...] = ()
    """What may stand in place of each "?", if the answers are few."""

    @property
    def line(self) -> str:
        return toml_line(self.key, self.value)

    def __str__(self) -> str:
        choices = f", with one of {', '.join(map(toml_value, self.choices))} for each ?" if self.choices else ""
        return f"{self.when}, put `{self.line}` in a --columns map{choices}."


def column_fix(column: str, setting: str, value: object, when: str, choices: Iterable[object] = ()) -> Fix:
    """The change that gives one `setting` of a column: its role, codes, missing codes or unit."""
    return Fix(("columns", column, setting), value, when, tuple(choices))


def allowing(outcome: str) -> Fix:
    """The change to the map that lets evidence of `dementias` or `deaths` be left out."""
    return Fix(("allow", f"lost_{outcome}"), True, f"To go on without these {outcome}")


@dataclass(frozen=True)
class Problem:
    """Something wrong in a table. Rows are numbered as a spreadsheet shows them, and from 1 in a DataFrame."""

    file: str
    what: str
    remedy: str
    """What to do other than changing the map, such as correcting the cells."""
    column: str = ""
    rows: tuple[int, ...] = ()
    skippable: bool = True
    """Leaving out these cells or rows gives a sound cohort."""
    fixes: tuple[Fix, ...] = ()
    """Changes to the map, any one of which puts it right."""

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
        return " ".join(filter(None, [self.statement, self.remedy, *map(str, self.fixes)]))


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    questions: list[Problem] = field(default_factory=list)
    """Doubts about follow-up, which stop whatever learns from it."""
    oddities: list[Problem] = field(default_factory=list)
    """What a study's own download is known to hold, and which stops nothing. Each remedy says what was done."""
    notes: list[str] = field(default_factory=list)
    """Choices that belong beside the results. They name no participant, so they can be shared."""
    notices: list[str] = field(default_factory=list)
    """For whoever runs the command. They may name files, rows and participants."""
    hints: list[Fix] = field(default_factory=list)
    """The roles that were found from names and values, as the lines of a map that would state them."""
    clocks: list[Fix] = field(default_factory=list)
    """The ways in which some column might time the visits. They are offered if nothing else does."""
    ledger: Ledger = field(default_factory=Ledger)


def toml_line(key: Sequence[str], value: object) -> str:
    """A line with a dotted key, which can be added to a draft without regard to its sections."""
    return f"{'.'.join(map(_toml_key, key))} = {toml_value(value)}"


def toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(toml_line([str(key)], each) for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else toml_value(key)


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
