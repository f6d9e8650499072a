"""From a run's content to its files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from forecog import __version__, files
from forecog.report import svg, wording
from forecog.report.content import Content
from forecog.report.document import Figure, Section, Table


def render(content: Content) -> dict[str, bytes]:
    """`report.html`, `figures/*.svg` and `tables/*.csv`, by relative path. The same content gives the same bytes."""
    # Importing matplotlib takes a while, and commands that write no report also use this package.
    from forecog.report.sections import write_sections

    return render_sections(
        write_sections(content),
        title=wording.title(content),
        subtitle=wording.subtitle(content),
        synthetic=content.synthetic,
        protocol=content.rules.protocol,
    )


def render_sections(
    sections: Sequence[Section], *, title: str, subtitle: str, synthetic: bool, protocol: str = "default"
) -> dict[str, bytes]:
    """The files of any report. Each figure and table says what it rests on, wherever it is pasted."""
    stamps = {"Synthetic data.": synthetic, f"As published: {wording.LATER_VISITS}.": protocol == "as-published"}
    stamp = " ".join(text for text, applies in stamps.items() if applies)
    blocks = [block for section in sections for block in section.blocks]
    figures = {block.file: block for block in blocks if isinstance(block, Figure)}
    tables = {block.file: block.frame() for block in blocks if isinstance(block, Table)}
    points = {f"tables/{each.name}-points.csv": each.data for each in figures.values() if each.data is not None}
    numbers = {file: number for kind in (figures, tables) for number, file in enumerate(kind, 1)}
    page = _page(title=title, subtitle=subtitle, synthetic=synthetic, stamp=stamp, sections=sections, numbers=numbers)
    return {
        **{file: svg.figure_file(figure, stamp) for file, figure in figures.items()},
        **{file: files.csv_bytes(_labelled(frame, synthetic, protocol)) for file, frame in (tables | points).items()},
        "report.html": page.encode(),
    }


def _page(**values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("forecog.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("report.html").render(data_uri=svg.data_uri, version=__version__, **values)


def _labelled(frame: pd.DataFrame, synthetic: bool, protocol: str) -> pd.DataFrame:
    """Labels are columns, since a line above the header would trip whatever reads the file."""
    protocols = frame.get("protocol", pd.Series(protocol, frame.index))
    frame = frame.round(6)
    if (selected := protocols.eq("as-published")).any():
        frame["selection"] = selected.map({True: wording.LATER_VISITS, False: ""})
    if synthetic:
        frame["data"] = protocols.eq("published").map({True: "ADNI, as the authors report it", False: "synthetic"})
    return frame
