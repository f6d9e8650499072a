"""Estimating how a model's risks should be corrected for a cohort."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog import stats
from forecog.model.risk_correction import HazardCorrection, RiskCorrection
from forecog.model.risk_curves import LEVEL_YEARS, RiskCurves, floored
from forecog.tasks import Examples
from forecog.tasks.selection import MIN_EVENTS

_USUAL_SIZE = np.array([1.5, 1.5, 1.0, 0.5])
"""The prior standard deviations of the level, the trend, the spread and the history, at a site that needs them."""
_CHANCES = (0.003, 0.001, 0.0, 0.0, 0.996)
"""The prior chances that a site needs none of them, only the first, and so on. Few sites are just like another, and
those that differ do so in every way. The prior is wide, so a site that shows no difference still gets no change."""
_WEAK_PRECISIONS = (0.02, 0.1, 0.1, 0.1)
_TERMS = len(_USUAL_SIZE)


@dataclass(frozen=True, eq=False)
class LocalEvidence:
    """What a cohort says of a model's risks. One fit gives the correction from all its people, or from any of them."""

    unchanged: RiskCorrection
    estimate: np.ndarray
    """The terms of each cause in turn, before any shrinking."""
    influence: np.ndarray
    """People by terms: how far each person moved the estimate."""
    had_event: np.ndarray
    """Causes by people."""

    @classmethod
    def of(
        cls, curves: RiskCurves, examples: Examples, *, redated: bool = False, history: bool = True
    ) -> LocalEvidence:
        """Fit an illness-death model to `examples`, with the hazards of `curves` as offsets.

        Parameters
        ----------
        curves
            The model's risks for these examples.
        examples
            The local people.
        redated
            Whether its risks are of diagnosis, and are to become risks of onset.
        history
            Whether the correction may differ between first and later visits.
        """
        rows = np.flatnonzero(examples.at_risk & curves.given)
        observed, edges, person = examples.observed.take(rows), examples.time_grid, examples.person[rows]
        last_horizon = float(curves.times[-1])
        level_years = min(LEVEL_YEARS, last_horizon)
        years = round(min(float(np.quantile(observed.alive_until, 0.95)), last_horizon), 1)
        levels = np.log(curves.rates(rows, np.array([0, level_years]))[..., 0] + 1e-12)
        offsets = np.log(floored(curves.rates(rows, edges)))
        if redated:
            offsets = np.broadcast_to(levels[..., None], offsets.shape)
        # What happens after the model's last horizon still tells when an onset fell, but must not move the correction.
        beyond = (stats.midpoints(edges) > last_horizon).astype(float)
        times = _times_as_applied(edges, curves.times)

        years_followed = examples.landmarks.years_followed[rows] * history
        events = observed.found, observed.died & ~observed.found
        deaths_unforecast = observed.died.any() and not curves.has_deaths
        if deaths_unforecast:
            crude_rate = (events[1].sum() + 0.5) / observed.alive_until.sum()
            offsets, levels = np.array([offsets[0], np.full_like(offsets[0], np.log(crude_rate))]), levels[[0, 0]]
        unchanged, log_rates = [], []
        for happened, offset, level in zip(events, offsets, levels, strict=True):
            centre = round(float(level[happened].mean() if happened.any() else level.mean()), 2)
            unchanged.append(HazardCorrection(0.0, 0.0, 0.0, 0.0, years, centre, _rounded(np.zeros((_TERMS, _TERMS)))))
            values = *unchanged[-1].terms(times, level, years_followed), beyond
            terms = list(zip(values, (*_WEAK_PRECISIONS, _WEAK_PRECISIONS[0]), strict=True))
            log_rates.append(stats.LogRate.of(offset, terms))

        transitions = stats.Transitions.of(log_rates[0], log_rates[1] if observed.died.any() else None)
        # What follows a person's third landmark has followed their first two as well, so it counts for a third.
        weights = 1 / (1 + np.arange(len(rows)) - np.searchsorted(person, person))
        problem = stats.Recalibration.of(observed, edges, transitions, person, weights)
        if deaths_unforecast:
            problem = _of_subdistribution(problem, edges)
        coefficients = problem.fit()
        scores, information = problem.scores(coefficients), problem.information(coefficients)
        influence = stats.influence(information, scores, person, examples.people)

        causes = 2 if curves.has_deaths and observed.died.any() else 1
        kept = np.concatenate([own.start + np.arange(_TERMS) for own in transitions.slices[:causes]])
        had_event = np.array([np.bincount(person, happened, examples.people) > 0 for happened in events[:causes]])
        correction = RiskCorrection(unchanged[0], unchanged[1], level_years, redated)
        return cls(correction, coefficients[kept], influence[:, kept], had_event)

    def correction(self, people: np.ndarray | None = None) -> RiskCorrection:
        """The correction that some `people` support, given as a mask. By default they are everyone.

        Leaving people out takes their influence away, which is one Newton step from the fit to everyone.
        """
        people = np.ones(len(self.influence), dtype=bool) if people is None else people
        influence = self.influence[people] / people.mean()
        estimate = self.estimate - self.influence[~people].sum(axis=0) / people.mean()
        chances = (0.0, *_CHANCES[1:]) if self.unchanged.redated else _CHANCES

        causes = [self.unchanged.endpoint, self.unchanged.competing]
        for place, had_event in enumerate(self.had_event):
            # Where hardly anyone is known to have died, deaths were probably not looked for.
            if had_event[people].sum() >= MIN_EVENTS:
                own = slice(place * _TERMS, (place + 1) * _TERMS)
                covariance = influence[:, own].T @ influence[:, own]
                # A term that hardly varies was not estimated, however steady its estimate.
                covariance += np.diag(np.where(np.diag(covariance) < 1e-6, 1.0, 0.0))
                mean, covariance = stats.spike_and_slab(estimate[own], covariance, _USUAL_SIZE, chances)
                terms = dict(zip(("level", "trend", "spread", "history"), mean.round(4).tolist(), strict=True))
                causes[place] = replace(causes[place], **terms, covariance=_rounded(covariance))
        redated = self.unchanged.redated and not causes[0].changes_nothing
        return replace(self.unchanged, endpoint=causes[0], competing=causes[1], redated=redated)


def _of_subdistribution(problem: stats.Recalibration, edges: np.ndarray) -> stats.Recalibration:
    """The same `problem`, for a model that allows for death without forecasting it, as Fine and Gray's does.

    The hazard that such a model's risk `F` implies counts the dead as still at risk. Among the living it is higher by
    `(1 - F) / S`, where `S` is the chance of being alive and free. A first fit gives that factor.
    """
    transitions = problem.transitions
    risk, death = stats.risks_at(transitions.hazards(problem.fit()), edges, stats.midpoints(edges))
    log_factor = np.log((1 - risk).clip(min=1e-3) / (1 - risk - death).clip(min=1e-3))
    onset = transitions.onset._replace(offset=(transitions.onset.offset + log_factor).astype(np.float32))
    return replace(problem, transitions=transitions._replace(onset=onset))


def _times_as_applied(edges: np.ndarray, own_edges: np.ndarray) -> np.ndarray:
    """The midpoint of each interval, or that of the model's own interval around it, if that is wider.

    A model with few horizons gets one correction between each two, so that is how the correction must be fitted.
    """
    around = (np.searchsorted(own_edges, stats.midpoints(edges)) - 1).clip(max=len(own_edges) - 2)
    is_wider = np.diff(own_edges)[around] > np.diff(edges)
    return np.where(is_wider, stats.midpoints(own_edges)[around], stats.midpoints(edges))


def _rounded(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.round(8).tolist()))
