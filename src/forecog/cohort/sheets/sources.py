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

from forecog.cohort.sheets import binary, delimited
from forecog.cohort.sheets.sheet import Sheet, check_size, from_frame, in_memory
from forecog.errors import InputError
from forecog.files import PathLike

Source: TypeAlias = PathLike | pd.DataFrame | IO[bytes]
Sources: TypeAlias = Source | Iterable[Source]


def as_sources(given: Sources) -> list[Source]:
    """A list, in which every path is a `Path`."""
    single = isinstance(given, str | bytes | Mapping | pd.DataFrame) or hasattr(given, "read")
    several: Iterable[Any] = given if isinstance(given, Iterable) and not single else [given]
    return [Path(source) if isinstance(source, str | os.PathLike) else source for source in several]


def open_sheet(source: Source, known: Container[str], encoding: str | None = None) -> Sheet:
    """Open a table. `known` holds the keys of the names by which a header is told from a title."""
    if isinstance(source, pd.DataFrame):
        return from_frame("the table", source)
    try:
        b"a".decode(encoding or "utf-8", "replace")
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding. Name one such as utf-8 or cp1252.') from None
    readers: dict[bytes, Callable[[str, pa.NativeFile], Sheet]] = {
        rb"PAR1": binary.open_parquet,
        rb"PK\x03\x04|\xd0\xcf\x11\xe0": partial(binary.open_workbook, known=known),
        rb"\$FL[23]": partial(binary.open_statistical, reader="read_sav"),
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": partial(binary.open_statistical, reader="read_dta"),
        rb"\0{12}\xc2\xea\x81\x60": partial(binary.open_statistical, reader="read_sas7bdat"),
        rb"HEADER RECORD\*": partial(binary.open_statistical, reader="read_xport"),
        rb"RD[AX][23]\n|X\n\0|BZh\d1AY|\xfd7zXZ": binary.open_r,
    }
    name, content = _located(source)
    with _opened(name, content) as stream:
        head = stream.read(delimited.BLOCK_BYTES)
        for signature, reader in readers.items():
            if re.match(signature, head):
                whole = stream if stream.seekable() else pa.BufferReader(head + in_memory(name, stream).to_pybytes())
                whole.seek(0)
                sheet = reader(name, whole)
                return replace(sheet, load=_explained(name)(sheet.load))
        return delimited.open_delimited(name, partial(_opened, name, content), head, known, encoding)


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
    name = str(getattr(source, "filename", None) or getattr(source, "name", None) or "the file")
    return name, in_memory(name, source)


@contextmanager
def _opened(name: str, content: Path | pa.Buffer) -> Iterator[pa.NativeFile]:
    """Arrow's own streams, since it reads ahead on a thread that must not need Python."""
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
