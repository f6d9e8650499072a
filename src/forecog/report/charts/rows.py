"""Charts with a labelled row for each model, group or measure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.report.charts.layout import BOTTOM, RIGHT, TOP, Scale, shorten, text_width
from forecog.report.charts.marks import (
    BLUE,
    GUIDE,
    INK,
    QUIET,
    VERMILION,
    Area,
    Axis,
    Label,
    Line,
    Margins,
    Mark,
    Panel,
    Pen,
    intervals,
    rectangle,
)

_ROW_HEIGHT, _TICK_SPACING = 13, 38
_MARKED, _UNMARKED = Pen(BLUE, marker="o", width=1.2), Pen(QUIET, marker="o", width=1.2, hollow=True)
_BOX_HEIGHT, _OUTLINE, _MEDIAN = 0.6, Pen(QUIET, width=0.9), Pen(BLUE, width=1.8)


def forest(rows: pd.DataFrame, *, title: str, x: Scale, width: float, reference: float | None = None) -> Panel:
    """A forest plot of estimates and their intervals.

    Parameters
    ----------
    rows
        `label`, `value`, `low`, `high`, and `marked` for those to fill in.
    title
        Set above the plot.
    x
        The horizontal axis.
    width
        In points.
    reference
        Where to draw a dotted line.
    """
    y, marked = np.arange(len(rows)), rows["marked"].to_numpy(dtype=bool)
    value, low, high = (rows[column].to_numpy(dtype=float) for column in ("value", "low", "high"))
    marks = [] if reference is None else [Line([reference, reference], [-1, len(y)], GUIDE)]
    for chosen, pen in ((marked, _MARKED), (~marked, _UNMARKED)):
        marks.append(Line(intervals(low[chosen], high[chosen]), y[chosen].repeat(3), replace(pen, marker="")))
        marks.append(Line(value[chosen], y[chosen], replace(pen, width=0)))

    description = f"{title}: {x.label} with intervals, for {', '.join(rows['label'])}"
    return _panel(marks, list(rows["label"]), title, x, width, description)


def meta_forest(rows: pd.DataFrame, *, title: str, x: Scale, width: float, reference: float | None = None) -> Panel:
    """The forest plot of a meta-analysis. An interval that runs off the plot ends in an arrowhead.

    Parameters
    ----------
    rows
        `value`, `low` and `high` by label. The last two rows are the mean, drawn as a diamond, and the prediction
        interval, drawn as a bar.
    title
        Set above the plot.
    x
        The horizontal axis. Its limits are chosen here.
    width
        In points.
    reference
        Where to draw a dotted line.
    """
    start, end = _meta_limits(rows, reference, log=x.log)
    value, low, high = rows[["value", "low", "high"]].to_numpy(dtype=float).clip(start, end).T
    y = np.arange(len(rows))
    *_, mean, new = y

    marks: list[Mark] = [] if reference is None else [Line([reference, reference], [-1, len(y)], GUIDE)]
    diamond = rows.iloc[mean][["low", "value", "high", "value"]].to_numpy(), mean + np.array([0, -0.36, 0, 0.36])
    marks += [
        Line(intervals(low[:mean], high[:mean]), y[:mean].repeat(3), Pen(INK, width=1)),
        Line(value[:mean], y[:mean], Pen(INK, marker="s", width=0)),
        Area(*diamond, BLUE),
        Line([low[new], high[new]], [new, new], Pen(VERMILION, width=2)),
    ]
    for beyond, edge, head in ((rows["low"] < start, start, "<"), (rows["high"] > end, end, ">")):
        marks.append(Line(np.full(beyond.sum(), edge), y[beyond], Pen(INK, marker=head, width=0), clipped=False))

    description = f"{title}: forest plot for {', '.join(rows.index)}"
    return _panel(marks, list(rows.index), title, replace(x, limits=(start, end)), width, description)


def _meta_limits(rows: pd.DataFrame, reference: float | None, *, log: bool) -> tuple[float, float]:
    """Wide enough for every cohort. With few cohorts the summaries are far wider, and get only some more room."""
    figures = rows[["value", "low", "high"]].to_numpy(dtype=float)
    needed = np.append(figures[:-2], [] if reference is None else reference)
    wanted = np.append(needed, figures[-2:])
    if log:
        needed, wanted = np.log(needed[needed > 0]), np.log(wanted[wanted > 0])
    least, most = np.nanmin(needed), np.nanmax(needed)
    span = most - least or 1
    start = max(np.nanmin(wanted), least - span / 3) - span / 20
    end = min(np.nanmax(wanted), most + span / 3) + span / 20
    return (np.exp(start), np.exp(end)) if log else (start, end)


def bars(values: pd.Series, *, title: str, x: Scale, width: float) -> Panel:
    """A horizontal bar chart.

    Parameters
    ----------
    values
        Each bar's length, by label. A NaN is marked as withheld.
    title
        Set above the plot.
    x
        The horizontal axis.
    width
        In points.
    """
    y, lengths = np.arange(len(values)), values.to_numpy(dtype=float)
    marks: list[Mark] = [Line(intervals(0, lengths), y.repeat(3), Pen(BLUE, width=0.65 * _ROW_HEIGHT))]
    marks += [Label(0, row, "\N{NO-BREAK SPACE}withheld", colour=QUIET) for row in y[np.isnan(lengths)]]

    description = f"{title}: {x.label} for {', '.join(values.index)}"
    return _panel(marks, list(values.index), title, replace(x, limits=(0, x.limits[1])), width, description)


def boxes(summaries: pd.DataFrame, *, title: str, x: Scale, width: float) -> Panel:
    """Horizontal box plots.

    Parameters
    ----------
    summaries
        By label, five columns: the least value, the three quartiles and the greatest.
    title
        Set above the plot.
    x
        The horizontal axis.
    width
        In points.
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
