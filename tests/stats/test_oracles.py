"""Every statistic that another library has, against that library's frozen value."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecog import stats

FROZEN = json.loads((Path(__file__).parents[1] / "oracles" / "survival.json").read_text())
HORIZONS, THRESHOLDS = FROZEN["horizons"], np.array(FROZEN["thresholds"])


def frozen(name):
    return {key: np.array(value) for key, value in FROZEN[name].items()}


@pytest.fixture(params=["tied_events", "tied_with_censoring"])
def data(request):
    return frozen(request.param)


def statuses(data, cause=1):
    censoring = stats.Censoring(data["time"], data["event"])
    return [censoring.status(horizon, cause=cause) for horizon in HORIZONS]


def test_kaplan_meier(data):
    assert_allclose(stats.kaplan_meier(data["time"], data["event"], HORIZONS), data["kaplan_meier"])


@pytest.mark.parametrize("cause", [1, 2])
def test_aalen_johansen_and_the_weighted_share_of_events(cause):
    data = frozen("competing")
    expected = data["incidence"][cause - 1]
    assert_allclose(stats.aalen_johansen(data["time"], data["event"], HORIZONS, cause=cause), expected)
    assert_allclose([stats.observed_risk(status).value for status in statuses(data, cause)], expected)


def test_concordance(data):
    arguments = data["time"], data["event"], data["risks"][:, 1]
    assert_allclose(stats.harrell_c(*arguments).value, [data["harrell"], data["harrell_lifelines"]])
    assert_allclose(stats.uno_c(*arguments, until=4.1).value, data["uno_until_4.1"])


def test_time_dependent_auc_and_brier(data):
    pairs = list(zip(statuses(data), data["risks"].T, strict=True))
    assert_allclose([stats.time_auc(*pair).value for pair in pairs], data["auc"])
    assert_allclose([stats.brier(*pair).value for pair in pairs], data["brier"])
    assert_allclose(stats.integrated_brier(statuses(data), data["risks"]).value, data["integrated_brier"])


def test_calibration_line(data):
    status, risk = statuses(data)[1], data["risks"][:, 1]
    expected = data["calibration_line_at_2"]
    assert_allclose(stats.calibration_line(status.outcome, risk, status.weights), expected, atol=1e-7)
    assert_allclose(stats.calibration_slope(status, risk).value, expected[1], atol=1e-7)


def test_net_benefit(data):
    """dcurves estimates censoring anew among those above each threshold."""
    censoring = stats.Censoring(data["time"], data["event"])

    def benefit(risk):
        for threshold in THRESHOLDS:
            chosen = risk >= threshold
            among_them = stats.decision_curve(censoring.take(chosen).status(2), risk[chosen], threshold[None])
            yield chosen.mean() * among_them[0] if chosen.any() else 0

    assert_allclose([*benefit(data["risks"][:, 1])], data["net_benefit_at_2"])
    assert_allclose([*benefit(np.ones(len(data["time"])))], data["net_benefit_of_all_at_2"])


def test_classes():
    data = frozen("classes")
    label, chances = data["label"], data["chances"]
    chosen = chances.argmax(axis=1)
    assert_allclose(stats.accuracy(label, chosen).value, data["accuracy"])
    for name in ("precision", "recall", "f1"):
        assert_allclose([getattr(stats, name)(label == k, chosen == k).value for k in range(3)], data[name])
    for name in ("auc", "average_precision"):
        assert_allclose([getattr(stats, name)(label == k, chances[:, k]).value for k in range(3)], data[name])
    assert_allclose(stats.multiclass_auc(label, chances).value, data["hand_till"])
    assert_allclose(stats.balanced_accuracy(label, chosen).value, data["one_against_rest_accuracy"].mean())
    assert_allclose(stats.confusion(label, chosen, 3), data["confusion"])
    assert_allclose(stats.roc_curve(label == 1, chances[:, 1], np.arange(1, 10) / 10), data["roc_of_1_at_tenths"])


@pytest.mark.parametrize("name", ["mae", "rmse", "correlation"])
def test_scores(name):
    data = frozen("scores")
    assert_allclose(getattr(stats, name)(data["observed"], data["forecast"]).value, data[name])


def test_p_values():
    data = frozen("scores")
    observed, group, counts = data["observed"], data["group"], data["counts"]
    assert_allclose(stats.welch_anova(observed, group), data["welch_anova"])
    assert_allclose(stats.welch_anova(observed[group < 2], group[group < 2]), data["welch_first_two"])
    assert_allclose(stats.chi_squared(counts), data["chi_squared"])
    first, second = (np.repeat(side, counts[:, :2].ravel()) for side in ([1, 1, 0, 0], [1, 0, 1, 0]))
    assert_allclose(stats.fisher_exact(first == 1, second == 1), data["fisher_first_two"])
    assert_allclose(stats.holm(np.append(data["p_values"], np.nan)), np.append(data["holm"], np.nan))
    assert stats.normal_p(1.959964, 1) == pytest.approx(0.05)
