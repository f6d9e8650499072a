"""A table whose header is known and whose cells are loaded only for the columns that are wanted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.sheets.cells import name_key, tidy_text
from forecog.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
MAX_BYTES = 4 * 2**30
HEADER_WITHIN = 30
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Facts:
    """What a file, or the dictionary beside it, states about one column. Codes are spelt as `distinct` spells cells."""

    label: str = ""
    """The column's description, such as SPSS's variable label."""
    levels: Mapping[str, str] = field(default_factory=dict)
    """The label of each code. The cells still hold the codes."""
    missing: frozenset[str] = frozenset()
    """The codes that are declared to mean a missing value. They stay in the cells, so that they can be counted."""
    unit: str = ""
    """The unit, as the file spells it."""
    conversion: str = ""
    """A rule that has already changed the cells."""
    unreadable: str = ""
    """Why the column's cells are neither text nor numbers. They are then all blank."""
    outcome: bool = False
    """The column is the time or the status of an outcome, as in R's `Surv`, so it must not be an input."""
    form: str = ""
    """The REDCap form that asks for this column."""
    checkbox: bool = False
    """The column is one box of a REDCap question, and reads 0 even if its form was never opened."""


NO_FACTS = Facts()
DURATION = Facts(unit="days")


@dataclass(frozen=True)
class Cells:
    """Some columns of a sheet."""

    columns: Mapping[int, pa.Array]
    """The columns by their position in the header. Each holds text or float64."""
    rows: np.ndarray
    """The number of each row, as the user sees it."""
    ragged: tuple[int, ...] = ()
    """Rows that were left out because they have more or fewer cells than the header."""


@dataclass(frozen=True)
class Sheet:
    """One table of a file."""

    name: str
    """What messages call the table."""
    header: tuple[str, ...]
    load: Callable[[Sequence[int]], Cells]
    """Reads the columns at these positions in the header."""
    facts: Mapping[str, Facts] = field(default_factory=dict)
    """By the name of the column."""
    places: Sequence[tuple[str, int]] = ()
    """For a sheet that was gathered from many files, the file and row of each of its rows."""
    part: str = ""
    """The name of the worksheet, or of the data frame in an R workspace."""

    def __post_init__(self) -> None:
        check_size(self.name, columns=len(self.header))

    def about(self, column: str) -> Facts:
        """What the file states about the column of this name."""
        return self.facts.get(column, NO_FACTS)


def from_frame(name: str, frame: pd.DataFrame, facts: Mapping[str, Facts] | None = None, first_row: int = 1) -> Sheet:
    """A DataFrame as a sheet whose rows are numbered from `first_row`. A named index counts as columns."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = tuple(map(str, frame.columns.tolist()))
    durations = {column: DURATION for column, dtype in zip(header, frame.dtypes, strict=True) if dtype.kind == "m"}

    def load(wanted: Sequence[int]) -> Cells:
        check_size(name, rows=len(frame), columns=len(wanted))
        chosen = set(wanted)
        columns = {at: plain_cells(column) for at, (_, column) in enumerate(frame.items()) if at in chosen}
        return Cells(columns, np.arange(len(frame)) + first_row)

    return Sheet(name, header, load, {**durations, **(facts or {})})


def plain_cells(column: pd.Series) -> pa.Array:
    """A column as float64 or as text, with durations in days.

    Whole numbers become text, because an ID may have more digits than a float holds.
    """
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    try:
        cells = pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        return cells if pa.types.is_float64(cells.type) else cells.cast(pa.string())
    except (pa.ArrowException, OverflowError):
        return pa.array([code_text(cell) for cell in column.where(column.notna(), "")], pa.string())


def code_text(cell: Any) -> str:
    """A cell or a code of any type as text, in which the number 2.0 is `2`."""
    return tidy_text(float(cell)) if isinstance(cell, float) else str(cell)


def in_memory(name: str, stream: IO[Any]) -> pa.Buffer:
    """All that is left of a stream which can be read only once."""
    content = pa.BufferOutputStream()
    while block := stream.read(2**20):
        content.write(block.encode() if isinstance(block, str) else block)
        check_size(name, size=content.tell(), max_size=MAX_BYTES // 4)
    return content.getvalue()


def check_size(name: str, *, rows: int = 0, columns: int = 0, size: int = 0, max_size: int = MAX_BYTES) -> None:
    """Refuse a table that has too many rows, columns, cells or bytes."""
    for amount, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells in the columns that are read"),
        (size / 2**20, max_size // 2**20, "MB of uncompressed content"),
    ):
        if amount > limit:
            raise InputError(f"{name} has more than {limit:,} {unit}, which is the limit. Keep only what you need.")


def header_score(row: Sequence[str], known: Container[str]) -> tuple[int, int]:
    """How much a row looks like a header: how many of its names are `known`, and then how many cells hold words.

    A single known name counts for nothing, since a title may hold one.
    """
    words = {name_key(cell) for cell in row if _LETTER.search(cell, 0, 40)}
    if (familiar := sum(word in known for word in words)) <= 1:
        return 0, len(words)
    # A row of data may hold known words too, as the name of a test is, but it holds them among numbers.
    numbers = sum(any(map(str.isdigit, cell[:40])) and not _LETTER.search(cell, 0, 40) for cell in row)
    return familiar * (3 * numbers <= len(words)), len(words)


def find_header(rows: Sequence[Sequence[str]], known: Container[str]) -> tuple[tuple[int, int], int]:
    """The score and the position of the header among the first rows, under any title."""
    scores = [header_score(row, known) for row in rows[:HEADER_WITHIN]] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def header_at(rows: Sequence[Sequence[str]], position: int) -> list[str]:
    """The names in a header. Where they repeat, each takes the heading above it, as "MMSE" does "12 months"."""
    names = list(rows[position])
    repeated = {name for name, times in Counter(names).items() if name.strip() and times > 1}
    if not (repeated and position):
        return names
    # A heading stands over the first of the columns that it spans.
    above = [cell.strip() for cell in rows[position - 1]] + [""] * len(names)
    headings = above[:1]
    for cell in above[1:]:
        headings.append(cell or headings[-1])
    joined = [
        f"{name} {heading}".strip() if name.strip() else name for name, heading in zip(names, headings, strict=False)
    ]
    told_apart = [new for old, new in zip(names, joined, strict=True) if old in repeated]
    first = next(at for at, name in enumerate(names) if name in repeated)
    return names[:first] + joined[first:] if len(set(told_apart)) == len(told_apart) else names
