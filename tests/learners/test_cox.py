import json
from pathlib import Path

import numpy as np
import pytest

from forecog.learners.cox import fit_cox
from forecog.learners.hazard_curves import HazardCurves, breslow, time_summaries
from forecog.stats import aalen_johansen

ORACLE = json.loads((Path(__file__).parents[1] / "oracles/survival.json").read_text())["cox"]
INPUTS, TIME, EVENT = np.array(ORACLE["x"]), np.array(ORACLE["time"], float), np.array(ORACLE["event"], bool)


@pytest.mark.parametrize("ridge", [0, 1])
def test_the_fit_and_its_curves_match_scikit_survival_with_ties(ridge):
    assert len(np.unique(TIME[EVENT])) < EVENT.sum()
    coefficients = fit_cox(INPUTS, TIME, EVENT, ridge=ridge)
    np.testing.assert_allclose(coefficients, ORACLE[f"alpha_{ridge}"]["coefficients"], atol=1e-6)
    baseline = breslow(TIME, EVENT, INPUTS @ coefficients, np.array(ORACLE["curve_times"]))
    survival = np.exp(-np.exp(INPUTS[:5] @ coefficients)[:, None] * baseline)
    np.testing.assert_allclose(survival, ORACLE[f"alpha_{ridge}"]["survival_of_first_5"], atol=1e-6)


def test_the_order_of_tied_rows_does_not_matter():
    order = np.random.default_rng(0).permutation(len(TIME))
    shuffled = fit_cox(INPUTS[order], TIME[order], EVENT[order], ridge=0)
    np.testing.assert_allclose(shuffled, fit_cox(INPUTS, TIME, EVENT, ridge=0), atol=1e-10)


def test_a_perfect_predictor_gives_finite_coefficients():
    time = np.arange(1.0, 21)
    assert np.isfinite(fit_cox(-time[:, None], time, np.ones(20, bool), ridge=0)).all()


def test_with_no_inputs_the_curves_are_the_cumulative_incidences():
    random = np.random.default_rng(0)
    times = random.exponential([10, 6, 4], size=(3000, 3))
    time, event, horizons = times.min(axis=1), times.argmin(axis=1), np.array([1.0, 3.0, 5.0])
    forecast = HazardCurves.fit(time, event, np.zeros(3000)).forecast(np.zeros(1), horizons)
    for cause, risk in ((1, forecast.risk), (2, forecast.competing_risk)):
        np.testing.assert_allclose(risk[0], aalen_johansen(time, event, horizons, cause=cause), atol=2e-3)


def test_a_median_is_given_only_where_the_curve_reaches_one_half():
    grid = np.linspace(0, 10, 1001)
    rates = np.array([0.2, 0.01])
    median, mean = time_summaries(grid, 1 - np.exp(-rates[:, None] * grid))
    np.testing.assert_allclose(median, [np.log(2) / 0.2, np.nan], rtol=1e-4)
    np.testing.assert_allclose(mean, (1 - np.exp(-10 * rates)) / rates, rtol=1e-4)
