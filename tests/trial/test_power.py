"""Trials of the planned size, drawn afresh from the cohort's population, reach the stated power. `-s` prints it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from scipy import stats

from forecog.cohort import CATALOGUE
from forecog.trial import Candidates, TrialDesign, make_plan

TRIALS = 3000
YEARS = 3.0
CUTOFF = 0.3
DESIGNS = {
    "80%": TrialDesign(cutoffs=(CUTOFF,), hazard_ratio=0.65, slowing=0.35, dropout=0.1, resamples=20),
    "90%": TrialDesign(cutoffs=(CUTOFF,), hazard_ratio=0.65, slowing=0.4, dropout=0.2, power=0.9, resamples=20),
}


@dataclass
class People:
    risk: np.ndarray
    baseline: np.ndarray
    expected: np.ndarray
    onset: np.ndarray
    death: np.ndarray
    change: np.ndarray


@cache
def population(size, seed):
    """People of unequal frailty, with a rising hazard, many deaths and a skewed change in score."""
    random = np.random.default_rng(seed)
    frailty, baseline = random.normal(size=(2, size))
    rate = 0.06 * np.exp(1.2 * frailty + 0.3 * baseline)
    risk = 1 - np.exp(-rate * YEARS**1.3)
    expected = 1 + 3 * risk
    change = expected + 0.4 * baseline + random.gamma(4, 0.8, size) - 3.2
    onset = (random.exponential(size=size) / rate) ** (1 / 1.3)
    return People(risk, baseline, expected, onset, random.exponential(1 / 0.08, size), change)


@cache
def planned(name):
    """From a cohort that loses people faster than the trial will."""
    cohort = population(40_000, seed=0)
    leaving = np.random.default_rng(1).exponential(5, len(cohort.risk))
    endings = np.array([leaving, cohort.onset, cohort.death])
    last_seen = np.minimum(leaving, cohort.death)
    candidates = Candidates(
        years=YEARS,
        score=CATALOGUE["cdr_sb"],
        adjusted_for=("baseline",),
        landmarks=np.arange(len(leaving)),
        ordinary=cohort.baseline[:, None],
        risk=cohort.risk,
        time=endings.min(axis=0),
        event=endings.argmin(axis=0),
        expected=cohort.expected,
        change=np.where(last_seen > YEARS, cohort.change, np.nan),
        last_seen=last_seen,
        died=cohort.death < leaving,
    )
    return make_plan(candidates, DESIGNS[name], {}, smallest_group=10).table.set_index("cutoff")


def recruit(size, cutoff, design):
    """Trials by people: who is drawn, when they leave, and which arm they are in."""
    world, random = population(300_000, seed=2), np.random.default_rng(3)
    eligible = np.flatnonzero(world.risk >= cutoff)
    drawn = random.choice(eligible, (TRIALS, int(size)))
    leaving = random.exponential(-1 / np.log(1 - design.dropout), drawn.shape)
    return world, eligible, drawn, leaving, np.arange(int(size)) % 2 == 1


def arm_statistic(outcome, treated, covariates, included):
    """Each trial's t statistic for the arm, by least squares."""
    x = np.stack(np.broadcast_arrays(treated, np.ones(outcome.shape), *covariates), axis=-1) * included[..., None]
    y = (outcome * included)[..., None]
    inverse = np.linalg.inv(x.mT @ x)
    coefficients = inverse @ (x.mT @ y)
    freedom = included.sum(axis=1) - x.shape[-1]
    variance = np.square(y - x @ coefficients).sum(axis=(1, 2)) / freedom
    return coefficients[:, 0, 0] / np.sqrt(variance * inverse[:, 0, 0]), freedom


@pytest.mark.parametrize(
    ("name", "cutoff", "size"), [("80%", 0, "randomise"), ("90%", CUTOFF, "randomise"), ("80%", 0, "prognostic")]
)
def test_a_trial_of_the_endpoint(name, cutoff, size):
    design = DESIGNS[name]
    world, eligible, drawn, leaving, treated = recruit(planned(name).loc[cutoff, f"event_{size}"], cutoff, design)
    # Treatment raises the whole arm's survival to the power of the hazard ratio, and keeps people's order.
    ranks = np.linspace(0, 1, len(eligible))
    slower = world.onset.copy()
    in_order = eligible[np.argsort(world.onset[eligible])]
    slower[in_order] = np.interp(1 - (1 - ranks) ** (1 / design.hazard_ratio), ranks, world.onset[in_order])
    onset = np.where(treated, slower[drawn], world.onset[drawn])
    time = np.minimum(np.minimum(onset, world.death[drawn]), np.minimum(leaving, YEARS))

    order = np.argsort(time, axis=1)
    event, drawn = (np.take_along_axis(each, order, axis=1) for each in (time == onset, drawn))
    arm, at_risk = treated[order], np.arange(time.shape[1], 0, -1)
    if size == "randomise":
        share = np.cumsum(arm[:, ::-1], axis=1)[:, ::-1] / at_risk
        z = np.sum(event * (arm - share), axis=1) / np.sqrt(np.sum(event * share * (1 - share), axis=1))
    else:
        residuals = event - np.cumsum(event / at_risk, axis=1)
        z = arm_statistic(residuals, arm, [world.baseline[drawn], world.risk[drawn]], np.ones(arm.shape))[0]
    print(f"power {np.mean(np.abs(z) > 1.96):.3f} with {len(treated)} people")  # noqa: T201
    assert np.mean(np.abs(z) > 1.96) == pytest.approx(design.power, abs=0.03)


@pytest.mark.parametrize(
    ("name", "cutoff", "size"),
    [("80%", 0, "unadjusted"), ("80%", 0, "randomise"), ("80%", 0, "prognostic"), ("90%", CUTOFF, "prognostic")],
)
def test_a_trial_of_a_score(name, cutoff, size):
    design = DESIGNS[name]
    world, eligible, drawn, leaving, treated = recruit(planned(name).loc[cutoff, f"score_{size}"], cutoff, design)
    change = world.change[drawn] - treated * design.slowing * world.change[eligible].mean()
    covariates = [world.baseline[drawn], world.expected[drawn]][: ("unadjusted", "randomise", "prognostic").index(size)]
    t, freedom = arm_statistic(change, treated, covariates, np.minimum(leaving, world.death[drawn]) > YEARS)
    power = np.mean(np.abs(t) > stats.t.ppf(0.975, freedom))
    print(f"power {power:.3f} with {len(treated)} people")  # noqa: T201
    assert power == pytest.approx(design.power, abs=0.03)
