"""How sure a fitted illness-death model is: its observed information, and each row's influence on it.

A row's likelihood depends on the parameters only through its own hazards, and those move in a few directions: each
cause's level, its tilt and its trend over time, and the excess mortality. So a nudge in each direction gives every
second derivative, however many columns the design has.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from forecog.stats.hazard_regression import IllnessDeath, midpoints
from forecog.stats.illness_death import Expected, Hazards, Likelihood, Observed

_NUDGE = 0.01
_BASELINE_PRECISION = 0.25
_PINNED = 1e8


class Linearisation:
    """A `fit` to `observed` and `design`, with the derivatives at its maximum.

    Its parameters are one for each direction's baseline, and then the effects, as causes by modes by columns.

    Parameters
    ----------
    fit, observed, design
        The model, and what it was fitted to.
    precisions
        Of the priors that the fit put on its effects, as causes by modes by columns.
    excess_precision
        Likewise for the excess mortality.
    """

    def __init__(
        self, fit: IllnessDeath, observed: Observed, design: np.ndarray, precisions: np.ndarray, excess_precision: float
    ) -> None:
        self.fit, self.observed, self.design = fit, observed, np.ascontiguousarray(design, dtype=np.float32)
        causes, columns, modes = fit.effects.shape
        self._directions, self._with_effects = _directions(fit)
        on_baselines = np.full(len(self._directions), _BASELINE_PRECISION)
        on_baselines[-1] = excess_precision if causes > 1 else on_baselines[-1]
        self._prior = np.append(on_baselines, np.broadcast_to(precisions, (2, modes, columns))[:causes])

        likelihood, hazards = Likelihood(observed, fit.edges, np.float32), fit.hazards(self.design)
        self._scores, posterior = self._at(likelihood, hazards)
        self._curvatures = np.empty((len(self._directions), *self._scores.shape), dtype=np.float32)
        self._slopes = np.zeros((2, len(fit.edges), *self._scores.shape), dtype=np.float32)
        for place, direction in enumerate(self._directions):
            nudged = Hazards(*(each * np.exp(_NUDGE * shape) for each, shape in zip(hazards, direction, strict=True)))
            scores, moved = self._at(likelihood, nudged)
            self._curvatures[place] = (self._scores - scores) / _NUDGE
            self._slopes[:, 1:, place] = (moved - posterior).transpose(0, 2, 1) / _NUDGE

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
        return np.linalg.inv((axes * np.abs(sizes)) @ axes.T + np.diag(self._prior))

    @property
    def errors(self) -> np.ndarray:
        """The standard error of each of the fit's `effects`."""
        causes, columns, modes = self.fit.effects.shape
        variances = np.diag(self.covariance)[len(self._directions) :]
        return np.sqrt(variances).reshape(causes, modes, columns).transpose(0, 2, 1)

    def influence(self) -> np.ndarray:
        """Rows by parameters: how far each row moved each."""
        effects = [self._scores[direction, :, None] * self.design for direction in self._with_effects]
        return np.hstack([self._scores.T, *effects]) @ self.covariance.astype(np.float32)

    def posterior_slopes(self, horizon: float, cause: int, rows: np.ndarray) -> np.ndarray:
        """Directions by `rows`: the derivative of each one's posterior chance of `cause` by `horizon`."""
        position = np.interp(horizon, self.fit.edges, np.arange(len(self.fit.edges)))
        before, onward = int(position), float(position % 1)
        slopes = self._slopes[cause - 1, before].take(rows, axis=1)
        if onward:
            slopes += onward * (self._slopes[cause - 1, before + 1].take(rows, axis=1) - slopes)
        return slopes

    def by_parameter(self, by_direction: np.ndarray, design: np.ndarray) -> np.ndarray:
        """The gradient of a sum over the rows of `design`, from each row's derivative in each direction."""
        return np.append(by_direction.sum(axis=1, dtype=float), by_direction[self._with_effects] @ design)

    def _at(self, likelihood: Likelihood, hazards: Hazards) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score in each direction, and its posterior chance of each cause by each edge."""
        seen = likelihood.expect(hazards)
        scores = sum(shapes @ each.T for shapes, each in zip(self._directions.swapaxes(0, 1), _residuals(hazards, seen), strict=True))
        return np.asarray(scores), np.array(likelihood.posterior(hazards, seen))


def _directions(fit: IllnessDeath) -> tuple[np.ndarray, list[int]]:
    """Directions by transitions by intervals, and which of them the design's columns move."""
    causes, _, modes = fit.effects.shape
    times = midpoints(fit.edges)
    shapes = [np.ones(len(times)), np.log((1 + times) / 4), (times - 3) / fit.edges[-1]]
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
