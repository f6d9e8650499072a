"""Whether the first model can be used: on people like its own, or, if frozen, in a new cohort."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from forecog.report import wording
from forecog.report.answers.calibration import Calibration, calibration, calibration_in_brief, narrow_intervals
from forecog.report.content import Content
from forecog.report.document import Note, Tone
from forecog.report.estimates import Estimates, Target

LEAST_DISCRIMINATION = 0.6
"""Of C or an AUC."""
MOST_BEHIND = 0.05
"""How far behind its comparator a model's C or AUC may be."""
_LEAK = "An input may give the outcome away. Settle the audits' flags first."


class Grade(IntEnum):
    USABLE = 0
    AFTER_UPDATE = 1
    NOT_USABLE = 2


class Reason(NamedTuple):
    grade: Grade
    text: str


_VERDICTS: dict[Grade, tuple[str, Tone]] = {
    Grade.USABLE: ("usable", "good"),
    Grade.AFTER_UPDATE: ("usable after `forecog update`", "neutral"),
    Grade.NOT_USABLE: ("not usable", "caution"),
}


def external_verdict(content: Content, estimates: Estimates) -> Note:
    """One verdict, which rests on the main outcome and on the intervals, and its reasons, the gravest first."""
    leaks = [Reason(Grade.NOT_USABLE, _LEAK)] if _flagged_audits(content) - {"context"} else []
    reasons = sorted([*leaks, *_reasons(content, estimates)], key=lambda reason: -reason.grade)
    verdict, tone = _VERDICTS[reasons[0].grade]
    main = next((target.label for target in estimates.verdicts), "these outcomes")
    details = [reason.text for reason in reasons]
    if reasons[0].grade is not Grade.NOT_USABLE:
        details += _unreliable_outcomes(estimates)
    intervals = " and the scores' intervals" if narrow_intervals(estimates) else ""
    scope = f"That is for {main}{intervals}, in research on people like these."
    return Note(f"Verdict: {verdict}.", scope, tone, details, prominent=True)


def use_answer(content: Content, estimates: Estimates) -> Note:
    """For a model that was cross-validated, and has met no other cohort."""
    answer, sentences, tone = _use(content, estimates)
    if content.synthetic:
        outlook = f"On the figures alone: {answer[0].lower()}{answer[1:]}."
        answer, sentences, tone = "Not on real people", ["These people are simulated.", outlook, *sentences], "caution"
    return Note(f"Can it be used? {answer}.", " ".join(sentences), tone)


def _use(content: Content, estimates: Estimates) -> tuple[str, list[str], Tone]:
    reasons = list(_reasons(content, estimates))
    if grave := [reason.text for reason in reasons if reason.grade is Grade.NOT_USABLE]:
        return "No", grave, "caution"
    flagged = _flagged_audits(content)
    if flagged - {"context"}:
        return "Not yet", [_LEAK], "caution"
    if content.rules.protocol == "as-published":
        return "Not on this evidence", ["These people were selected by their later visits."], "caution"

    sentences = _unreliable_outcomes(estimates)
    has_risks = estimates.has(estimates.first, "c_index")
    if has_risks and calibration(estimates) in (Calibration.NEAR, Calibration.UNKNOWN):
        sentences.append(calibration_in_brief(estimates))
    sentences += ["Part of the result may come from a shortcut that the audits flag."] if flagged else []
    sentences += ["This run says nothing of other cohorts."]
    if has_risks and _risks_are_wrong(estimates):
        return "To rank people, but not for its risks", sentences, "caution"
    if narrow_intervals(estimates):
        return "Yes, for research on people like these, but not its intervals", sentences, "neutral"
    return "Yes, for research on people like these", sentences, "neutral" if len(sentences) > 1 else "good"


def _flagged_audits(content: Content) -> set[str]:
    audits = content.assessment.audits
    return set(audits.loc[audits["flagged"], "audit"]) if len(audits) else set()


def _reasons(content: Content, estimates: Estimates) -> Iterator[Reason]:
    main = next(iter(estimates.verdicts), None)
    if main is None:
        yield Reason(Grade.NOT_USABLE, "No outcome that it forecasts could be judged.")
        return
    yield _skill(estimates, main)
    if main.kind == "risk" and estimates.verdicts[main].verdict != "too few":
        yield from _risks(content, estimates)
    if narrow := narrow_intervals(estimates):
        yield Reason(Grade.AFTER_UPDATE, narrow)


def _skill(estimates: Estimates, target: Target) -> Reason:
    """What no recalibration can mend."""
    model, rival, verdict = estimates.first, target.comparator, estimates.verdicts[target].verdict
    if verdict == "too few":
        return Reason(Grade.NOT_USABLE, f"There are too few people or events to judge it for {target.label}.")
    figure = f"{estimates.definitions[target.metric].label} is {estimates.quote(model, target.metric)}"
    if rival != model and estimates.has(rival, target.metric):
        figure += f", against {estimates.cell(rival, target.metric).text} for {rival}"

    if verdict == "chance":
        return Reason(Grade.NOT_USABLE, f"It is not shown to beat chance: {figure}.")
    own, other = (estimates.get(each, target.metric)[0] for each in (model, rival))
    if verdict == "worse" and (target.kind == "score" or other - own > MOST_BEHIND):
        return Reason(Grade.NOT_USABLE, f"A simpler model does clearly better: {figure}.")
    if target.kind == "risk" and own < LEAST_DISCRIMINATION:
        return Reason(Grade.NOT_USABLE, f"It ranks people little better than chance: {figure}.")
    return Reason(Grade.USABLE, f"It beats chance, and no simpler model is much better: {figure}.")


def _risks(content: Content, estimates: Estimates) -> Iterator[Reason]:
    model, years = estimates.first, estimates.assessment.main_horizon
    poor = calibration(estimates) is Calibration.POOR
    yield Reason(Grade.AFTER_UPDATE if poor else Grade.USABLE, calibration_in_brief(estimates))
    if _worse_than_null(estimates):
        own, null = (estimates.cell(model, metric).text for metric in ("brier", "null_brier"))
        standing = "worse" if estimates.get(model, "brier_skill")[2] < 0 else "no better"
        figures = f"Brier score over all horizons {own} against {null}"
        text = f"As they stand, its risks are {standing} than one risk for everyone ({figures})."
        yield Reason(Grade.AFTER_UPDATE, text)
    if not (content.external and years and _risks_are_wrong(estimates)):
        return

    table = content.external.recalibration
    for row in table[table["model"].eq(model) & table["horizon"].eq(years)].itertuples():
        mended = row.brier_after < row.null_brier
        yield Reason(
            Grade.AFTER_UPDATE if mended else Grade.NOT_USABLE,
            f"Recalibration takes its Brier score by {wording.when(years)} from {row.brier:.3f} to "
            f"{row.brier_after:.3f}, {'below that of' if mended else 'no better than'} one risk for everyone "
            f"({row.null_brier:.3f}).",
        )


def _worse_than_null(estimates: Estimates) -> bool:
    return estimates.get(estimates.first, "brier_skill")[0] < 0


def _risks_are_wrong(estimates: Estimates) -> bool:
    return calibration(estimates) is Calibration.POOR or _worse_than_null(estimates)


def _unreliable_outcomes(estimates: Estimates) -> list[str]:
    others = list(estimates.verdicts)[1:]
    labels = [target.label for target in others if _skill(estimates, target).grade is Grade.NOT_USABLE]
    return [f"Do not rely on it for {wording.listed(labels)}."] if labels else []
