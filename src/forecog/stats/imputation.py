"""Outcomes that were not seen, as their chances under an illness-death model fitted to the same people.

Metrics then use each row's chance of having had an event by a horizon, given all that was seen of it. Their intervals
allow for the model being an estimate, through each row's first-order influence on its parameters.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from forecog.stats.bootstrap import Influence, Sensitivity, Statistic, total
from forecog.stats.censoring import Status
from forecog.stats.hazard_information import IllnessDeathFit
from forecog.stats.illness_death import posterior_risks

_ROWS_AT_ONCE = 8192


class Imputation:
    """The chances for the rows of a `fit`, whose people are `person`. Asking for `times` at once is quicker."""

    def __init__(self, fit: IllnessDeathFit, person: np.ndarray, times: Iterable[float] = ()) -> None:
        self.fit = fit
        self.influence = Influence(person, fit.influence())
        self._chances = {0.0: np.zeros((2, len(person)), dtype=np.float32)}
        self._work_out(np.array(sorted({*times} - {0.0})))

    def take(self, rows: np.ndarray) -> ImputedRows:
        """Some of the rows, each as often as it is named."""
        return ImputedRows(self, rows)

    def chances(self, horizon: float, cause: int) -> np.ndarray:
        if horizon not in self._chances:
            self._work_out(np.array([horizon]))
        return self._chances[horizon][cause - 1]

    def _work_out(self, times: np.ndarray) -> None:
        fit, rows = self.fit, len(self.fit.design)
        chances = np.empty((len(times), 2, rows), dtype=np.float32)
        for first in range(0, rows if len(times) else 0, _ROWS_AT_ONCE):
            lot = np.arange(first, min(first + _ROWS_AT_ONCE, rows))
            hazards = fit.model.hazards(fit.design[lot])
            found = posterior_risks(fit.problem.observed.take(lot), hazards, fit.model.edges, times)
            chances[:, :, lot[0] : lot[-1] + 1] = np.transpose(found, (2, 0, 1))
        self._chances |= dict(zip(times.tolist(), chances.clip(0, 1), strict=True))


@dataclass(frozen=True, eq=False)
class ImputedRows:
    """Stands in for a `Censoring`."""

    imputation: Imputation
    rows: np.ndarray

    def status(self, horizon: float, *, cause: int = 1) -> Status:
        """Each row's chance of having had the event `cause` by `horizon`."""
        chances = self.imputation.chances(horizon, cause)[self.rows].astype(float)
        return _Imputed(horizon, chances, np.broadcast_to(1.0, len(chances)), self, cause)

    @cached_property
    def design(self) -> np.ndarray:
        return self.imputation.fit.design.take(self.rows, axis=0)


@dataclass(frozen=True, eq=False)
class _Imputed(Status):
    source: ImputedRows
    cause: int

    def total(self, if_case: ArrayLike, if_control: ArrayLike) -> Statistic:
        gain = np.subtract(if_case, if_control, dtype=np.float32)
        imputation = self.source.imputation

        @cache
        def gradient() -> np.ndarray:
            return imputation.fit.by_parameter(self._slopes * gain, self.source.design)

        term = if_control + self.outcome * np.subtract(if_case, if_control)
        return total(term, [Sensitivity(0, gradient, imputation.influence)])

    @cached_property
    def _slopes(self) -> np.ndarray:
        return self.source.imputation.fit.posterior_slopes(self.horizon, self.cause, self.source.rows)
