"""How sure a fitted illness-death model is: its observed information, and each row's influence on it.

A row's likelihood depends on the parameters only through its own hazards, and those move in a few directions: each
cause's level, its tilt and its trend over time, and the excess mortality. So a nudge in each direction gives every
second derivative, however many columns the design has.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from forecog.stats.hazard_regression import IllnessDeath, PenalisedLikelihood, midpoints
from forecog.stats.illness_death import Expected, Hazards

_NUDGE = 0.01
_BASELINE_PRECISION = 0.25


class IllnessDeathFit:
    """The `model` at the maximum of a `problem`, with the derivatives there.

    Its parameters are one for each direction's baseline, and then the effects, as causes by modes by columns.
    """

    def __init__(self, problem: PenalisedLikelihood, tolerance: float = 0.01) -> None:
        self.problem, self.design = problem, problem.design
        self.model = problem.maximise(tolerance=tolerance)
        self._directions, self._with_effects = _directions(self.model)

        hazards = self.model.hazards(self.design)
        self._scores, posterior = self._at(hazards)
        self._curvatures = np.empty((len(self._directions), *self._scores.shape), dtype=np.float32)
        self._slopes = np.zeros((2, len(self.model.edges), *self._scores.shape), dtype=np.float32)
        for place, direction in enumerate(self._directions):
            nudged = Hazards(*(each * np.exp(_NUDGE * shape) for each, shape in zip(hazards, direction, strict=True)))
            scores, moved = self._at(nudged)
            self._curvatures[place] = (self._scores - scores) / _NUDGE
            self._slopes[:, 1:, place] = (moved - posterior).transpose(0, 2, 1) / _NUDGE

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
        causes, columns, modes = self.model.effects.shape
        variances = np.diag(self.covariance)[len(self._directions) :]
        return np.sqrt(variances).reshape(causes, modes, columns).transpose(0, 2, 1)

    def influence(self) -> np.ndarray:
        """Rows by parameters: how far each row moved each."""
        effects = [self._scores[direction, :, None] * self.design for direction in self._with_effects]
        return np.hstack([self._scores.T, *effects]) @ self.covariance.astype(np.float32)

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

    def _at(self, hazards: Hazards) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score in each direction, and its posterior chance of each cause by each edge."""
        likelihood = self.problem.likelihood
        seen = likelihood.expect(hazards)
        scores = [self._directions[:, place] @ each.T for place, each in enumerate(_residuals(hazards, seen))]
        return np.sum(scores, axis=0), np.array(likelihood.posterior(hazards, seen))


def _directions(model: IllnessDeath) -> tuple[np.ndarray, list[int]]:
    """Directions by transitions by intervals, and which of them the design's columns move."""
    causes, _, modes = model.effects.shape
    times = midpoints(model.edges)
    shapes = [np.ones(len(times)), np.log((1 + times) / 4), (times - 3) / model.edges[-1]]
    transitions = [(1, 0, 0), (0, 1, 1)][:causes]
    directions = [np.outer(moved, shape) for moved in transitions for shape in shapes]
    directions += [np.outer((0, 0, 1), shapes[0])] if causes > 1 else []
    with_effects = [cause * len(shapes) + mode for cause in range(causes) for mode in range(modes)]
    return np.array(directions, dtype=np.float32), with_effects


def _residuals(hazards: Hazards, seen: Expected) -> Hazards:
    """Events less those expected, which by Fisher's identity are the derivatives in each log hazard."""
    return Hazards(
        seen.onsets - hazards.onset * seen.exposure,
        seen.deaths - hazards.death * seen.exposure,
        seen.deaths_after - hazards.death_after * seen.exposure_after,
    )
