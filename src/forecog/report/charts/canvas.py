"""A drawing of a fixed size in points, and the SVG that it becomes."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import east_asian_width

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from forecog.report.charts.style import FONT_SIZE, Pen
from forecog.report.document import Panel
from forecog.report.svg import PAGE_WIDTH

THIRD, HALF, WIDE = PAGE_WIDTH / 3, PAGE_WIDTH / 2, PAGE_WIDTH * 0.64
TOP, BOTTOM, RIGHT = 20, 32, 12

_BOLD = 1.1
_TAG = re.compile(r"<[^>]+>")
_NOISE = re.compile(r"(?<=\.\d\d)\d+| id=\"[a-z][a-z0-9.]*_\d+\"|font-family: [^;\"]+;? ?")


@dataclass(frozen=True)
class Scale:
    label: str
    limits: tuple[float | None, float | None] = (None, None)
    percent: bool = False
    ticks: Sequence[float] | None = None

    def apply(self, axis: Axis, most_ticks: int = 4) -> None:
        axis.set_label_text(self.label)
        spaced = ticker.MaxNLocator(
            most_ticks, steps=[1, 2, 2.5, 5, 10] if self.percent else [1, 2, 5, 10], min_n_ticks=3
        )
        axis.set_major_locator(spaced if self.ticks is None else ticker.FixedLocator(self.ticks))
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if self.percent else _tick(value))


class Canvas:
    """Positions are in points from the top left corner."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._figure = Figure((width / 72, height / 72), dpi=72, frameon=False)
        self._points = Affine2D().scale(1, -1).translate(0, height)

    def axes(self, *, left: float, title: str = "", right: float = RIGHT, bottom: float = BOTTOM) -> Axes:
        """Margins are fixed, since measuring the labels would cost more than drawing them."""
        size = ((self.width - left - right) / self.width, (self.height - TOP - bottom) / self.height)
        axes = self._figure.add_axes((left / self.width, bottom / self.height, *size))
        axes.xaxis.set_label_coords(0.5, -16 / (size[1] * self.height))
        axes.yaxis.set_label_coords((12 - left) / (size[0] * self.width), 0.5)
        axes.set_title("", y=1)
        title = clip(title, (self.width - 8) / _BOLD)
        self.text(max(4, min(left, self.width - _BOLD * text_width(title) - 4)), TOP - 10, title, weight="bold")
        return axes

    def text(self, x: float, y: float, text: str, **options: Any) -> None:
        self._figure.text(x, y + 0.35 * FONT_SIZE, text, transform=self._points, **options)

    def line(self, xs: Sequence[float], ys: Sequence[float], pen: Pen, **options: Any) -> None:
        self._figure.add_artist(Line2D(xs, ys, transform=self._points, **pen.options, **options))

    def box(self, x: float, y: float, width: float, height: float, **options: Any) -> None:
        self._figure.add_artist(Rectangle((x, y), width, height, transform=self._points, lw=0.6, **options))

    def panel(self, description: str) -> Panel:
        stream = io.StringIO()
        FigureCanvasSVG(self._figure).print_svg(stream, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        svg = stream.getvalue()
        inner = svg[svg.index('<g id="figure_1"') : svg.rindex("</svg>")]
        drawing = _TAG.sub(lambda tag: " ".join(_NOISE.sub("", tag[0]).split()), inner)
        return Panel(re.sub(r">\n\s*<", "><", drawing).strip(), self.width, self.height, description)


def text_width(text: str) -> float:
    """Roughly, in points, and a little too much: which font draws it is up to the reader's machine."""
    return FONT_SIZE * sum(map(_letter_width, text))


def clip(text: str, width: float) -> str:
    """Printable text on one line of `width` points. The middle gives way, since names differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    clipped, half = text, min(len(text) // 2, int(width / FONT_SIZE * 2))
    while half and text_width(clipped) > width + 1e-6:
        half -= 1
        clipped = f"{text[:half]}…{text[len(text) - half :]}"
    return clipped


def label_margin(labels: Sequence[str], most: float) -> float:
    return min(most, 12 + max(map(text_width, labels)))


def panel_width(count: int) -> float:
    """The width that sets `count` panels in full rows."""
    return WIDE if count == 1 else HALF if count in (2, 4) else THIRD


def _letter_width(letter: str) -> float:
    if letter in "fijlrtI .,:;'()-/":
        return 0.32
    if letter in "mwMW%…" or east_asian_width(letter) == "W":
        return 1.0
    return 0.74 if letter.isupper() else 0.57


def _tick(value: float) -> str:
    return f"{round(value, 9) + 0:,g}".replace("-", "\N{MINUS SIGN}")
