import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import stats
from forecog.stats.integration import LogHazards
from tests.illness import Study, draw_people

ORACLE = json.loads((Path(__file__).parents[1] / "oracles/survival.json").read_text())["cox"]
INPUTS, TIME, EVENT = np.array(ORACLE["x"]), np.array(ORACLE["time"], float), np.array(ORACLE["event"], int)


def risks_of(model, horizons):
    return LogHazards(model.edges, model.baselines[None]).risks(horizons)


@pytest.mark.parametrize("ridge", [0, 1])
def test_the_effects_are_close_to_those_of_scikit_survivals_partial_likelihood(ridge):
    model = stats.fit_illness_death(stats.Observed.exact(TIME, EVENT), INPUTS, ridge=ridge)
    np.testing.assert_allclose(model.effects.ravel(), ORACLE[f"alpha_{ridge}"]["coefficients"], atol=0.05)


def test_a_perfect_predictor_gives_finite_coefficients():
    time = np.arange(1.0, 21)
    model = stats.fit_illness_death(stats.Observed.exact(time, np.ones(20)), (10 - time[:, None]) / 6, ridge=1.0)
    assert model.converged
    assert np.isfinite(model.effects).all()


@pytest.mark.parametrize("recorded", [lambda time: time, np.ceil], ids=["exactly", "in whole years"])
def test_with_no_inputs_and_exact_times_the_risks_are_the_cumulative_incidences(recorded):
    times = np.random.default_rng(0).weibull([1, 3, 1], size=(3000, 3)) * [10, 4, 6]
    time, event, horizons = recorded(times.min(axis=1)), times.argmin(axis=1), np.array([1.0, 3.0, 5.0])
    model = stats.fit_illness_death(stats.Observed.exact(time, event), np.empty((3000, 0)))
    for cause, risk in enumerate(risks_of(model, horizons), start=1):
        np.testing.assert_allclose(risk[0], stats.aalen_johansen(time, event, horizons, cause=cause), atol=0.01)


def test_the_terms_and_coefficients_are_all_that_lies_between_a_person_and_their_risk():
    model = forecog.fit(Study(2).watch(draw_people(800, seed=1), seed=1), model="cox")
    formula, person = model.predictor, {"age": 80.0, "marker": 1.0, "years_followed": 2.0}
    centred = np.array([person[term.measure] - term.mean for term in formula.terms])
    onset, death = np.exp(formula.baseline + (formula.coefficients @ centred)[:, None])
    years = (2.5 - formula.edges[:-1]).clip(0, np.diff(formula.edges))
    free = np.exp(-np.append(0, np.cumsum((onset + death) * years)))
    visits = pd.DataFrame(
        {"participant": "a", "years": [0, 2], "age": [78, 80], "marker": 1.0, "diagnosis": "nondemented"}
    )
    found = model.predict(visits, horizons=[2.5])["risk_dementia"].item()
    assert found == pytest.approx(-np.diff(free) @ (onset / (onset + death)), abs=1e-4)


@pytest.mark.parametrize("name", ["plasma_ptau217", "own_assay"])
def test_a_skewed_marker_is_taken_on_the_logarithmic_scale(name):
    table = Study(2).watch(draw_people(1500, seed=1), seed=1)
    plain = forecog.fit(table, model="cox")
    skewed = forecog.fit(table.assign(**{name: np.exp(0.7 * table["marker"])}).drop(columns="marker"), model="cox")
    new = draw_people(50, seed=2)
    found = skewed.predict(new.assign(**{name: np.exp(0.7 * new["marker"])}).drop(columns="marker"))
    np.testing.assert_allclose(found["risk_dementia"], plain.predict(new)["risk_dementia"], atol=2e-3)
    assert f"logarithms of {name}" in str(skewed.card)
    assert "logarithm" not in str(plain.card)
