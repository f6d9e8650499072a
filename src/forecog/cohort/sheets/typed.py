"""Tables whose cells have types of their own: DataFrames, Parquet files and Excel workbooks."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Container, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecog.cohort.findings import quoted
from forecog.cohort.sheets.delimited import Opener
from forecog.cohort.sheets.sheet import HEADER_WITHIN, MAX_COLUMNS, Cells, Sheet, check_size, find_header, header_score
from forecog.cohort.sheets.text import name_key
from forecog.errors import InputError

MAX_WORKBOOK_BYTES = 512 * 2**20


def open_frame(name: str, frame: pd.DataFrame) -> Sheet:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def load(wanted: Sequence[int]) -> Cells:
        check_size(name, rows=len(frame), columns=len(wanted))
        chosen = set(wanted)
        columns = {at: _from_series(column) for at, (_, column) in enumerate(frame.items()) if at in chosen}
        return Cells(columns, np.arange(len(frame)) + 1)

    return Sheet(name, tuple(map(str, frame.columns.tolist())), load)


def _from_series(column: pd.Series) -> pa.Array:
    try:
        return _plain(
            pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array, from_pandas=True)
        )
    except (pa.ArrowException, OverflowError):
        return pa.array(list(map(str, column.where(column.notna(), ""))), pa.string())


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """As float64 or as text. Whole numbers are text, because an ID may have more digits than a float holds."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    return cells if pa.types.is_float64(cells.type) else cells.cast(pa.string())


def open_parquet(name: str, opener: Opener) -> Sheet:
    import pyarrow.parquet

    with opener() as stream:
        header = tuple(pyarrow.parquet.read_schema(stream).names)

    def load(wanted: Sequence[int]) -> Cells:
        with opener() as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            check_size(name, rows=file.metadata.num_rows, columns=len(wanted), size=size)
            table = file.read([header[at] for at in wanted], use_threads=False)
        columns = {at: table[header[at]] for at in wanted}
        flat = {at: pa.nulls(len(table)) if pa.types.is_nested(each.type) else each for at, each in columns.items()}
        return Cells({at: _plain(each) for at, each in flat.items()}, np.arange(len(table)) + 1)

    return Sheet(name, header, load)


def open_workbook(name: str, opener: Opener, known: Container[str]) -> Sheet:
    """The worksheet that looks most like a cohort table."""
    import openpyxl

    with opener() as stream, warnings.catch_warnings(action="ignore", category=UserWarning):
        size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        check_size(name, size=size, max_size=MAX_WORKBOOK_BYTES)
        pages = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        for page in pages:
            page.reset_dimensions()
        heads = [[_texts(row) for row in islice(page.values, HEADER_WITHIN)] for page in pages]
        found = [find_header(head, known) for head in heads]
        best = max(range(len(pages)), key=lambda at: found[at][0])
        position = found[best][1]
        headers = [tuple(head[at]) if head else () for head, (_, at) in zip(heads, found, strict=True)]
        header = headers[best]
        _refuse_rivals(name, header, {page.title: each for page, each in zip(pages, headers, strict=True)}, known)
        rows = []
        for row in islice(pages[best].values, position + 1, None):
            rows.append(row[: len(header)])
            check_size(name, rows=len(rows), columns=len(header))

    def load(wanted: Sequence[int]) -> Cells:
        columns = {at: _from_cells([row[at] if at < len(row) else None for row in rows]) for at in wanted}
        return Cells(columns, np.arange(len(rows)) + position + 2)

    return Sheet(name, header, load)


def _refuse_rivals(
    name: str, header: Sequence[str], headers: Mapping[str, Sequence[str]], known: Container[str]
) -> None:
    """Other worksheets may hold notes, but not more of the cohort, which would be missed."""
    lead = next((key for key in map(name_key, header) if key in known), "")
    tables = [title for title, each in headers.items() if lead in map(name_key, each) and header_score(each, known)[0]]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on several worksheets: {quoted(tables)}. Save each as a file, and give those you need."
        )


def _texts(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row[: MAX_COLUMNS + 1]]


def _from_cells(cells: list[Any]) -> pa.Array:
    kinds = set(map(type, cells))
    if float in kinds and kinds <= {float, int, type(None)}:
        return pa.array(np.array(cells, float), from_pandas=True)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
