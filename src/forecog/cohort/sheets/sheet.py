"""A table whose header is known and whose cells are loaded only for the columns that are wanted."""

from __future__ import annotations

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

ValueLabels = Mapping[str, Mapping[Any, str]]


@dataclass(frozen=True)
class Cells:
    columns: Mapping[int, pa.Array]
    """By position in the header. Each holds text or float64."""
    rows: np.ndarray
    """The number of each row, as the user sees it."""
    ragged: tuple[int, ...] = ()
    """Rows left out because they have more or fewer cells than the header."""


@dataclass(frozen=True)
class Sheet:
    name: str
    header: tuple[str, ...]
    load: Callable[[Sequence[int]], Cells]
    labels: ValueLabels = field(default_factory=dict)
    """By column, what the file says that its codes mean."""
    places: Sequence[tuple[str, int]] = ()
    """For a sheet gathered from many files, the file and row of each of its rows."""

    def __post_init__(self) -> None:
        check_size(self.name, columns=len(self.header))


def from_frame(name: str, frame: pd.DataFrame, labels: ValueLabels | None = None, first_row: int = 1) -> Sheet:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def load(wanted: Sequence[int]) -> Cells:
        check_size(name, rows=len(frame), columns=len(wanted))
        chosen = set(wanted)
        columns = {at: plain_cells(column) for at, (_, column) in enumerate(frame.items()) if at in chosen}
        return Cells(columns, np.arange(len(frame)) + first_row)

    return Sheet(name, tuple(map(str, frame.columns.tolist())), load, labels or {})


def plain_cells(column: pd.Series) -> pa.Array:
    """As float64 or as text. Whole numbers are text, because an ID may have more digits than a float holds."""
    try:
        cells = pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        return cells if pa.types.is_float64(cells.type) else cells.cast(pa.string())
    except (pa.ArrowException, OverflowError):
        mixed = column.where(column.notna(), "")
        return pa.array([tidy_text(cell) if isinstance(cell, float) else str(cell) for cell in mixed], pa.string())


def in_memory(name: str, stream: IO[Any]) -> pa.Buffer:
    content = pa.BufferOutputStream()
    while block := stream.read(2**20):
        content.write(block.encode() if isinstance(block, str) else block)
        check_size(name, size=content.tell(), max_size=MAX_BYTES // 4)
    return content.getvalue()


def check_size(name: str, *, rows: int = 0, columns: int = 0, size: int = 0, max_size: int = MAX_BYTES) -> None:
    for amount, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells in the columns that are read"),
        (size / 2**20, max_size // 2**20, "MB of uncompressed content"),
    ):
        if amount > limit:
            raise InputError(f"{name} has more than {limit:,} {unit}, which is the limit. Keep only what you need.")


def header_score(row: Sequence[str], known: Container[str]) -> tuple[int, int]:
    """How much a row looks like a header: by the names in it that a layout knows, then by its words."""
    words = {name_key(cell) for cell in row if any(map(str.isalpha, cell[:40]))}
    familiar = sum(word in known for word in words)
    return (familiar if familiar > 1 else 0), len(words)


def find_header(rows: Sequence[Sequence[str]], known: Container[str]) -> tuple[tuple[int, int], int]:
    """The score and the position of the header among the first rows, under any title."""
    scores = [header_score(row, known) for row in rows[:HEADER_WITHIN]] or [(0, 0)]
    return max(scores), scores.index(max(scores))
