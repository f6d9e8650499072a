"""Charts with a labelled row for each model, group or measure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from forecog.report.charts.canvas import BOTTOM, TOP, Canvas, Scale, clip, label_margin
from forecog.report.charts.style import BLUE, GUIDE, QUIET
from forecog.report.document import Panel

_ROW = 13


def forest(rows: pd.DataFrame, *, title: str, x: Scale, width: float, reference: float | None = None) -> Panel:
    """Estimates with intervals, from `label`, `value`, `low`, `high` and `marked`."""
    canvas, axes = _frame(list(rows["label"]), title, x, width)
    y, marked = np.arange(len(rows)), rows["marked"].to_numpy(dtype=bool)
    value, low, high = rows[["value", "low", "high"]].to_numpy(dtype=float).T
    for chosen, colour, fill in ((marked, BLUE, BLUE), (~marked, QUIET, "white")):
        bars = np.column_stack([low, high, np.full(len(y), np.nan)])[chosen].ravel()
        axes.plot(bars, y[chosen].repeat(3), color=colour, lw=1.2)
        axes.plot(value[chosen], y[chosen], "o", color=colour, mfc=fill, ms=4.5)
    if reference is not None:
        axes.axvline(reference, zorder=1, **GUIDE.options)
    axes.margins(x=0.08)
    return canvas.panel(f"{title}: {x.label} with intervals, for {', '.join(rows['label'])}")


def bars(values: pd.Series, *, title: str, x: Scale, width: float) -> Panel:
    """A bar for each entry, labelled by the index. A NaN is marked as withheld."""
    canvas, axes = _frame(list(values.index), title, x, width)
    y = np.arange(len(values)).repeat(3)
    lengths = np.column_stack([np.zeros(len(values)), values, np.full(len(values), np.nan)]).ravel()
    axes.plot(lengths, y, color=BLUE, lw=0.65 * _ROW, solid_capstyle="butt")
    axes.set_xlim(0, x.limits[1])
    for row in np.flatnonzero(values.isna()).tolist():
        axes.text(0, row, " withheld", va="center", color=QUIET)
    return canvas.panel(f"{title}: {x.label} for {', '.join(values.index)}")


def _frame(labels: Sequence[str], title: str, x: Scale, width: float) -> tuple[Canvas, Axes]:
    canvas = Canvas(width, TOP + BOTTOM + _ROW * (len(labels) + 0.4))
    left = label_margin(labels, 0.6 * width)
    axes = canvas.axes(left=left, title=title)
    for row, label in enumerate(labels):
        canvas.text(left - 6, TOP + _ROW * (row + 0.7), clip(label, left - 12), ha="right")
    axes.set_ylim(len(labels) - 0.3, -0.7)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    x.apply(axes.xaxis, max(3, int((width - left) / 38)))
    return canvas, axes
