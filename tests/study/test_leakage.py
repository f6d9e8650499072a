"""A fold's model may depend on its training people's landmarks and targets, and on nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.evaluation import tune
from forecog.model import Recipe
from forecog.tasks import TaskSettings, build_examples
from tests.synthetic import QUICK, crowd, of_people, simulation

OWN = {"conversion": "span-aed", "trajectory": "ktmnet", "forecast": "ensemble"}


def disturbed(cohort, rows, *, keep=()):
    """The cohort with every numeric measure of these rows changed."""
    names = [name for name, measure in cohort.measures.items() if measure.kind != "category" and name not in keep]
    visits = cohort.visits.copy()
    visits.loc[rows, names] = visits.loc[rows, names].fillna(3.0) * 0.6
    return replace(cohort, visits=visits)


def fold_model(cohort, task, people, recipe=None):
    """Fitted as cross-validation fits it."""
    training = of_people(build_examples(cohort, TaskSettings(task=task)), people)
    recipe = recipe or Recipe(OWN[task], QUICK[OWN[task]])
    return tune(recipe, training, 0)[0].fit(training, 0)


def split(cohort):
    people = cohort.visits["participant"].unique()
    return people[len(people) // 5 :], ~cohort.visits["participant"].isin(people[len(people) // 5 :])


@pytest.mark.parametrize("task", OWN)
def test_changing_held_out_people_leaves_the_model_unchanged(task):
    cohort = simulation().cohort
    training, held_out = split(cohort)
    changed = disturbed(cohort, held_out)
    changed.visits.loc[held_out & changed.visits["years"].gt(1), "diagnosis"] = "dementia"
    model = fold_model(cohort, task, training).to_bytes()
    assert fold_model(changed, task, training).to_bytes() == model
    assert fold_model(disturbed(cohort, ~held_out), task, training).to_bytes() != model


def test_tuning_and_harmonisation_see_only_training_people():
    cohort = simulation().cohort
    training, held_out = split(cohort)
    recipe = Recipe("cox", harmonise="field_strength", candidates=({"ridge": 1}, {"ridge": 30}, {"ridge": 900}))
    models = (fold_model(each, "conversion", training, recipe) for each in (cohort, disturbed(cohort, held_out)))
    assert len({model.to_bytes() for model in models}) == 1


@pytest.mark.parametrize(("task", "targets"), [("conversion", ()), ("trajectory", ("mmse",))])
def test_later_visits_that_are_not_targets_change_neither_inputs_nor_model(task, targets):
    cohort = simulation().cohort
    changed = disturbed(cohort, cohort.visits["years"] > 0, keep=targets)
    before, after = (build_examples(each, TaskSettings(task=task)).landmarks.visits for each in (cohort, changed))
    pd.testing.assert_frame_equal(before, after)
    everyone = before["participant"]
    assert fold_model(changed, task, everyone).to_bytes() == fold_model(cohort, task, everyone).to_bytes()


def test_each_person_is_forecast_by_a_model_that_never_saw_them():
    table = crowd(80)
    settings = {"models": "cox", "task": "conversion", "settings": QUICK}
    results = forecog.cross_validate(table, **settings)
    held_out = results.held_out
    people = held_out.examples.landmarks.participants[held_out.folds[0] == 2]
    model = forecog.fit(table[~table["participant"].isin(people)], model="cox", task="conversion")
    expected = model.predict(table[table["participant"].isin(people) & table["years"].eq(0)])
    found = results.predictions.query("model == 'cox' and participant in @people")
    np.testing.assert_allclose(found["risk_dementia"], expected["risk_dementia"], atol=2e-4)


@pytest.mark.parametrize("task", OWN)
def test_shuffled_outcomes_score_at_chance(task):
    cohort, random = simulation(400).cohort, np.random.default_rng(0)
    visits, names = cohort.visits.copy(), [name for name in cohort.measures if name != "mmse"]
    donors = visits.drop_duplicates("participant")[names].sample(frac=1, random_state=random)
    visits[names] = donors.iloc[pd.factorize(visits["participant"])[0]].set_axis(visits.index)
    settings = QUICK | {"resamples": 400, "span-aed": {"epochs": 400}, "ktmnet": {"epochs": 25}}
    exclude = ["mmse", "diagnosis"] if task == "forecast" else ["mmse"]
    results = forecog.cross_validate(
        replace(cohort, visits=visits), models=OWN[task], folds=3, exclude=exclude, settings=settings
    )
    metric = "auc" if task == "trajectory" else "c_index"
    rows = results.metrics[results.metrics["model"].eq(OWN[task]) & results.metrics["metric"].eq(metric)]
    assert rows["value"].iloc[0] == pytest.approx(0.5, abs=0.07)
