"""The one rule that keeps individuals out of shared results: a figure rests on ten people or more."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forecog.stats import headcount

SMALLEST_GROUP = 10
OTHER = "other"
MOST_BINS = 10
PEOPLE_A_BIN = 40


def enough(person: np.ndarray) -> bool:
    return headcount(person[:1000]) >= SMALLEST_GROUP or headcount(person) >= SMALLEST_GROUP


def shown(people: int) -> float:
    """A count of people, or NaN if it is withheld. Zero is about nobody, and is shown."""
    return np.nan if 0 < people < SMALLEST_GROUP else float(people)


def shown_together(counts: ArrayLike, *, also: np.ndarray | bool = False) -> np.ndarray:
    """A list or table of counts whose totals are known, with NaN for the small ones and those that would reveal them.

    What is withheld is a block of rows by columns. Each of its lines has two cells or more that add up to enough
    people, unless it is the whole line. `also` marks counts to withhold whatever their size.
    """
    sizes = np.atleast_2d(counts)
    small = ((sizes > 0) & (sizes < SMALLEST_GROUP)) | also
    rows, columns = (np.asarray(small.any(axis=axis)) for axis in (1, 0))
    while _widen(columns, sizes[rows]) or _widen(rows, sizes.T[columns]):
        pass
    return np.where(np.outer(rows, columns).reshape(np.shape(counts)), np.nan, np.asarray(counts, dtype=float))


def _widen(withheld: np.ndarray, lines: np.ndarray) -> bool:
    """Withhold one more place if any of the lines needs it: the place that holds the fewest people, but some."""
    exposed = (lines[:, withheld].sum(axis=1) < SMALLEST_GROUP) | (withheld.sum() < 2)
    if withheld.all() or not exposed.any():
        return False
    gain = lines[exposed].sum(axis=0)
    withheld[np.lexsort((gain, gain == 0, withheld))[0]] = True
    return True


def merge_rare(labels: pd.Series, person: np.ndarray) -> pd.Series:
    """`labels`, with `OTHER` in place of each that too few people have, since its text may itself identify them."""
    people = pd.Series(person, labels.index).groupby(labels).nunique()
    return labels.mask(labels.isin(people.index[people < SMALLEST_GROUP]), OTHER)


def merge_small(groups: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Masks over people, with the small groups made one, and joined to the largest if they are still too few."""
    joined = [name for name, members in groups.items() if members.sum() < SMALLEST_GROUP]
    if not joined:
        return dict(groups)
    if sum(groups[name].sum() for name in joined) < SMALLEST_GROUP:
        largest = max(groups, key=lambda name: groups[name].sum())
        joined = list(dict.fromkeys([largest, *joined]))
    kept = {name: members for name, members in groups.items() if name not in joined}
    return kept | {", or ".join(joined): np.sum([groups[name] for name in joined], axis=0) > 0}


def is_yes_no(values: pd.Series) -> bool:
    return bool(values.dropna().isin([0, 1]).all())


def behind_the_mean(values: np.ndarray) -> np.ndarray:
    """The rows that a mean tells of. Where most share a value, as in a yes/no column, it is a count of the rest."""
    measured = ~np.isnan(values)
    usual = values == (np.median(values[measured]) if measured.any() else np.nan)
    return measured & ~usual if 2 * usual.sum() > measured.sum() else measured


def merge_bins(bins: np.ndarray, person: np.ndarray) -> list[np.ndarray]:
    """The rows of each bin in order, with neighbouring bins joined until each has enough people."""
    merged, pending = [], np.zeros(0, dtype=int)
    for number in np.unique(bins):
        pending = np.append(pending, np.flatnonzero(bins == number))
        if enough(person[pending]):
            merged.append(pending)
            pending = pending[:0]
    return [*merged[:-1], np.append(merged[-1], pending)] if merged else []


def quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Each value's bin, from 0. Bins are as equal as ties allow. Their edges are people's values: never show them."""
    ordered = np.sort(values)
    found = np.zeros(len(values), dtype=np.int8)
    for edge in len(values) * np.arange(1, bins) / bins if len(values) else ():
        cut = ordered[int(edge)]
        middle_of_its_ties = (ordered.searchsorted(cut, "left") + ordered.searchsorted(cut, "right")) / 2
        found += values >= cut if middle_of_its_ties >= edge else values > cut
    return found


def plotted_bins(values: np.ndarray, person: np.ndarray) -> list[np.ndarray]:
    """The rows behind each point of a figure, which stands in for a scatter of individuals."""
    count = int(np.clip(headcount(person) // PEOPLE_A_BIN, 3, MOST_BINS))
    return merge_bins(quantile_bins(values, count), person)
