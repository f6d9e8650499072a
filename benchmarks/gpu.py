"""Agreement of a GPU with the CPU, and 100 KTMnet fits beside eager PyTorch: python -m benchmarks.gpu [agreement|speed]

Run it in an environment that has both `forecog[cuda]` and a CUDA build of PyTorch.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.networks import HEADER, Work, side_by_side
from benchmarks.timing import print_table

HUNDRED_FITS = Work("ktmnet", "trajectory", 1117, folds=10, repeats=10, epochs=100, peers=("torch",))
FOLDS = 5


def agreement() -> Iterator[tuple[object, ...]]:
    """How far held-out forecasts differ. Training amplifies rounding, so another seed's difference is the yardstick."""
    import jax

    from forecog.cohort.simulation import simulate_cohort
    from forecog.learners import make_learner
    from forecog.tasks import TaskSettings, build_examples

    if not make_learner("ktmnet").fits_together():
        sys.exit("JAX finds no GPU. Install forecog[cuda] on a machine that has one.")
    cohort = simulate_cohort().cohort
    for model, task, output in ("ktmnet", "trajectory", "scores/mmse"), ("span-aed", "conversion", "risk"):
        examples = build_examples(cohort, TaskSettings(task=task))
        folds = examples.assign_folds(FOLDS, 0)
        training_sets = [examples.take(folds != fold) for fold in range(FOLDS)]
        held_out = [examples.take(folds == fold).landmarks for fold in range(FOLDS)]

        for settings in {"epochs": 1}, {"epochs": 10}, {}:
            learner, forecasts = make_learner(model, settings), []
            for platform, first_seed in ("gpu", 0), ("gpu", 0), ("cpu", 0), ("cpu", FOLDS):
                with jax.default_device(jax.devices(platform)[0]):
                    seeds = range(first_seed, first_seed + FOLDS)
                    if learner.fits_together():
                        predictors = learner.fit_together([learner] * FOLDS, training_sets, seeds)
                    else:
                        predictors = list(map(learner.fit, training_sets, seeds))
                pairs = zip(predictors, held_out, strict=True)
                forecasts.append(np.concatenate([p.predict(s, np.array([2.0])).arrays()[output] for p, s in pairs]))
            gpu, again, cpu, other_seed = forecasts
            gaps = (f"{np.abs(a - b).mean():.1e}" for a, b in ((gpu, again), (gpu, cpu), (cpu, other_seed)))
            yield model, output, settings.get("epochs", "default"), *gaps


if __name__ == "__main__":
    parts = sys.argv[1:] or ["speed", "agreement"]
    if "speed" in parts:  # First, while this process holds none of the card's memory.
        print_table(HEADER, side_by_side(HUNDRED_FITS, lambda peer: sys.executable))
    if "agreement" in parts:
        print_table(("model", "at two years", "epochs", "GPU twice", "GPU and CPU", "CPU, two seeds"), agreement())
