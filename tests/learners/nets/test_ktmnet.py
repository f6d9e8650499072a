from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from forecog.cohort import Measure, read_cohort
from forecog.errors import InputError
from forecog.learners import VARIANTS, make_learner
from forecog.learners.nets import KtmNet
from forecog.learners.nets.ktm_network import fuse
from forecog.model import Recipe
from forecog.tasks import UNLABELLED, TaskSettings, build_examples
from tests.learners.nets.cases import HORIZONS, simulated, split


def rmse(predictor, examples):
    forecast = predictor.predict(examples.landmarks, np.array(examples.question.horizons))
    return np.sqrt(np.nanmean((forecast.scores["mmse"] - examples.score_table()) ** 2))


def accuracy(predictor, examples):
    right = predictor.predict(examples.landmarks, HORIZONS).classes.argmax(axis=1) == examples.label
    return right[examples.label != UNLABELLED].mean()


def untrained(learner, examples):
    fit = learner.prepare(examples, 0)
    return fit.finish(fit.problem.weights)


@pytest.fixture(scope="module")
def training():
    return split(simulated("trajectory"))[0]


@pytest.fixture(scope="module")
def held_out():
    return split(simulated("trajectory"))[1]


@pytest.fixture(scope="module")
def fitted(training):
    return KtmNet().fit(training, 0)


def test_it_learns_the_scores_and_the_classes(fitted, training, held_out):
    average, linear, logistic = (make_learner(n).fit(training, 0) for n in ("average", "elastic-net", "logistic"))
    assert rmse(fitted, held_out) < min(0.75 * rmse(average, held_out), 1.15 * rmse(linear, held_out))
    assert accuracy(fitted, held_out) > accuracy(logistic, held_out) - 0.06


def test_modalities_do_not_mix_before_the_fusion(fitted):
    renamed = {"genetics": "demographics"}
    modality = np.array([renamed.get(measure.modality, measure.modality) for measure in fitted.preprocessor.sources])
    response = fuse(fitted.weights, np.eye(len(modality))) - fuse(fitted.weights, np.zeros((1, len(modality))))
    assert len(set(modality)) == 5
    np.testing.assert_array_equal(np.abs(response) > 1e-12, modality[:, None] == modality)


def test_the_centres_lie_no_nearer_to_the_training_people_than_to_strangers(fitted, training, held_out):
    own, strangers = (
        cdist(fitted.weights["centres"].T, fuse(fitted.weights, fitted.preprocessor.transform(people.landmarks)))
        for people in (training, held_out)
    )
    own, strangers = own[:, : len(held_out)].min(axis=1), strangers.min(axis=1)
    assert own.mean() > 0.95 * strangers.mean()
    assert own.min() > 0.8 * strangers.min()


def test_scores_are_interpolated_between_its_times_and_stay_in_range(fitted, held_out):
    scores = fitted.predict(held_out.landmarks, np.array([1, 1.5, 2])).scores["mmse"]
    np.testing.assert_allclose(scores[:, 1], scores[:, [0, 2]].mean(axis=1))
    for shift, limit in (100, 30), (-100, 0):
        wild = replace(fitted, weights=fitted.weights | {"heads.bias": fitted.weights["heads.bias"] + shift})
        assert (wild.predict(held_out.landmarks, HORIZONS).scores["mmse"] == limit).all()


def test_a_score_below_zero_can_be_forecast(training):
    composite = Measure("mmse", "A composite", "cognitive")
    later = training.later.assign(mmse=training.later["mmse"] - 40)
    below = replace(training, later=later, question=replace(training.question, scores=(composite,)))
    assert rmse(KtmNet(epochs=20).fit(below, 0), below) < np.nanstd(below.score_table())


@pytest.mark.parametrize("name", [name for name, variant in VARIANTS.items() if variant.family == "ktmnet"])
def test_every_variant_can_be_differentiated_and_forecasts_its_own_targets(training, name):
    fit = make_learner(name).prepare(training, 0)
    problem = fit.problem
    gradients = jax.eval_shape(
        jax.grad(problem.loss), problem.weights, problem.training, problem.constants, np.uint32(0)
    )
    assert gradients.keys() == problem.weights.keys()
    arrays = fit.finish(problem.weights).predict(training.landmarks, HORIZONS).arrays()
    only = {"ktmnet-scores-only": {"scores/mmse"}, "ktmnet-classes-only": {"classes"}}
    assert arrays.keys() == only.get(name, {"scores/mmse", "classes"})
    assert all(np.isfinite(array).all() for array in arrays.values())


@pytest.mark.parametrize(
    ("name", "extra"), [("c1", set()), ("c2", {"cognitive"}), ("c3", {"csf"}), ("c4", {"cognitive", "csf"})]
)
def test_the_modality_sets_are_those_of_figure_7(training, name, extra):
    sources = untrained(make_learner(f"ktmnet-{name}"), training).preprocessor.sources
    assert {measure.modality for measure in sources} == {"mri", "pet", "demographics", "genetics"} | extra


def test_a_variant_whose_inputs_or_targets_are_absent_says_so(training):
    question = training.question
    without_pet = replace(question, inputs=tuple(each for each in question.inputs if each.modality != "pet"))
    KtmNet().require_inputs(without_pet)
    with pytest.raises(InputError, match="needs pet inputs"):
        make_learner("ktmnet-c1").require_inputs(without_pet)
    with pytest.raises(InputError, match="forecasts classes, and this task has none"):
        Recipe("ktmnet-classes-only").check(replace(question, classes=()))


def test_too_few_people_and_too_many_inputs_are_refused(training):
    with pytest.raises(InputError, match="at least 10 training people with a target, and has 8"):
        KtmNet().fit(training.take(np.arange(len(training)) < 8), 0)
    many = tuple(Measure(f"x{index}", "x") for index in range(2001))
    with pytest.raises(InputError, match="at most 2,000 inputs"):
        KtmNet().require_inputs(replace(training.question, inputs=many))


def test_it_learns_on_paquid(real_data):
    settings = TaskSettings(task="trajectory", trajectory={"months": (0, 24, 48, 84)})
    training, held_out = split(build_examples(read_cohort(real_data / "cohorts/paquid.csv"), settings))
    ours, average = (make_learner(name).fit(training, 0) for name in ("ktmnet", "average"))
    assert rmse(ours, held_out) < 0.95 * rmse(average, held_out)


def test_it_runs_on_oasis_2(real_data):
    settings = TaskSettings(task="trajectory", trajectory={"months": (0, 24)})
    training, held_out = split(build_examples(read_cohort(real_data / "cohorts/oasis2_longitudinal.csv"), settings))
    ours, average = (make_learner(name).fit(training, 0) for name in ("ktmnet", "average"))
    assert rmse(ours, held_out) < 1.1 * rmse(average, held_out)
