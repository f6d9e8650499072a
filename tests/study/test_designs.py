"""Held-out sites, tuning, the sensitivity run, stored figures and external validation."""

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, files
from forecog.learners.nets import training
from tests.synthetic import QUICK, crowd, history, simulation

pytestmark = pytest.mark.usefixtures("without_figures")


def cox(table, **settings):
    return forecog.cross_validate(table, task="conversion", models="cox", settings=QUICK | settings)


def figure(metrics, model, metric="c_index"):
    return metrics[metrics["model"].eq(model) & metrics["metric"].eq(metric)].iloc[0]["value"]


def test_each_site_is_held_out_whole():
    held_out = cox(crowd(90), leave_out="site").held_out
    sites_by_fold = pd.crosstab(held_out.folds[0], held_out.examples.landmarks.known["site"]).to_numpy()
    assert sorted(sites_by_fold.ravel()) == [0] * 6 + [30] * 3
    with pytest.raises(InputError, match='needs a "phase" column'):
        cox(crowd(90), leave_out="phase")


def test_tuning_picks_the_setting_that_works():
    results = forecog.cross_validate(
        crowd(120),
        models="svr",
        folds=3,
        settings=QUICK | {"trajectory.months": [0, 24], "tune.svr.cost": [1e-5, 1.0]},
    )
    assert results.content.tuning.set_index("candidate")["chosen"].to_dict() == {"cost = 1e-05": 0, "cost = 1.0": 3}


def test_the_sensitivity_run_is_reported_apart():
    metrics = cox(crowd(90), sensitivity=True).metrics.query("metric == 'mae_days' and model == 'cox'")
    assert list(metrics["protocol"].fillna("")) == ["", "onset-midway"]
    assert metrics["value"].nunique() == 2


def test_the_published_protocol_is_always_labelled():
    assert cox(crowd(90), protocol="as-published").metrics["protocol"].eq("as-published").all()


def test_training_with_folds_stores_the_figures_that_evaluate_gives():
    model = forecog.fit(crowd(90), task="conversion", model="cox", folds=5, settings=QUICK)
    assert model.card.performance[0].value == pytest.approx(figure(cox(crowd(90)).metrics, "cox"), abs=1e-4)
    assert "Harrell's C" in repr(model)


def test_a_frozen_model_is_only_applied():
    model, others = forecog.fit(crowd(150), task="conversion", model="cox"), crowd(120, seed=1).drop(columns="sex")
    results = forecog.validate(model, others, training=crowd(150))
    expected = model.predict(others.query("years == 0"))["risk_dementia"]
    np.testing.assert_allclose(results.predictions.query("model == 'cox-frozen'")["risk_dementia"], expected, atol=2e-4)
    assert figure(results.metrics, "cox-frozen") > 0.65
    assert results.content.assessment.absent_inputs == ("sex",)
    assert results.content.external.overlap_checked


def test_people_who_were_trained_on_are_refused(cli, table, tmp_path):
    model, mixed = tmp_path / "model.forecog", tmp_path / "mixed.csv"
    files.write_csv(mixed, pd.concat([crowd(3), crowd(60, seed=1)]))
    assert cli("train", table, "--model", "cox", "-o", model).code == 0
    assert cli("evaluate", table, "--models", "cox", "--set", "resamples=40", "-o", tmp_path / "run").code == 0
    for source in (table, tmp_path / "run"):
        refused = cli("validate", model, mixed, "--training", source, "-o", tmp_path / "validation")
        assert (refused.code, "3 of these 63 people were also trained on" in refused.err) == (2, True)
    assert not (tmp_path / "validation").exists()


def test_a_model_trained_on_paquid_validates_on_oasis(real_data):
    model = forecog.fit(real_data / "cohorts/paquid.csv", model="cox")
    results = forecog.validate(model, real_data / "cohorts/oasis2_longitudinal.csv")
    absent = results.content.assessment.absent_inputs
    assert "of its landmarks have a diagnosis that the model never saw" in " ".join(results.findings)
    assert set(model.card.question.input_names) - set(absent) == {"age", "sex", "mmse", "diagnosis"}
    assert results.held_out.examples.people == 150
    assert 0.5 < figure(results.metrics, "cox-frozen") < figure(results.metrics, "cox")


@pytest.mark.parametrize(
    ("model", "other", "untested", "tested"),
    [
        ("span-aed", crowd(90), "the class", "c_index"),
        ("ktmnet", crowd(90, first="nondemented"), "the class", "mmse_mae"),
        ("ktmnet", crowd(90).drop(columns="diagnosis"), "the class", "mmse_mae"),
        ("ensemble", crowd(90).drop(columns="diagnosis"), "the risk of dementia", "mmse_mae"),
        ("ensemble", crowd(90).drop(columns="mmse"), "MMSE", "c_index"),
    ],
)
def test_validation_tests_what_the_other_cohort_can_show_and_names_the_rest(model, other, untested, tested):
    frozen = forecog.fit(
        simulation().cohort,
        model=model,
        settings=QUICK | ({"trajectory.months": [0, 12, 24]} if model == "ktmnet" else {}),
    )
    results = forecog.validate(frozen, other.drop(columns="memory"))
    assert any(name.startswith(untested) for name in results.provenance()["skipped"])
    assert np.isfinite(figure(results.metrics, model, tested))
    assert "accuracy" not in set(results.metrics["metric"])
    assert set(results.predictions["model"]) >= {model}


def test_a_cohort_that_can_test_no_part_of_the_model_is_refused():
    with pytest.raises(InputError, match="forecasts the risk of dementia, which this table records too little"):
        forecog.validate(forecog.fit(crowd(), model="cox"), crowd(seed=1).drop(columns="diagnosis"))


def test_a_site_that_alone_records_deaths_can_be_left_out():
    dying = (history(f"d{n}", "MCI", "dead", mmse=[25, None], site=["S0", None]) for n in range(8))
    held_out = cox(pd.concat([crowd(90), *dying]), leave_out="SITE").held_out
    deaths = held_out.forecasts["cox"][0].competing_risk[:, -1]
    np.testing.assert_array_equal(deaths == 0, held_out.examples.landmarks.known["site"].eq("S0"))


def test_a_month_that_one_site_alone_keeps_is_named():
    table = crowd(90).query("years != 1 or site == 'S0'")
    with pytest.raises(InputError, match="only 0 training people with mmse at month 12"):
        forecog.cross_validate(table, models="svr", settings={"trajectory.months": [12, 24], "leave_out": "site"})


def test_people_whom_where_kept_out_of_training_can_test_the_model():
    table = crowd(150)
    model = forecog.fit(table, model="cox", where="site != S0")
    assert forecog.validate(model, table, training=table, where="site == S0").held_out.examples.people == 50
    with pytest.raises(InputError, match="50 of these 100 people were also trained on"):
        forecog.validate(model, table, training=table, where="site != S1")


def test_folds_and_ablations_train_as_one_program_where_that_pays(monkeypatch):
    def risks():
        settings = {"folds": 2, "span-aed.epochs": 30, "resamples": 40}
        results = forecog.cross_validate(crowd(90), models=["span-aed", "span-clinical"], settings=settings)
        return [results.held_out.forecasts[model][0].risk for model in ("span-aed", "span-clinical")]

    apart, batches, train_stacked = risks(), [], training._train_stacked
    monkeypatch.setattr(training, "on_accelerator", lambda: True)
    monkeypatch.setattr(
        training, "_train_stacked", lambda lessons: batches.append(len(lessons)) or train_stacked(lessons)
    )
    np.testing.assert_allclose(risks(), apart, atol=1e-4)
    assert batches == [4]
