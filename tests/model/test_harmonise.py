from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError
from tests.synthetic import crowd, simulation

VOLUMES = {"hippocampus": 7, "entorhinal": 3.5, "fusiform": 17, "middle_temporal": 19}


@pytest.fixture(scope="module")
def table():
    """Volumes that shrink with age, and that site S1's scanner inflates and spreads."""
    table, random = crowd(300), np.random.default_rng(0)
    odd = table["site"].eq("S1")
    noise = {name: random.normal(0, 0.03, len(table)) * (1 + odd) for name in VOLUMES}
    return table.assign(**{n: v * (1 - 0.005 * (table["age"] - 70) + 0.1 * odd + noise[n]) for n, v in VOLUMES.items()})


@pytest.fixture(scope="module")
def model(table):
    return forecog.fit(table, model="cox", task="conversion", settings={"harmonise": "site"})


def harmonised(model, table):
    return model.harmoniser.apply(model.prognosis(table).landmarks).known


def test_site_effects_go_and_age_effects_stay_in_unseen_visits(model, table):
    after = harmonised(model, table.query("years == 1"))
    residual = after["hippocampus"] / 7 + 0.005 * (after["age"] - 70)
    by_site = residual.groupby(after["site"]).agg(["mean", "std"])
    assert np.ptp(by_site["mean"]) < 0.025
    assert by_site["std"].max() / by_site["std"].min() < 1.35
    assert np.polyfit(after["age"], after["hippocampus"] / 7, 1)[0] == pytest.approx(-0.005, abs=0.001)


def test_an_unseen_site_is_left_as_it_is(model, table):
    new = table.query("years == 0").assign(site="S9")
    np.testing.assert_allclose(harmonised(model, new)["fusiform"], new["fusiform"])


def test_harmonisation_is_saved_with_the_model(model, table, tmp_path):
    model.save(tmp_path / "model.forecog")
    pd.testing.assert_frame_equal(forecog.load_model(tmp_path / "model.forecog").predict(table), model.predict(table))


def test_it_needs_imaging_and_batches(table):
    with pytest.raises(InputError, match="no imaging input"):
        forecog.fit(crowd(), model="cox", settings={"harmonise": "site"})
    with pytest.raises(InputError, match="needs two values"):
        forecog.fit(table.assign(site="S0"), model="cox", settings={"harmonise": "site"})


def test_a_diagnosis_that_is_a_target_does_not_reach_the_inputs():
    cohort = simulation().cohort
    model = forecog.fit(cohort, model="logistic", task="trajectory", settings={"harmonise": "field_strength"})
    landmarks = model.prognosis(cohort).landmarks
    chances = (
        model.forecast(replace(landmarks, visits=landmarks.visits.assign(diagnosis=diagnosis)), np.array([2.0])).classes
        for diagnosis in ("CN", "dementia")
    )
    np.testing.assert_array_equal(*chances)
