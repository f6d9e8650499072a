"""How people were watched is read from their visits, and the risks are right under each pattern."""

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.tasks import Observation, TaskSettings, build_examples, task_support
from tests.illness import STUDIES, draw_people, true_risks, watch_in_clinic
from tests.synthetic import simulation

PEOPLE, NEW = draw_people(4000, seed=1), draw_people(300, seed=99)


def examples_of(table, **settings):
    return build_examples(forecog.read_cohort(table), TaskSettings(**settings))


def over_truth(table, **settings):
    forecasts = forecog.fit(table, model="cox", settings=settings).predict(NEW, horizons=[1, 5])
    return forecasts.groupby("horizon")["risk_dementia"].mean() / true_risks(NEW, [1, 5])[0].mean(axis=0)


def test_visits_that_symptoms_bring_on_are_found_named_and_allowed_for():
    table = watch_in_clinic(PEOPLE, seed=1)
    assert "symptoms bring forward" in task_support(forecog.read_cohort(table))["forecast"]
    assert examples_of(table).observed.prompted == pytest.approx(1.6, rel=0.2)
    np.testing.assert_allclose(over_truth(table), 1, atol=0.1)
    assert over_truth(table, onset="interval")[1] > 1.3


def test_a_clinic_whose_records_end_with_a_visit_has_nearly_right_risks():
    table = watch_in_clinic(PEOPLE, seed=1).dropna(subset="diagnosis")
    np.testing.assert_allclose(over_truth(table), 1, atol=0.2)
    assert over_truth(table, onset="interval")[1] > 1.5


def test_random_visits_that_onset_does_not_hasten_count_as_scheduled():
    assert examples_of(watch_in_clinic(PEOPLE, seed=1, prompted=0)).observation is Observation.SCHEDULED


def test_more_visits_only_after_a_diagnosis_are_not_taken_for_symptoms():
    table = watch_in_clinic(PEOPLE, seed=1, prompted=0)
    ends = table.groupby("participant")["years"].transform("max")
    diagnosed = table[table["diagnosis"].eq("dementia")]
    reviews = pd.concat([diagnosed.assign(years=diagnosed["years"] + months / 12) for months in (2.1, 4.1, 6.1)])
    reviews = reviews[reviews["years"] < ends[reviews.index]].drop(columns="age")
    assert examples_of(pd.concat([table, reviews])).observation is Observation.SCHEDULED


@pytest.mark.parametrize("study", ["yearly", "staggered entry, no dates"])
def test_a_schedule_is_not_taken_for_a_clinic(study):
    assert examples_of(STUDIES[study].watch(PEOPLE, seed=1)).observation is Observation.SCHEDULED


def test_the_rate_of_prompted_visits_comes_from_the_people_in_hand():
    ours, others = watch_in_clinic(PEOPLE[:1500], seed=1), PEOPLE[1500:3000]
    rates = set()
    for prompted in (1.0, 4.0):
        examples = examples_of(pd.concat([ours, watch_in_clinic(others, 2, prompted=prompted)]), onset="symptoms")
        rates.add(examples.take(pd.Index(examples.landmarks.participants).isin(ours["participant"])).observed.prompted)
    assert len(rates) == 1


def test_thinning_keeps_every_person_and_every_event():
    examples = build_examples(simulation(500).cohort, TaskSettings())
    kept = examples.take(examples.thinned(1000, later_a_person=0))
    assert len(examples) > 2000
    assert len(kept) == pytest.approx(1000, abs=1)
    assert kept.people == examples.people
    assert set(kept.person[kept.observed.found]) == set(examples.person[examples.observed.found])


def test_baseline_only_is_the_first_visit_of_each_person():
    cohort = simulation(500).cohort
    plain, where = (
        build_examples(cohort, TaskSettings(**s)) for s in ({"baseline_only": True}, {"where": "years == 0"})
    )
    pd.testing.assert_frame_equal(plain.landmarks.known, where.landmarks.known)
    assert len(plain) == plain.people
