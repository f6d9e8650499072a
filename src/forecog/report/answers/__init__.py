"""What a reader who goes no further should take away. The first screen and the terminal both show it."""

from __future__ import annotations

from forecog.report.answers.calibration import calibration_answer
from forecog.report.answers.cautions import cautions, cohort_differences, flags_of
from forecog.report.answers.comparison import comparison_answer
from forecog.report.answers.use import external_verdict, use_answer
from forecog.report.content import Content
from forecog.report.document import Note
from forecog.report.estimates import Estimates
from forecog.report.wording import MINUS


def answers(content: Content, estimates: Estimates) -> list[Note]:
    """Is the model better than its comparator, is it calibrated, and can it be used?

    What the run was made to ask comes first: a validation's verdict, or whether a marker adds anything.
    """
    compared, calibrated = comparison_answer(estimates), calibration_answer(estimates)
    if external := content.external:
        return [external_verdict(content, estimates), *cohort_differences(content, external), compared, calibrated]
    asked = [Note(f"Does {added.label} add anything?", added.answer)] if (added := content.added_value) else []
    return [*asked, compared, calibrated, use_answer(content, estimates)]


def findings(content: Content) -> list[str]:
    """The answers, cautions and audit flags of `content`, as lines of plain text."""
    estimates = Estimates(content.assessment)
    notes = [*answers(content, estimates), *cautions(content, estimates)]
    flags = [f"Audit: {flag}" for flag in flags_of(content.assessment.audits)]
    return [*(line.replace(MINUS, "-") for note in notes for line in note.lines), *flags]


def warnings_of(content: Content) -> list[str]:
    """Those findings of `content` that call for caution, in brief."""
    estimates = Estimates(content.assessment)
    notes = [*answers(content, estimates), *cautions(content, estimates)]
    grave = [note for note in notes if note.tone == "caution" or (note.prominent and note.tone != "good")]
    lines = [" ".join([note.lead, *([] if note.text else note.details)]) for note in grave]
    lines += [f"Audit: {flag}" for flag in flags_of(content.assessment.audits)]
    return [line.replace(MINUS, "-") for line in lines]
