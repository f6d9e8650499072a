"""Small made-up cohorts, and settings that make every model quick."""

from functools import cache
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np
import pandas as pd
import tomli_w

from forecog import read_cohort, simulate_cohort

_CONFIGS = TemporaryDirectory()

QUICK = {
    "resamples": 40,
    "ktmnet": {"epochs": 4},
    "span-aed": {"epochs": 30},
    "ensemble": {"members": ["ridge"]},
    "random-forest": {"trees": 5},
    "boosting": {"trees": 3},
}


def as_arguments(settings):
    """Nested settings as a file for --config, which unlike --set may hold those of models that are not fitted."""
    with NamedTemporaryFile("wb", suffix=".toml", dir=_CONFIGS.name, delete=False) as config:
        tomli_w.dump(settings, config)
    return ["--config", config.name]


@cache
def simulation(people=240, seed=0):
    return simulate_cohort(people, seed=seed)


def history(participant, *diagnoses, years=None, **measures):
    """One person's yearly visits in the tidy layout."""
    years = range(len(diagnoses)) if years is None else years
    return pd.DataFrame({"participant": participant, "years": years, "diagnosis": diagnoses, **measures})


def crowd(people=60, seed=0, first="MCI"):
    """Ordinary people with five yearly visits, about half of whom reach dementia, sooner if their `memory` is poor."""
    random = np.random.default_rng(seed)
    parts = []
    for person in range(people):
        frailty = random.normal()
        onset = 0.5 + random.exponential(4 * np.exp(-1.2 * frailty))
        years = np.arange(5)
        parts.append(
            history(
                f"crowd{seed}x{person:03d}",
                *np.where(years >= onset, "dementia", first),
                age=(random.uniform(60, 85) + years).round(2),
                sex=random.choice(["F", "M"]),
                mmse=np.clip(27 - frailty - years * (0.5 + 0.3 * frailty) + random.normal(size=5), 0, 30).round(),
                memory=(50 - 8 * frailty + random.normal(0, 2, size=5)).round(3),
                site=f"S{person % 3}",
            )
        )
    return pd.concat(parts, ignore_index=True)


def among_crowd(*people, first="MCI"):
    return read_cohort(pd.concat([crowd(first=first), *people], ignore_index=True))


def of_people(examples, participants):
    return examples.take(np.isin(examples.landmarks.participants, list(participants)))
