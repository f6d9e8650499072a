"""DICOM folders, read through dcm2niix."""

from __future__ import annotations

import json
import re
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dcm2niix import bin_path

from forecog.errors import InputError
from forecog.imaging.sources.scan import Scan
from forecog.imaging.sources.visits import Acquisition

_ANONYMOUS = re.compile(r"(anon[a-z]*|unknown|none|n/?a|removed|de-?identified|0*)", re.IGNORECASE)
_FILES_TO_SNIFF = 8


def holds_dicom(files: Sequence[Path]) -> bool:
    return any(file.suffix.lower() in (".dcm", ".ima") for file in files) or any(
        map(_has_dicom_mark, files[:_FILES_TO_SNIFF])
    )


def series_in(folder: Path, *, fallback_participant: str) -> list[Acquisition]:
    """The series in one folder, in the order acquired. Unreadable files count as one, which later fails by name."""
    with _dcm2niix(folder, "-b", "o", "-ba", "n") as (scratch, _):
        sidecars = [json.loads(file.read_text("utf-8", "replace"), strict=False) for file in scratch.glob("*.json")]
    headers = {header.get("SeriesInstanceUID", ""): header for header in sidecars} or {"": {}}
    ordered = sorted(headers.items(), key=lambda item: (item[1].get("SeriesNumber", 0), item[0]))
    return [
        Acquisition(
            Scan(
                folder,
                _participant(header) or fallback_participant,
                date=_date(header),
                series=uid * (len(ordered) > 1),
            ),
            f"{header.get('SeriesDescription', '')} {header.get('ProtocolName', '')}",
            header.get("StudyInstanceUID", ""),
        )
        for uid, header in ordered
        if header.get("Modality", "MR") == "MR"
    ]


@contextmanager
def converted(scan: Scan) -> Iterator[Path]:
    """The scan as a NIfTI file, which for DICOM lasts as long as the block."""
    if not scan.path.is_dir():
        yield scan.path
        return
    only_series = ("-n", str(zlib.crc32(scan.series.encode()))) if scan.series else ()
    with _dcm2niix(scan.path, "-b", "n", *only_series) as (scratch, log):
        if "Interslice distance varies" in log:
            raise InputError(f"{scan.path}: slices are missing from the DICOM series. Copy or download it again.")
        volumes = sorted(scratch.glob("*.nii"), key=lambda file: (-file.stat().st_size, file.name))
        if not volumes:
            raise InputError(f"{scan.path} holds no DICOM series that dcm2niix can read. Copy or download it again.")
        yield volumes[0]


@contextmanager
def _dcm2niix(folder: Path, *options: str) -> Iterator[tuple[Path, str]]:
    """Yield a scratch folder with what dcm2niix made of the files directly in `folder`, and what it said."""
    with TemporaryDirectory(prefix="forecog-") as scratch:
        # "-g i" ignores the user's saved defaults.
        command = [str(bin_path), "-g", "i", "-d", "0", "-z", "n", "-f", "%j", *options, "-o", scratch, str(folder)]
        log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
        yield Path(scratch), log


def _has_dicom_mark(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return file.name != "DICOMDIR" and stream.read(132)[128:] == b"DICM"
    return False


def _participant(header: dict[str, Any]) -> str:
    patient = header.get("PatientID", "").strip()
    return "" if _ANONYMOUS.fullmatch(patient) else patient.removeprefix("sub-")


def _date(header: dict[str, Any]) -> str:
    day = header.get("AcquisitionDateTime", "")[:10]
    return day if day >= "1926" else ""  # Anonymisers leave zeros or 1900.
