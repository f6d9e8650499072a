"""The scores of the Rey Auditory Verbal Learning Test, from the trials that ADNI and NACC record."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from forecog.cohort.arrays import only
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.layouts.layout import Field
from forecog.cohort.observations import Observations

_WORDS = Measure("", "words recalled", "context", low=0, high=15)


def ravlt_fields(trials: Sequence[str], delayed: str, missing: Collection[float] | None = None) -> dict[str, Field]:
    """The fields of a layout, given the columns of the five learning trials and of the delayed recall."""
    return {
        "ravlt_immediate": Field(*trials, total=True, missing=missing),
        "_ravlt_first": Field(trials[0], measure=_WORDS, missing=missing),
        "_ravlt_last": Field(trials[-1], measure=_WORDS, missing=missing),
        "_ravlt_delayed": Field(delayed, measure=_WORDS, missing=missing),
    }


def add_ravlt_scores(visits: Observations) -> None:
    """Learning is trial 5 less trial 1. Forgetting is trial 5 less the delayed recall, in words and as a percentage."""
    if "_ravlt_last" not in visits:
        return
    first, last, delayed = map(visits.numbers, ("_ravlt_first", "_ravlt_last", "_ravlt_delayed"))
    visits.add(CATALOGUE["ravlt_learning"], last - first)
    visits.add(CATALOGUE["ravlt_forgetting"], last - delayed)
    visits.add(CATALOGUE["ravlt_percent_forgetting"], 100 * (last - delayed) / only(last > 0, last))
