"""Each piece of arithmetic against an independent way of doing it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, QuantileRegressor

from forecog.learners.ensemble import ridge
from forecog.learners.ensemble.blend import Blend
from forecog.learners.ensemble.factors import FactorModel
from forecog.learners.ensemble.forest import Trees, find_leaves, fit_forest
from forecog.learners.ensemble.intervals import COVERAGES, Intervals, fit_quantile
from forecog.learners.ensemble.kalman import UNKNOWN, KalmanFilter, Timeline
from forecog.learners.ensemble.network import fit_network, gradients
from forecog.learners.ensemble.outcomes import SHAPES, Outcome, fill_slots, sigmoid
from forecog.learners.ensemble.scale import Scale


def flat_outcome(target, *, binary):
    """One slot a landmark, in which only a curve's height counts."""
    basis = np.broadcast_to(np.eye(SHAPES)[:, :1], (len(target), SHAPES, 1))
    return Outcome(basis, np.zeros((len(target), 1)), target[:, None], np.ones((len(target), 1)), binary)


def in_folds(person, folds=4):
    return person % folds != np.arange(folds)[:, None]


def timeline(people, years):
    visits = {"participant": np.repeat(np.arange(people), len(years)), "years": np.tile(years, people)}
    return Timeline.of(pd.DataFrame(visits))


@given(st.lists(st.floats(-1e4, 1e4).map(lambda value: round(value, 2)), min_size=1, max_size=30))
def test_a_scale_keeps_the_order_and_can_be_undone(values):
    scale, others = Scale.fit(np.array(values)[:, None], most_bend=0.8), np.linspace(-2e4, 2e4, 11)
    assert (np.diff(scale.forward(others)) > 0).all()
    assert scale.backward(scale.forward(others)) == pytest.approx(others, abs=1e-4)


def test_a_scale_takes_out_most_of_the_skew():
    values = np.random.default_rng(0).gamma(2, size=(3000, 1))
    scaled = Scale.fit(values, most_bend=0.8).forward(values)[:, 0]
    assert pd.Series(values[:, 0]).skew() > 1.2
    assert (pd.Series(scaled).skew(), scaled.mean(), scaled.std()) == pytest.approx((0, 0, 1), abs=0.2)


def test_the_filter_equals_conditioning_on_the_whole_history_at_once():
    years, values = np.array([0, 0.5, 2, 2.3, 6]), np.array([np.nan, 0.4, -0.2, np.nan, -1.1])
    drift, noise, process_noise, slope_variance = -0.1, 0.2, 0.03, 0.01
    trends = KalmanFilter(*np.array([[drift], [noise], [process_noise], [slope_variance]]))
    level, variance, slope = trends.filter(values[:, None], timeline(1, years), np.arange(5))
    truth = UNKNOWN + slope_variance * np.outer(years, years) + process_noise * np.minimum.outer(years, years)
    for now in range(1, 5):
        seen = ~np.isnan(values) & (years <= years[now])
        inverse = np.linalg.inv(truth[seen][:, seen] + noise * np.eye(seen.sum()))
        pull = inverse @ (values - drift * years)[seen]
        assert level[now, 0] == pytest.approx(drift * years[now] + truth[now, seen] @ pull)
        assert slope[now, 0] == pytest.approx(slope_variance * years[seen] @ pull, abs=1e-9)
        expected = truth[now, now] - truth[now, seen] @ inverse @ truth[now, seen]
        assert variance[now, 0] == pytest.approx(expected, rel=1e-4)


def test_trends_tell_a_noisy_measure_from_a_precise_one():
    random, years = np.random.default_rng(0), np.arange(6.0)
    truth = (random.normal(size=(300, 1)) + years * random.normal(-0.1, 0.07, size=(300, 1))).reshape(-1, 1)
    trends = KalmanFilter.fit(truth + random.normal(size=(1800, 2)) * np.sqrt([0.35, 0.01]), timeline(300, years))
    assert trends.noise.tolist() == [0.35, 0.01]
    assert trends.drift == pytest.approx([-0.1, -0.1], abs=0.02)
    assert trends.slope_variance[1] == pytest.approx(0.07**2)


def test_the_course_gives_the_gaussian_posterior_of_every_level():
    random = np.random.default_rng(0)
    course = FactorModel(random.normal(size=5), random.normal(size=(5, 2)), random.uniform(0.1, 0.5, 5))
    level, variance = random.normal(size=5), np.array([0.0, 0.3, UNKNOWN, 1.0, UNKNOWN])
    seen, prior = variance < UNKNOWN, course.loadings @ course.loadings.T + np.diag(course.unique)
    gain = prior[:, seen] @ np.linalg.inv((prior + np.diag(variance))[seen][:, seen])
    position = course.locate(level[None], variance[None])
    assert position.level[0] == pytest.approx(course.mean + gain @ (level - course.mean)[seen])
    assert position.variance[0] == pytest.approx((prior - gain @ prior[seen]).diagonal(), abs=1e-12)


