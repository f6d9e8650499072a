"""A column of the user's own that was filled in afterwards stops a run until it is named. The people are synthetic."""

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError, read_cohort

pytestmark = pytest.mark.filterwarnings("ignore::forecog.InputWarning")


@pytest.fixture(scope="module")
def table():
    tidy = forecog.simulate_cohort(300, seed=4, deaths=True).cohort.to_tidy()
    return tidy[["participant", "years", "diagnosis", "age", "mmse"]]


def with_column(table, name):
    people = table.groupby("participant")
    noise = pd.Series(np.random.default_rng(0).normal(size=len(table))).groupby(table.participant).transform("first")
    columns = {
        "converted": table.diagnosis.eq("dementia").groupby(table.participant).transform("max") + noise / 20,
        "died": np.where(table.diagnosis.eq("dead").groupby(table.participant).transform("max"), "B", "A"),
        "last score": people.mmse.transform("last"),
        "coming change": people.mmse.shift(-1) - table.mmse,
        "gap to come": people.years.shift(-1) - table.years,
        "centred": table.mmse - people.mmse.transform("mean"),
        "class": pd.qcut(people.mmse.transform("last") - people.mmse.transform("first") + noise, 3, labels=False),
        "still in care": ~table.diagnosis.eq("dead").groupby(table.participant).transform("max") & (noise > -0.3),
        "last row": people.cumcount(ascending=False).eq(0) * 1,
        "nothing": noise,
        "strong marker": 1.2 * table.diagnosis.eq("dementia").groupby(table.participant).transform("max") + noise,
        "first score": people.mmse.transform("first") / 3,
    }
    return table.assign(extra=columns[name])


@pytest.mark.parametrize(
    "holds",
    [
        "converted",
        "died",
        "last score",
        "coming change",
        "gap to come",
        "centred",
        "class",
        "still in care",
        "last row",
    ],
)
def test_hindsight_stops_every_command_that_fits(holds, table, tmp_path):
    cohort = read_cohort(with_column(table, holds))
    runs = [forecog.fit, forecog.cross_validate, lambda cohort: forecog.export_folds(cohort, tmp_path)]
    for run in [*runs, lambda cohort: forecog.reproduce("span-aed", cohort)] if holds == "converted" else runs[:1]:
        with pytest.raises(InputError, match=r'"extra".*--exclude extra.*columns.extra.role = "input"'):
            run(cohort)


def test_naming_a_column_or_leaving_it_out_lets_the_run_go_on(table):
    leaky = with_column(table, "died")
    named = read_cohort(leaky, columns={"columns": {"extra": "input"}})
    assert "extra" in forecog.fit(named, model="cox").card.question.input_names
    assert "extra" in forecog.fit(leaky, model="cox", inputs=["age", "extra"]).card.question.input_names
    assert "extra" not in forecog.fit(leaky, model="cox", exclude=["extra"]).card.question.input_names


@pytest.mark.parametrize("holds", ["nothing", "first score", "strong marker"])
def test_an_honest_fixed_column_is_an_input(holds, table):
    assert "extra" in forecog.fit(with_column(table, holds), model="cox").card.question.input_names
