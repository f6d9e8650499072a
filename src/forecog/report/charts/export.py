"""A report's figure as a matplotlib `Figure`, or as SVG."""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any, NamedTuple

import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG

from forecog.report.charts.layout import PAGE_WIDTH, draw_panel, text_metrics, text_width
from forecog.report.charts.style import CAUTION, FONT_SIZE, FONTS, chart_style
from forecog.report.document import Figure, Panel

_POINTS_PER_INCH = 72
_STAMP_HEIGHT = 14
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


class _Arrangement(NamedTuple):
    width: float
    height: float
    corners: dict[Panel, tuple[float, float]]
    """Each panel's left and top."""


def matplotlib_figure(figure: Figure, stamp: str) -> matplotlib.figure.Figure:
    """The figure as its SVG file shows it, with an `Axes` for each panel and last one for the legend."""
    with chart_style():
        width, height, corners = _arrange(figure, stamp)
        drawn = matplotlib.figure.Figure((width / _POINTS_PER_INCH, height / _POINTS_PER_INCH), dpi=144)
        for panel in figure.parts:
            x, y, across, up = panel.plot_area
            left, top = corners[panel]
            bottom = height - top - panel.height
            area = ((left + x) / width, (bottom + y) / height, across / width, up / height)
            draw_panel(panel, drawn.add_axes(area))
        drawn.text(4 / width, 4 / height, stamp, color=CAUTION)
        # Ticks are made when first drawn, and must be made in this style.
        drawn.draw_without_rendering()
    return drawn


def svg_drawings(figures: Iterable[Figure]) -> dict[Panel, str]:
    """The SVG elements of each panel. Panels of a kind share one `Axes`, which costs more to make than to draw."""
    shared: dict[str, Axes] = {}
    drawings: dict[Panel, str] = {}
    with chart_style():
        for figure in figures:
            for place, panel in enumerate(figure.parts):
                if panel.kind not in shared:
                    shared[panel.kind] = matplotlib.figure.Figure(dpi=_POINTS_PER_INCH, frameon=False).add_subplot()
                # The salt keeps the IDs of a figure's panels apart.
                matplotlib.rcParams["svg.hashsalt"] = str(place)
                drawings[panel] = _svg_elements(panel, shared[panel.kind])
    return drawings


def svg_file(figure: Figure, drawings: Mapping[Panel, str], stamp: str) -> bytes:
    """The legend, the panels in centred rows, and `stamp` beneath them."""
    width, height, corners = _arrange(figure, stamp)
    parts = [
        f'<g transform="translate({left:g} {top:g})">{drawings[panel]}</g>' for panel, (left, top) in corners.items()
    ]
    if stamp:
        style = f'font-size="{FONT_SIZE}" font-family="{", ".join(FONTS)}" fill="{CAUTION}"'
        parts.append(f'<text x="4" y="{height - 4:g}" {style}>{escape(stamp)}</text>')
    return _svg_document("\n".join(parts), width, height, figure.title)


def data_uri(panel: Panel, drawing: str, stamp: str) -> str:
    """For an `img`, where a browser runs nothing and loads nothing. The stamp goes along if the image is saved."""
    document = _svg_document(drawing, panel.width, panel.height, stamp)
    return f"data:image/svg+xml;base64,{b64encode(document).decode()}"


class _Renderer(RendererSVG):
    """Writes no groups, whose IDs would repeat from panel to panel, and measures each text once."""

    def open_group(self, s: str, gid: str | None = None) -> None:
        pass

    def close_group(self, s: str) -> None:
        pass

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        return text_metrics(s, prop.get_size(), prop.get_weight())


def _svg_elements(panel: Panel, axes: Axes) -> str:
    figure: Any = axes.figure
    figure.set_size_inches(panel.width / _POINTS_PER_INCH, panel.height / _POINTS_PER_INCH)
    x, y, across, up = panel.plot_area
    axes.set_position((x / panel.width, y / panel.height, across / panel.width, up / panel.height))
    _wipe(axes)
    draw_panel(panel, axes)

    stream = io.StringIO()
    renderer = _Renderer(panel.width, panel.height, stream, metadata=_NO_METADATA)
    figure.draw(renderer)
    renderer.finalize()
    svg = stream.getvalue()
    return svg[svg.index("<defs>") : svg.rindex("</svg>")]


def _wipe(axes: Axes) -> None:
    """As `Axes.clear`, but the ticks are kept for the next panel."""
    for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.texts):
        artist.remove()
    axes.relim()
    axes.set_autoscale_on(True)


def _arrange(figure: Figure, stamp: str) -> _Arrangement:
    rows: list[list[Panel]] = [[]]
    for panel in figure.panels:
        if _width(rows[-1]) + panel.width > PAGE_WIDTH:
            rows.append([])
        rows[-1].append(panel)
    if figure.key:
        rows.insert(0, [figure.key])

    width = max(*map(_width, rows), text_width(stamp) + 8)
    corners, top = {}, 0.0
    for row in rows:
        left = (width - _width(row)) / 2
        for panel in row:
            corners[panel] = left, top
            left += panel.width
        top += max(panel.height for panel in row)
    return _Arrangement(width, top + (_STAMP_HEIGHT if stamp else 0), corners)


def _width(row: Iterable[Panel]) -> float:
    return sum(panel.width for panel in row)


def _svg_document(drawing: str, width: float, height: float, title: str) -> bytes:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}">'
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="#fff"/>{drawing}</svg>\n'
    ).encode()
