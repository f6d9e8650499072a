"""Inverse-probability weights, which let the people who kept coming stand in for like people who left.

People often leave a study after a visit has recorded a decline. The later scores of those who stay are then better than
everyone's would have been, and a forecast learned from them is optimistic.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from forecog.stats import maximise

_IMPAIRED = ("MCI", "dementia")
_FEWEST_LEAVERS = 20
_LATE_VISIT = 1.5
"""Someone who died within this many usual gaps of their last visit is taken to have died in the study."""
_LARGEST_WEIGHT = 10.0
_MOST_SPREADS = 4.0


def dropout_weights(later: pd.DataFrame, at_landmarks: pd.DataFrame, person: np.ndarray) -> np.ndarray:
    r"""A stabilised inverse-probability weight for each pair of a landmark and a later visit.

    The chance that a living person comes again after a visit that recorded :math:`x` is :math:`a_t \exp(\beta' x)`.
    The factor :math:`a_t`, one for each year of the study, takes up the end of funding and all other leaving that is
    unrelated to health. A later visit's weight is :math:`\exp(-\beta' \sum_k (x_k - x_0))`, where :math:`x_0` is the
    landmark's record and the sum is over the visits between the two.

    Parameters
    ----------
    later
        The pairs, as in `Examples.later`.
    at_landmarks
        A row for each landmark: its `years` in the study, and its latest `diagnosis` and scores.
    person
        Each landmark's participant, numbered from 0.

    Returns
    -------
    numpy.ndarray
        A weight for each row of `later`, with a mean of 1. All are 1 if leaving is not clearly related to the record.
    """
    landmark, attended = later["landmark"].to_numpy(), later["diagnosis"].ne("dead").to_numpy()
    scores = list(later.columns.drop(["landmark", "time", "diagnosis"]))
    start = _record(at_landmarks, scores)
    first_landmarks = np.unique(person, return_index=True)[1]

    # The pairs of a person's first landmark list each of their later visits once.
    listed = np.isin(landmark, first_landmarks)
    came_again, informative = _returns(later[listed])
    if (informative & ~came_again).sum() < _FEWEST_LEAVERS:
        return np.ones(len(later))

    recorded = _record(later, scores).groupby(landmark).ffill().to_numpy()
    recorded = np.where(np.isnan(recorded), start.to_numpy()[landmark], recorded)
    fitted_on = np.flatnonzero(listed)[informative]
    usual = pd.DataFrame(recorded[fitted_on])
    centre, spread = usual.mean().to_numpy(), usual.std().replace(0.0, np.nan).to_numpy()

    def standardised(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values - centre) / spread).clip(-_MOST_SPREADS, _MOST_SPREADS)

    year = (at_landmarks["years"].to_numpy()[landmark] + later["time"].to_numpy()).round()
    effects = _fit_staying(standardised(recorded[fitted_on]), came_again[informative], year[fitted_on])

    change = standardised(recorded) - standardised(start.to_numpy())[landmark]
    log_staying = pd.Series(change @ effects)
    before_visit = log_staying.groupby(landmark).cumsum() - log_staying
    weights = np.exp(-before_visit.to_numpy()).clip(1 / _LARGEST_WEIGHT, _LARGEST_WEIGHT)
    return weights / weights[attended].mean()


def _record(visits: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """The scores, then whether the diagnosis is each of the impaired ones."""
    diagnosis = visits["diagnosis"]
    stages = [diagnosis.eq(stage).astype(float).where(diagnosis.notna()) for stage in _IMPAIRED]
    return pd.concat([visits[scores].astype(float), *stages], axis=1, ignore_index=True)


def _returns(visits: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Whether each visit was followed by another, and whether the person lived long enough for that to be a choice."""
    dead = visits["diagnosis"].eq("dead")
    wait = visits.groupby("landmark")["time"].shift(-1) - visits["time"]
    died_next = dead.shift(-1, fill_value=False) & wait.notna()
    came_again = wait.notna() & ~died_next
    died_in_study = died_next & ~(wait > _LATE_VISIT * wait[came_again].median())
    return came_again.to_numpy(), (~dead & ~died_in_study).to_numpy()


def _fit_staying(record: np.ndarray, came_again: np.ndarray, year: np.ndarray) -> np.ndarray:
    """The log relative risks of coming again, by Poisson regression within years, shrunk by James and Stein's rule."""
    stratum = pd.factorize(year)[0]
    returns = np.bincount(stratum, came_again)

    def fitted(effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each visit's chance of a next one, and its record less the mean of its year."""
        relative = np.exp(record @ effects)
        share = relative / np.bincount(stratum, relative)[stratum]
        means = np.column_stack([np.bincount(stratum, share * column) for column in record.T])
        return share * returns[stratum], record - means[stratum]

    def log_likelihood(effects: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        chance, centred = fitted(effects)
        gradient = (came_again - chance) @ centred
        return np.log(chance[came_again]).sum(), gradient, lambda: (centred.T * chance) @ centred

    ridge = np.eye(record.shape[1])
    solution = maximise(log_likelihood, np.zeros(len(ridge)), ridge, what="The model of dropout")
    effects = solution.parameters

    # A yes or no varies less than a Poisson count, so the evidence is judged by the sandwich estimator.
    chance, centred = fitted(effects)
    contributions = (came_again - chance)[:, None] * centred
    gradient = solution.information @ effects
    wald = gradient @ np.linalg.solve(contributions.T @ contributions + ridge, gradient)
    terms = record.any(axis=0).sum()
    return effects * max(0.0, 1 - 2 * terms / wald) if wald > 0 else 0 * effects
