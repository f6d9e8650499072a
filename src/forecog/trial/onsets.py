"""When the endpoint began in each candidate, as far as the cohort's visits and an illness-death model can tell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from forecog import stats
from forecog.tasks import Event
from forecog.trial.candidates import Candidates, independent_columns
from forecog.trial.changes import Changes
from forecog.trial.formulas import Arm
from forecog.trial.resampling import Resamples

# Precisions of the priors on log hazard ratios, in events' worth of evidence.
_RIDGE, _TIME_VARYING_RIDGE, _DECLINE_RIDGE = 1.0, 10.0, 4.0
_MOST_SD = 3.0
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Onsets:
    """Each candidate's chance of the endpoint by each of the trial's visits, given all that was seen of them.

    Arrays are candidates by visits. Where the cohort's own visits settle the matter, a chance is 0 or 1.
    """

    visits: np.ndarray
    begun: np.ndarray
    """The chance that the endpoint had begun by then."""
    died_first: np.ndarray
    """The chance that they had died without it."""
    survival: np.ndarray
    """The chance of living to the visit, had it begun since the one before."""
    found: np.ndarray
    """Whom the cohort ever found with it."""
    fit: stats.IllnessDeathFit
    shifts: np.ndarray
    """Resamples by the fit's parameters: how far each resample moves them."""

    @classmethod
    def of(cls, people: Candidates, resamples: Resamples) -> Onsets:
        """Fit an illness-death model to `people`, and give each of them its posterior chances."""
        everyone, visits = np.arange(len(people)), people.visits
        edges = stats.time_grid(max(people.observed.alive_until.max(), people.years))
        problem = stats.PenalisedLikelihood(people.observed, _design(people), _RIDGE, _TIME_VARYING_RIDGE, edges=edges)
        fit = stats.IllnessDeathFit(problem)
        hazards = fit.model.hazards(fit.design)
        if people.decline is not None and len(people.decline.time):
            decline = _latest_decline(people, people.decline, edges)
            hazards = _given_decline(decline, hazards, problem.likelihood.expect(hazards))
        begun, died_first = stats.posterior_risks(problem.observed, hazards, edges, visits)

        gaps = np.diff(visits, prepend=0)
        mortality = hazards.death_after[:, np.searchsorted(edges, visits - gaps / 2) - 1]
        shifts = resamples.shifts(fit.influence(), everyone)
        survival = np.exp(-mortality * gaps / 2)
        return cls(visits, begun.astype(float), died_first.astype(float), survival, people.observed.found, fit, shifts)

    def events(self, passes: np.ndarray) -> int:
        """How many of those who pass were found with an endpoint that began within the trial's length."""
        return round(self.begun[passes & self.found, -1].sum())

    @property
    def events_estimated(self) -> bool:
        """Whether anyone's onset is only known to lie between a visit before the trial's end and one well after it."""
        chances = self.begun[self.found, -1]
        return bool(np.minimum(chances, 1 - chances).max(initial=0) > 0.01)

    def incidence(self, rows: np.ndarray, resamples: Resamples, cause: Event = Event.ENDPOINT) -> np.ndarray:
        """Resamples by visits: the share of these candidates in whom `cause` had come first."""
        chances = self.begun if cause == Event.ENDPOINT else self.died_first
        fit, design = self.fit, self.fit.design[rows]
        gradients = np.array([fit.by_parameter(fit.posterior_slopes(at, cause, rows), design) for at in self.visits])
        from_refitting = self.shifts @ gradients.T / len(rows)
        return (resamples.means(chances[rows], rows) + from_refitting).clip(0, 1)

    def control_arm(self, rows: np.ndarray, resamples: Resamples, retention: np.ndarray) -> tuple[np.ndarray, Arm]:
        """The endpoint's incidence by each visit among these candidates, and a control arm made of them."""
        begun = self.incidence(rows, resamples, Event.ENDPOINT)
        died_first = self.incidence(rows, resamples, Event.COMPETING)
        onsets, deaths = (_increments(each).clip(min=_TINY) for each in (begun, died_first))
        free_before = np.maximum(1 - begun - died_first, _TINY) + onsets + deaths
        stays_free = 1 - (onsets + deaths) / free_before

        # Within a gap the two hazards are taken as proportional, so each has its share of the total.
        no_onset = stays_free ** (onsets / (onsets + deaths))
        no_death = stays_free / no_onset

        survival = np.average(self.survival[rows], axis=0, weights=_increments(self.begun[rows]) + _TINY)
        found = onsets / free_before * survival
        alive_ill = np.minimum(found / (1 - no_onset), 1)
        return begun, Arm(onset=1 - no_onset, alive_free=no_death, alive_ill=alive_ill, retention=retention)

    def residuals(self, rows: np.ndarray, retention: np.ndarray) -> np.ndarray:
        """The martingale residual that each of these candidates would be expected to have in the trial.

        It is the sum over visits of ``onset - hazard * at_risk``, weighted by the chance of being there to be seen.
        """
        onsets = _increments(self.begun[rows])
        at_risk = 1 - self.begun[rows] - self.died_first[rows] + onsets
        hazard = onsets.sum(axis=0) / np.maximum(at_risk.sum(axis=0), _TINY)
        by_visit = onsets - hazard * at_risk
        return (self.survival[rows] * by_visit) @ retention


