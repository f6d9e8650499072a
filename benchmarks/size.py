"""Whether a larger cohort buys a better model, and at what cost, in a synthetic biobank.

    python -m benchmarks.size [PEOPLE ...]

Each person has one visit with 40 inputs, and about 1.5% reach dementia at an exact time. The error is that of a
person's ten-year risk, as a share of the mean risk. XGBoost needs the environment .peers/xgboost.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import FORECOG, peer_python, print_table, time_process
from forecog import stats

YEARS, RATE = 10, 0.0008
EFFECTS = np.concatenate([[0.9, 0.45], np.geomspace(0.25, 0.04, 20), np.zeros(18)])


def draw_people(count: int, random: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame]:
    """Standardised inputs, and the visits that hold them."""
    inputs = random.standard_normal((count, len(EFFECTS))).round(2)
    visits = pd.DataFrame({"participant": np.arange(count), "years": 0.0, "diagnosis": "nondemented"})
    tests = pd.DataFrame(inputs[:, 1:]).add_prefix("test")
    return inputs, pd.concat([visits.assign(age=(60 + 5 * inputs[:, 0]).round(2)), tests], axis=1)


def rows(people: int, folder: Path) -> Iterator[list]:
    random = np.random.default_rng(people)
    (inputs, first), (new_inputs, new) = draw_people(people, random), draw_people(5000, random)
    onset = random.exponential(np.exp(-inputs @ EFFECTS) / RATE)
    closes = random.uniform(8, 14, people)
    time, event = np.minimum(onset, closes).round(3).clip(min=0.001), onset < closes
    last = first[["participant"]].assign(years=time, diagnosis=np.where(event, "dementia", "nondemented"))
    training, asked, model, risks = (folder / name for name in ("t.csv", "new.csv", "m.forecog", "risks.csv"))
    pd.concat([first, last]).to_csv(training, index=False)
    new.to_csv(asked, index=False)
    truth = -np.expm1(-YEARS * RATE * np.exp(new_inputs @ EFFECTS))

    def error(risk: np.ndarray) -> str:
        return f"{np.abs(risk - truth).mean() / truth.mean():.3f}"

    def written() -> np.ndarray:
        return pd.read_csv(risks).sort_values("participant")["risk_dementia"].to_numpy()

    right = stats.fit_illness_death(stats.Observed.exact(time, event), inputs, edges=np.array([0.0, 7, 14]))
    hazard = np.exp(right.baselines[0]) @ [7, YEARS - 7] * np.exp(new_inputs @ right.effects.ravel())
    yield [f"{people:,}", "the right model", error(-np.expm1(-hazard)), "", "", ""]
    for name in ("ensemble", "cox"):
        cost = time_process([*FORECOG, "train", training, "--model", name, "-o", model, "--overwrite"])
        time_process([*FORECOG, "predict", model, asked, "--horizons", YEARS, "-o", risks, "--overwrite"])
        yield ["", name, error(written()), cost.seconds, cost.cpu_seconds, round(cost.peak_mb)]
    cost = time_process([*FORECOG, "evaluate", training, "-o", folder / "run", "--overwrite"])
    yield ["", "`evaluate`, with its report", "", cost.seconds, cost.cpu_seconds, round(cost.peak_mb)]
    cost = time_process([peer_python("xgboost"), Path(__file__).with_name("size_xgboost.py"), training, asked, risks])
    yield ["", "XGBoost", error(written()), cost.seconds, cost.cpu_seconds, round(cost.peak_mb)]


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:]] or [25_000, 100_000, 400_000]
    with tempfile.TemporaryDirectory() as scratch:
        table = (row for people in sizes for row in rows(people, Path(scratch)))
        print_table(["people (synthetic)", "model", "error", "seconds", "CPU seconds", "peak MB"], table)