def test_the_course_finds_as_many_factors_as_there_are():
    random = np.random.default_rng(0)
    level = np.repeat(random.normal(size=(800, 2)), 5, axis=1) * 0.8 + random.normal(size=(800, 10)) * 0.6
    course = FactorModel.fit(level, np.zeros_like(level), people=800)
    assert course.loadings.shape == (10, 2)
    assert course.unique == pytest.approx(np.full(10, 0.36), abs=0.07)


def test_slots_keep_an_even_spread_of_a_long_follow_up():
    later = pd.DataFrame({"landmark": [0] * 2 + [2] * 30, "time": [1.0, 2.0, *range(30)]})
    used, time = fill_slots(later, 3, later["time"])
    assert [row[kept].tolist() for row, kept in zip(time, used, strict=True)] == [[1, 2], [], list(range(0, 30, 3))]


def test_ridge_matches_scikit_learn_in_every_fold(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", (100.0, 30.0))
    random = np.random.default_rng(0)
    features, training = random.normal(size=(600, 4)), in_folds(np.arange(600))
    target = random.random(600) < sigmoid(features @ [1.5, -1, 0, 0.5] - 1)
    by_fold = ridge.fit_ridge(features, [flat_outcome(target, binary=True)], training)[1]
    design = np.column_stack([features, np.full(600, np.sqrt(30))])  # An intercept with a penalty of 1.
    # The folds share one quadratic expansion of the loss, so each is exact only to second order.
    for trains, held_out in zip(training, by_fold, strict=True):
        oracle = LogisticRegression(C=1 / 30, fit_intercept=False, tol=1e-8).fit(design[trains], target[trains])
        assert held_out[~trains, 0, 0] == pytest.approx(oracle.decision_function(design[~trains]), abs=0.03)


def test_the_networks_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    design, mask = random.normal(size=(1, 12, 4)), 2.0 * (random.random((1, 12, 5)) > 0.3)
    layers = [random.normal(size=(1, 4, 5)), random.normal(size=(1, 5, 2 * SHAPES)) / 3]
    basis, (offset, weight, target) = random.normal(size=(1, 12, SHAPES, 2)), random.random((3, 1, 12, 2))
    outcomes = [Outcome(basis, offset, target.round(), weight, True), Outcome(basis, offset, target, weight, False)]

    def loss(hidden, output):
        own = np.split(np.maximum(design @ hidden, 0) * mask @ output, 2, axis=-1)
        return outcomes[0].loss(own[0]).sum() + outcomes[1].loss(own[1]).sum()

    for which, gradient in enumerate(gradients(design, outcomes, *layers, mask)):
        nudge = 1e-6 * random.normal(size=gradient.shape)
        moved = [[layer + sign * nudge if i == which else layer for i, layer in enumerate(layers)] for sign in (1, -1)]
        assert (loss(*moved[0]) - loss(*moved[1])) / 2 == pytest.approx((gradient * nudge).sum(), rel=1e-4)


def forest_alone(features, outcomes, person):
    training = in_folds(person)
    nothing = np.zeros((*training.shape, len(outcomes), 3))
    return fit_forest(features, outcomes, training, person, nothing, trees=200, seed=0)


FLEXIBLE = {
    "forest": forest_alone,
    "network": lambda features, outcomes, person: fit_network(features, outcomes, in_folds(person), steps=300, seed=0),
}


@pytest.mark.parametrize("member", FLEXIBLE)
def test_flexible_members_learn_what_no_line_can(member):
    features, unseen = np.random.default_rng(0).normal(size=(2, 800, 3))
    outcomes = [flat_outcome(np.abs(features[:, 0]) - 0.8, binary=False)]
    fitted, held_out = FLEXIBLE[member](features, outcomes, np.arange(800))
    assert np.corrcoef(held_out[:, 0, 0], np.abs(features[:, 0]))[0, 1] > 0.9
    assert np.corrcoef(fitted.predict(unseen)[:, 0, 0], np.abs(unseen[:, 0]))[0, 1] > 0.9


@pytest.mark.parametrize("member", FLEXIBLE)
def test_held_out_forecasts_cannot_recognise_a_person(member):
    random, person = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    features, luck = random.normal(size=(200, 20))[person], random.normal(size=200)[person]
    fitted, held_out = FLEXIBLE[member](features, [flat_outcome(luck, binary=False)], person)
    assert np.corrcoef(fitted.predict(features)[:, 0, 0], luck)[0, 1] > 0.25
    assert np.corrcoef(held_out[:, 0, 0], luck)[0, 1] < 0.15


def test_no_leaf_holds_fewer_than_five_people_however_many_landmarks_they_have():
    random, person = np.random.default_rng(0), np.repeat(np.arange(120), 12)
    features = random.normal(size=(120, 4))[person] + random.normal(size=(1440, 4)) / 10
    trees = FLEXIBLE["forest"](features, [flat_outcome(features[:, 0] ** 3, binary=False)], person)[0]
    leaf = find_leaves(features.T, trees.feature, trees.threshold)
    people = pd.Series(np.tile(person, len(leaf))).groupby(leaf.ravel()).nunique()
    assert len(people) > 4 * len(leaf)
    assert people.min() >= 5


STUMP = Trees(np.array([[0, 1]]), np.array([[np.inf, 0.5]]), np.array([10.0, 20.0]).reshape(1, 2, 1, 1))


def test_a_tree_sends_large_values_right():
    assert STUMP.predict(np.array([[9.0, 0.5], [-9.0, 0.6]])).ravel().tolist() == [10, 20]


@pytest.mark.parametrize(
    "damage",
    [
        {"feature": np.array([[0, -1]])},
        {"feature": np.array([[0.0, 1.0]])},
        {"threshold": np.zeros((1, 4))},
        {"leaves": np.zeros((1, 2))},
        {"feature": np.zeros((1, 3), int), "threshold": np.zeros((1, 3)), "leaves": np.zeros((1, 3, 1, 1))},
    ],
)
def test_damaged_trees_are_refused(damage):
    with pytest.raises(ValueError, match="malformed"):
        replace(STUMP, **damage)


def test_a_tree_never_reads_another_persons_features():
    with pytest.raises(ValueError, match="do not fit"):
        replace(STUMP, feature=np.array([[0, 2]])).predict(np.zeros((5, 2)))


def test_the_blend_drops_a_member_that_is_wrong_and_rescales_a_timid_one():
    random = np.random.default_rng(0)
    truth = random.normal(size=20_000) * 2
    members = np.zeros((2, 20_000, 1, SHAPES), dtype=np.float32)
    members[:, :, 0, 0] = truth / 2, random.normal(size=20_000) - truth
    blend = Blend.fit([flat_outcome(random.random(20_000) < sigmoid(truth - 1), binary=True)], members)
    assert blend.weights[:, 0] == pytest.approx([2, 0], abs=0.12)
    assert blend.intercept[0, 0] == pytest.approx(-1, abs=0.06)


def test_quantile_regression_matches_scikit_learn():
    random = np.random.default_rng(0)
    covariate, weight = random.random(500), random.uniform(100, 300, 500)
    values = (1 + 2 * covariate) * random.normal(size=500)
    oracle = QuantileRegressor(quantile=0.8, alpha=0).fit(covariate[:, None], values, sample_weight=weight)
    found = fit_quantile(np.column_stack([np.ones(500), covariate]), values, weight, 0.8)
    assert found == pytest.approx([oracle.intercept_, *oracle.coef_], abs=0.05)


def test_intervals_count_people_rather_than_visits():
    random = np.random.default_rng(0)
    person = np.concatenate([np.arange(1000), np.full(9000, 1000)])
    error = np.where(person < 1000, 1.0, 0.01) * random.normal(size=10_000)
    intervals = Intervals.fit(np.ones((10_000, 1)), error, error, person)
    assert intervals.reach(np.ones(1))[0.9] == pytest.approx((1.645, 1.645), abs=0.15)


@pytest.mark.parametrize("coverage", COVERAGES)
def test_intervals_cover_skewed_whole_numbers_in_each_group(coverage):
    random = np.random.default_rng(0)
    group = np.arange(8000) % 2
    errors = (random.gamma(2, 1 + 2 * group) - 1.7 * (1 + 2 * group) + random.random(8000) - 0.5).round()
    median = random.random(8000) - 0.5
    covariates, new = np.column_stack([np.ones(8000), group]), np.arange(8000) >= 4000
    fitted = Intervals.fit(covariates[~new], *((errors - median + half)[~new] for half in (-0.5, 0.5)), np.arange(4000))
    below, above = fitted.reach(covariates)[coverage]
    covered = ((median - below).round() <= errors) & (errors <= (median + above).round())
    assert [covered[new & (group == g)].mean() for g in (0, 1)] == pytest.approx([coverage] * 2, abs=0.03)


def test_intervals_widen_where_no_training_person_has_been():
    random = np.random.default_rng(0)
    covariate = random.normal(size=60)
    error = np.exp(-covariate / 2) * random.normal(size=60)
    intervals = Intervals.fit(np.column_stack([np.ones(60), covariate]), error, error, np.arange(60))
    usual, far = (np.array([1.0, value]) for value in (0, -4))
    trusting = replace(intervals, usual_leverage=np.inf)
    assert intervals.reach(usual)[0.9] == trusting.reach(usual)[0.9]
    assert sum(intervals.reach(far)[0.9]) > 1.3 * sum(trusting.reach(far)[0.9]) > 2 * sum(intervals.reach(usual)[0.9])
