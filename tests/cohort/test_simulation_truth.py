"""The stated risks, against what can be counted in the cohort's own rows."""

import numpy as np
import pandas as pd
import pytest

from forecog.cohort.simulation import simulate_cohort
from forecog.errors import InputError


def first_events(cohort):
    """Each participant's first row of dementia or death."""
    return cohort.visits[cohort.visits.diagnosis.isin(["dementia", "dead"])].groupby("participant").first()


@pytest.mark.parametrize("deaths", [False, True])
def test_true_risks_are_calibrated_against_the_events(deaths):
    simulation = simulate_cohort(6000, deaths=deaths, dropout=False)
    risks = simulation.true_risk([1, 2.5, 5, 12]).dropna()
    risks = risks.merge(simulation.true_outcomes, on="participant")
    first = risks[["onset_years", "death_years"]].min(axis=1)
    for column, event in {"risk_dementia": "onset_years", "risk_death": "death_years"}.items():
        risk, happened = risks[column], (risks[event] == first) & (first <= risks.horizon)
        terms = pd.DataFrame({"excess": happened - risk, "variance": risk * (1 - risk)})
        for groups in (risks.horizon, [risks.horizon, np.digitize(risk, [0.05, 0.25, 0.5, 0.75])]):
            sums = terms.groupby(groups).sum()
            assert (sums.excess.abs() <= 3.5 * np.sqrt(sums.variance)).all(), sums
        assert happened.any() == (deaths or event == "onset_years")


def test_cohort_shows_the_true_outcomes_until_each_person_leaves():
    simulation = simulate_cohort(1500, seed=1, deaths=True)
    outcomes = simulation.true_outcomes.set_index("participant")
    years = outcomes[["diagnosis_years", "death_years"]].min(axis=1)
    seen = years[years <= outcomes.leaving_years]
    events = first_events(simulation.cohort)
    assert events.years.to_dict() == pytest.approx(seen.to_dict(), abs=1e-5)
    assert (outcomes.diagnosis_years >= outcomes.onset_years).all()
    assert 0 < len(seen) < np.isfinite(outcomes.diagnosis_years).sum()


def test_a_death_is_a_last_row_with_no_measures():
    cohort = simulate_cohort(300, deaths=True).cohort
    dead = cohort.visits[cohort.visits.diagnosis == "dead"]
    assert len(dead) > 10
    assert dead.index.isin(cohort.visits.groupby("participant").tail(1).index).all()
    assert dead[list(cohort.measures)].isna().all(axis=None)
    assert cohort.visits.dtypes.equals(simulate_cohort(300).cohort.visits.dtypes)


def test_risks_start_at_zero_never_fall_and_skip_those_with_dementia():
    simulation = simulate_cohort(300, deaths=True)
    risks = simulation.true_risk(np.linspace(0, 12, 25)).pivot(index="participant", columns="horizon")
    demented = simulation.cohort.visits.groupby("participant").diagnosis.first() == "dementia"
    assert risks[demented].isna().all(axis=None)
    dementia, death = (risks.loc[~demented, column].to_numpy() for column in ("risk_dementia", "risk_death"))
    for risk in (dementia, death):
        assert (risk[:, 0] == 0).all()
        assert np.diff(risk).min() > -1e-4
    assert (dementia + death).max() <= 1 + 1e-12


@pytest.mark.parametrize("horizons", [-1, [1, 13], np.nan, []])
def test_horizons_outside_the_study_are_refused(horizons):
    with pytest.raises(InputError, match="runs for 12 years"):
        simulate_cohort(3).true_risk(horizons)
