"""One look for every chart: Okabe and Ito's colours, each with a line and a marker of its own."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib

INK, QUIET, FAINT = "#1b232c", "#66717c", "#e3e7eb"
BLUE, VERMILION, WASH = "#0072b2", "#d55e00", "#e9f3fa"
CAUTION = "#8a4b00"
FONTS = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
FONT_SIZE, LINE_HEIGHT = 8, 10


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: Any = "-"
    """None for markers alone."""
    marker: str = ""
    width: float = 1.4

    @property
    def options(self) -> dict[str, Any]:
        return {"color": self.colour, "ls": self.dashes or "", "marker": self.marker, "lw": self.width}


_PENS = (
    Pen(BLUE, "-", "o"),
    Pen(VERMILION, (0, (4, 1.5)), "s"),
    Pen("#009e73", (0, (5, 1.5, 1, 1.5)), "^"),
    Pen("#cc79a7", (0, (1.2, 1.2)), "D"),
    Pen("#e69f00", (0, (8, 2)), "v"),
    Pen(INK, (0, (2.5, 2.5)), "P"),
)
MOST_PENS = len(_PENS)
GUIDE = Pen(QUIET, (0, (1, 2)), width=0.9)

_SETTINGS = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.sans-serif": list(FONTS),
    "font.size": FONT_SIZE,
    "text.color": INK,
    "axes.edgecolor": QUIET,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titlepad": 7,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "lines.markersize": 3.6,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("color", QUIET), ("labelcolor", INK))},
    **{f"{axis}tick.major.{key}": value for axis in "xy" for key, value in (("size", 2.5), ("width", 0.6), ("pad", 2))},
}


def pen(index: int, *, marker: bool = False, line: bool = True) -> Pen:
    full = _PENS[index % MOST_PENS]
    return Pen(full.colour, full.dashes if line else None, full.marker if marker else "")


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw the same whatever the user's own matplotlib settings, and leave them as they were."""
    defaults = matplotlib.rcParamsDefault
    changed = {key: defaults[key] for key in defaults if key != "backend" and matplotlib.rcParams[key] != defaults[key]}
    with matplotlib.rc_context(changed | _SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        # Text stays text, so the reader's fonts supply any letter that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
