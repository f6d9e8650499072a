import io
import subprocess
import sys

import pandas as pd
import pytest

import forecog
from forecog import files
from tests.synthetic import crowd

HEAVY = {"jax", "numba", "matplotlib", "sklearn", "scipy.stats"}


@pytest.fixture
def trained(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write_csv("visits.csv", crowd())
    files.write_csv("new.csv", crowd(2, seed=1).query("years == 0").assign(participant=["=1+1", "b"]))
    return cli("train", "visits.csv", "--set", "ensemble.members=ridge", "-o", "model.forecog")


def modules_loaded_by(*arguments):
    script = "import sys, forecog.cli.app as a; a.run(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(output.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    assert not modules_loaded_by("--help") & {*HEAVY, "pandas", "numpy"}


def test_predicting_loads_nothing_that_only_training_needs(trained):
    loaded = modules_loaded_by("predict", "model.forecog", "new.csv")
    assert "forecog.learners.ensemble" in loaded
    assert not loaded & HEAVY


def test_predict_gives_what_the_api_gives_and_ids_stay_text(cli, trained):
    written = pd.read_csv(io.StringIO(cli("predict", "model.forecog", "new.csv", "--horizons", "1", "2.5").out))
    expected = forecog.load_model("model.forecog").predict("new.csv", horizons=[1, 2.5])
    assert list(written["participant"]) == ["'=1+1", "'=1+1", "b", "b"]
    assert {"risk_dementia", "mmse", "mmse_low", "mmse_high", "warnings"} <= set(written)
    pd.testing.assert_frame_equal(written.select_dtypes("number").dropna(axis=1), expected.select_dtypes("number"))


def test_results_are_reused_and_replaced_only_when_asked(cli, trained):
    assert cli("train", "visits.csv", "--set", "ensemble.members=ridge", "-o", "model.forecog") == trained
    assert cli("train", "visits.csv", "--model", "cox", "-o", "model.forecog").code == 2
    predict = ("predict", "model.forecog", "new.csv", "-o", "out.csv")
    codes = [cli(*predict, *more).code for more in ((), (), ("--explain",), ("--explain", "--overwrite"))]
    assert codes == [0, 0, 2, 0]


def test_info_describes_a_model_or_the_installation(cli, trained):
    assert "60 people" in cli("info", "model.forecog").out
    main, _, ablations = cli("info").out.partition("ablations")
    assert "ensemble" in main
    assert "ktmnet-dense" in ablations
    assert "ktmnet-dense" not in main
