"""What every learner promises, checked through the `Model` that holds it."""

import io
import zipfile
from functools import cache

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from forecog import InputError, load_model
from forecog.learners import FAMILIES, learner_class, make_learner
from forecog.learners.outside import Outside
from forecog.model import Recipe
from forecog.study.lineup import OutsideRecipe
from forecog.tasks import Landmarks, TaskSettings, build_examples
from tests.synthetic import QUICK, simulation

HORIZONS = np.array([0, 0.5, 1, 2])
CASES = [(family, task) for family in FAMILIES for task in make_learner(family).abilities().tasks]
# A user's estimators enter by the door that boosting uses, and make the same promises.
CASES.append(("outside", "forecast"))
every_learner = pytest.mark.parametrize(("family", "task"), CASES)


@cache
def examples_of(task):
    return build_examples(simulation().cohort, TaskSettings(task=task))


def fit(family, task):
    if family == "outside":
        learner = Outside.of(family, LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5), Ridge())
        return OutsideRecipe(family, summary="A user's own", given=learner).fit(examples_of(task), seed=3)
    return Recipe(family, QUICK.get(family, {})).fit(examples_of(task), seed=3)


fitted = cache(fit)


def arrays(model, landmarks):
    return model.forecast(landmarks, HORIZONS).arrays()


def assert_same(these, those, tolerance=0.0):
    assert these.keys() == those.keys()
    for name in these:
        np.testing.assert_allclose(these[name], those[name], atol=tolerance, rtol=0, err_msg=name)


@every_learner
def test_forecasts_are_possible_values(family, task):
    examples = examples_of(task)
    forecast = fitted(family, task).forecast(examples.landmarks, HORIZONS)
    assert forecast.arrays()
    for name, array in forecast.arrays().items():
        assert len(array) == len(examples)
        assert name == "median_years" or np.isfinite(array).all(), name
    if forecast.risk is not None:
        assert (np.diff(forecast.risk, prepend=0, append=1, axis=1) >= -1e-9).all()
    if forecast.classes is not None:
        np.testing.assert_allclose(forecast.classes.sum(axis=1), 1, atol=1e-5)
    for name, values in forecast.scores.items():
        score = examples.question.measures[name]
        assert score.low <= values.min() <= values.max() <= score.high


@every_learner
def test_it_gives_exactly_what_it_says_it_can(family, task):
    model, examples = fitted(family, task), examples_of(task)
    given = {name.partition("/")[0] for name in arrays(model, examples.landmarks)} & {"risk", "scores", "classes"}
    assert given == examples.question.outputs.keys() - set(model.card.omits)


@every_learner
def test_a_seed_repeats_its_result(family, task):
    landmarks = examples_of(task).landmarks
    assert_same(arrays(fit(family, task), landmarks), arrays(fitted(family, task), landmarks))


@every_learner
def test_one_row_predicts_as_it_does_among_many(family, task):
    landmarks, model = examples_of(task).landmarks, fitted(family, task)
    among_many = arrays(model, landmarks)
    for row in (0, 17, len(landmarks) - 1):
        alone = arrays(model, landmarks.take(np.arange(len(landmarks)) == row))
        assert_same(alone, {name: array[[row]] for name, array in among_many.items()}, tolerance=1e-4)


@pytest.mark.parametrize(("family", "task"), [case for case in CASES if case[0] != "carry-forward"])
def test_only_the_inputs_matter(family, task):
    landmarks, model = examples_of(task).landmarks, fitted(family, task)
    others = landmarks.visits.columns.difference(["participant", "years", "origin", *model.card.question.input_names])
    shuffled = landmarks.visits.assign(**landmarks.visits[others][::-1].reset_index(drop=True))
    assert_same(arrays(model, Landmarks(shuffled, landmarks.rows)), arrays(model, landmarks))


@pytest.mark.parametrize(("family", "task"), CASES[:-1])
def test_a_saved_model_predicts_the_same_and_names_nobody(family, task, tmp_path):
    model, landmarks = fitted(family, task), examples_of(task).landmarks
    if learner_class(family).stores is None:
        with pytest.raises(InputError, match="evaluated but not saved"):
            model.save(tmp_path / "model.forecog")
        return
    model.save(tmp_path / "model.forecog")
    assert_same(arrays(load_model(tmp_path / "model.forecog"), landmarks), arrays(model, landmarks))
    description = zipfile.ZipFile(io.BytesIO(model.to_bytes())).read("model.json").decode()
    assert not [person for person in set(landmarks.participants) if f'"{person}"' in description]
