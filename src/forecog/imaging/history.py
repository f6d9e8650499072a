"""Which of a person's scans each one is compared with, and which of those comparisons are still to be made."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from forecog.imaging.derivatives import Record, ScanPair
from forecog.imaging.sources import Scan

# ADNI's image numbers, such as I45108, are not in order of time.
_NUMBERED_SESSION = re.compile(r"(?!i\d)([a-z]*)[-_ ]?(\d+)([a-z]*)")
_BASELINE = re.compile(r"bl|base(line)?|sc(mri|reening)?")


def find_pairs(
    records: Mapping[str, Record], *, waiting: Iterable[Scan], excluded: Collection[str]
) -> dict[str, ScanPair]:
    """Each finished scan with its previous one, by the later one's name.

    Parameters
    ----------
    records
        The finished scans.
    waiting
        Scans that have yet to be measured. The scan after one of these waits for it.
    excluded
        Scans that a review left out, which are nobody's previous scan.
    """
    people = defaultdict(list)
    for scan in sorted([*(record.scan for record in records.values()), *waiting], key=lambda scan: scan.name):
        if scan.name not in excluded:
            people[scan.participant].append(scan)
    pairs = {}
    for name, record in records.items():
        previous = previous_scan(record.scan, people[record.scan.participant])
        if previous and previous.name in records and record.result.tracks_change:
            pairs[name] = ScanPair(records[previous.name], record)
    return pairs


def previous_scan(scan: Scan, others: Iterable[Scan]) -> Scan | None:
    """The first scan of the latest earlier visit. A repeat on the same visit is no measure of change."""
    earlier = [other for other in others if _precedes(other, scan)]
    return next((each for each in earlier if not any(_precedes(each, other) for other in earlier)), None)


def _precedes(first: Scan, second: Scan) -> bool:
    if first.folders == second.folders:
        return False
    if first.date and second.date and first.date != second.date:
        return first.date < second.date
    one, other = (_NUMBERED_SESSION.fullmatch(scan.session.lower()) for scan in (first, second))
    if one and other:
        return one.group(1, 3) == other.group(1, 3) and int(one[2]) < int(other[2])
    return bool(other and int(other[2]) and _BASELINE.fullmatch(first.session.lower()))
