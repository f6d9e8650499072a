import numpy as np
import pytest
from scipy import stats

from forecog.trial import events_needed, people_for_means
from forecog.trial.formulas import in_equal_arms, observed_share, residual_variance


@pytest.mark.parametrize(
    ("hazard_ratio", "power", "events"),
    [(0.5, 0.8, 66), (0.7, 0.8, 247), (0.75, 0.8, 380), (0.5, 0.9, 88), (0.75, 0.9, 508)],
)
def test_events_are_schoenfelds(hazard_ratio, power, events):
    assert np.ceil(events_needed(hazard_ratio, power=power, alpha=0.05)) == events


@pytest.mark.parametrize(
    ("effect_size", "power", "an_arm"), [(0.2, 0.8, 394), (0.5, 0.8, 64), (0.8, 0.8, 26), (0.5, 0.9, 86), (1, 0.8, 17)]
)
def test_two_means_need_the_fewest_people_that_power_a_t_test(effect_size, power, an_arm):
    def exact_power(n):
        return stats.nct.sf(stats.t.ppf(0.975, 2 * n - 2), 2 * n - 2, effect_size * np.sqrt(n / 2))

    assert exact_power(an_arm - 1) < power <= exact_power(an_arm)
    assert in_equal_arms(people_for_means(effect_size, 1, power=power, alpha=0.05)) == 2 * an_arm


@pytest.mark.parametrize("correlation", [0.3, 0.5, 0.8])
def test_ancova_needs_one_less_the_squared_correlation_as_many(correlation):
    baseline, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    outcome = correlation * baseline + np.sqrt(1 - correlation**2) * noise
    variance = residual_variance(outcome, baseline[:, None], np.ones((1, len(outcome))))
    people = people_for_means(0.2, variance, power=0.8, alpha=0.05)
    assert people == pytest.approx(2 * 394 * (1 - correlation**2), rel=0.015)


def test_weights_give_the_least_squares_of_repeated_rows_whatever_the_scale():
    random = np.random.default_rng(1)
    covariates, outcome, counts = random.normal(size=(60, 3)), random.normal(size=60), random.integers(3, size=60)
    design = np.insert(covariates, 0, 1, axis=1).repeat(counts, axis=0)
    expected = np.linalg.lstsq(design, outcome.repeat(counts))[1] / (counts.sum() - 4)
    awkward = np.column_stack([covariates * [1e6, 1e-3, 1] + 1e4, np.full(60, 7.0)])
    assert residual_variance(outcome, awkward, counts[None]) == pytest.approx(expected)


@pytest.mark.parametrize("hazard_ratio", [1, 0.6])
def test_the_share_seen_to_reach_the_endpoint_matches_the_closed_form_for_constant_hazards(hazard_ratio):
    endpoint, death, dropout, years, steps = 0.2, 0.1, 0.08, 4, 2000
    step = years / steps
    hazard, competing = (np.full(steps, 1 - np.exp(-rate * step)) for rate in (endpoint, death))
    staying = np.exp(-dropout * step * (np.arange(steps) + 0.5))
    total = hazard_ratio * endpoint + death + dropout
    expected = hazard_ratio * endpoint / total * (1 - np.exp(-total * years))
    assert observed_share(hazard, competing, staying, hazard_ratio=hazard_ratio) == pytest.approx(expected, rel=1e-3)
