"""Operations on columns held as arrays: numbers are floats with NaN for a gap, and text is objects with None.

The stages of reading use these on the columns of their frames. A call to pandas' `groupby` costs twenty times as much
on the few rows of one person, whom the page reads for every forecast.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

DAYS_A_YEAR = 365.25


def only(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values at these rows, and gaps at the others."""
    return np.where(rows, values, _gap(values))


def _gap(like: np.ndarray) -> np.ndarray:
    return np.array([None if like.dtype == object else np.nan])


def either(*choices: np.ndarray) -> np.ndarray:
    """The first choice that is not missing, row by row."""
    chosen = choices[0]
    for choice in choices[1:]:
        chosen = np.where(pd.isna(chosen), choice, chosen)
    return chosen


class Groups:
    """Rows that share their keys, such as one person's or one visit's. "First" follows the order of the rows."""

    def __init__(self, *keys: np.ndarray) -> None:
        self.index = _numbered(keys[0])
        for places in map(_numbered, keys[1:]):
            self.index = _numbered(self.index * (places.max(initial=0) + 1) + places)
        self.size = int(self.index.max(initial=-1)) + 1

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each group."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.index), prepend=-1))

    @property
    def sizes(self) -> np.ndarray:
        """For each row, how many rows its group has."""
        return np.bincount(self.index)[self.index]

    def first_row(self, chosen: np.ndarray) -> np.ndarray:
        """For each row, the first chosen row of its group, or -1."""
        first = np.full(self.size, len(chosen))
        np.minimum.at(first, self.index[chosen], np.flatnonzero(chosen))
        return np.where(first < len(chosen), first, -1)[self.index]

    def first(self, values: np.ndarray, chosen: np.ndarray | bool = True) -> np.ndarray:
        """For each row, its group's first value that is chosen and not missing."""
        return pick(values, self.first_row(chosen & ~pd.isna(values)))

    def lowest(self, values: np.ndarray) -> np.ndarray:
        lowest = np.full(self.size, np.nan)
        np.fmin.at(lowest, self.index, values)
        return lowest[self.index]

    def highest(self, values: np.ndarray) -> np.ndarray:
        return -self.lowest(-values)

    def count(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.index[chosen], minlength=self.size)[self.index]

    def mean(self, values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        totals = np.bincount(self.index[known], values[known], self.size)[self.index]
        counts = self.count(known)
        return totals / np.where(counts > 0, counts, np.nan)

    def carried_forward(self, values: np.ndarray) -> np.ndarray:
        """Gaps filled from the group's latest earlier row. Each group's rows must be together."""
        fresh = ~pd.isna(values) | (np.diff(self.index, prepend=-1) != 0)
        return values[np.maximum.accumulate(np.where(fresh, np.arange(len(values)), 0))]


def _numbered(key: np.ndarray) -> np.ndarray:
    """Number the distinct values in the order in which they first appear. Sorted numbers need no hashing."""
    if key.dtype == object or not len(key) or not (key[1:] >= key[:-1]).all():
        return pd.factorize(key, use_na_sentinel=False)[0]
    return np.append(0, np.cumsum(key[1:] != key[:-1]))


def each_text(texts: np.ndarray, convert: Callable[[str], object], dtype: type = object) -> np.ndarray:
    """Convert each distinct text once. Gaps stay gaps."""
    places, labels = pd.factorize(texts)
    return pick(np.array([convert(label) for label in labels], dtype), places)


def pick(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with a gap where the row is -1."""
    return np.append(values, _gap(values))[rows]


def columns_of(frame: pd.DataFrame, names: Sequence[str], dtype: type = float) -> np.ndarray:
    """The named columns as one array. For a few rows, this takes a third of the time of `frame[names]`."""
    positions = {name: position for position, name in enumerate(frame.columns.tolist())}
    return frame.take([positions[name] for name in names], axis=1).to_numpy(dtype)
