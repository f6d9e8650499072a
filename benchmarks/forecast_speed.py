"""Training beside scikit-survival's Cox model with LightGBM's quantiles, as whole processes that may use every core.

    python -m benchmarks.forecast_speed

Both learn the risk of dementia and MMSE's median and interval, from the same table. Each time is the median of three.
It needs .peers/sksurv.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.timing import FORECOG, REAL_DATA, peer_python, print_table, time_process
from forecog import simulate_cohort


def synthetic(people: int) -> pd.DataFrame:
    cohort = simulate_cohort(people, seed=0).cohort
    numeric = [name for name, each in cohort.measures.items() if each.modality != "context" and each.kind != "category"]
    return cohort.visits[["participant", "years", "diagnosis", "sex", *numeric]].round(3)


def rows(folder: Path) -> Iterator[list]:
    tables = {"PAQUID": pd.read_csv(REAL_DATA / "cohorts/paquid.csv"), "1,200 synthetic people": synthetic(1200)}
    for name, table in tables.items():
        table.to_csv(folder / "training.csv", index=False)
        table.head(1).to_csv(folder / "histories.csv", index=False)
        options = ["--set", "forecast.scores=mmse", "-o", folder / "model.forecog", "--overwrite"]
        training = [*FORECOG, "train", folder / "training.csv", *options]
        script = Path(__file__).with_name("forecast_sksurv.py")
        peer = [peer_python("sksurv"), script, "cox-history,lightgbm", folder]
        turns = [(time_process(training).seconds, time_process(peer).seconds) for _ in range(3)]
        ours, theirs = map(median, zip(*turns, strict=True))
        yield [name, ours, theirs, f"{theirs / ours:.1f}x"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["cohort", "forecog, s", "Cox and LightGBM, s", "ratio"], rows(Path(scratch)))
