"""From a run's content to its files, or to one of its figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forecog.errors import InputError
from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Figure
from forecog.report.page import Cover, render_sections
from forecog.report.sections import write_sections

if TYPE_CHECKING:
    import matplotlib.figure


def render(content: Content) -> dict[str, bytes]:
    """`report.html`, `figures/*.svg` and `tables/*.csv`, by relative path. The same `content` gives the same bytes."""
    return render_sections(write_sections(content), _cover(content), "report.html")


def plot_figure(content: Content, name: str) -> matplotlib.figure.Figure:
    """The figure of `content` whose file is `figures/NAME.svg`, by that `name` or that path."""
    from forecog.report.plotting import matplotlib_figure

    blocks = (block for section in write_sections(content) for block in section.blocks)
    figures = [block for block in blocks if isinstance(block, Figure)]
    for figure in figures:
        if name in (figure.name, figure.file):
            return matplotlib_figure(figure, _cover(content).stamp)
    names = ", ".join(figure.name for figure in figures)
    raise InputError(f'This report has no figure called "{name}". Choose from {names}.')


def _cover(content: Content) -> Cover:
    title = content.title or wording.subject(content)
    synthetic_model = content.external is not None and content.external.card.synthetic
    return Cover(title, wording.subtitle(content), content.synthetic, content.rules.protocol, synthetic_model)
