"""Sizes, scales and the fit of text. Lengths are in points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, floor, log10
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forecog.report.charts.marks import FONT_SIZE, Axis, Panel

if TYPE_CHECKING:
    from PIL import ImageFont

PAGE_WIDTH = 504
"""The 178 mm of a journal's two columns."""
THIRD, HALF, WIDE = PAGE_WIDTH / 3, PAGE_WIDTH / 2, PAGE_WIDTH * 0.64
TOP, BOTTOM, RIGHT = 20, 32, 12
STAMP_HEIGHT = 14

_PADDING = 0.06
_MEASURING_SIZE = 100
_WIDEST_FONT, _WIDEST_BOLD_FONT = 1.16, 1.32
"""The reader's machine chooses among `FONTS`, of which DejaVu Sans is this much wider than the font measured."""


@dataclass(frozen=True)
class Scale:
    """What is asked of an axis of numbers. A limit that is None, and the ticks, are chosen to suit the data."""

    label: str
    limits: tuple[float | None, float | None] = (None, None)
    percent: bool = False
    ticks: Sequence[float] | None = None
    log: bool = False
    """For a ratio. Both limits must then be given."""

    def axis(self, data: Iterable[ArrayLike], most_ticks: int, *, grid: bool = False) -> Axis:
        values = np.concatenate([np.ravel(each) for each in (*data, self.ticks or ())], dtype=float)
        values = values[np.isfinite(values)]
        least, most = (values.min(), values.max()) if len(values) else (0, 1)
        padding = _PADDING * (most - least or abs(most) or 1)
        start = least - padding if self.limits[0] is None else self.limits[0]
        end = most + padding if self.limits[1] is None else self.limits[1]
        end = end if end > start else start + 1

        choose_ticks = self._ratio_ticks if self.log else self._round_ticks
        ticks = choose_ticks(start, end, most_ticks) if self.ticks is None else self.ticks
        labels = {tick: self._tick_label(tick) for tick in ticks if start <= tick <= end}
        return Axis((start, end), labels, self.label, ruled=True, grid=grid, log=self.log)

    def _ratio_ticks(self, start: float, end: float, most: int) -> list[float]:
        """Doublings, or failing that threefold or tenfold steps, where the range is wide enough for them."""
        if end / start < 6:
            return self._round_ticks(start, end, most)
        powers = np.arange(-20.0, 21)
        for ladder in (2**powers, np.outer(10**powers, [1, 3]).ravel(), 10**powers):
            if len(ticks := ladder[(ladder >= start) & (ladder <= end)]) <= most + 1:
                break
        return ticks.tolist()

    def _round_ticks(self, start: float, end: float, most: int) -> list[float]:
        least_step = (end - start) / most
        magnitude = 10 ** floor(log10(least_step))
        multiples = (1, 2, 2.5, 5, 10) if self.percent else (1, 2, 5, 10)
        step = next(each * magnitude for each in multiples if each * magnitude >= 0.98 * least_step)
        counts = range(ceil(start / step - 1e-9), floor(end / step + 1e-9) + 1)
        ticks = [min(max(count * step, start), end) for count in counts]
        return ticks if len(ticks) > 2 else self._round_ticks(start, end, most + 1)

    def _tick_label(self, value: float) -> str:
        number = f"{100 * value:zg}%" if self.percent else f"{round(value, 9):z,.9g}"
        return number.replace("-", "\N{MINUS SIGN}")


class Arrangement(NamedTuple):
    width: float
    height: float
    corners: dict[Panel, tuple[float, float]]
    """Each panel's left and top."""


def arrange(panels: Sequence[Panel], key: Panel | None, stamp: str) -> Arrangement:
    """The `key`, the `panels` in centred rows, and room beneath them for any `stamp`."""
    rows: list[list[Panel]] = [[]]
    for panel in panels:
        if _total_width(rows[-1]) + panel.width > PAGE_WIDTH:
            rows.append([])
        rows[-1].append(panel)
    if key:
        rows.insert(0, [key])

    width = max(*map(_total_width, rows), text_width(stamp) + 8)
    corners, top = {}, 0.0
    for row in rows:
        left = (width - _total_width(row)) / 2
        for panel in row:
            corners[panel] = left, top
            left += panel.width
        top += max(panel.height for panel in row)
    return Arrangement(width, top + (STAMP_HEIGHT if stamp else 0), corners)


def panel_width(count: int) -> float:
    """The width that sets `count` panels in full rows."""
    return WIDE if count == 1 else HALF if count in (2, 4) else THIRD


def fitted_title(panel: Panel) -> tuple[str, float]:
    """The title and where it begins: over the plot's left edge, or further left if it is long."""
    title = shorten(panel.title, panel.width - 8, bold=True)
    return title, min(panel.margins.left, panel.width - 4 - text_width(title, bold=True))


def text_width(text: str, *, bold: bool = False) -> float:
    """The most that one line of `text` may take."""
    measured = _font().getlength(text) * FONT_SIZE / _MEASURING_SIZE
    return measured * (_WIDEST_BOLD_FONT if bold else _WIDEST_FONT)


def shorten(text: str, width: float, *, bold: bool = False) -> str:
    """Printable text on one line of `width` points. The middle gives way, since names differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    most_letters = int(width / 2)
    if len(text) <= most_letters and text_width(text, bold=bold) <= width:
        return text

    halves = range(1, min(len(text), most_letters) // 2)
    candidates = [f"{text[:half]}…{text[-half:]}" for half in halves]
    fitting = bisect_right(candidates, width, key=lambda each: text_width(each, bold=bold))
    return candidates[fitting - 1] if fitting else "…"


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    from PIL import ImageFont

    return ImageFont.load_default(_MEASURING_SIZE)


def _total_width(row: Iterable[Panel]) -> float:
    return sum(panel.width for panel in row)
