"""Fitting an illness-death model whose log hazards are a forecast's own, plus a weighted sum of terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from forecog.stats.hazard_regression import ASSUMED_EXCESS_MORTALITY, assumes_excess
from forecog.stats.illness_death import Expected, Hazards, Likelihood, Observed
from forecog.stats.people import headcount
from forecog.stats.solver import maximise

_MAX_LOG_HAZARD = 8.0
"""Only a guard against overflow. The likelihood is flat above it, so a fit must never come near."""
_DERIVATIVE_STEP = 0.01
_EXCESS_PRECISION = 4.0

Term = tuple[np.ndarray | float, float]
"""Values that may vary by row, by interval, by both or not at all, and the precision of their coefficient's prior."""


class LogRate(NamedTuple):
    """A log hazard, or a log hazard ratio, which is `offset + coefficients @ terms`."""

    offset: np.ndarray
    """Rows by intervals."""
    terms: np.ndarray
    """Terms by rows by intervals."""
    precisions: np.ndarray
    """Of a Gaussian prior about 0 for each coefficient."""

    @classmethod
    def of(cls, offset: np.ndarray, terms: Sequence[Term]) -> LogRate:
        values = np.empty((len(terms), *offset.shape), dtype=np.float32)
        for place, (term, _) in enumerate(terms):
            values[place] = term
        return cls(offset.astype(np.float32), values, np.array([precision for _, precision in terms]))

    def rate(self, coefficients: np.ndarray) -> np.ndarray:
        log_rate = self.offset + np.tensordot(coefficients.astype(np.float32), self.terms, 1)
        return np.exp(np.minimum(log_rate, _MAX_LOG_HAZARD))


