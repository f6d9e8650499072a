"""Files named as BIDS names them, and the places where BIDS and Clinica keep a scan's date."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

from forecog.imaging.sources.scan import Scan, bids_label, nifti_stem

_NAME = re.compile(r"sub-.+?(?=_[a-z]+-|_[A-Za-z][A-Za-z0-9]*$|$)")
_T1_SUFFIXES = ("", "t1w", "t1", "unit1", "mprage")
_KEPT_ENTITIES = ("acq", "ce", "rec", "run", "echo")
_LATEST_SHIFTED_YEAR = 1925  # BIDS marks anonymised dates by moving them this far back.


def is_other_image(path: Path) -> bool:
    """Whether the name says that this is no raw T1 scan."""
    entities = _entities(path)
    return bool(entities) and (entities["suffix"].lower() not in _T1_SUFFIXES or entities.get("part", "mag") != "mag")


def bids_scan(path: Path) -> Scan | None:
    if not (entities := _entities(path)):
        return None
    session = entities.get("ses", "")
    kept = "_".join(f"{key}-{bids_label(entities[key])}" for key in _KEPT_ENTITIES if key in entities)
    return Scan(path, entities["sub"], session, scan_date(path, session), kept)


def scan_date(path: Path, session: str = "") -> str:
    for text in _stated_dates(path, session):
        with suppress(ValueError):  # "n/a"
            if (day := date.fromisoformat(text[:10])).year > _LATEST_SHIFTED_YEAR:
                return day.isoformat()
    return ""


def _entities(path: Path) -> dict[str, str]:
    stem = nifti_stem(path)
    if not (subject := _NAME.match(stem)):
        return {}
    pairs = (part.partition("-") for part in stem[subject.end() :].split("_"))
    rest = {key if dash else "suffix": value if dash else key for key, dash, value in pairs}
    return {"sub": subject[0].removeprefix("sub-"), **rest}


def _stated_dates(path: Path, session: str) -> Iterator[str]:
    """The scan's own time first, then its session's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        yield str(json.loads(path.with_name(f"{nifti_stem(path)}.json").read_bytes())["AcquisitionDateTime"])
    if path.parent.name != "anat":
        return
    for row in _rows(path.parents[1], "*_scans.tsv"):
        if row.get("filename") == f"anat/{path.name}":
            yield row.get("acq_time", "")
    for row in _rows(path.parents[1].parent, "*_sessions.tsv") if session else ():
        if row.get("session_id") == f"ses-{session}":
            yield from (row.get("acq_time", ""), row.get("examination_date", ""))


def _rows(folder: Path, pattern: str) -> Iterator[dict[str, str]]:
    for table in sorted(folder.glob(f"sub-{pattern}")):
        yield from csv.DictReader(table.read_text("utf-8-sig", "replace").splitlines(), delimiter="\t", restval="")
