"""The tables of a BIDS dataset, with the labels and units that their JSON sidecars state."""

from __future__ import annotations

import csv
import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from forecog.cohort.sheets.cells import tidy_text
from forecog.cohort.sheets.sheet import Facts, Sheet, check_size, from_frame
from forecog.cohort.sheets.sources import open_sheet
from forecog.errors import InputError


def open_bids(root: Path, known: Container[str], encoding: str | None = None) -> list[Sheet]:
    """Open the tables of a BIDS dataset.

    Parameters
    ----------
    root
        The folder that holds `participants.tsv`.
    known
        The keys of the names by which a header is told from a title.
    encoding
        The encoding of the tables, if it is not UTF-8.

    Returns
    -------
    list of Sheet
        The participants, then their sessions, then the tables under `phenotype/`.
    """

    def described(path: Path) -> Sheet:
        return replace(open_sheet(path, known, encoding), facts=_sidecar(path.with_suffix(".json")))

    joint = root / "sessions.tsv"
    sessions = [described(joint)] if joint.is_file() else _gathered_sessions(root, encoding)
    return [described(root / "participants.tsv"), *sessions, *map(described, sorted(root.glob("phenotype/*.tsv")))]


def _gathered_sessions(root: Path, encoding: str | None) -> list[Sheet]:
    """Each person has a file of sessions. Those whose sidecars state the same facts are read as one sheet."""
    inherited = _sidecar(root / "sessions.json")
    alike: dict[str, tuple[dict[str, Facts], list[Path]]] = {}
    for path in sorted(root.glob("sub-*/sub-*_sessions.tsv")):
        facts = inherited | _sidecar(path.with_suffix(".json"))
        alike.setdefault(repr(sorted(facts.items())), (facts, []))[1].append(path)

    sheets = []
    for facts, paths in alike.values():
        name = str(root / "sub-*" / "sub-*_sessions.tsv" if len(alike) == 1 else paths[0])
        rows, places = [], []
        for path in paths:
            for number, row in _session_rows(path, encoding):
                rows.append({**row, "participant_id": path.parent.name})
                places.append((str(path), number))
                check_size(name, rows=len(rows), columns=len(row))
        if rows:
            sheets.append(replace(from_frame(name, pd.DataFrame(rows, dtype="str"), facts), places=places))
    return sheets


def _session_rows(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as stream:
            reader = csv.DictReader(stream, delimiter="\t")
            for row in reader:
                if None in row or None in row.values() or "session_id" not in row:
                    raise csv.Error(f"row {reader.line_num} does not match a header that has session_id")
                yield reader.line_num, row
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. BIDS asks for UTF-8 text with tabs between cells.") from None


def _sidecar(path: Path) -> dict[str, Facts]:
    if not path.is_file():
        return {}
    try:
        entries = json.loads(path.read_bytes())
        return {column: _facts(entry) for column, entry in entries.items() if isinstance(entry, dict)}
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{path} does not describe columns as BIDS asks: {error}. Correct or remove it.") from None


def _facts(entry: Mapping[str, Any]) -> Facts:
    # A level is its label, or an object that holds the label beside a link to an ontology.
    levels = {
        tidy_text(code): str(level.get("Description", code) if isinstance(level, dict) else level)
        for code, level in (entry.get("Levels") or {}).items()
    }
    unit = str(entry.get("Units") or "")
    return Facts(label=str(entry.get("LongName") or ""), levels=levels, unit="" if unit == "n/a" else unit)
