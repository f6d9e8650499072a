import numpy as np

from forecog.learners.nets.layers import masked_mean
from forecog.learners.nets.lesson import Lesson, Schedule
from forecog.learners.nets.training import train, train_together


def squared_error(weights, batch, constants, key):
    return masked_mean((batch["x"] @ weights["slope"] - batch["y"]) ** 2, batch["real"])


def line(rows, seed=0, slope=(1.0, -2.0)):
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    return {"x": x, "y": x @ slope, "real": np.ones(rows, bool)}


def lesson(schedule, *, rows=100, batch_size=16, seed=0, validation=None):
    return Lesson(
        squared_error, {"slope": np.zeros(2)}, line(rows), validation or line(20, 1), schedule, seed, batch_size
    )


def test_batches_and_the_full_batch_both_find_a_line():
    for batch_size in (16, None):
        trained = train(lesson(Schedule(400, 400, 0.05), batch_size=batch_size))
        np.testing.assert_allclose(trained.weights["slope"], [1, -2], atol=1e-3)


def test_lessons_trained_together_equal_those_trained_apart():
    lessons = [lesson(Schedule(5 + seed, 9, 0.01), rows=90 + 40 * seed, seed=seed) for seed in range(3)]
    for together, apart in zip(train_together(lessons), map(train, lessons), strict=True):
        np.testing.assert_allclose(together.weights["slope"], apart.weights["slope"], rtol=1e-5)
        assert together.epochs_run == apart.epochs_run
