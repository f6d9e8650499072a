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
# Lots of these sizes stay in the processor's cache, and their working copies take little memory.
_ROWS_AT_ONCE = 4096
_CELLS_AT_ONCE = 100_000
_COURSE = ("mean", "lowest", "highest", "slope", "years_ago", "imputed")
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

        table = without_redundancy(summaries._every_summary(landmarks), landmarks.owners[landmarks.rows])
        centre, spread = np.transpose([(values.mean(), values.std()) for values in table.to_numpy().T])
        return replace(summaries, kept=table.columns, centre=centre, spread=spread), table

    def table(self, landmarks: Landmarks) -> pd.DataFrame:
        """A row for each of `landmarks`, in the measures' own units."""
        return self._every_summary(landmarks)[self.kept]

    def standardised(self, table: pd.DataFrame) -> pd.DataFrame:
        """A `table` as z-scores."""
        scores = table.to_numpy() - self.centre
        scores /= self.spread
        return pd.DataFrame(scores, columns=self.kept, copy=False)

    def _every_summary(self, landmarks: Landmarks) -> pd.DataFrame:
        preprocessor = self.preprocessor
        stems = [self.names[at].removesuffix("_latest") for at in self.changing]
        names = [*self.names, *(f"{stem}_{kind}" for kind in _COURSE for stem in stems), "years_followed"]

        columns = np.empty((len(names), len(landmarks)))
        latest = columns[: len(self.names)]
        course = columns[len(self.names) : -1].reshape(len(_COURSE), len(stems), len(landmarks))
        latest[:] = (preprocessor.transform(landmarks) * preprocessor.sd + preprocessor.mean).T
        columns[-1] = landmarks.years_followed

        later_visits = _later_visits(landmarks.owners)
        step = max(1, _CELLS_AT_ONCE // max(len(landmarks.visits), 1))
        for start in range(0, len(stems), step):
            lot = list(self.changing[start : start + step])
            values = np.array([preprocessor.columns[at].read(landmarks.visits) for at in lot])
            course[:, start : start + step] = _course(values, latest[lot], landmarks, later_visits)
        return pd.DataFrame(columns.T, columns=_distinct(pd.Index(names)), copy=False)


def _later_visits(person: np.ndarray) -> list[np.ndarray]:
    """The positions of everyone's second visit, then of everyone's third, and so on."""
    number = pd.Series(person).groupby(person).cumcount().to_numpy()
    return np.split(np.argsort(number, kind="stable"), np.cumsum(np.bincount(number))[:-1])[1:]


def _course(
    values: np.ndarray, latest: np.ndarray, landmarks: Landmarks, later_visits: list[np.ndarray]
) -> list[np.ndarray]:
    """The summaries in `_COURSE`, over the visits up to each landmark.

    `values` is measures by visits. `latest` and each summary are measures by landmarks.
    """
    gaps = np.isnan(values)

    def so_far(combine: np.ufunc, terms: np.ndarray | float, neutral: float) -> np.ndarray:
        running = np.where(gaps, neutral, terms)
        for visits in later_visits:
            running[:, visits] = combine(running.take(visits - 1, axis=1), running.take(visits, axis=1))
        return running.take(landmarks.rows, axis=1)

    years = landmarks.visits["years"].to_numpy()
    count = so_far(np.add, 1.0, 0.0)
    mean, mean_years, mean_square, mean_product = (
        so_far(np.add, terms, 0.0) / count.clip(1) for terms in (values, years, years**2, years * values)
    )
    covariance, variance = mean_product - mean * mean_years, mean_square - mean_years**2
    slope = count * covariance / (count * variance + _SLOPE_PRIOR)

    measured = count > 0
    lowest = np.where(measured, so_far(np.minimum, values, np.inf), latest)
    highest = np.where(measured, so_far(np.maximum, values, -np.inf), latest)
    years_ago = np.where(measured, years[landmarks.rows] - so_far(np.maximum, years, -np.inf), 0.0)
    return [np.where(measured, mean, latest), lowest, highest, slope, years_ago, (~measured).astype(float)]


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
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, lot]), mode="r"))
    return triangle


def _names(columns: Collection[Column], taken: Collection[str]) -> tuple[str, ...]:
    """Names that R and every boosting library accept, and that no outcome or forecast has."""
    names = ("_".join(filter(None, (column.source.name, column.category))) for column in columns)
    return tuple(re.sub(r"\W+", "_", name) + "_latest" * (name in taken) for name in names)


def _distinct(names: pd.Index) -> list[str]:
    repeats = names.to_series().groupby(level=0).cumcount()
    return [f"{name}_{repeat + 1}" if repeat else name for name, repeat in zip(names, repeats, strict=True)]
