"""From measures to a complete numeric matrix, as the papers do it, fitted on training people only."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.errors import InputError
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import headcount
from forecog.tasks import Landmarks
from forecog.workers import by_blocks

ROUNDS = 10
# The penalty, in rows' worth of evidence, that keeps a rarely measured column's equation tame.
RIDGE = 10.0
LIMIT_SD = 4.0


@dataclass(frozen=True, eq=False)
class Mice:
    """Chained equations (van Buuren and Groothuis-Oudshoorn 2011): a ridge equation for each standardised column.

    Every column gets one, complete or not, since a new person may lack any. A gap takes its expected value rather
    than a random draw, so that a forecast repeats.
    """

    weights: Array
    """Column j holds the equation of column j, with a zero on the diagonal."""
    intercepts: Array

    @classmethod
    def fit(cls, values: np.ndarray) -> Mice:
        values = values[:: -(-len(values) // MAX_CHAINED_ROWS)]
        gaps = np.isnan(values)
        count = values.shape[1]
        filled = np.ascontiguousarray(np.column_stack([np.nan_to_num(values), np.ones(len(values))]))
        gram = filled.T @ filled
        equations = np.zeros((count + 1, count))
        incomplete, rows = np.flatnonzero(gaps.any(axis=0)), list(map(np.flatnonzero, gaps.T))
        for column in [*np.tile(incomplete, ROUNDS - 1), *range(count)]:
            gap = rows[column]
            unseen = filled.take(gap, axis=0)
            equations[:, column] = _solve(gram - unseen.T @ unseen, column)
            filled[gap, column] = np.clip(unseen @ equations[:, column], -LIMIT_SD, LIMIT_SD)
            gram[column] = gram[:, column] = filled[:, column] @ filled
        return cls(equations[:-1], equations[-1])

    def fill(self, values: np.ndarray) -> np.ndarray:
        """`values` with every gap filled from the rest of its own row."""
        return np.concatenate(by_blocks(lambda rows: self._fill(values[rows]), len(values)))

    def _fill(self, values: np.ndarray) -> np.ndarray:
        gaps = np.isnan(values)
        filled = np.ascontiguousarray(np.nan_to_num(values))
        incomplete = [(column, np.flatnonzero(gaps[:, column])) for column in np.flatnonzero(gaps.any(axis=0))]
        for column, rows in incomplete * ROUNDS:
            expected = filled.take(rows, axis=0) @ self.weights[:, column] + self.intercepts[column]
            filled[rows, column] = np.clip(expected, -LIMIT_SD, LIMIT_SD)
        return filled


def _solve(gram: np.ndarray, column: int) -> np.ndarray:
    """The ridge regression of `column` on the rest, from the Gram matrix whose last column is the constant."""
    target = gram[column].copy()
    target[column] = gram[column] = gram[:, column] = 0
    penalty = np.append(np.full(len(gram) - 1, RIDGE), 0)
    return np.linalg.solve(gram + np.diag(penalty), target)


Scaling = Literal["z-score", "span-aed"]

MAX_CHAINED_COLUMNS = 200
MAX_CHAINED_ROWS = 3000
_FLUIDS = ("csf", "plasma")
_STRONG_SKEW = 1.0
_FEWEST_LEVELS = 10


def log_floor(measure: Measure, values: np.ndarray) -> float | None:
    """Whether a measure enters a regression as its logarithm, and the least value that the logarithm is taken of.

    Concentrations in CSF and plasma do, as is usual in the field. So does a column that the catalogue does not know,
    if it is positive and so skewed to the right that only its logarithm is about symmetric.

    Parameters
    ----------
    measure
        What was measured.
    values
        The training people's values, with NaN for gaps.

    Returns
    -------
    float or None
        None for a measure that is taken as it is. Otherwise use `log(max(value, floor))`. The floor is a fifth of the
        first percentile, to one digit, so that a zero below an assay's limit is low without being extreme.
    """
    if measure.kind == "category" or measure.modality not in (*_FLUIDS, "other") or measure.score:
        return None
    values = values[~np.isnan(values)]
    positive = values[values > 0]
    if len(np.unique(positive)) < _FEWEST_LEVELS or values.min() < 0:
        return None
    if measure.modality not in _FLUIDS:
        skew = _skewness(values)
        if len(positive) < 0.98 * len(values) or skew < _STRONG_SKEW or abs(_skewness(np.log(positive))) > skew / 3:
            return None
    return float(f"{np.quantile(positive, 0.01) / 5:.1g}")


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


@dataclass(frozen=True)
class Column:
    source: Measure
    category: str | None = None
    over_icv: bool = False

    def read(self, known: pd.DataFrame) -> np.ndarray:
        values = known[self.source.name]
        if self.category is not None:
            return np.where(values.isna(), np.nan, values.eq(self.category))
        numbers = values.to_numpy(dtype=float)
        return numbers / known["icv"].to_numpy(dtype=float) if self.over_icv else numbers


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """One-hot categories, scaling and MICE.

    `z-score` standardises every column. `span-aed` divides volumes by ICV, divides scores with a fixed range by
    their maximum, leaves one-hot columns as they are, and standardises the rest.
    """

    columns: tuple[Column, ...]
    mean: Array
    sd: Array
    gain: Array
    """With `offset`, takes a standardised column to its final scale."""
    offset: Array
    chained: Array
    """The columns that MICE fills. Radiomics, which are all present or all absent, get their mean."""
    mice: Mice

    @classmethod
    def fit(cls, landmarks: Landmarks, measures: Sequence[Measure], *, scaling: Scaling = "z-score") -> Preprocessor:
        known = landmarks.known
        over_icv = scaling == "span-aed" and any(m.name == "icv" for m in measures) and known["icv"].notna().any()
        columns = varying_columns(known, measures, over_icv=over_icv)
        values = _read(columns, known)
        mean, sd = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        maximum = np.array([_maximum(column) if scaling == "span-aed" else np.nan for column in columns])
        gain, offset = np.nan_to_num(sd / maximum, nan=1.0), np.nan_to_num(mean / maximum)
        chained = np.flatnonzero([column.source.modality != "radiomics" for column in columns])[:MAX_CHAINED_COLUMNS]
        return cls(tuple(columns), mean, sd, gain, offset, chained, Mice.fit(((values - mean) / sd)[:, chained]))

    @property
    def sources(self) -> list[Measure]:
        """The measure behind each column."""
        return [column.source for column in self.columns]

    def transform(self, landmarks: Landmarks) -> np.ndarray:
        standard = (_read(self.columns, landmarks.known) - self.mean) / self.sd
        standard[:, self.chained] = self.mice.fill(standard[:, self.chained])
        return np.nan_to_num(standard) * self.gain + self.offset


def varying_columns(known: pd.DataFrame, measures: Sequence[Measure], *, over_icv: bool = False) -> list[Column]:
    """A column for each number, and for each category that enough people have, unless it is the same for everyone."""
    columns = [column for measure in measures for column in _columns(measure, known, over_icv)]
    person = pd.factorize(known["participant"])[0]
    columns = [column for column in columns if _varies(column.read(known), person)]
    if not columns:
        raise InputError("No input varies among the training people. Check the table, --inputs and --exclude.")
    return columns


def _columns(measure: Measure, known: pd.DataFrame, over_icv: bool) -> list[Column]:
    if measure.kind != "category":
        return [Column(measure, over_icv=over_icv and measure.is_volume and measure.name != "icv")]
    counts = known.groupby(measure.name)["participant"].nunique()
    categories = sorted(counts.index[counts >= MIN_PEOPLE_STORED])
    return [
        Column(measure, category)
        for category in (categories[1:] if len(counts) == len(categories) == 2 else categories)
    ]


def _read(columns: Sequence[Column], known: pd.DataFrame) -> np.ndarray:
    return np.column_stack([column.read(known) for column in columns])


def _varies(values: np.ndarray, person: np.ndarray) -> bool:
    seen = ~np.isnan(values)
    people = headcount(person[seen])
    return bool(people >= MIN_PEOPLE_STORED and np.ptp(values[seen]) > 1e-9 * np.abs(values[seen]).max())


def _maximum(column: Column) -> float:
    """What a bounded column is divided by, or NaN for one that is standardised."""
    measure = column.source
    if column.category is not None:
        return 1.0
    return measure.high if measure.score and measure.high and measure.low is not None else np.nan
