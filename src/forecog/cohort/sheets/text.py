"""Text cells, and keys under which differently typed names and labels are the same."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa

BLANKS = frozenset(
    {"", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)

_NOT_A_WORD = re.compile(r"[\W_]+")
_PUNCTUATION = re.compile(r"[^\w+<>-]|_|-(?=\w| )")
_WHOLE_WITH_POINT = re.compile(r"-?\d+[.,]0{1,2}")
_SPACED_THOUSANDS = re.compile(r"\d{1,3}([\u00a0\u202f]\d{3})+")
_GUARDED_FORMULA = re.compile(r"'[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")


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
    texts = ["" if cell is None else tidy_text(cell) for cell in encoded.dictionary.to_pylist()]
    return ["" if text.lower() in BLANKS else text for text in texts], encoded.indices.to_numpy()
