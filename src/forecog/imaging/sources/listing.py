"""A table that lists scans: `participant` and `path`, and perhaps `date` and `session`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from forecog.cohort.sheets import Sheet, distinct, name_key, open_sheet, to_days
from forecog.errors import InputError
from forecog.imaging.sources.scan import Scan

_COLUMNS = {
    "participant": ("participant", "participantid", "ptid", "subject", "subjectid", "rid", "id"),
    "path": ("path", "filepath", "file", "filename", "scan", "image", "t1"),
    "date": ("date", "scandate", "acqdate", "acqtime", "examdate"),
    "session": ("session", "sessionid"),
}


def read_listing(path: Path) -> list[Scan]:
    """Paths count from the table's own folder. Scans that share a participant and a visit become runs, in order."""
    sheet = open_sheet(path, {name for names in _COLUMNS.values() for name in names})
    positions = _positions(sheet)
    cells = sheet.load(list(positions.values()))
    _refuse(sheet, cells.ragged, "has more or fewer cells than the header", "Put quotes around a path with a comma.")
    blank = pa.nulls(len(cells.rows), pa.string())
    column = {role: cells.columns[positions[role]] if role in positions else blank for role in _COLUMNS}
    listed = zip(
        [str(cell or "").strip() for cell in column["path"].to_pylist()],
        [text.removeprefix("sub-") for text in _texts(column["participant"])],
        [text.removeprefix("ses-") for text in _texts(column["session"])],
        _dates(sheet, column["date"], cells.rows),
        strict=True,
    )
    filled = {row: values for row, values in zip(cells.rows, listed, strict=True) if any(values)}
    _refuse(sheet, [row for row in filled if not all(filled[row][:2])], "lacks a participant or a path", "Fill it in.")
    scans = (
        Scan(Path(os.path.normpath(path.parent / file)), participant, session, date)
        for file, participant, session, date in filled.values()
    )
    return _as_runs(list(dict.fromkeys(scans)))


def _positions(sheet: Sheet) -> dict[str, int]:
    header = [name_key(name) for name in sheet.header]
    found = {role: [header.index(name) for name in names if name in header] for role, names in _COLUMNS.items()}
    if missing := [role for role in ("participant", "path") if not found[role]]:
        raise InputError(
            f'{sheet.name} has no column "{missing[0]}". A listing of scans has the columns participant, date and path.'
        )
    return {role: positions[0] for role, positions in found.items() if positions}


def _texts(cells: pa.Array) -> list[str]:
    texts, places = distinct(cells)
    return [texts[place] for place in places]


def _dates(sheet: Sheet, cells: pa.Array, rows: np.ndarray) -> list[str]:
    days, ambiguous = to_days(cells)
    _refuse(sheet, rows[ambiguous], "has a date that could be day-first or month-first", "Write dates as YYYY-MM-DD.")
    _refuse(sheet, rows[np.isinf(days)], "has a date that cannot be read", "Write dates as YYYY-MM-DD.")
    return ["" if np.isnan(day) else str(np.datetime64(int(day), "D")) for day in days]


def _refuse(sheet: Sheet, rows: Sequence[int] | np.ndarray, problem: str, remedy: str) -> None:
    if len(rows):
        more = f" (as do {len(rows) - 1} more)" if len(rows) > 1 else ""
        raise InputError(f"{sheet.name}, row {rows[0]} {problem}{more}. {remedy}")


def _as_runs(scans: Sequence[Scan]) -> list[Scan]:
    """The first keeps its plain name, so adding a repeat to the table renames nothing."""
    seen: Counter[tuple[str, ...]] = Counter()
    numbered = []
    for scan in scans:
        seen[visit := (scan.participant, scan.name.lower())] += 1
        numbered.append(replace(scan, entities=f"run-{seen[visit]}") if seen[visit] > 1 else scan)
    return numbered
