"""What any release stored still opens, whole."""

import io
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.learners import FAMILIES, learner_class
from forecog.study import Study
from forecog.study.private import predictions

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
MODELS = [path for version in VERSIONS for path in sorted(version.glob("models/*.forecog"))]


def assert_matches(table, stored):
    expected = pd.read_csv(stored)
    found = pd.read_csv(io.BytesIO(files.csv_bytes(table)))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=2e-4)


def test_every_model_that_can_be_saved_has_a_sample():
    assert {path.stem for path in MODELS} >= {family for family in FAMILIES if learner_class(family).stores}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_stored_model_forecasts_as_it_did(path):
    assert_matches(forecog.load_model(path).predict(path.parents[1] / "people.csv"), path.with_suffix(".csv"))


@pytest.mark.parametrize("version", [each for each in VERSIONS if (each / "run").exists()], ids=lambda path: path.name)
def test_a_stored_run_gives_its_forecasts_metrics_and_settings(version):
    run = forecog.open_run(version / "run")
    assert_matches(predictions(run.held_out), version / "run/private/predictions.csv")
    assert "c_index" in set(run.metrics["metric"])
    assert Study.of(tomllib.loads((version / "run/study.toml").read_text())).rules == run.held_out.examples.rules
