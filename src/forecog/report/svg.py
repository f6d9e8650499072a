"""Panels as SVG: singly for the page, and arranged as one figure for a paper.

They are written directly because loading matplotlib and drawing with it would be two thirds of a report's time.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from forecog.report.charts import marks
from forecog.report.charts.layout import STAMP_HEIGHT, arrange, fitted_title
from forecog.report.charts.marks import TITLE_INSET, X_LABEL_INSET, Y_LABEL_INSET, Area, Label, Line, Panel, Pen
from forecog.report.document import Figure

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_MARKERS = {
    "o": "m-1.8 0a1.8 1.8 0 1 0 3.6 0a1.8 1.8 0 1 0-3.6 0z",
    "s": "m-1.7-1.7h3.4v3.4h-3.4z",
    "D": "m0-2.3l2.3 2.3-2.3 2.3-2.3-2.3z",
    "^": "m0-1.8l1.8 3.6h-3.6z",
    "v": "m0 1.8l1.8-3.6h-3.6z",
    ">": "m1.8 0l-3.6 1.8v-3.6z",
    "<": "m-1.8 0l3.6 1.8v-3.6z",
}
_AXIS, _GRID = Pen(marks.QUIET, width=marks.AXIS_WIDTH), Pen(marks.FAINT, width=marks.AXIS_WIDTH)


def data_uri(panel: Panel, stamp: str) -> str:
    """For an `img`, where a browser runs nothing and loads nothing. The stamp goes along if the image is saved."""
    document = _document(_elements(panel, "plot"), panel.width, panel.height, stamp)
    return f"data:image/svg+xml;base64,{b64encode(document).decode()}"


def figure_file(figure: Figure, stamp: str) -> bytes:
    """The figure's key and panels, with `stamp` beneath them."""
    width, height, corners = arrange(figure.panels, figure.key, stamp)
    parts = []
    for place, (panel, (left, top)) in enumerate(corners.items()):
        parts += [f'<g transform="translate({left:g} {top:g})">', *_elements(panel, f"plot{place}"), "</g>"]
    parts += _text(Label(4, height - STAMP_HEIGHT / 2, stamp, colour=marks.CAUTION))
    return _document(parts, width, height, figure.title)


def _document(elements: Iterable[str], width: float, height: float, title: str) -> bytes:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}pt" height="{height:g}pt" '
        f'viewBox="0 0 {width:g} {height:g}" stroke-linejoin="round" font-size="{marks.FONT_SIZE}" '
        f'font-family="{", ".join(marks.FONTS)}, sans-serif">'
    )
    background = f'<rect width="{width:g}" height="{height:g}" fill="white"/>'
    return "\n".join([opening, f"<title>{escape(title)}</title>", background, *elements, "</svg>\n"]).encode()


def _elements(panel: Panel, clip_id: str) -> Iterator[str]:
    left, top, width, height = panel.plot_area
    yield f'<clipPath id="{clip_id}"><rect x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}"/></clipPath>'
    yield from _axes(panel)

    clip = f' clip-path="url(#{clip_id})"'
    for mark in panel.marks:
        x, y = left + width * panel.x.fraction(mark.x), top + height * (1 - panel.y.fraction(mark.y))
        match mark:
            case Line(pen=pen, clipped=clipped):
                yield from _line(x, y, pen, clip if clipped else "")
            case Area(colour=colour, opacity=opacity):
                yield f'<path d="{_path(x, y)}" fill="{colour}" fill-opacity="{opacity:.2f}"{clip}/>'
            case Label():
                yield from _text(mark._replace(x=float(x), y=float(y)))


def _axes(panel: Panel) -> Iterator[str]:
    left, top, width, height = panel.plot_area
    right, bottom, tick = left + width, top + height, marks.TICK_LENGTH

    for value, text in panel.x.ticks.items():
        x = left + width * float(panel.x.fraction(value))
        yield from _line([x, x], [top, bottom], _GRID) if panel.x.grid else ()
        yield from _line([x, x], [bottom, bottom + tick], _AXIS) if panel.x.ruled else ()
        yield from _text(Label(x, bottom + 4 + marks.LINE_HEIGHT * len(text.splitlines()) / 2, text, "center"))
    for value, text in panel.y.ticks.items():
        y = bottom - height * float(panel.y.fraction(value))
        yield from _line([left, right], [y, y], _GRID) if panel.y.grid else ()
        yield from _line([left - tick, left], [y, y], _AXIS) if panel.y.ruled else ()
        yield from _text(Label(left - 5, y, text, "right"))
    yield from _line([left, right], [bottom, bottom], _AXIS) if panel.x.ruled else ()
    yield from _line([left, left], [top, bottom], _AXIS) if panel.y.ruled else ()

    title, title_left = fitted_title(panel)
    yield from _text(Label(title_left, TITLE_INSET, title, bold=True))
    yield from _text(Label(left + width / 2, panel.height - X_LABEL_INSET, panel.x.label, "center"))
    yield from _text(Label(-top - height / 2, Y_LABEL_INSET, panel.y.label, "center"), ' transform="rotate(-90)"')


def _line(x: ArrayLike, y: ArrayLike, pen: Pen, clip: str = "") -> Iterator[str]:
    if pen.width and "L" in (path := _path(x, y)):
        lengths = " ".join(f"{length * pen.width:g}" for length in pen.dashes)
        dashes = f' stroke-dasharray="{lengths}"' if lengths else ""
        yield f'<path d="{path}" fill="none" stroke="{pen.colour}" stroke-width="{pen.width:g}"{dashes}{clip}/>'
    if pen.marker and (path := "".join(f"M{point}{_MARKERS[pen.marker]}" for point in _points(x, y) if point)):
        yield f'<path d="{path}" fill="{"white" if pen.hollow else pen.colour}" stroke="{pen.colour}"{clip}/>'


def _path(x: ArrayLike, y: ArrayLike) -> str:
    points = _points(x, y)
    previous = ["", *points]
    return "".join(f"{'L' if joined else 'M'}{point}" for joined, point in zip(previous, points, strict=False) if point)


def _points(x: ArrayLike, y: ArrayLike) -> list[str]:
    """Blank where a coordinate is missing."""
    pairs = np.column_stack([x, y])
    known = np.isfinite(pairs).all(axis=1)
    return [f"{x:.2f} {y:.2f}" if shown else "" for (x, y), shown in zip(pairs.tolist(), known, strict=True)]


def _text(label: Label, transform: str = "") -> Iterator[str]:
    lines = label.text.splitlines()
    weight = ' font-weight="bold"' if label.bold else ""
    look = f'text-anchor="{_ANCHORS[label.align]}" fill="{label.colour}"{weight}{transform}'
    for row, line in enumerate(lines):
        baseline = label.y + marks.LINE_HEIGHT * (row - (len(lines) - 1) / 2) + 0.35 * marks.FONT_SIZE
        printable = "".join(letter if letter.isprintable() else "\N{NO-BREAK SPACE}" for letter in line)
        yield f'<text x="{label.x:.2f}" y="{baseline:.2f}" {look}>{escape(printable)}</text>'
