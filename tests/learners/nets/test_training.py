"""The training loop, on a straight line whose every step can be worked out by hand."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from forecog.errors import InputError
from forecog.learners.nets.layers import masked_mean
from forecog.learners.nets.problem import Schedule, TrainingProblem
from forecog.learners.nets.training import train, train_together

SLOPE = np.array([1.0, -2.0])


def squared_error(weights, batch, constants, key):
    return masked_mean((batch["x"] @ weights["slope"] - batch["y"]) ** 2, batch["real"])


def line(rows, seed=0, slope=SLOPE):
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    return {"x": x, "y": x @ slope, "real": np.ones(rows, bool)}


def problem(schedule, *, rows=100, seed=0, validation_slope=SLOPE, **more):
    validation = line(40, 1, validation_slope)
    return TrainingProblem(squared_error, {"slope": np.zeros(2)}, line(rows), validation, schedule, seed, **more)


def test_the_full_batch_takes_adams_steps():
    given = problem(
        Schedule(25, 25, 0.02, weight_decay=0.1, validate_every=7), step_scale={"slope": np.array([1, 0.5])}
    )
    x, y = given.training["x"], given.training["y"]
    slope, mean, square = np.zeros((3, 2))
    for step in range(1, 26):
        gradient = 2 * (x @ slope - y) @ x / len(x)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        slope = slope - 0.02 * (given.step_scale["slope"] * direction + 0.1 * slope)
    trained = train(given)
    np.testing.assert_allclose(trained.weights["slope"], slope, rtol=1e-4)
    assert (trained.best_epoch, trained.epochs_run) == (25, 25)


def test_batches_find_the_line_by_a_path_that_the_seed_decides():
    np.testing.assert_allclose(
        train(problem(Schedule(200, 200, 0.05), batch_size=16)).weights["slope"], SLOPE, atol=1e-3
    )
    first, again, other = (
        train(problem(Schedule(2, 2), batch_size=16, seed=seed)).weights["slope"] for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).all()


def raise_own_weight(weights, batch, constants, key):
    return -(batch["own"] @ weights["each"]).sum()


@pytest.mark.parametrize("rows", [1, 16, 17, 100, 128])
def test_an_epoch_visits_every_row_once(rows):
    own = {"own": np.eye(128)[:rows]}
    trained = train(
        TrainingProblem(raise_own_weight, {"each": np.zeros(128)}, own, own, Schedule(1, 1), 0, batch_size=16)
    )
    moved = trained.weights["each"]
    assert (moved[:rows] > 0).all()
    assert not moved[rows:].any()
    # Rows of one batch have moved equally far, and the batches differ in size by at most one.
    sizes = np.unique(moved[:rows], return_counts=True)[1]
    assert len(sizes) == -(-rows // 16)
    assert np.ptp(sizes) <= 1
    assert trained.validation_loss == pytest.approx(-moved.sum() / len(sizes), rel=1e-5)


def test_training_stops_when_patience_runs_out_and_restores_the_best_weights():
    passing_by = problem(Schedule(500, 12, 0.02), validation_slope=np.array([0.5, -0.5]))
    stopped = train(passing_by)
    assert stopped.epochs_run == stopped.best_epoch + 12 < 500
    ended_there = train(replace(passing_by, schedule=Schedule(stopped.best_epoch, 500, 0.02)))
    np.testing.assert_array_equal(stopped.weights["slope"], ended_there.weights["slope"])
    assert stopped.validation_loss == pytest.approx(
        squared_error(stopped.weights, passing_by.validation, {}, None), 1e-4
    )


def test_nothing_is_kept_or_stopped_during_the_warm_up():
    trained = train(problem(Schedule(500, 3, 0.02, warm_up=20), validation_slope=-SLOPE))
    assert (trained.best_epoch, trained.epochs_run) == (20, 23)


def test_a_fit_that_diverges_from_the_first_step_is_an_error_rather_than_a_model():
    with pytest.raises(InputError, match=r"diverged.*learning_rate"):
        train(problem(Schedule(10, 10, 1e30)))


def test_lessons_trained_together_equal_those_trained_apart():
    problems = [
        problem(Schedule(60, 3 + seed, 0.02), rows=50 + 30 * seed, seed=seed, validation_slope=SLOPE / 3, batch_size=16)
        for seed in range(4)
    ]
    problems.insert(2, problem(Schedule(5, 5)))
    results = train_together(problems)
    assert len({result.epochs_run for result in results}) > 2
    for together, apart in zip(results, map(train, problems), strict=True):
        np.testing.assert_allclose(together.weights["slope"], apart.weights["slope"], rtol=1e-5)
        assert (together.best_epoch, together.epochs_run) == (apart.best_epoch, apart.epochs_run)


def test_threads_folds_and_settings_share_one_compilation():
    traces = []

    def counted(weights, batch, constants, key):
        traces.append(key is None)
        return squared_error(weights, batch, constants, key)

    problems = [replace(problem(Schedule(5 + n, n + 1, 0.01 * n), rows=90 + n), loss=counted) for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(train, problems))
    assert traces == [False, True]
    for result, alone in zip(results, map(train, problems), strict=True):
        np.testing.assert_array_equal(result.weights["slope"], alone.weights["slope"])


WIDE_FIT = """
import zlib, numpy as np
from forecog.learners.nets.layers import matmul
from forecog.learners.nets.problem import TrainingProblem, Schedule
from forecog.learners.nets.training import train

def loss(weights, batch, constants, key):
    return ((matmul(batch["x"], weights["kernel"]) - batch["y"]) ** 2).sum()

rng = np.random.default_rng(0)
rows = {"x": rng.normal(size=(2048, 71)), "y": rng.normal(size=(2048, 512))}
problem = TrainingProblem(loss, {"kernel": np.zeros((71, 512))}, rows, rows, Schedule(3, 3), 0)
print(zlib.crc32(train(problem).weights["kernel"]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache only on Linux")
def test_a_result_depends_on_neither_the_cores_nor_the_state_of_the_cache(tmp_path):
    def fit(cores, cache):
        env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
        env |= {"PJRT_NPROC": str(cores), "XDG_CACHE_HOME": str(cache), "JAX_PLATFORMS": "cpu"}
        process = subprocess.run([sys.executable, "-c", WIDE_FIT], env=env, capture_output=True, text=True, check=True)
        assert not process.stderr
        return process.stdout

    first = fit(1, tmp_path)
    [entry] = (tmp_path / "forecog" / "jax").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert fit(2, tmp_path) == first
    assert fit(8, cache=entry) == first  # A file, in which no folder can be made.
