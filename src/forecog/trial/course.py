"""The control arm's mean course and covariance at the trial's visits, from a cohort that had other visits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from forecog.trial.candidates import Candidates, independent_columns
from forecog.trial.changes import Changes
from forecog.trial.curve import Curve, count_rounds, count_times, schedule_covariates
from forecog.trial.mixed_model import MixedModel, Structure, fit_mixed_model, generalised_least_squares
from forecog.trial.resampling import JITTER, Resamples

_REACH = 2.2
"""Visits count up to twice the trial's length, with some lateness. Later ones distort the variance at its end."""
_MOST_VISITS = 12
_FEWEST_REPEATED = 10
_LEAST_NOISE = 0.01
_TESTS = ("cognitive", "other")
"""The modalities that a person can get better at by practice."""
_CLEAR_GAIN = 3.5
"""In standard errors. A gain that is not there would make the trial too small."""
_CLEAR_BEND = {2: 2.0, 3: 2.5}
"""In standard errors, for a square and a cube. A cube makes the step much less certain, so it needs more evidence."""
_KERNELS = (
    *("noise", "level", "slope"),
    *("acceleration", "random walk", "growing noise"),
    *("level by slope", "slope by acceleration"),
)


@dataclass(frozen=True, eq=False)
class Course:
    """The change from baseline. Arrays are resamples by visits, and covariances by visits again."""

    mean: np.ndarray
    practice: np.ndarray
    """The part of the mean that is there from the second sitting on, or zero if the cohort shows no practice."""
    covariances: dict[str, np.ndarray]
    """What is left when `unadjusted`, with `ordinary` adjustment, and with the `prognostic` score as well."""
    covariates: dict[str, int]
    """How many columns each of those adjusts for."""

    @property
    def decline(self) -> np.ndarray:
        """The part of the mean that a treatment could slow."""
        return self.mean - self.practice


class CourseModel:
    """A mixed model of a score's changes, whose form is chosen once, from everyone.

    Each cut-off then fits that same form to those who pass. If each chose its own, a few people more or fewer could
    switch a term on or off, and the sizes would jump from one row to the next.

    Parameters
    ----------
    people
        Everyone who could be screened.
    changes
        Their `informative_visits`.
    """

    def __init__(self, people: Candidates, changes: Changes) -> None:
        self._people, self._changes = people, changes
        everyone = _Sample.of(people, changes, np.ones(len(people), dtype=bool))
        self._everyone = everyone.fit()
        self._degree = _degree_with_practice(everyone, self._everyone) if changes.score.modality in _TESTS else None
        if self._degree:
            self._everyone = everyone.fit(degree=self._degree)

    @property
    def has_practice(self) -> bool:
        """Whether people clearly gain from having sat the test before."""
        return self._degree is not None

    def course(self, passes: np.ndarray, resamples: Resamples) -> Course:
        """The course of those who pass, averaged over all of them, however long they were followed.

        Parameters
        ----------
        passes
            A mask over the candidates.
        resamples
            Those of the plan.
        """
        fit = self._everyone
        if not passes.all():
            sample = _Sample.of(self._people, self._changes, passes)
            fit = sample.fit(degree=self._degree, kernels=tuple(compress(_KERNELS, fit.model.selected)))
        model, visits = fit.model, self._people.visits
        enrolled = np.flatnonzero(passes & ~np.isnan(self._changes.baseline))
        centre, spread = resamples.moments(fit.sample.covariates[enrolled], enrolled)
        coefficients = model.coefficients + resamples.shifts(model.coefficient_influence, model.people)

        # At time 0 the curve gives its step alone.
        at_centre, loadings = fit.curve.at_visits(np.append(0.0, visits))
        effects = np.einsum("cvp,rp->rcv", loadings, coefficients)
        means = coefficients @ at_centre.T + np.einsum("rc,rcv->rv", centre, effects)
        step, mean = np.split(means, [1], axis=1)
        practice = np.broadcast_to(step if self.has_practice else 0.0, mean.shape)

        covariances = _covariances(fit, visits, spread, effects[..., 1:], loadings[:, 1:], resamples)
        return Course(mean, practice, covariances, fit.sample.adjusted)


