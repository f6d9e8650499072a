"""What an observer of scheduled visits would see if nobody left the study, and how likely it was."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.simulation.course import alive_at, onset_by


def true_risks(people: pd.DataFrame, last_assessed: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Each person's probability of a dementia diagnosis by `horizon`, and of death before one.

    `last_assessed` has a row a person and a column a slot of the calendar: the time of the latest visit so far that
    gives a diagnosis. Onset between two such visits is diagnosed at the second, if the person lives to attend it.
    """
    times = np.maximum.accumulate(np.where(last_assessed <= horizon, last_assessed, 0), axis=1)
    onset = onset_by(people, times)
    alive = alive_at(people, np.column_stack([times, np.full(len(times), horizon)]))
    dementia = (np.diff(onset) * alive[:, 1:-1]).sum(axis=1)
    death = ((1 - onset) * -np.diff(alive)).sum(axis=1)
    return dementia, death


def first_diagnosis(people: pd.DataFrame, last_assessed: np.ndarray) -> np.ndarray:
    """The time of the first visit to diagnose each person's dementia, or infinity."""
    onset, death = (people[column].to_numpy()[:, None] for column in ("onset_years", "death_years"))
    return np.where((onset <= last_assessed) & (last_assessed < death), last_assessed, np.inf).min(axis=1)
