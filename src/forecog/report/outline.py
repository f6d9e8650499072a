"""Which sections a report has, and in what order. From them come its files, its figures and its findings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from forecog.errors import InputError
from forecog.report import prose, sections
from forecog.report.answers import AcrossCohorts, Answers
from forecog.report.content import Content, PooledContent
from forecog.report.document import Figure, Note, Section
from forecog.report.estimates import Estimates
from forecog.report.page import Cover, render_sections
from forecog.report.wording import MINUS

if TYPE_CHECKING:
    import matplotlib.figure

POOLED_FILES = ("report.html", "tables/cohorts.csv", "tables/heterogeneity.csv", "figures/cohorts.svg")
"""Every file that the report of pooled validations may have."""


def render(content: Content | PooledContent) -> dict[str, bytes]:
    """`report.html`, `figures/*.svg` and `tables/*.csv`, by relative path. The same `content` gives the same bytes."""
    return render_sections(_write_sections(content), _cover(content), "report.html")


def plot_figure(content: Content | PooledContent, name: str) -> matplotlib.figure.Figure:
    """The figure of `content` whose file is `figures/NAME.svg`, by that `name` or that path."""
    from forecog.report.plotting import matplotlib_figure

    blocks = (block for section in _write_sections(content) for block in section.blocks)
    figures = [block for block in blocks if isinstance(block, Figure)]
    for figure in figures:
        if name in (figure.name, figure.file):
            return matplotlib_figure(figure, _cover(content).stamp)
    names = ", ".join(figure.name for figure in figures)
    raise InputError(f'This report has no figure called "{name}". Choose from {names}.')


def findings(content: Content | PooledContent) -> list[str]:
    """The answers, cautions and audit flags that the report opens with, as lines of plain text."""
    notes, flags = _answers(content)
    return [line.replace(MINUS, "-") for line in (*(line for note in notes for line in note.lines), *flags)]


def warnings_of(content: Content) -> list[str]:
    """Those findings of `content` that call for caution, in brief."""
    notes, flags = _answers(content)
    grave = [note for note in notes if note.tone == "caution" or (note.prominent and note.tone != "good")]
    lines = [" ".join([note.lead, *([] if note.text else note.details)]) for note in grave]
    return [line.replace(MINUS, "-") for line in (*lines, *flags)]


def _answers(content: Content | PooledContent) -> tuple[list[Note], list[str]]:
    facts = _facts(content)
    if isinstance(content, PooledContent):
        blocks, flags = prose.write("pooled/finding", **facts), []
    else:
        blocks, flags = prose.write("answers", **facts), facts["answers"].audit_flags
    return [block for block in blocks if isinstance(block, Note)], [f"Audit: {flag}" for flag in flags]


def _outline(content: Content | PooledContent) -> list[tuple[str, str, object]]:
    """Each section's template, its title, and whether this run calls for it."""
    if isinstance(content, PooledContent):
        return [
            ("pooled/finding", "The finding", True),
            ("sections/cohorts", "Each cohort, and a new one", True),
            ("pooled/methods", "Methods", True),
        ]
    assessment = content.assessment
    kinds = set(assessment.targets["kind"])
    return [
        ("sections/finding", "The finding", True),
        ("sections/added-value", "What the marker adds", content.added_value),
        ("sections/paper", "Beside the paper", content.paper),
        ("sections/cohorts", f"Each {content.design.leave_out}, and a new one", assessment.cohorts),
        ("sections/comparison", "Models compared", kinds),
        ("sections/risk", "Risk over time", "risk" in kinds),
        ("sections/classes", "Classes and diagnoses", kinds & {"classes", "stages"}),
        ("sections/scores", "Scores", "score" in kinds),
        ("sections/external", "From training to this cohort", content.external),
        ("sections/importance", "What the model relies on", content.importance is not None),
        ("sections/audits", "Audits", len(assessment.audits)),
        ("sections/subgroups", "Subgroups", len(assessment.subgroup_sizes)),
        ("sections/sensitivity", "Sensitivity", content.other_protocols),
        ("sections/participants", "Participants", len(assessment.flow)),
        ("sections/methods", "Methods", True),
        ("sections/checklist", "TRIPOD+AI checklist", True),
    ]


def _write_sections(content: Content | PooledContent) -> list[Section]:
    facts = _facts(content)
    written: list[Section] = []
    for template, title, called_for in _outline(content):
        if called_for and (blocks := prose.write(template, earlier_sections=written, **facts)):
            written.append(Section(template.partition("/")[2], title, blocks))
    return written


def _facts(content: Content | PooledContent) -> dict[str, Any]:
    """The names that a report's templates may use. Each module of `sections` is there under its own."""
    modules = {name: getattr(sections, name) for name in sections.__all__}
    if isinstance(content, PooledContent):
        across = AcrossCohorts(content.cohorts, content.model, content.definitions)
        return modules | {"content": content, "across": across}
    estimates = Estimates(content.assessment)
    answers = Answers(content, estimates)
    return modules | {
        "content": content,
        "assessment": content.assessment,
        "estimates": estimates,
        "first": estimates.first,
        "answers": answers,
        "across": answers.across,
    }


def _cover(content: Content | PooledContent) -> Cover:
    if isinstance(content, PooledContent):
        title = prose.phrase("phrases.pooled_title", content)
        subtitle = prose.phrase("phrases.pooled_subtitle", content)
        return Cover(content.title or title, subtitle, content.synthetic, content.protocol, content.synthetic_model)
    title, subtitle = prose.phrase("phrases.title", content), prose.phrase("phrases.subtitle", content)
    synthetic_model = content.external is not None and content.external.card.synthetic
    return Cover(content.title or title, subtitle, content.synthetic, content.rules.protocol, synthetic_model)
