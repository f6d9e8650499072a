"""A chart as plain data, which `report.svg` writes and `report.plotting` hands to matplotlib.

Marks are placed in the units of the axes. Every other length is in points.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forecog.report.charts.style import INK, Pen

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

    def fraction(self, values: ArrayLike) -> np.ndarray:
        """How far along the axis `values` lie."""
        start, end = self.limits
        return (np.asarray(values, dtype=float) - start) / (end - start)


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
