"""The one integration and the one solver, against numerical calculus and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from forecog.errors import ConvergenceWarning
from forecog.stats.integration import LogHazards
from forecog.stats.solver import maximise

EDGES, TIMES = np.array([0, 0.5, 2, 5.0]), np.array([0.2, 2.0, 4.1])
HAZARDS = LogHazards(EDGES, np.random.default_rng(0).normal(-1.3, 0.8, (4, 2, 3)))


def test_risks_and_times_solve_the_forward_equations():
    (risk, competing), (median, mean) = HAZARDS.risks(TIMES), HAZARDS.years_free()
    for person, rates in enumerate(np.exp(HAZARDS.values)):

        def change(time, state, rates=rates):
            free = 1 - state[0] - state[1]
            return [*(free * rates[:, np.searchsorted(EDGES[1:-1], time)]), free]

        solved = solve_ivp(change, (0, 5), [0, 0, 0], dense_output=True, rtol=1e-9, atol=1e-11).sol
        np.testing.assert_allclose([risk[person], competing[person]], solved(TIMES)[:2], atol=1e-6)
        assert mean[person] == pytest.approx(solved(5)[2], abs=1e-6)
        reached = solved(5)[0] >= 0.5
        assert solved(median[person])[0] == pytest.approx(0.5, abs=1e-6) if reached else np.isnan(median[person])
    assert 0 < np.isnan(median).sum() < len(median)


def test_the_mean_time_stops_at_the_follow_up():
    hazards = LogHazards(EDGES, np.full((1, 1, 3), np.log(0.1)), follow_up=3.0)
    assert hazards.years_free()[1].item() == pytest.approx(-np.expm1(-0.3) / 0.1)


def test_hazards_come_back_from_their_risks():
    np.testing.assert_allclose(LogHazards.from_risks(EDGES, *HAZARDS.risks(EDGES)).values, HAZARDS.values, atol=1e-8)


def test_standard_errors_are_those_of_numerical_derivatives():
    random = np.random.default_rng(1)
    design, root = random.normal(size=(4, 2)), random.normal(size=(10, 10))

    def transformed(change):
        baselines, coefficients = np.split(change.reshape(2, 5), [3], axis=1)
        moved = replace(HAZARDS, values=HAZARDS.values + baselines + (design @ coefficients.T)[..., None])
        return np.log(-np.log1p(-np.array(moved.risks(TIMES))))

    slopes = [(transformed(1e-5 * each) - transformed(-1e-5 * each)) / 2e-5 for each in root.T]
    np.testing.assert_allclose(HAZARDS.errors(TIMES, design, root @ root.T), np.linalg.norm(slopes, axis=0), rtol=1e-5)


def poisson(counts, design, roughly=1.0):
    def objective(parameters):
        mean = np.exp(design @ parameters)
        return (
            counts @ np.log(mean) - mean.sum(),
            (counts - mean) @ design,
            lambda: roughly * (design.T * mean) @ design,
        )

    return objective


@pytest.mark.parametrize("roughly", [1.0, 0.1, 10.0])
def test_the_solver_finds_the_penalised_maximum_even_from_a_rough_information(roughly):
    random = np.random.default_rng(2)
    design, counts = random.normal(size=(200, 4)), random.poisson(3, 200)
    penalty, prior = np.diag([0, 1, 10, 100.0]), np.full(4, 0.3)
    solution = maximise(poisson(counts, design, roughly), np.zeros(4), penalty, prior_mean=prior, tolerance=1e-8)
    assert solution.converged
    pull = penalty @ (solution.parameters - prior)
    np.testing.assert_allclose(poisson(counts, design)(solution.parameters)[1], pull, atol=0.02)


def test_the_solver_says_when_there_is_no_maximum():
    with pytest.warns(ConvergenceWarning, match="A slope did not converge"):
        solution = maximise(lambda b: (b[0], np.ones(1), lambda: np.eye(1)), [0.0], np.zeros((1, 1)), what="A slope")
    assert not solution.converged