def informative_visits(changes: Changes, years: float) -> Changes:
    """The visits that the mixed model is given, for a trial of `years`.

    They are those within reach of the trial's length, or up to most people's second visit if that is later. They are
    thinned evenly where someone has very many.
    """
    second_visits = changes.time[_visit_numbers(changes.person) == 1]
    reach = max(_REACH * years, np.quantile(second_visits, 0.9) if len(second_visits) else np.inf)
    changes = changes.take(changes.time <= reach)
    counts = np.bincount(changes.person)[changes.person]
    stride = np.ceil(counts / _MOST_VISITS)
    visits_to_come = counts - 1 - _visit_numbers(changes.person)
    return changes.take(visits_to_come % stride == 0)


@dataclass(frozen=True, eq=False)
class _Sample:
    """The later visits of those who pass, with what was known of them at baseline."""

    seen: Changes
    years: float
    covariates: np.ndarray
    """A row for each candidate: the ordinary covariates, the prognostic score, and what tells schedules apart."""
    adjusted: dict[str, int]
    """How many of the first covariates each kind of analysis adjusts for."""

    @classmethod
    def of(cls, people: Candidates, changes: Changes, passes: np.ndarray) -> _Sample:
        seen = changes.take(passes[changes.person])
        groups = [people.ordinary, people.expected[:, None], people.phases, schedule_covariates(seen)]
        covariates, kept = independent_columns(np.hstack(groups), np.unique(seen.person))
        ends = {"unadjusted": 0, "ordinary": people.ordinary.shape[1], "prognostic": people.ordinary.shape[1] + 1}
        return cls(seen, people.years, covariates, {name: int(kept[:end].sum()) for name, end in ends.items()})

    def curve(self, degree: int | None) -> tuple[Curve, np.ndarray]:
        """The curve of the mean, and its design matrix."""
        seen, followed = self.seen, np.unique(self.seen.person)
        adjusted = self.adjusted["prognostic"]
        curve = Curve.through(seen.time, self.years, self.covariates[followed], adjusted, degree=degree)
        return curve, curve.design(seen.time, self.covariates[seen.person])

    def fit(self, *, degree: int | None = None, kernels: tuple[str, ...] = ()) -> _Fit:
        """Fit the mixed model, with the terms of the covariance that `kernels` names, or else those it calls for."""
        seen = self.seen
        curve, design = self.curve(degree)
        residual = seen.change - design @ np.linalg.lstsq(design, seen.change)[0]
        variance = np.var(residual) + 1e-9 * np.var(seen.change)

        # A person's own level and slope can be told from noise only where people have several visits.
        repeated = np.sum(np.bincount(seen.person) > 1) >= _FEWEST_REPEATED
        usual = ("noise", "level", "slope") if repeated else ("noise",)
        names = (kernels if repeated else usual) if kernels else _KERNELS
        is_usual = np.isin(names, usual)
        structure = Structure(
            partial(_kernels, names=names, span=curve.span),
            start=variance * is_usual / is_usual.sum(),
            signed=np.array([" by " in name for name in names]),
            optional=np.zeros_like(is_usual) if kernels else ~is_usual,
        )
        model = fit_mixed_model(seen.person, seen.time, seen.change, design, structure)
        return _Fit(self, curve, structure, model)


@dataclass(frozen=True, eq=False)
class _Fit:
    sample: _Sample
    curve: Curve
    structure: Structure
    model: MixedModel


def _degree_with_practice(sample: _Sample, fit: _Fit) -> int | None:
    """The degree of the polynomial that describes the decline, if there is clearly practice beside it.

    Practice is a step for the better that remains when the mean at the later visits is followed back to baseline. A
    decline that speeds up would give a straight line such a step, and one that levels off would give a parabola one.
    So every polynomial must show it, from a line up to a parabola, or up to a cubic where the data call for that. It is
    also clear if people are simply better at their next visit, and then decline.
    """
    seen = sample.seen
    highest = min(count_rounds(seen.time), count_times(seen.time)) - 1
    if not highest:
        return None
    curve, design = sample.curve(degree=highest)
    structure = replace(fit.structure, start=fit.model.weights)
    estimates = {highest: _Estimate(*generalised_least_squares(seen.person, seen.time, seen.change, design, structure))}
    for degree in range(highest, 1, -1):
        estimates[degree - 1] = estimates[degree].without(degree)

    terms = np.eye(design.shape[1])
    needed = [each for each in range(2, highest + 1) if abs(estimates[each].z(terms[each])) > _CLEAR_BEND[each]]
    degree = max(needed, default=1)

    step, early, late = seen.worse * curve.at_visits(np.append(0.0, np.quantile(seen.time, [0.1, 0.9])))[0]
    better_then_worse = estimates[highest].z(early) < -_CLEAR_GAIN and estimates[highest].z(late - early) > 0
    tested = range(1, max(degree, 2) + 1)
    clear_step = highest > 1 and all(estimates[each].z(step) < -_CLEAR_GAIN for each in tested)
    return degree if better_then_worse or clear_step else None


