"""What any release stored still opens, whole."""

import io
import json
import tomllib
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.learners import FAMILIES, learner_class
from forecog.model import archive
from forecog.study import Study, private
from forecog.study.private import predictions

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
MODELS = [path for version in VERSIONS for path in sorted(version.glob("models/*.forecog"))]


def assert_matches(table, stored):
    expected = pd.read_csv(stored)
    found = pd.read_csv(io.BytesIO(files.csv_bytes(table)))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=2e-4, check_dtype=False)


def test_the_present_formats_have_samples():
    assert VERSIONS[-1].name == f"v{archive.FORMAT.version}" == f"v{private.FORMAT.version}"


def test_a_model_of_the_present_format_is_written_back_as_it_was_stored():
    """It fails if a stored field is renamed or added without a new format and its migration."""
    for path in VERSIONS[-1].glob("models/*.forecog"):
        stored, again = (
            zipfile.ZipFile(each).read("model.json") for each in (path, io.BytesIO(forecog.load_model(path).to_bytes()))
        )
        again = json.loads(again, object_pairs_hook=lambda pairs: dict(p for p in pairs if p != ("skew", None)))
        assert again == json.loads(stored), path.name


def test_a_model_of_format_1_says_that_it_was_fitted_to_diagnosis_dates():
    model = forecog.load_model(VERSIONS[0] / "models/ensemble.forecog")
    assert "fitted to diagnosis dates" in str(model.card)
    with pytest.warns(forecog.InputWarning, match="fitted to diagnosis dates"):
        model.predict(VERSIONS[0] / "people.csv")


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
