"""How sure a fitted illness-death model is: its observed information, and each row's influence on it.

A row's likelihood depends on the parameters only through its own hazards, and those move in a few directions: each
cause's level, its trends in time and in the logarithm of time, and the excess mortality. So a finite difference in each
direction gives every second derivative, however many columns the design has.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from forecog.stats.hazard_regression import IllnessDeath, PenalisedLikelihood, midpoints
from forecog.stats.illness_death import Expected, Hazards
from forecog.stats.people import headcount

_NUDGE = 0.01
_BASELINE_SHAPES = 3
_PEOPLE_AT_ONCE = 10_000
_BASELINE_PRECISION = 0.25


class IllnessDeathFit:
    """The `model` at the maximum of a `problem`, with the derivatives there.

    Its parameters are one for each direction's baseline, and then the effects, as causes by time shapes by columns.
    """

    def __init__(
        self, problem: PenalisedLikelihood, tolerance: float = 0.01, model: IllnessDeath | None = None
    ) -> None:
        self.problem, self.design = problem, problem.design
        self.model = model or problem.maximise(tolerance=tolerance)
        self._directions, self._with_effects = _directions(self.model)
        self._hazards = self.model.hazards(self.design, problem.offsets)
        self._scores = self._scores_at(self._hazards)
        self._curvatures = np.array([self._scores - self._scores_at(each) for each in self._nudged()]) / _NUDGE

    @property
    def log_likelihood(self) -> float:
        """With its penalties."""
        return self.problem.value(self.model)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the parameters, if the rows are independent."""
        design, curvatures = self.design, self._curvatures
        baselines = np.array([self.by_parameter(row, design) for row in curvatures])
        effects = np.block(
            [[(design.T * curvatures[a, b]) @ design for b in self._with_effects] for a in self._with_effects]
        )
        information = np.vstack([baselines, np.hstack([baselines[:, len(curvatures) :].T, effects])])
        # With a handful of events, unseen onsets can leave the likelihood curving the wrong way in some direction.
        sizes, axes = np.linalg.eigh((information + information.T) / 2)
        on_baselines = np.full(len(curvatures), _BASELINE_PRECISION)
        if len(self.model.baselines) > 1:
            on_baselines[-1] = self.problem.penalty[-1, -1]
        prior = np.diag(np.append(on_baselines, self.problem.precisions))
        return np.linalg.inv((axes * np.abs(sizes)) @ axes.T + prior)

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each of the model's `effects`."""
        causes, columns, shapes = self.model.effects.shape
        variances = np.diag(self.covariance)[len(self._directions) :]
        return np.sqrt(variances).reshape(causes, shapes, columns).transpose(0, 2, 1)

    def influence(self) -> np.ndarray:
        """Rows by parameters: how far each row moved each."""
        effects = [self._scores[direction, :, None] * self.design for direction in self._with_effects]
        return np.hstack([self._scores.T, *effects]) @ self.covariance.astype(np.float32)

    def robust_covariance(self, person: np.ndarray) -> np.ndarray:
        """How a model with proportional hazards would vary from one cohort to the next: the sandwich estimate.

        It is the sum over people of the outer product of their `influence`, so a person's rows need not be independent.
        That sum is too small where events are few, so each cause's part is multiplied by `1 + parameters / events`.

        Parameters
        ----------
        person
            Whose each row is. A person's rows are adjacent.

        Returns
        -------
        ndarray
            Over the parameters, which are for each cause its baseline in each interval, and then its effects.
        """
        first_rows = np.flatnonzero(np.diff(person, prepend=-1))
        spread = np.zeros_like(self.covariance)
        lots = np.append(first_rows[::_PEOPLE_AT_ONCE], len(person))
        for begin, end in pairwise(lots):
            scores, design = self._scores[:, begin:end], self.design[begin:end]
            by_row = np.hstack([scores.T, *(scores[direction, :, None] * design for direction in self._with_effects)])
            by_person = np.add.reduceat(by_row, np.flatnonzero(np.diff(person[begin:end], prepend=-1)))
            spread += by_person.T @ by_person

        causes, columns, _ = self.model.effects.shape
        directions, intervals = len(self._directions), len(self.model.edges) - 1
        layout = np.zeros((causes, intervals + columns, len(spread)))
        seen = self.problem.observed.found, self.problem.observed.died
        for cause in range(causes):
            layout[cause, :intervals, :directions] = self._directions[:, cause].T
            layout[cause, intervals:, directions + cause * columns + np.arange(columns)] = np.eye(columns)
            layout[cause] *= np.sqrt(1 + self._degrees_of_freedom(cause) / max(headcount(person[seen[cause]]), 1))
        bread = layout.reshape(-1, len(spread)) @ self.covariance
        return bread @ spread @ bread.T

    def _degrees_of_freedom(self, cause: int) -> float:
        """The effective number of one cause's parameters: each counts as far as the data, not its prior, decide it."""
        shrunk = self.errors[cause, :, 0] ** 2 * self.problem.precisions[cause]
        return _BASELINE_SHAPES + float((1 - shrunk).sum())

    def posterior_slopes(self, horizon: float, cause: int, rows: np.ndarray) -> np.ndarray:
        """Directions by `rows`: the derivative of each one's posterior chance of `cause` by `horizon`."""
        position = np.interp(horizon, self.model.edges, np.arange(len(self.model.edges)))
        before, onward = int(position), float(position % 1)
        slopes = self._slopes[cause - 1, before].take(rows, axis=1)
        if onward:
            slopes += onward * (self._slopes[cause - 1, before + 1].take(rows, axis=1) - slopes)
        return slopes

    def by_parameter(self, by_direction: np.ndarray, design: np.ndarray) -> np.ndarray:
        """The gradient of a sum over the rows of `design`, from each row's derivative in each direction."""
        return np.append(by_direction.sum(axis=1, dtype=float), by_direction[self._with_effects] @ design)

    def _nudged(self) -> Iterator[Hazards]:
        """The hazards, moved a little in each direction in turn."""
        for direction in self._directions:
            yield Hazards(
                *(each * np.exp(_NUDGE * shape) for each, shape in zip(self._hazards, direction, strict=True))
            )

    def _scores_at(self, hazards: Hazards) -> np.ndarray:
        """Directions by rows: the derivative of each row's log-likelihood."""
        residuals = _residuals(hazards, self.problem.likelihood.expect(hazards))
        return np.sum([self._directions[:, place] @ each.T for place, each in enumerate(residuals)], axis=0)

    @cached_property
    def _slopes(self) -> np.ndarray:
        """Causes by edges by directions by rows: the derivative of the posterior chance of each cause by each edge."""
        likelihood = self.problem.likelihood

        def posterior(hazards: Hazards) -> np.ndarray:
            return np.array(likelihood.posterior(hazards, likelihood.expect(hazards))).transpose(0, 2, 1)

        slopes = np.zeros((2, len(self.model.edges), *self._scores.shape), dtype=np.float32)
        unmoved = posterior(self._hazards)
        for place, nudged in enumerate(self._nudged()):
            slopes[:, 1:, place] = (posterior(nudged) - unmoved) / _NUDGE
        return slopes


def _directions(model: IllnessDeath) -> tuple[np.ndarray, list[int]]:
    """Directions by transitions by intervals, and which of them the design's columns move."""
    causes, _, varying = model.effects.shape
    times = midpoints(model.edges)
    shapes = [np.ones(len(times)), np.log((1 + times) / 4), (times - 3) / model.edges[-1]]
    transitions = [(1, 0, 0), (0, 1, 1)][:causes]
    directions = [np.outer(moved, shape) for moved in transitions for shape in shapes]
    directions += [np.outer((0, 0, 1), shapes[0])] if causes > 1 else []
    with_effects = [cause * len(shapes) + shape for cause in range(causes) for shape in range(varying)]
    return np.array(directions, dtype=np.float32), with_effects


def _residuals(hazards: Hazards, seen: Expected) -> Hazards:
    """Events less those expected, which by Fisher's identity are the derivatives in each log hazard."""
    return Hazards(
        seen.onsets - hazards.onset * seen.exposure,
        seen.deaths - hazards.death * seen.exposure,
        seen.deaths_after - hazards.death_after * seen.exposure_after,
    )
