"""How often a plan's 95% intervals hold the truth, over many small synthetic cohorts.

python -m benchmarks.trial_intervals [--people 600] [--cohorts 100]
"""

import argparse

import pandas as pd

from benchmarks.trial_power import DESIGN, SCENARIOS
from forecog.trial import Candidates, make_plan
from tests.trial.world import Trials, held_out

FIGURES = ["score_decline", "event_rate", "score_randomise", "event_randomise", "score_saving"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=600)
    parser.add_argument("--cohorts", type=int, default=100)
    options = parser.parse_args()
    disease, study = SCENARIOS["a fast phase, such leaving, and a curved course"]
    design = DESIGN.model_copy(update={"resamples": 400})

    def planned(people: int, seed: int) -> pd.Series:
        candidates = Candidates.of(*held_out(disease, study.watch(disease, people, seed)), design)
        return make_plan(candidates, design, {}, smallest_group=10).table.iloc[0]

    # A size has no closed form, so a very large cohort's stands for the truth.
    truth, world = planned(50_000, seed=0).copy(), Trials(disease, design, 20, count=1)
    truth[["score_decline", "event_rate"]] = world.true_change[-1], world.true_rate
    plans = pd.DataFrame([planned(options.people, seed) for seed in range(1, options.cohorts + 1)])
    print("| figure (synthetic) | median / truth | intervals that hold it |\n|---|--:|--:|")
    for name in FIGURES:
        held = plans[f"{name}_low"].le(truth[name]) & plans[f"{name}_high"].ge(truth[name])
        print(f"| {name} | {plans[name].median() / truth[name]:.3f} | {held.mean():.0%} |")


if __name__ == "__main__":
    main()
