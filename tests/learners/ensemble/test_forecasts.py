"""What a fitted ensemble promises, on a synthetic cohort whose true risks are known."""

from dataclasses import replace

import numpy as np
import pytest

from forecog import simulate_cohort
from forecog.learners.ensemble import Ensemble
from forecog.learners.forecast import interpolate
from forecog.stats import auc
from forecog.tasks import Landmarks, TaskSettings, build_examples

INPUTS = ("age", "sex", "apoe4", "diagnosis", "mmse", "adas13", "cdr_sb", "faq", "ravlt_immediate", "mri", "fdg", "csf")
HORIZONS = np.array([0, 0.25, 1.25, 2.5, 5.5, 9.5])


@pytest.fixture(scope="module")
def training():
    cohort = simulate_cohort(900, seed=1, deaths=True, dropout=False).cohort
    return build_examples(cohort, TaskSettings(inputs=INPUTS))


@pytest.fixture(scope="module")
def predictor(training):
    return Ensemble().fit(training, seed=0)


@pytest.fixture(scope="module")
def simulation():
    return simulate_cohort(1500, seed=2, deaths=True, dropout=False)


@pytest.fixture(scope="module")
def every_landmark(simulation, training):
    return build_examples(simulation.cohort, training.rules, training.question)


@pytest.fixture(scope="module")
def unseen(every_landmark):
    return every_landmark.take(every_landmark.landmarks.known["years"].to_numpy() < 0.8)


@pytest.fixture(scope="module")
def forecast(predictor, unseen):
    return predictor.predict(unseen.landmarks, HORIZONS)


def without(landmarks, names):
    return Landmarks(
        landmarks.visits.assign(**{name: landmarks.visits[name].shift(10**9) for name in names}), landmarks.rows
    )


def covered(predictor, examples, landmarks, name, coverage=0.9):
    """Whether each later value near a whole year lies within its interval, with those visits."""
    years = np.arange(1.0, 9)
    later = examples.later.dropna(subset=name).query("0.8 < time < 8.2 and abs(time - time.round()) < 0.2")
    forecast = predictor.predict(landmarks, years)
    lows, highs = {0.9: (forecast.lows, forecast.highs), 0.5: (forecast.lows_50, forecast.highs_50)}[coverage]
    where = later["landmark"], later["time"].round().astype(int) - 1
    return later[name].between(lows[name][where], highs[name][where]), later


def test_adding_later_visits_never_changes_an_earlier_forecast(predictor, simulation):
    visits = simulation.cohort.visits.head(600)
    turn = visits.groupby("participant").cumcount().to_numpy()
    for last in (0, 2, 5):
        then = predictor.predict(Landmarks(visits[turn <= last], np.flatnonzero(turn[turn <= last] == last)), HORIZONS)
        now = predictor.predict(Landmarks(visits, np.flatnonzero(turn == last)), HORIZONS)
        for name, array in then.arrays().items():
            np.testing.assert_allclose(now.arrays()[name], array, atol=1e-9, err_msg=name)


def test_earlier_visits_do_change_it(predictor, simulation):
    visits = simulation.cohort.visits.head(600)
    rows = np.flatnonzero(visits.groupby("participant").cumcount().eq(4) & visits["diagnosis"].eq("MCI"))
    whole = predictor.predict(Landmarks(visits, rows), HORIZONS)
    latest = predictor.predict(Landmarks(visits.iloc[rows], np.arange(len(rows))), HORIZONS)
    assert np.abs(whole.risk - latest.risk)[:, -2].mean() > 0.01


@pytest.mark.parametrize(("column", "tolerance"), [("risk_dementia", 0.08), ("risk_death", 0.05)])
def test_risks_are_calibrated_against_the_known_truth(forecast, unseen, simulation, column, tolerance):
    first = unseen.at_risk & unseen.landmarks.known["years"].eq(0).to_numpy()
    truths = simulation.true_risk(HORIZONS[2:]).pivot(index="participant", columns="horizon", values=column)
    risks = (forecast.risk if column == "risk_dementia" else forecast.competing_risk)[first, 2:]
    for risk, truth in zip(risks.T, truths.loc[unseen.landmarks.participants[first]].to_numpy().T, strict=True):
        assert risk.mean() == pytest.approx(truth.mean(), abs=0.04)
        for quarter in np.array_split(np.argsort(risk), 4):
            assert risk[quarter].mean() == pytest.approx(truth[quarter].mean(), abs=tolerance)


def test_probabilities_agree_with_each_other(forecast, unseen):
    assert not forecast.risk[unseen.at_risk, 0].any()
    for risk in (forecast.risk, forecast.competing_risk):
        assert np.diff(risk).min() >= -1e-12
    assert min(chance.min() for chance in forecast.stages.values()) >= 0
    np.testing.assert_allclose(sum(forecast.stages.values()) + forecast.competing_risk, 1)
    np.testing.assert_array_equal(forecast.stages["dementia"], forecast.risk)
    assert ((forecast.median_years <= 5.5) == (forecast.risk[:, -2] >= 0.5)).all()


def test_stages_start_from_the_present_diagnosis(forecast, unseen):
    for stage, chance in forecast.stages.items():
        np.testing.assert_allclose(chance[:, 0], unseen.landmarks.known["diagnosis"] == stage, atol=1e-12)


