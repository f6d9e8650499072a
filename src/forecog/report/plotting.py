"""A report's figure as a matplotlib `Figure`, for a user to restyle and save."""

from __future__ import annotations

import io
from typing import Any, Literal

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes

from forecog.report.charts import marks
from forecog.report.charts.layout import STAMP_HEIGHT, arrange, fitted_title
from forecog.report.charts.marks import TITLE_INSET, X_LABEL_INSET, Y_LABEL_INSET, Area, Axis, Label, Line, Mark, Panel
from forecog.report.document import Figure

_POINTS_PER_INCH = 72
_STYLE: dict[Any, Any] = {
    "font.size": marks.FONT_SIZE,
    "text.color": marks.INK,
    "text.parse_math": False,
    "axes.edgecolor": marks.QUIET,
    "axes.linewidth": marks.AXIS_WIDTH,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": marks.FAINT,
    "lines.markersize": marks.MARKER_SIZE,
    "lines.solid_capstyle": "butt",
}


class _Displayable(matplotlib.figure.Figure):
    """A notebook shows a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def matplotlib_figure(figure: Figure, stamp: str) -> matplotlib.figure.Figure:
    """The `figure` as its SVG file shows it, `stamp` included. It has an `Axes` for each panel, then one for a key."""
    width, height, corners = arrange(figure.panels, figure.key, stamp)
    with matplotlib.style.context(["default", _STYLE]):
        drawn = _Displayable((width / _POINTS_PER_INCH, height / _POINTS_PER_INCH), dpi=144)
        for panel in sorted(corners, key=lambda panel: panel is figure.key):
            x, y, across, down = panel.plot_area
            left, top = corners[panel]
            area = ((left + x) / width, 1 - (top + y + down) / height, across / width, down / height)
            _draw_panel(drawn.add_axes(area), panel)
        drawn.text(4 / width, STAMP_HEIGHT / 2 / height, stamp, color=marks.CAUTION, va="center")
    return drawn


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for mark in panel.marks:
        _draw_mark(axes, mark)
    _draw_axis(axes, panel.x, "x")
    _draw_axis(axes, panel.y, "y")

    left, top, width, height = panel.plot_area
    axes.xaxis.set_label_coords(0.5, (X_LABEL_INSET - panel.margins.bottom) / height)
    axes.yaxis.set_label_coords((Y_LABEL_INSET - left) / width, 0.5)
    title, title_left = fitted_title(panel)
    place: dict[str, Any] = {"x": (title_left - left) / width, "y": 1 + (top - TITLE_INSET) / height, "pad": 0}
    axes.set_title(title, ha="left", va="center", size=marks.FONT_SIZE, weight="bold", **place)


def _draw_axis(axes: Axes, axis: Axis, name: Literal["x", "y"]) -> None:
    own, side = (axes.xaxis, "bottom") if name == "x" else (axes.yaxis, "left")
    axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
    own.set_ticks([], minor=True)
    own.set_tick_params(length=marks.TICK_LENGTH * axis.ruled, width=marks.AXIS_WIDTH, color=marks.QUIET, pad=2.5)
    own.set_ticks(list(axis.ticks), list(axis.ticks.values()))
    own.set_label_text(axis.label, va="center")
    own.grid(axis.grid)
    axes.set(**{f"{name}lim": axis.limits})
    axes.spines[side].set_visible(axis.ruled)


def _draw_mark(axes: Axes, mark: Mark) -> None:
    match mark:
        case Line(x, y, pen, clipped):
            dashes = (0, pen.dashes) if pen.dashes else "-"
            look: dict[str, Any] = {"color": pen.colour, "lw": pen.width, "ls": dashes if pen.width else ""}
            fill = "white" if pen.hollow else pen.colour
            axes.plot(np.asarray(x), np.asarray(y), marker=pen.marker, mfc=fill, clip_on=clipped, **look)
        case Area(x, y, colour, opacity):
            axes.fill(x, y, color=colour, alpha=opacity, lw=0)
        case Label(x, y, text, align, colour, bold):
            axes.text(x, y, text, ha=align, va="center", color=colour, weight="bold" if bold else "normal")
