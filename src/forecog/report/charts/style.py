"""One look for every chart: Okabe and Ito's colours, each with a line and a marker of its own."""

from __future__ import annotations

from dataclasses import dataclass

INK, QUIET, FAINT = "#1b232c", "#66717c", "#e3e7eb"
BLUE, VERMILION, WASH, CAUTION = "#0072b2", "#d55e00", "#e9f3fa", "#8a4b00"
FONTS = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")
FONT_SIZE, LINE_HEIGHT = 8, 10
AXIS_WIDTH, TICK_LENGTH, MARKER_SIZE = 0.6, 2.5, 3.6


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...] = ()
    """The lengths of dashes and gaps in turn, in line widths."""
    marker: str = ""
    """As matplotlib names it."""
    width: float = 1.4
    """0 for markers alone."""
    hollow: bool = False


_PENS = (
    Pen(BLUE, (), "o"),
    Pen(VERMILION, (4, 1.5), "s"),
    Pen("#009e73", (5, 1.5, 1, 1.5), "^"),
    Pen("#cc79a7", (1.2, 1.2), "D"),
    Pen("#e69f00", (8, 2), "v"),
    Pen(INK, (2.5, 2.5), ">"),
)
MOST_PENS = len(_PENS)
GUIDE = Pen(QUIET, (1, 2), width=0.9)


def pen(index: int, *, marker: bool = False, line: bool = True) -> Pen:
    """The pen of a chart's `index`th series, with or without its `marker` and its `line`."""
    full = _PENS[index % MOST_PENS]
    return Pen(full.colour, full.dashes, full.marker if marker else "", full.width if line else 0)
