"""Charts of one quantity against another."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from forecog.report.charts.layout import BOTTOM, HALF, RIGHT, TOP, WIDE, Scale, shorten, text_width
from forecog.report.charts.marks import (
    GUIDE,
    LINE_HEIGHT,
    Area,
    Axis,
    Label,
    Line,
    Margins,
    Mark,
    Panel,
    Pen,
    intervals,
)

_LEFT, _LABEL_MARGIN = 42, 64
_KEY_ROW = 12


@dataclass(frozen=True, eq=False)
class Series:
    x: ArrayLike
    y: ArrayLike
    pen: Pen
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    """With `low`, an interval: bars where the pen has a marker, and otherwise a band."""
    label: str = ""
    """Written in the margin, level with the end of the line."""
    symbol: str = ""
    """A marker to set on a few points of the line and before its label, so that they pair up without colour."""


def curves(
    series: Sequence[Series],
    *,
    title: str,
    x: Scale,
    y: Scale,
    width: float,
    diagonal: bool = False,
    corner: Sequence[str] = (),
) -> Panel:
    """Lines or points, the first on top.

    Parameters
    ----------
    series
        What to plot.
    title
        Set above the plot.
    x
        The horizontal axis.
    y
        The vertical axis.
    width
        In points.
    diagonal
        Make the plot square, and mark where x equals y.
    corner
        Lines of text for the bottom right.
    """
    width = min(width, HALF) if diagonal else width
    plot_width = width - _LEFT - RIGHT
    plot_height = min(plot_width, 190) if diagonal else min(0.8 * plot_width, 160)

    shapes = [_interval(each) for each in series if each.low is not None]
    shapes += [Line(each.x, each.y, each.pen) for each in reversed(series)]
    shapes += [_symbols(each) for each in series if each.symbol]
    most_ticks = 4 if width < HALF else 6
    across = x.axis((shape.x for shape in shapes), most_ticks)
    up = y.axis((shape.y for shape in shapes), most_ticks, grid=not diagonal)

    marks: list[Mark] = [Line(across.limits, across.limits, GUIDE)] if diagonal else []
    line_height = np.ptp(up.limits) * LINE_HEIGHT / plot_height
    labelled = [each for each in series if each.label]
    marks += [*shapes, *_end_labels(labelled, across, up, line_height)]
    if corner:
        text = "\n".join(shorten(line, plot_width) for line in corner)
        marks.append(Label(across.limits[1], up.limits[0] + line_height * (len(corner) / 2 + 0.3), text, "right"))

    margins = Margins(_LEFT, TOP, _LABEL_MARGIN if labelled else RIGHT, BOTTOM)
    description = f"{title}: {y.label} against {x.label}"
    return Panel(marks, across, up, width, TOP + plot_height + BOTTOM, description, title, margins)


def key(entries: Mapping[str, Pen]) -> Panel:
    """A legend of what each pen in `entries` stands for, in as few rows as fit."""
    marks: list[Mark] = []
    left, width, middle = 0.0, 0.0, 2 + _KEY_ROW / 2
    for name, pen in entries.items():
        label = shorten(name, WIDE - 40)
        needed = 36 + text_width(label)
        if left + needed > WIDE:
            left, middle = 0, middle + _KEY_ROW
        marks += [
            Line([left + 4, left + 26], [middle, middle], replace(pen, marker="")),
            Line([left + 15], [middle], pen),
            Label(left + 30, middle, label),
        ]
        left += needed
        width = max(width, left)

    height = middle + _KEY_ROW / 2 + 2
    return Panel(marks, Axis((0, width)), Axis((height, 0)), width, height, f"Key: {', '.join(entries)}")


def _interval(series: Series) -> Line | Area:
    x, low, high = (np.asarray(each, dtype=float) for each in (series.x, series.low, series.high))
    if series.pen.marker:
        return Line(x.repeat(3), intervals(low, high), Pen(series.pen.colour, width=0.7))
    known = np.isfinite(low + high)
    x, low, high = x[known], low[known], high[known]
    return Area(np.r_[x, x[::-1]], np.r_[low, high[::-1]], series.pen.colour, opacity=0.13)


def _symbols(series: Series) -> Line:
    x, y = np.asarray(series.x), np.asarray(series.y)
    few = slice(-2 if len(x) > 2 else -1, 0, -max(1, len(x) // 3))
    return Line(x[few], y[few], Pen(series.pen.colour, marker=series.symbol, width=0))


def _end_labels(series: Sequence[Series], across: Axis, up: Axis, line_height: float) -> Iterator[Mark]:
    """Labels are pushed down where they would meet. No line leads to one, since it would read as more of the curve."""
    gap = 0.04 * np.ptp(across.limits)
    edge, free_below = across.limits[1] + gap, up.limits[1] + line_height / 2
    for each in sorted(series, key=lambda each: -np.asarray(each.y)[-1]):
        lines = textwrap.wrap(shorten(each.label, WIDE), 11)
        half_height = line_height * len(lines) / 2
        middle = min(np.asarray(each.y)[-1], free_below - half_height)
        free_below = middle - half_height - 0.2 * line_height
        first_line = middle + half_height - line_height / 2
        yield Line([edge], [first_line], Pen(each.pen.colour, marker=each.symbol, width=0), clipped=False)
        yield Label(edge + 0.7 * gap, middle, "\n".join(lines))
