"""SPAN-AED against its paper's equations, stated plainly for one person at a time."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from forecog.learners.nets.problem import resize
from forecog.learners.nets.span_network import SpanNetwork, cox_loss, risk_sets
from tests.learners.nets.cases import random_weights

BOTH = ("clinical", "imaging")
COLUMNS = {"clinical": 5, "imaging": 7}
PEOPLE = 12


def selu(x):
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * (np.exp(x) - 1))


def dense(weights, name, z):
    return z @ weights[f"{name}.kernel"] + weights[f"{name}.bias"]


def equation_1(weights, name, z):
    x = dense(weights, name, z)
    constant = 0.7  # The paper's b: any value gives the same attention.
    polynomial = sum(w * x ** (n + 1) for n, w in enumerate(weights[f"{name}.polynomial"][:, 0])) + constant
    return x * softmax(polynomial)


def block(weights, name, z, encoder):
    if encoder == "span":
        return selu(equation_1(weights, f"{name}.second", equation_1(weights, f"{name}.first", z)))
    x = dense(weights, f"{name}.first", z)
    if encoder == "mlp":
        return selu(dense(weights, f"{name}.second", selu(x)))
    return selu((1 + softmax(dense(weights, f"{name}.second", x))) * x)


def equation_3(weights, clinical, imaging):
    tau = expit(dense(weights, "gate", np.exp(-np.maximum(0, clinical @ weights["gate.decay"])))).max()
    return tau * clinical + (1 - tau) * imaging


def one_person(network, weights, person):
    encoded = {}
    for branch in network.branches:
        z = person[branch]
        for index in range(len(network.widths)):
            z = block(weights, f"{branch}.{index}", z, network.encoder)
        encoded[branch] = z if branch == "clinical" or person["scanned"] else 0 * z
    if len(encoded) == 1 or network.fusion == "concat":
        fused = np.concatenate(list(encoded.values()))
    else:
        fused = equation_3(weights, **encoded) if person["scanned"] else encoded["clinical"]
    return dense(weights, "heads", fused)


def equation_6(log_hazard, time, event):
    """With Efron's correction."""
    total, hazard = 0.0, np.exp(log_hazard)
    for moment in set(time[event]):
        tied = event & (time == moment)
        for rank in range(tied.sum()):
            total += np.log(hazard[time >= moment].sum() - rank / tied.sum() * hazard[tied].sum())
        total -= log_hazard[tied].sum()
    return total / max(event.sum(), 1)


def our_cox(log_hazard, time, event):
    order, batch = risk_sets(np.asarray(time, float), np.asarray(event, bool))
    return cox_loss(np.asarray(log_hazard)[order], batch)


@pytest.fixture
def people():
    rng = np.random.default_rng(1)
    time, event = rng.integers(1, 4, PEOPLE).astype(float), rng.random(PEOPLE) < 0.6
    order, risks = risk_sets(time, event)
    inputs = {branch: rng.normal(size=(PEOPLE, count)) for branch, count in COLUMNS.items()}
    flags = {name: rng.random(PEOPLE) < 0.7 for name in ("scanned", "late", "staged")}
    return inputs | flags | risks | {"time": time[order]}


def outputs_by_hand(network, weights, people):
    rows = ({name: array[row] for name, array in people.items()} for row in range(PEOPLE))
    return np.array([one_person(network, weights, person) for person in rows]).T


@pytest.mark.parametrize("encoder", ["span", "residual-attention", "mlp"])
@pytest.mark.parametrize(
    ("branches", "fusion"), [(BOTH, "aed"), (BOTH, "concat"), (("clinical",), "aed"), (("imaging",), "aed")]
)
@pytest.mark.parametrize(("widths", "degree"), [((32, 22), 3), ((4,), 5)])
def test_the_network_is_equations_1_to_4(people, encoder, branches, fusion, widths, degree):
    network = SpanNetwork(branches, encoder, fusion, widths, degree)
    weights = random_weights(network.shapes(COLUMNS), scale=0.8)
    expected = outputs_by_hand(network, weights, people)
    assert expected.std(axis=1).min() > 1e-4
    np.testing.assert_allclose(network.forward(weights, people), expected, rtol=1e-8, atol=1e-11)


def test_the_loss_is_equations_5_to_7_in_numpy_and_in_jax(people):
    network = SpanNetwork(BOTH, widths=(4,))
    weights, constants = random_weights(network.shapes(COLUMNS), scale=0.8), {"dropout": 0.0, "l2": 0.01}
    log_hazard, log_odds = outputs_by_hand(network, weights, people)
    late, chance = people["late"][people["staged"]], expit(log_odds[people["staged"]])
    expected = -np.mean(late * np.log(chance) + (1 - late) * np.log(1 - chance))
    expected += equation_6(log_hazard, people["time"], people["event"])
    assert network(weights, people, constants, None) == pytest.approx(expected, rel=1e-10)

    penalty = 0.01 * sum((weights[name] ** 2).sum() for name in ("gate.decay", "gate.kernel", "heads.kernel"))
    padded = {name: resize(array, (20, *array.shape[1:])) for name, array in people.items()}
    assert jax.jit(network)(weights, padded, constants, np.uint32(1)) == pytest.approx(expected + penalty, rel=1e-5)


@given(st.lists(st.tuples(st.floats(-4, 4), st.integers(1, 4), st.booleans()), min_size=1, max_size=15))
def test_the_cox_loss_is_efrons(rows):
    log_hazard, time, event = map(np.array, zip(*rows, strict=True))
    assert our_cox(log_hazard, time, event) == pytest.approx(equation_6(log_hazard, time, event), abs=1e-9)


def test_tied_times_in_shuffled_rows_give_the_same_loss():
    log_hazard, time, event = np.log([1.0, 2, 3, 4]), np.array([12, 12, 12, 24]), np.array([1, 1, 0, 1])
    by_hand = (np.log(10) + np.log(10 - 3 / 2) - np.log(1 * 2)) / 3
    for seed in range(10):
        rows = np.random.default_rng(seed).permutation(4)
        assert our_cox(log_hazard[rows], time[rows], event[rows]) == pytest.approx(by_hand)


@pytest.mark.parametrize("event", [[0, 0, 0], [1, 1, 1]])
def test_no_events_and_wild_hazards_leave_the_loss_and_its_gradient_finite(event):
    batch = risk_sets(np.array([3.0, 2, 1]), np.array(event))[1]
    loss, gradient = jax.jit(jax.value_and_grad(cox_loss))(np.float32([-500, 0, 900]), batch)
    assert np.isfinite([loss, *gradient]).all()
    assert (loss == 0) == (not any(event))
