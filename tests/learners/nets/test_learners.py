"""What both networks promise beyond every learner's contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from forecog.learners import make_learner
from forecog.learners.nets import KtmNet, SpanAed
from forecog.model import Recipe
from tests.learners.nets.cases import HORIZONS, simulated, split

TASKS = {"span-aed": "conversion", "ktmnet": "trajectory"}


def assert_alike(these, those, landmarks):
    for this, that in zip(these, those, strict=True):
        ours, theirs = (predictor.predict(landmarks, HORIZONS).arrays() for predictor in (this, that))
        for name in theirs.keys() - {"median_years"}:
            np.testing.assert_allclose(ours[name], theirs[name], atol=5e-3, err_msg=name)


def test_the_gpu_path_gives_ktmnet_variants_what_separate_fits_give():
    training, held_out = split(simulated("trajectory"))
    learners = [KtmNet(epochs=3), KtmNet(epochs=2, beta=10), make_learner("ktmnet-c1", {"epochs": 3})]
    training_sets = [training, held_out, training]
    apart = [learner.fit(*job) for learner, *job in zip(learners, training_sets, range(3), strict=True)]
    assert_alike(KtmNet.fit_together(learners, training_sets, range(3)), apart, held_out.landmarks)


def test_the_gpu_path_gives_span_aed_folds_what_separate_fits_give(monkeypatch):
    training, held_out = split(simulated("conversion"))
    learner, training_sets = SpanAed(epochs=20), [training, held_out, training]
    apart = [learner.fit(examples, seed) for seed, examples in enumerate(training_sets)]
    monkeypatch.setattr("forecog.learners.nets.learner._MOST_IN_A_WAVE", 2)
    assert_alike(SpanAed.fit_together([learner] * 3, training_sets, range(3)), apart, held_out.landmarks)


@pytest.fixture(scope="module")
def models():
    return {name: Recipe(name, {"epochs": 2}).fit(split(simulated(task))[0], seed=0) for name, task in TASKS.items()}


def test_loading_and_predicting_never_import_jax(models, tmp_path):
    for name, model in models.items():
        model.save(tmp_path / f"{name}.forecog")
    script = """
import sys, forecog
for path in sys.argv[1:]:
    forecog.load_model(path).predict(forecog.simulate_cohort(20).cohort)
assert "forecog.learners.nets" in sys.modules and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)


@pytest.mark.parametrize("name", TASKS)
def test_nobody_to_forecast_gives_empty_arrays(models, name):
    landmarks = simulated(TASKS[name]).landmarks
    forecast = models[name].predictor.predict(landmarks.take(np.zeros(len(landmarks), bool)), HORIZONS)
    assert {len(array) for array in forecast.arrays().values()} == {0}


@pytest.mark.parametrize("name", TASKS)
def test_weights_that_do_not_fit_the_structure_are_refused(models, name):
    predictor = models[name].predictor
    with pytest.raises(ValueError, match="do not fit the network"):
        replace(predictor, weights=predictor.weights | {"heads.bias": np.zeros(1)})
