"""The plan's methods, in words that a protocol could quote."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report.trial.content import TrialContent
from forecog.report.trial.tables import quoted
from forecog.tasks import Endpoint, Observation

_ANALYSES = {
    "mmrm": "a mixed model for repeated measures (MMRM) with an unstructured covariance, which compares the arms at "
    "the last visit (Lu, Luo and Chen 2008)",
    "ancova": "ANCOVA of the change at the last visit, in those who attend it",
    "slopes": "a mixed model of every visit, in which the arms start equal and differ in slope",
}


def methods(content: TrialContent) -> Iterator[str]:
    source = "a model that never saw them" if content.unseen else f"{content.model}, which may have learned from them"
    yield (
        f"Each person counts once, from their first eligible visit, with the forecast of {source}. The forecast "
        "decides who passes, and rates and changes are estimated from what was then seen. The figures hold for a trial "
        f"that screens people like this cohort's. Intervals come from {content.design.resamples:,} resamples of "
        "people, in which fitted models move to first order and the forecasts stay fixed."
    )
    if "score" in content.aims:
        yield from _score(content)
    if content.endpoint and "event" in content.aims:
        yield from _events(content, content.endpoint)


def _score(content: TrialContent) -> Iterator[str]:
    yield (
        f"The control arm's changes in {content.score_label} come from a linear mixed model, fitted by REML to the "
        "visits of those who pass, whenever they fell, up to about twice the trial's length. Its mean is a spline "
        "in time, with terms for the covariates, the forecast and any differences of study phase or calendar. Its "
        "covariance has each person's level and slope, and further terms where the data call for them. It allows for "
        "people who left because of scores that had been recorded, but not because of a decline that no visit saw."
    )
    yield (
        f"The trial is analysed by {_ANALYSES[content.design.analysis]}, adjusted for {content.covariates}. Treatment "
        "prevents the same share of the mean change at every visit, and leaves its variance. Sizes allow for dropout "
        f"at a steady rate{', and for the deaths that the cohort recorded' if content.question.competing else ''}."
    )


def _events(content: TrialContent, endpoint: Endpoint) -> Iterator[str]:
    competing = f"{endpoint.competing_label} competing" if content.question.competing else "no competing event recorded"
    dating = Observation(content.onset).words
    yield (
        f"The cohort's cases of {endpoint.label} are taken {dating}, with {competing}. Where its visits leave it in "
        f"doubt whether onset came within {content.length}, an illness-death model gives the chance, from the "
        "covariates, the forecast and any decline in score before the person was last seen."
    )
    yield (
        "An event counts in the trial only if the person lives to the next visit and attends it. The log-rank test is "
        f"summed over those visits, and with no cut-off needs {quoted(content.plan.table.iloc[0], 'event_needed')} "
        "events. The hazard ratio is between whole arms. Adjustment is that of the covariate-adjusted log-rank test, "
        "whose variance falls by the share of the martingale residuals that the covariates explain."
    )
