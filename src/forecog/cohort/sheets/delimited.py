"""CSV, TSV and their relatives, streamed so that only the wanted columns are held."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from forecog.cohort.sheets.sheet import (
    HEADER_WITHIN,
    MAX_CELLS,
    Cells,
    Sheet,
    check_size,
    find_header,
    header_at,
    in_memory,
)
from forecog.errors import InputError

Opener = Callable[[], AbstractContextManager[pa.NativeFile]]
RowHandler = Callable[[pyarrow.csv.InvalidRow], str]

BLOCK_BYTES = 2**21
_MOST_UNEVEN_ROWS = 10_000


def text_encoding(content: bytes) -> str:
    """The encoding of some text: UTF-8, UTF-16, or the code page in which Windows saves Western text."""
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=np.inf)
    # Almost any bytes can be read as the code page, so it comes last.
    return min((match.encoding for match in matches), key="cp1252".__eq__, default="utf_8")


def open_delimited(name: str, opener: Opener, head: bytes, known: Container[str], encoding: str | None) -> Sheet:
    """Find the header in `head`, the file's first bytes. `opener` opens the file again whenever cells are wanted."""
    whole = len(head) < BLOCK_BYTES
    encoding = encoding or text_encoding(head if whole else head[: (head.rfind(b"\n") + 1) // 2 * 2])
    text = head.decode(encoding, "replace").lstrip("\ufeff")
    if not text.strip():
        raise InputError(f"{name} is empty. Give a table with a header and a row a visit.")
    separator, header, lines_above, rows_above = _find_header(text, known)
    if not header or "\0" in header[0]:
        raise InputError(f"{name} is not a table of text. Save it as CSV, or name its encoding with --encoding.")
    # Arrow gives even an empty line all its cells.
    if text.count("\n") * len(header) > MAX_CELLS / 10:
        raise InputError(f"{name} has a vast number of empty or short lines. Remove them.")
    names = list(map(str, range(len(header))))
    unsplittable = InputError(
        f"{name} cannot be split into rows of {len(header)} cells, as its header has. "
        "Look for a quotation mark that is never closed, or save the table again as CSV."
    )

    def parse(types: dict[str, pa.DataType], on_uneven: RowHandler | None = None) -> pa.Table | None:
        """The columns that `types` names, or None if Arrow refuses a row."""
        options = (
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, skip_rows=lines_above, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(types), column_types=types, null_values=["", " ", "NA"], strings_can_be_null=True
            ),
        )
        batches, rows = [], 0
        with opener() as stream, suppress(pa.ArrowInvalid, UnicodeError):
            for batch in pyarrow.csv.open_csv(_as_utf8(name, stream, encoding), *options):
                batches.append(batch)
                rows += len(batch)
                check_size(name, rows=rows, columns=len(types), size=len(batches) * BLOCK_BYTES)
            return pa.Table.from_batches(batches, pa.schema(types))
        return None

    def load(wanted: Sequence[int]) -> Cells:
        uneven: dict[int, bool] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven[row.number - lines_above + rows_above] = bool(row.text.strip(f'{separator} \t"\x1a'))
            return "error" if len(uneven) > _MOST_UNEVEN_ROWS or "\n" in row.text else "skip"

        types = {names[at]: pa.string() for at in wanted}
        types.setdefault(names[-1], pa.binary())
        if (table := parse(types)) is None:
            # Arrow decodes an uneven row before it hands it over, and prints a traceback if it cannot.
            _check_text(name, opener, encoding)
            table = parse(types, set_aside)
        if table is None and (not whole or len(text.strip().splitlines()) > lines_above):
            raise unsplittable
        table = pa.schema(types).empty_table() if table is None else table
        rows = len(table)

        # A quotation mark that is never closed turns all the later rows into the last cell.
        last = (table[names[-1]][-1].cast(pa.binary()).as_py() or b"") if rows else b""
        if b"\n" in last and (not text.rstrip().endswith('"') if whole else last.endswith(b"\n")):
            raise unsplittable
        numbers = np.setdiff1d(np.arange(rows + len(uneven)) + rows_above + 1, list(uneven), assume_unique=True)
        ragged = tuple(number for number, filled in uneven.items() if filled)
        # Each column's blocks are let go as it is joined, so that the table is never held twice.
        blocks = {at: table[names[at]] for at in wanted}
        del table
        return Cells({at: blocks.pop(at).combine_chunks() for at in wanted}, numbers, ragged)

    return Sheet(name, tuple(header), load)


def _check_text(name: str, opener: Opener, encoding: str) -> None:
    """Refuse a file that cannot be decoded to its end."""
    with opener() as stream:
        try:
            for blocks, _ in enumerate(codecs.iterdecode(iter(partial(stream.read, BLOCK_BYTES), b""), encoding)):
                check_size(name, size=blocks * BLOCK_BYTES)
        except UnicodeError as error:
            raise InputError(
                f'{name} is not {encoding} text throughout. Save it as "CSV UTF-8", or pass --encoding.'
            ) from error


def _as_utf8(name: str, stream: pa.NativeFile, encoding: str) -> pa.NativeFile:
    """Arrow could decode as it reads, but would call Python from a thread that can then hang the process."""
    if codecs.lookup(encoding).name.startswith("utf-8"):
        return stream
    return pa.BufferReader(in_memory(name, pa.transcoding_input_stream(stream, encoding, "utf-8")))


def _find_header(text: str, known: Container[str]) -> tuple[str, list[str], int, int]:
    """The separator that gives the likeliest header, that header, and the lines and rows down to its end."""
    lines = list(islice(io.StringIO(text, newline=""), 4 * HEADER_WITHIN))
    separators = [each for each in ",\t;|" if any(each in line for line in lines)] or [",", " "]
    rows: dict[str, list[list[str]]] = {each: [] for each in separators}
    ends: dict[str, list[int]] = {each: [] for each in separators}
    for each in separators:
        with suppress(csv.Error):
            for row in islice(reader := csv.reader(lines, delimiter=each, skipinitialspace=True), HEADER_WITHIN):
                rows[each].append(row)
                ends[each].append(reader.line_num)
    found = {each: find_header(rows[each], known) for each in separators}
    separator = max(found, key=lambda each: found[each][0])
    if not rows[separator]:
        return separator, [], 0, 0
    position = found[separator][1]
    header = header_at(rows[separator], position)
    body = [row for row in rows[separator][position + 1 :] if any(row)]

    # A separator may end the rows and not the header, or the header and not the rows.
    if body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
        header.append("")
    elif body and header[-1:] == [""] and all(len(row) == len(header) - 1 for row in body):
        header.pop()
    return separator, header, ends[separator][position], position + 1
