"""The decisions that reviewers have made about scans, which lie in `review*.csv` files beside the feature table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from forecog.cohort.sheets import name_key, open_sheet
from forecog.errors import InputError

_FILE_NAME = re.compile(r"review(?![a-z]).*\.csv", re.IGNORECASE)
_COLUMNS = ("scan", "decision", "reason", "time")


class Decision(NamedTuple):
    """A reviewer's decision about one scan. `time` is in seconds since 1970, or 0 if the file does not give it."""

    excluded: bool
    reason: str
    time: float = 0


class Review(NamedTuple):
    """The decisions by the scan's name, the files that they came from, and what the user should be told of them."""

    decisions: dict[str, Decision]
    files: list[Path]
    notices: list[str]

    @property
    def excluded(self) -> set[str]:
        return {scan for scan, decision in self.decisions.items() if decision.excluded}


def read_review(folder: Path) -> Review:
    """Combine every review file in a folder, such as `review.csv` and `review (1).csv`.

    The latest decision about a scan counts, and a decision with no time is older than any that has one. Between
    equal times the file that was changed last wins, and a notice says so.

    Parameters
    ----------
    folder
        The folder that holds the feature table.
    """
    paths = [path for path in folder.glob("[Rr]*") if _FILE_NAME.fullmatch(path.name)]
    paths.sort(key=lambda path: (path.stat().st_mtime, path.name))
    rows = [(scan, decision, path) for path in paths for scan, decision in _read_file(path)]
    rows.sort(key=lambda row: row[1].time)
    latest = {scan: (decision, path) for scan, decision, path in rows}

    notices = []
    for scan, decision, path in rows:
        final, final_path = latest[scan]
        clearly_earlier = 0 < decision.time < final.time
        if decision.excluded != final.excluded and path != final_path and not clearly_earlier:
            notices.append(
                f"{path.name} and {final_path.name} disagree about {scan}, and {final_path.name} was followed. "
                "Delete the row that is wrong."
            )
    return Review({scan: decision for scan, (decision, _) in latest.items()}, paths, notices)


def _read_file(path: Path) -> Iterator[tuple[str, Decision]]:
    sheet = open_sheet(path, set(_COLUMNS))
    places = {key: place for place, key in enumerate(map(name_key, sheet.header)) if key in _COLUMNS}
    if not {"scan", "decision"} <= places.keys():
        raise InputError(f'{path} lacks the column "scan" or "decision". Save it from the QC page, or add them.')
    cells = sheet.load(list(places.values()))
    if cells.ragged:
        raise InputError(f"{path}, row {cells.ragged[0]} has more or fewer cells than the header. Quote any commas.")

    columns = [cells.columns[place].to_pylist() for place in places.values()]
    for number, *values in zip(cells.rows, *columns, strict=True):
        row = {key: str(value or "").strip() for key, value in zip(places, values, strict=True)}
        if row["decision"]:
            yield row["scan"], _decision(row, place=f"{path}, row {number}")


def _decision(row: dict[str, str], place: str) -> Decision:
    word = row["decision"].lower()
    if word not in ("keep", "exclude"):
        raise InputError(f'{place}: "{row["decision"]}" is no decision. Write "keep" or "exclude".')
    if not row.get("time"):
        return Decision(word == "exclude", row.get("reason", ""))
    try:
        time = datetime.fromisoformat(row["time"])
    except ValueError:
        raise InputError(f'{place}: "{row["time"]}" is no time. Write, say, 2025-03-31T14:05, or nothing.') from None
    return Decision(word == "exclude", row.get("reason", ""), time.replace(tzinfo=time.tzinfo or UTC).timestamp())
