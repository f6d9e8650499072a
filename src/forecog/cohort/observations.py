"""What every shape of table becomes: a frame with a row for each occasion on which something was observed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from forecog.cohort.account import Ledger
from forecog.cohort.arrays import only
from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Fix, Problem
from forecog.workers import by_columns

CellType = Literal["number", "text", "date", "rough date", "birth date"]
CLOCKS = ("date", "years", "age")
OUTCOMES = ("onset", "free", "death", "alive")
"""Dementia was found at a time, or the person was then free of it, died, or was alive."""

ROLES: Mapping[str, CellType] = {
    "participant": "text",
    "visit": "text",
    "years": "number",
    "since_previous_years": "number",
    "origin": "number",
    "date": "date",
    "diagnosis": "text",
    "mci_stage": "text",
    "cause": "text",
    "baseline_age": "number",
    "birth_date": "birth date",
    "event": "number",
    "died": "number",
    **{f"{outcome}_{clock}": "number" for outcome in OUTCOMES for clock in ("years", "age")},
    **{f"{outcome}_date": "rough date" for outcome in OUTCOMES},
    "synthetic": "text",
    "sources": "text",
}
"""What a column can be other than a measure, with the type of its cells."""
OUTCOME_ROLES = ("event", "died", *(f"{outcome}_{clock}" for outcome in OUTCOMES for clock in CLOCKS))

# Columns that reading works out. Their underscore keeps them apart from the names of measures.
PERSON = "_person"
"""The participant as a number, in the order of the IDs."""
TIME = "_time"
"""Years on the person's own clock, whichever of dates, ages and elapsed times the table has."""
PLANNED = "_planned"
"""The years since baseline that the visit's label stands for."""
STATED_YEARS = "_stated_years"
"""The time that the table itself gives to a visit, once `years` counts from each person's first."""
WAVE = "_wave"
"""For a wide table, the place of the visit among the row's visits."""
DELAY = "_delay"
"""How many years after its visit the row's values were known."""
PRECEDENCE = "_rank"
"""Where rows of one visit hold the same measure, the lowest of these wins."""
FALLBACK_DIAGNOSIS = "_fallback_diagnosis"
"""A diagnosis that counts only if the visit has no other."""
DEATH_PRECISION = "_death_slack"
"""By how many years the time of death may be too early, as when only its month is given."""
DERIVED = (PERSON, TIME, PLANNED, WAVE, DELAY, PRECEDENCE, FALLBACK_DIAGNOSIS, DEATH_PRECISION)


