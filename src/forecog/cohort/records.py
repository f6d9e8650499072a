"""Rows on their way from files to visits: plain arrays by name, each row remembering where it came from.

These are not DataFrames, because pandas' cost for each call makes reading one person five times as slow, and the page
reads one for every forecast.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Problem

DAYS_A_YEAR = 365.25


@dataclass
class Records:
    """Numbers are floats, dates are floats of days since 1970, and text is objects with None for a gap.

    Beside its measures and the roles of `layouts.ROLES`, a row has the `_file` and `_row` that it was read from.
    """

    values: dict[str, np.ndarray]
    measures: dict[str, Measure] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values["_row"])

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[name]

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self.values[name] = values

    def numbers(self, name: str) -> np.ndarray:
        return self.values[name] if name in self.values else np.full(len(self), np.nan)

    def texts(self, name: str) -> np.ndarray:
        return self.values[name] if name in self.values else np.full(len(self), None)

    def add(self, measure: Measure, values: np.ndarray) -> None:
        self.measures[measure.name] = measure
        self.values[measure.name] = values

    def filled(self, names: Iterable[str]) -> np.ndarray:
        """The rows that have a value under any of these names."""
        filled = np.zeros(len(self), bool)
        for name in names:
            if name in self and not filled.all():
                filled |= ~pd.isna(self[name])
        return filled

    def take(self, rows: np.ndarray) -> Records:
        if rows.dtype == bool and rows.all():
            return self
        return Records({name: values[rows] for name, values in self.values.items()}, dict(self.measures))

    def problems(self, rows: np.ndarray, what: str, remedy: str, *, skippable: bool = True) -> list[Problem]:
        """One problem for each file that `rows` came from."""
        files, numbers = self["_file"][rows], self["_row"][rows].astype(int)
        return [
            Problem(file, what, remedy, rows=tuple(np.unique(numbers[files == file]).tolist()), skippable=skippable)
            for file in dict.fromkeys(files)
        ]


def stack(parts: Sequence[Records]) -> Records:
    """The rows of several records, with gaps where one lacks a column of another."""
    if len(parts) == 1:
        return parts[0]
    measures: dict[str, Measure] = {}
    for part in parts:
        for name, measure in part.measures.items():
            measures[name] = _covering(measures.get(name, measure), measure)
    textual = {name for part in parts for name, values in part.values.items() if values.dtype == object}
    for part, name in itertools.product(parts, textual):
        if name in part and part[name].dtype != object:
            part[name] = np.array([None if np.isnan(number) else f"{number:g}" for number in part[name]], object)
    names = dict.fromkeys(name for part in parts for name in part.values)
    read = {name: Records.texts if name in textual else Records.numbers for name in names}
    return Records({name: np.concatenate([read[name](part, name) for part in parts]) for name in names}, measures)


def _covering(one: Measure, other: Measure) -> Measure:
    kind = next(kind for kind in ("category", "continuous", "whole") if kind in (one.kind, other.kind))
    categories = tuple(dict.fromkeys(one.categories + other.categories))
    return replace(one, kind=kind, categories=categories, source=one.source or other.source)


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
        self.index = np.zeros(len(keys[0]), np.int64)
        for key in keys:
            places, labels = pd.factorize(key, use_na_sentinel=False)
            self.index = pd.factorize(self.index * len(labels) + places)[0] if len(keys) > 1 else places
        self.size = int(self.index.max(initial=-1)) + 1

    @property
    def first_rows(self) -> np.ndarray:
        """The first row of each group."""
        return np.unique(self.index, return_index=True)[1]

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

    def carried_forward(self, values: np.ndarray) -> np.ndarray:
        """Gaps filled from the group's latest earlier row. Each group's rows must be together."""
        fresh = ~pd.isna(values) | (np.diff(self.index, prepend=-1) != 0)
        return values[np.maximum.accumulate(np.where(fresh, np.arange(len(values)), 0))]


def each_text(texts: np.ndarray, convert: Callable[[str], object], dtype: type = object) -> np.ndarray:
    """Convert each distinct text once. Gaps stay gaps."""
    places, labels = pd.factorize(texts)
    return pick(np.array([convert(label) for label in labels], dtype), places)


def pick(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with a gap where the row is -1."""
    return np.append(values, _gap(values))[rows]
