from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecog import stats
from forecog.cohort.simulation import simulate_cohort
from forecog.evaluation import HeldOut, assess
from forecog.learners import Forecast
from tests.evaluation.forecasts import FEW_INPUTS, cross_validated, examples_of, informed, shuffled, verdict_in_words


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(500, deaths=True).cohort


@pytest.fixture(scope="module")
def conversion(cohort):
    return cross_validated(examples_of(cohort, "conversion", inputs=FEW_INPUTS), ["cox", "logistic", "average"])


@pytest.fixture(scope="module")
def trajectory(cohort):
    examples = examples_of(cohort, "trajectory", inputs=FEW_INPUTS)
    return cross_validated(examples, ["logistic", "carry-forward", "average"])


@pytest.fixture(scope="module")
def forecast(cohort):
    examples = examples_of(cohort, "forecast", inputs=FEW_INPUTS, forecast={"scores": ["mmse", "ventricles"]})
    held_out = cross_validated(examples, ["cox", "carry-forward"])
    return replace(held_out, forecasts={"ensemble": [informed(examples)], **held_out.forecasts})


@pytest.fixture(scope="module")
def full(conversion, trajectory, forecast):
    return {each.examples.question.task: assess(each, seed=0) for each in (conversion, trajectory, forecast)}


def light(held_out, **changes):
    return assess(replace(held_out, **changes), seed=0, full=False)


def figures(assessment, model, column="value"):
    return assessment.headline.query("model == @model").set_index("metric")[column]


@pytest.mark.parametrize("task", ["conversion", "trajectory", "forecast"])
def test_each_metric_has_one_row_a_definition_and_an_interval(full, task):
    metrics = full[task].metrics
    assert list(metrics) == ["model", "metric", "value", "low", "high", "subgroup", "horizon"]
    assert not metrics.duplicated(["model", "metric", "subgroup", "horizon"]).any()
    assert set(metrics["metric"]) <= set(full[task].definitions)
    headline = full[task].headline
    assert (headline["low"] <= headline["value"]).all()
    assert (headline["value"] <= headline["high"]).all()


def test_each_task_gets_its_tables(full):
    common = {"targets", "horizons", "metrics", "differences", "verdicts", "audits", "flow", "characteristics"}
    common |= {"missingness", "subgroups", "subgroup_sizes", "roc", "confusion"}
    of_risk = {"thresholds", "subgroup_tests", "curves", "calibration", "decisions", "outcomes", "event_times"}
    of_scores = {"agreement", "mean_scores", "trajectories", "groups_over_time"}
    assert set(full["conversion"].tables()) == common | of_risk
    assert set(full["trajectory"].tables()) == common | of_scores
    assert set(full["forecast"].tables()) == common | of_risk | of_scores | {"coverage"}


def test_the_light_form_has_the_same_figures_and_nothing_else(conversion, full):
    found = light(conversion)
    assert set(found.tables()) == {"targets", "horizons", "metrics", "differences", "verdicts"}
    pd.testing.assert_frame_equal(found.headline, full["conversion"].headline)


def test_c_is_that_of_the_pairs_within_each_fold(conversion, full):
    examples, risk = conversion.examples, conversion.forecasts["cox"][0].risk[:, 1:].mean(axis=1)
    by_fold = [
        stats.harrell_c(examples.time[rows], examples.event[rows], risk[rows]).value
        for rows in conversion.folds[0] == np.arange(5)[:, None]
    ]
    assert figures(full["conversion"], "cox")["c_index"] == pytest.approx(np.mean(by_fold), abs=0.005)


def test_knowing_nothing_scores_exactly_chance(full):
    average = figures(full["conversion"], "average")
    assert average[["c_index", "uno_c", "time_auc", "auc", "average_precision"]].tolist() == pytest.approx([0.5] * 5)
    assert average["brier_skill"] == pytest.approx(0, abs=0.02)
    assert "calibration_slope" not in average
    assert "mmse_correlation" not in figures(full["trajectory"], "average")


