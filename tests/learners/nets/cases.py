"""Examples and helpers that the networks' tests share."""

from functools import cache

import numpy as np

from forecog.learners import Forecast
from forecog.tasks import TaskSettings, build_examples
from tests.synthetic import simulation

HORIZONS = np.array([0, 0.5, 1, 2])


@cache
def simulated(task, people=700):
    return build_examples(simulation(people).cohort, TaskSettings(task=task))


def split(examples):
    """Training and held-out people."""
    held_out = examples.assign_folds(3, 0) == 0
    return examples.take(~held_out), examples.take(held_out)


def cross_validated(learner, examples, seed, horizons):
    folds = examples.assign_folds(5, seed)
    parts = [
        learner.fit(examples.take(folds != fold), 5 * seed + fold).predict(
            examples.take(folds == fold).landmarks, horizons
        )
        for fold in range(5)
    ]
    return Forecast.concatenate(parts).take(np.argsort(np.argsort(folds, kind="stable")))


def random_weights(shapes, scale=0.4):
    """Weights with no zeros, so that every bias matters."""
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, scale, shape) for name, shape in shapes.items()}
