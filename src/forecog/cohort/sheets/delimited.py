"""CSV, TSV and their relatives, plain or gzipped, streamed so that only the wanted columns are held."""

from __future__ import annotations

import codecs
import csv
import io
import json
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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


def open_delimited(name: str, opener: Opener, known: Container[str], encoding: str | None) -> Sheet:
    with opener() as stream:
        head = stream.read(_BLOCK_BYTES)
    encoding = encoding or json.detect_encoding(head).removesuffix("-sig")
    lines = list(islice(io.StringIO(head.decode(encoding, "replace").lstrip("\ufeff"), newline=""), HEADER_WITHIN))
    if not any(line.strip() for line in lines):
        raise InputError(f"{name} is empty. Give a table with a header and a row a visit.")
    if "\0" in lines[0]:
        raise InputError(f"{name} is not a table of text. Give a CSV, TSV, xlsx or Parquet file.")
    # FreeSurfer alone separates its tables by spaces.
    separators = _SEPARATORS + " " * lines[0].startswith(("Measure:volume ", "lh.aparc.", "rh.aparc."))
    split = {
        each: [next(csv.reader([line], delimiter=each, skipinitialspace=True)) for line in lines] for each in separators
    }
    found = {each: find_header(rows, known) for each, rows in split.items()}
    separator = max(found, key=lambda each: found[each][0])
    position = found[separator][1]
    if _UNDECODED in lines[position]:
        raise _wrong_encoding(name, encoding)
    header = _as_wide_as_rows(split[separator][position], split[separator][position + 1 :])
    return Sheet(name, header, _Body(name, opener, encoding, separator, position + 1, len(header)).load)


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
    skipped: int
    width: int

    def load(self, wanted: Sequence[int]) -> Cells:
        uneven: dict[int, bool] = {}
        batches, rows = [], 0
        with self.opener() as stream, self._explaining():
            reader = pyarrow.csv.open_csv(self._as_utf8(stream), *self._options(wanted, uneven))
            for batch in reader:
                batches.append(batch)
                rows += batch.num_rows
                check_size(self.name, rows=rows, columns=len(wanted), size=len(batches) * _BLOCK_BYTES)
            table = pa.Table.from_batches(batches, reader.schema)
            if rows and self._hides_rows(table[str(self.width - 1)][-1].as_py() or ""):
                raise pa.ArrowInvalid
        numbers = np.arange(rows + len(uneven)) + self.skipped + 1
        columns = {position: table[str(position)].combine_chunks() for position in wanted}
        if any(_UNDECODED.encode() in column.buffers()[2].to_pybytes() for column in columns.values()):
            raise _wrong_encoding(self.name, self.encoding)
        ragged = tuple(number for number, filled in uneven.items() if filled)
        return Cells(columns, numbers[~np.isin(numbers, list(uneven))][:rows], ragged)

    def _as_utf8(self, stream: IO[bytes]) -> pa.NativeFile:
        """Stray bytes do no harm in the columns that are not read, which is where free text usually is."""
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        return pa.TransformInputStream(
            pa.PythonFile(stream, "r"), lambda block: decoder.decode(block, len(block) == 0).encode()
        )

    def _options(self, wanted: Sequence[int], uneven: dict[int, bool]) -> tuple[object, object, object]:
        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            uneven[row.number] = bool(row.text.strip(f'{self.separator} \t"\x1a'))
            return "error" if len(uneven) > _MOST_UNEVEN_ROWS or self._hides_rows(row.text) else "skip"

        types = {str(position): pa.string() for position in (*wanted, self.width - 1)}
        reading = pyarrow.csv.ReadOptions(
            column_names=[str(position) for position in range(self.width)],
            skip_rows=self.skipped,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        )
        converting = pyarrow.csv.ConvertOptions(
            include_columns=list(types),
            column_types=types,
            null_values=["", " ", "NA", "n/a"],
            strings_can_be_null=True,
        )
        return reading, parsing, converting

    def _hides_rows(self, text: str) -> bool:
        """A quotation mark that is never closed turns all the later rows into one cell."""
        return any(line.count(self.separator) == self.width - 1 for line in text.splitlines()[1:])

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid as error:
            if "Empty CSV" in str(error) or "Could not skip" in str(error):
                raise InputError(f"{self.name} has a header and no rows. Give a table with a row a visit.") from error
            raise InputError(
                f"{self.name} cannot be split into rows of {self.width} cells, as its header has. "
                "Look for a quotation mark that is never closed, or save the table again as CSV."
            ) from error


def _wrong_encoding(name: str, encoding: str) -> InputError:
    return InputError(
        f'{name} is not {encoding.upper()} text. Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252.'
    )
