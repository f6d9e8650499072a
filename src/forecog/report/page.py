"""From sections to a page, its figures and its tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from forecog import __version__, files
from forecog.report import svg
from forecog.report.document import Figure, Section, Table
from forecog.report.wording import LATER_VISITS


@dataclass(frozen=True)
class Cover:
    title: str
    subtitle: str
    synthetic: bool
    protocol: str

    @property
    def stamp(self) -> str:
        """What must stay with a figure or table wherever it is pasted."""
        stamps = ["Synthetic data."] if self.synthetic else []
        stamps += [f"As published: {LATER_VISITS}."] if self.protocol == "as-published" else []
        return " ".join(stamps)


def render_sections(sections: Sequence[Section], cover: Cover, page: str) -> dict[str, bytes]:
    """`figures/*.svg`, `tables/*.csv` and last the `page`, by relative path."""
    blocks = [block for section in sections for block in section.blocks]
    figures = {block.file: block for block in blocks if isinstance(block, Figure)}
    tables = {block.file: block.frame() for block in blocks if isinstance(block, Table)}
    points = {f"tables/{each.name}-points.csv": each.data for each in figures.values() if each.data is not None}
    numbers = {file: number for kind in (figures, tables) for number, file in enumerate(kind, 1)}
    return {
        **{file: svg.figure_file(figure, cover.stamp) for file, figure in figures.items()},
        **{file: labelled_csv(frame, cover) for file, frame in (tables | points).items()},
        page: _page(cover, sections, numbers).encode(),
    }


def labelled_csv(frame: pd.DataFrame, cover: Cover) -> bytes:
    """Labels are columns, since a line above the header would trip whatever reads the file."""
    protocol = frame.get("protocol", pd.Series(cover.protocol, frame.index))
    frame = frame.round(6).copy()
    if (selected := protocol.eq("as-published")).any():
        frame["selection"] = selected.map({True: LATER_VISITS, False: ""})
    if cover.synthetic:
        frame["data"] = protocol.eq("published").map({True: "ADNI, as the authors report it", False: "synthetic"})
    return files.csv_bytes(frame)


def _page(cover: Cover, sections: Sequence[Section], numbers: dict[str, int]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("forecog.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("report.html").render(
        title=cover.title,
        subtitle=cover.subtitle,
        synthetic=cover.synthetic,
        stamp=cover.stamp,
        sections=sections,
        numbers=numbers,
        data_uri=svg.data_uri,
        version=__version__,
    )
