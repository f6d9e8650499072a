from dataclasses import replace

import jax
import numpy as np
import pytest

from forecog.cohort import Measure, read_cohort
from forecog.errors import InputError
from forecog.learners import VARIANTS, make_learner
from forecog.learners.nets import SpanAed
from forecog.learners.nets.layers import glorot
from forecog.learners.nets.span_aed import branch_inputs, conditioned
from forecog.learners.nets.span_network import BLOCKS, SpanNetwork
from forecog.learners.nets.training import train
from forecog.stats import auc, harrell_c
from forecog.tasks import Event, Landmarks, Observation, TaskSettings, build_examples
from tests.learners.nets.cases import HORIZONS, cross_validated, random_weights, simulated, split

RADIOMICS = [
    f"{region}_{feature}"
    for region in ("gm", "wm", "csf", "left_hippocampus")
    for feature in ("shape_Sphericity", "firstorder_Mean", "glcm_Contrast")
]


def concordance(forecast, examples):
    return harrell_c(examples.time, examples.event, forecast.risk.mean(axis=1)).value


def with_inputs(examples, inputs, **columns):
    landmarks = Landmarks(examples.landmarks.visits.assign(**columns), examples.landmarks.rows)
    return replace(examples, landmarks=landmarks, question=replace(examples.question, inputs=tuple(inputs)))


def with_radiomics(examples):
    """Noise, and no scan for every fourth person."""
    values = np.random.default_rng(0).normal(size=(len(RADIOMICS), len(examples)))
    values[:, ::4] = np.nan
    inputs = [*examples.question.inputs, *(Measure(name, name, "radiomics") for name in RADIOMICS)]
    return with_inputs(examples, inputs, **dict(zip(RADIOMICS, values, strict=True)))


def untrained(learner, examples):
    fit = learner.prepare(examples, 0)
    return fit.finish(random_weights({name: array.shape for name, array in fit.problem.weights.items()}))


def branches(learner, examples):
    preprocessors = untrained(learner, examples).preprocessors
    return {branch: {measure.name for measure in each.sources} for branch, each in preprocessors.items()}


@pytest.fixture(scope="module")
def training():
    return split(simulated("conversion"))[0]


@pytest.fixture(scope="module")
def held_out():
    return split(simulated("conversion"))[1]


def test_it_learns_the_risk_and_the_stage(training, held_out):
    forecast, cox = (
        make_learner(n).fit(training, 0).predict(held_out.landmarks, HORIZONS) for n in ("span-aed", "cox")
    )
    assert concordance(forecast, held_out) > max(0.7, concordance(cox, held_out) - 0.04)
    assert forecast.risk[:, -1].std() > 0.5 * cox.risk[:, -1].std()
    assert auc(held_out.label == 1, forecast.classes[:, 1]).value > 0.75


def test_shuffled_outcomes_score_at_chance(training, held_out):
    scores = []
    for seed in range(8):
        rows = np.random.default_rng(seed).permutation(len(training))
        outcomes = {name: getattr(training, name)[rows] for name in ("time", "event", "label")}
        shuffled = replace(training, **outcomes, sightings=training.sightings.iloc[rows].reset_index(drop=True))
        scores.append(concordance(SpanAed().fit(shuffled, seed).predict(held_out.landmarks, HORIZONS), held_out))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("start", ["conditioned", "glorot"])
def test_even_the_least_patience_does_not_stop_on_the_opening_plateau(training, held_out, start):
    assert (
        SpanAed(start=start, patience=1).fit(training, 0).predict(held_out.landmarks, HORIZONS).risk[:, -1].std() > 0.03
    )


def test_the_predictor_is_the_network_that_was_trained(training):
    """Cropping the padding and undoing the standardisation change nothing."""
    fit = SpanAed(epochs=60).prepare(training, 0)
    problem, weights = fit.problem, train(fit.problem).weights
    predictor = fit.finish(weights)
    trained = np.hstack([problem.loss.forward(weights, rows) for rows in (problem.training, problem.validation)])
    stored = predictor.network.forward(predictor.weights, branch_inputs(training.landmarks, predictor.preprocessors))
    np.testing.assert_allclose(np.sort(stored), np.sort(trained), atol=1e-8)
    assert not weights["imaging.0.first.kernel"][len(predictor.preprocessors["imaging"].columns) :].any()


@pytest.mark.parametrize("name", [name for name, variant in VARIANTS.items() if variant.family == "span-aed"])
def test_every_variant_can_be_differentiated_and_forecasts(training, name):
    examples = with_radiomics(training)
    fit = make_learner(name).prepare(examples, 0)
    problem = fit.problem
    gradients = jax.eval_shape(
        jax.grad(problem.loss), problem.weights, problem.training, problem.constants, np.uint32(0)
    )
    assert gradients.keys() == problem.weights.keys()
    assert np.isfinite(fit.finish(problem.weights).predict(examples.landmarks, HORIZONS).risk).all()


