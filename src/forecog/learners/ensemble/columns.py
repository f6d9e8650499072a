"""From a cohort's measures, however many and of whatever kind, to a modest table of comparable numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.cohort.arrays import columns_of
from forecog.learners.ensemble.scale import Scale
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import headcount
from forecog.tasks import Event, Examples
from forecog.workers import by_blocks

_EVENTS_A_COLUMN = 6
_ROOM = (32, 128)
"""A modality has room for a column for every few events, within these limits. One with more columns keeps its clear
predictors, and principal components of the rest."""
_COMPONENTS = 8
MOST_LEVELS = 20
"""Of a category. Its rarer levels are taken together."""
_MOST_ROWS = 10_000
_MOST_SPREADS = 10.0


@dataclass(frozen=True, eq=False)
class Source:
    """A numeric measure, or whether a category has one level."""

    measure: str
    level: str | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    """Principal components of some sources."""

    sources: Array
    loadings: Array

    def apply(self, scaled: np.ndarray) -> np.ndarray:
        block = scaled[:, self.sources]
        gaps = np.isnan(block)
        return np.where(gaps.all(axis=1, keepdims=True), np.nan, np.where(gaps, 0.0, block) @ self.loadings)


@dataclass(frozen=True, eq=False)
class Columns:
    """The `kept` sources in standard units, then the `summaries` of crowded modalities."""

    sources: tuple[Source, ...]
    scale: Scale
    kept: Array
    summaries: tuple[Summary, ...]

    @classmethod
    def fit(cls, examples: Examples) -> Columns:
        visits, inputs = examples.landmarks.visits, {measure.name: measure for measure in examples.question.inputs}
        person = examples.landmarks.owners
        sources = [source for measure in inputs.values() for source in _sources(measure, visits[measure.name], person)]
        values = _read(sources, visits)
        scale = Scale.fit(values, most_bend=0.8)
        scores = {measure.name for measure in examples.question.scores}
        groups = np.array(["score" if s.measure in scores else inputs[s.measure].modality for s in sources])
        kept, summaries = np.ones(len(sources), dtype=bool), []
        room = int(np.clip(examples.cases // _EVENTS_A_COLUMN, *_ROOM))
        for group in sorted(set(groups) - {"score"}):
            if len(crowd := np.flatnonzero(groups == group)) > room:
                scaled = _scaled(scale.take(crowd), values[:, crowd])
                rest = np.delete(np.arange(len(crowd)), _clear_predictors(scaled, person, examples, room - _COMPONENTS))
                kept[crowd[rest]] = False
                summaries.append(Summary(crowd[rest], _principal_axes(scaled[:, rest])))
        return cls(tuple(sources), scale, np.flatnonzero(kept), tuple(summaries))

    def encode(self, visits: pd.DataFrame) -> np.ndarray:
        """Visits by columns, with NaN for gaps."""
        values = _read(self.sources, visits)

        def encode_block(rows: slice) -> np.ndarray:
            scaled = _scaled(self.scale, values[rows])
            return np.hstack([scaled[:, self.kept], *(summary.apply(scaled) for summary in self.summaries)])

        return np.concatenate(by_blocks(encode_block, len(values)))

    @property
    def measures(self) -> list[str | None]:
        """The measure behind each column, or None for a principal component."""
        components = sum(summary.loadings.shape[1] for summary in self.summaries)
        return [self.sources[source].measure for source in self.kept] + [None] * components

    @property
    def categories(self) -> np.ndarray:
        """The columns that stand for a level of a category."""
        return np.flatnonzero([self.sources[source].level is not None for source in self.kept])

    def unscale(self, column: int, scaled: np.ndarray) -> np.ndarray:
        """Values of one kept column, in its measure's own units."""
        return self.scale.take(self.kept[column]).backward(scaled)


def _scaled(scale: Scale, values: np.ndarray) -> np.ndarray:
    return scale.forward(values).clip(-_MOST_SPREADS, _MOST_SPREADS)


def _sources(measure: Measure, column: pd.Series, person: np.ndarray) -> list[Source]:
    if measure.kind != "category":
        known = column.notna().to_numpy()
        usable = headcount(person[known]) >= MIN_PEOPLE_STORED and column.min() < column.max()
        return [Source(measure.name)] if usable else []
    people = pd.Series(person).groupby(column.array).nunique()
    common = people[people >= MIN_PEOPLE_STORED].sort_values(ascending=False, kind="stable").index[:MOST_LEVELS]
    return [Source(measure.name, level) for level in (common if len(people) > 2 else common[1:])]


def _read(sources: Sequence[Source], visits: pd.DataFrame) -> np.ndarray:
    values = np.empty((len(visits), len(sources)), order="F")
    numeric = [position for position, source in enumerate(sources) if source.level is None]
    values[:, numeric] = columns_of(visits, [sources[position].measure for position in numeric])
    categories = {source.measure for source in sources if source.level is not None}
    factorized = {name: visits[name].array.factorize() for name in categories}
    for position, source in enumerate(sources):
        if source.level is not None:
            codes, levels = factorized[source.measure]
            # A gap's code is -1, which picks the last.
            values[:, position] = np.array([*(level == source.level for level in levels), np.nan])[codes]
    return values


def _clear_predictors(scaled: np.ndarray, person: np.ndarray, examples: Examples, most: int) -> np.ndarray:
    """The columns whose first values go with an outcome far beyond what chance gives among so many."""
    outcomes = pd.DataFrame({"event": np.where(examples.at_risk, examples.event == Event.ENDPOINT, np.nan)})
    scores = examples.later.groupby("landmark")[[measure.name for measure in examples.question.scores]].mean()
    by_person = outcomes.join(scores.set_axis(range(scores.shape[1]), axis=1)).groupby(examples.person).first()
    first, second = _standard(pd.DataFrame(scaled).groupby(person).first()), _standard(by_person)
    together = (first != 0).T.astype(float) @ (second != 0)
    evidence = np.abs(first.T @ second / np.sqrt(together + 1)).max(axis=1)
    best = np.argsort(-evidence, kind="stable")[:most]
    return best[evidence[best] > np.sqrt(2 * np.log(together.size)) + 0.5]


def _standard(table: pd.DataFrame) -> np.ndarray:
    return ((table - table.mean()) / table.std()).fillna(0.0).to_numpy()


def _principal_axes(scaled: np.ndarray) -> np.ndarray:
    """Loadings that give components of unit variance."""
    rows = scaled[~np.isnan(scaled).all(axis=1)]
    rows = np.nan_to_num(rows[:: -(-len(rows) // _MOST_ROWS)])
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    # With few rows, the axes would span the rows themselves.
    count = max(1, min(_COMPONENTS, len(rows) // (2 * MIN_PEOPLE_STORED)))
    return (axes / np.sqrt(variances.clip(0.1)))[:, ::-1][:, :count]
