"""What a reader who goes no further should take away."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.content import Content, External
from forecog.report.document import Block, Note, Text, Tiles, Tone
from forecog.report.estimates import Estimates, Target

_MOST_FLAGS = 4
_TONES: dict[str, Tone] = {"better": "good", "informative": "good", "unclear": "neutral"}
_ANSWERS = {
    "better": "Beats {comparator}",
    "informative": "Beats chance",
    "unclear": "Not shown to beat {comparator}",
    "worse": "Worse than {comparator}",
    "chance": "Not shown to beat chance",
    "too few": "Too few people to tell",
}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    first, assessment = estimates.first, content.assessment
    targets = {target.target: target for target in estimates.targets if estimates.has(first, target.metric)}
    yield Text(
        f"The model under test is {first}: {content.models[first]}. Every figure is for people whom it was not "
        "trained on, and every range is a 95% interval."
    )
    if content.rules.protocol == "as-published":
        yield Note(
            f"As published: {wording.LATER_VISITS}.",
            "Nobody could be selected that way at baseline, so these results may not hold for new people.",
            "caution",
        )
    yield Tiles([_tile(estimates, target) for target in targets.values()])
    for row in assessment.verdicts[assessment.verdicts["model"] == first].itertuples():
        answer = _ANSWERS[row.verdict].format(comparator=row.comparator)
        yield Note(f"{answer}.", row.text, _TONES.get(row.verdict, "caution"))
    if assessment.targets.empty:
        yield Note("Too few people to tell.", "No outcome was seen in enough people to be scored.", "caution")
    yield from _calibration(content, estimates)
    yield from _flags(content)
    if content.external:
        yield from _external(content.external)
    if content.paper and not content.paper.comparable:
        yield Note(
            "Not comparable with the published figures.",
            "The paper's figures are from ADNI and this data is not, so this run neither confirms nor refutes them.",
        )
    if content.skipped:
        yield Note("Not run:", f"{wording.listed(content.skipped, most=5)}. Methods gives the reasons.")


def _tile(estimates: Estimates, target: Target) -> tuple:
    first, metric = estimates.first, target.metric
    compared = target.comparator != first and estimates.has(target.comparator, metric)
    beside = f"{target.comparator}: {estimates.cell(target.comparator, metric).text}" if compared else ""
    label = estimates.definitions[metric].label
    label = label if target.kind == "score" else f"{wording.capital(target.label)}: {label}"
    return label, estimates.cell(first, metric), [beside, estimates.reading(metric)]


def _calibration(content: Content, estimates: Estimates) -> Iterator[Note]:
    """A model can rank people well and still give them all the wrong risk."""
    _, low, high = estimates.get(estimates.first, "observed_expected")
    if (years := content.assessment.main_horizon) and (low > 1 or high < 1):
        ratio = estimates.cell(estimates.first, "observed_expected")
        yield Note(
            f"The risks are too {'low' if low > 1 else 'high'}.",
            f"By {wording.when(years)}, the observed risk was {ratio.text} times the forecast one ({ratio.detail}).",
            "caution",
        )


def _flags(content: Content) -> Iterator[Note]:
    audits = content.assessment.audits
    if audits.empty:
        return
    flags = list(audits.loc[audits["flagged"], "finding"].unique())
    for finding in flags[:_MOST_FLAGS]:
        yield Note("Audit flag.", finding, "caution")
    if len(flags) > _MOST_FLAGS:
        yield Note(f"{wording.plural(len(flags) - _MOST_FLAGS, 'more flag')}.", "See Audits.", "caution")
    if not flags:
        yield Note(
            "No audit flags.", "No shortcut or leaking input was found, which is not proof that there is none.", "good"
        )


def _external(external: External) -> Iterator[Note]:
    if not external.overlap_checked:
        yield Note(
            "Overlap was not checked.",
            "If any of these people also trained the model, the results flatter it. Give validate the training table "
            "or run, and it will check.",
            "caution",
        )
    if absent := external.absent_inputs:
        yield Note(
            f"This cohort lacks {len(absent):,} of the model's {wording.plural(len(external.card.question.inputs), 'input')}.",
            f"The model ran without {wording.listed(absent, most=8)}.",
            "caution",
        )
    if external.other_sources:
        names = wording.listed(external.other_sources, most=8)
        yield Note(
            "Measured another way.", f"This cohort's {names} may be on another scale than in training.", "caution"
        )
