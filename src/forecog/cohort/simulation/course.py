"""Who enrols, and the hidden course of their disease and their life.

Severity is 0 where MCI begins and 1 where dementia does, and rises in a straight line until then. A person's state at
baseline sets the median of that rate, and chance sets the rest, so the time to onset is log-normal. No measure at
baseline can see the chance. Death follows Gompertz's law.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

# Table 1 of Tabarestani et al. (2022), with its two MCI groups pooled. APOE4 and amyloid are our own round figures.
GROUPS = pd.DataFrame(
    {
        "size": [328, 632, 157],
        "female": [0.466, 0.410, 0.465],
        "age": [75.01, 71.76, 76.77],
        "age_sd": [5.71, 7.41, 6.99],
        "education": [16.5, 16.2, 14.7],
        "education_sd": [2.9, 2.8, 3.2],
        "apoe4_frequency": [0.15, 0.30, 0.43],
        "amyloid": [-0.85, -0.25, 0.7],
    },
    index=["CN", "MCI", "Dementia"],
)
RACES = {
    "White": 0.915,
    "Black": 0.047,
    "Asian": 0.02,
    "More than one": 0.011,
    "Am Indian/Alaskan": 0.003,
    "Hawaiian/Other PI": 0.002,
    "Unknown": 0.002,
}
ETHNICITIES = {"Not Hisp/Latino": 0.957, "Hisp/Latino": 0.038, "Unknown": 0.005}
MARITAL_STATES = {"Married": 0.755, "Widowed": 0.11, "Divorced": 0.095, "Never married": 0.036, "Unknown": 0.004}

# Lasting ways in which a person differs from others of the same severity, each a standard normal.
TRAITS = ("memory", "function", "speed", "complaint", "metabolism", "tau", "shrinkage", "ventricles")

LOG_RATE_SD = 0.7
RATE_IN_DEMENTIA = 0.3
MORTALITY_DOUBLING_YEARS = 7.0
_INTEGRATION_STEPS = 100


def draw_people(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a row for each person at baseline, with their demographics, `severity`, traits and `amyloid` (0 to 1)."""
    group = GROUPS.iloc[rng.permutation(_quotas(n))].reset_index(names="name")
    female = rng.random(n) < group["female"]
    apoe4 = rng.binomial(2, group["apoe4_frequency"])
    amyloid = rng.normal(group["amyloid"] + 0.8 * apoe4, 1)
    return pd.DataFrame(
        {
            "group": group["name"],
            "female": female,
            "age": rng.normal(group["age"], group["age_sd"]).clip(54, 92).round(1),
            "education": rng.normal(group["education"], group["education_sd"]).clip(4, 20).round(),
            "apoe4": apoe4,
            "race": _choose(RACES, n, rng),
            "ethnicity": _choose(ETHNICITIES, n, rng),
            "marital_state": _choose(MARITAL_STATES, n, rng),
            "head_size": rng.lognormal(np.where(female, -0.07, 0.05), 0.075),
            "amyloid": _logistic(2.5 * amyloid),
            "severity": _severity(group["name"], 0.4 * amyloid + rng.normal(0, 0.9, n)),
            **{trait: rng.normal(size=n) for trait in TRAITS},
        }
    )


def draw_course(people: pd.DataFrame, rng: np.random.Generator, *, deaths: bool) -> pd.DataFrame:
    """Add `rate` (severity a year), `onset_years`, `mortality` (the hazard at baseline) and `death_years`."""
    rate = rng.lognormal(_median_log_rate(people), LOG_RATE_SD)

    mortality = 0.022 * 2 ** ((people["age"] - 75) / MORTALITY_DOUBLING_YEARS)
    mortality *= np.exp(0.25 * people["severity"] - 0.35 * people["female"])
    # A person dies when their cumulative hazard reaches a standard exponential draw.
    hazard_at_death = rng.exponential(size=len(people))
    growth = 1 + hazard_at_death * np.log(2) / MORTALITY_DOUBLING_YEARS / mortality
    death = MORTALITY_DOUBLING_YEARS * np.log2(growth)

    return people.assign(
        rate=rate,
        onset_years=((1 - people["severity"]) / rate).clip(lower=0),
        mortality=mortality if deaths else 0.0,
        death_years=death if deaths else np.inf,
    )


