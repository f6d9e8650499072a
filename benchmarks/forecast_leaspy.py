"""Leaspy's side of the forecast benchmarks, run in its own environment: forecast_leaspy.py NAME FOLDER...

A logistic course of three measures over age, fitted by 3,000 iterations. Histories are personalised by the posterior
mean, which takes them all at once.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from leaspy.io.data import Data
from leaspy.models import LogisticModel

HORIZONS = np.array([0.5, 1, 2, 3, 4, 5, 6, 8, 10])
BEST_AND_WORST = {"mmse": (30, 0), "bvrt": (15, 0), "ist": (40, 0), "cdr_global": (0, 3), "nwbv": (0.9, 0.6)}


def as_data(visits: pd.DataFrame) -> Data:
    """Each measure from 0 at its best to 1 at its worst."""
    scaled = {name: (visits[name] - a) / (b - a) for name, (a, b) in BEST_AND_WORST.items() if name in visits}
    table = pd.DataFrame({"ID": visits["participant"].astype(str), "TIME": visits["age"], **scaled})
    return Data.from_dataframe(table.dropna(subset=list(scaled), how="all"))


def main(name: str, folder: Path) -> None:
    training, histories = pd.read_csv(folder / "training.csv"), pd.read_csv(folder / "histories.csv")
    for visits in (training, histories):  # Ages in whole years would tie some visits.
        visits["age"] = visits.groupby("participant")["age"].transform("first") + visits["years"]
    model = LogisticModel("course", dimension=3, source_dimension=2, obs_models="gaussian-diagonal")
    model.fit(as_data(training), "mcmc_saem", n_iter=3000, seed=0, progress_bar=False)
    known = as_data(histories)
    people = model.personalize(known, "mean_posterior", seed=0, progress_bar=False)
    ages = histories.groupby("participant")["age"].last()
    courses = model.estimate({landmark: list(ages[int(landmark)] + HORIZONS) for landmark in known.individuals}, people)
    untested = np.full(len(HORIZONS), training["mmse"].median())
    mmse = [
        30 * (1 - courses[str(landmark)][:, 0]) if str(landmark) in courses else untested for landmark in ages.index
    ]
    rows = pd.MultiIndex.from_product([ages.index, HORIZONS], names=["participant", "horizon"])
    pd.DataFrame({"mmse": np.ravel(mmse)}, rows).to_csv(folder / f"{name}.csv")


if __name__ == "__main__":
    for path in sys.argv[2:]:
        main(sys.argv[1], Path(path))
