"""Formulas typed from a paper give the paper's risks, and their mistakes are named."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from forecog import InputError, load_model
from forecog.model.formula import terms
from tests.formula.papers import LOGISTIC, POINTS, SURVIVAL

FROM_R = json.loads((Path(__file__).parents[1] / "oracles/typed_formula.json").read_text())


def people(**columns):
    table = pd.DataFrame(columns or FROM_R["people"])
    return table.assign(participant=[f"P{row:02}" for row in table.index], years=0)


def forecasts(path, table, horizons=None):
    return load_model(path).predict(table, horizons=horizons).sort_values(["participant", "horizon"])


def test_a_cox_model_typed_from_r_gives_rs_predictions(typed):
    risks = forecasts(typed(), people())
    assert risks["horizon"].unique().tolist() == [3, 5]
    assert risks["risk_dementia"].to_numpy() == pytest.approx(np.ravel(FROM_R["coxph"]), abs=6e-5)


def test_a_logistic_model_typed_from_r_gives_rs_predictions(typed):
    assert forecasts(typed(LOGISTIC), people())["risk_dementia"].to_numpy() == pytest.approx(
        FROM_R["logistic"], abs=6e-5
    )


def test_ratios_and_a_cumulative_hazard_say_the_same(typed):
    changes = ("baseline_survival = [0.847372, 0.771731]", "baseline_hazard = [0.165615, 0.259119]")
    changes += (
        '"mmse < 26" = 0.87985232\n',
        "",
        '* apoe4" = 0.03761743',
        '* apoe4" = 0.03761743\n[risk.hazard_ratios]\n"mmse<26" = 2.41054369',
    )
    risks = forecasts(typed(SURVIVAL, *changes), people())["risk_dementia"]
    assert risks.to_numpy() == pytest.approx(np.ravel(FROM_R["coxph"]), abs=6e-5)


def test_points_are_looked_up_and_a_total_outside_the_table_is_blank(typed):
    table = people(age=[69.9, 70, 80, 85, 75], mmse=[29, 26, 26, 20, 28], apoe4=[1, None, 0, 2, 1])
    risks = forecasts(typed(POINTS), table, [5])
    assert risks["risk_dementia"].tolist() == pytest.approx([0.05, 0.25, 0.55, np.nan, 0.25], nan_ok=True)
    assert "outside the formula's table" in risks["warnings"].iloc[3]


def test_a_horizon_that_the_formula_does_not_give_is_blank(typed):
    risks = forecasts(typed(), people()[:1], [1, 3, 4, 5, 10])
    assert risks["risk_dementia"].notna().tolist() == [False, True, False, True, False]
    assert risks["warnings"].str.contains("only at 3 and 5 years").tolist() == [True, False, True, False, True]
    assert risks["warnings"].str.contains("ignores death").all()
    assert risks[["risk_dementia_low", "risk_dementia_high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("mmse", None, "mmse is not given"),
        ("plasma_ptau217", 0, '"log(plasma_ptau217)" has no value'),
        ("smoking", "pipe", "smoking only as never, former or current"),
    ],
)
def test_a_person_whom_the_formula_cannot_take_gets_a_blank_and_the_reason(typed, column, value, reason):
    table = people()
    table.loc[2, column] = value
    risks = forecasts(typed(), table, [5]).set_index("participant")
    assert risks["risk_dementia"].isna().tolist() == [row == 2 for row in range(len(table))]
    assert reason in risks.loc["P02", "warnings"]


def test_competing_hazards_give_the_closed_form(typed):
    death = '[death]\nbaseline_hazard = [0.3, 0.5]\n[death.coefficients]\n"age - 70" = 0.1\n'
    text = LOGISTIC.replace("logistic", "survival").replace("years = 5", "years = [3, 5]") + death
    path = typed(text, "intercept = 0.3166229", "baseline_hazard = [0.6, 1.0]")
    risks = forecasts(path, people(age=[80], sex=["F"], mmse=[28]), [5])
    onset, dying = 0.2 * np.exp(0.0763211 * 80 - 0.263811 * 28), 0.1 * np.e
    either = 1 - np.exp(-5 * (onset + dying))
    expected = [either * onset / (onset + dying), either * dying / (onset + dying)]
    assert risks[["risk_dementia", "risk_death"]].iloc[0].tolist() == pytest.approx(expected, abs=6e-5)


def test_a_spline_is_a_natural_cubic_on_harrells_scale():
    knots, x = [60, 70, 75, 90], np.linspace(50, 100, 101)

    def columns(at):
        return np.column_stack(
            [terms.evaluate(t, {"age": at}, {}) for t in terms.parse("rcs(age, 60, 70, 75, 90)", {"age": ()})]
        )

    inside = (x >= 60) & (x <= 90)
    natural = CubicSpline(knots, columns(np.array(knots, float)), bc_type="natural")
    assert columns(x)[inside] == pytest.approx(natural(x[inside]), abs=1e-9)
    assert np.diff(columns(x)[x >= 90], 2, axis=0) == pytest.approx(0, abs=1e-9)
    assert columns(np.array([65.0]))[0] == pytest.approx([65, 5**3 / 30**2, 0])


MISTAKES = [
    ('"sex == M"', '"sex == male"', 27, "Choose from F, M"),
    ('"sex == M"', "sex", 27, 'as in "sex == M"'),
    ('"mmse < 26"', '"mmes < 26"', 28, 'Did you mean "mmse"'),
    ('"mmse < 26"', '"mmse <"', 28, "cannot be read as a term"),
    ('"mmse < 26"', "\"__import__('os').getcwd()\"", 28, "cannot be part of a term"),
    ('"mmse < 26"', '"rcs(mmse, 22, 26, 29)"', 28, "a list of 2 numbers"),
    ('"mmse < 26"', '"AGE"', 28, 'repeats the term "age"'),
    ("0.87985232", '"0.88"', 28, "should be a number"),
    ("0.87985232", "nan", 28, "finite"),
    ('"mmse < 26" = 0.87985232\n', "", 9, "No term uses mmse"),
    ("[0.847372, 0.771731]", "[0.847372]", 22, "one for each year"),
    ("[0.847372, 0.771731]", "[0.15, 0.23]", 22, "one minus each"),
    ("[0.847372, 0.771731]", "[\n84.7,\n77.2,\n]", 22, "as a fraction"),
    ("baseline_survival", "baseline_survial", 22, 'Did you mean "baseline_survival"'),
    ("[risk]\n", "[risk]\nallows_for_death = true\n", 22, "top of the file"),
    ("years = [3, 5]", "years = [36, 120]", 4, "divide them by 12"),
    ('kind = "survival"', 'kind = "cox"', 3, "'survival', 'logistic' or 'points'"),
    ('kind = "survival"', 'kind = "logistic"', 22, "no meaning in a logistic model"),
    ('source = "Fitted to synthetic people"\n', "", 1, "has no source"),
    ('unit = "pg/ml"', 'unit = "ng/ml"', 10, 'Write unit = "pg/ml"'),
    ("sex = {}", 'sex = { categories = ["male", "female"] }', 8, "Choose from F, M"),
    ("mmse = {}", "mmse = { if_absent = 31 }", 9, "Give 0 to 30"),
    ("apoe4 = 0.528333", '"apoe4 > 0" = 0.5', 18, "not one of the terms"),
    ("years = [3, 5]", 'years = [3, 5]\nwhere = "age >>"', 5, "where"),
    ('"mmse < 26" =', "mmse < 26 =", 28, "between double quotes"),
]


@pytest.mark.parametrize(("old", "new", "line", "remedy"), MISTAKES)
def test_a_mistake_gets_its_line_and_a_remedy(typed, cli, old, new, line, remedy):
    finished = cli("info", typed(SURVIVAL, old, new))
    assert finished.code == 2
    assert f"line {line}" in finished.err
    assert remedy in " ".join(finished.err.split())


def test_a_file_from_windows_reads_the_same(typed, tmp_path):
    (saved := tmp_path / "paper.txt").write_bytes(SURVIVAL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_model(saved).to_bytes() == load_model(typed()).to_bytes()
    saved.write_bytes(SURVIVAL.replace("== M", "== X").replace("\n", "\r\n").encode())
    with pytest.raises(InputError, match="line 27"):
        load_model(saved)


PIECES = [
    "age",
    "sex",
    "M",
    "'F'",
    "`age`",
    "log",
    "rcs",
    "max",
    "missing",
    "input",
    "2",
    "1e999",
    "not ",
    " and ",
    *"()+-*/^<>=,.[]:",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=40, max_size=40))
def test_any_term_is_evaluated_or_refused(texts):
    values = {"age": np.array([70.0, 0.0]), "sex": np.array(["F", "M"], object)}
    for text in texts:
        try:
            trees = terms.parse(text, {"age": (), "sex": ("F", "M")})
        except terms.TermError:
            continue
        assert all(
            terms.evaluate(tree, values, dict.fromkeys(values, np.zeros(2, bool))).dtype == float for tree in trees
        )