def _increments(cumulative: np.ndarray) -> np.ndarray:
    return np.diff(cumulative, axis=-1, prepend=0)


def _design(people: Candidates) -> np.ndarray:
    """The covariates of the illness-death model.

    The forecast enters as a linear spline with free coefficients. So it helps to rank people, but the event rates come
    from what was seen of them, even if the forecast is badly calibrated.
    """
    columns = [people.ordinary, people.phases]
    if people.risk is not None:
        cumulative_hazard = -np.log1p(-people.risk.clip(1e-5, 1 - 1e-5))
        log_hazard = np.log(cumulative_hazard)[:, None]
        knots = np.quantile(log_hazard, [0.4, 0.8])
        columns += [log_hazard, np.maximum(log_hazard, knots)]
    standard, _ = independent_columns(np.hstack(columns), np.arange(len(people)))
    standard = standard.clip(-_MOST_SD, _MOST_SD)
    return standard - standard.mean(axis=0)


def _latest_decline(people: Candidates, changes: Changes, edges: np.ndarray) -> np.ndarray:
    """Candidates by intervals: how much more their score had changed than expected, when last seen free by then."""
    changes = changes.take(changes.time <= people.observed.free_until[changes.person] + _TINY)
    latest = np.zeros((len(people), len(edges) - 1))
    if len(changes.time) <= len(edges):
        return latest

    known = np.column_stack([np.ones(len(people)), changes.baseline, people.risk_or_zero])[changes.person]
    design = np.hstack([known, known * changes.time[:, None]])
    residual = changes.change - design @ np.linalg.lstsq(design, changes.change)[0]

    # The variance of a change grows with time, about as 1 + years.
    scaled = residual / np.sqrt(1 + changes.time)
    z_score = (scaled / (scaled.std() + _TINY)).clip(-_MOST_SD, _MOST_SD)

    for interval, middle in enumerate(stats.midpoints(edges)):
        earlier = np.flatnonzero(changes.time < middle)
        lasts = earlier[np.diff(changes.person[earlier], append=-1) != 0]
        latest[changes.person[lasts], interval] = z_score[lasts]
    return latest


def _given_decline(decline: np.ndarray, hazards: stats.Hazards, seen: stats.Expected) -> stats.Hazards:
    """The hazards, with onset following each person's `decline` so far, by a Cox model within each interval.

    Otherwise people who leave the study because they are declining would count as no worse than at baseline. Each
    hazard is multiplied by ``exp(effect * decline)``, and rescaled so that each interval expects as many onsets as
    before.
    """
    expected, events = hazards.onset * seen.exposure + _TINY, seen.onsets.sum(axis=0)

    def log_likelihood(effect: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        weights = expected * np.exp(effect * decline)
        centred = decline - np.average(decline, axis=0, weights=weights)
        value = np.sum(seen.onsets * effect * decline) - events @ np.log(weights.sum(axis=0))
        information = events @ np.average(centred**2, axis=0, weights=weights)
        return value, np.atleast_1d(np.sum(seen.onsets * centred)), lambda: np.atleast_2d(information)

    penalty = np.array([[_DECLINE_RIDGE]])
    effect = stats.maximise(log_likelihood, np.zeros(1), penalty, what="The effect of decline on onset").parameters
    ratios = np.exp(effect * decline)
    ratios /= np.average(ratios, axis=0, weights=expected)
    return hazards._replace(onset=(hazards.onset * ratios).astype(hazards.onset.dtype))
