"""What a reader who goes no further should take away."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.content import Content, External
from forecog.report.document import Block, Cell, Note, Text, Tiles, Tone
from forecog.report.estimates import Estimates
from forecog.report.sections.audits import flags_of
from forecog.report.sections.methods import skipped_by_experiment

_MOST_FLAGS = 5
_LEAST_COVERAGE = 0.88
_TONES: dict[str, Tone] = {"better": "good", "informative": "good", "unclear": "neutral"}
_ANSWERS = {
    "better": "Does {model} beat {comparator}? Yes",
    "informative": "Does {model} beat chance? Yes",
    "unclear": "Does {model} beat {comparator}? Not clearly",
    "worse": "Does {model} beat {comparator}? No, it is worse",
    "chance": "Does {model} beat chance? Not clearly",
    "too few": "There are too few people to judge {model}",
}


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    yield Text(_introduction(content, estimates))
    yield from _verdicts(estimates)
    yield from _flags(content)
    yield from _calibration(content, estimates)
    yield from _coverage(estimates)
    if content.external:
        yield from _external(content.external)
    yield from _standing(content)
    if tiles := list(_tiles(estimates)):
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
    verdicts = estimates.assessment.verdicts
    labels = {target.name: target.label for target in estimates.targets}
    answers: dict[tuple[str, Tone], dict[str, str]] = {}
    for row in verdicts[verdicts["model"] == estimates.first].itertuples():
        answer = _ANSWERS[row.verdict].format(model=row.model, comparator=row.comparator)
        answers.setdefault((answer, _TONES.get(row.verdict, "caution")), {})[labels[row.target]] = row.text
    for (answer, tone), texts in answers.items():
        about = f", for {wording.listed(texts)}" if len(answers) > 1 else ""
        yield Note(f"{answer}{about}.", tone=tone, details=list(texts.values()))
    if not estimates.targets:
        yield Note("There are too few people to tell.", "No outcome was seen in enough of them.", "caution")


def _standing(content: Content) -> Iterator[Note]:
    if content.rules.protocol == "as-published":
        text = "Nobody could be selected that way at baseline, so these results may not hold for new people."
        yield Note(f"As published: {wording.LATER_VISITS}.", text, "caution")
    if content.paper and not content.paper.comparable:
        text = "They are from ADNI and this data is not, so this run neither confirms nor refutes them."
        yield Note("Not comparable with the published figures.", text)
    if content.skipped:
        yield Note("Not run:", f"{wording.listed(skipped_by_experiment(content), most=5)}. Methods gives the reasons.")


def _tiles(estimates: Estimates) -> Iterator[tuple[str, Cell, list[str]]]:
    first, years = estimates.first, estimates.assessment.main_horizon
    verdicts = estimates.assessment.verdicts
    unjudged = set(verdicts.loc[verdicts["verdict"] == "too few", "target"])
    for target in (target for target in estimates.targets if target.name not in unjudged):
        label = estimates.definitions[target.metric].label
        shown = {target.metric: label if target.kind == "score" else f"{wording.capital(target.label)}: {label}"}
        if target.kind == "risk" and years and len(estimates.targets) <= 2:
            by = f"by {wording.when(years)}"
            shown |= {"time_auc": f"AUC {by}", "observed_expected": f"Observed/expected {by}"}
        for metric in (metric for metric in shown if estimates.has(first, metric)):
            compared = target.comparator != first and estimates.has(target.comparator, metric)
            beside = [f"{target.comparator}: {estimates.cell(target.comparator, metric).text}"] if compared else []
            yield shown[metric], estimates.cell(first, metric), [*beside, estimates.reading(metric)]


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


def _coverage(estimates: Estimates) -> Iterator[Note]:
    metrics = {target.label: target.metric_named("coverage") for target in estimates.of_kind("score")}
    narrow = [
        f"{estimates.cell(estimates.first, metric).text} for {label}"
        for label, metric in metrics.items()
        if estimates.get(estimates.first, metric)[2] < _LEAST_COVERAGE
    ]
    if narrow:
        yield Note("The 90% intervals are too narrow.", f"Their coverage was {wording.listed(narrow)}.", "caution")


def _flags(content: Content) -> Iterator[Note]:
    audits = content.assessment.audits
    if audits.empty:
        return
    flags = flags_of(audits)
    if not flags:
        yield Note("No audit raised a flag.", "That is no proof against a shortcut or a leak.", "good")
        return
    gists = [finding.partition("). ")[0] + ")." if "). " in finding else finding for finding in flags[:_MOST_FLAGS]]
    more = [f"And {len(flags) - _MOST_FLAGS} more."] if len(flags) > _MOST_FLAGS else []
    lead = f"The audits raised {wording.plural(len(flags), 'flag')}."
    yield Note(lead, "Read Audits before trusting these results.", "caution", gists + more)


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
