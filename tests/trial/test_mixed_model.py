import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import forecog
from forecog.trial.mixed_model import Structure, fit_mixed_model
from tests.synthetic import QUICK
from tests.trial.world import mmrm

FROZEN = json.loads((Path(__file__).parents[1] / "oracles/mixed_model.json").read_text())
PAIRS = np.triu_indices(3)


def unstructured_kernels(visit):
    one, other = (visit[:, None, :] == each[:, None] for each in PAIRS)
    pairs = one[..., :, None] & other[..., None, :]
    return (pairs | pairs.mT).astype(float)


def slope_kernels(time):
    one, other = time[:, :, None], time[:, None, :]
    return np.stack(np.broadcast_arrays(np.eye(time.shape[1]), 1.0, one * other, one + other), axis=1)


UNSTRUCTURED = Structure(unstructured_kernels, 1.0 * np.equal(*PAIRS), np.not_equal(*PAIRS), np.zeros(6, dtype=bool))
SLOPES = Structure(slope_kernels, np.array([1.0, 1, 1, 0]), np.arange(4) == 3, np.zeros(4, dtype=bool))


@pytest.fixture
def pilot(real_data):
    visits = pd.read_csv(real_data / "cohorts/cdisc_pilot.csv")
    baseline = visits["participant"].map(visits.query("days == 0").set_index("participant")["adas11"])
    visits = visits.assign(baseline=baseline, change=visits["adas11"] - baseline, years=visits["days"] / 365.25)
    return visits.assign(person=pd.factorize(visits["participant"])[0]).dropna(subset="adas11")


@pytest.mark.parametrize("name", ["unstructured", "unadjusted"])
def test_an_unstructured_covariance_matches_the_mmrm_package(pilot, name):
    later = pilot.query("days > 0").dropna(subset="change")
    later = later.assign(visit=(later["days"] / 56).round().clip(1, 3) - 1)
    later = later.drop_duplicates(["person", "visit"], keep="last")
    person, visit, change = (later[column].to_numpy() for column in ("person", "visit", "change"))
    design = np.eye(3)[visit.astype(int)]
    if name == "unstructured":
        design = np.hstack([design, design * later[["baseline"]].to_numpy()])

    model, expected = fit_mixed_model(person, visit, change, design, UNSTRUCTURED, tolerance=1e-9), FROZEN[name]
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-5)
    assert model.coefficients == pytest.approx(expected["coefficients"], abs=1e-5)
    assert np.sqrt(model.coefficient_covariance.diagonal()) == pytest.approx(expected["errors"], rel=1e-4)
    assert model.weights == pytest.approx(np.array(expected["covariance"])[PAIRS], rel=1e-4)


def test_random_slopes_at_the_true_times_match_nlme(pilot):
    person, years, score = (pilot[column].to_numpy() for column in ("person", "years", "adas11"))
    model = fit_mixed_model(person, years, score, np.vander(years, 2, increasing=True), SLOPES, tolerance=1e-9)
    expected = FROZEN["slopes"]
    (level, both), (_, slope) = expected["random_effects"]
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-5)
    assert model.coefficients == pytest.approx(expected["coefficients"], rel=1e-5)
    assert model.weights == pytest.approx([expected["noise"], level, slope, both], rel=1e-3)


def test_the_pilots_plan_agrees_with_its_mmrm_without_being_told_the_visit_windows(real_data):
    settings = QUICK | {"forecast": {"risk": False, "scores": "adas11"}}
    results = forecog.cross_validate(real_data / "cohorts/cdisc_pilot.csv", folds=2, settings=settings)
    arm, expected = (
        forecog.plan_trial(results, visits=np.array([8, 16, 24]) * 84 / 365.25).control_arm,
        FROZEN["unadjusted"],
    )
    assert np.abs(arm["score_change"] - expected["coefficients"]).max() < min(expected["errors"])
    assert arm["score_sd"].to_numpy() == pytest.approx(np.sqrt(np.diag(expected["covariance"])), rel=0.05)
    half_width = (arm["score_change_high"] - arm["score_change_low"]).iloc[-1] / 2
    assert half_width == pytest.approx(1.96 * expected["errors"][-1], rel=0.15)


