"""Files named as BIDS names them, and the places where BIDS and Clinica keep a scan's date."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from forecog.cohort.sheets import parse_date
from forecog.imaging.sources.scan import LATEST_SHIFTED_YEAR, Scan, bids_label, image_stem

_NAME = re.compile(r"sub-.+?(?=_[a-z]+-|_[A-Za-z][A-Za-z0-9]*$|$)")
_T1_SUFFIXES = ("", "t1w", "t1", "unit1", "mprage")
_UNENHANCED = re.compile(r"no|pre|un|native", re.IGNORECASE)
_KEPT_ENTITIES = ("acq", "ce", "rec", "run", "echo")


def is_other_image(path: Path) -> bool:
    """Whether the name says that this is no raw T1 scan."""
    entities = _entities(image_stem(path))
    return bool(entities) and (
        entities.get("suffix", "").lower() not in _T1_SUFFIXES or entities.get("part", "mag") != "mag"
    )


def named_scan(path: Path, name: str) -> Scan:
    """The scan of an image, by the entities in `name` or else as the participant `name`, with what its sidecar says."""
    entities = _entities(name)
    session = entities.get("ses", "")
    kept = "_".join(f"{key}-{bids_label(entities[key])}" for key in _KEPT_ENTITIES if key in entities)
    enhanced = bool(_sidecar(path).get("ContrastBolusIngredient")) or not _UNENHANCED.match(entities.get("ce", "no"))
    return Scan(path, entities.get("sub", name), session, _scan_date(path, session), kept, contrast_agent=enhanced)


def _scan_date(path: Path, session: str) -> str:
    for text in _stated_dates(path, session):
        if (day := parse_date(text)) and day.year > LATEST_SHIFTED_YEAR:
            return day.isoformat()
    return ""


def _entities(stem: str) -> dict[str, str]:
    if not (subject := _NAME.match(stem)):
        return {}
    pairs = (part.partition("-") for part in stem[subject.end() :].split("_"))
    rest = {key if dash else "suffix": value if dash else key for key, dash, value in pairs}
    return {"sub": subject[0].removeprefix("sub-"), **rest}


def _sidecar(path: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.with_name(f"{image_stem(path)}.json").read_bytes()))
    return {}


def _stated_dates(path: Path, session: str) -> Iterator[str]:
    """The scan's own time first, then its session's."""
    yield str(_sidecar(path).get("AcquisitionDateTime"))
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
