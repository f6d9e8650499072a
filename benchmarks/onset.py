"""Whether risks are right: against known truths under several calendars, with few inputs, and in PAQUID.

python -m benchmarks.onset
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

import forecog
from benchmarks.timing import REAL_DATA, print_table
from tests.illness import STUDIES, bent, draw_people, proportional, true_risks

HORIZONS = [1, 2, 3, 5, 10]
SEEDS = (0, 1, 2)
MODELS = ("ensemble", "cox")
RISKS = ("risk_dementia", "risk_death")
FEW_INPUTS = ["age", "sex", "diagnosis", "mmse"]


def risks(model: forecog.Model, people: pd.DataFrame, horizons: list[int]) -> np.ndarray:
    """Causes by people by horizons."""
    table = model.predict(people, horizons=horizons).pivot(index="participant", columns="horizon")
    return np.array([table[name].loc[people["participant"]].to_numpy(dtype=float) for name in RISKS])


def against_truth() -> Iterator[list[str]]:
    new = draw_people(2000, seed=99)
    for name, study in STUDIES.items():
        cells = []
        for law in (proportional, bent):
            truth = np.array(true_risks(new, HORIZONS, law))
            tables = [study.watch(draw_people(4000, seed), seed, law) for seed in SEEDS]
            for model in MODELS:
                found = np.array([risks(forecog.fit(table, model=model), new, HORIZONS) for table in tables])
                known = ~np.isnan(found).any(axis=(0, 1, 2))  # The three-yearly study ends before ten years.
                found, true = found[..., known], truth[..., known]
                ratios, errors = (
                    found.mean(axis=(0, 2)) / true.mean(axis=1),
                    np.abs(found - true).mean(axis=(0, 2, 3)),
                )
                cells.append(f"{ratios.min():.2f}-{ratios.max():.2f}; {errors.max():.3f}")
        yield [name, *cells]


def with_few_inputs() -> Iterator[list[str]]:
    unseen = forecog.simulate_cohort(6000, seed=99, deaths=True)
    first = unseen.cohort.visits.drop_duplicates("participant").query("diagnosis != 'dementia'")
    truth = unseen.true_risk(5).set_index("participant").loc[first["participant"], "risk_dementia"].to_numpy()
    pairs = []
    for seed in SEEDS:
        model = forecog.fit(forecog.simulate_cohort(1200, seed=seed, deaths=True))
        risk = risks(model, first[["participant", "years", *FEW_INPUTS]], [5])[0, :, 0]
        pairs.append([(risk[fifth].mean(), truth[fifth].mean()) for fifth in np.array_split(np.argsort(risk), 5)])
    yield [f"{forecast:.2f} / {true:.2f}" for forecast, true in np.mean(pairs, axis=0)]


def in_paquid() -> Iterator[list[str]]:
    for name in ("paquid_1000", "paquid_deaths"):
        table = pd.read_csv(REAL_DATA / "cohorts" / f"{name}.csv")
        for model in MODELS:
            found = risks(forecog.fit(table, model=model), table.drop_duplicates("participant"), [10])
            yield [name, model, *(f"{risk:.3f}" for risk in found.mean(axis=(1, 2)))]


def main() -> None:
    warnings.simplefilter("ignore", forecog.InputWarning)
    columns = [f"{law}, {model}" for law in ("proportional", "bent") for model in MODELS]
    print_table(["synthetic: forecast over truth; error of a person's risk", *columns], against_truth())
    print_table(["synthetic, few inputs: lowest fifth", "second", "third", "fourth", "highest"], with_few_inputs())
    print_table(["cohort", "model", "dementia by ten years", "death first"], in_paquid())


if __name__ == "__main__":
    main()
