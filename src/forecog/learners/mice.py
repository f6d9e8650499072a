"""Imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011) that can be stored and replayed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.learners.protocol import Array

ROUNDS = 10
# The penalty, in rows' worth of evidence, that keeps a rarely measured column's equation tame.
RIDGE = 10.0
LIMIT_SD = 4.0


@dataclass(frozen=True, eq=False)
class Mice:
    """A ridge equation for each standardised column, in terms of all the others.

    Every column gets one, complete or not, since a new person may lack any. A gap takes its expected value rather
    than a random draw, so that a forecast repeats.
    """

    weights: Array
    """Column j holds the equation of column j, with a zero on the diagonal."""
    intercepts: Array

    @classmethod
    def fit(cls, values: np.ndarray) -> Mice:
        gaps = np.isnan(values)
        count = values.shape[1]
        filled = np.asfortranarray(np.column_stack([np.nan_to_num(values), np.ones(len(values))]))
        gram = filled.T @ filled
        equations = np.zeros((count + 1, count))
        incomplete = np.flatnonzero(gaps.any(axis=0))
        for column in [*np.tile(incomplete, ROUNDS - 1), *range(count)]:
            gap = gaps[:, column]
            unseen = filled[gap]
            equations[:, column] = _solve(gram - unseen.T @ unseen, column)
            filled[gap, column] = np.clip(unseen @ equations[:, column], -LIMIT_SD, LIMIT_SD)
            gram[column] = gram[:, column] = filled[:, column] @ filled
        return cls(equations[:-1], equations[-1])

    def fill(self, values: np.ndarray) -> np.ndarray:
        gaps = np.isnan(values)
        filled = np.nan_to_num(values)
        incomplete = [(column, np.flatnonzero(gaps[:, column])) for column in np.flatnonzero(gaps.any(axis=0))]
        for column, rows in incomplete * ROUNDS:
            expected = filled[rows] @ self.weights[:, column] + self.intercepts[column]
            filled[rows, column] = np.clip(expected, -LIMIT_SD, LIMIT_SD)
        return filled


def _solve(gram: np.ndarray, column: int) -> np.ndarray:
    """The ridge regression of `column` on the rest, from the Gram matrix whose last column is the constant."""
    target = gram[column].copy()
    target[column] = gram[column] = gram[:, column] = 0
    penalty = np.append(np.full(len(gram) - 1, RIDGE), 0)
    return np.linalg.solve(gram + np.diag(penalty), target)
