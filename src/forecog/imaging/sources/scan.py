"""One scan: where it is, whose it is, and what its results are called."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from forecog.files import fingerprint

MAX_VOXELS = 2**27
IMAGE_SUFFIX = re.compile(r"\.(nii(\.gz)?|mg[hz]|(nifti\.)?(hdr|img)(\.gz)?)$", re.IGNORECASE)
LATEST_SHIFTED_YEAR = 1925
"""BIDS marks anonymised dates by moving them this far back, and DICOM's anonymisers leave zeros or 1900."""
_PAIR_SUFFIX = re.compile(r"\.(hdr|img)(?=(\.gz)?$)", re.IGNORECASE)
_LONGEST_LABEL = 48


class PulseSequence(NamedTuple):
    """What a DICOM header or a JSON sidecar says of how a scan was acquired. What it does not say is blank or 0.

    The field strength is in tesla, the times are in milliseconds, and the angle is in degrees.
    """

    manufacturer: str = ""
    field_strength: float = 0
    repetition_time: float = 0
    inversion_time: float = 0
    echo_time: float = 0
    flip_angle: float = 0

    @classmethod
    def of(cls, header: Mapping[str, object], *, milliseconds: float) -> PulseSequence:
        """Read attributes that DICOM and BIDS name alike. `milliseconds` is the header's unit of time."""

        def number(name: str, unit: float = 1) -> float:
            value = header.get(name)
            return round(float(value) * unit, 3) if isinstance(value, int | float) and 0 < value < math.inf else 0

        # One maker is spelled "GE" and "GE MEDICAL SYSTEMS".
        maker = re.match(r"[A-Z]*", str(header.get("Manufacturer") or "").strip().upper())
        return cls(
            manufacturer=maker[0] if maker else "",
            field_strength=number("MagneticFieldStrength"),
            repetition_time=number("RepetitionTime", milliseconds),
            inversion_time=number("InversionTime", milliseconds),
            echo_time=number("EchoTime", milliseconds),
            flip_angle=number("FlipAngle"),
        )


@dataclass(frozen=True)
class Scan:
    """An image file, or a series in a folder of DICOM files.

    Attributes
    ----------
    participant, session
        As the source gave them, without `sub-` and `ses-`.
    date
        ISO, or blank.
    entities
        Further BIDS entities that tell a session's scans apart, such as `run-2`.
    series
        The DICOM series' UID, where its folder holds several.
    label_suffix
        Tells apart participants whose IDs differ only in what a BIDS label cannot hold.
    spm_maps
        SPM's GM, WM and CSF maps, where they stand in for the segmentation.
    contrast_agent
        Whether the source says that gadolinium was given.
    orientation
        Where the user says that the array's axes point, such as `ASL`, if its header does not say.
    spm_matrix
        Whether this is an Analyze image with SPM's `.mat` file beside it, which gives its orientation.
    sequence
        How the scan was acquired, as far as its source says.
    """

    path: Path
    participant: str
    session: str = ""
    date: str = ""
    entities: str = ""
    series: str = ""
    label_suffix: str = ""
    spm_maps: tuple[Path, ...] = ()
    contrast_agent: bool = False
    orientation: str = ""
    spm_matrix: bool = False
    sequence: PulseSequence = field(default_factory=PulseSequence)

    @property
    def subject(self) -> str:
        return f"sub-{bids_label(self.participant)}{self.label_suffix}"

    @property
    def folders(self) -> tuple[str, ...]:
        """The subject's folder and, if the scan has a session or a date, the session's."""
        session = self.session or self.date
        return (self.subject, f"ses-{bids_label(session)}") if session else (self.subject,)

    @property
    def name(self) -> str:
        """What the names of the scan's results start with, such as `sub-01_ses-M06`."""
        return "_".join(filter(None, (*self.folders, self.entities)))

    def files(self) -> list[Path]:
        """Every file that the scan's results depend on."""
        if self.path.is_dir():
            own = sorted(file for file in self.path.iterdir() if not file.name.startswith(".") and file.is_file())
        elif is_pair(self.path):
            own = [*pair_of(self.path), *[spm_matrix_of(self.path)] * self.spm_matrix]
        else:
            own = [self.path]
        return [*own, *self.spm_maps]


def bids_label(text: str) -> str:
    """The letters and digits of `text`, or a digest of it where they would make no usable file name."""
    label = re.sub(r"[^A-Za-z0-9]", "", text)
    return label if 0 < len(label) <= _LONGEST_LABEL else fingerprint(text)


def image_stem(path: Path) -> str:
    return IMAGE_SUFFIX.sub("", path.name)


def is_pair(path: Path) -> bool:
    """Whether this is half of an Analyze image or of a NIfTI pair."""
    return bool(_PAIR_SUFFIX.search(path.name))


def pair_of(path: Path) -> tuple[Path, ...]:
    """The header and the voxels."""
    halves = (".HDR", ".IMG") if path.suffix.isupper() else (".hdr", ".img")
    return tuple(path.with_name(_PAIR_SUFFIX.sub(half, path.name)) for half in halves)


def spm_matrix_of(path: Path) -> Path:
    """Where SPM keeps the orientation of an Analyze image."""
    return path.with_name(_PAIR_SUFFIX.sub(".MAT" if path.suffix.isupper() else ".mat", path.name))


def as_text(name: str) -> str:
    """Spell out any control codes in a file's name, and any bytes that are not UTF-8."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