def uneven_visits(people, seed, slope_sd=1.0):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), random.integers(1, 5, people))
    time = random.uniform(0, 3, len(person))
    level, slope = random.normal(size=(2, people))[:, person]
    return person, time, level + (0.5 + slope_sd * slope) * time + random.normal(size=len(person))


@pytest.mark.parametrize("slope_sd", [1.0, 0.0], ids=["inside", "at a bound"])
def test_the_fit_is_the_maximum_of_the_dense_restricted_likelihood(slope_sd):
    person, time, outcome = uneven_visits(40, seed=3, slope_sd=slope_sd)
    design = np.vander(time, 2, increasing=True)
    kernels = slope_kernels(time[None])[0, :3] * (person[:, None] == person)

    def deviance(weights):
        covariance = np.tensordot(weights, kernels, axes=1)
        gram = design.T @ np.linalg.solve(covariance, design)
        residual = outcome - design @ np.linalg.solve(gram, design.T @ np.linalg.solve(covariance, outcome))
        return sum(np.linalg.slogdet(each)[1] for each in (covariance, gram)) + residual @ np.linalg.solve(
            covariance, residual
        )

    best = optimize.minimize(deviance, np.ones(3), bounds=[(0.01, None), (0, None), (0, None)], tol=1e-12).x
    independent = Structure(lambda time: slope_kernels(time)[:, :3], np.ones(3), *np.zeros((2, 3), dtype=bool))
    assert (best[2] == 0) == (slope_sd == 0)
    assert fit_mixed_model(person, time, outcome, design, independent, tolerance=1e-9).weights == pytest.approx(
        best, abs=1e-3
    )


@pytest.mark.parametrize(("slope_sd", "used"), [(1.0, True), (0.0, False)])
def test_an_optional_kernel_is_used_only_where_the_data_call_for_it(slope_sd, used):
    person, time, outcome = uneven_visits(500, seed=0, slope_sd=slope_sd)
    structure = Structure(slope_kernels, np.array([1.0, 1, 0, 0]), np.arange(4) == 3, np.arange(4) >= 2)
    weights = fit_mixed_model(person, time, outcome, np.vander(time, 2), structure).weights
    assert weights[2:].any() == used
    assert weights[2] == pytest.approx(slope_sd**2, abs=0.2)


def test_a_persons_influence_is_what_leaving_them_out_changes():
    person, time, outcome = uneven_visits(400, seed=1)
    design = np.vander(time, 2)
    whole = fit_mixed_model(person, time, outcome, design, SLOPES, tolerance=1e-9)
    kept = person >= 8
    rest = fit_mixed_model(person[kept], time[kept], outcome[kept], design[kept], SLOPES, tolerance=1e-9)
    left_out = whole.people < 8
    for moved, influence in (
        (whole.coefficients - rest.coefficients, whole.coefficient_influence),
        (whole.weights - rest.weights, whole.weight_influence),
    ):
        assert influence[left_out].sum(axis=0) == pytest.approx(moved, abs=0.2 * np.abs(moved).max())


def test_the_simulated_trials_are_analysed_by_a_true_mmrm():
    random = np.random.default_rng(0)
    change = random.normal(size=(300, 3)).cumsum(axis=1)
    attends, treated = random.exponential(6, (300, 1)) > [1, 2, 3], np.arange(300) % 2 == 1
    baseline = random.normal(size=(300, 1))
    effect, error, _ = mmrm(change[None], attends[None], treated, baseline[None], np.arange(1.0, 4))

    person, visit = np.nonzero(attends)
    columns = np.column_stack([np.ones(300), baseline, treated])[person]
    design = (columns[:, :, None] * np.eye(3)[visit, None]).reshape(len(person), -1)
    model = fit_mixed_model(person, visit, change[attends], design, UNSTRUCTURED, tolerance=1e-9)
    assert effect[0] == pytest.approx(model.coefficients[-1], abs=1e-4)
    assert error[0] == pytest.approx(np.sqrt(model.coefficient_covariance[-1, -1]), rel=1e-3)
