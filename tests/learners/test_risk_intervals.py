"""How sure a risk is, and risks from later visits. All cohorts are synthetic."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.learners import make_learner, risk_interval
from forecog.tasks import TaskSettings, build_examples, latest_landmarks
from tests.illness import Study, declining, draw_people, still_free_at

NEW = draw_people(100, seed=99)
STORED = Path(__file__).parents[1] / "stored/v2"


@cache
def cohort(people, seed):
    return forecog.read_cohort(Study(2).watch(draw_people(people, seed), seed))


@pytest.mark.parametrize("model", ["cox", "ensemble"])
def test_the_interval_holds_the_mean_forecast_over_training_cohorts_about_nine_times_in_ten(model):
    learner, forecasts = make_learner(model, {"trees": 24} if model == "ensemble" else {}), []
    for seed in range(16):
        examples = build_examples(cohort(300, seed), TaskSettings())
        landmarks = latest_landmarks(forecog.read_cohort(NEW), examples.question)
        forecasts.append(learner.fit_with_intervals(examples, seed).predict(landmarks, np.array([2.0, 6.0])).arrays())
    for name in ("risk", "competing_risk"):
        risks, errors = (np.array([each[part] for each in forecasts]) for part in (name, f"{name}_error"))
        low, high = risk_interval(risks, errors)
        assert 0.82 < ((low < risks.mean(axis=0)) & (risks.mean(axis=0) < high)).mean() < 0.98


@pytest.mark.parametrize("model", ["cox", "ensemble"])
def test_intervals_narrow_with_more_people_and_change_no_risk(model):
    widths = []
    for people in (150, 1500):
        fitted = forecog.fit(cohort(people, 0), model=model)
        table = fitted.predict(NEW, horizons=[0, 5])
        assert table.eval("0 <= risk_death_low <= risk_death <= risk_death_high <= 1").all()
        widths.append(table.eval("risk_dementia_high - risk_dementia_low").mean())
    assert widths[1] < widths[0] / 2
    plain = fitted.without_intervals().predict(NEW, horizons=[0, 5])
    pd.testing.assert_series_equal(plain["risk_dementia"], table["risk_dementia"])
    assert plain["risk_dementia_low"].isna().all()


def test_a_model_that_was_stored_without_an_interval_leaves_it_blank():
    table = forecog.load_model(STORED / "models/ensemble.forecog").predict(STORED / "people.csv")
    assert table["risk_dementia"].notna().any()
    assert table[["risk_dementia_low", "risk_death_high"]].isna().all(axis=None)


@pytest.mark.parametrize(("model", "tolerance"), [("cox", 0.15), ("ensemble", 0.1)])
def test_risks_are_right_after_years_free_of_dementia(model, tolerance):
    fitted = forecog.fit(declining(4000, seed=0)[0], model=model, settings={"forecast.scores": "mmse"})
    table, onset = declining(8000, seed=1)
    for years in (0, 4):
        visits, happened = still_free_at(table, onset, years, horizon=3)
        risk = fitted.predict(visits, horizons=[3])["risk_dementia"]
        assert risk.mean() == pytest.approx(happened.mean(), rel=tolerance)
