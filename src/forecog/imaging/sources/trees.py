"""Folder trees that say whose a scan is: ADNI's download, OASIS-1 and OASIS-2, and FreeSurfer's subjects."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from forecog.imaging.sources.choice import Acquisition
from forecog.imaging.sources.scan import Scan, image_stem, is_pair

_PTID = r"(?P<participant>\d{3}_S_\d{4,})"
_ADNI = re.compile(rf"/{_PTID}/(?P<description>[^/]+)/(?P<date>\d{{4}}-\d\d-\d\d)_[\d_.]+/[IS]\d+(/[^/]+)?$")
_ADNI_FILE = re.compile(rf"ADNI_{_PTID}_MR_.*_(?P<image>I\d+)\.")
_OASIS = re.compile(r".*/(?P<participant>OAS[12]_\d{4})_(?P<session>MR\d)[/_.].*")
_OASIS_RAW = re.compile(r"mpr-\d")
_FREESURFER_INPUTS = ("rawavg.mgz", "orig.mgz", "001.mgz", "nu.mgz", "T1.mgz")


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
    """All of each subject's volumes but the least processed. Templates, and runs that use later scans, have none."""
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
