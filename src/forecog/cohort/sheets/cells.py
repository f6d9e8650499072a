"""Cells as text and as numbers, and keys under which differently typed names and labels are the same."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_DASHES, _FEW_ANSWERS = {"-", "\N{EN DASH}"}, 10
BLANKS = frozenset(
    {"", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)

_NOT_A_WORD = re.compile(r"[\W_]+")
_PUNCTUATION = re.compile(r"[^\w+<>-]|_|-(?=\w| )")
_WHOLE_WITH_POINT = re.compile(r"-?\d+[.,]0{1,2}")
_SPACED_THOUSANDS = re.compile(r"\d{1,3}([\u00a0\u202f]\d{3})+")
_GUARDED_FORMULA = re.compile(r"'[=+\-@\t\r]")
_ASCII_BLANKS = "|".join(map(re.escape, sorted(filter(str.isascii, BLANKS))))
_MAYBE_UNTIDY = rf"[^!-~]|^'|^(?i:{_WHOLE_WITH_POINT.pattern}|{_ASCII_BLANKS})$"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")

DecimalMark = Literal[".", ",", ""]

# Models work in single precision.
_LARGEST = 1e38
_SAMPLED_ROWS = 2000
_TRIED_FIRST = 100
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{groups} ']\d{{3}})+(\{mark}\d*)?") for mark, groups in (".,", ",.")
}
_LIMIT = re.compile(r"^[<>≤≥]=? ?|(?<=\d)\+$")
# A mark is surely decimal unless exactly three digits follow it and one to three lead up to it.
_SURELY_DECIMAL = r"^\s*[<>+-]?((\d{{1,3}}([{other} ]\d{{3}})+|\d{{4,}}|0)[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))\s*$"


def tidy_text(cell: str | float) -> str:
    """A cell as text, without what saving it added: padding, a spreadsheet's guard, a point after a whole number."""
    if not isinstance(cell, str):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if cell.isalnum() and cell.isascii():
        return cell
    if _SPACED_THOUSANDS.fullmatch(cell):
        return "".join(cell.split())
    text = " ".join(unicodedata.normalize("NFKC", cell[1:] if _GUARDED_FORMULA.match(cell) else cell).split())
    return text.replace(",", ".").partition(".")[0] if _WHOLE_WITH_POINT.fullmatch(text) else text


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """`DX_bl`, `DX.bl` and ` dx bl` share a key."""
    return _NOT_A_WORD.sub("", unicodedata.normalize("NFKC", name).casefold())


def label_key(label: str) -> str:
    """As `name_key`, but numbers and signs keep their meaning: `1.0` is `1`, `0.5` is not `05`, `A+` is not `A-`."""
    text = unicodedata.normalize("NFKC", label).casefold().strip().replace("\N{MINUS SIGN}", "-")
    return f"{float(text.replace(',', '.')):.12g}" if _NUMBER.fullmatch(text) else _PUNCTUATION.sub("", text) or text


def distinct(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Each distinct text of a column, and every cell's place among them. A blank is the empty text."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    values = encoded.dictionary
    texts = values.to_pylist()
    # Most cells need no tidying, and Arrow finds the others far faster than Python would.
    is_text = pa.types.is_string(values.type)
    untidy = _matches(values, _MAYBE_UNTIDY, gap=True) if is_text else np.ones(len(values), bool)
    # Beside a plus, a dash is the other answer.
    blanks = BLANKS - _DASHES if len(texts) <= _FEW_ANSWERS and {"+", "++"} & set(texts) else BLANKS
    for at in np.flatnonzero(untidy).tolist():
        text = "" if texts[at] is None else tidy_text(texts[at])
        texts[at] = "" if text.lower() in blanks else text
    return texts, encoded.indices.to_numpy()


def _matches(cells: pa.Array, pattern: str, *, gap: bool) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(gap).to_numpy(zero_copy_only=False)


def decimal_mark(columns: Iterable[pa.Array]) -> DecimalMark:
    """The decimal mark that a table's cells prove it to use, or nothing if they prove neither or both."""
    texts = [column[:_SAMPLED_ROWS] for column in columns if pa.types.is_string(column.type)]
    if not any(b"," in pa.concat_arrays([column]).buffers()[-1].to_pybytes() for column in texts):
        return ""
    # A column with an assay's limits, such as ">1700", is text to other programs, and so keeps its points.
    numbers = [column for column in texts if not pc.any(pc.match_substring_regex(column, r"^\s*[<>]")).as_py()]
    point, comma = _proves(numbers, "."), _proves(texts, ",")
    return "" if point == comma else "." if point else ","


def _proves(columns: Iterable[pa.Array], mark: str) -> bool:
    pattern = _SURELY_DECIMAL.format(mark=mark, other="," if mark == "." else ".")
    return any(pc.any(pc.match_substring_regex(column, pattern)).as_py() for column in columns)


def to_numbers(cells: pa.Array, mark: DecimalMark = "", *, limits: bool = False) -> np.ndarray:
    """Read a column of numbers, with NaN for a blank and infinity for a cell that is no number.

    `mark` is the table's decimal mark, if that is known. With `limits`, `>17` and `17+` are 17. The result
    may be read-only.
    """
    values = _parse(cells, mark, limits)
    too_large = (values > _LARGEST) | (values < -_LARGEST)
    return np.where(too_large, np.inf, values) if too_large.any() else values


def _parse(cells: pa.Array, mark: DecimalMark, limits: bool) -> np.ndarray:
    is_text = pa.types.is_string(cells.type)
    if mark == "," and is_text and _proves([cells], "."):
        mark = ""
    if mark != "," or not is_text:
        with suppress(pa.ArrowInvalid):
            # Arrow writes an error for every word in a column before it raises one, so a few cells are tried first.
            cells[:_TRIED_FIRST].cast(pa.float64())
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    encoded = cells.dictionary_encode(null_encoding="encode")
    return _parse_each(encoded.dictionary, mark, limits)[encoded.indices.to_numpy()]


def _parse_each(cells: pa.Array, mark: DecimalMark, limits: bool) -> np.ndarray:
    plain = _matches(cells, f"^{_PLAIN.pattern}$", gap=False) & (mark != ",")
    numbers = np.empty(len(cells))
    numbers[plain] = cells.filter(plain).cast(pa.float64()).to_numpy()
    texts, places = distinct(cells.filter(~plain))
    numbers[~plain] = np.array([_number(_LIMIT.sub("", text) if limits else text, mark) for text in texts])[places]
    return numbers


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
