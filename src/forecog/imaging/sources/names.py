"""What a file's name, folder and sidecar say of a scan: in BIDS, ADNI, OASIS-1 and OASIS-2, and FreeSurfer."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from forecog.imaging.sources.choice import Acquisition
from forecog.imaging.sources.scan import LATEST_SHIFTED_YEAR, PulseSequence, Scan, bids_label, image_stem, is_pair

_BIDS_SUBJECT = re.compile(r"sub-.+?(?=_[a-z]+-|_[A-Za-z][A-Za-z0-9]*$|$)")
_T1_SUFFIXES = ("", "t1w", "t1", "unit1", "mprage")
_UNENHANCED = re.compile(r"no|pre|un|native", re.IGNORECASE)
_KEPT_ENTITIES = ("acq", "ce", "rec", "run", "echo")

_PTID = r"(?P<participant>\d{3}_S_\d{4,})"
_ADNI = re.compile(rf"/{_PTID}/(?P<description>[^/]+)/(?P<date>\d{{4}}-\d\d-\d\d)_[\d_.]+/[IS]\d+(/[^/]+)?$")
_ADNI_FILE = re.compile(rf"ADNI_{_PTID}_MR_.*_(?P<image>I\d+)\.")
_OASIS = re.compile(r".*/(?P<participant>OAS[12]_\d{4})_(?P<session>MR\d)[/_.].*")
_OASIS_RAW = re.compile(r"mpr-\d")
_FREESURFER_INPUTS = ("rawavg.mgz", "orig.mgz", "001.mgz", "nu.mgz", "T1.mgz")


def is_other_image(path: Path) -> bool:
    """Whether the name says that this is no raw T1 scan."""
    entities = _entities(image_stem(path))
    return bool(entities) and (
        entities.get("suffix", "").lower() not in _T1_SUFFIXES or entities.get("part", "mag") != "mag"
    )


def named_scan(path: Path, name: str) -> Scan:
    """The scan of an image, named by the BIDS entities in `name`. If it has none, `name` is the participant."""
    entities = _entities(name)
    session = entities.get("ses", "")
    kept = "_".join(f"{key}-{bids_label(entities[key])}" for key in _KEPT_ENTITIES if key in entities)
    enhanced = not _UNENHANCED.match(entities.get("ce", "no"))
    return Scan(path, entities.get("sub", name), session, _scan_date(path, session), kept, contrast_agent=enhanced)


def with_sidecar(scan: Scan) -> Scan:
    """Add what the JSON file beside an image says of how it was acquired."""
    sidecar = _sidecar(scan.path)
    if not sidecar:
        return scan
    enhanced = scan.contrast_agent or bool(sidecar.get("ContrastBolusIngredient"))
    return replace(scan, contrast_agent=enhanced, sequence=PulseSequence.of(sidecar, milliseconds=1000))


def acquisition_in_tree(path: Path) -> Acquisition | None:
    """An image or a DICOM folder in ADNI's tree, or an image of OASIS-1 or OASIS-2."""
    if place := _ADNI.search(path.as_posix()):
        return Acquisition(Scan(path, place["participant"], date=place["date"]), place["description"])
    if (place := _OASIS.fullmatch(path.as_posix())) and (is_pair(path) or _OASIS_RAW.search(path.name)):
        scan = Scan(path, place["participant"], session=place["session"])
        if "fseg" in path.name or "_t88_" in path.name:  # Atlas space, where every head has one size.
            return Acquisition(scan, "mask")
        is_raw = _OASIS_RAW.search(path.name) and path.parent.name != "OLD"
        return Acquisition(scan, "mpr" if is_raw else "mpr repeat")
    return None


def scan_out_of_tree(path: Path) -> Scan | None:
    """An ADNI file that left its dated folder. The time in its name is that of its processing, so it has no date."""
    name = _ADNI_FILE.match(path.name)
    return Scan(path, name["participant"], session=name["image"]) if name else None


def freesurfer_subject(path: Path) -> Path | None:
    """The subject's folder, if this is one of the volumes that FreeSurfer keeps in it."""
    if path.suffix != ".mgz":
        return None
    return next((folder.parent for folder in path.parents[:3] if folder.name == "mri"), None)


def freesurfer_products(images: Iterable[Path]) -> set[Path]:
    """Each subject's volumes but the least processed, and all those of templates and of runs that use later scans."""
    subjects: dict[Path, list[Path]] = {}
    for image in images:
        if subject := freesurfer_subject(image):
            subjects.setdefault(subject, []).append(image)
    products: set[Path] = set()
    for subject, volumes in subjects.items():
        inputs = [volume for name in _FREESURFER_INPUTS for volume in volumes if volume.name == name]
        derived = subject.name.startswith("fsaverage") or ".long." in subject.name or (subject / "base-tps").exists()
        if inputs:
            products |= set(volumes) - set([] if derived else inputs[:1])
    return products


def subject_name(path: Path) -> str:
    """The name that says whose an image is: its own, or its FreeSurfer subject's."""
    subject = freesurfer_subject(path)
    return subject.name if subject and path.name in _FREESURFER_INPUTS else image_stem(path)


def _scan_date(path: Path, session: str) -> str:
    from forecog.cohort.sheets import parse_date

    for text in _stated_dates(path, session):
        if (day := parse_date(text)) and day.year > LATEST_SHIFTED_YEAR:
            return day.isoformat()
    return ""


def _entities(stem: str) -> dict[str, str]:
    if not (subject := _BIDS_SUBJECT.match(stem)):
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