class Observations:
    """A frame of `ROLES`, `DERIVED` columns and measures, whose rows are indexed by their lines in the ledger.

    Numbers are floats, dates are floats of days since 1970, and text is objects with None for a gap. Values leave
    through `without` and `blank`, which enter them in the account.

    Columns are read and set on this object as arrays, and new ones join the frame together when it is next needed.
    Pandas would otherwise spend longer on each column than most stages do.
    """

    def __init__(self, rows: pd.DataFrame, measures: dict[str, Measure], ledger: Ledger) -> None:
        self.measures, self.ledger = measures, ledger
        self._frame = rows
        self._arrays: dict[str, np.ndarray] = {}
        self._pending: dict[str, np.ndarray] = {}

    @classmethod
    def of(
        cls, columns: Mapping[str, np.ndarray], lines: np.ndarray | range, measures: dict[str, Measure], ledger: Ledger
    ) -> Observations:
        observations = cls(pd.DataFrame(index=pd.Index(lines)), measures, ledger)
        for name, values in columns.items():
            observations[name] = values
        return observations

    @property
    def rows(self) -> pd.DataFrame:
        if self._pending:
            index = self._frame.index
            self._frame = pd.DataFrame({name: _column(self[name], index) for name in self.names}, index, copy=False)
            self._pending = {}
        return self._frame

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._frame.columns.tolist(), *self._pending]))

    @property
    def lines(self) -> np.ndarray:
        return self._frame.index.to_numpy()

    def __len__(self) -> int:
        return len(self._frame)

    def __contains__(self, name: str) -> bool:
        return name in self._arrays or name in self._frame.columns

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            column = self._frame[name]
            self._arrays[name] = column.to_numpy() if isinstance(column.dtype, np.dtype) else _plain(column)
        return self._arrays[name]

    def __setitem__(self, name: str, values: np.ndarray | pd.Series) -> None:
        array = _plain(values) if isinstance(values, pd.Series) else values
        self._arrays[name] = self._pending[name] = array.astype(object) if array.dtype.kind == "U" else array

    @property
    def file(self) -> str:
        """The first of the files that the rows came from."""
        return next((file for file, _ in self.ledger.places(self.lines[:1])), "the table")

    def numbers(self, name: str) -> np.ndarray:
        """A column of numbers, or of gaps if there is none of this name."""
        return self[name] if name in self else np.full(len(self), np.nan)

    def texts(self, name: str) -> np.ndarray:
        """A column of text, or of gaps if there is none of this name."""
        return self[name] if name in self else np.full(len(self), None)

    def filled(self, names: Iterable[str]) -> np.ndarray:
        """The rows that have a value under any of these names."""
        filled = np.zeros(len(self), bool)
        for name in names:
            if name in self:
                filled |= ~pd.isna(self[name])
                if filled.all():
                    break
        return filled

    def tested(self) -> np.ndarray:
        """The rows that have any score."""
        return self.filled(name for name, measure in self.measures.items() if measure.score)

    def add(self, measure: Measure, values: np.ndarray | pd.Series) -> None:
        self.measures[measure.name] = measure
        self[measure.name] = values

    def with_rows(self, rows: pd.DataFrame) -> Observations:
        """Other rows, which keep their index, with those of the measures that they still have."""
        measures = {name: each for name, each in self.measures.items() if name in rows.columns}
        return Observations(rows, measures, self.ledger)

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Observations:
        """The same rows with many columns replaced or added at once."""
        own = {name: self[name] for name in self.names if name not in columns}
        return Observations.of({**own, **columns}, self.lines, dict(self.measures), self.ledger)

    def take(self, chosen: np.ndarray) -> Observations:
        """Some rows, by mask or by position, where the others are not thereby lost."""
        if chosen.dtype == bool and chosen.all():
            return self
        positions = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        taken = by_columns(lambda values: values[positions], map(self.__getitem__, self.names), len(positions))
        columns = dict(zip(self.names, taken, strict=True))
        return Observations.of(columns, self.lines[positions], dict(self.measures), self.ledger)

    def without(self, chosen: np.ndarray, rule: str) -> Observations:
        """All but the `chosen` rows, whose cells count as blanked by `rule`."""
        if not chosen.any():
            return self
        self.ledger.record(self.lines[chosen], None, "blanked", rule)
        return self.take(~chosen)

    def blank(self, name: str, chosen: np.ndarray, rule: str) -> None:
        """Leave out the values of `name` in the `chosen` rows, by `rule`."""
        if chosen.any() and name in self:
            self.ledger.record(self.lines[chosen], [name], "blanked", rule)
            self[name] = only(~chosen, self[name])

    def problems(
        self, chosen: np.ndarray, what: str, remedy: str, *, skippable: bool = True, fixes: Sequence[Fix] = ()
    ) -> list[Problem]:
        """One problem for each file that the `chosen` rows came from."""
        lines = self.lines[chosen]
        places = self.ledger.places(lines) if len(lines) else ()
        return [Problem(file, what, remedy, "", rows, skippable, tuple(fixes)) for file, rows in places]


def _plain(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object, na_value=None)


def _column(values: np.ndarray, index: pd.Index) -> np.ndarray | pd.Series:
    """Text stays as objects, which pandas would otherwise convert on the way in and again on the way out."""
    return pd.Series(values, index, dtype=object, copy=False) if values.dtype == object else values


def stack(parts: Sequence[Observations]) -> Observations:
    """The rows of several sets of observations, with gaps where one lacks a column of another."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    measures: dict[str, Measure] = {}
    for part in parts:
        for name, measure in part.measures.items():
            measures[name] = covering(measures[name], measure) if name in measures else measure
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.names):
        is_text = any(part[name].dtype == object for part in parts if name in part)
        filled = (_as_text(part.texts(name)) if is_text else part.numbers(name) for part in parts)
        columns[name] = np.concatenate(list(filled))
    return Observations.of(columns, np.concatenate([part.lines for part in parts]), measures, parts[0].ledger)


def _as_text(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return values
    return np.array([None if np.isnan(number) else f"{number:g}" for number in values], object)


def covering(one: Measure, other: Measure) -> Measure:
    """The measure that holds the values of two tables' measures of one name."""
    kind = next(kind for kind in ("category", "continuous", "whole") if kind in (one.kind, other.kind))
    categories = tuple(dict.fromkeys(one.categories + other.categories))
    return replace(one, kind=kind, categories=categories, source=one.source or other.source)
