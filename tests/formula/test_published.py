"""A cox model goes out as a formula and a calculator, and each gives the model's own risks."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecog
from tests.browsers import sheets
from tests.formula.papers import LOGISTIC, POINTS, SURVIVAL

RISKS = [f"risk_{cause}{part}" for cause in ("dementia", "death") for part in ("", "_low", "_high")]
HORIZONS = [0.4, 1, 3, 5, 7.3]


def assert_same_risks(model, other, people):
    ours, theirs = (each.predict(people, horizons=HORIZONS) for each in (model, other))
    assert ours[RISKS].notna().all(axis=1).sum() > 100
    ours, theirs = (each.set_index(["participant", "horizon"]).sort_index()[RISKS] for each in (ours, theirs))
    assert theirs.to_numpy() == pytest.approx(ours.to_numpy(), abs=3e-4, nan_ok=True)


def random_people(formula, count=60, gaps=0.2):
    """A value for each input, some far outside the training data and some absent."""
    random, columns = np.random.default_rng(0), {}
    for name, each in formula.inputs.items():
        if options := each.measure.categories or each.entry.choices:
            values = random.choice(options, count)
        else:
            low, high = each.entry.usual or (each.measure.low or 0.1, each.measure.high)
            values = random.uniform(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low, count)
            values = values.round(2 * (each.measure.kind != "whole")).clip(each.measure.low, each.measure.high)
        columns[name] = pd.Series(values).mask(random.random(count) < gaps * (name != "age"))
    return pd.DataFrame(columns).drop(columns="years_followed", errors="ignore")


def in_browser(page, people, horizons):
    """People by horizons, with the columns of `RISKS`."""
    rows = [row.dropna().to_dict() for _, row in people.iterrows()]
    script = """([people, horizons]) => people.flatMap((person) => horizons.map((years) =>
        forecast(formula, new Map(Object.entries(person)), years).flatMap(({risk, low, high}) => [risk, low, high])))"""
    return np.array(page.evaluate(script, [rows, horizons]), dtype=float)


def assert_browser_agrees(page, model, folder, horizons):
    people = random_people(forecog.load_model(folder / "formula.toml").predictor)
    table = people.assign(participant=[f"P{row:03}" for row in people.index], years=0)
    expected = model.predict(table, horizons=horizons).sort_values(["participant", "horizon"]).filter(RISKS)
    page.goto((folder / "calculator.html").as_uri())
    assert expected["risk_dementia"].notna().sum() >= 10
    assert in_browser(page, people, horizons) == pytest.approx(expected.to_numpy(), abs=3e-4, nan_ok=True)


@pytest.fixture(scope="module")
def published(cox, tmp_path_factory):
    return forecog.publish(cox, tmp_path_factory.mktemp("published")).parent


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 360, "height": 740}, offline=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        yield page
    assert not errors


def test_the_formula_gives_the_models_risks_and_intervals(cox, published, synthetic):
    assert_same_risks(cox, forecog.load_model(published / "formula.toml"), synthetic)


def test_the_calculator_gives_the_models_risks_and_intervals(cox, published, page):
    assert_browser_agrees(page, cox, published, HORIZONS)


def test_a_model_that_was_updated_twice_is_still_a_formula(cox, synthetic, tmp_path):
    updated = cox
    for seed in (1, 2):
        visits = forecog.simulate_cohort(300, seed=seed, deaths=True).cohort
        updated = forecog.update(
            updated, replace(visits, visits=visits.visits.assign(mmse=visits.visits["mmse"] - 3 * seed))
        )
    assert len(updated.predictor.terms) > len(cox.predictor.terms)
    assert_same_risks(updated, forecog.load_model(forecog.publish(updated, tmp_path)), synthetic)


def test_paquid_goes_out_and_comes_back(real_data, tmp_path, page):
    table = forecog.read_cohort(real_data / "cohorts/paquid_1000.csv")
    model = forecog.fit(table, model="cox")
    first_visits = replace(table, visits=table.visits.drop_duplicates("participant").reset_index(drop=True))
    assert_same_risks(model, forecog.load_model(forecog.publish(model, tmp_path)), first_visits)
    assert_browser_agrees(page, model, tmp_path, [2, 10, 15])


@pytest.mark.parametrize(
    "text",
    [SURVIVAL.replace('"mmse < 26" = 0.87985232', '"rcs(mmse, 9, 20, 28)" = [-0.05, 0.02]'), LOGISTIC, POINTS],
    ids=["survival", "logistic", "points"],
)
def test_a_typed_formula_makes_a_calculator_too(typed, text, tmp_path, page):
    path = typed(text, *(("plasma_ptau217 = {", "plasma_ptau217 = { usual = [0.1, 2],") if "ptau" in text else ()))
    forecog.publish(path, tmp_path / "out")
    assert_browser_agrees(page, forecog.load_model(path), tmp_path / "out", [5])


def test_the_worked_example_follows_from_the_printed_tables(published, page):
    """A reader has only the page: its rounded coefficients, its baselines and its rule."""
    page.goto((published / "coefficients.html").as_uri())
    tables = page.evaluate(
        "[...document.querySelectorAll('tbody')].map(t => [...t.rows].map(r => [...r.cells].map(c => c.innerText)))"
    )

    def numbers(table, columns):
        return np.array([[float(row[at].replace("\N{MINUS SIGN}", "-")) for at in columns] for row in table])

    onset, death, baselines, _, example, _ = tables
    values = numbers(example[:-1], [1])[:, 0]
    totals = [(values - means) @ weights for means, weights in (numbers(each, [1, 2]).T for each in (onset, death))]
    years, *answer = map(float, re.findall(r"\d[\d.]*\d|\d", page.inner_text("#answer")))
    baselines, risks = numbers(baselines, [0, 1, 2]), np.zeros(2)
    for hazards in np.diff(baselines[baselines[:, 0] <= years, 1:], axis=0, prepend=0) * np.exp(totals):
        risks += (1 - risks.sum()) * (1 - np.exp(-hazards.sum())) * hazards / hazards.sum()
    assert risks == pytest.approx(answer, abs=2e-4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_calculator_refuses_marks_and_prints(cox, published, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((published / "calculator.html").as_uri())
    assert "Enter the person's values" in page.inner_text("#status")
    page.fill("[name=age]", "74,5")
    page.select_option("[name=diagnosis]", label="MCI")
    for typed, problem in {"31": "It must be 0 to 30", "NA": "Enter a number", "1,250": "Enter a number"}.items():
        page.fill("[name=mmse]", typed)
        assert problem in page.inner_text("[name=mmse] + p")
        assert "%" not in page.inner_text("tbody")
    page.fill("[name=mmse]", "3")
    assert "training data" in page.inner_text("[name=mmse] + p")
    page.fill("[name=mmse]", "27")
    person = pd.DataFrame({"participant": ["a"], "years": 0, "diagnosis": "MCI", "age": 74.5, "mmse": 27})
    risk, low, high = cox.predict(person, horizons=[3])[RISKS[:3]].iloc[0]
    shown = re.findall(r"[\d.]+", page.inner_text("#risk-2-0") + " " + page.inner_text("#interval-2-0"))
    assert list(map(float, shown)) == pytest.approx([100 * risk, 100 * low, 100 * high], abs=0.07)
    assert "Hippocampus" in page.inner_text("#estimated")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    printed = " ".join(sheets(page.pdf(format="A4")))
    assert all(text in printed for text in ("research only", "Synthetic", "74,5", f"{shown[0]}%"))
    assert len(requests) == 1


def test_the_calculator_works_in_firefox(published, firefox):
    firefox.goto((published / "calculator.html").as_uri())
    firefox.fill("[name=age]", "80")
    firefox.wait_for_function("document.getElementById('interval-0-1').innerText.includes('%')")
    assert not firefox.errors


def test_labels_stay_text(typed, tmp_path, page):
    markup = "</script><img src=x onerror=alert(1)>"
    changes = ("A Cox model from R", markup, "sex = {}", f'sex = {{ label = "{markup}" }}', '"never"', f'"{markup}"')
    forecog.publish(typed(SURVIVAL, *changes), tmp_path / "out")
    for name in ("coefficients.html", "calculator.html"):
        page.goto((tmp_path / "out" / name).as_uri())
        assert page.inner_text("h1") == markup
        assert not page.query_selector("img")
    page.fill("[name=age]", "80")
    assert markup in page.inner_text("#status")


def test_awkward_names_and_categories_come_back(synthetic, tmp_path):
    visits, people = synthetic.visits, pd.factorize(synthetic.visits["participant"])[0]
    table = visits[["participant", "years", "diagnosis", "age"]].assign(
        **{
            "3ms total": 3 * visits["mmse"],
            "lambda": people % 7,
            "lives": np.array(["on one's own", 'in a "home"', "a=b^c"])[people % 3],
        }
    )
    model = forecog.fit(table, model="cox")
    assert len(model.card.question.inputs) == 5
    assert_same_risks(model, forecog.load_model(forecog.publish(model, tmp_path)), table)


def test_what_is_published_is_small_and_names_nobody(synthetic, tmp_path):
    named = replace(synthetic, visits=synthetic.visits.assign(participant="patient-" + synthetic.visits["participant"]))
    forecog.publish(forecog.fit(named, model="cox", inputs=["age", "sex", "mmse", "diagnosis"], folds=2), tmp_path)
    for path in tmp_path.iterdir():
        assert "patient-" not in path.read_text(encoding="utf-8")
        assert "synthetic" in path.read_text(encoding="utf-8").lower()
        assert path.stat().st_size < 40_000
    assert "Cross-validated" in (tmp_path / "calculator.html").read_text(encoding="utf-8")


def test_publishing_overwrites_nothing_and_explains_other_models(cli, cox, synthetic, tmp_path):
    cox.save(tmp_path / "cox.forecog")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/calculator.html").write_text("mine")
    assert "--overwrite" in cli("publish", tmp_path / "cox.forecog", "-o", tmp_path / "out").err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["calculator.html"]
    assert cli("publish", tmp_path / "cox.forecog", "-o", tmp_path / "out", "--overwrite").code == 0
    assert cli("publish", tmp_path / "out/formula.toml", "-o", tmp_path / "out", "--overwrite").code == 2

    with pytest.raises(forecog.InputError, match=r"--model cox.*--models average cox"):
        forecog.publish(forecog.fit(synthetic, model="average"), tmp_path / "other")
