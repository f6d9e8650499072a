"""Who enrols, and the state of their disease at baseline."""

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


def draw_people(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """A row a person. `severity` is 0 where MCI begins and 1 where dementia does, and `amyloid` runs from 0 to 1."""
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
            "amyloid": logistic(2.5 * amyloid),
            "severity": _severity(group["name"], 0.4 * amyloid + rng.normal(0, 0.9, n)),
            **{trait: rng.normal(size=n) for trait in TRAITS},
        }
    )


def logistic(x: np.ndarray | pd.Series) -> np.ndarray:
    return 1 / (1 + np.exp(-np.asarray(x)))


def _quotas(n: int) -> np.ndarray:
    shares = GROUPS["size"].cumsum() / GROUPS["size"].sum()
    return np.searchsorted(shares, (np.arange(n) + 0.5) / n)


def _severity(group: pd.Series, standing: np.ndarray) -> np.ndarray:
    """Severity within the range of a person's diagnosis, rising with their `standing` in that group."""
    place = logistic(standing)
    return np.select([group == "CN", group == "MCI"], [-1.0 + place, 0.9 * place], 1.0 + 0.65 * place)


def _choose(shares: Mapping[str, float], n: int, rng: np.random.Generator) -> pd.Categorical:
    return pd.Categorical.from_codes(rng.choice(len(shares), n, p=list(shares.values())), list(shares))
