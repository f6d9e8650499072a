"""Panels as SVG documents: singly for the page, and arranged as one figure for a paper."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from forecog.report.document import Figure, Panel

PAGE_WIDTH = 504
"""In points: the 178 mm of a journal's two columns."""
_STAMP_HEIGHT = 14


def data_uri(panel: Panel, stamp: str) -> str:
    """For an `img`, where a browser runs nothing and loads nothing. The stamp goes along if the image is saved."""
    return "data:image/svg+xml," + quote(_document(panel.drawing, panel.width, panel.height, stamp), safe=" =,")


def figure_file(figure: Figure, stamp: str) -> bytes:
    """The key, the panels in centred rows, and `stamp` beneath them."""
    rows = _rows(figure.panels)
    rows = [[figure.key], *rows] if figure.key else rows
    width = max(sum(panel.width for panel in row) for row in rows)
    width = max(width, 3.8 * len(stamp))
    parts: list[str] = []
    top = 0.0
    for row in rows:
        left = (width - sum(panel.width for panel in row)) / 2
        for panel in row:
            own_ids = panel.drawing.replace(' id="', f' id="p{len(parts)}').replace('href="#', f'href="#p{len(parts)}')
            own_ids = own_ids.replace('="url(#', f'="url(#p{len(parts)}')
            parts.append(f'<g transform="translate({left:g} {top:g})">{own_ids}</g>')
            left += panel.width
        top += max(panel.height for panel in row)
    if stamp:
        top += _STAMP_HEIGHT
        parts.append(f'<text x="4" y="{top - 4:g}" font-size="7.5" fill="#8a4b00">{escape(stamp)}</text>')
    return (_document("\n".join(parts), width, top, figure.title) + "\n").encode()


def _rows(panels: Sequence[Panel]) -> list[list[Panel]]:
    rows: list[list[Panel]] = [[]]
    for panel in panels:
        if sum(each.width for each in rows[-1]) + panel.width > PAGE_WIDTH:
            rows.append([])
        rows[-1].append(panel)
    return rows


def _document(drawing: str, width: float, height: float, title: str) -> str:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}" stroke-linejoin="round" '
        f"font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\"><title>{escape(title)}</title>"
        f'<rect width="{width:g}" height="{height:g}" fill="#fff"/>{drawing}</svg>'
    )
