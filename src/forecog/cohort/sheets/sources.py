"""From whatever the user gave to a sheet. Files are told apart by their first bytes, never by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa

from forecog.cohort.findings import quoted
from forecog.cohort.sheets import binary, delimited, r
from forecog.cohort.sheets.sheet import Sheet, check_size, from_frame, header_score, in_memory
from forecog.errors import InputError
from forecog.files import PathLike

Source: TypeAlias = PathLike | pd.DataFrame | IO[bytes]
Sources: TypeAlias = Source | Iterable[Source]


def as_sources(given: Sources) -> list[Source]:
    """One source or several as a list, in which every path is a `Path`."""
    single = isinstance(given, str | bytes | Mapping | pd.DataFrame) or hasattr(given, "read")
    several: Iterable[Any] = given if isinstance(given, Iterable) and not single else [given]
    return [Path(source) if isinstance(source, str | os.PathLike) else source for source in several]


def open_sheets(source: Source, known: Container[str], encoding: str | None = None) -> list[Sheet]:
    """Open every table of a source.

    Parameters
    ----------
    source
        A path, a DataFrame or an open file.
    known
        The keys, as `name_key` gives them, of the names by which a header is told from a title.
    encoding
        The encoding of the file's text, where the file does not state it.

    Returns
    -------
    list of Sheet
        At least one. A workbook has one for each worksheet, and an R workspace one for each data frame.
    """
    if isinstance(source, pd.DataFrame):
        return [from_frame("the table", source)]
    try:
        b"a".decode(encoding or "utf-8", "replace")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Name one such as utf-8 or cp1252.') from None
    statistical = partial(binary.open_statistical, encoding=encoding)
    readers: dict[bytes, Callable[[str, pa.NativeFile], list[Sheet]]] = {
        rb"PAR1": binary.open_parquet,
        rb"PK\x03\x04|\xd0\xcf\x11\xe0": partial(binary.open_workbook, known=known),
        rb"\$FL[23]": partial(statistical, reader="read_sav"),
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": partial(statistical, reader="read_dta"),
        rb"\0{12}\xc2\xea\x81\x60": partial(statistical, reader="read_sas7bdat"),
        rb"HEADER RECORD\*": partial(statistical, reader="read_xport"),
        rb"RD[AX][23]\n|X\n\0|A\n[23]\n\d{6}\n|BZh\d1AY|\xfd7zXZ": partial(r.open_r, encoding=encoding),
    }
    name, content = _located(source)
    with _opened(name, content) as stream:
        head = stream.read(delimited.BLOCK_BYTES)
        reader = next((reader for signature, reader in readers.items() if re.match(signature, head)), None)
        if reader is None:
            return [delimited.open_delimited(name, partial(_opened, name, content), head, known, encoding)]
        whole = stream if stream.seekable() else pa.BufferReader(head + in_memory(name, stream).to_pybytes())
        whole.seek(0)
        sheets = reader(name, whole)
    if not sheets:
        raise InputError(f"{name} is empty. Give a table with a header and a row a visit.")
    return [
        replace(sheet, name=f"{name} [{sheet.part}]" if len(sheets) > 1 else name, load=_explained(name)(sheet.load))
        for sheet in sheets
    ]


def open_sheet(source: Source, known: Container[str], encoding: str | None = None) -> Sheet:
    """Open a source that must hold one table, perhaps beside worksheets of notes. See `open_sheets`."""
    sheets = open_sheets(source, known, encoding)
    tables = [sheet for sheet in sheets if header_score(sheet.header, known)[0]] if len(sheets) > 1 else sheets
    if len(tables) > 1:
        names = quoted(sheet.part for sheet in tables)
        raise InputError(f"{_name(source)} holds {len(tables)} tables ({names}). Save each as a file of its own.")
    return tables[0] if tables else max(sheets, key=lambda sheet: header_score(sheet.header, known))


def _name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return str(Path(source))
    return str(getattr(source, "filename", None) or getattr(source, "name", None) or "the file")


def _located(source: PathLike | IO[bytes]) -> tuple[str, Path | pa.Buffer]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if path.is_file():
            check_size(str(path), size=path.stat().st_size)
            return str(path), path
        with _explained(str(path)), path.open("rb") as pipe:
            return str(path), in_memory(str(path), pipe)
    if not hasattr(source, "read"):
        raise InputError(f"A {type(source).__name__} is not a table. Give a path, a DataFrame or an open file.")
    return _name(source), in_memory(_name(source), source)


@contextmanager
def _opened(name: str, content: Path | pa.Buffer) -> Iterator[pa.NativeFile]:
    """Open one of Arrow's own streams, because Arrow reads ahead on a thread that must not need Python."""
    with _explained(name):
        stream = pa.OSFile(os.fsencode(content)) if isinstance(content, Path) else pa.BufferReader(content)
        gzipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(0)
        yield pa.CompressedInputStream(stream, "gzip") if gzipped else stream


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"{name} cannot be opened. Close it elsewhere, or ask for access.") from error
    except Exception as error:  # Each library has its own errors for a file that is cut short or corrupt.
        raise InputError(
            f"{name} is damaged, has a password or is not a table. Give a whole table, and unpack a zip first."
        ) from error
