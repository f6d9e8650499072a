"""What the dropout weights and the calibration of means each buy, on synthetic cohorts with a skewed decline.

python -m benchmarks.scores [--cohorts 5]
"""

import argparse
from dataclasses import replace

import numpy as np

from forecog.cohort import as_cohort
from forecog.learners.ensemble import Ensemble
from forecog.tasks import TaskSettings, build_examples
from tests.learners.ensemble.test_scores import after_decline, declining

PEOPLE = 2000
YEARS = np.array([1.0, 3.0, 5.0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=5)
    options = parser.parse_args()
    print("| expected change over the true mean change (synthetic) | 1 year | 3 years | 5 years |\n|---|--:|--:|--:|")
    rows = {
        "nobody leaves": {},
        "nobody leaves, means by the three-point rule alone": {"calibrated": False},
        "people leave after a decline": {"leaving": after_decline},
        "people leave after a decline, no weights": {"leaving": after_decline, "weighted": False},
    }
    for name, choices in rows.items():
        ratios = np.mean([over_truth(seed, **choices) for seed in range(options.cohorts)], axis=0)
        print("| {} | {:.2f} | {:.2f} | {:.2f} |".format(name, *ratios), flush=True)


def over_truth(seed, *, leaving=None, weighted=True, calibrated=True):
    """The mean forecast change from baseline, over what the same people would have shown had none of them left."""
    examples = build_examples(as_cohort(declining(PEOPLE, seed, leaving=leaving)), TaskSettings())
    if not weighted:
        vars(examples)["later_weights"] = np.ones(len(examples.later))
    predictor = Ensemble().fit(examples, seed)
    if not calibrated:
        plain = tuple(replace(model, skew=None) for model in predictor.outputs.error_models)
        predictor = replace(predictor, outputs=replace(predictor.outputs, error_models=plain))

    everyone = declining(PEOPLE, seed)
    landmarks = build_examples(as_cohort(everyone), TaskSettings()).landmarks
    first_visits = landmarks.take(landmarks.known["years"].to_numpy() == 0)
    expected = predictor.predict(first_visits, YEARS).means["cdr_sb"].mean(axis=0)
    truth = everyone.groupby("years")["cdr_sb"].mean()
    return (expected - truth[0]) / (truth[YEARS].to_numpy() - truth[0])


if __name__ == "__main__":
    main()
