"""The first screen: the answers, what qualifies them, and the main figures."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.answers import answers, cautions, flags_of
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Note, Text, Tiles
from forecog.report.estimates import Estimates
from forecog.report.sections.methods import skipped_by_experiment

_MOST_FLAGS = 5


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    yield from answers(content, estimates)
    yield from cautions(content, estimates)
    yield from _flags(content)
    if content.skipped:
        yield Note("Not run:", f"{wording.listed(skipped_by_experiment(content), most=5)}. Methods gives the reasons.")
    if tiles := list(_tiles(estimates)):
        yield Tiles(tiles)
    yield Text(_models(content, estimates))


def _models(content: Content, estimates: Estimates) -> str:
    first, summaries = estimates.first, content.models
    rivals = dict.fromkeys(each.comparator for each in estimates.verdicts if each.comparator not in ("", first))
    to_beat = wording.listed(f"{model} ({summaries[model]})" for model in rivals)
    return (
        f"The model under test is {first} ({summaries[first]}). {f'It has to beat {to_beat}. ' if rivals else ''}"
        "Ranges are 95% intervals. A figure that rests on under ten people is withheld, and one that cannot be "
        "estimated is a dash: neither means zero."
    )


def _tiles(estimates: Estimates) -> Iterator[tuple[str, Cell, list[str]]]:
    first, years = estimates.first, estimates.assessment.main_horizon
    verdicts = estimates.assessment.verdicts
    unjudged = set(verdicts.loc[verdicts["verdict"] == "too few", "target"])
    for target in (target for target in estimates.targets if target.name not in unjudged):
        label = wording.with_unit(estimates.definitions[target.metric].label, estimates.unit(target.metric))
        shown = {target.metric: label if target.kind == "score" else f"{wording.capital(target.label)}: {label}"}
        if target.kind == "risk" and years and len(estimates.targets) <= 2:
            by = f"by {wording.when(years)}"
            shown |= {"observed_expected": f"Observed/expected {by}", "calibration_slope": f"Calibration slope {by}"}
        for metric in (metric for metric in shown if estimates.has(first, metric)):
            compared = target.comparator != first and estimates.has(target.comparator, metric)
            beside = [f"{target.comparator}: {estimates.cell(target.comparator, metric).text}"] if compared else []
            yield shown[metric], estimates.cell(first, metric), [*beside, estimates.reading(metric)]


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
