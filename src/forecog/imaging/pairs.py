"""Which of a person's scans each one is compared with, and when the change between two scans is withheld."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from forecog.imaging.derivatives import Record, ScanPair
from forecog.imaging.quality import CHECKS
from forecog.imaging.result import Agreement, Change, years_between
from forecog.imaging.sources import Scan

_BASELINE = re.compile(r"bl|base(line)?|sc(mri|reening)?|init(ial)?")
_FOLLOW_UP = re.compile(r"fu|follow.?up")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_IMAGE_NUMBER = re.compile(r"i\d+")  # ADNI's, which are not in order of time.
_SEPARATORS = re.compile(r"[-_ ]")

_LEAST_CORRELATION = 0.7
"""One brain correlates with itself on another day at over 0.95. Strangers reach about 0.5."""
_LARGEST_SETTING_RATIO = 1.15
_LARGEST_CONTRAST_RATIO = 1.1
_LARGEST_NOISE_RATIO = 1.6
_LARGEST_BLUR = 0.3
_LARGEST_ENHANCEMENT = 0.04


class _PlausibleChange(NamedTuple):
    """In percent: `error` either way, and up to `yearly` more for each year, in the direction of its sign."""

    error: float
    yearly: float

    def allows(self, percent: float, years: float | None) -> bool:
        atrophy = math.copysign(1, self.yearly) * 100 * math.log(max(1 + percent / 100, 1e-6))
        most = self.error + abs(self.yearly) * (math.inf if years is None else years)
        return -self.error <= atrophy <= most


# These are far beyond the rates of Alzheimer's disease, so that fast decliners are not lost.
_PLAUSIBLE = {
    "hippocampus": _PlausibleChange(error=6, yearly=-15),
    "ventricles": _PlausibleChange(error=20, yearly=50),
    "whole_brain": _PlausibleChange(error=4, yearly=-6),
}


def find_pairs(
    records: Mapping[str, Record], *, waiting: Iterable[Scan], excluded: Collection[str]
) -> dict[str, ScanPair]:
    """Pair each finished scan with the same person's previous one.

    Parameters
    ----------
    records
        The finished scans, by name.
    waiting
        Scans that have yet to be measured. The scan after one of these waits for it.
    excluded
        The names of scans that a review left out, which are nobody's previous scan.

    Returns
    -------
    dict
        The pairs, by the name of the later scan.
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
    """The first scan of the latest earlier visit, preferring one that was acquired in the same way."""
    earlier = [other for other in others if _precedes(other, scan)]
    latest_visit = [each for each in earlier if not any(_precedes(each, other) for other in earlier)]
    return min(latest_visit, key=lambda each: bool(_stated_difference(each, scan)), default=None)


def protocol_difference(pair: ScanPair) -> str:
    """Why two scans cannot be compared, as far as is known before they are registered. Blank if nothing is."""
    first, second = pair.previous.result.figures, pair.current.result.figures
    if stated := _stated_difference(pair.previous.scan, pair.current.scan):
        return stated
    if _ratio(first["resolution_mm"], second["resolution_mm"]) > _LARGEST_SETTING_RATIO:
        return f"their resolutions differ ({first['resolution_mm']:.2g} and {second['resolution_mm']:.2g} mm)"
    if _ratio(first["voxel_mm3"], second["voxel_mm3"]) > _LARGEST_SETTING_RATIO**2:
        return f"their voxels differ in size ({first['voxel_mm3']:.2g} and {second['voxel_mm3']:.2g} mm³)"
    own_size = CHECKS["template_distance"].passes
    if own_size(first["template_distance"]) != own_size(second["template_distance"]):
        return "one of them has been scaled to a template"
    return ""


def judge_change(pair: ScanPair, percent: Mapping[str, float], agreement: Agreement) -> Change:
    """Give the change that was measured between two scans, or withhold it with the reason.

    A difference in how the scans were made is no fault of either. A disagreement between the heads makes the later
    scan doubtful, since one of the two may be spoiled or somebody else's.

    Parameters
    ----------
    pair
        The two scans.
    percent, agreement
        What `measure_change` found.
    """
    previous = pair.previous.scan
    if not agreement.correlation >= _LEAST_CORRELATION:
        return Change(previous, withheld=f"they correlate at only {agreement.correlation:.2f}", suspect=True)
    if difference := _visible_difference(pair, agreement):
        return Change(previous, withheld=difference)

    years = _interval(previous, pair.current.scan)
    for region, plausible in _PLAUSIBLE.items():
        if not plausible.allows(percent[region], years):
            reason = f"atrophy cannot explain what happened to the {region.replace('_', ' ')} ({percent[region]:+.0f}%)"
            return Change(previous, withheld=reason, suspect=True)
    return Change(previous, {region: round(value, 4) for region, value in percent.items()})


