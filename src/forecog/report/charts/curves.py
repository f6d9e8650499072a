"""Charts of one quantity against another."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from forecog.report.charts.canvas import BOTTOM, HALF, RIGHT, TOP, WIDE, Canvas, Scale, clip, text_width
from forecog.report.charts.style import GUIDE, Pen
from forecog.report.document import Panel

LEFT = 42
_LINE = 12
_LABELS = 58


@dataclass(frozen=True, eq=False)
class Series:
    x: ArrayLike
    y: ArrayLike
    pen: Pen
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    """With `low`, an interval: bars where the pen has a marker, and otherwise a band."""
    label: str = ""
    """Written beside the end of the line."""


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
    """`diagonal` makes the plot square and marks where x equals y. `corner` is text for the bottom right."""
    height = TOP + BOTTOM + min((width - LEFT - RIGHT) * (1 if diagonal else 0.8), 190 if diagonal else 160)
    width = min(width, HALF) if diagonal else width
    canvas = Canvas(width, height)
    labelled = [each for each in series if each.label]
    axes = canvas.axes(left=LEFT, title=title, right=_LABELS if labelled else RIGHT)
    for order, each in enumerate(series):
        _draw(axes, each, zorder=3 - order / 100)
    if diagonal:
        axes.axline((axes.get_xlim()[0],) * 2, slope=1, **GUIDE.options)
    else:
        axes.grid(axis="y")
    x.apply(axes.xaxis, 4 if width < HALF else 6)
    y.apply(axes.yaxis, 4 if width < HALF else 6)
    axes.set_xlim(*x.limits)
    axes.set_ylim(*y.limits)
    _label_ends(canvas, axes, labelled)
    for line, text in enumerate(reversed(corner)):
        canvas.text(width - RIGHT - 2, height - BOTTOM - 8 - 10 * line, clip(text, width - LEFT - RIGHT), ha="right")
    return canvas.panel(f"{title}: {y.label} against {x.label}")


def key(entries: Mapping[str, Pen]) -> Panel:
    """What each pen stands for, in as few lines as fit."""
    lines: list[list[tuple[float, str, Pen]]] = [[]]
    left = width = 0.0
    for name, pen in entries.items():
        label = clip(name, WIDE - 40)
        needed = 38 + text_width(label)
        if left + needed > WIDE:
            lines.append([])
            left = 0
        lines[-1].append((left, label, pen))
        left += needed
        width = max(width, left)
    canvas = Canvas(round(width), _LINE * len(lines) + 4)
    for row, line in enumerate(lines):
        for left, label, pen in line:
            y = 8 + _LINE * row
            canvas.line([left + 4, left + 15, left + 26], [y] * 3, pen, markevery=[1], solid_capstyle="butt")
            canvas.text(left + 30, y, label)
    return canvas.panel(f"Key: {', '.join(entries)}")


def _label_ends(canvas: Canvas, axes: Axes, series: Sequence[Series]) -> None:
    """Labels go in the right margin, level with the ends of their lines and pushed apart where they would meet."""
    ends = [axes.transData.transform((np.asarray(each.x)[-1], np.asarray(each.y)[-1])) for each in series]
    free: float = TOP
    for (x, up), each in sorted(zip(ends, series, strict=True), key=lambda pair: -pair[0][1]):
        lines, y = textwrap.wrap(each.label, 11), canvas.height - up
        half = 4.5 * (len(lines) - 1)
        free = max(free, y - half)
        canvas.line([x + 2, canvas.width - _LABELS + 2], [y, free + half], Pen(each.pen.colour, width=0.4), alpha=0.5)
        for line in lines:
            canvas.text(canvas.width - _LABELS + 4, free, line)
            free += 9
        free += 3


def _draw(axes: Axes, series: Series, zorder: float) -> None:
    x, pen = np.asarray(series.x, dtype=float), series.pen
    axes.plot(x, np.asarray(series.y, dtype=float), zorder=zorder, **pen.options)
    if series.low is None:
        return
    low, high = np.asarray(series.low, dtype=float), np.asarray(series.high, dtype=float)
    if pen.marker:
        bars = np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
        axes.plot(x.repeat(3), bars, zorder=zorder - 1, **replace(pen, dashes="-", marker="", width=0.7).options)
    else:
        axes.fill_between(x, low, high, color=pen.colour, alpha=0.13, lw=0)