def onset_by(people: pd.DataFrame, years: np.ndarray) -> np.ndarray:
    """The probability that dementia has begun by each of `years`, in a row for each person.

    It is Phi((log t - log median) / LOG_RATE_SD), and NaN for those who had dementia at baseline.
    """
    from scipy.special import ndtr

    distance = (1 - people["severity"]).where(people["severity"] < 1)
    log_median = (np.log(distance) - _median_log_rate(people)).to_numpy()
    with np.errstate(divide="ignore"):
        return ndtr((np.log(years) - log_median[:, None]) / LOG_RATE_SD)


def alive_at(people: pd.DataFrame, years: np.ndarray) -> np.ndarray:
    """The probability of being alive at each of `years`, in a row for each person.

    It is exp(-m d (2^(t/d) - 1) / log 2), where m is the hazard at baseline and d the years in which it doubles.
    """
    growth = (2 ** (years / MORTALITY_DOUBLING_YEARS) - 1) * MORTALITY_DOUBLING_YEARS / np.log(2)
    return np.exp(-people["mortality"].to_numpy()[:, None] * growth)


def true_risks(people: pd.DataFrame, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Each person's probability of onset by `horizon`, and of death before both.

    With F the distribution of onset and S the survival, these are the integrals of S dF and of -(1 - F) dS. They are
    taken by the trapezium rule, on steps that are shortest near baseline.
    """
    times = horizon * np.linspace(0, 1, _INTEGRATION_STEPS + 1)[None] ** 2
    onset, alive = onset_by(people, times), alive_at(people, times)

    alive_in_step = (alive[:, 1:] + alive[:, :-1]) / 2
    free_in_step = 1 - (onset[:, 1:] + onset[:, :-1]) / 2
    dementia = (np.diff(onset) * alive_in_step).sum(axis=1)
    death = (-np.diff(alive) * free_in_step).sum(axis=1)
    return dementia, death


def advance(visits: pd.DataFrame) -> pd.DataFrame:
    """Move each row from its person's baseline to the time in its `years`, and add the brain's true state then."""
    years, rate = visits["years"], visits["rate"]
    before_onset = np.minimum(years, visits["onset_years"])
    # Once dementia has begun, people decline at much more similar rates.
    later_rate = RATE_IN_DEMENTIA * (rate / RATE_IN_DEMENTIA) ** 0.35
    severity = visits["severity"] + rate * before_onset + later_rate * (years - before_onset)
    loss = 0.75 * (severity - 1) + 0.028 * (visits["age"] + years - 74) + 0.5 * visits["shrinkage"]
    return visits.assign(
        severity=severity,
        amyloid=visits["amyloid"] * (1 + 0.015 * years),
        atrophy=_logistic(loss),
        hippocampus_scale=1 - 0.5 * _logistic(loss),
        ventricle_scale=4 ** _logistic(loss + 0.8 * visits["ventricles"]),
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


def _logistic(x: np.ndarray | pd.Series) -> np.ndarray:
    return 1 / (1 + np.exp(-np.asarray(x)))


def _quotas(n: int) -> np.ndarray:
    """The group of each of `n` people, in the published proportions as nearly as whole numbers allow."""
    shares = GROUPS["size"].cumsum() / GROUPS["size"].sum()
    return np.searchsorted(shares, (np.arange(n) + 0.5) / n)


def _severity(group: pd.Series, standing: np.ndarray) -> np.ndarray:
    """Severity within the range of a person's diagnosis, rising with their `standing` in that group."""
    place = _logistic(standing)
    return np.select([group == "CN", group == "MCI"], [-1.0 + place, 0.9 * place], 1.0 + 0.65 * place)


def _choose(shares: Mapping[str, float], n: int, rng: np.random.Generator) -> pd.Categorical:
    return pd.Categorical.from_codes(rng.choice(len(shares), n, p=list(shares.values())), list(shares))
