"""What the plan says in sentences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecog.report.document import Note
from forecog.report.trial.content import TrialContent
from forecog.report.trial.tables import NO_EFFECT, cell, cutoff_label, quoted
from forecog.report.wording import capital, listed
from forecog.trial.length import USUAL_YEARS
from forecog.trial.plan import EVENTS_TO_RECOMMEND

_MOST_WARNINGS = 8


def basis(content: TrialContent) -> str:
    where = f", where {content.design.where}" if content.design.where else ""
    forecasts = "Held-out forecasts" if content.unseen else "Forecasts"
    at_risk = f" at risk of {content.endpoint.label}" if content.endpoint else ""
    return f"{forecasts} by {content.model} of {content.plan.table['people'][0]:,.0f} people{at_risk}{where}"


def assumptions(content: TrialContent) -> str:
    design = content.design
    arms = "Two equal arms" if design.allocation == 1 else f"Arms of {design.allocation:g} treated to 1 control"
    visits = "visits at months" if len(content.months) > 1 else "one visit, at month"
    months = listed([f"{round(month, 1):g}" for month in content.months], most=len(content.months))
    sentences = [
        f"{arms} have {visits} {months}, and {100 * design.dropout:g}% drop out each year. "
        f"The power is {100 * design.power:g}%, at a two-sided {100 * design.alpha:g}%."
    ]
    if content.has_risk:
        sentences.append(
            f"A cut-off screens on {content.model}'s risk that {content.endpoint_label} begins within {content.length}."
        )
    if design.has_costs:
        sentences.append(
            f"Screening costs {design.screening_cost:,.0f} a person, and the trial {design.yearly_cost:,.0f} a year."
        )
    return " ".join(sentences)


def caveats(content: TrialContent) -> Iterator[Note]:
    """What a reader must know before any size."""
    if content.why_this_length:
        lead = f"This trial lasts {content.length}, not the usual {USUAL_YEARS[0]:g} years."
        yield Note(lead, f"{capital(content.why_this_length)}. `--visits` or `--years` sets the length.", "caution")
    if content.interpolated and "score" in content.aims:
        text = "So the change by then is read off a curve from baseline to later visits, and rests on its shape."
        yield Note(
            f"Hardly anyone's {content.score_label} was measured again within {content.length}.", text, "caution"
        )
    if not content.unseen:
        yield Note(
            f"{content.model} may have learned from these people.",
            "The run has no record that it did not. If it did, cut-offs and adjustment look better here than they "
            "would in a trial. `forecog validate --training` checks a saved model.",
            "caution",
        )
    if content.onset == "visit" and "event" in content.aims:
        text = "So event rates lag behind onset, and sizes are too large. `forecog evaluate` by default corrects that."
        yield Note(f"The run dates {content.endpoint_label} at the visit that found it.", text, "caution")


def findings(content: TrialContent) -> Iterator[Note]:
    """For each trial, its size with everyone, what a stated size would give, and what adjustment saves."""
    everyone = content.plan.table.iloc[0]
    for kind, aim in content.aims.items():
        size, most = everyone[[f"{kind}_randomise", f"{kind}_randomise_high"]]
        if not np.isfinite(size):
            text = f"Over everyone, {content.score_label} does not worsen by {content.length}."
            yield Note(f"Without a cut-off, no trial could show {aim}.", text, "caution")
            continue
        test = " for a plain log-rank test" if kind == "event" else ""
        sentences = [f"With no cut-off, randomise {quoted(everyone, f'{kind}_randomise')}{test}."]
        if unsure := most > 2 * size:
            sentences.append("The cohort cannot rule out that twice as many are needed, so do not commit to this.")
        if content.design.size:
            sentences.append(_with_stated_size(content, everyone, kind))
        gain = f"saves {quoted(everyone, f'{kind}_saving', '.0%')}"
        gain = gain if everyone[f"{kind}_saving_low"] > 0 else "gives no clear saving"
        if test and np.isfinite(adjusted := everyone["event_ordinary"]):
            sentences.append(f"Adjusted for the usual covariates, it needs {adjusted:,.0f}.")
        sentences.append(f"Adding the forecast to the usual covariates {gain}.")
        yield Note(f"To detect {aim}.", " ".join(sentences), "caution" if unsure else "neutral")


def _with_stated_size(content: TrialContent, row: pd.Series, kind: str) -> str:
    power = f"A trial of {content.design.size:,} has {quoted(row, f'{kind}_power', '.0%')} power"
    effect = cell(row, f"{kind}_detectable", ".0%" if kind == "score" else ".2f").text
    if effect == NO_EFFECT:
        return f"{power}, and is too small for any effect."
    return f"{power}, and could detect {f'{effect} slowing' if kind == 'score' else f'a hazard ratio of {effect}'}."


def recommendations(content: TrialContent) -> Iterator[Note]:
    table = content.plan.table
    enriched = table[(table["cutoff"] > 0) & table["passing"].notna()]
    if enriched.empty:
        return
    chosen = {aim: (kind, content.plan.recommended(kind)) for kind, aim in content.aims.items()}
    for aim, (kind, row) in chosen.items():
        if row is not None:
            yield Note(
                f"For {aim}, screen for a risk of {cutoff_label(row['cutoff'])}.",
                f"At your costs, that saves {quoted(row, f'{kind}_cost_saving', '.0%')}. It is the cheapest of the "
                f"cut-offs that clearly save and rest on {EVENTS_TO_RECOMMEND} events or more.",
                "good",
            )
    if unanswered := [aim for aim, (_, row) in chosen.items() if row is None]:
        reasons = []
        if not ("events" in enriched and enriched["events"].max() >= EVENTS_TO_RECOMMEND):
            reasons.append(f"None rests on {EVENTS_TO_RECOMMEND} events or more.")
        if not content.design.has_costs:
            reasons.append("The choice turns on your own costs: give `--screening-cost` and `--yearly-cost`.")
        scope = f" for {unanswered[0]}" if len(unanswered) < len(chosen) else ""
        yield Note(f"No cut-off is recommended{scope}.", " ".join(reasons) or "None clearly lowers the cost.")


def gaps(content: TrialContent) -> Iterator[Note]:
    """What could not be given and why, and then the run's own warnings."""
    plan = content.plan
    if not content.endpoint:
        why = "The run has no time to an event. For one, evaluate the forecast or the conversion task."
        if endpoint := content.question.endpoint:
            why = f"`--where` takes in people who are past {endpoint.label}, so it cannot be the endpoint."
        yield Note("No cut-offs, and no hazard ratio.", why)
    elif not content.has_risk:
        yield Note("No cut-offs.", f"{content.model} forecasts no risk. Choose another with `--model`.", "caution")
    if content.score is None:
        yield Note("No size for slowing a score.", "The run follows no score. Name one with `--score`.")
    for kind, why in plan.too_thin.items():
        yield Note(f"No size for {'slowing a score' if kind == 'score' else 'a hazard ratio'}.", why, "caution")
    if plan.table[["passing", *(f"{kind}_randomise" for kind in content.aims)]].isna().any(axis=None):
        why = "They would rest on, or differ from the row above by, too few people or events."
        yield Note("Some figures are withheld.", why)
    if warnings := list(content.run_warnings):
        more = [f"And {len(warnings) - _MOST_WARNINGS} more."] * (len(warnings) > _MOST_WARNINGS)
        text = "They are about the cohort and the run's first model, and its report explains them."
        yield Note("The run has warnings.", text, "caution", warnings[:_MOST_WARNINGS] + more)
