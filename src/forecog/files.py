"""Writing results so that nothing finished is lost and nothing half-written looks finished."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forecog.errors import ForecogError, InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

PARTIAL_PREFIX = ".partial-"
LOCK_NAME = ".lock"
# What a spreadsheet would run as a formula.
_FORMULA = r"^([=+\-@\t\r])"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write to, which takes its place only if the block finishes.

    The sibling keeps the suffixes of `path`, for libraries that choose a format by them.
    """
    target = Path(path)
    partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}-{target.name}")
    with _naming_failures(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: PathLike, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table as CSV without its index. Text that a spreadsheet would run gets a leading apostrophe."""
    text = table.select_dtypes(include=["object", "string", "category"])
    safe = table.assign(**{name: text[name].astype("str").str.replace(_FORMULA, r"'\1", regex=True) for name in text})
    safe.columns = table.columns.astype("str").str.replace(_FORMULA, r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    write_bytes(path, csv_bytes(table))


def publish(path: PathLike, content: bytes, *, overwrite: bool = False) -> None:
    """Write a user's result. A file with other content is replaced only if `overwrite` is set."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    if target.exists() and not overwrite:
        if target.read_bytes() == content:
            return
        raise InputError(f"{target} already holds a different result. Choose another name, or pass --overwrite.")
    write_bytes(target, content)


@contextmanager
def locked(folder: PathLike, name: str = LOCK_NAME) -> Iterator[None]:
    """Hold a folder against other runs. The system lets go of the lock if this process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(Path(folder, name), blocking=False)
    with _naming_failures(Path(folder)):
        Path(folder).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder} is in use by another run. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def file_digest(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fingerprint(content: Any) -> str:
    """A short digest of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise ForecogError(
            f"{path} cannot be written: {reason}. Free some space or choose another place, then run the command again."
        ) from error
