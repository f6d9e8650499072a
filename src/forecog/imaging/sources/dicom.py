"""DICOM folders. pydicom reads their headers, and dcm2niix their voxels."""

from __future__ import annotations

import re
import subprocess
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from dcm2niix import bin_path

from forecog.errors import InputError
from forecog.imaging.sources.choice import Acquisition, Protocol
from forecog.imaging.sources.scan import LATEST_SHIFTED_YEAR, PulseSequence, Scan

if TYPE_CHECKING:
    from pydicom import Dataset

_ANONYMOUS = re.compile(r"(anon[a-z]*|unknown|none|n/?a|removed|de-?identified|0*)", re.IGNORECASE)
_NO_AGENT = re.compile(r"(none?|n/?a|0*)", re.IGNORECASE)
_DATES = ("AcquisitionDate", "AcquisitionDateTime", "StudyDate", "SeriesDate")
_FILES_TO_SNIFF = 8


def holds_dicom(files: Sequence[Path]) -> bool:
    return any(file.suffix.lower() in (".dcm", ".ima") for file in files) or any(
        map(_has_dicom_mark, files[:_FILES_TO_SNIFF])
    )


def series_in(folder: Path, *, fallback_participant: str) -> list[Acquisition]:
    """The series in one folder, in the order acquired. Unreadable files count as one, which later fails by name."""
    unnamed = Scan(folder, fallback_participant)
    files = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):  # pydicom warns of every value that departs from the standard.
        for file in unnamed.files():
            if uid := _header(file, "SeriesInstanceUID").get("SeriesInstanceUID"):
                files[str(uid)].append(file)
        headers = {uid: _header(same[0]) for uid, same in files.items()}
    if not headers:
        return [Acquisition(unnamed, "")]
    return [
        Acquisition(
            Scan(
                folder,
                _participant(header) or fallback_participant,
                date=_date(header),
                series=uid * (len(headers) > 1),
                contrast_agent=not _NO_AGENT.fullmatch(_text(header, "ContrastBolusAgent")),
                sequence=PulseSequence.of(header, milliseconds=1),
            ),
            _text(header, "SeriesDescription", "ProtocolName"),
            _text(header, "StudyInstanceUID"),
            _protocol(header, len(files[uid])),
        )
        for uid, header in sorted(headers.items(), key=lambda item: (_number(item[1], "SeriesNumber"), item[0]))
        if header.get("Modality", "MR") == "MR"
    ]


@contextmanager
def converted(scan: Scan) -> Iterator[Path]:
    """The scan as an image file, which for DICOM lasts as long as the block."""
    if not scan.path.is_dir():
        yield scan.path
        return
    only_series = ("-n", str(zlib.crc32(scan.series.encode()))) if scan.series else ()
    with TemporaryDirectory(prefix="forecog-") as scratch:
        # "-g i" ignores the user's saved defaults.
        options = ("-g", "i", "-d", "0", "-z", "n", "-f", "%j", "-b", "n", *only_series, "-o", scratch)
        command = [str(bin_path), *options, str(scan.path)]
        log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
        if "Interslice distance varies" in log:
            raise InputError(f"{scan.path}: slices are missing from the DICOM series. Copy or download it again.")
        volumes = sorted(Path(scratch).glob("*.nii"), key=lambda file: (-file.stat().st_size, file.name))
        if not volumes:
            raise InputError(f"{scan.path} holds no DICOM series that dcm2niix can read. Copy or download it again.")
        yield volumes[0]


def _has_dicom_mark(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return file.name != "DICOMDIR" and stream.read(132)[128:] == b"DICM"
    return False


def _header(file: Path, *keywords: str) -> dict[str, Any]:
    """These attributes or all, by keyword. A multi-frame file's functional groups are brought to the top."""
    from pydicom import dcmread

    try:
        return _flattened(dcmread(file, stop_before_pixels=True, force=True, specific_tags=list(keywords) or None))
    except Exception:  # Whatever is wrong with a series is reported when its turn comes.
        return {}


def _flattened(dataset: Dataset) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for keyword in dataset.dir():
        with suppress(Exception):  # One malformed value does not spoil the rest.
            element = dataset[keyword]
            if element.VR != "SQ":
                values[keyword] = element.value
            elif re.match(r"MR|PixelMeasures|.*FunctionalGroups", keyword):
                values = _flattened(element.value[0]) | values
    return values


def _protocol(header: dict[str, Any], files: int) -> Protocol:
    """Multi-frame files describe a sequence in other attributes, which are put into the classic ones' codes."""
    slice_mm = max(_number(header, "SliceThickness"), _number(header, "SpacingBetweenSlices"))
    step_mm = _number(header, "SpacingBetweenSlices") or slice_mm
    multi_frame = {
        "GR": header.get("EchoPulseSequence") == "GRADIENT",
        "EP": header.get("EchoPlanarPulseSequence") == "YES",
        "IR": header.get("InversionRecovery") == "YES" or _number(header, "InversionTime") > 0,
    }
    sequence = _words(header, "ScanningSequence", "SequenceVariant") | {code for code, on in multi_frame.items() if on}
    return Protocol(
        dimensions=_text(header, "MRAcquisitionType"),
        voxel_mm=max(min(slice_mm, step_mm), _number(header, "PixelSpacing")),
        depth_mm=step_mm * files * (_number(header, "NumberOfFrames") or 1),
        echo_ms=_number(header, "EchoTime") or _number(header, "EffectiveEchoTime"),
        sequence=frozenset(sequence),
        image_type=frozenset(_words(header, "ImageType")),
    )


def _values(header: dict[str, Any], keyword: str) -> list[Any]:
    value = header.get(keyword) or []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]


def _text(header: dict[str, Any], *keywords: str) -> str:
    return " ".join(str(value) for keyword in keywords for value in _values(header, keyword)).strip()


def _words(header: dict[str, Any], *keywords: str) -> set[str]:
    return {re.sub(r"[ _]", "", str(value).upper()) for keyword in keywords for value in _values(header, keyword)}


def _number(header: dict[str, Any], keyword: str) -> float:
    return max((abs(value) for value in _values(header, keyword) if isinstance(value, int | float)), default=0)


def _participant(header: dict[str, Any]) -> str:
    patient = _text(header, "PatientID")
    return "" if _ANONYMOUS.fullmatch(patient) else patient.removeprefix("sub-")


def _date(header: dict[str, Any]) -> str:
    from forecog.cohort.sheets import parse_date

    for keyword in _DATES:
        if (day := parse_date(_text(header, keyword)[:8])) and day.year > LATEST_SHIFTED_YEAR:
            return day.isoformat()
    return ""
