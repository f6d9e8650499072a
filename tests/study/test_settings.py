import tomllib

import pytest

from forecog import InputError
from forecog.study import Study, parse_assignments, read_config
from tests.synthetic import simulation


@pytest.mark.parametrize(
    ("models", "task"),
    [
        ([], "forecast"),
        (["cox"], "forecast"),
        (["cox", "span-aed"], "conversion"),
        (["ktmnet-dense"], "trajectory"),
        (["svr"], "trajectory"),
    ],
)
def test_models_imply_their_task(models, task):
    assert Study.of(models=models).task == task


def test_assignments_become_typed_settings():
    texts = ["ktmnet.epochs=40", "trajectory.months=0,24,48", "forecast.scores=mmse", "where=sex in (F, M)"]
    study = Study.of(parse_assignments([*texts, "span_aed.widths=[8, 4]", "confirmed=true"]))
    assert study.recipe("ktmnet-dense").learner.epochs == 40
    assert study.recipe("span-aed").learner.widths == (8, 4)
    assert (study.trajectory.months, study.forecast.scores) == ((0, 24, 48), ("mmse",))
    assert (study.where, study.confirmed) == ("sex in (F, M)", True)


def test_a_runs_own_file_gives_the_same_study():
    settings = {"ktmnet.epochs": 7, "tune.ktmnet.beta": [10, 20], "where": 'sex == "F"'}
    study = Study.of(settings, models=["ktmnet", "svr"], seed=4)
    assert Study.of(tomllib.loads(study.toml())).toml() == study.toml()
    assert study.recipe("ktmnet").candidates == ({"beta": 10}, {"beta": 20})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ktmnet.epoch": 3}, 'no setting "ktmnet.epoch". Did you mean "epochs"'),
        ({"trajectory.month": 3}, 'no setting "trajectory.month". Did you mean "months"'),
        ({"fold": 3}, 'Did you mean "folds"'),
        ({"ktmnet.epochs": -1}, "ktmnet.epochs = -1"),
        ({"ktmnet": 3}, "ktmnet"),
        ({"trajectory.months": [12, 6]}, "must increase"),
        ({"tune.ktmnet.bita": [1]}, 'Did you mean "beta"'),
        ({"tune.ktm.beta": [1]}, "tune.ktm"),
        ({"tune.cox.ridge": list(range(300))}, "over 200 candidates"),
        ({"models": ["spanaed"]}, 'Did you mean "span-aed"'),
        ({"models": ["span-aed", "ktmnet"]}, "Run each task on its own"),
        ({"models": ["ktmnet"], "task": "conversion"}, "is for the trajectory task"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Study.of(settings)


def test_a_bad_config_file_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_config(tmp_path / "absent.toml")
    (tmp_path / "bad.toml").write_text("folds = = 3")
    with pytest.raises(InputError, match="not valid TOML"):
        read_config(tmp_path / "bad.toml")


def test_commas_separate_names():
    study = Study.of(models=["cox,ensemble"], inputs=["age,", "mmse"], exclude="pet, csf")
    assert (study.models, study.inputs, study.exclude) == (("cox", "ensemble"), ("age", "mmse"), ("pet", "csf"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "protocol=as-published"], "protocol = 'as-published' has no effect on the forecast task"),
        (["--set", "trajectory.months=0,12"], "trajectory.* has no effect on the forecast task"),
        (["--task", "trajectory", "--confirmed"], "confirmed = True has no effect on the trajectory task"),
        (["--models", "ktmnet-dense", "--set", "ktmnet.body=direct"], "ktmnet.body has no effect on ktmnet-dense"),
        (["--models", "ktmnet-dense", "--tune", "ktmnet.body=direct,dense"], "ktmnet.body has no effect"),
        (["--models", "cox", "--set", "ktmnet.epochs=3"], "--set names ktmnet, which is not being fitted"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(cli, tmp_path, arguments, message):
    simulation().table.to_csv(tmp_path / "visits.csv", index=False)
    finished = cli("evaluate", tmp_path / "visits.csv", "-o", tmp_path / "run", *arguments)
    assert finished.code == 2
    assert message in finished.err
