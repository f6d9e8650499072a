"""However a table is written, a model gives the same forecasts or says why it cannot. It never gives others."""

import os
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore::forecog.errors.InputWarning")

TRIALS = int(os.environ.get("FORECOG_PROPERTY_TRIALS", "80"))
NAMES = {
    "age": ["Age (years)", "AGE", "age_at_exam", "Alter", "how old"],
    "sex": ["Gender", "is_male", "Geschlecht", "who"],
    "diagnosis": ["DX", "Clinical status", "group", "label"],
    "mmse": ["MMSE total", "Mini-Mental State Examination", "mmse_tot", "MMS", "v7"],
    "cdr_sb": ["CDR sum of boxes", "CDRSB", "SOB", "cdr_boxes", "Q12"],
    "hippocampus": ["Hippocampus volume", "Hippocampal vol", "HC", "hippo", "x3"],
    "grip": ["Grip", "grip strength", "HandGrip", "col_4"],
    "smoker": ["SMOKER", "smoking", "tobacco"],
}
CODES = {
    "sex": [{"F": "female", "M": "Male"}, {"F": 2, "M": 1}],
    "diagnosis": [{"CN": "normal", "MCI": "Mild cognitive impairment"}, {"CN": 1, "MCI": 2}],
    "smoker": [{"never": "Never", "former": "FORMER", "current": "Current"}, {"never": 0, "former": 1, "current": 2}],
}


def cohort(people, seed, years):
    rng = np.random.default_rng(seed)
    rate = rng.gamma(2, 0.25, people)
    facts = {"participant": [f"{at:04}" for at in range(people)], "sex": rng.choice(["F", "M"], people)}
    facts["smoker"] = rng.choice(["never", "former", "current"], people)
    age, start = rng.uniform(60, 85, people).round(1), rng.uniform(0, 1.4, people)

    def visit(year):
        severity = np.minimum(start + rate * year, 4) + rng.normal(0, 0.2, people)
        scores = {"mmse": np.clip(29 - 3 * severity, 0, 30).round(), "cdr_sb": np.clip(2 * severity, 0, 18).round()}
        scores |= {"hippocampus": (7.5 - severity / 2).round(2), "grip": rng.normal(32 - 4 * rate, 4).round(1)}
        stage = np.array(["CN", "MCI", "dementia"])[np.digitize(start + rate * year, [0.7, 2.5 + 9 * (len(years) < 3)])]
        return pd.DataFrame({**facts, "years": year, "age": age + year, "diagnosis": stage, **scores})

    return pd.concat(map(visit, years)).sort_values(["participant", "years"], ignore_index=True)


@pytest.fixture(scope="module")
def training():
    return cohort(150, 0, range(6))


@pytest.fixture(scope="module")
def model(training):
    return forecog.fit(training, model="cox")


@pytest.fixture(scope="module")
def people():
    return cohort(3, 1, [0, 1])


def risks(model, table):
    return model.predict(table, horizons=[3]).risk_dementia.tolist()


def rewritten(table, rng):
    """The same facts, with some columns recoded and renamed, in one of several shapes."""
    table, names = table.copy(), dict(NAMES)
    if rng.random() < 0.4:
        name = rng.choice(list(CODES))
        table[name] = table[name].map(rng.choice(CODES[name]))
        # Under an unrelated word, the last of its names, nothing would be left to know it by.
        names[name] = NAMES[name][:-1]
    if rng.random() < 0.15:
        table["hippocampus"] *= 1000
    table = table.rename(columns={name: rng.choice(names[name]) for name in rng.sample(list(NAMES), rng.randint(0, 2))})
    shape = rng.choice(["long", "months", "two tables", "wide"])
    if shape == "months":
        table = table.assign(months=12 * table.years).drop(columns="years")
    elif shape == "two tables":
        return [table[table.years == 0], table[table.years == 1].astype({"participant": int})]
    elif shape == "wide":
        forms = rng.choice(
            [("{}", "{}_m12"), ("{}_bl", "{}_y1"), ("{}_W1", "{}_W2"), ("BL {}", "12m {}"), ("{}_1", "{}_2")]
        )
        visits = (table[table.years == year].set_index("participant").drop(columns="years") for year in (0, 1))
        table = pd.concat([each.rename(columns=form.format) for each, form in zip(visits, forms, strict=True)], axis=1)
    return table.sample(frac=1, random_state=0)[rng.sample(list(table), table.shape[1])]


