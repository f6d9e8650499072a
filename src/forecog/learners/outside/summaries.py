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
    def fit(cls, landmarks: Landmarks, question: Question) -> Summaries:
        """Learn the imputation, the scaling and the choice of summaries from the training `landmarks`."""
        preprocessor = Preprocessor.fit(landmarks, question.inputs)
        columns = preprocessor.columns
        names = _names(columns, taken={*_TAKEN_NAMES, *(score.name for score in question.scores)})
        changing = tuple(at for at, column in enumerate(columns) if _changes(column, landmarks.visits))
        summaries = cls(preprocessor, names, changing, pd.Index([]), np.empty(0), np.empty(0))
        table = without_redundancy(summaries._every_summary(landmarks), pd.factorize(landmarks.participants)[0])
        values = table.to_numpy()
        return replace(summaries, kept=table.columns, centre=values.mean(axis=0), spread=values.std(axis=0))

    def table(self, landmarks: Landmarks) -> pd.DataFrame:
        """A row for each of `landmarks`, in the measures' own units."""
        return self._every_summary(landmarks)[self.kept]

    def standardised(self, landmarks: Landmarks) -> pd.DataFrame:
        """The table of `landmarks` as z-scores."""
        return pd.DataFrame((self.table(landmarks).to_numpy() - self.centre) / self.spread, columns=self.kept)

    def _every_summary(self, landmarks: Landmarks) -> pd.DataFrame:
        preprocessor, visits = self.preprocessor, landmarks.visits
        latest = preprocessor.transform(landmarks) * preprocessor.sd + preprocessor.mean
        parts = [pd.DataFrame(latest, columns=self.names)]
        if self.changing:
            values = np.column_stack([preprocessor.columns[at].read(visits) for at in self.changing])
            stems = [self.names[at].removesuffix("_latest") for at in self.changing]
            for kind, summary in _course(values, landmarks, latest[:, self.changing]).items():
                parts.append(pd.DataFrame(summary, columns=[f"{stem}_{kind}" for stem in stems]))
        first_visit = visits.groupby("participant", sort=False)["years"].transform("first")
        followed = (visits["years"] - first_visit).to_numpy()[landmarks.rows]
        table = pd.concat(parts, axis=1).assign(years_followed=followed)
        return table.set_axis(_distinct(table.columns), axis=1)


def _course(values: np.ndarray, landmarks: Landmarks, latest: np.ndarray) -> dict[str, np.ndarray]:
    """Summaries of each column of `values`, which has a row a visit, over the visits up to each landmark."""
    person = pd.factorize(landmarks.visits["participant"])[0]

    def so_far(how: str, terms: np.ndarray, neutral: float) -> np.ndarray:
        by_person = pd.DataFrame(np.where(np.isnan(values), neutral, terms)).groupby(person, sort=False)
        return by_person.transform(how).to_numpy()[landmarks.rows]

    years = landmarks.visits[["years"]].to_numpy()
    count = so_far("cumsum", np.ones_like(values), 0.0)
    mean, mean_years, mean_square, mean_product = (
        so_far("cumsum", terms, 0.0) / count.clip(1) for terms in (values, years, years**2, years * values)
    )
    covariance, variance = mean_product - mean * mean_years, mean_square - mean_years**2
    measured = count > 0
    return {
        "mean": np.where(measured, mean, latest),
        "lowest": np.where(measured, so_far("cummin", values, np.inf), latest),
        "highest": np.where(measured, so_far("cummax", values, -np.inf), latest),
        "slope": count * covariance / (count * variance + _SLOPE_PRIOR),
        "years_ago": np.where(measured, years[landmarks.rows] - so_far("cummax", years, -np.inf), 0.0),
        "imputed": (~measured).astype(float),
    }


def _changes(column: Column, visits: pd.DataFrame) -> bool:
    measure = column.source
    if measure.constant or measure.kind == "category" or measure.modality in _NO_COURSE:
        return False
    by_person = visits[measure.name].groupby(visits["participant"], sort=False)
    return bool((by_person.max() > by_person.min()).sum() >= MIN_PEOPLE_STORED)


def without_redundancy(table: pd.DataFrame, person: np.ndarray) -> pd.DataFrame:
    """`table` less the columns at which unpenalised models fail: those that follow from earlier ones, or hardly vary.

    `person` says whose each row is.
    """
    values = table.to_numpy()
    differs = np.abs(values - np.median(values, axis=0)) > 1e-9 * np.abs(values).max(axis=0)
    people = pd.DataFrame(differs).groupby(person).any().sum().to_numpy()
    table = table.loc[:, people >= min(MIN_PEOPLE_STORED, people.max())]
    if len(table) <= table.shape[1]:
        return table
    centred = table.to_numpy() - table.to_numpy().mean(axis=0)
    unexplained = np.abs(np.diagonal(np.linalg.qr(centred, mode="r")))
    return table.loc[:, unexplained >= 1e-6 * np.linalg.norm(centred, axis=0)]


def _names(columns: Collection[Column], taken: Collection[str]) -> tuple[str, ...]:
    """Names that R and every boosting library accept, and that no outcome or forecast has."""
    names = ("_".join(filter(None, (column.source.name, column.category))) for column in columns)
    return tuple(re.sub(r"\W+", "_", name) + "_latest" * (name in taken) for name in names)


def _distinct(names: pd.Index) -> list[str]:
    repeats = names.to_series().groupby(level=0).cumcount()
    return [f"{name}_{repeat + 1}" if repeat else name for name, repeat in zip(names, repeats, strict=True)]