class Transitions(NamedTuple):
    """The model. Its coefficients are those of each part in turn."""

    onset: LogRate
    death: LogRate
    excess: LogRate
    """The hazard of death after onset, over that before it."""

    @classmethod
    def of(cls, onset: LogRate, death: LogRate | None, excess_terms: Sequence[Term] = ()) -> Transitions:
        """Without `death`, nobody dies. The excess has a level, and any further `excess_terms`."""
        usual_excess = np.full_like(onset.offset, np.log(ASSUMED_EXCESS_MORTALITY))
        if death is None:
            return cls(onset, LogRate.of(np.full_like(onset.offset, -np.inf), ()), LogRate.of(usual_excess, ()))
        return cls(onset, death, LogRate.of(usual_excess, [(1.0, _EXCESS_PRECISION), *excess_terms]))

    @property
    def slices(self) -> list[slice]:
        """Where each part's coefficients are."""
        return [slice(*ends) for ends in pairwise(accumulate((len(part.terms) for part in self), initial=0))]

    def hazards(self, coefficients: np.ndarray) -> Hazards:
        onset, death, excess = (part.rate(coefficients[own]) for part, own in zip(self, self.slices, strict=True))
        return Hazards(onset, death, death * excess)


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The penalised likelihood of the coefficients of some `transitions`."""

    likelihood: Likelihood
    transitions: Transitions
    penalty: np.ndarray
    weights: np.ndarray
    rows_a_person: float

    @classmethod
    def of(
        cls,
        observed: Observed,
        edges: np.ndarray,
        transitions: Transitions,
        person: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Recalibration:
        """Set the problem up.

        Parameters
        ----------
        observed
            What was seen of each row.
        edges
            Of the intervals.
        transitions
            The model of those rows.
        person
            Whose each row is. Where people have several rows, each is that much less evidence against the priors.
        weights
            How much each row counts. By default they count alike.
        """
        rows_a_person = len(person) / headcount(person)
        weights = np.ones(len(person), np.float32) if weights is None else (weights / weights.mean()).astype(np.float32)
        precisions = rows_a_person * np.concatenate([part.precisions for part in transitions])
        if assumes_excess(observed, rows_a_person):
            # Such a study does not report deaths after a diagnosis, so survival after one means nothing.
            alive_until = np.minimum(observed.alive_until, observed.found_at)
            observed = replace(observed, alive_until=alive_until, died=observed.died & ~observed.found)
            precisions[transitions.slices[-1]] = 1e8
        return cls(Likelihood(observed, edges, np.float32), transitions, np.diag(precisions), weights, rows_a_person)

    def fit(self) -> np.ndarray:
        """The most likely coefficients."""
        start, tolerance = np.zeros(len(self.penalty)), 0.01 * self.rows_a_person
        return maximise(self._objective, start, self.penalty, tolerance=tolerance, what="The recalibration").parameters

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Rows by coefficients: the gradient of each row's log-likelihood."""
        hazards = self.transitions.hazards(coefficients)
        parts = zip(self.transitions, _residuals(hazards, self._expect(hazards)), strict=True)
        return np.hstack([np.einsum("tnk,nk->nt", part.terms, residuals) for part, residuals in parts])

    def excess_uncertainty(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One standard error in the level of the excess mortality, and how many of them each row moved it.

        With S for the rows' scores, the coefficients' covariance is taken as ``V = (S' S + penalty)^-1``. If k is the
        level's place, the first result is the change ``v = V[k] / sqrt(V[k, k])`` in all the coefficients, and the
        second is ``S v``. Both are zero if nobody dies.
        """
        level = self.transitions.slices[-1].start
        if level == len(coefficients):
            return np.zeros(len(coefficients)), np.zeros(len(self.weights))
        scores = self.scores(coefficients).astype(float)
        covariance = np.linalg.inv(scores.T @ scores + self.penalty)
        error = covariance[level] / np.sqrt(covariance[level, level])
        return error, scores @ error

    def information(self, coefficients: np.ndarray) -> np.ndarray:
        """The observed information, with the penalty. It is less than if every onset had been seen."""
        gradient = self._objective(coefficients)[1]
        steps = _DERIVATIVE_STEP * np.eye(len(coefficients))
        curvature = np.array([gradient - self._objective(coefficients + step)[1] for step in steps]) / _DERIVATIVE_STEP
        sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        # With a handful of events, unseen onsets can leave the likelihood curving the wrong way in some direction.
        return (axes * np.abs(sizes)) @ axes.T + self.penalty

    def _expect(self, hazards: Hazards) -> Expected:
        """Each row's events, exposure and log-likelihood, times its weight."""
        *by_interval, log_likelihood = self.likelihood.expect(hazards)
        for part in by_interval:
            part *= self.weights[:, None]
        return Expected._make([*by_interval, self.weights * log_likelihood])

    def _objective(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        hazards = self.transitions.hazards(coefficients)
        seen = self._expect(hazards)
        parts = zip(self.transitions, _residuals(hazards, seen), strict=True)
        gradient = np.hstack([np.tensordot(part.terms, residuals) for part, residuals in parts], dtype=float)
        return float(seen.log_likelihood.sum(dtype=float)), gradient, lambda: self._complete_information(hazards, seen)

    def _complete_information(self, hazards: Hazards, seen: Expected) -> np.ndarray:
        """What the curvature would be if every onset had been seen."""
        onsets, deaths, deaths_after = (each.ravel() for each in _expected_events(hazards, seen))
        onset, death, excess = self.transitions.slices
        terms = [part.terms.reshape(len(part.terms), len(onsets)) for part in self.transitions]
        information = np.zeros_like(self.penalty)
        information[onset, onset] = (terms[0] * onsets) @ terms[0].T
        information[death, death] = (terms[1] * (deaths + deaths_after)) @ terms[1].T
        information[excess, excess] = (terms[2] * deaths_after) @ terms[2].T
        information[excess, death] = (terms[2] * deaths_after) @ terms[1].T
        information[death, excess] = information[excess, death].T
        return information


def _expected_events(hazards: Hazards, seen: Expected) -> Hazards:
    exposures = seen.exposure, seen.exposure, seen.exposure_after
    return Hazards(*(hazard * exposure for hazard, exposure in zip(hazards, exposures, strict=True)))


def _residuals(hazards: Hazards, seen: Expected) -> list[np.ndarray]:
    """Events less those expected, which by Fisher's identity are the derivatives in each part of `Transitions`."""
    expected = _expected_events(hazards, seen)
    after_onset = seen.deaths_after - expected.death_after
    return [seen.onsets - expected.onset, seen.deaths - expected.death + after_onset, after_onset]
