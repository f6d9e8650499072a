"""Letting the Python interface take a cohort in whatever form the caller has it."""

from __future__ import annotations

from typing import Protocol

from forecog.cohort.cohort import Cohort
from forecog.cohort.reading import read_cohort
from forecog.cohort.sheets import Sources


class HasCohort(Protocol):
    """A `Simulation`."""

    @property
    def cohort(self) -> Cohort: ...


CohortLike = Cohort | HasCohort | Sources


def as_cohort(source: CohortLike) -> Cohort:
    held = source.cohort if hasattr(type(source), "cohort") else source  # type: ignore[union-attr]
    return held if isinstance(held, Cohort) else read_cohort(held)
