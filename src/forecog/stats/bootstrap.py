"""Statistics as sums over rows, and resampling people, each with all of their rows."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

MOST_UNITS = 500
_ONE = np.float64(1)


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

    @cached_property
    def value(self) -> float:
        """NaN where the data cannot define it."""
        return float(self.from_sums([term.sum(dtype=float) for term in self.terms]))

    def from_sums(self, sums: Sequence[np.ndarray]) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            result = self.finish(*sums)
        return np.where(np.isfinite(result), result, np.nan)


def total(values: np.ndarray) -> Statistic:
    return Statistic([values], np.asarray)


def ones(rows: int) -> np.ndarray:
    """The term that counts rows. It takes no memory, which is how a `Bootstrap` knows to resample it only once."""
    return np.ndarray(rows, buffer=_ONE, strides=(0,))


def mean(values: np.ndarray, weights: np.ndarray | None = None) -> Statistic:
    if weights is None:
        return Statistic((values, ones(len(values))), np.divide)
    return Statistic((weights * values, weights), np.divide)


def combine(function: Callable[..., np.ndarray], *parts: Statistic) -> Statistic:
    """`function` of several statistics, the `parts`, of the same rows."""
    spans = list(pairwise(accumulate((len(part.terms) for part in parts), initial=0)))

    def finish(*sums: np.ndarray) -> np.ndarray:
        return function(*(part.finish(*sums[start:stop]) for part, (start, stop) in zip(parts, spans, strict=True)))

    return Statistic([term for part in parts for term in part.terms], finish)


def average(parts: Sequence[Statistic]) -> Statistic:
    """The mean of those `parts` that are defined."""
    return combine(lambda *values: np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0), *parts)


def bootstrap_weights(person: np.ndarray, resamples: int, *, seed: int) -> np.ndarray:
    """Resamples by rows: how often each row's person was drawn. `person` numbers people from 0."""
    people = int(person.max(initial=0)) + 1
    drawn = np.random.default_rng(seed).integers(people, size=(resamples, people))
    drawn += people * np.arange(resamples)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    return counts.astype(float)[:, person]


class Bootstrap:
    """One set of `resamples` of `people` for every statistic, so that the difference of two is paired.

    More than `MOST_UNITS` people are dealt at random into that many units, which are resampled whole. Units are as
    independent as people are, so intervals mean the same, and their cost does not grow with the cohort.
    """

    def __init__(self, people: int, resamples: int, *, seed: int) -> None:
        self._units = min(people, MOST_UNITS)
        dealt = np.random.default_rng([seed, 1]).permutation(people) % self._units
        self._unit = dealt if people > MOST_UNITS else np.arange(people)
        counts = bootstrap_weights(np.arange(self._units), resamples, seed=seed)
        self._counts = np.ascontiguousarray(counts.T, dtype=np.float32)
        self._latest = threading.local()

    def draws(self, statistic: Statistic, person: np.ndarray) -> np.ndarray:
        """`statistic` in each resample. `person` has an entry for each of its rows."""
        if getattr(self._latest, "person", None) is not person:
            unit = self._unit[person]
            vars(self._latest).update(person=person, unit=unit, rows=self._resampled(None, unit))
        unit, rows = self._latest.unit, self._latest.rows
        sums = [rows if term.base is _ONE else self._resampled(term, unit) for term in statistic.terms]
        return statistic.from_sums(sums)

    def estimate(self, statistic: Statistic, person: np.ndarray) -> Estimate:
        return Estimate(statistic.value, self.draws(statistic, person))

    def _resampled(self, term: np.ndarray | None, unit: np.ndarray) -> np.ndarray:
        by_unit = np.bincount(unit, term, self._units).astype(np.float32)
        return (by_unit @ self._counts).astype(float)


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    draws: np.ndarray

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.draws - other.draws)

    @property
    def error(self) -> float:
        """The standard error."""
        defined = self.draws[np.isfinite(self.draws)]
        return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan

    def with_interval(self) -> tuple[float, float, float]:
        """The value, then the ends of a 95% interval that includes it."""
        low, high = interval(self.draws)
        return self.value, float(np.minimum(low, self.value)), float(np.maximum(high, self.value))

    def as_share(self, people: float) -> tuple[float, float, float]:
        """The value of a share of so many `people`, then the ends of its 95% interval, all from 0 to 1.

        Resampling cannot vary a share that is 0 or 1, and varies one near them too little. So the interval is widened
        where need be to Wilson's, which is what so many people would give if each had one known outcome.
        """
        share, low, high = np.clip(self.with_interval(), 0, 1)
        added = 1.96**2 / people
        centre = (share + added / 2) / (1 + added)
        margin = np.sqrt(added * share * (1 - share) + added**2 / 4) / (1 + added)
        low, high = np.fmin(low, centre - margin), np.fmax(high, centre + margin)
        return float(share), float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def quantiles(ordered: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """As `np.quantile`, which is the rule throughout forecog, but quicker for values that are already `ordered`."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of `draws`, or NaN if the statistic is undefined in more than a tenth of them."""
    defined = np.sort(draws[np.isfinite(draws)])
    if len(defined) < max(2, 0.9 * len(draws)):
        return np.nan, np.nan
    low, high = quantiles(defined, [0.025, 0.975])
    return float(low), float(high)