def test_the_imaging_branch_takes_csf_texture_or_else_the_volumes(training):
    plain, radiomic = branches(SpanAed(), training), branches(SpanAed(), with_radiomics(training))
    assert {"hippocampus", "icv"} <= plain["imaging"] - plain["clinical"]
    assert radiomic == {
        "clinical": plain["clinical"] | plain["imaging"],
        "imaging": {"csf_firstorder_Mean", "csf_glcm_Contrast"},
    }
    assert branches(SpanAed(branches="clinical"), training) == {"clinical": radiomic["clinical"]}
    assert branches(SpanAed(imaging="volumes"), with_radiomics(training)) == plain
    chosen = SpanAed(branches="imaging", tissues=("GM", "left_hippocampus"), kinds=("shape",))
    assert branches(chosen, with_radiomics(training)) == {
        "imaging": {"gm_shape_Sphericity", "left_hippocampus_shape_Sphericity"}
    }


@pytest.mark.parametrize("fusion", ["aed", "concat"])
def test_a_person_with_no_scan_gets_the_clinical_branch_alone(training, fusion):
    examples = with_radiomics(training)
    predictor = untrained(SpanAed(fusion=fusion), examples)
    changed = {name: array + name.startswith(("imaging", "gate")) for name, array in predictor.weights.items()}
    before, after = (
        p.predict(examples.landmarks, HORIZONS).classes for p in (predictor, replace(predictor, weights=changed))
    )
    np.testing.assert_array_equal((before == after).all(axis=1), np.arange(len(examples)) % 4 == 0)


def test_imaging_columns_that_are_blank_leave_one_branch(training):
    volumes = [measure.name for measure in training.question.inputs if measure.modality == "mri"]
    blank = with_inputs(training, training.question.inputs, **dict.fromkeys(volumes, np.nan))
    assert list(branches(SpanAed(), blank)) == ["clinical"]
    with pytest.raises(InputError, match="No imaging input varies"):
        SpanAed(branches="imaging").fit(blank, 0)


def test_a_variant_whose_inputs_are_absent_says_so(training):
    without_mri = with_inputs(training, [m for m in training.question.inputs if m.modality != "mri"]).question
    SpanAed().require_inputs(without_mri)
    with pytest.raises(InputError, match="needs MRI volumes or radiomics"):
        make_learner("span-imaging").require_inputs(without_mri)
    with pytest.raises(InputError, match=r"needs texture radiomics of csf.*--imaging"):
        SpanAed(imaging="radiomics").require_inputs(training.question)
    with pytest.raises(InputError, match=r"radiomics of thalamus.*span-aed\.tissues"):
        SpanAed(tissues=("thalamus",)).require_inputs(with_radiomics(training).question)


def with_events(examples, count):
    event = np.where(np.arange(len(examples)) < count, Event.ENDPOINT, Event.CENSORED)
    return replace(examples, event=event, observation=Observation.EXACT)


def test_one_converter_among_twenty_is_refused_with_the_counts(training):
    with pytest.raises(InputError, match=r"at least 5 events.*has 1 among 20"):
        SpanAed().fit(with_events(training.take(np.arange(len(training)) < 20), 1), 0)


def test_the_fewest_events_allowed_leave_one_to_validate_on_and_finite_forecasts(training, held_out):
    few = with_events(training, 5)
    assert {SpanAed().prepare(few, seed).problem.validation["event"].sum() for seed in range(5)} == {1}
    assert np.isfinite(SpanAed().fit(few, 0).predict(held_out.landmarks, HORIZONS).risk).all()


@pytest.mark.parametrize("seed", range(3))
def test_on_paquid_it_is_within_two_hundredths_of_cox(real_data, seed):
    examples = build_examples(read_cohort(real_data / "cohorts/paquid.csv"), TaskSettings(task="conversion"))
    ours, cox = (cross_validated(make_learner(name), examples, seed, np.arange(1, 15)) for name in ("span-aed", "cox"))
    assert ours.classes is None
    assert concordance(ours, examples) > concordance(cox, examples) - 0.02


@pytest.mark.parametrize("encoder", ["span", "residual-attention", "mlp"])
def test_the_conditioned_start_treats_the_encoders_alike(encoder):
    """Each passes on a signal of about the size that it was given, and attends to every unit equally."""
    network, random = SpanNetwork(("clinical",), encoder), np.random.default_rng(0)
    weights, pace = conditioned(network, glorot(network.shapes({"clinical": 30}), random))
    steering = [name for name in weights if name.endswith(BLOCKS[encoder].attention)]
    assert all(not weights[name].any() and pace[name] == 0.3 for name in steering)
    assert bool(steering) == (encoder != "mlp")

    one_step = pace.get("heads.kernel", 1) * random.choice([-1, 1], (22, 2)) / np.sqrt(22)
    people = {"clinical": random.normal(size=(500, 30)), "scanned": np.zeros(500)}
    assert 1 / 3 < network.forward(weights | {"heads.kernel": one_step}, people).std() < 3
