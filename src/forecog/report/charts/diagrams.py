"""Charts made of boxes and words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from forecog.report.charts.layout import HALF, TOP, WIDE, shorten
from forecog.report.charts.marks import (
    BLUE,
    FAINT,
    LINE_HEIGHT,
    QUIET,
    WASH,
    Area,
    Axis,
    Label,
    Line,
    Margins,
    Mark,
    Panel,
    Pen,
    rectangle,
)

_PADDING, _GAP, _CELL_HEIGHT = 6, 12, 32
_STEM, _INDENT = 30, 62


def flow(first: Sequence[str], aside: Sequence[str], last: Sequence[str]) -> Panel:
    """An arrow from the box `first` down to `last`, with a branch to `aside`. Each one's first line is its heading."""
    boxes = [[part for line in box for part in _wrap(line, 52)] for box in (first, aside, last)]
    heights = np.array([LINE_HEIGHT * len(lines) + 2 * _PADDING for lines in boxes])
    bottoms = np.cumsum(heights + _GAP) - _GAP + 4
    tops, height = bottoms - heights, float(bottoms[-1] + 4)

    branch = tops[1] + heights[1] / 2
    marks = [*_arrow([_STEM, _STEM], [bottoms[0], tops[2] - 3], "v"), *_arrow([_STEM, _INDENT - 3], [branch] * 2, ">")]
    looks = ((4, WASH, BLUE), (_INDENT, "white", QUIET), (4, WASH, BLUE))
    for lines, top, tall, (left, fill, edge) in zip(boxes, tops, heights, looks, strict=True):
        outline = rectangle(left, top, WIDE - _INDENT - 4, tall)
        marks += [Area(*outline, fill), Line(*outline, Pen(edge, width=0.6))]
        for row, line in enumerate(lines):
            marks.append(Label(left + 8, top + _PADDING + LINE_HEIGHT * (row + 0.5), line, bold=not row))

    return Panel(marks, Axis((0, WIDE)), Axis((height, 0)), WIDE, height, ". ".join([*first, *aside, *last]))


def confusion(counts: pd.DataFrame, shares: pd.DataFrame, *, title: str) -> Panel:
    """A confusion matrix.

    Parameters
    ----------
    counts
        Observed classes down and predicted ones across. NaN is withheld.
    shares
        Each count's share of its row, which shades it.
    title
        Set above the matrix.
    """
    marks: list[Mark] = []
    for ((row, column), count), share in zip(np.ndenumerate(counts), shares.to_numpy().flat, strict=True):
        cell = rectangle(column - 0.49, row - 0.48, 0.98, 0.96)
        if np.isnan(count):
            marks += [Area(*cell, FAINT), Label(column, row, "withheld", "center", QUIET)]
        else:
            shade = Area(*cell, BLUE, opacity=0.03 + 0.55 * np.nan_to_num(share))
            marks += [shade, Label(column, row, f"{count:,.0f}\n{share:.0%}", "center")]

    across = Axis((-0.5, len(counts.columns) - 0.5), _class_ticks(counts.columns), "Predicted")
    down = Axis((len(counts) - 0.5, -0.5), _class_ticks(counts.index), "Observed")
    margins = Margins(72, TOP, 8, 44)
    height = margins.top + _CELL_HEIGHT * len(counts) + margins.bottom
    return Panel(marks, across, down, HALF, height, f"Confusion matrix of {title}", title, margins)


def _arrow(x: Sequence[float], y: Sequence[float], head: str) -> Iterator[Mark]:
    yield Line(x, y, Pen(QUIET, width=0.8))
    yield Line(x[-1:], y[-1:], Pen(QUIET, marker=head))


def _class_ticks(names: Iterable[str]) -> dict[float, str]:
    return {place: "\n".join(_wrap(name, 11)) for place, name in enumerate(names)}


def _wrap(text: str, letters: int) -> list[str]:
    return textwrap.wrap(shorten(text, 4 * WIDE), letters)
