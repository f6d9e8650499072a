"""From a run's content to its files."""

from __future__ import annotations

from forecog.report import wording
from forecog.report.content import Content
from forecog.report.page import Cover, render_sections
from forecog.report.sections import write_sections


def render(content: Content) -> dict[str, bytes]:
    """`report.html`, `figures/*.svg` and `tables/*.csv`, by relative path. The same content gives the same bytes."""
    cover = Cover(wording.title(content), wording.subtitle(content), content.synthetic, content.rules.protocol)
    return render_sections(write_sections(content), cover, "report.html")
