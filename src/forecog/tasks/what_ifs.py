"""Landmarks as they are, and again with some measures substituted."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.tasks.examples import Landmarks


class WhatIfs(Landmarks):
    """The `actual` landmarks, then a copy of them, as different people, for each of the `substitutions`.

    A substitution takes the named measures from other landmarks with the same visits and gaps. The copies' tables
    are only built if asked for, so that a predictor that treats measures separately can do without them.
    """

    actual: Landmarks
    substitutions: Sequence[tuple[Landmarks, Collection[str]]]

    def __init__(self, actual: Landmarks, substitutions: Sequence[tuple[Landmarks, Collection[str]]]) -> None:
        rows = np.arange(len(substitutions) + 1)[:, None] * len(actual.visits) + actual.rows
        vars(self).update(actual=actual, substitutions=substitutions, rows=rows.ravel())

    @property
    def copies(self) -> int:
        """With the actual landmarks."""
        return len(self.substitutions) + 1

    @cached_property
    def visits(self) -> pd.DataFrame:
        return self._stacked("visits")

    @cached_property
    def known(self) -> pd.DataFrame:
        return self._stacked("known")

    @cached_property
    def years_followed(self) -> np.ndarray:
        return np.tile(self.actual.years_followed, self.copies)

    def latest(self, column: str) -> pd.Series:
        sources = [self.actual, *(other if column in names else self.actual for other, names in self.substitutions)]
        distinct = list(dict.fromkeys(sources))
        values = pd.concat([source.latest(column) for source in distinct], ignore_index=True).array
        starts = len(self.actual) * np.array([distinct.index(source) for source in sources])
        return pd.Series(values.take(np.add.outer(starts, np.arange(len(self.actual))).ravel()), name=column)

    def split(self, size: int) -> Iterator[WhatIfs]:
        """The same substitutions, for at most `size` of the actual landmarks at a time."""
        sources = list({self.actual, *(other for other, _ in self.substitutions)})
        for chunks in zip(*(source.chunks(size) for source in sources), strict=True):
            part = dict(zip(sources, chunks, strict=True))
            yield WhatIfs(part[self.actual], [(part[other], names) for other, names in self.substitutions])

    def _stacked(self, table: str) -> pd.DataFrame:
        actual: pd.DataFrame = getattr(self.actual, table)
        count, copies = len(actual), self.copies
        stacked = actual.take(np.tile(np.arange(count), copies)).reset_index(drop=True)
        changed = {name: stacked[name].to_numpy(copy=True) for _, names in self.substitutions for name in names}
        for copy, (other, names) in enumerate(self.substitutions, start=1):
            for name in names:
                changed[name][copy * count : (copy + 1) * count] = getattr(other, table)[name].to_numpy()
        person = (np.arange(copies)[:, None] * count + pd.factorize(actual["participant"])[0]).ravel()
        changed["participant"] = np.strings.zfill(person.astype(str), 9)
        columns = {
            name: pd.array(values, "str") if values.dtype.kind in "OU" else values for name, values in changed.items()
        }
        return pd.DataFrame({**stacked, **columns})
