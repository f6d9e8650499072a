"""CSV, TSV and their relatives, plain or gzipped, streamed so that only the wanted columns are held."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from forecog.cohort.sheets.sheet import HEADER_WITHIN, Cells, Sheet, check_size, find_header
from forecog.errors import InputError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_SEPARATORS = ",\t;|"
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_BLOCK_BYTES = 2**21
_MOST_UNEVEN_ROWS = 10_000
_MOST_LINES_A_CELL = 1000
_LONGEST_CELL = 2**16
_COMMON_BLANKS = ["", " ", "NA", "n/a"]
_MOST_CELLS_A_BLOCK = 20_000_000


def open_delimited(name: str, opener: Opener, known: Container[str], encoding: str | None) -> Sheet:
    with opener() as stream:
        head = stream.read(_BLOCK_BYTES)
    encoding = encoding or json.detect_encoding(head).removesuffix("-sig")
    text = head.decode(encoding, "replace").lstrip("\ufeff")
    if not text.strip():
        raise InputError(f"{name} is empty. Give a table with a header and a row a visit.")
    if "\0" in text[:100].splitlines()[0]:
        raise InputError(f"{name} is not a table of text. Give a CSV, TSV, xlsx or Parquet file.")
    # FreeSurfer alone separates its tables by spaces.
    separators = _SEPARATORS + " " * text.startswith(("Measure:volume ", "lh.aparc.", "rh.aparc."))
    lines = list(islice(io.StringIO(text, newline=""), 4 * HEADER_WITHIN))
    split = {each: _first_rows(lines, each) for each in separators}
    found = {each: find_header(rows, known) for each, (rows, _) in split.items()}
    separator = max(found, key=lambda each: found[each][0])
    (rows, ends), position = split[separator], found[separator][1]
    if not rows:
        raise InputError(f"{name} is not a table of text. Give a CSV, TSV, xlsx or Parquet file.")
    if _UNDECODED in "".join(rows[position]):
        raise _wrong_encoding(name, encoding)
    header = _as_wide_as_rows(rows[position], rows[position + 1 :])
    body = _Body(name, opener, encoding, separator, ends[position], position + 2, len(header))
    return Sheet(name, header, body.load)


def _first_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows as far as this separator makes sense of them, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    with suppress(csv.Error):
        for row in islice(reader, HEADER_WITHIN):
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _as_wide_as_rows(header: list[str], rows: list[list[str]]) -> tuple[str, ...]:
    """Allow for a separator that ends the header and not the rows, or the rows and not the header."""
    filled = [row for row in rows if any(row)]
    if filled and all(len(row) == len(header) + 1 and not row[-1].strip() for row in filled):
        return (*header, "")
    if filled and header[-1:] == [""] and all(len(row) == len(header) - 1 for row in filled):
        return tuple(header[:-1])
    return tuple(header)


@dataclass(frozen=True)
class _Body:
    """The rows under a header."""

    name: str
    opener: Opener
    encoding: str
    separator: str
    lines_above: int
    first_row: int
    width: int

    def load(self, wanted: Sequence[int]) -> Cells:
        tables, rows = [], 0
        uneven: dict[int, bool] = {}
        with self.opener() as stream, io.TextIOWrapper(stream, self.encoding, "replace") as text:
            for block in self._blocks(text):
                table, skipped = self._parse(block, wanted)
                uneven |= {self.first_row + rows + len(uneven) + at: filled for at, filled in skipped.items()}
                tables.append(table)
                rows += len(table)
                check_size(self.name, rows=rows, columns=len(wanted), size=stream.tell())
                if len(uneven) > _MOST_UNEVEN_ROWS:
                    raise self._unsplittable()
        if not tables:
            raise InputError(f"{self.name} has a header and no rows. Give a table with a row a visit.")
        table = pa.concat_tables(tables)
        columns = {position: table[str(position)].combine_chunks() for position in wanted}
        # Stray bytes do no harm in the columns that are not read, which is where free text usually is.
        if any(_UNDECODED.encode() in column.buffers()[2].to_pybytes() for column in columns.values()):
            raise _wrong_encoding(self.name, self.encoding)
        numbers = np.arange(rows + len(uneven)) + self.first_row
        ragged = tuple(number for number, filled in uneven.items() if filled)
        return Cells(columns, numbers[~np.isin(numbers, list(uneven))], ragged)

    def _blocks(self, text: IO[str]) -> Iterator[str]:
        """Whole rows, a few megabytes at a time.

        Arrow can stream by itself, but it reads ahead on a thread that can hang the process after an error.
        """
        for _ in range(self.lines_above):
            text.readline()
        while block := text.read(_BLOCK_BYTES):
            for _ in range(_MOST_LINES_A_CELL):
                block += (line := text.readline(_BLOCK_BYTES))
                if len(line) == _BLOCK_BYTES:
                    raise self._unsplittable()
                if not line or not self._ends_within_quotes(block):
                    break
            # The parser gives even an empty line all its cells.
            if block.count("\n") * self.width > _MOST_CELLS_A_BLOCK:
                raise InputError(f"{self.name} has a vast number of empty or short lines. Remove them.")
            yield block

    def _ends_within_quotes(self, block: str) -> bool:
        """Whether the last quotation mark opens a cell. Only one with a boundary on both sides needs them counted."""
        before, mark, after = block[-_LONGEST_CELL:].replace('""', "").rpartition('"')
        boundaries = (self.separator, "\n", "")
        return bool(mark) and before[-1:] in boundaries and (after[:1] not in boundaries or block.count('"') % 2 == 1)

    def _parse(self, block: str, wanted: Sequence[int]) -> tuple[pa.Table, dict[int, bool]]:
        """The wanted columns as text; and by position, whether each row of the wrong length held anything."""
        uneven = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven[row.number - 1] = bool(row.text.strip(f'{self.separator} \t"\x1a'))
            return "error" if len(uneven) > _MOST_UNEVEN_ROWS or self._hides_rows(row.text) else "skip"

        content = pa.array([block], pa.string()).buffers()[2]
        types = {str(position): pa.string() for position in (*wanted, self.width - 1)}
        names = list(map(str, range(self.width)))
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False)
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        )
        converting = pyarrow.csv.ConvertOptions(
            include_columns=list(types), column_types=types, null_values=_COMMON_BLANKS, strings_can_be_null=True
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            raise self._unsplittable() from error
        if len(table) and self._hides_rows(table[names[-1]][-1].as_py() or ""):
            raise self._unsplittable()
        return table, uneven

    def _hides_rows(self, text: str) -> bool:
        """A quotation mark that is never closed turns all the later rows into one cell."""
        return any(line.count(self.separator) == self.width - 1 for line in text.splitlines()[1:])

    def _unsplittable(self) -> InputError:
        return InputError(
            f"{self.name} cannot be split into rows of {self.width} cells, as its header has. "
            "Look for a quotation mark that is never closed, or save the table again as CSV."
        )


def _wrong_encoding(name: str, encoding: str) -> InputError:
    return InputError(
        f'{name} is not {encoding.upper()} text. Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252.'
    )
