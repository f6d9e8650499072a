"""A trial's people as they stood at randomisation, from a table that may also hold screening and later visits."""

from __future__ import annotations

from dataclasses import replace

from forecog.cohort import Cohort

_FIRST_DAY = 0.003
"""In years. Trials number the day of baseline either 0 or 1."""
_BASELINE_WINDOW = 1 / 12


def at_baseline(cohort: Cohort) -> Cohort:
    """One visit a person: their baseline, with its gaps filled from screening.

    Baseline is the person's first visit or, if the table times that before 0, their last visit up to the first day.
    A score at screening is no part of a history: a model would read the weeks between the two as a trend.
    """
    visits = cohort.visits
    person = visits["participant"]
    entry = cohort.entry_of(person)
    by_first_day = (entry < 0) & (entry + visits["years"] <= _FIRST_DAY) & cohort.is_visit
    known = visits[by_first_day | ~person.duplicated()]

    latest = known.groupby("participant", sort=False).last().reset_index()
    after_entry = latest["years"]
    entry_years = cohort.entry_of(latest["participant"]) + after_entry
    return replace(
        cohort,
        visits=latest.assign(years=0.0, origin=latest["origin"] - after_entry)[visits.columns],
        entry_years=dict(zip(latest["participant"], entry_years.round(9) + 0.0, strict=True)),
    )


def late_entrants(cohort: Cohort) -> list[str]:
    """Those whose first visit is after baseline, in a table where half or more begin there."""
    late = [person for person, years in cohort.entry_years.items() if years > _BASELINE_WINDOW]
    return late if 2 * len(late) <= cohort.visits["participant"].nunique() else []
