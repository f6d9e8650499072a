"""A gain from practice is told from the decline, and only where there is one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.trial import Candidates, TrialDesign, make_plan
from tests.synthetic import QUICK
from tests.trial.world import HALF_YEARLY, Disease, Study, Trials, held_out

DESIGN = TrialDesign(visits=(6, 12, 18), slowing=0.45, cutoffs=(), resamples=20)


@dataclass(frozen=True)
class Sigmoid(Disease):
    """A decline that speeds up and then levels off."""

    def mean_change(self, slope, time):
        return 3 * slope * (1 / (1 + np.exp(2.25 - 1.5 * time)) - 1 / (1 + np.exp(2.25)))


def planned(disease, study, people, design=DESIGN):
    candidates = Candidates.of(*held_out(disease, study.watch(disease, people, seed=0)), design)
    return make_plan(candidates, design, {}, smallest_group=10)


def test_a_trial_in_which_both_arms_gain_from_practice_has_its_power():
    disease, design = Disease(practice=0.5), DESIGN.model_copy(update={"cutoffs": (0.17,)})
    everyone, enriched = (row for _, row in planned(disease, Study(HALF_YEARLY), 8000, design).table.iterrows())
    for row in (everyone, enriched):
        trials = Trials(disease, design, row["score_randomise"], cutoff=row["cutoff"])
        assert row["score_practice"] == pytest.approx(-0.5, abs=0.05)
        assert row["score_change"] == pytest.approx(row["score_practice"] + row["score_decline"])
        assert trials.score_power() == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("disease", "calendar"),
    [(Disease(practice=0.5, acceleration=0.15), (1, 2, 3, 4)), (Disease(practice=0.9), (1, 2))],
    ids=["beside a curved course", "from two later visits"],
)
def test_practice_is_found(disease, calendar):
    plan = planned(disease, Study(calendar), 3000)
    assert plan.table["score_practice"][0] == pytest.approx(-disease.practice, abs=0.12)


@pytest.mark.parametrize(
    ("disease", "calendar"),
    [
        (Disease(acceleration=0.5), (1, 2, 3, 4)),
        (Disease(acceleration=0.3), (1, 2)),
        (Disease(acceleration=-0.12), HALF_YEARLY),
        (Sigmoid(), HALF_YEARLY),
    ],
    ids=["speeding up", "speeding up between two visits", "levelling off", "both"],
)
def test_a_curved_decline_is_not_taken_for_practice(disease, calendar):
    plan = planned(disease, Study(calendar), 2000)
    assert not plan.has_practice
    assert plan.table["score_decline"][0] == plan.table["score_change"][0]


def test_a_prevention_cohorts_own_composite_is_sized_on_its_decline_and_both_parts_are_shown(tmp_path):
    """Its mean never falls below baseline, and no catalogue says which way is worse."""
    random, years = np.random.default_rng(0), np.arange(0, 3.1, 0.5)
    level, slope = random.normal([0, -0.08], [1, 0.08], (400, 2)).T[..., None]
    composite = level + slope * years + 0.3 * (years > 0) + random.normal(0, 0.2, (400, len(years)))
    table = pd.DataFrame(
        {"participant": np.arange(400).repeat(len(years)), "years": np.tile(years, 400), "pacc5": composite.ravel()}
    )
    plan = forecog.plan_trial(
        forecog.cross_validate(table.assign(diagnosis="CN"), folds=2, settings=QUICK), resamples=50
    )
    row = plan.table.iloc[0]
    assert list(row[["score_practice", "score_decline"]]) == pytest.approx([0.3, -0.24], abs=0.04)
    assert np.isfinite(row["score_randomise"])
    for text in (" ".join(repr(plan).split()), plan.write(tmp_path).read_text().replace("\N{MINUS SIGN}", "-")):
        assert f"Of that, {row['score_practice']:+.2f} (" in text
        assert f"is practice, and {row['score_decline']:+.2f} (" in text
