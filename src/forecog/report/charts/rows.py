"""Charts with a labelled row for each model, group or measure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.report.charts.layout import BOTTOM, RIGHT, TOP, Scale, shorten, text_width
from forecog.report.charts.marks import Axis, Label, Line, Margins, Mark, Panel, intervals, rectangle
from forecog.report.charts.style import BLUE, GUIDE, QUIET, Pen

_ROW_HEIGHT, _TICK_SPACING = 13, 38
_MARKED, _UNMARKED = Pen(BLUE, marker="o", width=1.2), Pen(QUIET, marker="o", width=1.2, hollow=True)
_BOX_HEIGHT, _OUTLINE, _MEDIAN = 0.6, Pen(QUIET, width=0.9), Pen(BLUE, width=1.8)


def forest(rows: pd.DataFrame, *, title: str, x: Scale, width: float, reference: float | None = None) -> Panel:
    """A forest plot of estimates and their intervals.

    Args:
        rows: `label`, `value`, `low`, `high`, and `marked` for those to fill in.
        title: Set above the plot.
        x: The horizontal axis.
        width: In points.
        reference: Where to draw a dotted line.
    """
    y, marked = np.arange(len(rows)), rows["marked"].to_numpy(dtype=bool)
    value, low, high = (rows[column].to_numpy(dtype=float) for column in ("value", "low", "high"))
    marks = [] if reference is None else [Line([reference, reference], [-1, len(y)], GUIDE)]
    for chosen, pen in ((marked, _MARKED), (~marked, _UNMARKED)):
        marks.append(Line(intervals(low[chosen], high[chosen]), y[chosen].repeat(3), replace(pen, marker="")))
        marks.append(Line(value[chosen], y[chosen], replace(pen, width=0)))

    description = f"{title}: {x.label} with intervals, for {', '.join(rows['label'])}"
    return _panel(marks, list(rows["label"]), title, x, width, description)


def bars(values: pd.Series, *, title: str, x: Scale, width: float) -> Panel:
    """A horizontal bar chart.

    Args:
        values: Each bar's length, by label. A NaN is marked as withheld.
        title: Set above the plot.
        x: The horizontal axis.
        width: In points.
    """
    y, lengths = np.arange(len(values)), values.to_numpy(dtype=float)
    marks: list[Mark] = [Line(intervals(0, lengths), y.repeat(3), Pen(BLUE, width=0.65 * _ROW_HEIGHT))]
    marks += [Label(0, row, "\N{NO-BREAK SPACE}withheld", colour=QUIET) for row in y[np.isnan(lengths)]]

    description = f"{title}: {x.label} for {', '.join(values.index)}"
    return _panel(marks, list(values.index), title, replace(x, limits=(0, x.limits[1])), width, description)


def boxes(summaries: pd.DataFrame, *, title: str, x: Scale, width: float) -> Panel:
    """Horizontal box plots.

    Args:
        summaries: By label, five columns: the least value, the three quartiles and the greatest.
        title: Set above the plot.
        x: The horizontal axis.
        width: In points.
    """
    marks: list[Mark] = []
    for y, (least, lower, median, upper, most) in enumerate(summaries.to_numpy(dtype=float)):
        top, bottom = y - _BOX_HEIGHT / 2, y + _BOX_HEIGHT / 2
        marks.append(Line(intervals([least, upper], [lower, most]), np.full(6, y), _OUTLINE))
        marks.append(Line(*rectangle(lower, top, upper - lower, _BOX_HEIGHT), _OUTLINE))
        marks.append(Line([median, median], [top, bottom], _MEDIAN))

    description = f"{title}: box plots of {x.label} for {', '.join(summaries.index)}"
    return _panel(marks, list(summaries.index), title, x, width, description)


def _panel(marks: Sequence[Mark], names: Sequence[str], title: str, x: Scale, width: float, description: str) -> Panel:
    labels = [shorten(name, 0.6 * width - 10) for name in names]
    left = 10 + max(map(text_width, labels))
    most_ticks = max(3, int((width - left) / _TICK_SPACING))
    across = x.axis((mark.x for mark in marks), most_ticks, grid=True)
    down = Axis((len(labels) - 0.3, -0.7), dict(enumerate(labels)))

    height = TOP + BOTTOM + _ROW_HEIGHT * (len(labels) + 0.4)
    return Panel(marks, across, down, width, height, description, title, Margins(left, TOP, RIGHT, BOTTOM))
