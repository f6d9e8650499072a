"""The report's sections, in order. Each turns the content into blocks, and is left out if it has none."""

from __future__ import annotations

from forecog.report.content import Content
from forecog.report.document import Section
from forecog.report.estimates import Estimates
from forecog.report.sections import (
    added_value,
    audits,
    checklist,
    classes,
    comparison,
    external,
    finding,
    importance,
    methods,
    paper,
    participants,
    risk,
    scores,
    sensitivity,
    subgroups,
)

_SECTIONS = {
    "finding": ("The finding", finding.write),
    "added-value": ("What the marker adds", added_value.write),
    "paper": ("Beside the paper", paper.write),
    "comparison": ("Models compared", comparison.write),
    "risk": ("Risk over time", risk.write),
    "classes": ("Classes and diagnoses", classes.write),
    "scores": ("Scores", scores.write),
    "external": ("From training to this cohort", external.write),
    "importance": ("What the model relies on", importance.write),
    "audits": ("Audits", audits.write),
    "subgroups": ("Subgroups", subgroups.write),
    "sensitivity": ("Sensitivity", sensitivity.write),
    "participants": ("Participants", participants.write),
    "methods": ("Methods", methods.write),
}


def write_sections(content: Content) -> list[Section]:
    estimates = Estimates(content.assessment)
    written = [Section(name, title, list(write(content, estimates))) for name, (title, write) in _SECTIONS.items()]
    sections = [section for section in written if section.blocks]
    return [*sections, Section("checklist", "TRIPOD+AI checklist", list(checklist.write(content, sections)))]
