"""Nothing in an assessment is one person's."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecog.cohort.simulation import simulate_cohort
from forecog.evaluation import SMALLEST_GROUP, assess
from forecog.evaluation.description import characteristics
from forecog.evaluation.privacy import merge_bins, shown_together
from tests.evaluation.forecasts import FEW_INPUTS, examples_of, informed, with_columns, without_models

MARKED = ["years", "age", "ventricles", "faq"]


@pytest.fixture(scope="module", params=[40, 300])
def cohort(request):
    """Every ID, and every value of the marked columns, is one that no mean or grid would hit by chance."""
    cohort, rng = simulate_cohort(request.param, deaths=True).cohort, np.random.default_rng(0)
    visits = cohort.visits.assign(participant="person-" + cohort.visits["participant"])
    visits[MARKED] += rng.uniform(0.001, 0.002, (len(visits), len(MARKED)))
    visits["origin"] = visits["years"]
    visits["race"] = visits["race"].mask(visits["participant"].eq(visits["participant"][0]), "one of a kind")
    return with_columns(replace(cohort, visits=visits), record="record-" + visits["participant"])


@pytest.fixture(scope="module")
def held_out(cohort):
    examples = examples_of(cohort, "forecast", inputs=(*FEW_INPUTS, "record"), forecast={"scores": ["ventricles"]})
    return replace(without_models(examples), forecasts={"ensemble": [informed(examples)]}, follow_up=8.0)


@pytest.fixture(scope="module")
def assessment(held_out):
    return assess(held_out, seed=0, resamples=100)


def test_no_identifier_or_rare_text(assessment):
    everything = pickle.dumps(assessment)
    assert b"ensemble" in everything
    assert b"person-" not in everything
    assert b"one of a kind" not in everything


def test_no_persons_value_time_or_forecast(cohort, held_out, assessment):
    examples, forecast = held_out.examples, held_out.forecasts["ensemble"][0]
    risks = forecast.risk[(forecast.risk > 1e-3) & (forecast.risk < 0.999)]
    private = np.concatenate([cohort.visits[MARKED].to_numpy().ravel(), examples.time, examples.later["time"], risks])
    tables = assessment.tables().values()
    published = np.concatenate([table.select_dtypes("number").to_numpy(dtype=float).ravel() for table in tables])
    assert len(published) > 1000
    assert not np.intersect1d(private.round(12), published.round(12)).size


def test_every_count_is_zero_withheld_or_large_enough(assessment):
    for name, table in assessment.tables().items():
        if name in ("flow", "missingness"):
            continue
        counts = table.query("variable != 'people'") if name == "characteristics" else table
        counts = counts.query("group != 'not recorded'") if name == "subgroup_sizes" else counts
        counts = counts.filter(["people", "events", "count"])
        assert not ((counts > 0) & (counts < SMALLEST_GROUP)).any(axis=None), name
        if "people" in table:
            figures = table.filter(["mean", "sd", "share", "predicted", "observed", "coverage"])
            assert figures[table["people"].isna()].isna().all(axis=None), name


def test_the_flow_is_exact_and_adds_up(cohort, held_out, assessment):
    people = assessment.flow.groupby("step")["people"].agg(lambda counts: counts.sum(skipna=False))
    assert people.get("left out", 0) + people["included"] == cohort.visits["participant"].nunique()
    assert people["outcome"] == held_out.examples.people


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([50, 0, 10], [50, 0, 10]),
        ([900, 4, 0, 15], [900, -1, 0, -1]),
        ([1, 1, 40, 30], [-1, -1, 40, -1]),
        ([6, 5, 40], [-1, -1, 40]),
        ([3, 0], [-1, -1]),
        ([[3, 12, 50], [20, 30, 40], [90, 80, 70]], [[-1, -1, 50], [-1, -1, 40], [90, 80, 70]]),
    ],
)
def test_as_few_other_counts_are_withheld_as_will_do(counts, expected):
    assert np.nan_to_num(shown_together(counts), nan=-1).tolist() == expected


def test_no_withheld_count_follows_from_the_totals_of_any_table():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows, columns = rng.integers(2, 6, 2)
        counts = rng.choice([0, 1, 4, 9, 10, 30, 200], (rows, columns), p=[0.1, *[0.04] * 3, *[0.26] * 3])
        withheld = np.isnan(shown_together(counts))
        assert withheld[(counts > 0) & (counts < SMALLEST_GROUP)].all()
        for lines, hidden in ((counts, withheld), (counts.T, withheld.T)):
            assert (((lines * hidden).sum(axis=1) >= SMALLEST_GROUP) | hidden.all(axis=1) | ~hidden.any(axis=1)).all()
        totals = np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))])
        unknowns = totals[:, withheld.ravel()]
        assert (np.diag(np.linalg.pinv(unknowns) @ unknowns) < 0.99).all()


def test_no_line_of_an_assessments_tables_has_one_withheld_count(assessment):
    levels = assessment.characteristics.query("level != ''")
    by_group = levels[levels.groupby(["variable", "group"])["people"].transform("count") > 0]
    lines = [
        levels.groupby(["variable", "group"])["people"],
        by_group.groupby(["variable", "level"])["people"],
        assessment.confusion.groupby(["model", "target", "observed"])["count"],
        assessment.subgroups.groupby(["target", "variable"])["people"],
        assessment.groups_over_time.groupby("horizon")["people"],
        assessment.outcomes.groupby("group")["people"],
    ]
    withheld = pd.concat([(line.size() - line.count())[line.count() > 0] for line in lines], ignore_index=True)
    assert (withheld > 1).any()
    assert not (withheld == 1).any()


def test_a_withheld_subgroup_is_named_and_has_no_results(assessment):
    withheld = assessment.subgroups.query("withheld != '' and target == 'risk'")["subgroup"]
    assert len(withheld)
    assert not assessment.metrics.query("metric == 'c_index'")["subgroup"].isin(withheld).any()


def test_a_small_groups_mean_cannot_be_had_by_subtraction(held_out):
    first = held_out.examples.take(~pd.Series(held_out.examples.person).duplicated().to_numpy())
    lone = np.arange(len(first)) == 0
    some = ~lone & (np.arange(len(first)) < 13)
    table = characteristics(first, {"lone": lone, "some": some, "rest": ~(lone | some)})
    age = table.query("variable == 'age'").set_index("group")["mean"]
    assert age.isna().to_dict() == {"all": False, "lone": True, "some": True, "rest": False}
    assert age["all"] == pytest.approx(first.landmarks.known["age"].mean())


def test_bins_are_merged_by_people_rather_than_rows():
    person = np.concatenate([np.zeros(30, dtype=int), np.arange(1, 26)])
    bins = np.repeat([0, 1, 2, 3], [30, 9, 12, 4])
    assert [len(rows) for rows in merge_bins(bins, person)] == [39, 16]
    assert merge_bins(bins[:35], person[:35]) == []
