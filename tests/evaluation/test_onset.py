"""Metrics of onset against synthetic studies whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from forecog import read_cohort, stats
from forecog.evaluation import assess
from forecog.evaluation.targets import Risk
from forecog.learners import Forecast
from forecog.report.prose import phrase
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.forecasts import verdict_in_words
from tests.evaluation.known_truth import Study, as_held_out

STUDIES = {
    "rare visits": Study(gap=3, bent=True),
    "registry": Study(gap=2, dropout=0.1, registry=True),
    "symptoms bring people in": Study(gap=2.5, dropout=1e-6, clinic=True, registry=True),
    "exact times, the old leave sooner": Study(gap=None, dropout=0.12, old_leave=0.15),
}


def watched(study, people, **settings):
    examples = build_examples(read_cohort(study.table(people)), TaskSettings(**settings))
    return examples, study.true_forecast(examples)


@pytest.fixture(scope="module", params=STUDIES)
def large(request):
    return watched(STUDIES[request.param], 12_000)


@pytest.fixture(scope="module")
def small():
    return watched(Study(gap=3), 600)


def test_true_risks_are_found_right_where_kaplan_meier_weights_find_them_wrong(large):
    examples, true = large
    target = Risk.of(as_held_out(examples, true=true))
    status, risk = target.status("true", 5.0), target.risk("true", 5.0)
    assert stats.observed_over_expected(status, risk).value == pytest.approx(1, abs=0.07)
    assert stats.observed_over_expected(target.diagnoses.status(5.0), risk).value < 0.9
    assert stats.calibration_slope(status, risk).value == pytest.approx(1, abs=0.07)
    assert stats.brier(status, risk).value == pytest.approx((risk * (1 - risk)).mean(), rel=0.06)
    assert stats.time_auc(status, risk).value == pytest.approx(
        stats.time_auc(replace(status, outcome=risk), risk).value, abs=0.015
    )
    deaths = target.status("true", 5.0, 2), target.risk("true", 5.0, 2)
    assert stats.observed_over_expected(*deaths).value == pytest.approx(1, abs=0.07)


def test_a_model_cannot_vouch_for_itself(small):
    examples, true = small
    wrong = {"halved": true.risk / 2, "extreme": stats.recalibrated(true.risk, 0, 2)}
    wrong["shuffled"] = np.random.default_rng(0).permutation(true.risk)
    alone = {name: as_held_out(examples, model=replace(true, risk=risk)) for name, risk in wrong.items()}
    found = {name: assess(each, seed=0, full=False).headline.set_index("metric") for name, each in alone.items()}
    assert found["halved"].loc["observed_expected", "low"] > 1.4
    assert found["extreme"].loc["calibration_slope", "high"] < 0.8
    assert found["shuffled"].loc["time_auc", "value"] == pytest.approx(0.5, abs=0.06)


def test_an_outcome_that_was_seen_is_not_imputed(small):
    examples, true = small
    seen, held_out = examples.observed.take(examples.at_risk), as_held_out(examples, a=true)
    working_model = held_out.working_model(held_out.risk_curves("a")[0])
    chance = working_model.chances(np.flatnonzero(examples.at_risk), np.array([5.0]))[0, 0, :, 1]
    assert_allclose(chance[seen.found_at <= 5], 1, atol=1e-5)
    assert_allclose(chance[seen.free_until >= 5], 0, atol=1e-5)
    doubtful = chance[seen.died & ~seen.found & (seen.alive_until < 5)]
    assert (doubtful > 0).all()
    assert (doubtful < 1).all()


def test_a_subgroup_is_not_pulled_towards_the_rest(large):
    examples, true = large
    wronged = examples.person % 5 == 0
    forecast = Forecast(true.horizons, true.risk * np.where(wronged, 0.6, 1)[:, None])
    part = Risk.of(as_held_out(examples, model=forecast)).of_landmarks(wronged)
    whole = Risk.of(as_held_out(examples, model=true)).of_landmarks(wronged)
    observed, right = (stats.observed_risk(each.status("model", 10.0)).value for each in (part, whole))
    posterior_alone = part._chances("model", 10.0, 1)[:, 1].mean()
    assert abs(observed - right) < 0.4 * abs(posterior_alone - right)


def test_a_models_figures_depend_on_no_other_model(small):
    examples, true = small
    blurred = replace(true, risk=true.risk ** np.random.default_rng(0).lognormal(0, 0.3, (len(examples), 1)))
    cut_short = replace(true, risk=np.where(true.horizons > 4, np.nan, true.risk))
    line_ups = {"model": blurred}, {"true": true, "model": blurred}, {"model": blurred, "short": cut_short}
    alone, *together = (
        assess(as_held_out(examples, **models), seed=0).metrics.query("model == 'model'").reset_index(drop=True)
        for models in line_ups
    )
    for metrics in together:
        pd.testing.assert_frame_equal(metrics, alone)


def test_diagnosis_dates_are_kept_when_they_are_asked_for():
    examples, true = watched(Study(gap=3), 600, onset="visit")
    found = assess(as_held_out(examples, true=true), seed=0, full=False)
    followed = examples.at_risk
    observed = stats.aalen_johansen(examples.time[followed], examples.event[followed], 5)
    row = found.metrics.query("metric == 'observed_expected' and horizon == 5")
    assert row["value"].item() == pytest.approx(observed / true.risk[followed, 10].mean())
    assert phrase("phrases.estimator", found) == "Aalen-Johansen"


def test_a_horizon_before_the_next_visit_has_no_figure(small):
    examples, true = small
    found = assess(as_held_out(examples, true=true), seed=0)
    assert list(found.horizons.query("estimable")["horizon"]) == [3, 5, 10]
    assert set(found.horizons.query("horizon < 3")["reason"]) == {"visits are too far apart to date onsets this soon"}
    assert found.metrics["horizon"].min() == 3
    assert not found.curves["years"].between(0.1, 2).any()


def test_a_model_with_one_horizon_and_no_deaths_is_scored_there_like_any_other(small):
    examples, true = small
    sparse = Forecast(true.horizons, np.where(true.horizons == 5, true.risk, np.nan))
    found = assess(as_held_out(examples, sparse=sparse, true=true), seed=0)
    by_horizon = found.metrics.dropna(subset="horizon").pivot(index=["metric", "horizon"], columns="model")["value"]
    both = by_horizon.dropna()
    assert set(both.index.get_level_values("horizon")) == {5}
    assert_allclose(both["sparse"], both["true"], rtol=0.06)
    assert "brier" not in set(found.headline.query("model == 'sparse'")["metric"])
    assert set(found.curves["years"]) == {0, 5}


def test_leaving_the_hard_cases_blank_gains_nothing(small):
    examples, true = small
    middling = np.abs(examples.landmarks.known["marker"].to_numpy()) < 0.8
    choosy = Forecast(true.horizons, np.where(middling[:, None], np.nan, true.risk))
    found = assess(as_held_out(examples, choosy=choosy, cox=true), seed=0)
    c_index = found.headline.query("metric == 'c_index'").set_index("model")["value"]
    assert c_index["choosy"] > c_index["cox"] + 0.03
    assert found.differences.query("kind == 'comparator' and metric == 'c_index'")["difference"].item() == 0
    assert "among the people whom both forecast" in verdict_in_words(found)
    assert np.isfinite(found.calibration[["predicted", "observed"]]).all(axis=None)


@pytest.mark.filterwarnings("error")
def test_a_forecast_of_only_zeros_and_ones_is_scored_against_the_same_observed_risk(small):
    examples, true = small
    target = Risk.of(as_held_out(examples, true=true, certain=Forecast(true.horizons, (true.risk > 0.3) * 1.0)))
    usual, found = (stats.observed_risk(target.status(model, 5.0)).value for model in target.models)
    assert found == pytest.approx(usual, rel=0.1)
