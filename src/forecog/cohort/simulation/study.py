"""The study's design: who joins which phase and site, when they are seen, what is recorded, and when they leave."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.simulation.biomarkers import ASSAY_LIMITS, VOLUMES
from forecog.cohort.simulation.clinic import ECOG

LONGEST_YEARS = 12
MONTHS = np.array([0, 3, *range(6, 12 * LONGEST_YEARS + 1, 6)])
DOWNLOADED = np.datetime64("2023-08-30")

PHASES = ("ADNI1", "ADNIGO", "ADNI2", "ADNI3")
PHASE_OPENS = np.array(["2005-09-01", "2010-03-01", "2011-03-01", "2017-01-01"], dtype="datetime64[D]")
ENROLMENT_DAYS = np.array([730, 360, 900, 1000])
# The share of each enrolment label that joins each phase. Early MCI did not exist in the first.
PHASE_SHARES = pd.DataFrame(
    {
        "CN": [0.50, 0.0, 0.38, 0.12],
        "EMCI": [0.0, 0.36, 0.54, 0.10],
        "LMCI": [0.71, 0.0, 0.24, 0.05],
        "AD": [0.56, 0.0, 0.36, 0.08],
    }
)
EVEN_SHARES = [0.48, 0.08, 0.36, 0.08]
SITES = 57
FIRST_SITE = 701
# Far above ADNI's own numbers, so that no row can be taken for a real person's.
FIRST_RID = 90001

# Measures that are taken together, and the share of people who have them in ADNI1, ADNIGO, ADNI2 and ADNI3.
UPTAKE = {
    ("MOCA", *ECOG): (0, 1, 1, 1),
    ("DIGITSCOR",): (1, 0, 0, 0),
    ("FDG",): (0.52, 0.98, 0.98, 0.6),
    ("PIB",): (0.06, 0, 0, 0),
    ("AV45",): (0, 0.98, 0.98, 0.5),
    ("FBB",): (0, 0, 0, 0.45),
    tuple(ASSAY_LIMITS): (0.53, 0.9, 0.9, 0.3),
}
TWO_YEARLY = ("FDG", "PIB", "AV45", "FBB", *ASSAY_LIMITS)
# Measures that fail together, and how often at a visit where they are due.
FAILURES = {
    ("ADAS11", "ADAS13", "ADASQ4"): 0.006,
    ("RAVLT_immediate", "RAVLT_learning", "RAVLT_forgetting", "RAVLT_perc_forgetting"): 0.006,
    ("FAQ",): 0.008,
    ("TRABSCOR",): 0.015,
    ("MOCA",): 0.012,
    ECOG: 0.01,
    VOLUMES: 0.015,
    ("Ventricles",): 0.025,
    ("Hippocampus",): 0.08,
    ("Entorhinal", "Fusiform", "MidTemp"): 0.1,
}


@dataclass(frozen=True)
class Calendar:
    """Everyone's visits, drawn to the study's end whether or not they stay.

    Each array has a row for each person and a column for each of `MONTHS`.
    """

    days: np.ndarray
    attended: np.ndarray
    clinic: np.ndarray
    """Whether tests are given, as they are not on the telephone or at a visit for a scan alone."""
    assessed: np.ndarray
    """Whether the person attended and a diagnosis was recorded."""

    @property
    def last_assessed(self) -> np.ndarray:
        """Years from baseline to the latest visit so far with a diagnosis."""
        return np.maximum.accumulate(self.days * self.assessed, axis=1) / DAYS_A_YEAR


def enrol(people: pd.DataFrame, rng: np.random.Generator, *, confounded: bool) -> pd.DataFrame:
    """Give each person a phase, a site and a date, and number them in order of that date."""
    n = len(people)
    shares = PHASE_SHARES.T.loc[people["label"]].to_numpy() if confounded else np.tile(EVEN_SHARES, (n, 1))
    phase = rng.multinomial(1, shares).argmax(axis=1)
    site_sizes = rng.gamma(2.5, size=SITES)
    site = rng.choice(SITES, n, p=site_sizes / site_sizes.sum())
    enrolled = people.assign(
        phase=pd.Categorical.from_codes(phase, PHASES),
        field_strength=np.where(phase == 0, 1.5, 3.0),
        site=FIRST_SITE + site,
        scanner_gain=rng.lognormal(0, 0.015, SITES)[site],
        enrolled=PHASE_OPENS[phase] + rng.integers(ENROLMENT_DAYS[phase]),
    ).sort_values("enrolled", kind="stable", ignore_index=True)
    rid = FIRST_RID + enrolled.index.to_series()
    participant = rid.astype("str")
    return enrolled.assign(rid=rid, participant=participant, ptid=enrolled["site"].astype("str") + "_S_" + participant)


def draw_calendar(people: pd.DataFrame, rng: np.random.Generator) -> Calendar:
    """Draw the day of every planned visit, and whether it takes place. The first and the last always do."""
    shape = len(people), len(MONTHS)
    phase = people["phase"].cat.codes.to_numpy()[:, None]
    first_phase, last_phase = phase == 0, phase == len(PHASES) - 1
    clinic = (MONTHS % 12 == 0) | ((MONTHS == 6) & ~last_phase) | ((MONTHS == 18) & first_phase)
    planned = np.where(MONTHS == 3, ~first_phase & ~last_phase, clinic | ~last_phase)

    certain = np.isin(MONTHS, MONTHS[[0, -1]])
    attendance = np.where(clinic, np.where(MONTHS <= 24, 0.95, 0.88), 0.55)
    attended = certain | (planned & (rng.random(shape) < attendance))
    lateness = rng.normal(4, 14, shape).clip(-35, 45)
    return Calendar(
        days=(MONTHS / 12 * DAYS_A_YEAR + lateness * ~certain).round().astype(int),
        attended=attended,
        clinic=clinic,
        assessed=certain | (attended & clinic & (rng.random(shape) < 0.985)),
    )


def draw_leaving(people: pd.DataFrame, calendar: Calendar, rng: np.random.Generator, *, confounded: bool) -> np.ndarray:
    """Draw the years until each person leaves, which they do straight after a visit with a diagnosis."""
    stay = 7.0 * rng.weibull(1.6, len(people))
    stay = np.minimum(stay, (DOWNLOADED - people["enrolled"]).dt.days / DAYS_A_YEAR).to_numpy()
    if confounded:
        stay = np.where(people["group"] == "Dementia", np.minimum(stay, 2.2), stay)
    times = calendar.last_assessed
    return np.where(times <= stay[:, None], times, 0).max(axis=1)


def list_visits(people: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """A row for each visit that takes place, in order, holding that person's baseline columns too."""
    years = calendar.days / DAYS_A_YEAR
    end = np.minimum(people["leaving_years"], people["death_years"]).to_numpy()
    person, slot = took_place = np.nonzero(calendar.attended & (years <= end[:, None]))
    visits = people.iloc[person].reset_index(names="person")
    return visits.assign(
        month=MONTHS[slot],
        days=calendar.days[took_place],
        years=years[took_place],
        date=visits["enrolled"] + calendar.days[took_place].astype("timedelta64[D]"),
        clinic=calendar.clinic[took_place],
        assessed=calendar.assessed[took_place],
    )


