"""Choosing one T1 among the series and processed copies of a visit, by their descriptions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from forecog.imaging.sources.scan import Scan

_T1 = re.compile(r"mp.?2?rage|mpr|spgr|bravo|tfe|tfl3d|(?<![a-z])m?t1|t1w")
_NOT_T1 = re.compile(
    r"mask|locali[sz]er|scout|survey|calibrat|field.?map|b1.?map|t1.?map|flair|(?<![a-z])t2|inv[12]|phase|reformat"
    r"|(?<![a-z])(pet|fdg|pib|av45|dti|asl|fmri)(?![a-z])"
)
_SECOND_CHOICE = re.compile(r"repeat|accel|grappa|sense|scaled.2|.mpr.(cor|tra|sag)\b|(?<![a-z])(nd|mpr.r)(?![a-z])")
_CORRECTIONS = re.compile(r"gradwarp|b1.correction|n3|scaled")


class Acquisition(NamedTuple):
    """`study` tells apart the DICOM studies of one ID and date, which may be different people after anonymising."""

    scan: Scan
    description: str
    study: str = ""


def one_t1_a_visit(series: Iterable[Acquisition]) -> list[Scan]:
    """The best T1 of each participant and date: the first acquisition, in its most corrected copy."""
    visits = defaultdict(list)
    for scan, description, study in series:
        if not _NOT_T1.search(description.lower()):
            visits[scan.participant, scan.date, study].append(Acquisition(scan, description.lower()))
    best = ((min(candidates, key=_rank), len(candidates)) for candidates in visits.values())
    # A visit's only series gets its chance whatever it is called, since the segmentation refuses what is no T1.
    return [chosen.scan for chosen, count in best if count == 1 or _T1.search(chosen.description)]


def _rank(series: Acquisition) -> tuple[bool, int, int]:
    text = series.description
    return not _T1.search(text), len(_SECOND_CHOICE.findall(text)), -len(_CORRECTIONS.findall(text))
