"""Numbers as laboratories and spreadsheets write them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.sheets.text import distinct

DecimalMark = Literal[".", ",", ""]

# Models work in single precision.
_LARGEST = 1e38
_SAMPLED_ROWS = 2000
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{groups} ']\d{{3}})+(\{mark}\d*)?") for mark, groups in (".,", ",.")
}
_LIMIT = re.compile(r"^[<>≤≥]=? ?")
# A mark is surely decimal unless exactly three digits follow it and one to three lead up to it.
_SURELY_DECIMAL = r"^\s*[<>+-]?((\d{{1,3}}([{other} ]\d{{3}})+|\d{{4,}}|0)[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))\s*$"


def decimal_mark(columns: Iterable[pa.Array]) -> DecimalMark:
    """The decimal mark that a table's cells prove it to use, or nothing if they prove neither or both."""
    texts = [column[:_SAMPLED_ROWS] for column in columns if pa.types.is_string(column.type)]
    if not texts:
        return ""
    sample = pa.concat_arrays(texts)
    if not pc.any(pc.match_substring(sample, ",")).as_py():
        return ""
    point, comma = (
        pc.any(pc.match_substring_regex(sample, _SURELY_DECIMAL.format(mark=mark, other=other))).as_py()
        for mark, other in (".,", ",.")
    )
    return "" if point == comma else "." if point else ","


def to_numbers(cells: pa.Array, mark: DecimalMark = "", *, limits: bool = False) -> np.ndarray:
    """Floats, with NaN for a blank and infinity for a cell that is no number. With `limits`, `>1700` is 1700."""
    values = _parse(cells, mark, limits)
    return np.where(np.abs(values) > _LARGEST, np.inf, values)


def _parse(cells: pa.Array, mark: DecimalMark, limits: bool) -> np.ndarray:
    if mark != "," or not pa.types.is_string(cells.type):
        try:
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    texts, places = distinct(cells)
    return np.array([_number(_LIMIT.sub("", text) if limits else text, mark) for text in texts], float)[places]


def _number(text: str, mark: DecimalMark) -> float:
    if not text:
        return math.nan
    text = text.replace("\N{MINUS SIGN}", "-")
    if mark != "," and _PLAIN.fullmatch(text):
        return float(text)
    readings = {each: _with_mark(text, each) for each in ".,"}
    if (expected := readings.get(mark)) is not None:
        return expected
    possible = {value for value in readings.values() if value is not None}
    return possible.pop() if len(possible) == 1 else math.inf


def _with_mark(text: str, mark: str) -> float | None:
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^\d{mark}+-]", "", text)
    elif mark == "," and "." in text:
        return None
    text = text.replace(mark, ".")
    return float(text) if _PLAIN.fullmatch(text) else None
