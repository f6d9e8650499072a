"""Subgroups and thresholds, against risks that are known."""

import numpy as np
import pytest

import forecog
from forecog.errors import InputError
from forecog.evaluation.subgroups import split, subgroup_variables
from forecog.evaluation.thresholds import SHARES, usual_thresholds
from forecog.stats import Estimate
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.groups import estimated_and_true_shares, examples_with_groups, subgroup_tests, wrong_in_the_north
from tests.evaluation.known_truth import Study, as_held_out
from tests.synthetic import QUICK, crowd

STUDY = Study(gap=2.0, old_leave=0.08)


def flagged(people, seed, fault):
    examples = examples_with_groups(STUDY, people, seed)
    tests = subgroup_tests(as_held_out(examples, model=wrong_in_the_north(STUDY, examples, fault)), resamples=100)
    return set(tests.loc[tests["flagged"], ["subgroup", "metric"]].itertuples(index=False, name=None))


def test_a_group_whose_risks_are_wrong_or_badly_ordered_is_flagged():
    assert flagged(2000, 0, fault=2) == {("clinic=north", "observed_expected")}
    assert ("clinic=north", "c_index") in flagged(2000, 0, fault="shuffled")


def test_where_no_group_differs_at_most_one_run_in_twenty_is_flagged():
    assert sum(bool(flagged(300, seed, fault=1)) for seed in range(20)) <= 1


def with_column(values):
    table = crowd(120)
    table["extra"] = np.asarray(values, dtype=None)[table.groupby("participant").ngroup()]
    return build_examples(forecog.read_cohort(table), TaskSettings(task="conversion", inputs=("age",)))


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        (np.arange(120) % 2, {"no": 60, "yes": 60}),
        (np.resize([2, 10, 1], 120), {"1": 40, "2": 40, "10": 40}),
        (np.arange(120) / 7.77, {"under 5": 39, "5 to under 10": 39, "10 or more": 42}),
        (np.r_[np.zeros(90), 1 + np.arange(30) / 7], {"under 0.1": 90, "0.1 or more": 30}),
        (["Oslo"] * 100 + ["Bergen"] * 15 + ["Dr Lund's flat"] * 5, {"Bergen": 15, "Oslo": 100, "other": 5}),
    ],
)
def test_any_column_is_divided_into_groups_whose_names_are_nobodys_own(values, sizes):
    examples = with_column(values)
    assert subgroup_variables(examples, ["EXTRA"])[0] == "extra"
    assert [(name, mask.sum()) for name, mask in split(examples, "extra").items()] == list(sizes.items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subgroups": ["sit"]}, 'no such column was read from the table. Did you mean "site"'),
        ({"subgroups": ["participant"]}, "no such column"),
        ({"subgroups": ["diagnosis"], "task": "conversion"}, "do not divide the eligible people into groups of 10"),
        ({"thresholds": [20]}, "Write 20% as 0.2"),
        ({"thresholds": [0.2], "settings": {"forecast.risk": False}}, "this run forecasts none"),
    ],
)
def test_what_could_not_be_reported_is_refused_before_fitting(options, message):
    with pytest.raises(InputError, match=message):
        forecog.cross_validate(crowd(), progress=lambda *_: pytest.fail("It began to fit."), **options)


def test_the_figures_at_a_threshold_match_the_truth_despite_deaths_and_dropout():
    table, truth = estimated_and_true_shares(STUDY, 6000, seed=0)
    row = table.iloc[0]
    for name, share in truth.items():
        assert row[name] == pytest.approx(share, abs=0.025), name
        assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]
    assert np.isnan(table["share_between"].iloc[1])


def test_a_threshold_that_sets_apart_a_few_people_is_withheld():
    options = {"task": "conversion", "models": ["cox"], "horizons": [3], "settings": QUICK}
    risks = forecog.cross_validate(crowd(120), **options).predictions.query("model == 'cox' and horizon == 3")
    ordered = np.sort(risks["risk_dementia"])
    cuts = [(ordered[place - 1] + ordered[place]) / 2 for place in (3, 40, 43, 80, 117)]
    table = forecog.cross_validate(crowd(120), thresholds=cuts, **options).thresholds
    assert table["threshold"].tolist() == cuts
    assert table.iloc[[0, 2, 4], 3:].isna().all(axis=None)
    assert (120 * table["share_above"].dropna()).tolist() == pytest.approx([80, 40])
    assert table.loc[1, list(SHARES)].notna().all()
    assert 120 * table.loc[1, "share_between"] == pytest.approx(40)


@pytest.mark.parametrize(
    ("mean_risk", "expected"), [(0.02, [0.01, 0.02, 0.05]), (0.2, [0.1, 0.2, 0.3]), (1, [0.8, 0.9])]
)
def test_the_usual_thresholds_lie_around_the_mean_risk(mean_risk, expected):
    assert usual_thresholds(mean_risk) == expected


def test_the_interval_of_a_share_is_never_narrower_than_so_many_people_allow():
    assert Estimate(0.0, np.zeros(100)).as_share(40) == pytest.approx((0, 0, 0.0876), abs=1e-4)
    assert Estimate(1.01, np.full(100, 1.01)).as_share(40) == pytest.approx((1, 0.9124, 1), abs=1e-4)
    value, low, high = Estimate(0.179, np.linspace(0.13, 0.23, 100)).as_share(400)
    assert 0.1 < low < value < high < 0.25
