"""From sections to a page, its figures and its tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from forecog import __version__, files
from forecog.report import svg
from forecog.report.document import Figure, Section, Table
from forecog.report.prose import make_environment
from forecog.tasks import find_protocol

_THEIRS = "ADNI, as the authors report it"


@dataclass(frozen=True)
class Cover:
    title: str
    subtitle: str
    synthetic: bool
    protocol: str
    synthetic_model: bool = False
    """Whether a frozen model learned from simulated people, whoever it is tested on."""

    @property
    def stamp(self) -> str:
        """What must stay with a figure or table wherever it is pasted."""
        stamps = ["Synthetic data."] if self.synthetic else ["Trained on synthetic data."] * self.synthetic_model
        protocol = find_protocol(self.protocol)
        stamps += [f"{protocol.label}."] if protocol.selection else []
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
    protocols = list(frame.get("protocol", [cover.protocol] * len(frame)))
    labels = {}
    selections = {name: find_protocol(name).selection for name in set(protocols)}
    if any(selections.values()):
        labels["selection"] = [selections[name] for name in protocols]
    if cover.synthetic:
        labels["data"] = [_THEIRS if each == "published" else "synthetic" for each in protocols]
    elif cover.synthetic_model:
        labels["trained_on"] = ["synthetic"] * len(frame)
    return files.csv_bytes(frame.round(6).assign(**labels))


def _page(cover: Cover, sections: Sequence[Section], numbers: dict[str, int]) -> str:
    templates = make_environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    return templates.get_template("report.html").render(
        title=cover.title,
        subtitle=cover.subtitle,
        synthetic=cover.synthetic,
        synthetic_model=cover.synthetic_model,
        stamp=cover.stamp,
        sections=sections,
        numbers=numbers,
        data_uri=svg.data_uri,
        version=__version__,
    )
