"""ADNI's download tree: `<PTID>/<description>/<date>_<time>/I<image>/`, holding one NIfTI file or a DICOM series."""

from __future__ import annotations

import re
from pathlib import Path

from forecog.imaging.sources.scan import Scan
from forecog.imaging.sources.visits import Acquisition

_PTID = r"(?P<participant>\d{3}_S_\d{4,})"
_TREE = re.compile(rf"/{_PTID}/(?P<description>[^/]+)/(?P<date>\d{{4}}-\d\d-\d\d)_[\d_.]+/[IS]\d+(/[^/]+)?$")
_FILE_NAME = re.compile(rf"ADNI_{_PTID}_MR_.*_(?P<image>I\d+)\.")


def series_in_tree(path: Path) -> Acquisition | None:
    place = _TREE.search(path.as_posix())
    return Acquisition(Scan(path, place["participant"], date=place["date"]), place["description"]) if place else None


def scan_out_of_tree(path: Path) -> Scan | None:
    """A file that left its dated folder. The time in its name is that of its processing, so it has no date."""
    name = _FILE_NAME.match(path.name)
    return Scan(path, name["participant"], session=name["image"]) if name else None
