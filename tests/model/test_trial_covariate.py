"""`predict --from first`: a prognostic score that is safe to adjust a trial for."""

import io

import numpy as np
import pandas as pd
import pytest

import forecog
from tests.synthetic import QUICK, crowd, history


@pytest.fixture(scope="module")
def model():
    return forecog.fit(crowd(150), settings=QUICK)


def test_nothing_after_the_first_visit_is_used(model, cli, tmp_path):
    died = history("died", "MCI", "dead", age=[80, None], sex="F", mmse=[25, None], memory=[45, None])
    finished = pd.concat([crowd(20, seed=1), died], ignore_index=True)
    model.save(tmp_path / "model.forecog")
    finished.to_csv(tmp_path / "trial.csv", index=False)

    done = cli("predict", tmp_path / "model.forecog", tmp_path / "trial.csv", "--from", "first", "--horizons", 1.5)
    table = pd.read_csv(io.StringIO(done.out))
    at_randomisation = model.predict(finished.query("years == 0"), horizons=[1.5], start="first")
    numbers = ["risk_dementia", "mmse", "mmse_low", "mmse_high", "from_years"]
    assert table[numbers].notna().all(axis=None)
    pd.testing.assert_frame_equal(table[numbers], at_randomisation[numbers], check_dtype=False)
    assert set(table["from_years"]) == {0}


def test_the_score_is_an_unrounded_mean_that_explains_more_than_the_rounded_median(model):
    people = crowd(400, seed=2)
    first, outcome = people.query("years == 0"), people.query("years == 2")["mmse"].to_numpy()
    expected, median = (model.predict(first, horizons=[2], start=start)["mmse"] for start in ("first", "latest"))
    assert (median % 1 == 0).all()
    assert (expected % 1 != 0).mean() > 0.95
    assert expected.mean() == pytest.approx(outcome.mean(), abs=0.2)
    assert np.var(outcome - expected) < np.var(outcome - median)


def test_every_row_says_which_visit_it_starts_from(model):
    visits = history("a", "MCI", "MCI", age=[70, 71], sex="F", mmse=27, memory=50).drop(columns="years")
    visits["date"] = ["2020-03-01", "2021-09-01"]
    latest, first = (model.predict(visits, horizons=[1, 2], start=start) for start in ("latest", "first"))
    assert list(latest["from_date"]) == ["2021-09-01"] * 2
    assert list(latest["from_years"]) == pytest.approx([1.5, 1.5], abs=0.01)
    assert list(first["from_date"]) == ["2020-03-01"] * 2
    with pytest.raises(forecog.InputError, match='Choose "latest" or "first"'):
        model.predict(visits, start="baseline")


@pytest.mark.parametrize("first_day", [0, 1])
def test_screening_fills_the_gaps_of_baseline_and_is_no_part_of_the_history(model, first_day):
    rows = [
        ("screened", -28, 29, 45),
        ("screened", first_day, 24, None),
        ("screened", 14, 15, 20),
        ("plain", 0, 24, 45),
    ]
    trial = pd.DataFrame(rows, columns=["participant", "days", "mmse", "memory"]).assign(diagnosis="MCI", sex="F")
    found = model.predict(trial.assign(age=74 + trial["days"] / 365.25), horizons=[1.5], start="first")
    screened, plain = (found.set_index("participant").loc[name] for name in ("screened", "plain"))
    assert list(screened[["risk_dementia", "mmse"]]) == pytest.approx(list(plain[["risk_dementia", "mmse"]]), abs=2e-3)
    assert screened["from_years"] == pytest.approx(first_day / 365.25, abs=1e-4)


def test_a_column_says_whether_scores_are_medians_or_means(model):
    people, plain = crowd(20, seed=1), forecog.fit(crowd(), model="carry-forward")
    assert set(model.predict(people)["score_statistic"]) == {"median"}
    assert set(model.predict(people, start="first")["score_statistic"]) == {"mean"}
    assert set(plain.predict(people, start="first")["score_statistic"]) == {"point forecast"}


def test_a_visit_labelled_baseline_is_the_start_even_after_a_dated_screening(model):
    visits = history("a", "MCI", "MCI", "MCI", age=74, sex="F", mmse=[29, 24, 20], memory=45).drop(columns="years")
    visits = visits.assign(visit=["screening", "baseline", "m06"], date=["2024-01-01", "2024-02-01", "2024-08-01"])
    found = model.predict(visits, horizons=[1.5], start="first")
    assert (found["from_date"].item(), found["from_years"].item()) == ("2024-02-01", 0)
