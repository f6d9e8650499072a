"""Folds go out as CSV files, and forecasts come back."""

import numpy as np
import pandas as pd
import pytest

from forecog import InputError, cross_validate, export_folds, open_run, read_cohort
from forecog.cli.app import run
from tests.synthetic import crowd

TABLE = crowd(80).assign(participant=lambda table: table["participant"].str[-3:])
COHORT = read_cohort(TABLE)
DESIGN = {"folds": 2, "repeats": 2, "seed": 4, "settings": {"resamples": 20}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return export_folds(COHORT, tmp_path_factory.mktemp("folds"), **DESIGN).parent


@pytest.fixture(scope="module")
def inside():
    return cross_validate(COHORT, models=["cox"], **DESIGN)


@pytest.fixture(scope="module")
def answers(folder, inside):
    horizons = pd.read_csv(folder / "questions.csv")["horizon"].unique()
    return inside.predictions_at(horizons).query("model == 'cox'").reset_index(drop=True)


def test_cox_scores_the_same_when_sent_round_as_r_would_save_it(folder, inside, answers, tmp_path):
    saved = answers.sample(frac=1, random_state=0).astype({"participant": int})
    saved.to_csv(tmp_path / "answers.csv", sep=";", decimal=",", na_rep="NA", float_format="%.15g")
    TABLE.to_csv(tmp_path / "cohort.csv", index=False)
    arguments = [tmp_path / "cohort.csv", "--config", folder / "study.toml", "-o", tmp_path / "run"]
    assert run(["evaluate", *map(str, arguments), "--forecasts", f"from R={tmp_path / 'answers.csv'}"]) == 0

    metrics = open_run(tmp_path / "run").metrics
    expected = inside.metrics.query("model == 'cox'")[["value", "low", "high"]]
    assert metrics["model"][0] == "from R"
    for model in ("from R", "cox"):
        np.testing.assert_allclose(metrics[metrics["model"].eq(model)][expected.columns], expected, rtol=0, atol=1e-9)


def test_a_fold_is_trained_on_other_people_and_asked_without_outcomes(folder):
    questions = pd.read_csv(folder / "questions.csv").query("repeat == 1 and fold == 0")
    training, later, held_out = (
        pd.read_csv(folder / "repeat-1-fold-0" / name) for name in ("training.csv", "later.csv", "held-out.csv")
    )
    assert set(held_out["participant"]) == set(questions["participant"])
    assert set(held_out["participant"]).isdisjoint([*training["participant"], *later["participant"]])
    assert list(held_out) == list(training)[: held_out.shape[1]]
    assert not {"time", "event", "mmse"} & set(held_out)
    assert held_out.notna().all(axis=None)

    person = TABLE[TABLE["participant"].astype(int).eq(held_out["participant"][0])]
    third = held_out.query("years == 2").iloc[0]
    scores = person["mmse"].to_numpy()[:3]
    assert (third["mmse_latest"], third["mmse_lowest"]) == (scores[2], scores.min())
    assert third["mmse_slope"] == pytest.approx((scores[2] - scores[0]) / 3)


def at_risk_row(table):
    return table["risk_dementia"].first_valid_index() + 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:-1], "leaves 1 of the .* unanswered"),
        (lambda table: pd.concat([table, table[:1]]), "an earlier row answers this question"),
        (lambda table: table.assign(fold=1 - table["fold"]), "in another fold"),
        (lambda table: table.assign(participant="x" + table["participant"]), "has no landmark"),
        (lambda table: table.assign(years=table["years"] + 0.5), "has no landmark"),
        (lambda table: table.assign(horizon=12 * table["horizon"]), "horizon was not asked for"),
        (lambda table: table.drop(columns="fold"), 'no column "fold"'),
        (lambda table: table.rename(columns={"risk_dementia": "risk"}), "Fill in any of these columns: risk_dementia"),
        (lambda table: table.assign(risk_dementia=100 * table["risk_dementia"]), "not a chance between 0 and 1"),
        (lambda table: table.assign(risk_dementia=1 - table["risk_dementia"]), "falls with time"),
        (lambda table: table.assign(risk_dementia=table["risk_dementia"].drop(at_risk_row(table))), "is blank"),
        (lambda table: table.assign(mmse=25.0, mmse_low=26.0, mmse_high=24.0), "mmse_low lies above"),
    ],
)
def test_answers_that_do_not_match_are_refused(answers, spoil, message):
    with pytest.raises(InputError, match=message):
        cross_validate(COHORT, models={"mine": spoil(answers)}, **DESIGN)


def test_answers_for_another_seed_are_refused(answers):
    with pytest.raises(InputError, match=r"in another fold.*study\.toml"):
        cross_validate(COHORT, models={"mine": answers}, **DESIGN | {"seed": 5})


def test_an_export_replaces_another_only_when_told_and_then_wholly(tmp_path):
    export_folds(COHORT, tmp_path, folds=3)
    with pytest.raises(InputError, match="already holds other questions"):
        export_folds(COHORT, tmp_path, folds=2)
    export_folds(COHORT, tmp_path, folds=2, overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("fold-*")) == ["fold-0", "fold-1"]
