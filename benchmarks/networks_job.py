"""One cross-validation of one network by one engine, as a whole process. Prints its held-out accuracy.

Every engine reads the same table, and has the same folds, preprocessing, validation people and epochs.
"""

from __future__ import annotations

import argparse
import gc
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context

import numpy as np

from forecog.cohort import read_cohort
from forecog.learners import Forecast, make_learner
from forecog.stats import harrell_c
from forecog.tasks import UNLABELLED, Examples, TaskSettings, build_examples

gc.set_threshold(50_000)  # As the `forecog` command has it, here for every engine and each of its processes.

HORIZONS = np.array([0, 0.5, 1, 2])

Fold = tuple[Examples, Examples, int]
"""The training people, the held-out people and a seed."""


def with_forecog(model: str, epochs: int, folds: Sequence[Fold]) -> list[Forecast]:
    """As `forecog evaluate` does it: together on a GPU, and otherwise a fold a thread."""
    from forecog.workers import Workers

    learner = make_learner(model, {"epochs": epochs, "patience": epochs})
    training_sets, held_out, seeds = zip(*folds, strict=True)
    if learner.fits_together():
        predictors = learner.fit_together([learner] * len(training_sets), training_sets, seeds)
    else:
        fitted = dict(Workers().map(lambda fold: learner.fit(training_sets[fold], seeds[fold]), range(len(folds))))
        predictors = [fitted[fold] for fold in range(len(folds))]
    return [each.predict(people.landmarks, HORIZONS) for each, people in zip(predictors, held_out, strict=True)]


def with_peer(engine: str, model: str, epochs: int, fold: Fold) -> Forecast:
    return getattr(import_module(f"benchmarks.networks_{engine}"), model.replace("-", "_"))(*fold, epochs, HORIZONS)


def accuracy(forecast: Forecast, people: Examples) -> list[float]:
    """The share of classes that are right, then the C-index or the scores' RMSE."""
    right = (forecast.classes.argmax(axis=1) == people.label)[people.label != UNLABELLED].mean()
    if forecast.scores:
        return [right, np.sqrt(np.nanmean((forecast.scores["mmse"] - people.score_table()) ** 2))]
    return [right, harrell_c(people.time, people.event, -forecast.mean_years).value]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["forecog", "torch", "keras"])
    parser.add_argument("model", choices=["ktmnet", "span-aed"])
    parser.add_argument("table")
    for name in ("folds", "repeats", "epochs"):
        parser.add_argument(name, type=int)
    parser.add_argument("--processes", type=int, default=1, help="among which a peer's folds are shared")
    job = parser.parse_args()

    task = next(iter(make_learner(job.model).abilities().tasks))
    examples = build_examples(read_cohort(job.table), TaskSettings(task=task))
    draws = [examples.assign_folds(job.folds, repeat) for repeat in range(job.repeats)]
    held_out = [draw == fold for draw in draws for fold in range(job.folds)]
    folds = [(examples.take(~rows), examples.take(rows), seed) for seed, rows in enumerate(held_out)]
    if job.engine == "forecog":
        forecasts = with_forecog(job.model, job.epochs, folds)
    else:
        with ProcessPoolExecutor(job.processes, get_context("spawn")) as pool:
            each = pool.map if job.processes > 1 else map
            forecasts = list(each(partial(with_peer, job.engine, job.model, job.epochs), folds))
    right, other = np.mean([accuracy(each, fold[1]) for each, fold in zip(forecasts, folds, strict=True)], axis=0)
    print(f"accuracy {right:.3f}, {'RMSE' if task == 'trajectory' else 'C'} {other:.3f}")


if __name__ == "__main__":
    main()
