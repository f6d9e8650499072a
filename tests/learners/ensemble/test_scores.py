"""Forecasts of a score when people leave after a decline, and when the decline is skewed. All cohorts are synthetic."""

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.cohort import as_cohort
from forecog.tasks import TaskSettings, build_examples

YEARS = np.arange(6.0)


def declining(people, seed, *, leaving=None, dying=False):
    """CDR-SB with a log-normal yearly slope. `leaving` gives the chance of a last visit from its score."""
    random = np.random.default_rng(seed)
    marker = random.normal(size=(people, 1))
    slope = np.exp(-0.8 + 0.4 * marker + 0.9 * random.normal(size=(people, 1)))
    score = (2 * (2 + slope * YEARS + 0.4 * random.normal(size=(people, len(YEARS))))).round().clip(0, 36) / 2
    table = pd.DataFrame(
        {
            "participant": np.arange(people).repeat(len(YEARS)),
            "years": np.tile(YEARS, people),
            "marker": marker.repeat(len(YEARS)).round(2),
            "cdr_sb": score.ravel(),
        }
    )
    if leaving is None:
        return table
    last = random.random(score.shape) < leaving(score)
    table = table[((last.cumsum(axis=1) - last) == 0).ravel()]
    if dying:
        ends = table.groupby("participant", as_index=False)["years"].max().query("years < 5")
        table = pd.concat([table, ends.assign(years=ends["years"] + 0.5, diagnosis="dead")])
    return table.sort_values(["participant", "years"])


def after_decline(score):
    return 1 - np.exp(-0.04 * score)


def weights_of(table):
    examples = build_examples(as_cohort(table), TaskSettings())
    return examples, examples.later_weights


def test_weights_restore_the_mean_that_leaving_hid():
    truth = declining(4000, 0).query("years == 5")["cdr_sb"].mean()
    examples, weights = weights_of(declining(4000, 0, leaving=after_decline))
    last = examples.later["time"].eq(5).to_numpy()
    seen = examples.later["cdr_sb"][last]
    assert seen.mean() < truth - 0.6
    assert np.average(seen, weights=weights[last]) == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize(
    "table",
    [
        pytest.param({}, id="nobody leaves"),
        pytest.param({"leaving": lambda score: 0.15}, id="people leave at random"),
        pytest.param({"leaving": after_decline, "dying": True}, id="those who decline die"),
    ],
)
def test_nobody_is_weighted_unless_the_living_leave_after_a_decline(table):
    assert weights_of(declining(1500, 1, **table))[1].std() < 0.02


@pytest.mark.parametrize(("leaving", "tolerance"), [(None, 0.03), (after_decline, 0.05)])
def test_expected_values_match_the_mean_of_a_skewed_decline(leaving, tolerance):
    everyone = declining(2000, 2)
    model = forecog.fit(declining(2000, 2, leaving=leaving))
    forecast = model.prognosis(everyone, start="first").forecast(np.array([2.0, 4.0]))
    truth = everyone.groupby("years")["cdr_sb"].mean()[[2, 4]]
    assert forecast.means["cdr_sb"].mean(axis=0) - 2 == pytest.approx(truth.to_numpy() - 2, rel=tolerance)
