"""The control arm's mean course and covariance at the trial's visits, from a cohort that had other visits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from forecog.trial.candidates import Candidates, independent_columns
from forecog.trial.changes import Changes
from forecog.trial.curve import Curve, calendar_signs
from forecog.trial.mixed_model import Structure, fit_mixed_model
from forecog.trial.resampling import JITTER, Resamples

_REACH = 2.2
"""Visits count up to twice the trial's length, with some lateness. Later ones distort the variance at its end."""
_MOST_VISITS = 12
_FEWEST_REPEATED = 10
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
    covariates, (ordinary, prognostic) = _covariates(people, seen, followed)
    curve = Curve.through(seen.time, people.years, covariates[followed], prognostic)

    design = curve.design(seen.time, covariates[seen.person])
    noise = np.var(seen.change - design @ np.linalg.lstsq(design, seen.change)[0]) + 1e-9 * np.var(seen.change)
    structure = _structure(curve.knots[-1], noise, repeated=repeated)
    model = fit_mixed_model(seen.person, seen.time, seen.change, design, structure)
    coefficients = model.coefficients + resamples.shifts(model.coefficient_influence, model.people)
    weights = model.weights + resamples.shifts(model.weight_influence, model.people)

    at_centre, loadings = curve.at_visits(people.visits)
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


def _covariates(people: Candidates, seen: Changes, followed: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The ordinary covariates, the prognostic score, and what tells calendars apart; and where the first two end."""
    groups = [people.ordinary, people.expected[:, None], people.phases, calendar_signs(seen)]
    columns, kept = independent_columns(np.hstack(groups), followed)
    ordinary = people.ordinary.shape[1]
    return columns, (int(kept[:ordinary].sum()), int(kept[: ordinary + 1].sum()))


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
