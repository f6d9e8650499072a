"""Charts with a labelled row for each model, group or measure."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from forecog.report.charts.layout import BOTTOM, RIGHT, TOP, Scale, shorten, text_width
from forecog.report.charts.style import BLUE, GUIDE, QUIET
from forecog.report.document import Margins, Panel

_ROW_HEIGHT, _TICK_SPACING = 13, 38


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
    value, low, high = rows[["value", "low", "high"]].to_numpy(dtype=float).T
    intervals = np.column_stack([low, high, np.full(len(y), np.nan)])

    def plot(axes: Axes) -> None:
        for chosen, colour, fill in ((marked, BLUE, BLUE), (~marked, QUIET, "white")):
            axes.plot(intervals[chosen].ravel(), y[chosen].repeat(3), color=colour, lw=1.2)
            axes.plot(value[chosen], y[chosen], "o", color=colour, mfc=fill, ms=4.5)
        if reference is not None:
            axes.plot([reference] * 2, [-1, len(y)], zorder=1, **GUIDE.options)
        axes.margins(x=0.08)

    description = f"{title}: {x.label} with intervals, for {', '.join(rows['label'])}"
    return _panel(plot, rows["label"], title, x, width, description)


def bars(values: pd.Series, *, title: str, x: Scale, width: float) -> Panel:
    """A horizontal bar chart.

    Args:
        values: Each bar's length, by label. A NaN is marked as withheld.
        title: Set above the plot.
        x: The horizontal axis.
        width: In points.
    """
    y = np.arange(len(values))
    spans = np.column_stack([np.zeros(len(y)), values, np.full(len(y), np.nan)])

    def plot(axes: Axes) -> None:
        axes.plot(spans.ravel(), y.repeat(3), color=BLUE, lw=0.65 * _ROW_HEIGHT, solid_capstyle="butt")
        axes.margins(x=0.05)
        axes.set_xlim(0, x.limits[1])
        for row in y[values.isna()]:
            axes.text(0, row, " withheld", va="center", color=QUIET)

    return _panel(plot, values.index, title, x, width, f"{title}: {x.label} for {', '.join(values.index)}")


def _panel(
    plot: Callable[[Axes], None], names: Iterable[str], title: str, x: Scale, width: float, description: str
) -> Panel:
    labels = [shorten(name, 0.6 * width - 8) for name in names]
    left = 8 + max(map(text_width, labels))

    def draw(axes: Axes) -> None:
        plot(axes)
        axes.set_ylim(len(labels) - 0.3, -0.7)
        axes.set_yticks(range(len(labels)), labels)
        axes.tick_params("y", left=False)
        axes.spines["left"].set_visible(False)
        axes.grid(True, axis="x")
        x.apply(axes.xaxis, max(3, int((width - left) / _TICK_SPACING)))

    height = TOP + BOTTOM + _ROW_HEIGHT * (len(labels) + 0.4)
    return Panel("rows", draw, width, height, description, title, Margins(left, BOTTOM, RIGHT, TOP))
