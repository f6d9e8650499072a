"""A figure, kept in a form that can be resampled without going over the data again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True, eq=False)
class Statistic:
    """A function of sums over rows.

    A resample only reweights the rows, so a thousand resamples cost one matrix product. That is exact for means and
    ratios. Statistics of pairs or ranks take each row's first-order effect as its term, as DeLong's method does.
    """

    terms: Sequence[np.ndarray]
    """What each row adds to each sum."""
    finish: Callable[..., np.ndarray]
    """The statistic from the sums, element by element."""

    @property
    def value(self) -> float:
        """NaN where the data cannot define it."""
        return float(self.from_sums(np.array([term.sum(dtype=float) for term in self.terms])))

    def from_sums(self, sums: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            result = self.finish(*sums)
        return np.where(np.isfinite(result), result, np.nan)


def mean(values: np.ndarray, weights: np.ndarray | None = None) -> Statistic:
    weights = np.ones(len(values)) if weights is None else weights
    return Statistic((weights * values, weights), np.divide)


def combine(function: Callable[..., np.ndarray], *parts: Statistic) -> Statistic:
    """`function` of several statistics of the same rows."""
    spans = list(pairwise(np.cumsum([0, *(len(part.terms) for part in parts)])))

    def finish(*sums: np.ndarray) -> np.ndarray:
        return function(*(part.finish(*sums[start:stop]) for part, (start, stop) in zip(parts, spans, strict=True)))

    return Statistic([term for part in parts for term in part.terms], finish)


def average(parts: Sequence[Statistic]) -> Statistic:
    """The mean of those `parts` that are defined."""
    return combine(lambda *values: np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0), *parts)
