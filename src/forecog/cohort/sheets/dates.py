"""The one parser of dates. It reads the spellings that cohorts use, and never guesses the order of day and month."""

from __future__ import annotations

import math
import re
from datetime import date, timedelta
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from forecog.cohort.sheets.cells import distinct

DateOrder = Literal["day-first", "month-first"]

_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH = (date(1899, 12, 30) - _EPOCH).days
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEARS = range(1851, 2200)
_HALF_A_MONTH, _HALF_A_QUARTER, _HALF_A_YEAR = 16, 46, 183

_TIME = r"(?:(?:t|,? |_|:)\d\d?(?:[:_]\d\d|\d{3}).*)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>\d{4})"
_MONTH = r"(?P<month>\d\d?)"
_MONTH_NAME = r"(?P<name>[a-z]{3})[a-z]*"
_QUARTER = r"q(?P<quarter>[1-4])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WITH_DAY = [
    re.compile(spelling + _TIME, re.ASCII)
    for spelling in (
        rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{_YEAR}",
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}[-/. ]*{_MONTH_NAME}[-/., ]*{_YEAR}",
        rf"{_MONTH_NAME}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        rf"{_FULL_YEAR}[-/. ]{_MONTH_NAME}[-/. ]{_DAY}",
    )
]
_WITHOUT_DAY = [
    re.compile(spelling, re.ASCII)
    for spelling in (
        rf"(?:{_MONTH}|--)?[-/.](?:--/)?{_FULL_YEAR}",
        rf"{_FULL_YEAR}(?:[-/m]{_MONTH})?[-/x]*",
        rf"{_MONTH_NAME}[-/. ]*{_FULL_YEAR}",
        rf"{_FULL_YEAR}[-/._ ]?{_QUARTER}",
        rf"{_QUARTER}[-/._ ]?{_FULL_YEAR}",
    )
]
_IN_A_DAY = {"days": 1, "seconds": 86_400, "milliseconds": 86_400_000}
_COUNTED = re.compile(rf"(?P<step>{'|'.join(_IN_A_DAY)}) since (?P<start>\S+)")
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?", re.ASCII)
# SAS and Stata count days from 1960 and R from 1970, so a spreadsheet's count is believed only from 1975 to 2060.
_BELIEVABLE_SERIALS = range(27_395, 58_441)


class _Readings(NamedTuple):
    """The day that a text names if days are written first, and if months are."""

    day_first: float
    month_first: float
    margin: int = 0


def to_days(
    cells: pa.Array, order: DateOrder | None = None, *, rough: bool = False, birth: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Read a column of dates.

    Parameters
    ----------
    cells
        The column.
    order
        Whether 03/04/2020 has the day or the month first. Without it, the column settles its own order only if
        it can be read one way and not the other.
    rough
        Accept a month, a quarter or a year alone, which stands for its middle.
    birth
        These are dates of birth, so they may be rough, and the year `35` is 1935.

    Returns
    -------
    days : numpy.ndarray
        Days since 1970, with NaN for a blank or ambiguous cell and infinity for a cell that is no date.
    ambiguous : numpy.ndarray
        Which cells could be either of two days.
    """
    if (days := _standard_days(cells)) is not None:
        return days, np.zeros(len(days), bool)
    texts, places = distinct(cells)
    readings = [_read(text, rough=rough or birth, birth=birth) for text in texts]
    day_first, month_first, _ = np.array(readings, float).reshape(-1, 3).T
    if order is None:
        only_day_first = (np.isfinite(day_first) & np.isinf(month_first)).any()
        only_month_first = (np.isinf(day_first) & np.isfinite(month_first)).any()
        if only_day_first == only_month_first:
            ambiguous = np.isfinite(np.minimum(day_first, month_first)) & (day_first != month_first)
            return np.where(ambiguous, np.nan, day_first)[places], ambiguous[places]
        order = "day-first" if only_day_first else "month-first"
    return (day_first if order == "day-first" else month_first)[places], np.zeros(len(places), bool)


def counted_days(counts: np.ndarray, unit: str) -> np.ndarray | None:
    """Days since 1970 from counts in a `unit` such as "days since 1960-01-01", or None if the unit is not such.

    A count that gives no date between 1851 and 2199 is NaN.
    """
    if not (stated := _COUNTED.fullmatch(unit.strip().lower())):
        return None
    try:
        start = (date.fromisoformat(stated["start"]) - _EPOCH).days
    except ValueError:
        return None
    days = np.floor(counts / _IN_A_DAY[stated["step"]]) + start
    return np.where((days >= _day(_YEARS[0], 1, 1)) & (days <= _day(_YEARS[-1], 12, 31)), days, np.nan)


def date_margins(cells: pa.Array) -> np.ndarray:
    """How many days each date may be off by: 16 for a month alone, 46 for a quarter, 183 for a year, or else 0."""
    texts, places = distinct(cells)
    return np.array([_read(text, rough=True).margin for text in texts], float)[places]


def parse_date(text: object) -> date | None:
    """The day that one value names, or None if it names no day, could name either of two, or is a bare count."""
    text = str(text).strip()
    if _SERIAL.fullmatch(text):
        return None
    day_first, month_first, _ = _read(text)
    days = {day for day in (day_first, month_first) if math.isfinite(day)}
    return _EPOCH + timedelta(days.pop()) if len(days) == 1 else None


def _standard_days(cells: pa.Array) -> np.ndarray | None:
    """The days of a column that is written as 2024-03-31 throughout, which Arrow reads at once. Otherwise None."""
    if not pa.types.is_string(cells.type):
        return None
    try:
        days = cells.cast(pa.date32()).cast(pa.int32()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return np.where((days < _day(_YEARS[0], 1, 1)) | (days > _day(_YEARS[-1], 12, 31)), np.inf, days)


def _read(text: str, *, rough: bool = False, birth: bool = False) -> _Readings:
    text = text.lower()
    if not text.strip("-/"):
        return _Readings(math.nan, math.nan)
    for spelling in _WITH_DAY + _WITHOUT_DAY if rough else _WITH_DAY:
        if match := spelling.fullmatch(text):
            return _from_parts(match.groupdict(), birth)
    is_serial = _SERIAL.fullmatch(text) and (birth or int(text[:5]) in _BELIEVABLE_SERIALS)
    day = int(text[:5]) + _SPREADSHEET_EPOCH if is_serial else math.inf
    return _Readings(day, day)


def _from_parts(parts: dict[str, str], birth: bool) -> _Readings:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year > (9 if birth else 68) else 2000
    if "first" in parts:
        return _Readings(_day(year, parts["second"], parts["first"]), _day(year, parts["first"], parts["second"]))

    if "name" in parts:
        parts["month"] = str(_MONTHS.index(parts["name"]) + 1) if parts["name"] in _MONTHS else "0"
    if "day" in parts:
        day, margin = _day(year, parts["month"], parts["day"]), 0
    elif "quarter" in parts:
        day, margin = _day(year, 3 * int(parts["quarter"]) - 1, 15), _HALF_A_QUARTER
    elif parts["month"]:
        day, margin = _day(year, parts["month"], 15), _HALF_A_MONTH
    else:
        day, margin = _day(year, 7, 1), _HALF_A_YEAR
    return _Readings(day, day, margin)


def _day(year: int, month: str | int, day: str | int) -> float:
    try:
        return (date(year, int(month), int(day)) - _EPOCH).days if year in _YEARS else math.inf
    except ValueError:
        return math.inf
