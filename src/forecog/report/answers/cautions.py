"""What a reader must know before trusting the answers."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from forecog.report import wording
from forecog.report.answers.calibration import narrow_intervals
from forecog.report.content import Content, External
from forecog.report.document import Note
from forecog.report.estimates import Estimates
from forecog.tasks import Observation

_MOST_NAMED = 8


def cautions(content: Content, estimates: Estimates) -> Iterator[Note]:
    narrow = narrow_intervals(estimates)
    if narrow and estimates.has(estimates.first, "c_index") and not content.external:
        yield Note("Its scores are less sure than it says.", narrow, "caution")
    if content.external and content.external.card.synthetic:
        yield Note("The model learned from synthetic data.", "It is no model for real people.", "caution")
    if content.external and not content.external.overlap_checked:
        text = "If any of these people also trained the model, the results flatter it. `--training` checks."
        yield Note("Overlap was not checked.", text, "caution")
    if content.external and content.external.card.updates:
        text = "If these are the people whom it was updated on, its calibration here is no test."
        yield Note("The model has been updated.", text, "caution")
    if content.imported:
        text = "forecog cannot check that they used only each fold's training people, and nothing after each landmark."
        yield Note(f"The forecasts of {wording.listed(content.imported)} were imported.", text, "caution")
    if content.question.endpoint and content.assessment.observation is Observation.AT_VISIT:
        text = "Events are dated at the visit that found them, so the risks depend on when this study held visits."
        yield Note("These are risks of diagnosis, and not of onset.", text, "caution")
    if content.rules.protocol == "as-published":
        text = "Nobody could be selected that way at baseline, so these results may not hold for new people."
        yield Note(f"As published: {wording.LATER_VISITS}.", text, "caution")
    if content.paper and not content.paper.comparable:
        text = "They are from ADNI and this data is not, so this run neither confirms nor refutes them."
        yield Note("Not comparable with the published figures.", text)


def flags_of(audits: pd.DataFrame) -> list[str]:
    """The gravest first: an input that gives the answer away, then the strongest shortcut."""
    if audits.empty:
        return []
    ranked = audits.assign(mild=audits["audit"].eq("context"), gain=audits["value"] - audits["chance"])
    flagged = ranked[ranked["flagged"]].sort_values(["mild", "gain"], ascending=[True, False])
    return list(flagged["finding"].unique())


def cohort_differences(content: Content, external: External) -> Iterator[Note]:
    if differences := list(_differences(content, external)):
        yield Note("This cohort differs from the training one.", tone="caution", details=differences)


def _differences(content: Content, external: External) -> Iterator[str]:
    yield from external.records
    measures, absent = external.card.question.measures, content.assessment.absent_inputs
    if absent:
        names = wording.listed((measures[name].label for name in absent), most=_MOST_NAMED)
        inputs = len(external.card.question.inputs)
        yield f"It lacks {len(absent):,} of the model's {inputs:,} inputs. The model ran without {names}."
    if external.other_sources:
        names = wording.listed((measures[name].label for name in external.other_sources), most=_MOST_NAMED)
        yield f"Measured another way, and perhaps on another scale: {names}."
    if shifted := shifted_inputs(content, external):
        yield f"Its people differ markedly in {wording.listed(shifted, most=_MOST_NAMED)}."


def shifted_inputs(content: Content, external: External) -> list[str]:
    """The labels of the inputs that the case mix flags, the most different first."""
    table = external.case_mix
    flagged = table[table["flagged"] & ~table["variable"].isin(content.assessment.absent_inputs)]
    return list(flagged.sort_values("difference", key=abs, ascending=False, kind="stable")["label"].unique())
