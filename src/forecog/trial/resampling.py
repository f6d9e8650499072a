"""Figures in every resample of the candidates. The first entry of each is the figure itself."""

from __future__ import annotations

import numpy as np

from forecog.stats import Bootstrap, Statistic
from forecog.stats.bootstrap import quantiles

JITTER = 1e-5
"""Added to the diagonal of standardised `moments`, it keeps a resample solvable where it lacks a category."""


class Resamples:
    """One set of resamples for a whole plan, so that any two of its figures can be compared resample by resample.

    Parameters
    ----------
    people
        How many candidates there are.
    resamples
        How many to draw. Results have one more entry, the first, for the candidates themselves.
    seed
        Of the draws.
    """

    def __init__(self, people: int, resamples: int, *, seed: int) -> None:
        self._bootstrap, self._count = Bootstrap(people, resamples, seed=seed), 1 + resamples

    def totals(self, terms: np.ndarray, people: np.ndarray) -> np.ndarray:
        """The sum of `terms` over its first axis, which has an entry for each of `people`."""
        columns = terms.reshape(len(terms), -1).T.astype(float, order="C")
        if not len(columns):
            return np.empty((self._count, 0))
        draws = self._bootstrap.draws(Statistic(list(columns), lambda *sums: np.column_stack(sums)), people)
        return np.vstack([columns.sum(axis=1), draws]).reshape(-1, *terms.shape[1:])

    def means(self, terms: np.ndarray, people: np.ndarray) -> np.ndarray:
        """The mean of `terms` over its first axis, which has an entry for each of `people`."""
        counts = self.totals(np.ones(len(people)), people)
        return (self.totals(terms, people).T / np.maximum(counts, 1)).T

    def moments(self, values: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance of the columns of `values`."""
        mean = self.means(values, people)
        products = np.empty((*mean.shape, values.shape[1]))
        for place, column in enumerate(values.T):
            with_later = self.means(values[:, place:] * column[:, None], people)
            products[:, place, place:] = products[:, place:, place] = with_later
        return mean, products - mean[:, :, None] * mean[:, None, :]

    def shifts(self, influence: np.ndarray, people: np.ndarray) -> np.ndarray:
        """How far estimates move from their values, given each person's `influence` on them."""
        totals = self.totals(influence, people)
        return totals - totals[0]


def with_interval(name: str, draws: np.ndarray) -> dict[str, float]:
    """A figure and its 95% interval, by column. Infinite draws count: in those resamples no trial would do."""
    value, defined = draws[0], np.sort(draws[1:][~np.isnan(draws[1:])])
    ends = quantiles(defined, [0.025, 0.975]) if len(defined) else np.full(2, np.nan)
    is_count = np.array_equal(defined, defined.round())
    low, high = ends.round() if is_count else ends
    return {name: value, f"{name}_low": np.minimum(low, value), f"{name}_high": np.maximum(high, value)}
