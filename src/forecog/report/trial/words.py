"""What the plan says in sentences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from forecog.report.document import Note
from forecog.report.trial.content import TrialContent
from forecog.report.trial.tables import cell, cutoff_label
from forecog.tasks import DEMENTIA
from forecog.trial import events_needed
from forecog.trial.candidates import WINDOW


def assumptions(content: TrialContent) -> str:
    design = content.design
    return (
        f"Two equal arms followed for {content.length}, with {100 * design.power:g}% power at a two-sided "
        f"{100 * design.alpha:g}% and {100 * design.dropout:g}% dropping out each year. Screening costs "
        f"{design.screening_cost:,.0f} a person, and the trial {design.yearly_cost:,.0f} a person a year."
    )


def basis(content: TrialContent) -> str:
    where = f", where {content.design.where}" if content.design.where else ""
    return f"Held-out forecasts of {content.plan.table['people'][0]:,.0f} people by {content.model}{where}"


def findings(content: TrialContent) -> Iterator[Note]:
    """For each trial, its size with everyone, at the cheapest cut-off, and with adjustment."""
    table = content.plan.table
    everyone = table.iloc[0]
    for kind, aim in content.aims.items():
        sized = table[np.isfinite(table[f"{kind}_cost"])]
        if sized.empty:
            yield Note(f"No trial could show {aim}.", "The score does not worsen in these people.", "caution")
            continue
        size, best = everyone[f"{kind}_randomise"], sized.loc[sized[f"{kind}_cost"].idxmin()]
        text = [
            f"With no cut-off, randomise {size:,.0f} people."
            if np.isfinite(size)
            else "Over everyone it does not worsen."
        ]
        if best["cutoff"]:
            randomise, screen = (cell(best, f"{kind}_{name}", ".0f") for name in ("randomise", "screen"))
            text.append(
                f"The lowest estimated cost is at a risk of {cutoff_label(best['cutoff'])}: "
                f"screen {screen.text} and randomise {randomise.text} ({randomise.detail})."
            )
        elif len(sized) > 1:
            text.append("No cut-off lowers the cost.")
        saving, clear = cell(everyone, f"{kind}_saving", ".0%"), everyone[f"{kind}_saving_low"] > 0
        gain = f"saves {saving.text} ({saving.detail})" if clear else "gives no clear saving"
        text.append(f"With no cut-off, adjusting for the forecast {gain} beyond ordinary adjustment.")
        yield Note(f"To detect {aim}.", " ".join(text))


def gaps(content: TrialContent) -> Iterator[Note]:
    """What could not be given, and why."""
    aims, length = content.aims, content.length
    if not content.question.endpoint:
        why = "The run has no time to an event. For one, evaluate the forecast or the conversion task."
        yield Note("No cut-offs, and no hazard ratio.", why, "caution")
    elif not content.has_risk:
        yield Note("No cut-offs.", f"{content.model} forecasts no risk. Choose another with --model.", "caution")
    if content.question.endpoint and "event" not in aims:
        why = f"Fewer than ten people reached {content.endpoint} within {length}. Try a longer trial with --years."
        yield Note("No size for a hazard ratio.", why, "caution")
    if content.score is None:
        why = "The run follows no score. For one, evaluate the forecast task on a table with scores at several visits."
        yield Note("No size for slowing a score.", why, "caution")
    elif "score" not in aims:
        why = f"Too few people have {content.score.label} at the landmark and near {length} later. Try other --years."
        yield Note("No size for slowing a score.", why, "caution")
    if content.plan.table[["passing", *(f"{kind}_randomise" for kind in aims)]].isna().any(axis=None):
        why = "They would rest on, or differ from the row above by, too few people or events."
        yield Note("Some figures are withheld.", why)


def methods(content: TrialContent) -> Iterator[str]:
    design, question = content.design, content.question
    yield (
        f"Each person counts once, from their first visit{' at risk' if question.endpoint else ''}, with the forecast "
        "of a model that never saw them. The figures hold for a trial that screens people like this cohort's. "
        f"Intervals come from {design.resamples:,} resamples of people, and take the forecasts as fixed."
    )
    if "event" in content.aims:
        events = events_needed(design.hazard_ratio, power=design.power, alpha=design.alpha)
        competing = (
            f"with {(question.endpoint or DEMENTIA).competing_label} competing"
            if question.competing
            else "with no competing event recorded"
        )
        yield (
            f"By Schoenfeld's formula the log-rank test needs {np.ceil(events):,.0f} events. Event rates are "
            f"Aalen-Johansen estimates at exactly {content.length}, {competing}. The hazard ratio is between whole "
            "arms, and an event counts only if it comes before dropout. Adjustment is that of the covariate-adjusted "
            "log-rank test, whose variance falls by the share of the martingale residuals that the covariates explain."
        )
    if content.score and "score" in content.aims:
        first, last = (content.years * (1 + side * WINDOW) for side in (-1, 1))
        yield (
            f"The change in {content.score.label} is from the landmark to the visit nearest {content.length}, between "
            f"{first:g} and {last:g}, in those who had one. People who decline fastest often miss it, as they would in "
            "a trial. Treatment lowers the mean change and leaves its variance. Sizes allow for dropout and "
            "recorded deaths."
        )
