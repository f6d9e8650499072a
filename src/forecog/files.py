"""Writing results so that nothing finished is lost and nothing half-written looks finished."""

from __future__ import annotations

import csv
import errno
import filecmp
import hashlib
import io
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from forecog.errors import ForecogError, InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

PathLike = str | os.PathLike[str]
Contents = bytes | Callable[[Path], None]
"""A file's bytes, or for one too large to hold in memory, a function that writes it."""

PARTIAL_PREFIX = ".partial-"
LOCK_NAME = ".lock"
# What a spreadsheet would run as a formula.
_FORMULA_STARTS = tuple("=+-@\t\r")
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write to, which takes its place only if the block finishes.

    The sibling keeps the suffixes of `path`, for libraries that choose a format by them.
    """
    target = Path(path)
    partial = target.parent.joinpath(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}-{target.name}")
    with _naming_failures(target):
        _require_file_name(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: Contents) -> None:
    with atomic(path) as partial:
        if callable(content):
            content(partial)
        else:
            partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: PathLike, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table as CSV without its index. Text that a spreadsheet would run gets a leading apostrophe."""
    return _as_texts(table).to_csv(index=False, lineterminator="\n").encode()


def bulk_csv_bytes(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """As `csv_bytes`, but ten times faster and without Python's lock: text is quoted, and 1.0 is 1."""
    text = io.BytesIO()
    _stream_csv(table, text, header)
    return text.getvalue()


def bulk_csv(table: pd.DataFrame) -> Contents:
    """As `bulk_csv_bytes`, for a table whose text is too large to hold in memory."""

    def write(path: Path) -> None:
        with path.open("wb") as file:
            _stream_csv(table, file, header=True)

    return write


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    write_bytes(path, csv_bytes(table))


def plain_csv_bytes(columns: Mapping[str, np.ndarray]) -> bytes:
    """As `csv_bytes`, from arrays by name. It spares a short command the time that loading pandas would take."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (columns, *rows):
        writer.writerow("" if cell != cell else _as_text(cell) for cell in row)  # Only NaN differs from itself.
    return text.getvalue().encode()


def publish(path: PathLike, content: bytes, *, overwrite: bool = False) -> None:
    """Write a user's result. A file with other content is replaced only if `overwrite` is set."""
    publish_together({Path(path): content}, overwrite=overwrite)


def publish_together(contents: Mapping[Path, bytes], *, overwrite: bool = False) -> None:
    """As `publish`, for several files. If one may not be replaced, none is written."""
    kept = [target for target in contents if target.is_file() and not overwrite]
    for target in kept:
        if target.read_bytes() != contents[target]:
            raise InputError(f"{target} already holds a different result. Choose another name, or pass --overwrite.")
    for target, content in contents.items():
        if target not in kept:
            write_bytes(target, content)


def replace_set(
    folder: PathLike, contents: Mapping[str, bytes], patterns: Iterable[str], *, overwrite: bool, what: str
) -> None:
    """Write files that belong together, so that none is left over from an earlier set of the same kind.

    `contents` are by path within `folder`, and the glob `patterns` match every file that such a set can have. Unless
    `overwrite` is set, an earlier set that differs is an error, whose message calls it `what`.
    """
    with replacing_set(folder, patterns, overwrite=overwrite, what=what) as write:
        for name, content in contents.items():
            write(name, content)


@contextmanager
def replacing_set(
    folder: PathLike, patterns: Iterable[str], *, overwrite: bool, what: str
) -> Iterator[Callable[[str, Contents], None]]:
    """As `replace_set`, for files that are made one at a time. Yield a function that takes each name and its contents.

    The files wait in a hidden folder. Only if the block finishes do they take their places: those in
    subfolders first, and otherwise in the order written.
    """
    hidden = Path(folder, f"{PARTIAL_PREFIX}set")
    waiting: dict[Path, Path] = {}

    def write(name: str, content: Contents) -> None:
        write_bytes(hidden / name, content)
        waiting[Path(folder, name)] = hidden / name

    def is_unchanged(path: Path) -> bool:
        return path in waiting and filecmp.cmp(path, waiting[path], shallow=False)

    with locked(folder):
        try:
            yield write
            earlier = [path for pattern in patterns for path in Path(folder).glob(pattern) if path.is_file()]
            if not overwrite and not all(map(is_unchanged, earlier)):
                raise InputError(f"{folder} already holds {what}. Choose another folder with -o, or pass --overwrite.")
            remove(*earlier)
            for target in sorted(waiting, key=lambda path: -len(path.parts)):
                with atomic(target) as partial:
                    waiting[target].replace(partial)
            remove_empty_folders(*(path.parent for path in earlier))
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


@contextmanager
def locked(folder: PathLike, name: str = LOCK_NAME, *, wait: bool = False) -> Iterator[None]:
    """Hold a folder against other runs. The system lets go of the lock if this process dies.

    If another run holds it, that is an error unless `wait` is set. `name` may lie in a subfolder.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(Path(folder, name), blocking=wait)
    with _naming_failures(Path(folder)):
        if Path(folder).is_file():
            raise InputError(f"{folder} is a file. Give the name of a folder to write to.")
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder} is in use by another run. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def remove(*paths: PathLike) -> None:
    """Delete those of these files that exist."""
    for path in map(Path, paths):
        with _naming_failures(path):
            path.unlink(missing_ok=True)


def remove_empty_folders(*folders: PathLike) -> None:
    """Delete those of these folders that hold nothing, the deepest first."""
    for folder in sorted({Path(each) for each in folders}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def remove_partials(folder: PathLike, ending: str = "") -> None:
    """Clear what a killed run was writing in `folder`, under names that match the glob `*ending`. Hold its lock."""
    remove(*Path(folder).glob(f"{PARTIAL_PREFIX}*{ending}"))


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(content: Any) -> str:
    """A short digest of anything that JSON can hold, whatever the order of its keys."""
    return bytes_digest(json.dumps(content, sort_keys=True).encode())[:16]


def _stream_csv(table: pd.DataFrame, stream: BinaryIO, header: bool) -> None:
    import pyarrow
    import pyarrow.csv

    rows = pyarrow.Table.from_pandas(_as_texts(table), preserve_index=False, nthreads=1)
    pyarrow.csv.write_csv(rows, stream, pyarrow.csv.WriteOptions(include_header=header))


def _as_texts(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.rename(columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        column = table.iloc[:, position] if dtype.kind in "OU" else None
        if column is not None and (dtype != "str" or column.str.startswith(_FORMULA_STARTS).any()):
            safe.isetitem(position, column.map(_as_text))
    return safe


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _require_file_name(target: Path) -> None:
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "a device or a pipe"
        raise InputError(f"{target} is {kind}. Give the name of a file to write.")


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free some space or choose" if error.errno in _OUT_OF_SPACE else "Choose"
        raise ForecogError(
            f"{path} cannot be written: {error.strerror or error}. {remedy} another place, then run the command again."
        ) from error
