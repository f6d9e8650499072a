"""Recalibration and case mix, for a frozen model on other people."""

from dataclasses import replace

import numpy as np
import pytest

from forecog import stats
from forecog.cohort.simulation import simulate_cohort
from forecog.evaluation import HeldOut, assess_recalibration, compare_case_mix
from forecog.evaluation.recalibration import only_horizons
from forecog.learners import Forecast
from forecog.model import TrainingSummary
from forecog.tasks import Observation
from tests.evaluation.forecasts import FEW_INPUTS, examples_of

HORIZONS = np.array([0.0, 1, 2, 3])


@pytest.fixture(scope="module")
def examples():
    return examples_of(simulate_cohort(1500).cohort, "conversion", inputs=FEW_INPUTS)


def recalibrate(examples, intercept, slope, dating="exact"):
    """Outcomes drawn from known risks, and forecasts that the given line would put right."""
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-1.7, 1, len(examples))
    onset, last_seen = rng.exponential(1 / rate), rng.uniform(1, 8, len(rate))
    time, event = np.minimum(onset, last_seen), (onset < last_seen).astype(np.int8)
    drawn = replace(examples, time=time, event=event, observation=Observation(dating))
    risk = stats.recalibrated(1 - np.exp(-np.outer(rate, HORIZONS)), -intercept / slope, 1 / slope)
    held_out = HeldOut(drawn, {"frozen": [Forecast(HORIZONS, risk)]}, np.zeros((1, len(rate)), dtype=int), 3.0)
    return assess_recalibration(held_out, seed=0).set_index("horizon")


def test_a_known_distortion_is_recovered_and_its_gain_is_real(examples):
    found = recalibrate(examples, intercept=1, slope=0.6)
    assert list(found.index) == [1, 2, 3]
    assert found.loc[3, ["intercept", "slope"]].tolist() == pytest.approx([1, 0.6], abs=0.25)
    assert (found["low"] > 0).all()
    assert found["expected_after"].tolist() == pytest.approx(found["observed"].tolist(), abs=0.02)


def test_true_risks_gain_nothing(examples):
    assert recalibrate(examples, intercept=0, slope=1, dating="visit")["gain"].mean() < 1e-6
    assert (recalibrate(examples, intercept=0, slope=1)["low"] < 1e-6).all()


def test_a_cohort_does_not_differ_from_itself(examples):
    found = compare_case_mix(TrainingSummary.of(examples).inputs, examples)
    assert set(found["variable"]) == set(FEW_INPUTS)
    assert found["difference"].abs().max() < 0.01
    assert not found["flagged"].any()


def test_a_shift_a_lost_input_and_a_rare_one_are_flagged(examples):
    visits = examples.landmarks.visits
    changed = visits.assign(age=visits["age"] + 15, sex="F", faq=np.nan, education=visits["education"][:3])
    new = replace(examples, landmarks=replace(examples.landmarks, visits=changed))
    found = compare_case_mix(TrainingSummary.of(examples).inputs, new).set_index("variable")
    assert set(found.query("flagged").index) == {"age", "sex", "faq", "education"}
    assert found.loc["age", "difference"] == pytest.approx(15 / visits["age"].std(), abs=0.01)
    assert found.loc["age", "unusual"] > 0.1
    assert found.loc["faq", "new_missing"] == 1
    assert np.isnan(found.loc["education", "new"])


def test_a_rare_levels_share_does_not_follow_from_the_others(examples):
    visits = examples.landmarks.visits
    few_men = visits.assign(sex=np.where(visits["participant"].isin(visits["participant"].unique()[:3]), "M", "F"))
    new = replace(examples, landmarks=replace(examples.landmarks, visits=few_men))
    found = compare_case_mix(TrainingSummary.of(examples).inputs, new).query("variable == 'sex'")
    assert found["new"].isna().tolist() == [True, True]


def test_a_formula_with_two_horizons_is_corrected_at_those(examples):
    horizons, rate = np.array([0.0, 1, 2, 3, 4]), np.random.default_rng(0).lognormal(-1.7, 1, len(examples))
    onset = np.random.default_rng(1).exponential(1 / rate)
    drawn = replace(examples, time=onset.clip(max=6), event=(onset < 6).astype(np.int8), observation=Observation.EXACT)
    formula = Forecast(horizons, np.where(horizons % 2, np.nan, 1 - np.exp(-np.outer(rate / 2, horizons))))
    assert only_horizons(formula) == (2, 4)
    held_out = HeldOut(drawn, {"formula": [formula]}, np.zeros((1, len(rate)), dtype=int), 4.0, (2.0, 4.0))
    found = assess_recalibration(held_out, seed=0)
    assert list(found["horizon"]) == [2, 4]
    assert (found["expected"] < 0.7 * found["observed"]).all()
    assert found["expected_after"].tolist() == pytest.approx(found["observed"].tolist(), rel=0.05)
