"""The account of every cell: each is empty, used, converted by a named rule, blanked by a named rule, or unread."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

import numpy as np

EMPTY, USED = 0, 1
INVALID = "invalid: "
"""Begins the rules that blank a cell only under `--skip-invalid`."""
_WAYS = ("in", "out")
Action = Literal["converted", "blanked"]


@dataclass(frozen=True)
class ColumnUse:
    """What became of one column of a file, and of each of its cells."""

    file: str
    column: str
    used_as: str = ""
    ignored_because: str = ""
    named: bool = False
    """The user's map gives it its role."""
    cells: int = 0
    used: int = 0
    """Cells whose value stands as it was written."""
    converted: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Cells whose value was changed, by rule."""
    blanked: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Cells whose value was left out, by rule."""

    @property
    def unread(self) -> int:
        return self.cells if self.ignored_because else 0

    @property
    def empty(self) -> int:
        return self.cells - self.unread - self.used - sum(self.converted.values()) - sum(self.blanked.values())


class Tally(NamedTuple):
    """How many of something the tables hold, and how many the cohort has."""

    read: int
    kept: int

    @property
    def is_nearly_whole(self) -> bool:
        return self.kept > 0.95 * self.read


@dataclass(frozen=True)
class Account:
    """The cells of every column, and the people, visits, dementias and deaths that went in and came out."""

    columns: tuple[ColumnUse, ...] = ()
    tallies: Mapping[str, Tally] = field(default_factory=dict)

    @property
    def cells(self) -> dict[str, int]:
        """The number of cells with each fate."""
        fates = {name: sum(getattr(each, name) for each in self.columns) for name in ("used", "empty", "unread")}
        return fates | {action: self.rules(action).total() for action in ("converted", "blanked")}

    def rules(self, action: str) -> Counter[str]:
        """How many cells each rule converted, or blanked."""
        return sum((Counter(getattr(each, action)) for each in self.columns), Counter())

    def lines(self) -> Iterator[str]:
        """The account in brief."""
        yield "; ".join(f"{name}: {each.read:,} in, {each.kept:,} out" for name, each in self.tallies.items()) + "."
        yield f"cells: {', '.join(f'{number:,} {fate}' for fate, number in self.cells.items())}."
        for action in ("converted", "blanked"):
            for rule, number in self.rules(action).most_common():
                names = list(dict.fromkeys(each.column for each in self.columns if rule in getattr(each, action)))
                more = f" and {len(names) - 4:,} more" if len(names) > 4 else ""
                yield f"{number:,} {action} in {', '.join(names[:4])}{more}: {rule}."

    def as_json(self, withheld_below: int = 0) -> dict[str, Any]:
        """Counts alone, with the files' names and not their folders.

        A count of people or outcomes that is above 0 and under `withheld_below` is None, for a file that is shared.
        """
        columns = [
            {"file": PurePath(each.file).name, "column": each.column}
            | ({"unread": each.unread, "because": each.ignored_because} if each.ignored_because else _counts(each))
            for each in self.columns
        ]
        tallies = {
            name: {
                way: None if 0 < number < withheld_below else number for way, number in zip(_WAYS, each, strict=True)
            }
            for name, each in self.tallies.items()
        }
        return {**tallies, "cells": self.cells, "columns": columns}


def _counts(column: ColumnUse) -> dict[str, Any]:
    return {name: getattr(column, name) for name in ("used_as", "used", "empty", "converted", "blanked")}


class Origin(NamedTuple):
    """Where some cells were in the file: a column, or in a table with a row a test, one test's part of a column."""

    column: str
    """Empty for cells that reshaping made up, such as the repeats of an ID."""
    cells: int


class _Track(NamedTuple):
    name: str
    fates: np.ndarray
    sources: Sequence[Origin]
    named: bool


@dataclass
class _Table:
    file: str
    first_line: int
    rows: np.ndarray
    """For each line, the row of the file that it came from. A wide table's row gives a line for each visit."""
    tracks: list[_Track] = field(default_factory=list)
    unread: dict[Origin, str] = field(default_factory=dict)


class Ledger:
    """The account while it is being kept. Every row that is read has a line, which indexes it from then on.

    A row that reading adds, such as a death, has the complement `~line` of the line that told of it.
    """

    def __init__(self) -> None:
        self._tables: list[_Table] = []
        self._rules: dict[tuple[Action, str], int] = {}

    def open(self, file: str, rows: np.ndarray) -> range:
        """Begin a table, and return the lines of its `rows`."""
        first = sum(len(table.rows) for table in self._tables)
        self._tables.append(_Table(file, first, rows))
        return range(first, first + len(rows))

    def rule(self, action: Action, words: str) -> int:
        """The number that stands for a rule among the fates of cells."""
        return self._rules.setdefault((action, words), len(self._rules) + USED + 1)

    def track(self, name: str, fates: np.ndarray, sources: Sequence[Origin], *, named: bool = False) -> None:
        """Follow the cells of the latest table that are read as `name`. Each equal part has its source column."""
        self._tables[-1].tracks.append(_Track(name, fates, sources, named))

    def leave_unread(self, source: Origin, reason: str) -> None:
        self._tables[-1].unread[source] = reason

    def record(self, lines: np.ndarray, names: Collection[str] | None, action: Action, words: str) -> None:
        """Note that a rule acted on the values of these `lines`, under these `names` or under all."""
        fate = self.rule(action, words)
        is_live = np.array([False, True, *(each == "converted" for each, _ in self._rules)])
        for table in self._tables:
            own = lines[(lines >= table.first_line) & (lines < table.first_line + len(table.rows))] - table.first_line
            for track in table.tracks if len(own) else ():
                if names is None or track.name in names:
                    track.fates[own[is_live[track.fates[own]]]] = fate

    def places(self, lines: np.ndarray) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Each file that `lines` came from, with its rows."""
        lines = np.where(lines < 0, ~lines, lines)
        for table in self._tables:
            own = lines[(lines >= table.first_line) & (lines < table.first_line + len(table.rows))]
            if len(own):
                yield table.file, tuple(np.unique(table.rows[own - table.first_line]).tolist())

    def columns(self) -> tuple[ColumnUse, ...]:
        return tuple(column for table in self._tables for column in self._columns_of(table))

    def _columns_of(self, table: _Table) -> Iterator[ColumnUse]:
        uses: dict[str, ColumnUse] = {}
        for track in table.tracks:
            parts = track.fates.reshape(len(track.sources), len(track.fates) // len(track.sources))
            for source, part in zip(track.sources, parts, strict=True):
                # A column with two roles is counted under the first.
                if source.column and source.column not in uses:
                    uses[source.column] = self._counted(table.file, source, part, track)
        yield from uses.values()
        for source, reason in table.unread.items():
            if source.column and source.column not in uses:
                yield ColumnUse(table.file, source.column, ignored_because=reason, cells=source.cells)

    def _counted(self, file: str, source: Origin, fates: np.ndarray, track: _Track) -> ColumnUse:
        counts = np.bincount(fates, minlength=len(self._rules) + USED + 1).tolist()
        by_rule: dict[str, dict[str, int]] = {"converted": {}, "blanked": {}}
        for (action, words), fate in self._rules.items():
            if counts[fate]:
                by_rule[action][words] = counts[fate]
        used_as = track.name.strip("_")
        return ColumnUse(file, source.column, used_as, "", track.named, source.cells, counts[USED], **by_rule)