def _stated_difference(first: Scan, second: Scan) -> str:
    """What the scans' names, DICOM headers or sidecars say. A setting that either leaves out counts as the same."""
    if first.contrast_agent != second.contrast_agent:
        return "only one of them is said to follow gadolinium"
    (maker, *settings), (other_maker, *other_settings) = first.sequence, second.sequence
    if maker and other_maker and maker != other_maker:
        return f"their scanners' makers differ ({maker} and {other_maker})"
    for name, one, other in zip(first.sequence._fields[1:], settings, other_settings, strict=True):
        if _ratio(one, other) > _LARGEST_SETTING_RATIO:
            return f"their sequences differ in {name.replace('_', ' ')} ({one:g} and {other:g})"
    return ""


def _visible_difference(pair: ScanPair, agreement: Agreement) -> str:
    noise_ratio = _ratio(*(record.result.figures["signal_to_noise"] for record in (pair.previous, pair.current)))
    if agreement.enhancement > _LARGEST_ENHANCEMENT:
        return "vessels or dura are bright in only one of them, as after gadolinium"
    if not 1 <= agreement.contrast_ratio <= _LARGEST_CONTRAST_RATIO:
        return f"their contrasts between grey and white matter differ by {agreement.contrast_ratio - 1:.0%}"
    if agreement.blur > _LARGEST_BLUR:
        return "one of them is much more blurred, by a lower resolution or by motion"
    if noise_ratio > _LARGEST_NOISE_RATIO:
        return f"one of them is {noise_ratio:.1f} times as noisy"
    return ""


def _ratio(one: float | None, other: float | None) -> float:
    return max(one / other, other / one) if one and other else 1


def _precedes(first: Scan, second: Scan) -> bool:
    """Dates decide, then sessions that name a time (`6m`, `1y`), then sessions that differ only in numbers."""
    if first.folders == second.folders:
        return False
    if first.date and second.date and first.date != second.date:
        return first.date < second.date

    one, other = first.session.lower(), second.session.lower()
    one_years, other_years = _session_years(one), _session_years(other)
    if one_years is not None and other_years is not None:
        return one_years < other_years
    if _IMAGE_NUMBER.fullmatch(other):
        return False
    if _BASELINE.fullmatch(one):
        return any(_numbers(other)) or bool(_FOLLOW_UP.fullmatch(other))
    return _without_numbers(one) == _without_numbers(other) and _numbers(one) < _numbers(other)


def _interval(first: Scan, second: Scan) -> float | None:
    """At most how many years lie between two scans, by their dates or else by their sessions. None if unknown."""
    if (years := years_between(first, second)) is not None:
        return years
    start, end = (_session_years(scan.session.lower()) for scan in (first, second))
    if start is None or end is None or end - start < 0.2:  # `w1` and `w2` may be waves, and not weeks.
        return None
    return end - start + 0.5  # Visits are often late.


def _session_years(session: str) -> float | None:
    """The time since baseline that a session such as `bl`, `m06`, `18 months` or `fu_1.5y` names, if it names one."""
    from forecog.cohort.arrays import DAYS_A_YEAR

    if _BASELINE.fullmatch(session):
        return 0
    units = {"y|yrs?|years?": 1, "m|mos?|mths?|months?": 12, "w|wks?|weeks?": DAYS_A_YEAR / 7, "d|days?": DAYS_A_YEAR}
    numbers, unit = _numbers(session), _FOLLOW_UP.sub("", _without_numbers(session))
    for spellings, units_a_year in units.items():
        if len(numbers) == 1 and re.fullmatch(spellings, unit):
            return numbers[0] / units_a_year
    return None


def _numbers(session: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(session)]


def _without_numbers(session: str) -> str:
    return _SEPARATORS.sub("", _NUMBER.sub("", session))