def test_renaming_recoding_or_reshaping_gives_the_same_forecasts_or_a_refusal(model, people):
    expected, read = risks(model, people), 0
    for seed in range(TRIALS):
        try:
            assert risks(model, rewritten(people, random.Random(seed))) == expected, seed
            read += 1
        except InputError:
            pass
    assert TRIALS / 5 < read < TRIALS * 4 / 5


@pytest.mark.parametrize(
    ("name", "column"), [(name, each[-1]) for name, each in NAMES.items() if name != "diagnosis"] + [("mmse", "MMSE_z")]
)
def test_a_likely_misnamed_input_is_refused_with_the_line_that_reads_it(name, column, model, people):
    table = people.rename(columns={name: column})
    with pytest.raises(InputError, match=rf'`(measures\.)?{name}(\.column)? = "{column}"`'):
        model.predict(table)
    columns = {name: column} if name == "diagnosis" else {"measures": {name: column}}
    assert risks(model, forecog.read_cohort(table, columns=columns)) == risks(model, people)


def test_many_values_can_tell_what_a_name_does_not(model, training):
    with pytest.raises(InputError, match='needs grip, and does not use the column "dynamometer"'):
        forecog.validate(model, training.rename(columns={"grip": "dynamometer"}))


def test_absent_inputs_and_unused_columns_are_always_named(model, people, cli, tmp_path):
    table = people.drop(columns="mmse").assign(height=170, faq=3, notes="fine")
    with pytest.warns(InputWarning) as caught:
        assert risks(model, table) == risks(model, people.assign(mmse=None))
    lacks, unused = (str(each.message) for each in caught[:2])
    assert (lacks[-5:], unused.split(": ")[1]) == ("mmse.", "faq, height, notes.")
    model.save(tmp_path / "m.forecog")
    table.to_csv(tmp_path / "t.csv", index=False)
    assert cli("predict", tmp_path / "m.forecog", tmp_path / "t.csv").err == f"Note: {lacks}\nNote: {unused}\n"
    with warnings.catch_warnings(action="error"):
        model.predict(people)


def test_a_missing_code_in_one_persons_row_is_refused(model, people):
    with pytest.raises(InputError, match=r"missing_codes = \[999\]"):
        model.predict(people.head(1).assign(grip=999))


def test_training_people_are_known_though_a_spreadsheet_dropped_their_zeros(model, training):
    with pytest.raises(InputError, match="were also trained on"):
        forecog.validate(model, training.astype({"participant": int}), training=training)


def test_training_runs_the_leakage_audit(training, cli, tmp_path):
    worst = training.groupby("participant").cdr_sb.transform("max")
    converts = training.diagnosis.eq("dementia").groupby(training.participant).transform("max")
    training.assign(peak=worst + 20 * converts).to_csv(tmp_path / "t.csv", index=False)
    finished = cli("train", tmp_path / "t.csv", "--model", "cox", "-o", tmp_path / "m.forecog")
    assert finished.err.count('"peak" predicts') == 1


def test_no_command_writes_over_its_input(model, people, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.forecog")
    (tmp_path / "run" / "tables").mkdir(parents=True)
    for name in ("t.csv", "map.toml", "run/tables/t.csv", "run/metrics.csv", "run/questions.csv", "run/study.toml"):
        people.to_csv(name, index=False)
    (tmp_path / "link.csv").symlink_to("t.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for command in (
        "train t.csv -o t.csv",
        "train run -o run/tables/t.csv",
        "predict m.forecog link.csv -o t.csv",
        "predict m.forecog t.csv -o m.forecog",
        "check t.csv --columns map.toml --tidy map.toml",
        "evaluate run/tables/t.csv -o run",
        "evaluate run/metrics.csv -o run",
        "evaluate t.csv --config run/study.toml -o run",
        "evaluate t.csv --forecasts mine=run/metrics.csv -o run",
        "export run/questions.csv -o run",
    ):
        finished = cli(*command.split(), "--overwrite")
        assert (finished.code, "would replace" in finished.err) == (2, True), command
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
