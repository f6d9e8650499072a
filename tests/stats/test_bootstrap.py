"""Resampling by weights against resampling by copying rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from forecog import stats
from forecog.stats.bootstrap import MOST_UNITS

PEOPLE, RESAMPLES = 300, 60


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(PEOPLE), rng.integers(1, 4, PEOPLE))
    marker = rng.normal(size=PEOPLE)
    times = np.ceil([rng.uniform(0, 7, PEOPLE), rng.exponential(5 * np.exp(-marker)), rng.exponential(15, PEOPLE)])
    risk = (1 - np.exp(-0.4 * np.exp(marker[person] + rng.normal(0, 0.5, len(person))))).round(2).clip(0.01, 0.99)
    return person, times.min(axis=0)[person], times.argmin(axis=0)[person], risk


def copied(rows, function):
    person, *columns = rows
    copies = stats.bootstrap_weights(person, RESAMPLES, seed=1).astype(int)
    return np.array([function(*(np.repeat(column, counts) for column in columns)) for counts in copies])


def at_three_years(metric):
    return lambda time, event, risk: metric(stats.Censoring(time, event).status(3), risk)


def weighted(rows, statistic):
    return stats.Bootstrap(PEOPLE, RESAMPLES, seed=1).draws(statistic(*rows[1:]), rows[0])


def test_a_person_is_drawn_whole_and_a_resample_is_as_large_as_the_cohort():
    weights = stats.bootstrap_weights(np.array([0, 0, 1, 2, 2, 2, 3]), 50, seed=0)
    assert_array_equal(weights[:, [0, 3, 3]], weights[:, [1, 4, 5]])
    assert_array_equal(weights[:, [0, 2, 3, 6]].sum(axis=1), 4)
    assert weights.max() > 1


def test_weighted_curves_are_those_of_copied_rows(rows):
    person, time, event, _ = rows
    curves = stats.aalen_johansen(time, event, [0, 2.5, 4], weights=stats.bootstrap_weights(person, RESAMPLES, seed=1))
    assert_allclose(curves, copied(rows, lambda time, event, _: stats.aalen_johansen(time, event, [0, 2.5, 4])))


@pytest.mark.parametrize(
    "statistic",
    [
        lambda time, event, risk: stats.rmse(time, risk),
        lambda time, event, risk: stats.correlation(time, risk),
        lambda time, event, risk: stats.f1(event == 1, risk > 0.4),
        lambda time, event, risk: stats.balanced_accuracy(event, (2.9 * risk).astype(int)),
    ],
)
def test_means_and_ratios_are_resampled_exactly(rows, statistic):
    assert_allclose(weighted(rows, statistic), copied(rows, lambda *columns: statistic(*columns).value), rtol=1e-5)


@pytest.mark.parametrize(
    "statistic",
    [
        stats.harrell_c,
        lambda time, event, risk: stats.multiclass_auc(event, np.column_stack([1 - risk, risk, time])),
        lambda time, event, risk: stats.uno_c(time, event, risk, until=4),
        lambda time, event, risk: stats.average_precision(event == 1, risk),
        *map(at_three_years, [stats.time_auc, stats.brier, stats.observed_over_expected, stats.calibration_slope]),
    ],
)
def test_first_order_resamples_follow_the_exact_ones(rows, statistic):
    exact = copied(rows, lambda *columns: statistic(*columns).value)
    assert np.sqrt(np.mean((weighted(rows, statistic) - exact) ** 2)) < exact.std() / 4


def test_resamples_allow_for_the_censoring_weights(rows):
    _, time, event, _ = rows
    risk = stats.observed_risk(stats.Censoring(time, event).status(5))
    nudged = 1 + 1e-6 * np.eye(len(time))[:20]
    first_order = risk.from_sums(np.array(risk.terms) @ nudged.T) - risk.value
    assert_allclose(first_order, stats.aalen_johansen(time, event, 5, weights=nudged) - risk.value, rtol=1e-4)


def test_repeating_each_persons_row_does_not_narrow_the_interval():
    values, bootstrap = np.random.default_rng(0).normal(size=50), stats.Bootstrap(50, 200, seed=0)
    once = bootstrap.estimate(stats.mean(values), np.arange(50))
    repeated = bootstrap.estimate(stats.mean(np.tile(values, 9)), np.tile(np.arange(50), 9))
    assert repeated.with_interval() == pytest.approx(once.with_interval())


def test_a_cohort_dealt_into_units_has_the_textbook_standard_error():
    people = 10 * MOST_UNITS
    values = np.sort(np.random.default_rng(0).normal(size=people))
    estimate = stats.Bootstrap(people, 1000, seed=0).estimate(stats.mean(values), np.arange(people))
    assert estimate.error == pytest.approx(people**-0.5, rel=0.08)


def test_a_statistic_that_many_resamples_cannot_define_has_no_interval():
    only_the_first = stats.mean(np.ones(30), weights=np.eye(30)[0])
    value, low, high = stats.Bootstrap(30, 100, seed=0).estimate(only_the_first, np.arange(30)).with_interval()
    assert value == 1
    assert np.isnan([low, high]).all()
