"""What any release stored still opens, whole."""

import io
import json
import tomllib
import zipfile
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.learners import FAMILIES, learner_class
from forecog.model import archive, schema
from forecog.study import Study, private
from forecog.study.private import predictions

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
MODELS = [path for version in VERSIONS for path in sorted(version.glob("models/*.forecog"))]


def assert_matches(table, stored, but=()):
    expected = pd.read_csv(stored).drop(columns=list(but), errors="ignore")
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
        assert json.loads(again) == json.loads(stored), path.name


@pytest.mark.parametrize("kind", schema.KINDS.values(), ids=schema.KINDS)
def test_the_format_has_a_key_for_every_field_of_every_stored_part(kind):
    assert set(kind.fields.values()) == {field.name for field in fields(resolve_name(f"forecog.{kind.place}"))}


def test_a_model_of_format_1_says_that_it_was_fitted_to_diagnosis_dates():
    model = forecog.load_model(VERSIONS[0] / "models/ensemble.forecog")
    assert "fitted to diagnosis dates" in str(model.card)
    with pytest.warns(forecog.InputWarning, match="fitted to diagnosis dates"):
        model.predict(VERSIONS[0] / "people.csv")


def test_every_model_that_can_be_saved_has_a_sample():
    assert {path.stem for path in MODELS} >= {family for family in FAMILIES if learner_class(family).stores}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_stored_model_forecasts_as_it_did(path):
    model, people = forecog.load_model(path), path.parents[1] / "people.csv"
    # Before format 3, the years after a death were counted as free of the endpoint.
    mended = ["mean_years_free"] if path.parents[1].name < "v3" and model.card.question.competing else []
    assert_matches(model.predict(people), path.with_suffix(".csv"), but=mended)


@pytest.mark.parametrize(
    "path",
    [each for each in MODELS if each.stem.startswith(("cox", "ensemble"))],
    ids=lambda path: f"{path.parents[1].name}-{path.stem}",
)
def test_a_stored_models_years_free_agree_with_its_curves_and_survive_saving_again(path, tmp_path):
    forecog.load_model(path).save(tmp_path / "again.forecog")
    model = forecog.load_model(tmp_path / "again.forecog")
    people = model.prognosis(path.parents[1] / "people.csv").landmarks
    horizons = np.linspace(0, model.card.training.follow_up, 200)
    forecast = model.forecast(people, horizons)
    free = 1 - forecast.risk - (0 if forecast.competing_risk is None else forecast.competing_risk)
    np.testing.assert_allclose(forecast.mean_years, np.trapezoid(free, horizons), rtol=0.06, atol=0.01)


@pytest.mark.parametrize("version", [each for each in VERSIONS if (each / "run").exists()], ids=lambda path: path.name)
def test_a_stored_run_gives_its_forecasts_metrics_and_settings(version):
    run = forecog.open_run(version / "run")
    assert_matches(predictions(run.held_out), version / "run/private/predictions.csv")
    assert "c_index" in set(run.metrics["metric"])
    assert Study.of(tomllib.loads((version / "run/study.toml").read_text())).rules == run.held_out.examples.rules
