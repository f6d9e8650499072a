"""The size of a trial that enrols those who pass. Each figure has a value in each resample."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from forecog.stats import Observed
from forecog.trial.candidates import Candidates, independent_columns
from forecog.trial.course import Course
from forecog.trial.design import Analysis, TrialDesign
from forecog.trial.formulas import Arm, Comparison, compare_events, compare_scores
from forecog.trial.onsets import Onsets
from forecog.trial.resampling import JITTER, Resamples

Figures = dict[str, np.ndarray]

_STRONGEST_RATIO = 0.01
_BISECTIONS = 16
_MOST_EXPLAINED = 0.9


class Sized(NamedTuple):
    """One kind of trial, at one cut-off."""

    figures: Figures
    """By name, with an entry for each resample."""
    by_visit: Figures
    """Of the control arm, as resamples by visits."""


def event_trial(
    people: Candidates, onsets: Onsets, passes: np.ndarray, design: TrialDesign, resamples: Resamples
) -> Sized:
    """Size a trial that delays the endpoint in the candidates in the mask `passes`, by the log-rank test."""
    rows, retention = np.flatnonzero(passes), (1 - design.dropout) ** people.visits
    incidence, control = onsets.control_arm(rows, resamples, retention)
    plain = compare_events(control, design.hazard_ratio, design)
    found, free = control.shares_seen()
    found_treated, _ = control.treated(design.hazard_ratio).shares_seen()
    events = np.dot(design.shares, [found.sum(axis=-1), found_treated.sum(axis=-1)])

    # Adjustment takes away the variance that covariates explain in the martingale residuals. That is a share which
    # falls with the event rate, and so is less in both arms than among controls.
    residual_variance = np.sum(found * free / (found + free), axis=-1)
    variance = residual_variance * found.sum(axis=-1) / events
    explained = _explained(onsets.residuals(rows, retention), people, rows, resamples)
    r_squared = [np.minimum(part / variance, _MOST_EXPLAINED) for part in explained]
    ordinary, prognostic = (replace(plain, variance=plain.variance * (1 - each)) for each in r_squared)

    figures = {"rate": incidence[:, -1], "randomise": plain.people(design), **_adjusted(ordinary, prognostic, design)}
    figures["needed"] = np.round(events * figures["randomise"])
    if design.size:
        figures |= {"power": plain.power(design.size, design), "detectable": _detectable(control, design.size, design)}
    return Sized(figures, {"rate": incidence, "found": np.cumsum(found, axis=-1)})


def score_trial(
    people: Candidates, course: Course, passes: np.ndarray, design: TrialDesign, resamples: Resamples
) -> Sized:
    """Size a trial that slows a score's decline, by the design's analysis with the ordinary covariates.

    `course` is that of the candidates in the mask `passes`.
    """
    assert people.changes is not None
    worsening = people.changes.worse * course.decline
    alive = _survival(people.observed, np.flatnonzero(passes), people.visits, resamples)
    attending = alive * (1 - design.dropout) ** people.visits

    def compared(adjustment: str, analysis: Analysis = design.analysis) -> Comparison:
        return compare_scores(
            worsening,
            course.covariances[adjustment],
            attending,
            people.visits,
            design.model_copy(update={"analysis": analysis}),
            covariates=course.covariates[adjustment],
        )

    ordinary, covariance = compared("ordinary"), course.covariances["ordinary"]
    sd, residual_sd = (np.sqrt(each.diagonal(0, 1, 2)) for each in (course.covariances["unadjusted"], covariance))

    means = {"change": course.mean, "practice": course.practice, "decline": course.decline}
    figures = {name: mean[:, -1] for name, mean in means.items()}
    figures |= {"sd": sd[:, -1], "randomise": ordinary.people(design)}
    figures["unadjusted"] = compared("unadjusted").people(design)
    figures |= _adjusted(ordinary, compared("prognostic"), design)
    figures |= {analysis: compared("ordinary", analysis).people(design) for analysis in get_args(Analysis)}
    if design.size:
        figures["power"] = ordinary.power(design.size, design)
        figures["detectable"] = design.slowing * ordinary.detectable_multiple(design.size, design)

    with_last_visit = covariance[:, -1] / (residual_sd * residual_sd[:, -1:])
    by_visit = {**means, "sd": sd, "residual_sd": residual_sd, "attending": attending, "correlation": with_last_visit}
    return Sized(figures, by_visit)


def with_effort(figures: Figures, passing: np.ndarray, years: float, design: TrialDesign) -> Figures:
    """Add how many must be screened to find the people to randomise, and what both cost."""
    screen = np.ceil(figures["randomise"] / passing - 1e-9)
    cost = design.screening_cost * screen + design.yearly_cost * years * figures["randomise"]
    return figures | {"screen": screen, "cost": np.where(np.isinf(screen), np.inf, cost)}


def _adjusted(ordinary: Comparison, prognostic: Comparison, design: TrialDesign) -> Figures:
    """The sizes with ordinary adjustment and with the prognostic score too, and the share that the score saves."""
    sizes = {"ordinary": ordinary.people(design), "prognostic": prognostic.people(design)}
    gain = np.divide(ordinary.effect, prognostic.effect, out=np.ones(len(ordinary.effect)), where=prognostic.effect > 0)
    return sizes | {"saving": 1 - prognostic.variance / ordinary.variance * gain**2}


def _explained(outcome: np.ndarray, people: Candidates, rows: np.ndarray, resamples: Resamples) -> list[np.ndarray]:
    """The variance of `outcome` that the ordinary covariates explain beyond chance, and then the risk as well.

    With the outcome last in the covariance matrix, the squares in the last row of its Cholesky factor are what each
    covariate explains after the earlier ones, and then the residual variance. By chance alone, each covariate would
    explain that residual over its degrees of freedom.
    """
    covariates, kept = independent_columns(np.column_stack([people.ordinary, people.risk_or_zero]), rows)
    _, covariance = resamples.moments(np.column_stack([covariates[rows], outcome]), rows)
    factor = np.linalg.cholesky(covariance + JITTER * np.eye(covariance.shape[-1]))
    parts = factor[:, -1] ** 2

    degrees_of_freedom = max(len(rows) - kept.sum() - 1, 1)
    by_chance = parts[:, -1] / degrees_of_freedom
    return [parts[:, :count].sum(axis=1) - count * by_chance for count in (kept[:-1].sum(), kept.sum())]


def _detectable(control: Arm, people: int, design: TrialDesign) -> np.ndarray:
    """The hazard ratio nearest to 1 for which so many people give the design's power, or 0 if there is none."""
    strong, weak = np.full(len(control.onset), _STRONGEST_RATIO), np.ones(len(control.onset))
    for _ in range(_BISECTIONS):
        middle = (strong + weak) / 2
        enough = compare_events(control, middle, design).detectable_multiple(people, design) <= 1
        strong, weak = np.where(enough, middle, strong), np.where(enough, weak, middle)
    return np.where(strong > _STRONGEST_RATIO, strong, 0.0)


def _survival(observed: Observed, rows: np.ndarray, visits: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Resamples by visits: the share who are alive, by a life table."""
    until, gaps = observed.alive_until[rows, None], np.diff(visits, prepend=0)
    share_of_gap_followed = ((until - visits) / gaps + 1).clip(0, 1)
    dies = observed.died[rows, None] & (share_of_gap_followed > 0) & (until <= visits)
    deaths = resamples.totals(dies, rows)
    at_risk = resamples.totals(np.maximum(share_of_gap_followed, dies), rows)
    mortality = deaths / np.maximum(at_risk, 1)
    return np.cumprod(1 - mortality, axis=-1).clip(min=1e-3)
