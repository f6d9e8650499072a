"""Charts made of boxes and words."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from forecog.report.charts.layout import HALF, TOP, WIDE, shorten
from forecog.report.charts.style import BLUE, LINE_HEIGHT, QUIET, WASH
from forecog.report.document import Margins, Panel

_PADDING, _GAP, _CELL_HEIGHT = 6, 12, 32
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f7fafc", "#58aade"])


def flow(first: Sequence[str], aside: Sequence[str], last: Sequence[str]) -> Panel:
    """An arrow from one box down to another, with a branch to a third. Each box's first line is its heading."""
    width, stem, indent = WIDE, 30, 62
    boxes = [[part for line in box for part in _wrap(line, 52)] for box in (first, aside, last)]
    heights = np.array([LINE_HEIGHT * len(lines) + 2 * _PADDING for lines in boxes])
    bottoms = np.cumsum(heights + _GAP) - _GAP + 4
    tops, height = bottoms - heights, float(bottoms[-1] + 4)

    def draw(axes: Axes) -> None:
        axes.set_axis_off()
        axes.set(xlim=(0, width), ylim=(height, 0))
        branch = tops[1] + heights[1] / 2
        axes.plot([stem, stem], [bottoms[0], tops[2] - 3], "-v", color=QUIET, lw=0.8, markevery=[1])
        axes.plot([stem, indent - 3], [branch, branch], "->", color=QUIET, lw=0.8, markevery=[1])

        looks = ((4, WASH, BLUE), (indent, "white", QUIET), (4, WASH, BLUE))
        for lines, top, tall, (left, fill, edge) in zip(boxes, tops, heights, looks, strict=True):
            axes.add_patch(Rectangle((left, top), width - indent - 4, tall, fc=fill, ec=edge, lw=0.6))
            for row, line in enumerate(lines):
                baseline = top + _PADDING + LINE_HEIGHT * (row + 0.75)
                axes.text(left + 8, baseline, line, weight="normal" if row else "bold")

    return Panel("flow", draw, width, height, ". ".join([*first, *aside, *last]))


def confusion(counts: pd.DataFrame, shares: pd.DataFrame, *, title: str) -> Panel:
    """A confusion matrix.

    Args:
        counts: Observed classes down and predicted ones across. NaN is withheld.
        shares: Each count's share of its row, which shades it.
        title: Set above the matrix.
    """

    def draw(axes: Axes) -> None:
        for (row, column), count in np.ndenumerate(counts):
            share = shares.iloc[row, column]
            shade = _SHADES(share if share > 0 else 0.0)
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc=shade, ec="white", lw=0.6))
            text = "withheld" if pd.isna(count) else f"{count:,.0f}\n{share:.0%}"
            axes.text(column, row, text, ha="center", va="center")

        for axis, names in ((axes.xaxis, counts.columns), (axes.yaxis, counts.index)):
            axis.set_ticks(range(len(names)), ["\n".join(_wrap(name, 11)) for name in names])
        axes.set(xlim=(-0.5, len(counts.columns) - 0.5), ylim=(len(counts) - 0.5, -0.5), frame_on=False)
        axes.set(xlabel="Predicted", ylabel="Observed")
        axes.tick_params(left=False, bottom=False)

    margins = Margins(72, 46, 8, TOP)
    height = margins.top + _CELL_HEIGHT * len(counts) + margins.bottom
    return Panel("confusion", draw, HALF, height, f"Confusion matrix of {title}", title, margins)


def _wrap(text: str, letters: int) -> list[str]:
    return textwrap.wrap(shorten(text, 4 * WIDE), letters)
