"""`validate`, `update` and `evaluate` take a formula, and judge it fairly against a known truth."""

import numpy as np
import pandas as pd
import pytest

import forecog
from tests.formula.papers import POINTS

TRUE = """\
name = "The true risk, for those who are sure to live"
source = "The simulation in these tests"
kind = "survival"
years = [4.5]
[inputs]
age = {}
marker = {}
[risk]
baseline_hazard = [0.27]
[risk.coefficients]
"age - 75" = 0.08
marker = 0.7
"""
LOGISTIC = TRUE.replace("survival", "logistic").replace("baseline_hazard = [0.27]", "intercept = -2.2")
SCORE = POINTS.replace("[3, 5]", "[2, 4.5]").replace("0.25]", "0.55]").replace("0.4, 0.55", "0.4, 0.8")


@pytest.fixture(scope="module")
def cohort():
    """Exact times, and so many deaths that ignoring them overstates the risk by a third. 100 people lack the marker."""
    random, count = np.random.default_rng(0), 3000
    age, marker = random.uniform(65, 85, count).round(1), random.normal(size=count).round(2)
    rates = 0.06 * np.exp(0.08 * (age - 75) + 0.7 * marker), 0.15 * np.exp(0.06 * (age - 75))
    times = np.array([*random.exponential(1 / np.array(rates)), random.uniform(5, 9, count)]).round(3) + 0.01
    people = {"participant": [f"P{number}" for number in range(count)], "years": 0.0, "diagnosis": "nondemented"}
    first = pd.DataFrame(people | {"age": age, "marker": np.where(np.arange(count) < 100, np.nan, marker)})
    outcomes = np.array(["dementia", "dead", "nondemented"])[times.argmin(axis=0)]
    last = first[["participant"]].assign(years=times.min(axis=0), diagnosis=outcomes)
    return forecog.read_cohort(pd.concat([first.assign(mmse=random.integers(24, 31, count)), last]))


def observed_over_expected(results, model, years=4.5):
    rows = results.metrics.query("model == @model and metric == 'observed_expected' and subgroup.isna()")
    assert rows["horizon"].dropna().tolist() == [years]
    return rows["value"].iloc[-1]


def test_validation_judges_a_formula_that_ignores_death_on_its_own_terms(typed, cohort):
    results = forecog.validate(typed(TRUE), cohort)
    assert observed_over_expected(results, "formula") == pytest.approx(1, abs=0.08)
    report = " ".join(results.report["report.html"].decode().split())
    assert "100 with no risk from the formula (marker is not given" in report
    assert "does not allow for death" in report
    assert "trained on 0" not in report

    as_if_it_allowed = forecog.validate(typed(TRUE, "years =", "allows_for_death = true\nyears ="), cohort)
    assert observed_over_expected(as_if_it_allowed, "formula") < 0.85


def test_as_a_comparator_it_is_given_the_cohorts_deaths_and_changes_no_other_model(typed, cohort):
    options = {"folds": 2, "horizons": [4.5], "inputs": ["age", "marker"]}
    results = forecog.cross_validate(cohort, models=["cox", typed(TRUE)], **options)
    assert observed_over_expected(results, "formula") == pytest.approx(1, abs=0.08)
    assert "was not refitted" in results.report["report.html"].decode()
    alone = forecog.cross_validate(cohort, models="cox", **options)
    assert observed_over_expected(results, "cox") == observed_over_expected(alone, "cox")


@pytest.mark.parametrize(
    "text",
    [TRUE.replace("0.27", "0.1"), LOGISTIC, SCORE.replace("allows_for_death = true", ""), SCORE],
    ids=["survival", "logistic", "points", "points that allow for death"],
)
def test_an_update_gives_a_calibrated_formula_of_the_same_kind(typed, cohort, text, tmp_path):
    path = typed(text)
    assert abs(observed_over_expected(forecog.validate(path, cohort, horizons=[4.5]), "formula") - 1) > 0.15
    forecog.update(path, cohort).save(tmp_path / "local.forecog")
    local = forecog.load_model(tmp_path / "local.forecog")
    assert local.predictor.document.kind == forecog.load_model(path).predictor.document.kind
    assert observed_over_expected(forecog.validate(local, cohort, horizons=[4.5]), "formula") == pytest.approx(
        1, abs=0.06
    )


def test_a_cohort_that_cannot_test_the_formula_is_refused(typed, cohort):
    with pytest.raises(forecog.InputError, match="longer follow-up"):
        forecog.validate(typed(TRUE, "4.5", "20"), cohort)
    with pytest.raises(forecog.InputError, match="faq is not given"):
        forecog.validate(
            typed(TRUE, "marker = {}", "marker = {}\nfaq = {}", "marker = 0.7", "marker = 0.7\nfaq = 1"), cohort
        )
    with pytest.raises(forecog.InputError, match='--endpoint "impairment"'):
        forecog.cross_validate(cohort, models=["cox", typed(TRUE, "years =", 'endpoint = "impairment"\nyears =')])


def test_each_command_takes_a_formula(typed, cohort, cli, tmp_path):
    table, formula = tmp_path / "cohort.csv", typed(TRUE)
    visits = cohort.visits[cohort.visits["participant"].str.endswith("1")]
    visits[["participant", "years", "diagnosis", "age", "marker"]].to_csv(table, index=False)
    assert "IGNORES death" in cli("info", formula).out
    assert "Marker" in cli("predict", formula, table, "--from", "first", "--explain").out.title()
    assert [cli("update", formula, table, "-o", tmp_path / "local.toml").code for _ in range(2)] == [0, 0]
    assert cli("validate", tmp_path / "local.toml", table, "-o", tmp_path / "tested").code == 0
    assert cli("evaluate", table, "--models", "cox", formula, "--folds", 2, "-o", tmp_path / "run").code == 0
    assert {"cox", "formula"} <= set(forecog.open_run(tmp_path / "run").metrics["model"])
