"""From a run's content to its files."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from forecog import __version__, files
from forecog.report import svg
from forecog.report.content import Content
from forecog.report.document import Figure, Section, Table
from forecog.report.wording import LATER_VISITS, subtitle, title


def render(content: Content) -> dict[str, bytes]:
    """`report.html`, `figures/*.svg` and `tables/*.csv`, by relative path. The same content gives the same bytes."""
    # Importing matplotlib takes a while, and commands that write no report also use this package.
    from forecog.report.sections import write_sections

    sections = write_sections(content)
    blocks = [block for section in sections for block in section.blocks]
    figures = [block for block in blocks if isinstance(block, Figure)]
    tables = [block for block in blocks if isinstance(block, Table)]
    frames = {table.file: table.frame() for table in tables}
    frames |= {f"tables/{figure.name}-points.csv": figure.data for figure in figures if figure.data is not None}
    numbers = {each.file: number for kind in (figures, tables) for number, each in enumerate(kind, 1)}
    return {
        **{figure.file: svg.figure_file(figure, _stamp(content)) for figure in figures},
        **{name: files.csv_bytes(_labelled(frame, content)) for name, frame in frames.items()},
        "report.html": _page(content, sections, numbers).encode(),
    }


def _page(content: Content, sections: Sequence[Section], numbers: dict[str, int]) -> str:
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
        title=title(content),
        subtitle=subtitle(content),
        synthetic=content.synthetic,
        stamp=_stamp(content),
        sections=sections,
        numbers=numbers,
        data_uri=svg.data_uri,
        version=__version__,
    )


def _stamp(content: Content) -> str:
    """What must stay with a figure or table wherever it is pasted."""
    stamps = ["Synthetic data."] if content.synthetic else []
    stamps += [f"As published: {LATER_VISITS}."] if content.rules.protocol == "as-published" else []
    return " ".join(stamps)


def _labelled(frame: pd.DataFrame, content: Content) -> pd.DataFrame:
    """Labels are columns, since a line above the header would trip whatever reads the file."""
    protocol = frame.get("protocol", pd.Series(content.rules.protocol, frame.index))
    frame = frame.round(6)
    if (selected := protocol.eq("as-published")).any():
        frame["selection"] = selected.map({True: LATER_VISITS, False: ""})
    if content.synthetic:
        frame["data"] = protocol.eq("published").map({True: "ADNI, as the authors report it", False: "synthetic"})
    return frame
