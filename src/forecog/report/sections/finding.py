"""What a reader who goes no further should take away."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.content import Content, External
from forecog.report.document import Block, Cell, Note, Text, Tiles, Tone
from forecog.report.estimates import Estimates, Target

_MOST_FLAGS = 5
_TONES: dict[str, Tone] = {"better": "good", "informative": "good", "unclear": "neutral"}
_ANSWERS = {
    "better": "{model} beats {comparator} for {targets}.",
    "informative": "{model} beats chance for {targets}.",
    "unclear": "{model} is not shown to beat {comparator} for {targets}.",
    "worse": "{model} is worse than {comparator} for {targets}.",
    "chance": "{model} is not shown to beat chance for {targets}.",
    "too few": "There are too few people to judge {model} for {targets}.",
}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    yield Text(_introduction(content, estimates))
    yield from _verdicts(estimates)
    yield from _flags(content)
    yield from _calibration(content, estimates)
    if content.external:
        yield from _external(content.external)
    yield from _standing(content)
    if tiles := [_tile(estimates, each) for each in estimates.targets if estimates.has(estimates.first, each.metric)]:
        yield Tiles(tiles)


def _introduction(content: Content, estimates: Estimates) -> str:
    first, summaries = estimates.first, content.models
    rivals = dict.fromkeys(each.comparator for each in estimates.targets if each.comparator not in ("", first))
    to_beat = wording.listed(f"{model} ({summaries[model]})" for model in rivals)
    unchecked = content.external and not content.external.overlap_checked
    return (
        f"The model under test is {first} ({summaries[first]}). {f'It has to beat {to_beat}. ' if rivals else ''}"
        f"It was scored on {'another cohort' if unchecked else 'people it was not trained on'}, with 95% intervals."
    )


def _verdicts(estimates: Estimates) -> Iterator[Note]:
    verdicts, model = estimates.assessment.verdicts, estimates.first
    labels = {target.name: target.label for target in estimates.targets}
    if not labels:
        yield Note("There are too few people to tell.", "No outcome was seen in enough of them.", "caution")
    for (verdict, comparator), rows in verdicts[verdicts["model"] == model].groupby(
        ["verdict", "comparator"], sort=False
    ):
        targets = wording.listed(labels[name] for name in rows["target"])
        answer = _ANSWERS[verdict].format(model=model, comparator=comparator, targets=targets)
        yield Note(answer, tone=_TONES.get(verdict, "caution"), details=list(rows["text"]))


def _standing(content: Content) -> Iterator[Note]:
    if content.rules.protocol == "as-published":
        text = "Nobody could be selected that way at baseline, so these results may not hold for new people."
        yield Note(f"As published: {wording.LATER_VISITS}.", text, "caution")
    if content.paper and not content.paper.comparable:
        text = "They are from ADNI and this data is not, so this run neither confirms nor refutes them."
        yield Note("Not comparable with the published figures.", text)
    if content.skipped:
        yield Note("Not run:", f"{wording.listed(content.skipped, most=5)}. Methods gives the reasons.")


def _tile(estimates: Estimates, target: Target) -> tuple[str, Cell, list[str]]:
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
    if not flags:
        yield Note("No audit raised a flag.", "That is no proof against a shortcut or a leak.", "good")
        return
    firsts = [finding.partition("). ")[0] + ")." if "). " in finding else finding for finding in flags[:_MOST_FLAGS]]
    lead = f"The audits raised {wording.plural(len(flags), 'flag')}."
    yield Note(lead, "Read Audits before trusting these results.", "caution", firsts)


def _external(external: External) -> Iterator[Note]:
    if not external.overlap_checked:
        yield Note(
            "Overlap was not checked.",
            "If any of these people also trained the model, the results flatter it. Give validate the training table "
            "or run, and it will check.",
            "caution",
        )
    if absent := external.absent_inputs:
        lead = f"This cohort lacks {len(absent):,} of the model's {len(external.card.question.inputs):,} inputs."
        yield Note(lead, f"The model ran without {wording.listed(absent, most=8)}.", "caution")
    if external.other_sources:
        names = wording.listed(external.other_sources, most=8)
        yield Note(
            "Measured another way.", f"This cohort's {names} may be on another scale than in training.", "caution"
        )