def test_repeats_are_averaged_and_do_not_narrow_intervals(conversion):
    cox, average = (conversion.forecasts[name][0] for name in ("cox", "average"))
    folds = conversion.folds.repeat(2, axis=0)
    once, twice = (
        light(conversion, forecasts={"cox": [cox]}),
        light(conversion, forecasts={"cox": [cox] * 2}, folds=folds),
    )
    pd.testing.assert_series_equal(figures(twice, "cox", "low"), figures(once, "cox", "low"))
    found = light(
        conversion, forecasts={"cox": [cox] * 2, "average": [average] * 2, "mixed": [cox, average]}, folds=folds
    )
    for metric in ("c_index", "brier", "mae_days"):
        expected = (figures(found, "cox")[metric] + figures(found, "average")[metric]) / 2
        assert figures(found, "mixed")[metric] == pytest.approx(expected, rel=1e-4)


def test_month_zero_is_reported_and_counts_for_nothing(trajectory, full):
    later = trajectory.examples.later.query("time > 0")
    expected = (
        (later["mmse"] - trajectory.forecasts["carry-forward"][0].scores["mmse"][later["landmark"], 0]).abs().mean()
    )
    assert figures(full["trajectory"], "carry-forward")["mmse_mae"] == pytest.approx(expected)
    at_zero = full["trajectory"].metrics.query("model == 'carry-forward' and metric == 'mmse_rmse' and horizon == 0")
    assert at_zero["value"].item() == 0


def test_scores_are_read_at_each_visits_own_time_and_never_beyond_follow_up(forecast):
    examples, horizons = forecast.examples, np.array([0.0, 4.0])
    falling = Forecast(horizons, scores={"mmse": np.tile([30.0, 22.0], (len(examples), 1))})
    found = light(forecast, forecasts={"ensemble": [falling]}, follow_up=4.0)
    later = examples.later.query("time <= 4")
    assert figures(found, "ensemble")["mmse_mae"] == pytest.approx(
        (later["mmse"] - (30 - 2 * later["time"])).abs().mean()
    )


def test_figures_up_to_a_chosen_horizon_count_the_visits_and_diagnoses_by_then(forecast):
    examples, model = forecast.examples, forecast.forecasts["ensemble"][0]
    one_fold = np.zeros_like(forecast.folds)
    found = light(forecast, forecasts={"ensemble": [model]}, folds=one_fold, horizons=(4.0,)).metrics
    at_four = found.query("horizon == 4").set_index("metric")["value"]
    assert set(found["horizon"].dropna()) == {4}

    errors = (examples.later["mmse"] - model.scores["mmse"][examples.later["landmark"], 0]).abs()
    assert at_four["mmse_cumulative_mae"] == pytest.approx(
        errors[examples.later["time"].round(9) <= 4].mean(), abs=1e-3
    )
    assert at_four["mmse_mae"] == pytest.approx(errors[examples.later["time"].between(3, 5)].mean(), abs=1e-3)
    time, event = examples.time[examples.at_risk].round(9), examples.event[examples.at_risk]
    risk = model.interpolated(np.array([4.0])).risk[examples.at_risk, 0]
    assert at_four["truncated_c"] == pytest.approx(stats.harrell_c(time, event, risk, until=4).value)
    assert at_four["diagnosis_brier"] == pytest.approx(stats.brier(stats.Censoring(time, event).status(4), risk).value)


def test_horizons_that_cannot_be_estimated_are_marked_and_have_no_figures(forecast):
    found = assess(replace(forecast, follow_up=2.5), seed=0)
    beyond = found.horizons.query("horizon > 2.5")
    assert (
        "longer than one of the models was trained for"
        in set(beyond["reason"])
        <= {"longer than one of the models was trained for", "too few people followed this long"}
    )
    assert not beyond["estimable"].any()
    for name in ("metrics", "calibration", "decisions", "roc", "agreement", "mean_scores"):
        assert getattr(found, name)["horizon"].max() == 2
    assert found.curves["years"].max() == 2.5


