import jax
import numpy as np
import pytest

from forecog.learners.nets.layers import dropout, glorot
from forecog.learners.nets.problem import bucket


def drop(shape, key, stream=0, people_axis=0):
    run = jax.jit(dropout, static_argnames="people_axis")
    return np.asarray(run(np.ones(shape, "float32"), 0.3, np.uint32(key), stream, people_axis=people_axis))


def test_dropout_keeps_the_mean_and_drops_independently():
    first = drop((400, 500), key=0)
    assert np.unique(first) == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.005)
    others = drop((400, 500), key=1), drop((400, 500), key=0, stream=1), np.roll(first, 1, 0), np.roll(first, 1, 1)
    for other in others:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


def test_padding_does_not_change_anyones_dropout():
    np.testing.assert_array_equal(drop((500, 90), key=0, people_axis=1).T, drop((400, 500), key=0)[:90])


def test_glorot_counts_a_convolutions_window():
    weights = glorot({"kernel": (3, 3, 20, 64), "bias": (64,)}, np.random.default_rng(0))
    assert np.abs(weights["kernel"]).max() == pytest.approx(np.sqrt(6 / (9 * 20 + 9 * 64)), rel=0.01)
    assert not weights["bias"].any()


def test_buckets_are_few_and_never_too_small():
    sizes = np.arange(1, 5000)
    buckets = np.array([bucket(int(size), least=64, per_doubling=4) for size in sizes])
    assert ((sizes <= buckets) & (buckets <= np.maximum(1.25 * sizes, sizes + 64))).all()
    assert len(set(buckets)) < 25
