"""Drawing a cohort, and asking for the truth behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.cohort import Cohort
from forecog.cohort.read import read_cohort
from forecog.cohort.simulation import biomarkers, clinic, course, study
from forecog.cohort.simulation.table import adnimerge_table
from forecog.errors import InputError

MOST_PEOPLE = 200_000
TRUE_AT_A_VISIT = (
    *("participant", "ptid", "years", "date", "severity", "atrophy"),
    *("hippocampus_scale", "ventricle_scale", "head_size", "field_strength"),
)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A synthetic cohort, and the truth that a real one hides. `simulate_cohort` makes one.

    Attributes
    ----------
    table
        The 116 columns of ADNIMERGE, and a last one, `SYNTHETIC`.
    true_visits
        A row for each visit, in order. `severity` is 0 where MCI begins and 1 where dementia does, and `atrophy` runs
        from 0 to 1. `hippocampus_scale` and `ventricle_scale` are volumes as shares of the intact ones, `head_size` is
        the head's volume over the average, and `field_strength` is in tesla.
    seed
        The seed that it was drawn with.
    deaths
        Whether its people can die.
    """

    table: pd.DataFrame = field(repr=False)
    true_visits: pd.DataFrame = field(repr=False)
    seed: int
    deaths: bool
    _people: pd.DataFrame = field(repr=False)
    _last_assessed: np.ndarray = field(repr=False)

    def __repr__(self) -> str:
        return f"Simulation(synthetic, n={len(self._people)}, visits={len(self.table)}, seed={self.seed})"

    @cached_property
    def cohort(self) -> Cohort:
        """`table` as `read_cohort` reads it, with a `dead` row for each death during follow-up."""
        cohort = read_cohort(self.table)
        return replace(cohort, visits=self._with_deaths(cohort.visits)) if self.deaths else cohort

    @property
    def true_outcomes(self) -> pd.DataFrame:
        """What would have happened to each participant had nobody left the study.

        The columns are the years from baseline to onset, to the visit that diagnoses it, to death and to leaving.
        An event that never happens is at infinity, and dementia at baseline is at 0. The cohort shows only the events
        up to `leaving_years`.
        """
        visits = self._last_assessed
        onset, death = (self._people[[column]].to_numpy() for column in ("onset_years", "death_years"))
        diagnosis = np.where((onset <= visits) & (visits < death), visits, np.inf).min(axis=1)
        outcomes = self._people.assign(diagnosis_years=diagnosis)
        return outcomes[["participant", "onset_years", "diagnosis_years", "death_years", "leaving_years"]]

    def true_risk(self, horizons: float | Sequence[float] | np.ndarray) -> pd.DataFrame:
        """Give each participant's exact risks, from their hidden state at baseline.

        Parameters
        ----------
        horizons
            Years from baseline, from 0 to 12.

        Returns
        -------
        pandas.DataFrame
            A row for each participant and horizon. `risk_dementia` is the probability that dementia has begun by the
            horizon, and `risk_death` that of dying first. Both are NaN for those with dementia at baseline.
        """
        years = np.atleast_1d(np.asarray(horizons, dtype=float))
        if not (years.size and ((years >= 0) & (years <= study.LONGEST_YEARS)).all()):
            raise InputError(f"The simulated study runs for {study.LONGEST_YEARS} years. Give horizons within that.")
        risks = np.stack([course.true_risks(self._people, horizon) for horizon in years], axis=-1)
        return pd.DataFrame(
            {
                "participant": self._people["participant"].array.repeat(len(years)),
                "horizon": np.tile(years, len(self._people)),
                "risk_dementia": risks[0].ravel(),
                "risk_death": risks[1].ravel(),
            }
        )

    def _with_deaths(self, visits: pd.DataFrame) -> pd.DataFrame:
        died = self._people[self._people["death_years"] < self._people["leaving_years"]]
        years = died["death_years"]
        date = died["enrolled"] + pd.to_timedelta(np.ceil(years * DAYS_A_YEAR), unit="D")
        rows = died[["participant"]].assign(years=years, origin=years, date=date, diagnosis="dead")
        joined = pd.concat([visits, rows]).astype(visits.dtypes)
        return joined.sort_values(["participant", "years"], ignore_index=True)


def simulate_cohort(
    n: int = 1200, *, seed: int = 0, confounded: bool = True, deaths: bool = False, dropout: bool = True
) -> Simulation:
    """Draw a synthetic cohort in the layout of ADNIMERGE. The same arguments give the same cohort.

    Parameters
    ----------
    n
        The number of participants.
    seed
        The seed of the random draws.
    confounded
        As in ADNI, the first phase enrols no early MCI, people with dementia are followed for two years, and the
        most impaired miss a test. If false, phase, site, field strength and gaps say nothing of stage or outcome.
    deaths
        Let people die. The table cannot record it, so the deaths appear only in `Simulation.cohort`.
    dropout
        If false, everyone is followed for twelve years or until death, so no horizon is censored.

    Returns
    -------
    Simulation
        The table, the cohort that is read from it, and the truth behind both.

    Examples
    --------
    >>> simulation = simulate_cohort(100, seed=1)
    >>> simulation.true_risk(3).shape
    (100, 4)
    """
    if not 1 <= n <= MOST_PEOPLE:
        raise InputError(f"A cohort of {n:,} participants cannot be simulated. Ask for 1 to {MOST_PEOPLE:,}.")
    if seed < 0:
        raise InputError(f"The seed {seed} is negative. Give a whole number from 0 up.")
    rng = np.random.default_rng(seed)

    people = course.draw_course(course.draw_people(n, rng), rng, deaths=deaths)
    people = study.enrol(clinic.screen(people, rng), rng, confounded=confounded)
    calendar = study.draw_calendar(people, rng)
    leaving = study.draw_leaving(people, calendar, rng, confounded=confounded)
    people["leaving_years"] = leaving if dropout else float(study.LONGEST_YEARS)

    visits = course.advance(study.list_visits(people, calendar))
    visits["diagnosis"] = clinic.diagnose(visits, rng)
    measures = clinic.give_tests(visits, rng) | biomarkers.measure_biomarkers(visits, rng)
    measures = study.leave_gaps(measures, visits, rng, confounded=confounded)
    table = adnimerge_table(visits, measures | clinic.composites(measures), rng)
    return Simulation(table, visits[list(TRUE_AT_A_VISIT)], seed, deaths, people, calendar.last_assessed)