def test_too_few_events_give_no_verdict_and_no_horizon(conversion):
    examples = conversion.examples
    rare = replace(examples, event=np.where(np.cumsum(examples.event == 1) <= 6, examples.event, 0))
    found = assess(replace(conversion, examples=rare), seed=0)
    assert found.main_horizon is None
    assert "too few events by then" in set(found.horizons["reason"])
    assert list(figures(found, "cox").index) == ["c_index"]
    assert found.verdicts.query("model == 'cox'")["verdict"].item() == "too few"


def test_differences_are_paired_and_verdicts_follow_them(conversion):
    sharp, cox, blurred = ([informed(conversion.examples, blur)] for blur in (0.1, 1, 2))
    forecasts = {"span-aed": sharp, "span-twin": cox, "ra-blurred": blurred, "cox": cox}
    found = light(conversion, forecasts=forecasts)
    verdicts = found.verdicts.query("target == 'risk'").set_index("model")
    assert verdicts["verdict"].to_dict() == {
        "span-aed": "better",
        "span-twin": "unclear",
        "ra-blurred": "worse",
        "cox": "informative",
    }
    assert verdict_in_words(found).startswith("For risk of dementia, span-aed beats cox (Harrell's C")
    differences = found.differences.query("metric == 'c_index'").set_index(["kind", "model", "reference"])
    twin = differences.loc["comparator", "span-twin", "cox"]
    assert twin[["difference", "low", "high", "p_value"]].tolist() == [0, 0, 0, 1]
    assert differences.loc["ablation", "ra-blurred", "span-aed"]["high"] < 0
    assert (found.differences["p_adjusted"] >= found.differences["p_value"]).all()


def test_each_output_has_its_simplest_comparator(full):
    comparators = {task: each.targets.set_index("target")["comparator"].to_dict() for task, each in full.items()}
    assert comparators["conversion"] == {"risk": "cox", "classes": "logistic"}
    assert comparators["trajectory"] == {"classes": "carry-forward", "mmse": "carry-forward"}
    assert comparators["forecast"]["ventricles"] == "carry-forward"


@pytest.mark.parametrize("seed", range(3))
def test_on_pure_noise_nothing_beats_chance_and_nothing_is_flagged(conversion, trajectory, seed):
    for held_out, models in [(conversion, ["cox", "logistic"]), (trajectory, ["carry-forward", "logistic"])]:
        found = assess(cross_validated(shuffled(held_out.examples, seed), models), seed=seed)
        assert set(found.verdicts["verdict"]) == {"chance"}
        assert not found.audits["flagged"].any()


def test_the_luckiest_of_many_random_models_does_not_beat_chance(conversion):
    rng, cox = np.random.default_rng(1), conversion.forecasts["cox"][0]
    guesses = {f"guess-{n}": [Forecast(cox.horizons, risk=rng.permutation(cox.risk))] for n in range(60)}
    found = light(conversion, forecasts=guesses)
    assert (found.differences.query("kind == 'chance'")["low"] > 0).any()
    assert not found.verdicts["beats_chance"].any()


