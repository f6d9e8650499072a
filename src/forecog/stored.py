"""Versions of what forecog stores, and the migrations that bring an older file up to the present one.

A migration edits plain JSON, before any class sees it. So the code may rename or reshape whatever it likes, at the cost
of one step here, and no class knows of an earlier format.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from forecog.errors import InputError

Document = dict[str, Any]
Migration = Callable[[Document], None]


@dataclass(frozen=True)
class Format:
    name: str
    remedy: str
    """What to do about a file that cannot be opened."""
    migrations: Sequence[Sequence[Migration]] = ()
    """The steps from version 1 to 2, then those from 2 to 3, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def require_known(self, version: int, place: object) -> None:
        if version > self.version:
            raise InputError(
                f"{place} is in {self.name} format {version}; this forecog reads up to {self.version}. Upgrade forecog."
            )

    def upgrade(self, document: Document, version: int) -> None:
        """Edit `document`, which was written in format `version`, into the present format."""
        for steps in self.migrations[version - 1 :]:
            for step in steps:
                step(document)

    @contextmanager
    def opening(self, place: object) -> Iterator[None]:
        """Whatever goes wrong in making sense of a file is that file's fault."""
        try:
            yield
        except Exception as error:
            if isinstance(error, InputError) and str(place) in str(error):
                raise
            cause = str(error).partition("\n")[0][:200] or "unreadable"
            raise InputError(f"{place} is not a forecog {self.name}, or is damaged ({cause}). {self.remedy}") from error


def rename(path: str, name: str) -> Migration:
    """The key at the dotted `path`, where a document has one, becomes `name`."""
    *parents, key = path.split(".")

    def migrate(document: Document) -> None:
        for owner in _owners(document, parents):
            if key in owner:
                owner[name] = owner.pop(key)

    return migrate


def add(path: str, value: Any) -> Migration:
    """A new key at the dotted `path` gets the `value` that older files implied."""
    *parents, key = path.split(".")

    def migrate(document: Document) -> None:
        for owner in _owners(document, parents):
            owner.setdefault(key, value)

    return migrate


def _owners(node: Any, path: Sequence[str]) -> Iterator[Document]:
    """The objects at `path`, which passes through every item of a list."""
    if isinstance(node, list):
        for item in node:
            yield from _owners(item, path)
    elif isinstance(node, dict):
        yield from _owners(node.get(path[0]), path[1:]) if path else [node]
