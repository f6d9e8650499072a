"""Each history as one row of named numbers with no gaps, which any model of tables can learn from."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.learners.preprocessing import Column, Preprocessor
from forecog.learners.protocol import MIN_PEOPLE_STORED
from forecog.tasks import Landmarks, Question

# In years squared: two values a year apart give a third of their slope, and a long history nearly all of it.
_SLOPE_PRIOR = 1.0
# Lots of this many landmarks stay in the processor's cache, and their working copies take little memory.
_ROWS_AT_ONCE = 4096
_NO_COURSE = ("demographics", "genetics", "radiomics")
_TAKEN_NAMES = (
    *("repeat", "fold", "horizon", "class", "years_followed"),
    *("time", "event", "free_until", "found_at", "alive_until", "died"),
)


@dataclass(frozen=True, eq=False)
class Summaries:
    """Every input's latest value, imputed where it was never measured, and the course of those that change."""

    preprocessor: Preprocessor
    names: tuple[str, ...]
    """Of the preprocessor's columns."""
    changing: tuple[int, ...]
    """The positions of those that vary within people."""
    kept: pd.Index
    """The summaries that said something new of the training people."""
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, landmarks: Landmarks, question: Question) -> tuple[Summaries, pd.DataFrame]:
        """Learn the imputation, the scaling and the choice of summaries from the training `landmarks`.

        Their own `table` is made on the way, and is returned too.
        """
        preprocessor = Preprocessor.fit(landmarks, question.inputs)
        columns = preprocessor.columns
        names = _names(columns, taken={*_TAKEN_NAMES, *(score.name for score in question.scores)})
        changing = tuple(at for at, column in enumerate(columns) if _changes(column, landmarks))
        summaries = cls(preprocessor, names, changing, pd.Index([]), np.empty(0), np.empty(0))

        table = without_redundancy(summaries._in_lots(landmarks), landmarks.owners[landmarks.rows])
        centre, spread = np.transpose([(values.mean(), values.std()) for values in table.to_numpy().T])
        return replace(summaries, kept=table.columns, centre=centre, spread=spread), table

    def table(self, landmarks: Landmarks) -> pd.DataFrame:
        """A row for each of `landmarks`, in the measures' own units."""
        return self._in_lots(landmarks)[self.kept]

    def standardised(self, table: pd.DataFrame) -> pd.DataFrame:
        """A `table` as z-scores."""
        scores = table.to_numpy() - self.centre
        scores /= self.spread
        return pd.DataFrame(scores, columns=self.kept, copy=False)

    def _in_lots(self, landmarks: Landmarks) -> pd.DataFrame:
        lots = landmarks.chunks(_ROWS_AT_ONCE) if len(landmarks) > _ROWS_AT_ONCE else iter([landmarks])
        first = self._every_summary(next(lots))
        values = np.empty((len(landmarks), first.shape[1]), order="F")
        values[:_ROWS_AT_ONCE] = first
        for start, lot in zip(range(_ROWS_AT_ONCE, len(landmarks), _ROWS_AT_ONCE), lots, strict=True):
            values[start : start + _ROWS_AT_ONCE] = self._every_summary(lot)
        return pd.DataFrame(values, columns=first.columns, copy=False)

    def _every_summary(self, landmarks: Landmarks) -> pd.DataFrame:
        preprocessor, visits = self.preprocessor, landmarks.visits
        latest = preprocessor.transform(landmarks) * preprocessor.sd + preprocessor.mean
        parts, names = [latest], list(self.names)
        if self.changing:
            values = np.column_stack([preprocessor.columns[at].read(visits) for at in self.changing])
            stems = [self.names[at].removesuffix("_latest") for at in self.changing]
            course = _course(values, landmarks, latest[:, self.changing])
            parts += course.values()
            names += [f"{stem}_{kind}" for kind in course for stem in stems]
        table = np.column_stack([*parts, landmarks.years_followed])
        return pd.DataFrame(table, columns=_distinct(pd.Index([*names, "years_followed"])), copy=False)


