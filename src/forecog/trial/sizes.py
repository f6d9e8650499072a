"""The size of a trial that enrols some people. Each figure has a value for each resample in `weights`."""

from __future__ import annotations

import numpy as np

from forecog.stats import aalen_johansen, kaplan_meier
from forecog.tasks import Event
from forecog.trial.candidates import Candidates
from forecog.trial.design import TrialDesign
from forecog.trial.formulas import events_needed, in_equal_arms, observed_share, people_for_means, residual_variance

Figures = dict[str, np.ndarray]

_STEPS = 120


def event_trial(enrolled: Candidates, weights: np.ndarray, design: TrialDesign) -> Figures:
    """For a hazard ratio, by the log-rank test."""
    steps = np.linspace(0, enrolled.years, _STEPS + 1)
    incidence, hazard, competing = _hazards(enrolled, steps, weights)
    staying = (1 - design.dropout) ** ((steps[1:] + steps[:-1]) / 2)
    arms = [observed_share(hazard, competing, staying, hazard_ratio=ratio) for ratio in (1, design.hazard_ratio)]
    people = events_needed(design.hazard_ratio, power=design.power, alpha=design.alpha) / np.mean(arms, axis=0)
    # Adjusting the log-rank test takes away the variance that covariates explain in the martingale residuals.
    expected = np.append(0, np.cumsum(_hazards(enrolled, steps, np.ones(len(enrolled)))[1]))
    residuals = enrolled.reached - expected[np.minimum(np.searchsorted(steps, enrolled.time), _STEPS)]
    plain, ordinary, prognostic = _variances(residuals, enrolled.ordinary, enrolled.risk, weights)
    adjusted = _adjusted(people * ordinary / plain, people * prognostic / plain)
    return {"rate": incidence, "randomise": in_equal_arms(people), **adjusted}


def score_trial(enrolled: Candidates, weights: np.ndarray, design: TrialDesign, *, worse: int) -> Figures:
    """For slowing a score's change, by ANCOVA on the ordinary covariates. `worse` is the sign of a worsening."""
    alive = kaplan_meier(enrolled.last_seen, enrolled.died, enrolled.years, weights=weights)
    completing = alive * (1 - design.dropout) ** enrolled.years
    measured = ~np.isnan(enrolled.change)
    seen, weights = enrolled.take(measured), weights[:, measured]
    change = weights @ seen.change / weights.sum(axis=1)
    difference = design.slowing * np.maximum(worse * change, 0)
    variances = _variances(seen.change, seen.ordinary, seen.expected, weights)
    plain, ordinary, prognostic = (
        people_for_means(difference, variance, power=design.power, alpha=design.alpha) / completing
        for variance in variances
    )
    sizes = {"randomise": in_equal_arms(ordinary), "unadjusted": in_equal_arms(plain)}
    adjusted = _adjusted(ordinary, prognostic) | {"saving": 1 - variances[2] / variances[1]}
    return {"change": change, "sd": np.sqrt(variances[0]), **sizes, **adjusted}


def with_effort(figures: Figures, passing: np.ndarray, years: float, design: TrialDesign) -> Figures:
    """Add how many must be screened to find the people to randomise, and what both cost."""
    screen = np.ceil(figures["randomise"] / passing)
    cost = design.screening_cost * screen + design.yearly_cost * years * figures["randomise"]
    return figures | {"screen": screen, "cost": np.where(np.isinf(screen), np.inf, cost)}


def _hazards(people: Candidates, steps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The endpoint's incidence by the last step, then its hazard and the competing event's in each step."""
    time = np.minimum(people.time, steps[-1] + 1)  # Later times are all alike here, and fewer are quicker.
    endpoint, competing = (
        aalen_johansen(time, people.event, steps, cause=cause, weights=weights)
        for cause in (Event.ENDPOINT, Event.COMPETING)
    )
    free = np.maximum(1 - endpoint - competing, 1e-12)[..., :-1]
    return endpoint[..., -1], np.diff(endpoint) / free, np.diff(competing) / free


def _variances(
    outcome: np.ndarray, ordinary: np.ndarray, prognostic: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """With no covariates, the ordinary ones, and the prognostic score as well."""
    both = np.column_stack([ordinary, np.nan_to_num(prognostic)])
    return [residual_variance(outcome, covariates, weights) for covariates in (ordinary[:, :0], ordinary, both)]


def _adjusted(ordinary: np.ndarray, prognostic: np.ndarray) -> Figures:
    sizes = {"ordinary": in_equal_arms(ordinary), "prognostic": in_equal_arms(prognostic)}
    return sizes | {"saving": 1 - prognostic / ordinary}
