"""From whatever the user gave to a sheet. Files are told apart by their first bytes, never by their names."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import pandas as pd
import pyarrow as pa

from forecog.cohort.sheets.delimited import Opener, open_delimited
from forecog.cohort.sheets.sheet import MAX_BYTES, Sheet, check_size
from forecog.cohort.sheets.typed import open_frame, open_parquet, open_workbook
from forecog.errors import InputError
from forecog.files import PathLike

Source: TypeAlias = PathLike | pd.DataFrame | IO[bytes]
Sources: TypeAlias = Source | Iterable[Source]

# What the libraries raise on a file that is cut short or corrupt. Malformed XML is a SyntaxError.
_DAMAGE = (OSError, EOFError, LookupError, ValueError, TypeError, SyntaxError, RuntimeError)


def as_sources(given: Sources) -> list[Source]:
    """A list, in which every path is a `Path`."""
    single = isinstance(given, str | bytes | Mapping | pd.DataFrame) or hasattr(given, "read")
    several: Iterable[Any] = given if isinstance(given, Iterable) and not single else [given]
    return [Path(source) if isinstance(source, str | os.PathLike) else source for source in several]


def open_sheet(source: Source, known: Container[str], encoding: str | None = None) -> Sheet:
    """Open a table. `known` holds the keys of the names by which a header is told from a title."""
    if isinstance(source, pd.DataFrame):
        return open_frame("the table", source)
    name, opener = _opener(source)
    with opener() as stream:
        signature = stream.read(4)
    if signature == b"PAR1":
        return open_parquet(name, opener)
    if signature == b"PK\x03\x04":
        return open_workbook(name, opener, known)
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old or password-protected Excel file. Save it as xlsx or CSV.")
    if signature.startswith(b"\x1f\x8b"):
        opener = partial(_unzipped, opener)
    return open_delimited(name, opener, known, _codec(encoding))


def _opener(source: PathLike | IO[bytes]) -> tuple[str, Opener]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if path.is_file():
            check_size(str(path), size=path.stat().st_size)
            return str(path), partial(_opened, str(path), path)
        with _opened(str(path), path) as pipe:
            return _opener(pipe)
    if not hasattr(source, "read"):
        raise InputError(f"A {type(source).__name__} is not a table. Give a path, a DataFrame or an open file.")
    name = str(getattr(source, "filename", None) or getattr(source, "name", None) or "the file")
    content = io.BytesIO()
    while block := source.read(2**20):
        content.write(block.encode() if isinstance(block, str) else block)
        check_size(name, size=content.tell(), max_size=MAX_BYTES // 4)
    return name, partial(_opened, name, content.getvalue())


@contextmanager
def _opened(name: str, content: Path | bytes) -> Iterator[IO[bytes]]:
    try:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
            yield stream
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(
            f"{name} cannot be opened: {error.strerror}. Close it elsewhere, or ask for access."
        ) from error
    except (*_DAMAGE, zlib.error, zipfile.BadZipFile, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"{name} is damaged or is not a table. Give a whole CSV, TSV, xlsx or Parquet file, and unpack a zip first."
        ) from error


@contextmanager
def _unzipped(opener: Opener) -> Iterator[IO[bytes]]:
    with opener() as packed, gzip.open(packed) as stream:
        yield cast("IO[bytes]", stream)


def _codec(encoding: str | None) -> str | None:
    try:
        b"a".decode(encoding or "utf-8", "replace")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Name one such as utf-8 or cp1252.') from None
    return encoding and codecs.lookup(encoding).name.removesuffix("-sig")
