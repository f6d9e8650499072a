"""The ensemble on cohorts of awkward shapes, and on real ones."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from forecog import read_cohort
from forecog.errors import InputError
from forecog.learners.ensemble import Ensemble
from forecog.learners.ensemble.learner import MEMBERS
from forecog.learners.forecast import Forecast, interpolate
from forecog.model import Recipe, load_model
from forecog.stats import Censoring, auc, brier, harrell_c
from forecog.tasks import Landmarks, TaskSettings, build_examples
from forecog.workers import Workers
from tests.synthetic import crowd, simulation

HORIZONS = np.array([0.0, 1, 2, 4])
SMALL = Ensemble(trees=60, steps=60)


def examples_of(table, **settings):
    return build_examples(read_cohort(table), TaskSettings.parse(settings))


def same(first, second):
    return all(np.array_equal(array, second.arrays()[name], equal_nan=True) for name, array in first.arrays().items())


def out_of_fold(examples, horizons):
    fold = examples.assign_folds(5, seed=0)
    parts = [
        Ensemble().fit(examples.take(fold != k), 0).predict(examples.landmarks.take(fold == k), horizons)
        for k in range(5)
    ]
    return Forecast.concatenate(parts).take(np.argsort(np.argsort(fold, kind="stable")))


def first_visit_only(table, *names):
    return table.assign(**{name: table[name].where(table["years"] == 0) for name in names})


AWKWARD = {
    "twenty people": lambda: examples_of(crowd(20)),
    "one input": lambda: examples_of(crowd(), inputs=["memory"]),
    "only a constant input": lambda: examples_of(crowd().assign(flat=1.0), inputs=["flat"]),
    "no score": lambda: examples_of(crowd().drop(columns="mmse")),
    "no diagnosis": lambda: examples_of(crowd().drop(columns="diagnosis")),
    "baseline measures": lambda: examples_of(first_visit_only(crowd(), "age", "mmse", "memory")),
    "one later visit": lambda: examples_of(crowd().query("years in (0, 4)")),
    "a score that never moves": lambda: examples_of(crowd().assign(mmse=30)),
    "a score with no known range": lambda: examples_of(crowd(), forecast={"scores": ["memory"]}),
    "everyone converts at once": lambda: examples_of(crowd().assign(diagnosis=np.tile(["MCI"] + ["dementia"] * 4, 60))),
    "days of follow-up": lambda: examples_of(crowd().drop(columns="age").eval("years = years / 200")),
    "first impairment": lambda: examples_of(crowd(first="CN"), endpoint="impairment"),
}


@pytest.mark.parametrize("shape", AWKWARD)
@pytest.mark.filterwarnings("error")
def test_any_cohort_gets_every_forecast_that_it_asks_for(shape):
    examples = AWKWARD[shape]()
    question, forecast = examples.question, SMALL.fit(examples, 0).predict(examples.landmarks, HORIZONS)
    assert (forecast.risk is None) == (question.endpoint is None)
    assert list(forecast.scores) == list(forecast.lows) == [score.name for score in question.scores]
    assert tuple(forecast.stages) == question.stages
    assert all(np.isfinite(array).all() for name, array in forecast.arrays().items() if name != "median_years")


def test_with_nothing_to_go_on_risks_are_the_observed_shares_even_at_tied_times():
    table = crowd(400).assign(flat=1.0).query("years in (0, 2)")
    examples = examples_of(table, inputs=["flat"])
    risk = SMALL.fit(examples, 0).predict(examples.landmarks, np.array([2.0])).risk
    assert risk.mean() == pytest.approx(examples.event.mean(), abs=0.01)


@pytest.mark.parametrize("member", MEMBERS)
def test_each_member_forecasts_by_itself_and_survives_saving(member, tmp_path):
    model = Recipe("ensemble", {"members": [member], "trees": 60}).fit(examples_of(crowd(150)), 0)
    model.save(tmp_path / "model.forecog")
    unseen = examples_of(crowd(150, seed=1))
    forecast = load_model(tmp_path / "model.forecog").forecast(unseen.landmarks, HORIZONS)
    assert same(forecast, model.forecast(unseen.landmarks, HORIZONS))
    at_risk = unseen.at_risk
    assert harrell_c(unseen.time[at_risk], unseen.event[at_risk], forecast.risk[at_risk, 2]).value > 0.7


def test_the_history_of_a_score_that_is_no_input_is_never_read():
    examples = examples_of(crowd(), exclude=["mmse", "diagnosis"])
    predictor, landmarks = SMALL.fit(examples, 0), examples.landmarks
    forecast = predictor.predict(landmarks, HORIZONS)
    assert same(
        forecast,
        predictor.predict(Landmarks(landmarks.visits.drop(columns=["mmse", "diagnosis"]), landmarks.rows), HORIZONS),
    )
    assert np.corrcoef(forecast.scores["mmse"][:, 1], landmarks.known["memory"])[0, 1] > 0.6


def test_one_telling_column_is_found_among_hundreds_and_the_rest_fool_nobody():
    def cohort(seed):
        table = crowd(200, seed).drop(columns="mmse").query("years in (0, 4)").reset_index(drop=True)
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(table), 600))).add_prefix("texture_")
        return examples_of(pd.concat([table, noise], axis=1))

    predictor, unseen = SMALL.fit(cohort(0), 0), cohort(1)
    assert [name for name in predictor.history.columns.measures if name] == ["age", "sex", "memory"]
    risk, happened = predictor.predict(unseen.landmarks, HORIZONS).risk[:, -1], unseen.event == 1
    assert auc(happened, risk).value > auc(happened, -unseen.landmarks.known["memory"].to_numpy()).value - 0.04


def test_a_category_that_few_people_have_is_not_stored():
    table = crowd().assign(
        job=lambda rows: np.where(rows.index < 10, "astronaut", np.where(rows.index % 10 < 5, "a", "b"))
    )
    sources = SMALL.fit(examples_of(table), 0).history.columns.sources
    assert {source.level for source in sources if source.measure == "job"} == {"a", "b"}


def test_a_score_that_the_training_people_lack_is_named():
    examples = examples_of(crowd())
    examples.later.loc[examples.person[examples.later["landmark"]] > 2, "mmse"] = np.nan
    with pytest.raises(InputError, match=r'"mmse" is measured after a landmark in 3 of'):
        SMALL.fit(examples, 0)


def test_a_seed_repeats_exactly_on_any_number_of_threads():
    examples = build_examples(simulation(60).cohort, TaskSettings.parse({"forecast": {"scores": ["mmse"]}}))

    def fit(seed):
        return Recipe("ensemble", {"trees": 60, "steps": 20}).fit(examples, seed).to_bytes()

    with threadpool_limits(1):
        expected = fit(3)
    with threadpool_limits(2):
        before = threadpool_info()
        assert fit(3) == expected
        assert {seed: model == expected for seed, model in Workers(2).map(fit, [3, 4])} == {3: True, 4: False}
        assert threadpool_info() == before


def test_the_ensemble_needs_no_heavy_library():
    code = (
        "import sys, forecog.learners.ensemble; print(*sorted({'jax', 'numba', 'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_on_paquid_it_is_as_good_as_the_best_peers_and_its_intervals_hold(real_data):
    examples, horizons = examples_of(real_data / "cohorts" / "paquid.csv"), np.arange(21) / 2
    forecast, at_risk = out_of_fold(examples, horizons), examples.at_risk
    time, event, risk = examples.time[at_risk], examples.event[at_risk], forecast.risk[at_risk, 10]
    assert harrell_c(time, event * (time <= 5), risk).value > 0.84
    assert brier(Censoring(time, event).status(5), risk).value < 0.077

    later = examples.later.query("time <= 10").dropna(subset="mmse")
    where = later["landmark"], (2 * later["time"]).round().astype(int)
    inside = later["mmse"].between(forecast.lows["mmse"][where], forecast.highs["mmse"][where])
    free = at_risk[later["landmark"]]
    assert 0.85 < inside[~free].mean() < 0.95
    later, inside = later[free], inside[free]
    latest = examples.landmarks.known["mmse"].to_numpy()[later["landmark"]]
    for group in (pd.cut(later["time"], [0, 3, 6, 10]), pd.cut(latest, [0, 24, 27, 30])):
        assert inside.groupby(group).mean().between(0.88, 0.93).all()
    median = interpolate(horizons, forecast.scores["mmse"][later["landmark"]], later[["time"]].to_numpy())[:, 0]
    assert (median - later["mmse"]).abs().mean() < 2.0


def test_on_paquid_ten_year_risks_match_the_incidence_of_dementia_and_of_death(real_data):
    forecast = out_of_fold(examples_of(real_data / "cohorts" / "paquid_deaths.csv"), np.array([10.0]))
    assert (forecast.risk.mean(), forecast.competing_risk.mean()) == pytest.approx((0.148, 0.245), abs=0.01)