def leave_gaps(
    measures: dict[str, np.ndarray], visits: pd.DataFrame, rng: np.random.Generator, *, confounded: bool
) -> dict[str, np.ndarray]:
    """Blank whatever was not due, not offered in the person's phase, declined or spoiled."""
    n, month, clinic = len(visits), visits["month"].to_numpy(), visits["clinic"].to_numpy()
    person, phase = visits["person"].to_numpy(), visits["phase"].cat.codes.to_numpy()
    scanned = (clinic | (month == 3)) & (rng.random(n) < np.interp(month, [0, 6, 24, 72], [1, 0.93, 0.85, 0.4]))
    repeated = (month == 0) | ((month % 24 == 0) & (rng.random(n) < 0.6))

    kept = dict.fromkeys(measures, clinic) | dict.fromkeys(VOLUMES, scanned) | dict.fromkeys(TWO_YEARLY, repeated)
    kept["LDELTOTAL"] = month % 12 == 0

    def keep_only(names: tuple[str, ...], rows: np.ndarray) -> None:
        kept.update({name: kept[name] & rows for name in names})

    for names, shares in UPTAKE.items():
        keep_only(names, rng.random(person[-1] + 1)[person] < np.array(shares)[phase])
    for names, rate in FAILURES.items():
        keep_only(names, rng.random(n) >= rate)
    if confounded:
        keep_only(("TRABSCOR",), rng.normal(visits["severity"], 0.5) < 2.2)
    # Adding zero turns a rounded -0.0 into 0.0.
    return {name: np.where(kept[name], values + 0.0, np.nan) for name, values in measures.items()}
