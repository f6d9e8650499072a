"""The power that planned trials reach when they are run and analysed, in synthetic cohorts with a known course.

python -m benchmarks.trial_power [--people 20000] [--cohorts 3] [--only WORD]
"""

import argparse

import numpy as np

from forecog.trial import Candidates, TrialDesign, make_plan
from tests.trial.world import HALF_YEARLY, Disease, Study, Trials, held_out

DESIGN = TrialDesign(visits=(6, 12, 18), slowing=0.3, hazard_ratio=0.65, dropout=0.15, cutoffs=(), resamples=20)
AFTER_DECLINE = {"leaving": 0.15, "after_decline": 0.9}
SCENARIOS = {
    "the trial's own calendar": (Disease(), Study(HALF_YEARLY)),
    "two-yearly visits": (Disease(), Study((2, 4, 6))),
    "month 18 only in a fast phase": (Disease(), Study((1, 2, 3), (0.5, 1, 1.5, 2, 3))),
    "only the fast phase goes past month 12": (Disease(), Study((0.5, 1), (0.5, 1, 1.5))),
    "two phases that share no visit": (Disease(), Study((2, 4), (0.5, 1, 1.5), names_phases=True)),
    "people leave after a decline": (Disease(), Study(HALF_YEARLY, **AFTER_DECLINE)),
    "a fast phase, such leaving, and a curved course": (
        Disease(acceleration=0.15, random_walk=0.5),
        Study((1, 2, 3), HALF_YEARLY, **AFTER_DECLINE),
    ),
    "a gain from practice": (Disease(practice=0.5), Study(HALF_YEARLY)),
    "practice, yearly visits and a curved course": (Disease(practice=0.5, acceleration=0.15), Study()),
    "people leave by unseen severity": (Disease(), Study(HALF_YEARLY, leaving=0.12, with_severity=0.7)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--cohorts", type=int, default=3)
    parser.add_argument("--trials", type=int, default=2000, help="for each cohort and analysis")
    parser.add_argument("--only", default="", help="a word of the scenarios to run")
    options = parser.parse_args()
    print(
        "| synthetic cohort | change / truth | MMRM's power | rate / truth | log-rank's power |\n|---|--:|--:|--:|--:|"
    )
    for name, (disease, study) in SCENARIOS.items():
        if options.only in name:
            results = [reached(disease, study, options, seed) for seed in range(options.cohorts)]
            print("| {} | {:.3f} | {:.1%} | {:.3f} | {:.1%} |".format(name, *np.mean(results, axis=0)), flush=True)


def reached(disease: Disease, study: Study, options: argparse.Namespace, seed: int) -> list[float]:
    people = Candidates.of(*held_out(disease, study.watch(disease, options.people, seed)), DESIGN)
    plan = make_plan(people, DESIGN, {}, smallest_group=10).table.iloc[0]
    of_score, of_events = (
        Trials(disease, DESIGN, plan[f"{kind}_randomise"], count=options.trials, seed=100 + seed)
        for kind in ("score", "event")
    )
    change, rate = plan["score_decline"] / of_score.true_change[-1], plan["event_rate"] / of_events.true_rate
    return [change, of_score.score_power(), rate, of_events.event_power()]


if __name__ == "__main__":
    main()
