"""The control arm's mean course and covariance at the trial's visits, from a cohort that had other visits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from forecog.trial.candidates import Candidates, independent_columns
from forecog.trial.changes import Changes
from forecog.trial.mixed_model import Structure, fit_mixed_model
from forecog.trial.resampling import JITTER, Resamples

_REACH = 2.2
"""Visits count up to twice the trial's length, with some lateness. Later ones distort the variance at its end."""
_MOST_VISITS = 12
_FEWEST_REPEATED = 10
_PEOPLE_FOR_CURVED_EFFECTS = 200
_SPANS = (1.6, 2.6, 5.5)
"""How many times later the late visits must be than the early ones, to count as two, three and four rounds of them."""
_CALENDARS_DIFFER = 0.2
"""The SD of the logarithm of the time to the first later visit, where that is more than lateness."""
_LEAST_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class Course:
    """Of the change from baseline. Arrays are resamples by visits, and covariances by visits again."""

    mean: np.ndarray
    covariances: dict[str, np.ndarray]
    """What is left when `unadjusted`, with `ordinary` adjustment, and with the `prognostic` score as well."""
    covariates: dict[str, int]
    """How many columns each of those adjusts for."""


def informative_visits(changes: Changes, years: float) -> Changes:
    """The visits that the mixed model is given: those within reach, or up to most people's second if that is later.

    They are thinned evenly where someone has very many.
    """
    second_visits = changes.time[_turns(changes.person) == 1]
    reach = max(_REACH * years, np.quantile(second_visits, 0.9) if len(second_visits) else np.inf)
    changes = changes.take(changes.time <= reach)
    counts = np.bincount(changes.person)[changes.person]
    stride = np.ceil(counts / _MOST_VISITS)
    return changes.take((counts - 1 - _turns(changes.person)) % stride == 0)


def fit_course(people: Candidates, changes: Changes, passes: np.ndarray, resamples: Resamples) -> Course:
    """The course of those who pass, by a mixed model of their changes given what was known at baseline.

    Its mean is averaged over everyone who passes, however long they were followed.
    """
    enrolled = np.flatnonzero(passes & ~np.isnan(changes.baseline))
    seen = changes.take(passes[changes.person])
    followed, counts = np.unique(seen.person, return_counts=True)
    repeated = len(followed[counts > 1]) >= _FEWEST_REPEATED
    covariates, (ordinary, prognostic) = _covariates(people, seen, followed, spaced=bool(np.median(counts) > 1))
    curve = _Curve.through(seen.time, people.years, followed=len(followed), adjusted=prognostic)

    design = curve.design(seen.time, covariates[seen.person])
    noise = np.var(seen.change - design @ np.linalg.lstsq(design, seen.change)[0]) + 1e-9 * np.var(seen.change)
    structure = _structure(curve.knots[-1], noise, repeated=repeated)
    model = fit_mixed_model(seen.person, seen.time, seen.change, design, structure)
    coefficients = model.coefficients + resamples.shifts(model.coefficient_influence, model.people)
    weights = model.weights + resamples.shifts(model.weight_influence, model.people)

    at_centre, loadings = curve.at_visits(people.visits, covariates.shape[1])
    effects = np.einsum("cvp,rp->rcv", loadings, coefficients)
    centre, spread = resamples.moments(covariates[enrolled], enrolled)
    mean = coefficients @ at_centre.T + np.einsum("rc,rcv->rv", centre, effects)

    # Each covariate in turn explains a part of the covariance. An analysis that leaves it out keeps that part.
    factor = np.linalg.cholesky(spread + JITTER * np.eye(spread.shape[-1]))
    parts = factor.mT @ effects
    part_loadings = np.einsum("cd,cvp->dvp", factor[0], loadings)
    by_chance = part_loadings @ model.coefficient_covariance @ part_loadings.mT
    residual = np.tensordot(weights, structure.kernels(people.visits[None])[0], axes=1)
    floor = max(model.weights[0] / 4, _LEAST_NOISE * residual[0, 0, 0], 1e-4 * noise)
    adjusted = {"unadjusted": 0, "ordinary": ordinary, "prognostic": prognostic}
    covariances = {
        name: _definite(residual + parts[:, count:].mT @ parts[:, count:] - by_chance[count:].sum(axis=0), floor)
        for name, count in adjusted.items()
    }
    return Course(mean, covariances, adjusted)


