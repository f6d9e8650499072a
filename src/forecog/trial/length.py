"""How long a trial the cohort can speak to."""

from __future__ import annotations

import numpy as np

from forecog.errors import InputError
from forecog.tasks import Endpoint, Event, Examples
from forecog.trial.changes import Changes
from forecog.trial.design import TrialDesign

FEWEST_PEOPLE = 20
FEWEST_AT_THE_END = 10
USUAL_YEARS = (3.0, 5.0, 2.0, 10.0, 1.0)
_USUAL_EVENTS = 20
_EARLINESS, _LATENESS = 0.95, 1.15
"""A visit between these shares of the trial's length counts as being at its end."""
_SHORTEST = 1 / 3
"""As a share of the time until people were first seen again."""


def choose_length(
    examples: Examples, landmarks: np.ndarray, design: TrialDesign, changes: Changes | None, endpoint: Endpoint | None
) -> tuple[float, str]:
    """Settle the trial's length: the one asked for, or else the first usual one that the cohort supports.

    Parameters
    ----------
    examples
        The run's landmarks and outcomes.
    landmarks
        The candidates' positions among them.
    design
        The trial.
    changes
        The candidates' changes in the score, if there is one.
    endpoint
        The event to delay, if there is one.

    Returns
    -------
    tuple
        The length in years, and the reason if it is neither what was asked for nor the most usual.
    """
    time, event = examples.time[landmarks], examples.event[landmarks]
    followed = np.where(event != Event.COMPETING, time, 0) if endpoint else np.zeros(len(time))
    followed = np.maximum(followed, changes.last_measured) if changes else followed
    longest = float(np.sort(followed)[-FEWEST_AT_THE_END])
    if not longest:
        raise InputError(
            f"Fewer than {FEWEST_AT_THE_END} of these people were seen again, so no trial can be planned from them. "
            "Use a cohort with more follow-up, or another --score."
        )
    if asked := design.asked_years:
        _require_length(asked, longest, design, changes)
        return asked, ""
    if examples.question.horizons:
        return examples.question.horizons[-1], ""

    usual = USUAL_YEARS[0]
    possible = [years for years in USUAL_YEARS if _EARLINESS * years <= longest] or [_whole_months(longest) / 12]
    eventful = [years for years in possible if np.sum((event == Event.ENDPOINT) & (time <= years)) >= _USUAL_EVENTS]
    years = (eventful if endpoint and eventful else possible)[0]
    if years == usual:
        return years, ""
    if endpoint and usual in possible:
        return years, f"the cohort's visits found {endpoint.label} in under {_USUAL_EVENTS} people by year {usual:g}"
    return years, f"fewer than {FEWEST_AT_THE_END} people were followed for {usual:g} years"


def reach_the_end(last_seen: np.ndarray, years: float) -> bool:
    """Whether enough of some people, each `last_seen` at some time, were followed for a trial of `years`."""
    return bool(np.sum(last_seen >= _EARLINESS * years) >= FEWEST_AT_THE_END)


def ends_before_next_score(changes: Changes | None, years: float) -> bool:
    """Whether a trial of `years` ends well before the cohort's `changes` begin."""
    return changes is not None and changes.soonest(FEWEST_PEOPLE) > _LATENESS * years


def _require_length(asked: float, longest: float, design: TrialDesign, changes: Changes | None) -> None:
    if _EARLINESS * asked > longest:
        remedy = f"End --visits by month {_whole_months(longest):g}"
        if not design.visits:
            remedy = f"Give --years {np.floor(10 * longest) / 10 or longest:g} or less"
        length = f"{12 * asked:g} months" if design.visits else f"{asked:g} years"
        raise InputError(f"Too few people were followed for {length}: fewer than {FEWEST_AT_THE_END}. {remedy}.")
    if changes and asked < _SHORTEST * (soonest := changes.soonest(FEWEST_PEOPLE)):
        raise InputError(
            f"The trial ends at month {12 * asked:g}, and {changes.score.label} was hardly measured again before "
            f"month {12 * soonest:.0f}. Plan a longer trial. Note that --visits are in months."
        )


def _whole_months(years: float) -> float:
    return float(np.floor(12 * years) or round(12 * years, 2))
