"""Charts of one quantity against another."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from forecog.report.charts.layout import BOTTOM, HALF, RIGHT, TOP, WIDE, Scale, shorten, text_width
from forecog.report.charts.style import GUIDE, LINE_HEIGHT, Pen
from forecog.report.document import Margins, Panel

_LEFT, _LABEL_MARGIN = 42, 58
_LEGEND_HANDLE, _LEGEND_ROW = 38, 12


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
    """Lines or points, the first on top.

    Args:
        series: What to plot.
        title: Set above the plot.
        x: The horizontal axis.
        y: The vertical axis.
        width: In points.
        diagonal: Make the plot square, and mark where x equals y.
        corner: Lines of text for the bottom right.
    """
    plot_width = width - _LEFT - RIGHT
    plot_height = min(plot_width, 190) if diagonal else min(0.8 * plot_width, 160)
    width = min(width, HALF) if diagonal else width
    labelled = [each for each in series if each.label]

    def draw(axes: Axes) -> None:
        for order, each in enumerate(series):
            _plot(axes, each, zorder=3 - order / 100)
        for scale, axis in ((x, axes.xaxis), (y, axes.yaxis)):
            scale.apply(axis, 4 if width < HALF else 6)
        axes.set(xlim=x.limits, ylim=y.limits)
        axes.grid(not diagonal, axis="y")
        if diagonal:
            axes.plot(axes.get_xlim(), axes.get_xlim(), **GUIDE.options)

        _label_ends(axes, labelled, LINE_HEIGHT / plot_height)
        for line, text in enumerate(reversed(corner)):
            up = (5 + LINE_HEIGHT * line) / plot_height
            axes.text(0.99, up, shorten(text, plot_width), ha="right", transform=axes.transAxes)

    margins = Margins(_LEFT, BOTTOM, _LABEL_MARGIN if labelled else RIGHT, TOP)
    description = f"{title}: {y.label} against {x.label}"
    return Panel("curves", draw, width, TOP + plot_height + BOTTOM, description, title, margins)


def key(entries: Mapping[str, Pen]) -> Panel:
    """A legend of what each pen stands for, in as few rows as fit."""
    labels = [shorten(name, WIDE - _LEGEND_HANDLE) for name in entries]
    widths = [_LEGEND_HANDLE + text_width(label) for label in labels]

    def width_in(columns: int) -> float:
        return sum(column.max() for column in np.array_split(widths, columns))

    columns = max((count for count in range(1, len(labels) + 1) if width_in(count) <= WIDE), default=1)

    def draw(axes: Axes) -> None:
        axes.set_axis_off()
        handles = [Line2D([], [], **pen.options) for pen in entries.values()]
        axes.legend(handles, labels, ncols=columns, loc="center")

    height = _LEGEND_ROW * ceil(len(labels) / columns) + 4
    return Panel("legend", draw, ceil(width_in(columns)), height, f"Key: {', '.join(entries)}")


def _plot(axes: Axes, series: Series, zorder: float) -> None:
    x, pen = np.asarray(series.x, dtype=float), series.pen
    axes.plot(x, np.asarray(series.y, dtype=float), zorder=zorder, **pen.options)
    if series.low is None:
        return

    low, high = np.asarray(series.low, dtype=float), np.asarray(series.high, dtype=float)
    if pen.marker:
        bars = np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
        thin = replace(pen, dashes="-", marker="", width=0.7)
        axes.plot(x.repeat(3), bars, zorder=zorder - 1, **thin.options)
    else:
        axes.fill_between(x, low, high, color=pen.colour, alpha=0.13, lw=0)


def _label_ends(axes: Axes, series: Sequence[Series], line_height: float) -> None:
    """Labels go in the right margin, level with the ends of their lines and pushed down where they would meet."""
    ends = {each: axes.transLimits.transform((np.asarray(each.x)[-1], np.asarray(each.y)[-1])) for each in series}
    free_below = 1.0
    for each in sorted(ends, key=lambda each: -ends[each][1]):
        (x, y), lines = ends[each], textwrap.wrap(each.label, 11)
        half_height = line_height * len(lines) / 2
        middle = min(y, free_below + line_height / 2 - half_height)
        free_below = middle - half_height - 0.7 * line_height

        leader = Pen(each.pen.colour, width=0.4).options
        axes.plot([x + 0.01, 1.01], [y, middle], transform=axes.transAxes, alpha=0.5, clip_on=False, **leader)
        axes.text(1.025, middle, "\n".join(lines), va="center", transform=axes.transAxes)