class _Estimate(NamedTuple):
    """The coefficients of a mean, and their covariance."""

    coefficients: np.ndarray
    covariance: np.ndarray

    def z(self, contrast: np.ndarray) -> float:
        """A linear combination of the coefficients, in standard errors."""
        return contrast @ self.coefficients / np.sqrt(max(contrast @ self.covariance @ contrast, 1e-24))

    def without(self, term: int) -> _Estimate:
        """What the same fit would give with the coefficient of `term` held at zero."""
        slopes = self.covariance[term] / max(self.covariance[term, term], 1e-24)
        coefficients = self.coefficients - slopes * self.coefficients[term]
        return _Estimate(coefficients, self.covariance - np.outer(slopes, self.covariance[term]))


def _covariances(
    fit: _Fit, visits: np.ndarray, spread: np.ndarray, effects: np.ndarray, loadings: np.ndarray, resamples: Resamples
) -> dict[str, np.ndarray]:
    """The covariance of the changes that each kind of analysis leaves, as resamples by visits by visits.

    Each covariate in turn explains a part of the covariance, and an analysis that leaves it out keeps that part.
    `spread` is the covariates' covariance, `effects` are theirs on each visit, and `loadings` give those effects from
    the coefficients. With `spread` factored as ``L L'``, row ``b`` of ``L' effects`` is the effect of one covariate
    beyond the earlier ones. Its part is ``b' b``, less the sampling covariance of ``b``, which chance alone would give.
    """
    model = fit.model
    weights = model.weights + resamples.shifts(model.weight_influence, model.people)
    residual = np.tensordot(weights, fit.structure.kernels(visits[None])[0], axes=1)

    factor = np.linalg.cholesky(spread + JITTER * np.eye(spread.shape[-1]))
    parts = factor.mT @ effects
    part_loadings = np.einsum("cd,cvp->dvp", factor[0], loadings)
    by_chance = part_loadings @ model.coefficient_covariance @ part_loadings.mT

    least_noise = max(model.weights[0] / 4, _LEAST_NOISE * residual[0, 0, 0], 1e-4 * fit.structure.start.sum())
    covariances = {}
    for name, count in fit.sample.adjusted.items():
        unadjusted_parts = parts[:, count:].mT @ parts[:, count:] - by_chance[count:].sum(axis=0)
        covariances[name] = _with_least_noise(residual + unadjusted_parts, least_noise)
    return covariances


def _kernels(time: np.ndarray, names: tuple[str, ...], span: float) -> np.ndarray:
    """From people by visit times, to people by the kernels with these `names` by visits by visits."""
    one, other = time[:, :, None] / span, time[:, None, :] / span
    noise, slope = np.eye(time.shape[1]), one * other
    kernels = {
        "noise": noise,
        "level": np.ones(()),
        "slope": slope,
        "acceleration": slope**2,
        "random walk": np.minimum(one, other),
        "growing noise": noise * one,
        "level by slope": one + other,
        "slope by acceleration": slope * (one + other),
    }
    return np.stack([np.broadcast_to(kernels[name], slope.shape) for name in names], axis=1)


def _with_least_noise(covariances: np.ndarray, least: float) -> np.ndarray:
    """Raise every eigenvalue to `least`. Carried to other visits, a fit may claim less noise than any visit has."""
    sizes, axes = np.linalg.eigh(covariances)
    return (axes * np.maximum(sizes, least)[..., None, :]) @ axes.mT


def _visit_numbers(person: np.ndarray) -> np.ndarray:
    """How many of the same person's visits come before each."""
    return np.arange(len(person)) - np.searchsorted(person, person)
