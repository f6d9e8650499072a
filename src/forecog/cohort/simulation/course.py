"""The latent course of the disease, and of life. Each draw stands beside the distribution that it follows.

Severity rises in a straight line until it reaches 1, the onset of dementia. A person's state at baseline sets the
median of that rate, and chance sets the rest, so the time to onset is log-normal. No baseline measure sees the chance.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.simulation.people import logistic

LOG_RATE_SD = 0.7
RATE_IN_DEMENTIA = 0.3
MORTALITY_DOUBLING_YEARS = 7.0
_INTEGRATION_STEPS = 100


def draw_course(people: pd.DataFrame, rng: np.random.Generator, *, deaths: bool) -> pd.DataFrame:
    """Add `rate` (severity a year), `onset_years`, `mortality` (the hazard at baseline) and `death_years`."""
    rate = rng.lognormal(_median_log_rate(people), LOG_RATE_SD)
    mortality = 0.022 * 2 ** ((people["age"] - 75) / MORTALITY_DOUBLING_YEARS)
    mortality *= np.exp(0.25 * people["severity"] - 0.35 * people["female"])
    lifetime_hazard = rng.exponential(size=len(people))
    death = MORTALITY_DOUBLING_YEARS * np.log2(1 + lifetime_hazard * np.log(2) / MORTALITY_DOUBLING_YEARS / mortality)
    return people.assign(
        rate=rate,
        onset_years=((1 - people["severity"]) / rate).clip(lower=0),
        mortality=mortality if deaths else 0.0,
        death_years=death if deaths else np.inf,
    )


def onset_by(people: pd.DataFrame, years: np.ndarray) -> np.ndarray:
    """The probability that dementia has begun by `years` (a row a person); NaN if it had at baseline."""
    from scipy.special import ndtr

    distance = (1 - people["severity"]).where(people["severity"] < 1)
    median = (np.log(distance) - _median_log_rate(people)).to_numpy()
    with np.errstate(divide="ignore"):
        return ndtr((np.log(years) - median[:, None]) / LOG_RATE_SD)


def alive_at(people: pd.DataFrame, years: np.ndarray) -> np.ndarray:
    """The probability of being alive at `years` (a row a person), by Gompertz's law."""
    growth = (2 ** (years / MORTALITY_DOUBLING_YEARS) - 1) * MORTALITY_DOUBLING_YEARS / np.log(2)
    return np.exp(-people["mortality"].to_numpy()[:, None] * growth)


def true_risks(people: pd.DataFrame, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Each person's probability of onset by `horizon`, and of death before it."""
    times = horizon * np.linspace(0, 1, _INTEGRATION_STEPS + 1)[None] ** 2
    onset, alive = onset_by(people, times), alive_at(people, times)
    dementia = (np.diff(onset) * (alive[:, 1:] + alive[:, :-1]) / 2).sum(axis=1)
    death = (-np.diff(alive) * (1 - (onset[:, 1:] + onset[:, :-1]) / 2)).sum(axis=1)
    return dementia, death


def advance(visits: pd.DataFrame) -> pd.DataFrame:
    """Move each row, a person at baseline, on to the time in its `years`, and add the brain's true state then."""
    years, rate = visits["years"], visits["rate"]
    before_onset = np.minimum(years, visits["onset_years"])
    # Once dementia has begun, people decline at much more similar rates.
    later_rate = RATE_IN_DEMENTIA * (rate / RATE_IN_DEMENTIA) ** 0.35
    severity = visits["severity"] + rate * before_onset + later_rate * (years - before_onset)
    loss = 0.75 * (severity - 1) + 0.028 * (visits["age"] + years - 74) + 0.5 * visits["shrinkage"]
    return visits.assign(
        severity=severity,
        amyloid=visits["amyloid"] * (1 + 0.015 * years),
        atrophy=logistic(loss),
        hippocampus_scale=1 - 0.5 * logistic(loss),
        ventricle_scale=4 ** logistic(loss + 0.8 * visits["ventricles"]),
    )


def _median_log_rate(people: pd.DataFrame) -> pd.Series:
    return (
        -2.8
        + 1.15 * people["amyloid"]
        + 0.5 * people["severity"].clip(upper=0.5)
        + 0.12 * people["apoe4"]
        + 0.04 * (people["age"] - 74)
        + 0.45 * people["shrinkage"]
        + 0.3 * people["memory"]
        + 0.2 * people["function"]
        + 0.2 * people["tau"]
        + 0.2 * people["metabolism"]
    )
