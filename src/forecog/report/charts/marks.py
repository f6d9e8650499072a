"""A chart as plain data, which `report.svg` writes and `report.plotting` hands to matplotlib.

Marks are placed in the units of the axes. Every other length is in points. Every chart has one look: Okabe and Ito's
colours, each with a line and a marker of its own, so that it can be read without colour.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

INK, QUIET, FAINT = "#1b232c", "#66717c", "#e3e7eb"
BLUE, VERMILION, WASH, CAUTION = "#0072b2", "#d55e00", "#e9f3fa", "#8a4b00"
FONTS = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
FONT_SIZE, LINE_HEIGHT = 8, 10
AXIS_WIDTH, TICK_LENGTH, MARKER_SIZE = 0.6, 2.5, 3.6


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...] = ()
    """The lengths of dashes and gaps in turn, in line widths."""
    marker: str = ""
    """As matplotlib names it."""
    width: float = 1.4
    """0 for markers alone."""
    hollow: bool = False


_PENS = (
    Pen(BLUE, (), "o"),
    Pen(VERMILION, (4, 1.5), "s"),
    Pen("#009e73", (5, 1.5, 1, 1.5), "^"),
    Pen("#cc79a7", (1.2, 1.2), "D"),
    Pen("#e69f00", (8, 2), "v"),
    Pen(INK, (2.5, 2.5), ">"),
)
MOST_PENS = len(_PENS)
GUIDE = Pen(QUIET, (1, 2), width=0.9)


def pen(index: int, *, marker: bool = False, line: bool = True) -> Pen:
    """The pen of a chart's `index`th series, with or without its `marker` and its `line`."""
    full = _PENS[index % MOST_PENS]
    return Pen(full.colour, full.dashes, full.marker if marker else "", full.width if line else 0)


X_LABEL_INSET, Y_LABEL_INSET, TITLE_INSET = 11, 8, 10
"""From the panel's edge to the middle of each."""


class Line(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    """A NaN breaks the line."""
    pen: Pen
    clipped: bool = True


class Area(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    colour: str
    opacity: float = 1


class Label(NamedTuple):
    x: float
    y: float
    """The middle of its lines."""
    text: str
    align: Literal["left", "center", "right"] = "left"
    colour: str = INK
    bold: bool = False


Mark = Line | Area | Label


@dataclass(frozen=True)
class Axis:
    limits: tuple[float, float]
    ticks: Mapping[float, str] = field(default_factory=dict)
    label: str = ""
    ruled: bool = False
    """Whether it has a line and tick marks, as an axis of numbers does."""
    grid: bool = False
    log: bool = False

    def fraction(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis `values` lie."""
        place = np.log if self.log else np.asarray
        start, end = place(self.limits)
        return (place(np.asarray(values, dtype=float)) - start) / (end - start)


class Margins(NamedTuple):
    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0


@dataclass(frozen=True, eq=False)
class Panel:
    """One chart. A figure's panels are kept apart so that a narrow screen can stack them."""

    marks: Sequence[Mark]
    """The last is on top."""
    x: Axis
    y: Axis
    width: float
    height: float
    description: str
    title: str = ""
    margins: Margins = field(default_factory=Margins)

    @property
    def plot_area(self) -> tuple[float, float, float, float]:
        """The left, top, width and height of what lies inside the margins."""
        left, top, right, bottom = self.margins
        return left, top, self.width - left - right, self.height - top - bottom


def intervals(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """The ends of each interval and then a break, so that one `Line` draws them all."""
    return np.column_stack(np.broadcast_arrays(low, high, np.nan)).ravel()


def rectangle(left: float, top: float, width: float, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of its outline."""
    return left + width * np.array([0, 1, 1, 0, 0]), top + height * np.array([0, 0, 1, 1, 0])