def test_true_risks_are_found_to_be_calibrated_and_halved_ones_are_not():
    simulation = simulate_cohort(2500, deaths=True, dropout=False)
    examples, horizons = examples_of(simulation.cohort, "conversion"), np.arange(0, 6.1, 0.5)
    truth = simulation.true_risk(horizons[1:]).pivot(index="participant", columns="horizon")
    risk, death = (
        np.insert(truth[name].loc[examples.landmarks.participants].to_numpy(), 0, 0, axis=1)
        for name in ("risk_dementia", "risk_death")
    )
    forecasts = {"true": [Forecast(horizons, risk, death)], "halved": [Forecast(horizons, risk / 2)]}
    found = assess(HeldOut(examples, forecasts, np.zeros((1, len(examples)), dtype=int), 6.0), seed=0)
    true, halved = figures(found, "true"), figures(found, "halved")
    assert true[["observed_expected", "calibration_slope"]].tolist() == pytest.approx([1, 1], abs=0.15)
    assert true["competing_observed_expected"] == pytest.approx(1, abs=0.3)
    assert halved["observed_expected"] == pytest.approx(2 * true["observed_expected"], rel=0.01)
    for points in (found.calibration.query("model == 'true'"), found.curves):
        assert (points["predicted"] - points["observed"]).abs().mean() < 0.03
    thirds = found.curves.query("grouping == 'risk' and years == 3")["observed"]
    assert thirds.is_monotonic_increasing
    decisions = found.decisions.query("model == 'true'")
    assert (decisions["net_benefit"] > decisions["act_on_all"] - 0.01).all()


def test_intervals_and_tadpole_metrics(full):
    found = figures(full["forecast"], "ensemble")
    assert {"mauc", "bca", "ventricles_mae", "ventricles_wes", "ventricles_cpa"} <= set(found.index)
    assert found["ventricles_width"] == pytest.approx(20)
    coverage = full["forecast"].coverage.query("score == 'ventricles'")
    assert set(coverage["by"]) == {"horizon", "diagnosis", "impairment"}
    assert coverage.query("by == 'horizon'")["coverage"].is_monotonic_decreasing


def test_a_subgroup_is_scored_on_its_own_people(trajectory, full):
    examples = trajectory.examples
    women = examples.landmarks.known["sex"].eq("F").to_numpy() & (examples.label >= 0)
    right = trajectory.forecasts["logistic"][0].classes.argmax(axis=1) == examples.label
    row = full["trajectory"].metrics.query("model == 'logistic' and metric == 'accuracy' and subgroup == 'sex=F'")
    assert row["value"].item() == pytest.approx(right[women].mean())
    variables = {"sex", "age", "education", "apoe4", "race", "ethnicity", "phase", "diagnosis"}
    assert set(full["trajectory"].subgroups["variable"]) == variables


def test_the_cohort_tables_count_each_person_once(cohort, forecast, full):
    found, baseline = full["forecast"], cohort.visits.drop_duplicates("participant")
    flow = found.flow.groupby("step")["people"].sum()
    assert flow["cohort"] == flow["left out"] + flow["included"] == len(baseline)
    assert flow["included"] == flow["outcome"] == found.people < found.landmarks
    age = found.characteristics.query("variable == 'age' and group == 'all'")
    assert age["mean"].item() == pytest.approx(
        baseline.loc[baseline["participant"].isin(forecast.examples.landmarks.participants), "age"].mean(), abs=0.05
    )
    assert found.characteristics.query("variable == 'mmse'")["p_value"].max() < 0.001
    conversion = full["conversion"]
    assert (
        conversion.event_times["people"].sum()
        == conversion.outcomes.query("outcome == 'reached dementia'")["people"].sum()
    )


def test_a_seed_repeats_its_result(conversion, full):
    again = assess(conversion, seed=0).tables()
    for name, table in full["conversion"].tables().items():
        pd.testing.assert_frame_equal(again[name], table)


@pytest.mark.parametrize("people", [1, 9, 12])
def test_a_handful_of_new_people_gives_few_figures_and_no_error(forecast, people):
    keep = forecast.examples.person < people
    forecasts = {model: [repeats[0].take(keep)] for model, repeats in forecast.forecasts.items()}
    folds = np.zeros((1, keep.sum()), dtype=int)
    found = assess(HeldOut(forecast.examples.take(keep), forecasts, folds, forecast.follow_up), seed=0)
    assert found.metrics.empty == (people < 10)
    assert found.main_horizon is None
    assert not found.audits["flagged"].any()
