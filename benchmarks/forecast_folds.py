"""Cross-validation folds of a real cohort as plain tables, so that any tool in any environment can be scored on them.

A fold's folder holds `training.csv` and `histories.csv`, in the tidy layout. A history is a held-out person's visits up
to one at which they were free of dementia, and its `participant` is that landmark's number. A tool writes `NAME.csv`
there, with `participant`, `horizon` and any of `risk_dementia`, `mmse`, `mmse_low` and `mmse_high`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import PEERS, REAL_DATA
from forecog import read_cohort
from forecog.tasks import Examples, TaskSettings, build_examples

HORIZONS = np.array([0.5, 1, 2, 3, 4, 5, 6, 8, 10])
FOLDS = 5
TABLES = {"paquid": "paquid.csv", "oasis2": "oasis2_longitudinal.csv", "dallas": "dallas.csv"}
WORK = PEERS / "forecasts"


def write_folds(name: str, seed: int) -> tuple[Examples, list[Path]]:
    """The landmarks to be scored, and a folder for each fold."""
    cohort = read_cohort(REAL_DATA / "cohorts" / TABLES[name])
    examples = build_examples(cohort, TaskSettings())
    examples = examples.take(examples.at_risk) if examples.question.endpoint else examples
    columns = list(dict.fromkeys(["participant", "years", "diagnosis", *examples.question.input_names]))
    visits, landmarks = cohort.visits[columns], examples.landmarks.known[["participant", "years"]]
    histories = landmarks.reset_index(names="landmark").merge(visits, on="participant", suffixes=("_of_landmark", ""))
    histories = histories[histories["years"] <= histories["years_of_landmark"]]
    people = np.random.default_rng(seed).permutation(sorted(visits["participant"].unique()))
    folders = [WORK / name / f"{seed}-{fold}" for fold in range(FOLDS)]
    for fold, folder in enumerate(folders):
        folder.mkdir(parents=True, exist_ok=True)
        visits[~visits["participant"].isin(people[fold::FOLDS])].to_csv(folder / "training.csv", index=False)
        held_out = histories[histories["participant"].isin(people[fold::FOLDS])]
        held_out.assign(participant=held_out["landmark"])[columns].to_csv(folder / "histories.csv", index=False)
    return examples, folders


def read_forecasts(model: str, folders: list[Path]) -> dict[str, np.ndarray]:
    """Each forecast column, as landmarks by `HORIZONS`. It is level beyond the follow-up, to interpolate up to it."""
    table = pd.concat(pd.read_csv(folder / f"{model}.csv") for folder in folders)
    wide = table.select_dtypes("number").pivot(index="participant", columns="horizon")
    return {column: wide[column].ffill(axis=1).to_numpy() for column in wide.columns.unique(0)}
