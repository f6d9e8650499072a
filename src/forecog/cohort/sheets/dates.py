"""Dates in the spellings that cohorts use, as days since 1970. Day and month are never guessed."""

from __future__ import annotations

import math
import re
from datetime import date
from typing import Literal

import numpy as np
import pyarrow as pa

from forecog.cohort.sheets.cells import distinct

DateOrder = Literal["day-first", "month-first"]

_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal() - _EPOCH
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = r"(?:(?:t|,? |_|:)\d\d?[:_]\d\d.*)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.ASCII)
    for spelling in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?" + _YEAR,
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<name>[a-z]{3})[a-z]*[-/., ]*" + _YEAR,
        r"(?P<name>[a-z]{3})[a-z]*[-/. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[-/., ]+" + _YEAR,
    )
]
_WITHOUT_DAY = [
    re.compile(spelling, re.ASCII)
    for spelling in (r"(?:(?P<m>\d\d?)|--)[-/.](?:--/)?(?P<y>\d{4})", r"(?P<y>\d{4})(?:[-/](?P<m>\d\d?))?[-/x]*")
]
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?", re.ASCII)
# SAS and Stata count days from 1960 and R from 1970, so a spreadsheet's count is believed only from 1975 to 2060.
_BELIEVABLE_SERIALS = range(27_395, 58_441)


def to_days(
    cells: pa.Array, order: DateOrder | None = None, *, rough: bool = False, birth: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Days, with NaN for a blank and infinity for a cell that is no date; and which cells are ambiguous.

    Without an `order`, the column settles its own only if it reads one way and not the other.
    With `rough`, a month or a year alone stands for its middle. With `birth` it does too, and `35` is 1935.
    """
    texts, places = distinct(cells)
    spellings = _SPELLINGS + _WITHOUT_DAY if rough or birth else _SPELLINGS
    readings = [_both_ways(text.lower(), spellings, birth) for text in texts]
    day_first, month_first = np.reshape(readings, (-1, 2)).T
    if order is None:
        only_day_first = (np.isfinite(day_first) & np.isinf(month_first)).any()
        only_month_first = (np.isinf(day_first) & np.isfinite(month_first)).any()
        if only_day_first == only_month_first:
            ambiguous = np.isfinite(np.minimum(day_first, month_first)) & (day_first != month_first)
            return np.where(ambiguous, np.nan, day_first)[places], ambiguous[places]
        order = "day-first" if only_day_first else "month-first"
    return (day_first if order == "day-first" else month_first)[places], np.zeros(len(places), bool)


def _both_ways(text: str, spellings: list[re.Pattern[str]], birth: bool) -> tuple[float, float]:
    """The day that a text names if days come first, and if months do."""
    if not text.strip("-/"):
        return math.nan, math.nan
    for spelling in spellings:
        if match := spelling.fullmatch(text):
            parts = match.groupdict()
            year = int(parts["y"])
            year += 0 if len(parts["y"]) == 4 else 1900 if year > (9 if birth else 68) else 2000
            if "a" in parts:
                return _day(year, parts["b"], parts["a"]), _day(year, parts["a"], parts["b"])
            if "name" in parts:
                parts["m"] = _MONTHS.index(parts["name"]) + 1 if parts["name"] in _MONTHS else 13
            day = _day(year, parts["m"], parts.get("d", 15)) if parts["m"] else _day(year, 7, 1)
            return day, day
    serial = _SERIAL.fullmatch(text) and (birth or int(text[:5]) in _BELIEVABLE_SERIALS)
    day = int(text[:5]) + _SPREADSHEET_EPOCH if serial else math.inf
    return day, day


def _day(year: int, month: str | int, day: str | int) -> float:
    try:
        return date(year, int(month), int(day)).toordinal() - _EPOCH if 1850 < year < 2200 else math.inf
    except ValueError:
        return math.inf
