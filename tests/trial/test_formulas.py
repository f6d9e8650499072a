import numpy as np
import pytest
from scipy import stats

from forecog.trial import TrialDesign
from forecog.trial.formulas import Arm, compare_events, compare_scores

VISITS = np.array([0.5, 1, 1.5])
COVARIANCE = 0.6 * np.outer(VISITS, VISITS) + 0.2 + 0.4 * np.eye(3)
ATTENDING = np.array([0.9, 0.75, 0.6])


def at_one_visit(effect_size, design):
    return compare_scores(
        np.array([effect_size / design.slowing]), np.eye(1), np.ones(1), np.ones(1), design, covariates=0
    )


@pytest.mark.parametrize(
    ("effect_size", "power", "an_arm"), [(0.2, 0.8, 394), (0.5, 0.8, 64), (0.8, 0.8, 26), (0.5, 0.9, 86), (1, 0.8, 17)]
)
def test_two_means_need_the_fewest_people_that_power_a_t_test(effect_size, power, an_arm):
    def exact_power(n):
        return stats.nct.sf(stats.t.ppf(0.975, 2 * n - 2), 2 * n - 2, effect_size * np.sqrt(n / 2))

    design = TrialDesign(power=power)
    assert exact_power(an_arm - 1) < power <= exact_power(an_arm)
    assert at_one_visit(effect_size, design).people(design) == 2 * an_arm


def test_the_power_of_unequal_arms_is_the_t_tests():
    design = TrialDesign(allocation=2)
    comparison = at_one_visit(0.4, design)
    exact = stats.nct.sf(stats.t.ppf(0.975, 148), 148, 0.4 * np.sqrt(100 * 50 / 150))
    assert comparison.power(150, design) == pytest.approx(exact, abs=0.001)
    detectable = at_one_visit(0.4 * comparison.detectable_multiple(150, design), design)
    assert detectable.power(150, design) == pytest.approx(0.8)


def information_by_pattern():
    """Lu, Luo and Chen's own form: the sum over the patterns of dropout."""
    leaving_after = -np.diff(ATTENDING, append=0)
    return sum(
        share * np.pad(np.linalg.inv(COVARIANCE[:seen, :seen]), (0, 3 - seen))
        for seen, share in enumerate(leaving_after, 1)
    )


@pytest.mark.parametrize(
    ("analysis", "variance", "effect"),
    [
        ("mmrm", np.linalg.inv(information_by_pattern())[-1, -1], 0.25 * 1.5),
        ("ancova", COVARIANCE[-1, -1] / 0.6, 0.25 * 1.5),
        ("slopes", 1 / (VISITS @ information_by_pattern() @ VISITS), 0.25),
    ],
)
def test_each_analysis_has_its_own_variance(analysis, variance, effect):
    comparison = compare_scores(VISITS, COVARIANCE, ATTENDING, VISITS, TrialDesign(analysis=analysis), covariates=0)
    assert (comparison.variance, comparison.effect) == pytest.approx((4 * variance, effect))


@pytest.mark.parametrize(("hazard_ratio", "power", "events"), [(0.7, 0.8, 247), (0.75, 0.8, 380), (0.75, 0.9, 508)])
def test_rare_events_in_equal_arms_are_about_as_many_as_schoenfelds(hazard_ratio, power, events):
    design, control = TrialDesign(power=power), Arm(np.full(3, 0.001), *np.ones((3, 3)))
    found = np.mean([arm.shares_seen()[0].sum() for arm in (control, control.treated(hazard_ratio))])
    assert found * compare_events(control, hazard_ratio, design).people(design) == pytest.approx(events, rel=0.015)


@pytest.mark.parametrize("hazard_ratio", [1, 0.6])
def test_very_frequent_visits_find_what_the_closed_form_for_constant_hazards_gives(hazard_ratio):
    endpoint, death, dropout, years, visits = 0.2, 0.1, 0.08, 4, 4000
    onset, dying = (np.full(visits, -np.expm1(-rate * years / visits)) for rate in (endpoint, death))
    control = Arm(onset, 1 - dying, 1 - dying, np.exp(-dropout * np.linspace(0, years, visits + 1)[1:]))
    total = hazard_ratio * endpoint + death + dropout
    expected = hazard_ratio * endpoint / total * -np.expm1(-total * years)
    assert control.treated(hazard_ratio).shares_seen()[0].sum() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("years", "months"),
    [(1.5, [6, 12, 18]), (1.25, [6, 12, 15]), (0.25, [3]), (2.05, [6, 12, 18, 24.6]), (6, range(12, 73, 12))],
)
def test_the_usual_visits_are_half_yearly_and_end_with_the_trial(years, months):
    assert 12 * TrialDesign().schedule(years) == pytest.approx(list(months))