def test_the_chance_of_mci_matches_its_frequency_and_ranks_unseen_people(predictor, training, unseen):
    def chances(examples):
        """For later visits of people who started as CN and are free of dementia: whether MCI, and its chance."""
        later = examples.later.query("diagnosis in ('CN', 'MCI') and 1.25 < time < 9.5")
        later = later[examples.landmarks.known["diagnosis"].eq("CN").to_numpy()[later["landmark"]]]
        stages = predictor.predict(examples.landmarks, HORIZONS).stages
        mci, cn = (stages[stage][later["landmark"]] for stage in ("MCI", "CN"))
        chance = interpolate(HORIZONS, mci / (mci + cn), later[["time"]].to_numpy())[:, 0]
        return later["diagnosis"].eq("MCI").to_numpy(), chance

    impaired, chance = chances(training)
    assert chance.mean() == pytest.approx(impaired.mean(), abs=0.03)
    assert auc(*chances(unseen)).value > 0.7


def test_scores_stay_in_range_and_keep_their_steps(predictor, forecast, unseen, training):
    half_lows, half_highs = forecast.lows_50, forecast.highs_50
    for score in training.question.scores:
        parts = np.array(
            [p[score.name] for p in (forecast.lows, half_lows, forecast.scores, half_highs, forecast.highs)]
        )
        assert np.diff(parts, axis=0).min() >= 0
        assert score.low <= parts.min() <= parts.max() <= score.high
        steps = {step for step in (1, 0.5) if not (parts % step).any()}
        assert steps == {"mmse": {1, 0.5}, "cdr_sb": {0.5}}.get(score.name, set())


def test_medians_can_be_left_smooth(predictor, forecast, unseen):
    smooth = replace(predictor, outputs=replace(predictor.outputs, whole_medians=False))
    rounding = np.abs(smooth.predict(unseen.landmarks, HORIZONS).scores["mmse"] - forecast.scores["mmse"])
    assert 0.1 < rounding.mean() < rounding.max() <= 0.5


@pytest.mark.parametrize("name", ["mmse", "adas13", "cdr_sb", "ventricles"])
def test_intervals_cover(predictor, every_landmark, name):
    landmarks = every_landmark.landmarks
    inside, later = covered(predictor, every_landmark, landmarks, name)
    assert 0.87 < inside.mean() < 0.93
    start = landmarks.known.iloc[later["landmark"]].set_index(later.index)
    for group in (later["time"] > 3.5, start["diagnosis"].eq("CN"), start["years"] < 0.8):
        assert inside.groupby(group).mean().between(0.85, 0.95).all()
    assert inside[start["years"] < 0.8].mean() > 0.88
    assert 0.45 < covered(predictor, every_landmark, landmarks, name, 0.5)[0].mean() < 0.6


@pytest.mark.parametrize("name", ["mmse", "adas13", "cdr_sb", "ventricles"])
def test_scores_beat_the_last_value(forecast, unseen, name):
    later = unseen.later.dropna(subset=name).query("0.8 < time < 8.2")
    median = interpolate(HORIZONS, forecast.scores[name][later["landmark"]], later[["time"]].to_numpy())[:, 0]
    last = unseen.landmarks.known[name].to_numpy()[later["landmark"]]
    assert (median - later[name]).abs()[~np.isnan(last)].mean() < 0.8 * (last - later[name]).abs().mean()


@pytest.mark.parametrize("absent", [{"pet"}, {"csf"}, {"mri"}, {"pet", "csf", "mri", "genetics"}])
def test_an_absent_modality_costs_a_little_and_biases_nothing(predictor, forecast, unseen, absent):
    landmarks = without(unseen.landmarks, [m.name for m in unseen.question.inputs if m.modality in absent])
    risk, usual = (f.risk[unseen.at_risk, -2] for f in (predictor.predict(landmarks, HORIZONS), forecast))
    happened = ((unseen.event == 1) & (unseen.time < 5.5))[unseen.at_risk]
    assert risk.mean() == pytest.approx(usual.mean(), abs=0.05)
    assert auc(happened, risk).value > auc(happened, usual).value - 0.08
    assert covered(predictor, unseen, landmarks, "mmse")[0].mean() > 0.85


def test_a_score_never_measured_gets_a_wide_interval_that_still_covers(predictor, forecast, unseen):
    landmarks = without(unseen.landmarks, ["ventricles"])
    blind = predictor.predict(landmarks, HORIZONS)
    widths = [np.median((f.highs["ventricles"] - f.lows["ventricles"])[:, 2]) for f in (blind, forecast)]
    assert widths[0] > 3 * widths[1]
    assert covered(predictor, unseen, landmarks, "ventricles")[0].mean() > 0.85


def test_wild_values_give_possible_forecasts(predictor, unseen):
    few = unseen.landmarks.take(np.arange(len(unseen)) < 50)
    for wild in (-1e12, 1e12):
        visits = few.visits.assign(mmse=wild, ventricles=wild, age=wild, years=few.visits["years"] * 500)
        found = predictor.predict(Landmarks(visits, few.rows), HORIZONS)
        assert all(np.isfinite(array).all() for name, array in found.arrays().items() if name != "median_years")
        assert 0 <= found.lows["mmse"].min() <= found.highs["mmse"].max() <= 30
