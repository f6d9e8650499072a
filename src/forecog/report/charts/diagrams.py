"""Charts made of boxes and words."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from forecog.report.charts.canvas import HALF, WIDE, Canvas, clip
from forecog.report.charts.style import BLUE, QUIET, WASH, Pen
from forecog.report.document import Panel

_LINE, _PAD, _GAP = 11, 5, 12
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f7fafc", "#58aade"])


def flow(first: Sequence[str], aside: Sequence[str], last: Sequence[str]) -> Panel:
    """An arrow from one box down to another, with a branch to a third. Each box's first line is its heading."""
    width, stem, indent = WIDE - 40, 30, 62
    boxes = [_wrapped(first, 200), _wrapped(aside, width - indent - 4), _wrapped(last, 200)]
    heights = [_LINE * len(lines) + 2 * _PAD for lines in boxes]
    tops = [4, 4 + heights[0] + _GAP, 4 + heights[0] + heights[1] + 2 * _GAP]
    canvas = Canvas(width, tops[2] + heights[2] + 4)
    branch = tops[1] + heights[1] / 2
    canvas.line([stem, stem], [tops[0] + heights[0], tops[2] - 3], Pen(QUIET, marker="v", width=0.8), markevery=[1])
    canvas.line([stem, indent - 3], [branch, branch], Pen(QUIET, marker=">", width=0.8), markevery=[1])
    places = ((4, 200, WASH, BLUE), (indent, width - indent - 4, "white", QUIET), (4, 200, WASH, BLUE))
    for lines, top, height, (left, across, fill, edge) in zip(boxes, tops, heights, places, strict=True):
        canvas.box(left, top, across, height, fc=fill, ec=edge)
        for row, line in enumerate(lines):
            canvas.text(left + 8, top + _PAD + _LINE * (row + 0.5), line, weight="normal" if row else "bold")
    return canvas.panel(". ".join([*first, *aside, *last]))


def confusion(counts: pd.DataFrame, shares: pd.DataFrame, *, title: str) -> Panel:
    """Observed classes down and predicted ones across, shaded by each one's share of its row. NaN is withheld."""
    left, top, height = 72, 20, 32
    across = (HALF - left - 8) / len(counts.columns)
    bottom = top + height * len(counts)
    canvas = Canvas(HALF, bottom + 46)
    canvas.text(left, 10, clip(title, HALF - left - 16), weight="bold")
    for row, observed in enumerate(counts.index):
        _stack(canvas, left - 5, top + height * (row + 0.5), textwrap.wrap(observed, 11), ha="right")
        for column, (count, share) in enumerate(zip(counts.iloc[row], shares.iloc[row], strict=True)):
            x, y = left + across * column, top + height * row
            canvas.box(x, y, across, height, fc=_SHADES(share if share > 0 else 0.0), ec="white")
            lines = ["withheld"] if pd.isna(count) else [f"{count:,.0f}", f"{share:.0%}"]
            _stack(canvas, x + across / 2, y + height / 2, lines, ha="center")
    for column, predicted in enumerate(counts.columns):
        _stack(canvas, left + across * (column + 0.5), bottom + 14, textwrap.wrap(predicted, 11), ha="center")
    canvas.text((left + HALF - 8) / 2, bottom + 35, "Predicted", ha="center", color=QUIET)
    canvas.text(12, (top + bottom) / 2, "Observed", ha="center", rotation=90, rotation_mode="anchor", color=QUIET)
    return canvas.panel(f"Confusion matrix of {title}")


def _wrapped(lines: Sequence[str], width: float) -> list[str]:
    most = int((width - 16) / 3.9)
    return [part for line in lines for part in textwrap.wrap(clip(line, 4 * width), most)]


def _stack(canvas: Canvas, x: float, middle: float, lines: Sequence[str], **options: str) -> None:
    for row, line in enumerate(lines):
        canvas.text(x, middle + 9.5 * (row - (len(lines) - 1) / 2), line, **options)