def _covariates(
    people: Candidates, seen: Changes, followed: np.ndarray, *, spaced: bool
) -> tuple[np.ndarray, tuple[int, int]]:
    """The ordinary covariates, the prognostic score, and then what tells calendars apart; and where the first two end.

    A study phase that declines faster and has its own visits would otherwise be taken for the course at those visits.
    """
    first_visit = np.full((len(people), 1), np.nan)
    first_visit[followed, 0] = np.log(seen.time[_turns(seen.person) == 0])
    differ = spaced and np.nanstd(first_visit) > _CALENDARS_DIFFER
    groups = [people.ordinary, people.expected[:, None], people.phases, first_visit[:, : int(differ)]]
    columns, kept = independent_columns(np.hstack(groups), followed)
    ordinary = people.ordinary.shape[1]
    return columns, (int(kept[:ordinary].sum()), int(kept[: ordinary + 1].sum()))


@dataclass(frozen=True, eq=False)
class _Curve:
    """The mean change: a natural cubic spline in time, plus each covariate times a simpler curve."""

    knots: np.ndarray
    jumps: bool
    """Whether the mean may step away from zero at once, by practice or by regression to the mean."""
    effect_shapes: int
    """How many of a step, a line and a bend make up the effect of an adjusted covariate."""
    adjusted: int
    """How many covariates those are. The effects of the rest are lines."""

    @classmethod
    def through(cls, time: np.ndarray, years: float, *, followed: int, adjusted: int) -> _Curve:
        """Knots are few and far apart, so that no visit which only some people have gets a mean of its own.

        Where visits span too little time, or begin after the trial would end, the curve is tied to zero at baseline.
        """
        early, late = np.quantile(time, [0.1, 0.9])
        rounds = 1 + int(np.searchsorted(_SPANS, late / early))
        shapes = min(rounds, 3 if followed >= _PEOPLE_FOR_CURVED_EFFECTS else 2)
        if rounds >= 3 and early <= 1.1 * years:
            return cls(np.geomspace(early, late, rounds), True, shapes, adjusted)
        return cls(np.linspace(0, late, 1 + min(rounds, 2)), False, shapes, adjusted)

    def design(self, time: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        shapes = _natural_spline(time / self.knots[-1], self.knots / self.knots[-1])
        shapes = np.insert(shapes, 0, 1, axis=1)
        adjusted = covariates[:, : self.adjusted, None] * shapes[:, None, : self.effect_shapes]
        others = covariates[:, self.adjusted :] * shapes[:, 1:2]
        return np.hstack([shapes[:, int(not self.jumps) :], adjusted.reshape(len(time), -1), others])

    def at_visits(self, visits: np.ndarray, covariates: int) -> tuple[np.ndarray, np.ndarray]:
        """The design of someone whose covariates are all zero, and what a unit of each covariate adds to it."""
        units = np.eye(covariates + 1)[:, 1:]
        designs = np.array([self.design(visits, np.tile(unit, (len(visits), 1))) for unit in units])
        return designs[0], designs[1:] - designs[0]


def _natural_spline(time: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A line and then bends, all zero at time zero and straight beyond the last knot."""
    cubes = np.maximum(time[:, None] - knots, 0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([time, differences[:, :-1] - differences[:, -1:]])


def _structure(span: float, variance: float, *, repeated: bool) -> Structure:
    """Noise, and where people have several visits, their own level and slope. The data may call for more."""
    kernel = np.arange(8)
    usual = kernel < (3 if repeated else 1)
    kernels = partial(_kernels, span=span)
    return Structure(kernels, variance * usual / usual.sum(), signed=kernel >= 6, optional=~usual)


def _kernels(time: np.ndarray, span: float) -> np.ndarray:
    one, other = time[:, :, None] / span, time[:, None, :] / span
    noise, slope = np.eye(time.shape[1]), one * other
    level, acceleration, random_walk, growing_noise = 1.0, slope**2, np.minimum(one, other), noise * one
    level_by_slope, slope_by_acceleration = one + other, slope * (one + other)
    kernels = noise, level, slope, acceleration, random_walk, growing_noise, level_by_slope, slope_by_acceleration
    return np.stack(np.broadcast_arrays(*kernels), axis=1)


def _definite(covariances: np.ndarray, floor: float) -> np.ndarray:
    """Carried to other visits, or to a resample, a fitted covariance may claim less noise than any visit has."""
    sizes, axes = np.linalg.eigh(covariances)
    return (axes * np.maximum(sizes, floor)[..., None, :]) @ axes.mT


def _turns(person: np.ndarray) -> np.ndarray:
    """How many of the same person's visits come before each."""
    return np.arange(len(person)) - np.searchsorted(person, person)
