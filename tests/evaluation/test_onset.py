"""Metrics of onset against synthetic studies whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecog import read_cohort, stats
from forecog.evaluation import assess
from forecog.evaluation.targets import Risk
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.known_truth import Study, as_held_out

STUDIES = {
    "rare visits": Study(gap=3, bent=True),
    "registry": Study(gap=2, dropout=0.1, registry=True),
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
    status, risk = target.status(5.0), target.risk("true", 5.0)
    assert stats.observed_over_expected(status, risk).value == pytest.approx(1, abs=0.07)
    assert stats.observed_over_expected(target.diagnoses.status(5.0), risk).value < 0.9
    assert stats.calibration_slope(status, risk).value == pytest.approx(1, abs=0.07)
    assert stats.brier(status, risk).value == pytest.approx((risk * (1 - risk)).mean(), rel=0.06)
    assert stats.time_auc(status, risk).value == pytest.approx(
        stats.time_auc(replace(status, outcome=risk), risk).value, abs=0.015
    )
    deaths = target.status(5.0, 2), target.risk("true", 5.0, 2)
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
    seen, chance = examples.observed.take(examples.at_risk), Risk.of(as_held_out(examples, a=true)).status(5.0).outcome
    assert_allclose(chance[seen.found_at <= 5], 1, atol=1e-5)
    assert_allclose(chance[seen.free_until >= 5], 0, atol=1e-5)
    doubtful = chance[seen.died & ~seen.found & (seen.alive_until < 5)]
    assert (doubtful > 0).all()
    assert (doubtful < 1).all()


def test_intervals_follow_the_fit_to_each_resample(small):
    examples, _ = small
    seen, person = examples.observed.take(examples.at_risk), examples.person[examples.at_risk]
    known = examples.landmarks.known[examples.at_risk]
    design = np.column_stack([(known["age"] - 78) / 7, known["marker"]])

    def risk(rows):
        problem = stats.PenalisedLikelihood(seen.take(rows), design[rows], 1.0, edges=examples.time_grid)
        imputation = stats.Imputation(stats.IllnessDeathFit(problem), person[rows])
        return stats.observed_risk(imputation.take(np.arange(len(rows))).status(8.0))

    rows = np.arange(len(person))
    bootstrap, everyone = stats.Bootstrap(500, 25, seed=0), risk(rows[person < 500])
    weights = stats.bootstrap_weights(np.arange(500), 25, seed=0).astype(int)[:, person[person < 500]]
    refitted = np.array([risk(rows[person < 500].repeat(counts)).value for counts in weights])
    first_order = bootstrap.draws(everyone, person[person < 500])
    as_if_seen = bootstrap.draws(replace(everyone, sensitivities=()), person[person < 500])
    assert np.std(first_order - refitted) < 0.25 * refitted.std()
    assert as_if_seen.std() < 0.75 * refitted.std()


def test_diagnosis_dates_are_kept_when_they_are_asked_for():
    examples, true = watched(Study(gap=3), 600, onset="visit")
    found = assess(as_held_out(examples, true=true), seed=0, full=False)
    followed = examples.at_risk
    observed = stats.aalen_johansen(examples.time[followed], examples.event[followed], 5)
    row = found.metrics.query("metric == 'observed_expected' and horizon == 5")
    assert row["value"].item() == pytest.approx(observed / true.risk[followed, 10].mean())
    assert found.estimator == "Aalen-Johansen"


def test_a_horizon_before_the_first_visit_is_estimable_and_a_blank_forecast_is_not_scored(small):
    examples, true = small
    cut_short = replace(true, risk=np.where(true.horizons > 4, np.nan, true.risk))
    found = assess(as_held_out(examples, true=true, short=cut_short), seed=0)
    assert list(found.horizons.query("estimable")["horizon"]) == [1, 2, 3]
    assert found.curves["years"].max() == 4
    assert np.isfinite(found.headline.query("model == 'short'")[["value", "low", "high"]]).all(axis=None)
    assert {"c_index", "brier"} <= set(found.headline.query("model == 'short'")["metric"])
