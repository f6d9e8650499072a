"""The n log n forms against a count of every pair, on data where nearly everything ties."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from forecog import stats

tied_rows = st.lists(
    st.tuples(st.integers(1, 9), st.integers(0, 2), st.integers(0, 5), st.integers(0, 2)), min_size=12, max_size=60
).map(lambda rows: np.array(rows).T)


def share_in_order(pair_weights, risk, strata):
    weights = pair_weights * (strata[:, None] == strata)
    in_order = (np.sign(risk[:, None] - risk) + 1) / 2
    return (weights * in_order).sum() / weights.sum() if weights.any() else np.nan


def outlasts(time, event):
    return (time[:, None] < time) | ((time[:, None] == time) & (event != 1))


def observed_until(time, event):
    """The chance of escaping every earlier censoring, where those with a tied event were never at risk of it."""
    lost = [
        ((time == t) & (event == 0)).sum() / max(((time > t) | (time == t) & (event == 0)).sum(), 1) for t in range(10)
    ]
    return np.array([np.prod(1 - np.array(lost[:t])) for t in time])


@given(tied_rows)
def test_harrell_keeps_a_competing_event_comparable(rows):
    time, event, risk, strata = rows
    pairs = (event == 1)[:, None] & (outlasts(time, event) | (event == 2))
    assert_allclose(stats.harrell_c(time, event, risk, strata=strata).value, share_in_order(pairs, risk, strata))
    early = stats.harrell_c(time, event, risk, until=4, strata=strata).value
    assert_allclose(early, share_in_order(pairs * (time <= 4)[:, None], risk, strata))


@given(tied_rows)
def test_uno_with_a_competing_event_is_the_form_of_wolbers(rows):
    time, event, risk, strata = rows
    weight = 1 / observed_until(time, event)
    partner = np.where(outlasts(time, event), weight[:, None], weight * (event == 2))
    pairs = (weight * ((event == 1) & (time <= 6)))[:, None] * partner
    assert_allclose(stats.uno_c(time, event, risk, until=6, strata=strata).value, share_in_order(pairs, risk, strata))


@given(tied_rows)
def test_time_dependent_auc_counts_a_competing_event_as_a_control(rows):
    time, event, risk, strata = rows
    case, known = (event == 1) & (time <= 4), (event != 0) | (time >= 4)
    weight = known * np.where(
        time < 4, 1 / observed_until(time, event), 1 / observed_until(np.minimum(time, 4), event * (time < 4))
    )
    found = stats.time_auc(stats.Censoring(time, event).status(4), risk, strata=strata).value
    assert_allclose(found, share_in_order(np.outer(weight * case, weight * ~case), risk, strata))


@given(tied_rows)
def test_the_quick_auc_is_the_auc(rows):
    _, event, risk, strata = rows
    assert_allclose(stats.auc_value(event == 1, risk, strata), stats.auc(event == 1, risk, strata=strata).value)


def test_counting_ranks_leaves_a_large_mauc_as_it_is():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=20_000)
    chances = np.eye(3)[label] + rng.normal(size=(20_000, 3))
    pairs = [
        stats.auc(label == a, chances[:, a], weights=(label != 3 - a - b) * 1.0) for a, b in permutations(range(3), 2)
    ]
    assert stats.multiclass_auc(label, chances).value == pytest.approx(stats.average(pairs).value, abs=1e-5)


def test_the_area_under_a_stratified_roc_curve_is_the_stratified_auc():
    rng = np.random.default_rng(0)
    outcome, strata, weights = rng.random(300) < 0.3, rng.integers(4, size=300), rng.uniform(1, 2, 300)
    score, rates = (outcome + strata + rng.normal(size=300)).round(), np.linspace(0, 1, 2001)
    curve = stats.roc_curve(outcome, score, rates, weights=weights, strata=strata)
    assert np.trapezoid(curve, rates) == pytest.approx(
        stats.auc(outcome, score, weights=weights, strata=strata).value, abs=1e-3
    )


def test_no_comparable_pair_gives_nan():
    assert np.isnan(stats.harrell_c(np.ones(5), np.ones(5, dtype=int), np.arange(5.0)).value)
    assert np.isnan(stats.harrell_c(np.arange(5.0), np.zeros(5, dtype=int), np.arange(5.0)).value)
    assert np.isnan(stats.auc(np.zeros(0, dtype=bool), np.zeros(0)).value)
