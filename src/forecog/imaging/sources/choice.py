"""Choosing one T1 among a visit's series and processed copies: by geometry and sequence, and only then by name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from forecog.imaging.sources.scan import Scan

_T1 = re.compile(r"mp.?2?rage|mpr|spgr|bravo|tfe|tfl3d|(?<![a-z])m?t1|t1w")
_NO_ANATOMY = re.compile(
    r"mask|locali[sz]er|scout|survey|calibrat|setter|navigator|field.?map|b1.?map|t1.?map|t1.images|inv[12]|reformat"
)
_OTHER_CONTRAST = re.compile(
    r"flair|(?<![a-z])t2|phase|angio|(?<![a-z])(pet|fdg|pib|av45|dti|asl|fmri|tof|swi)(?![a-z])"
)
_GADOLINIUM = re.compile(r"\+\s?c(?![a-z])|post.?(con|gad|gd)|(?<![a-z])(post|gd|gado?|gadolinium|km|t1ce)(?![a-z])")
_BEFORE_GADOLINIUM = re.compile(r"(?<![a-z])(pre|no|non|without|wo)(.?(con|gad|gd)|(?![a-z]))")
_SECOND_CHOICE = re.compile(r"repeat|accel|grappa|sense|scaled.2|.mpr.(cor|tra|sag)\b|(?<![a-z])(nd|mpr.r)(?![a-z])")
_CORRECTIONS = re.compile(r"gradwarp|b1.correction|n3|scaled")

_NOT_MAGNITUDES = {"T1MAP", "T2MAP", "P", "PHASE", "LOCALIZER", "MOSAIC", "DIFFUSION", "PROJECTIONIMAGE", "SCREENSAVE"}
_REFORMATS = {"MPR", "REFORMATTED"}
_LONGEST_T1_ECHO_MS = 30
_LONGEST_GRADIENT_ECHO_MS = 10
_FINE_MM, _COARSE_MM = 1.55, 2.5
_WHOLE_HEAD_MM = 120


class Protocol(NamedTuple):
    """What a DICOM header says of a series. What it does not say is blank or 0, and counts against nothing.

    `voxel_mm` is a voxel's longest side, and `sequence` holds DICOM's codes, such as GR for a gradient echo.
    """

    dimensions: str = ""
    voxel_mm: float = 0
    depth_mm: float = 0
    echo_ms: float = 0
    sequence: frozenset[str] = frozenset()
    image_type: frozenset[str] = frozenset()

    @property
    def is_other_image(self) -> bool:
        return "EP" in self.sequence or self.echo_ms > _LONGEST_T1_ECHO_MS or bool(self.image_type & _NOT_MAGNITUDES)

    @property
    def is_thick(self) -> bool:
        return self.dimensions == "2D" or self.voxel_mm > _COARSE_MM

    @property
    def is_spoiled_echo(self) -> bool:
        """A 3-D gradient echo that is short enough to be T1-weighted, as in SPGR."""
        return self.dimensions == "3D" and "GR" in self.sequence and self.echo_ms < _LONGEST_GRADIENT_ECHO_MS

    @property
    def is_mprage(self) -> bool:
        return "UNI" in self.image_type or (self.is_spoiled_echo and bool(self.sequence & {"IR", "MP"}))


class Acquisition(NamedTuple):
    """`study` tells apart the DICOM studies of one ID and date, which may be different people after anonymising."""

    scan: Scan
    description: str
    study: str = ""
    protocol: Protocol = Protocol()


def one_t1_a_visit(acquisitions: Iterable[Acquisition]) -> list[Scan]:
    """The best T1 of each participant and visit. Among equals it is the first."""
    visits = defaultdict(list)
    for each in map(_with_gadolinium_noted, acquisitions):
        if _may_be_t1(each):
            visits[each.scan.participant, each.scan.session, each.scan.date, each.study].append(each)
    best = ((min(candidates, key=_drawbacks), len(candidates)) for candidates in visits.values())
    # A visit's only series gets its chance whatever it is, since the segmentation refuses what is no T1.
    return [chosen.scan for chosen, count in best if count == 1 or _is_t1(chosen) or chosen.protocol.dimensions == "3D"]


def _with_gadolinium_noted(acquisition: Acquisition) -> Acquisition:
    text, scan = acquisition.description.lower(), acquisition.scan
    enhanced = scan.contrast_agent or bool(_GADOLINIUM.search(text) and not _BEFORE_GADOLINIUM.search(text))
    return acquisition._replace(description=text, scan=replace(scan, contrast_agent=enhanced))


def _may_be_t1(acquisition: Acquisition) -> bool:
    text, protocol = acquisition.description, acquisition.protocol
    if protocol.is_other_image or _NO_ANATOMY.search(text):
        return False
    return protocol.is_mprage or not _OTHER_CONTRAST.search(text)


def _is_t1(acquisition: Acquisition) -> bool:
    protocol = acquisition.protocol
    return protocol.is_mprage or protocol.is_spoiled_echo or bool(_T1.search(acquisition.description))


def _drawbacks(acquisition: Acquisition) -> tuple[int, ...]:
    """The key by which a visit's series are ranked: what speaks against each, the gravest first."""
    text, protocol = acquisition.description, acquisition.protocol
    return (
        protocol.is_thick,
        0 < protocol.depth_mm < _WHOLE_HEAD_MM,
        not _is_t1(acquisition),
        acquisition.scan.contrast_agent,
        bool(protocol.image_type & _REFORMATS),
        protocol.voxel_mm > _FINE_MM,
        bool(protocol.sequence) and not protocol.is_mprage,
        not _T1.search(text),
        len(_SECOND_CHOICE.findall(text)),
        -len(_CORRECTIONS.findall(text)),
        "UNI" not in protocol.image_type,
    )
