"""What every member learns: for each outcome, a smooth curve over the horizon, given by a few coefficients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.learners.protocol import Array

SHAPES = 3
"""A curve is a sum of three shapes, the first Legendre polynomials. Their coefficients are its height, its slope and
its curvature."""
_SHAPE_SIZES = (1.0, 0.6, 0.3)
"""One penalty on all the coefficients then shrinks the slope and the curvature more than the height."""
_MOST_SLOTS = 10
_SOFTNESS = 0.5
"""Errors in a score count by their square below this many typical errors, and by their size above it."""


@dataclass(frozen=True, eq=False)
class TimeBasis:
    """Spreads the training horizons evenly over -1 to 1, so that curves bend where the data is."""

    knots: Array

    @classmethod
    def fit(cls, times: np.ndarray) -> TimeBasis:
        """With knots at the quartiles and the 95th percentile of `times`."""
        return cls(np.unique([0.0, *np.quantile(times, [0.25, 0.5, 0.75, 0.95]).round(1).clip(0.1)]))

    def phase(self, times: np.ndarray) -> np.ndarray:
        """Where `times` lie between -1 and 1."""
        return np.interp(times, self.knots, np.linspace(-1, 1, len(self.knots)))

    def basis(self, times: np.ndarray) -> np.ndarray:
        """Each shape's value at `times`, with the shapes on a new axis before the last."""
        phase = self.phase(times)
        shapes = (np.ones_like(phase), phase, 1.5 * phase**2 - 0.5)
        return np.stack([size * shape for size, shape in zip(_SHAPE_SIZES, shapes, strict=True)], axis=-2)

    def curves(self, coefficients: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The curves that `coefficients` describe, with `times` in place of their last axis."""
        return np.tensordot(coefficients, self.basis(times), axes=1)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One outcome's targets, as landmarks by slots. A slot is a later visit or an interval, empty at weight 0."""

    basis: np.ndarray
    """Landmarks by shapes by slots, or just shapes by slots where every landmark has the same slots."""
    offset: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    binary: bool
    """Whether curves are log-odds of a 0 or 1, rather than the median of a number."""

    def __post_init__(self) -> None:
        # With landmarks adjacent in memory, sums over the few shapes and slots run several times faster.
        for name in ("basis", "offset", "target", "weight"):
            object.__setattr__(self, name, np.asfortranarray(getattr(self, name), dtype=np.float32))

    @property
    def _shared(self) -> bool:
        return self.basis.ndim == 2

    @cached_property
    def _squared_basis(self) -> np.ndarray:
        return self.basis**2

    def take(self, rows: np.ndarray) -> Outcome:
        """The same outcome for some of the landmarks."""
        basis = self.basis if self._shared else self.basis[rows]
        return Outcome(basis, self.offset[rows], self.target[rows], self.weight[rows], self.binary)

    def along(self, coefficients: np.ndarray) -> np.ndarray:
        """What `coefficients` add to each slot."""
        if self._shared and coefficients.ndim == 2:
            return (self.basis.T @ coefficients.T).T
        return np.einsum("...k,...kj->...j", np.asfortranarray(coefficients), self.basis)

    def curves(self, coefficients: np.ndarray) -> np.ndarray:
        """The forecast for each slot."""
        return self.offset + self.along(coefficients)

    def shifted(self, coefficients: np.ndarray) -> Outcome:
        """The same targets, with what `coefficients` explain taken as given."""
        return replace(self, offset=self.curves(coefficients))

    def loss(self, coefficients: np.ndarray) -> np.ndarray:
        """Each landmark's loss: cross-entropy, or an absolute error with a rounded tip."""
        curves = self.curves(coefficients)
        if self.binary:
            losses = np.maximum(curves, 0) + np.log1p(np.exp(-np.abs(curves))) - self.target * curves
        else:
            losses = np.sqrt(_SOFTNESS**2 + (curves - self.target) ** 2)
        return np.einsum("...j,...j->...", self.weight, losses)

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's gradient in the coefficients, and each slot's curvature (for a score, a bound on it)."""
        curves = self.curves(coefficients)
        if self.binary:
            chance = sigmoid(curves)
            slope, curvature = self.weight * (chance - self.target), self.weight * chance * (1 - chance)
        else:
            error = curves - self.target
            curvature = self.weight / np.sqrt(_SOFTNESS**2 + error**2)
            slope = curvature * error
        return self._by_shape(slope, self.basis), curvature

    def curvature_by_shape(self, curvature: np.ndarray) -> np.ndarray:
        """Landmarks by shapes: the loss's second derivative in each coefficient, from each slot's `curvature`."""
        return self._by_shape(curvature, self._squared_basis)

    def hessians(self, curvature: np.ndarray) -> np.ndarray:
        """Shapes by shapes by landmarks: all the second derivatives, from each slot's `curvature`."""
        if self._shared:
            return np.tensordot(self.basis[:, None] * self.basis, curvature.T, axes=1)
        return np.einsum("nkj,nlj->kln", self.basis * curvature[:, None], self.basis)

    def _by_shape(self, by_slot: np.ndarray, basis: np.ndarray) -> np.ndarray:
        if self._shared and by_slot.ndim == 2:
            return (basis @ by_slot.T).T
        return np.einsum("...j,...kj->...k", by_slot, basis)


def with_intercept(features: np.ndarray) -> np.ndarray:
    return np.hstack([features, np.ones((len(features), 1), np.float32)], dtype=np.float32)


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def fill_slots(later: pd.DataFrame, landmarks: int, *columns: pd.Series) -> tuple[np.ndarray, ...]:
    """Later visits as tables of landmarks by slots: whether a slot is used, then each of their `columns`.

    A landmark with more later visits than slots keeps an evenly spread choice of them.
    """
    counts = np.bincount(later["landmark"], minlength=landmarks)[:, None]
    slots = np.arange(int(counts.max().clip(1, _MOST_SLOTS)))
    used = slots < counts
    chosen = counts.cumsum(axis=0) - counts + slots * np.maximum(counts, len(slots)) // len(slots)
    return used, *(np.append(column, 0.0)[np.where(used, chosen, -1)] for column in columns)
