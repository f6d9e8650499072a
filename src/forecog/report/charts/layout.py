"""Sizes, axes and labels. Lengths are in points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from forecog.report.charts.style import FONT_SIZE
from forecog.report.document import Panel

PAGE_WIDTH = 504
"""The 178 mm of a journal's two columns."""
THIRD, HALF, WIDE = PAGE_WIDTH / 3, PAGE_WIDTH / 2, PAGE_WIDTH * 0.64
# Margins are set by each chart, since matplotlib's constrained layout would triple the time to draw.
TOP, BOTTOM, RIGHT = 20, 32, 12


@dataclass(frozen=True)
class Scale:
    """An axis's label, limits and ticks."""

    label: str
    limits: tuple[float | None, float | None] = (None, None)
    percent: bool = False
    ticks: Sequence[float] | None = None

    def apply(self, axis: Axis, most_ticks: int) -> None:
        steps = [1, 2, 2.5, 5, 10] if self.percent else [1, 2, 5, 10]
        spaced = ticker.MaxNLocator(most_ticks, steps=steps, min_n_ticks=3)
        axis.set_major_locator(spaced if self.ticks is None else ticker.FixedLocator(self.ticks))
        axis.set_major_formatter(ticker.FuncFormatter(self._tick_label))
        axis.set_label_text(self.label)

    def _tick_label(self, value: float, _position: int) -> str:
        number = f"{100 * value:zg}%" if self.percent else f"{round(value, 9):z,g}"
        return number.replace("-", "\N{MINUS SIGN}")


def panel_width(count: int) -> float:
    """The width that sets `count` panels in full rows."""
    return WIDE if count == 1 else HALF if count in (2, 4) else THIRD


def draw_panel(panel: Panel, axes: Axes) -> None:
    """Draw a panel on axes of its own size, with its title and axis labels in its margins."""
    panel.draw(axes)
    left, _, width, height = panel.plot_area
    axes.xaxis.set_label_coords(0.5, (16 - panel.margins.bottom) / height)
    axes.yaxis.set_label_coords((12 - left) / width, 0.5)

    title = shorten(panel.title, panel.width - 8, "bold")
    overhang = max(0, left + text_width(title, "bold") + 4 - panel.width)
    axes.set_title(title, loc="left", x=-overhang / width, y=1)


@lru_cache(4096)
def text_metrics(text: str, size: float, weight: str) -> tuple[float, float, float]:
    """Width, height and descent in matplotlib's own font, which is wider than any that a reader's may be."""
    font = FontProperties(family="DejaVu Sans", size=size, weight=weight)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)


def text_width(text: str, weight: str = "normal") -> float:
    return text_metrics(text, FONT_SIZE, weight)[0]


def shorten(text: str, width: float, weight: str = "normal") -> str:
    """Printable text on one line of `width` points. The middle gives way, since names differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    most_letters = int(width / 2)
    if len(text) <= most_letters and text_width(text, weight) <= width:
        return text

    halves = range(1, min(len(text), most_letters) // 2)
    candidates = [f"{text[:half]}…{text[-half:]}" for half in halves]
    fitting = bisect_right(candidates, width, key=lambda each: text_width(each, weight))
    return candidates[fitting - 1] if fitting else "…"
