"""Trials of the planned size, run on new people and analysed, reach the stated power."""

from functools import cache

import numpy as np
import pytest

from forecog.trial import Candidates, TrialDesign, course, make_plan
from forecog.trial.mixed_model import fit_mixed_model
from tests.trial.world import HALF_YEARLY, Disease, Study, Trials, held_out

DISEASE = Disease(acceleration=0.15, random_walk=0.5, mortality=0.04)
# Most are seen yearly, only the fast decliners at month 18, and people leave soon after their score has risen.
STUDY = Study((1, 2, 3), HALF_YEARLY, leaving=0.15, after_decline=0.9)
USUAL = TrialDesign(visits=(6, 12, 18), slowing=0.45, hazard_ratio=0.55, dropout=0.2, cutoffs=(), resamples=20)
DESIGNS = {
    "usual": USUAL,
    "other": USUAL.model_copy(
        update={"visits": (12, 24), "allocation": 2, "power": 0.9, "analysis": "slopes", "cutoffs": (0.22,)}
    ),
}


@cache
def cohort():
    return held_out(DISEASE, STUDY.watch(DISEASE, 25_000, seed=0))


@cache
def planned(name):
    design = DESIGNS[name]
    return make_plan(Candidates.of(*cohort(), design), design, {}, smallest_group=10).table.iloc[-1]


def trials(name, column, **changes):
    row = planned(name)
    return Trials(DISEASE, DESIGNS[name].model_copy(update=changes), row[column], cutoff=row["cutoff"], count=2500)


@pytest.mark.parametrize(
    ("name", "column", "analysis", "covariates"),
    [
        ("usual", "score_randomise", "mmrm", ("baseline", "age")),
        ("usual", "score_prognostic", "mmrm", ("baseline", "age", "expected")),
        ("usual", "score_unadjusted", "mmrm", ()),
        ("usual", "score_ancova", "ancova", ("baseline", "age")),
        ("other", "score_randomise", "slopes", ("baseline", "age")),
    ],
)
def test_a_trial_of_a_score(name, column, analysis, covariates):
    run = trials(name, column, analysis=analysis)
    assert planned(name)["score_change"] == pytest.approx(run.true_change[-1], rel=0.04)
    assert run.score_power(covariates) == pytest.approx(DESIGNS[name].power, abs=0.03)


@pytest.mark.parametrize(
    ("name", "column", "covariates"),
    [
        ("usual", "event_randomise", ()),
        ("usual", "event_prognostic", ("age", "risk")),
        ("other", "event_randomise", ()),
    ],
)
def test_a_trial_of_the_endpoint(name, column, covariates):
    run = trials(name, column)
    assert planned(name)["event_rate"] == pytest.approx(run.true_rate, rel=0.06)
    assert run.event_power(covariates) == pytest.approx(DESIGNS[name].power, abs=0.03)


def test_a_fast_phase_that_alone_goes_past_month_12_is_not_taken_for_everyone():
    table = Study((0.5, 1), (0.5, 1, 1.5)).watch(Disease(), 4000, seed=0)
    people = Candidates.of(*held_out(Disease(), table), USUAL)
    change = make_plan(people, USUAL, {}, smallest_group=10).table["score_change"][0]
    truth = 1.5 * Disease().people(100_000, np.random.default_rng(1))["slope"].mean()
    assert people.changes.change[people.changes.time > 1.3].mean() > 1.4 * truth
    assert change == pytest.approx(truth, rel=0.08)


def test_a_longer_trial_of_a_steady_decline_needs_fewer_people():
    examples, forecast = cohort()
    few = examples.person < 1500
    sizes = []
    for years in (1, 1.5, 2):
        design = TrialDesign(years=years, cutoffs=(), resamples=20)
        people = Candidates.of(examples.take(few), forecast.take(few), design)
        sizes.append(
            make_plan(people, design, {}, smallest_group=10).table.loc[0, ["score_randomise", "event_randomise"]]
        )
    assert (np.diff(sizes, axis=0) < 0).all()


def test_every_cutoff_has_the_terms_of_the_covariance_that_everyone_calls_for(monkeypatch):
    """Too few pass the cut-off to show the random walk themselves."""
    fits = []
    monkeypatch.setattr(course, "fit_mixed_model", lambda *given: fits.append(fit_mixed_model(*given)) or fits[-1])
    examples, forecast = cohort()
    few, design = examples.person < 3000, USUAL.model_copy(update={"cutoffs": (0.29,)})
    make_plan(Candidates.of(examples.take(few), forecast.take(few), design), design, {}, smallest_group=10)
    everyone, passing = fits
    assert len(passing.people) < 100
    assert passing.selected.sum() == everyone.selected.sum() > 3
