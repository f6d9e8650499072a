"""The mean of the mixed model: a smooth curve in time, and how what was known of each person shifts it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.stats.splines import restricted_cubic_spline
from forecog.trial.changes import Changes

_SPANS = (1.6, 2.6, 5.5)
"""How many times later the late visits must be than the early ones, to count as two, three and four rounds of them."""
_PEOPLE_FOR_CURVED_EFFECTS = 200
_SCHEDULES_DIFFER = 0.2
"""The SD of the logarithm of the time to the first later visit, where that is more than lateness."""
_SAME_ROUND = 0.15
"""How far apart the logarithms of two visits' times may be, for both to belong to one round."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean change from baseline: a curve in time, plus each covariate times a simpler curve.

    The covariates that a trial may adjust for come first. The rest tell the study's schedules apart.
    """

    knots: np.ndarray
    """In years, of a restricted cubic spline. The last is the unit of time."""
    has_step: bool
    """Whether the mean may leave zero at once, by practice or by regression to the mean."""
    effect_terms: int
    """How many of a step, a line and a bend make up the effect of an adjusted covariate."""
    by_schedule: np.ndarray
    """The regression of the adjusted covariates on the rest. People regress to the mean of their own phase."""
    degree: int | None = None
    """With a degree, the curve is a polynomial instead of a spline, so that it can be followed back to baseline."""

    @classmethod
    def through(
        cls, time: np.ndarray, years: float, covariates: np.ndarray, adjusted: int, *, degree: int | None = None
    ) -> Curve:
        """The richest curve that these visits support.

        Knots are few and far apart, so that no visit which only some people have gets a mean of its own.

        Parameters
        ----------
        time
            Of each visit. Where they span too little, or begin after the trial would end, a spline starts at zero.
        years
            The trial's length.
        covariates
            A row for each person who has a visit.
        adjusted
            How many of the covariates a trial may adjust for.
        degree
            That of a polynomial with a step, to use in place of the spline.
        """
        centred = covariates - covariates.mean(axis=0)
        by_schedule = np.linalg.pinv(centred[:, adjusted:]) @ centred[:, :adjusted]
        early, late = np.quantile(time, [0.1, 0.9])
        rounds = count_rounds(time)
        effect_terms = min(rounds, 3 if len(covariates) >= _PEOPLE_FOR_CURVED_EFFECTS else 2)
        if degree:
            return cls(np.array([late]), True, min(effect_terms, degree + 1), by_schedule, degree)
        if rounds >= 3 and early <= 1.1 * years:
            return cls(np.geomspace(early, late, rounds), True, effect_terms, by_schedule)
        return cls(np.linspace(0, late, 1 + min(rounds, 2)), False, effect_terms, by_schedule)

    @property
    def span(self) -> float:
        """The time of the late visits, in years."""
        return float(self.knots[-1])

    def design(self, time: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The design matrix, with a row for each visit. Its first columns are the terms of the curve itself."""
        if self.degree:
            terms = np.vander(time / self.span, self.degree + 1, increasing=True)
        else:
            spline = restricted_cubic_spline(time / self.span, self.knots / self.span)
            terms = np.column_stack([np.ones(len(time)), spline])
        adjusted, schedule = np.split(covariates, [self.by_schedule.shape[1]], axis=1)
        within_schedule = adjusted - schedule @ self.by_schedule
        effects = within_schedule[:, :, None] * terms[:, None, : self.effect_terms]
        own_terms = terms if self.has_step else terms[:, 1:]
        # A polynomial would take a bend in one schedule's course for a step in everyone's, unless that has its own.
        schedule_terms = terms[:, 1:3] if self.degree else terms[:, 1:2]
        schedule_effects = schedule[:, :, None] * schedule_terms[:, None]
        return np.hstack([own_terms, effects.reshape(len(time), -1), schedule_effects.reshape(len(time), -1)])

    def at_visits(self, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The design of someone whose covariates are all zero, and what a unit of each covariate adds to it."""
        zero_then_units = np.eye(sum(self.by_schedule.shape) + 1)[:, 1:]
        designs = np.array([self.design(visits, np.tile(person, (len(visits), 1))) for person in zero_then_units])
        return designs[0], designs[1:] - designs[0]


def count_rounds(time: np.ndarray) -> int:
    """How many rounds of visits the span of these times amounts to, from one to four."""
    early, late = np.quantile(time, [0.1, 0.9])
    return 1 + int(np.searchsorted(_SPANS, late / early))


def count_times(time: np.ndarray) -> int:
    """At how many clearly different times a fair share of the visits fell. A polynomial can have no more terms."""
    count, previous = 0, -np.inf
    for each in np.log(np.quantile(time, np.linspace(0.05, 0.95, 19), method="nearest")):
        if each - previous > _SAME_ROUND:
            count, previous = count + 1, each
    return count


def schedule_covariates(seen: Changes) -> np.ndarray:
    """Candidates by two covariates that tell schedules of visits apart, or NaN where that cannot be told.

    They are the log of the time to the first later visit, and whether follow-up went on beyond the usual last visit.

    A part of a study that declines faster and has its own visits would otherwise be taken for the course at those
    visits. Only what the study planned may be used, since how long people chose to stay depends on their scores.
    """
    followed, firsts, counts = np.unique(seen.person, return_index=True, return_counts=True)
    signs = np.full((len(seen.baseline), 2), np.nan)
    if np.median(counts) < 2:
        return signs
    first, last = np.log(seen.time[firsts]), np.log(seen.time[firsts + counts - 1])
    if first.std() > _SCHEDULES_DIFFER:
        signs[followed, 0] = first

    # Where most people end at one visit and few left before it, that was the plan, and the rest had another.
    beyond = last - np.median(last)
    left, ended = beyond < -_SAME_ROUND, np.abs(beyond) <= _SAME_ROUND
    if ended.mean() >= max(0.5, 3 * left.mean()) and np.mean(~left & ~ended) >= 0.05:
        signs[followed[~left], 1] = ~ended[~left]
    return signs
