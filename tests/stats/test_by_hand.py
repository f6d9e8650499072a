"""Statistics that no library has, and awkward data, on cases small enough to work out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecog import stats

TIME, EVENT = np.array([1.0, 1, 2, 3, 3]), np.array([1, 0, 2, 1, 0])


def test_an_event_and_a_censoring_tied_at_the_last_time_have_finite_weights():
    status = stats.Censoring(TIME, EVENT).status(3)
    assert_allclose(status.weights, [1, 0, 4 / 3, 4 / 3, 4 / 3])
    assert stats.observed_risk(status).value == pytest.approx(1 / 5 + 4 / 15)
    assert np.isfinite(stats.uno_c(TIME, EVENT, -TIME).value)


def test_errors_in_time():
    forecast = np.array([1.5, 9, 2, np.nan, 2.5])
    assert stats.converter_error(TIME, EVENT, np.nan_to_num(forecast, nan=5)).value == pytest.approx((0.5 + 2) / 2)
    restricted = stats.restricted_error(stats.Censoring(TIME, EVENT).status(3), TIME, forecast)
    assert restricted.value == pytest.approx((0.5 + 4 / 3 * (1 + 0 + 0.5)) / 5)


def test_a_competing_event_is_a_false_positive():
    status = stats.Censoring(np.array([1.0, 1, 3, 3]), np.array([1, 2, 0, 0])).status(2)
    risk, thresholds, expected = np.array([0.6, 0.6, 0.3, 0.1]), np.array([0.2, 0.5, 0.7]), [1 / 4 - 2 / 4 * 0.25, 0, 0]
    assert_allclose(stats.decision_curve(status, risk, thresholds), expected, atol=1e-12)
    assert stats.net_benefit(status, risk, thresholds).value == pytest.approx(np.mean(expected))


def test_the_interval_score_is_the_width_and_twenty_times_any_miss():
    observed, low, high = np.array([[5.0, 1, 9], [4, 2, 2], [7, 4, 6]])
    assert stats.interval_score(observed, low, high).value == pytest.approx((3 + 22 + 64) / 3)


def test_tadpole_weights_by_narrowness_and_leaves_out_the_bounds():
    observed, forecast = np.array([10.0, 20, 30, 40]), np.array([11.0, 18, 30, 44])
    low, high = forecast - [1, 1, 2, 2], forecast + np.array([1, 1, 2, 2])
    assert stats.weighted_error(observed, forecast, low, high).value == pytest.approx((1 / 2 + 2 / 2 + 4 / 4) / 1.5)
    assert stats.coverage_error(observed, low, high).value == 0.25
    assert stats.coverage(observed, low, high).value == 0.5


def test_a_class_that_nobody_has_is_left_out_of_the_means():
    label, chances = (
        np.array([0, 0, 2, 2]),
        np.array([[0.8, 0.1, 0.1], [0.2, 0.5, 0.3], [0.1, 0.2, 0.7], [0.3, 0, 0.7]]),
    )
    assert stats.multiclass_auc(label, chances).value == pytest.approx((0.75 + 1) / 2)
    assert stats.balanced_accuracy(label, chances.argmax(axis=1)).value == pytest.approx((0.75 + 1) / 2)


@pytest.mark.parametrize("risk", [np.full(6, 0.3), np.linspace(0.1, 0.9, 6)], ids=["constant", "separating"])
def test_a_calibration_line_with_no_finite_fit_is_nan(risk):
    assert np.isnan(stats.calibration_line(np.arange(6) > 2, risk, np.ones(6))).all()


def test_recalibrating_by_the_fitted_line_leaves_nothing_to_correct():
    rng = np.random.default_rng(0)
    risk = np.append(rng.random(300), [0, 1])
    outcome, weights = rng.random(302) < risk**2, np.ones(302)
    corrected = stats.recalibrated(risk, *stats.calibration_line(outcome, risk, weights))
    assert_allclose(stats.calibration_line(outcome, corrected, weights), [0, 1], atol=1e-3)


def test_a_forecast_that_is_constant_in_each_stratum_has_no_correlation():
    strata = np.arange(30) % 3
    assert np.isnan(stats.correlation(np.arange(30.0), 0.1 * strata + 26.7, strata=strata).value)


def test_groups_that_cannot_be_compared_have_no_p_value():
    assert np.isnan(stats.welch_anova(np.array([0.1, 0.1, 0.1, 2, 3]), np.array([0, 0, 0, 1, 1])))
    assert np.isnan(stats.chi_squared(np.array([[5, 7], [0, 0]])))
