"""CSV, TSV and their relatives, plain or gzipped, streamed so that only the wanted columns are held."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from forecog.cohort.sheets.sheet import HEADER_WITHIN, Cells, Sheet, check_size, find_header
from forecog.errors import InputError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_SEPARATORS = ",\t;|"
_BLOCK_BYTES = 2**21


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
    if "\ufffd" in lines[position]:
        raise _wrong_encoding(name, encoding)
    header = _as_wide_as_rows(split[separator][position], split[separator][position + 1 :])
    return Sheet(name, header, partial(_load, name, opener, encoding, separator, position + 1, len(header)))


def _as_wide_as_rows(header: list[str], rows: list[list[str]]) -> tuple[str, ...]:
    """Allow for a separator that ends the header and not the rows, or the rows and not the header."""
    filled = [row for row in rows if any(row)]
    if filled and all(len(row) == len(header) + 1 and not row[-1].strip() for row in filled):
        return (*header, "")
    if filled and not header[-1].strip() and all(len(row) == len(header) - 1 for row in filled):
        return tuple(header[:-1])
    return tuple(header)


def _load(
    name: str, opener: Opener, encoding: str, separator: str, skipped: int, width: int, wanted: Sequence[int]
) -> Cells:
    uneven: dict[int, bool] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = bool(row.text.strip(f'{separator} \t"\x1a'))
        return "skip" if len(uneven) < 10_000 else "error"

    names = [str(position) for position in wanted]
    reading = pyarrow.csv.ReadOptions(
        column_names=[str(position) for position in range(width)],
        skip_rows=skipped,
        encoding=encoding,
        block_size=_BLOCK_BYTES,
        use_threads=False,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    converting = pyarrow.csv.ConvertOptions(
        include_columns=names,
        column_types=dict.fromkeys(names, pa.string()),
        null_values=["", " ", "NA", "n/a"],
        strings_can_be_null=True,
    )
    batches, rows = [], 0
    with opener() as stream, _explaining(name, encoding, width):
        reader = pyarrow.csv.open_csv(stream, reading, parsing, converting)
        for batch in reader:
            batches.append(batch)
            rows += batch.num_rows
            check_size(name, rows=rows, columns=len(names), size=len(batches) * _BLOCK_BYTES)
        table = pa.Table.from_batches(batches, reader.schema)
    numbers = np.arange(rows + len(uneven)) + skipped + 1
    columns = {position: table[str(position)].combine_chunks() for position in wanted}
    ragged = tuple(number for number, filled in uneven.items() if filled)
    return Cells(columns, numbers[~np.isin(numbers, list(uneven))][:rows], ragged)


@contextmanager
def _explaining(name: str, encoding: str, width: int) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise _wrong_encoding(name, encoding) from error
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            raise InputError(f"{name} has a header and no rows. Give a table with a row a visit.") from error
        raise InputError(
            f"{name} cannot be split into rows of {width} cells, as its header has. "
            "Look for a quotation mark that is never closed, or save the table again as CSV."
        ) from error


def _wrong_encoding(name: str, encoding: str) -> InputError:
    return InputError(
        f'{name} is not {encoding.upper()} text. Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252.'
    )