def _course(values: np.ndarray, landmarks: Landmarks, latest: np.ndarray) -> dict[str, np.ndarray]:
    """Summaries of each column of `values`, which has a row a visit, over the visits up to each landmark."""
    gaps = np.isnan(values)
    visit_number = pd.Series(landmarks.owners).groupby(landmarks.owners).cumcount().to_numpy()
    in_order = np.argsort(visit_number, kind="stable")
    later_rounds = np.split(in_order, np.cumsum(np.bincount(visit_number))[:-1])[1:]

    def so_far(combine: np.ufunc, terms: np.ndarray | float, neutral: float) -> np.ndarray:
        """A running total within each person, through everyone's second visit, then everyone's third, and so on."""
        running = np.where(gaps, neutral, terms)
        for visits in later_rounds:
            running[visits] = combine(running[visits - 1], running[visits])
        return running[landmarks.rows]

    years = landmarks.visits[["years"]].to_numpy()
    count = so_far(np.add, 1.0, 0.0)
    mean, mean_years, mean_square, mean_product = (
        so_far(np.add, terms, 0.0) / count.clip(1) for terms in (values, years, years**2, years * values)
    )
    covariance, variance = mean_product - mean * mean_years, mean_square - mean_years**2
    measured = count > 0
    return {
        "mean": np.where(measured, mean, latest),
        "lowest": np.where(measured, so_far(np.minimum, values, np.inf), latest),
        "highest": np.where(measured, so_far(np.maximum, values, -np.inf), latest),
        "slope": count * covariance / (count * variance + _SLOPE_PRIOR),
        "years_ago": np.where(measured, years[landmarks.rows] - so_far(np.maximum, years, -np.inf), 0.0),
        "imputed": (~measured).astype(float),
    }


def _changes(column: Column, landmarks: Landmarks) -> bool:
    measure = column.source
    if measure.constant or measure.kind == "category" or measure.modality in _NO_COURSE:
        return False
    values = landmarks.visits[measure.name].to_numpy(dtype=float)
    measured = ~np.isnan(values)
    values, person = values[measured], landmarks.owners[measured]
    moved = (np.diff(values) != 0) & (np.diff(person) == 0)
    return _count_people(person[1:][moved]) >= MIN_PEOPLE_STORED


def without_redundancy(table: pd.DataFrame, person: np.ndarray) -> pd.DataFrame:
    """`table` less the columns at which unpenalised models fail: those that follow from earlier ones, or hardly vary.

    `person` says whose each row is, as a number from 0.
    """
    values = table.to_numpy()
    people = np.array([_count_people(person[_is_unusual(column)]) for column in values.T])
    kept = np.flatnonzero(people >= min(MIN_PEOPLE_STORED, people.max()))
    if len(values) > len(kept):
        triangle = _centred_triangle(values, kept)
        unexplained, whole = np.abs(np.diagonal(triangle)), np.linalg.norm(triangle, axis=0)
        kept = kept[unexplained >= 1e-6 * whole]
    return table.iloc[:, kept]


def _is_unusual(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(values)) > 1e-9 * np.abs(values).max()


def _count_people(person: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(person)))


def _centred_triangle(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The R of the QR decomposition of these columns, once centred. It is updated with each lot of rows."""
    centre = values.mean(axis=0)[columns]
    triangle = np.empty((0, len(columns)))
    for start in range(0, len(values), _ROWS_AT_ONCE):
        lot = values[start : start + _ROWS_AT_ONCE, columns] - centre
        triangle = np.linalg.qr(np.vstack([triangle, lot]), mode="r")
    return triangle


def _names(columns: Collection[Column], taken: Collection[str]) -> tuple[str, ...]:
    """Names that R and every boosting library accept, and that no outcome or forecast has."""
    names = ("_".join(filter(None, (column.source.name, column.category))) for column in columns)
    return tuple(re.sub(r"\W+", "_", name) + "_latest" * (name in taken) for name in names)


def _distinct(names: pd.Index) -> list[str]:
    repeats = names.to_series().groupby(level=0).cumcount()
    return [f"{name}_{repeat + 1}" if repeat else name for name, repeat in zip(names, repeats, strict=True)]
