import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.errors import InputError
from forecog.evaluation.hazard_ratios import hazard_ratios
from forecog.report.prose import phrase
from forecog.stats import likelihood_ratio_p
from forecog.study import Evaluation, settings
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.known_truth import MARKER_EFFECT, Study

ORACLES = Path(__file__).parents[1] / "oracles"
QUICK = {"models": ["cox"], "folds": 3, "settings": {"resamples": 200}}


@pytest.fixture(scope="module")
def table():
    """A third of the people never had the marker measured."""
    table = Study(gap=2).table(750).dropna(subset="diagnosis")
    return table.assign(marker=table["marker"].mask(table["participant"] % 3 == 0))


@pytest.fixture(scope="module")
def real(table):
    return forecog.cross_validate(table, added_value=["marker"], horizons=[4, 7], **QUICK)


def read(results, name):
    return pd.read_csv(io.BytesIO(results.report[f"tables/{name}.csv"]))


def test_a_real_marker_is_found_among_the_people_who_have_it(real):
    assert "marker adds value to cox's forecast of risk of dementia: Harrell's C is" in " ".join(real.findings)
    assert not any(int(name) % 3 == 0 for name in real.held_out.examples.landmarks.participants)
    assert real.content.assessment.flow.set_index("label").loc["no marker", "people"] > 200


def test_differences_are_with_minus_without_and_headlines_come_first(real):
    differences = read(real, "added-value")
    assert list(differences)[:5] == ["model", "metric", "difference", "low", "high"]
    headline = differences.drop_duplicates("metric").set_index("metric")
    assert list(headline.index) == ["c_index", "time_auc", "brier", "net_benefit"]
    assert headline["horizon"].isna().all()
    assert headline.loc["c_index", "low"] > 0 > headline.loc["brier", "difference"]
    np.testing.assert_allclose(differences["difference"], differences["with"] - differences["without"], atol=1e-5)
    own = real.content.assessment.headline.query("model == 'cox' and metric == 'c_index'")["value"].item()
    assert headline.loc["c_index", "with"] == pytest.approx(own, abs=1e-5)


def test_results_are_given_at_the_horizons_asked_for(real):
    assert set(real.metrics["horizon"].dropna()) == set(read(real, "added-value")["horizon"].dropna()) == {4, 7}


def test_a_marker_can_be_one_of_the_scores_that_are_forecast():
    cohort = forecog.simulate_cohort(120).cohort
    study = settings.Study.of(added_value=["mmse"], models=["cox"])
    evaluation = Evaluation(cohort, study)
    without = evaluation.markers.without(evaluation.comparison).examples
    assert "mmse" not in [*without.later, *without.question.measures]
    assert np.isfinite(without.later_weights).all()


def test_a_marker_that_only_follows_age_adds_nothing(table):
    added = forecog.cross_validate(table, added_value=["noise"], **QUICK).content.added_value
    assert added.verdict == "not shown"
    assert phrase("verdicts.of_marker", added).startswith("noise is not shown to improve cox's forecast")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"added_value": ["markr"]}, 'Did you mean "marker"'),
        ({"added_value": ["marker"], "exclude": ["marker"]}, "named by both --added-value and --exclude"),
        ({"added_value": ["marker"], "inputs": ["marker"]}, "leaves nothing to add them to"),
        ({"added_value": ["rare"]}, "eligible people have rare, and at least 20 must"),
        ({"added_value": ["marker"], "where": "age < 69"}, "of the people with marker reach the endpoint"),
        ({"horizons": [0]}, "horizons"),
    ],
)
def test_what_cannot_be_tested_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        forecog.cross_validate(table.assign(rare=table["noise"].where(table["participant"] < 15)), **options, **QUICK)


def ratios_of(table, marker):
    examples = build_examples(forecog.read_cohort(table), TaskSettings())
    return hazard_ratios(examples, [examples.question.measures[marker]])


@pytest.mark.parametrize("marker", ["marker", "noise"])
def test_with_exact_times_hazard_ratios_are_those_of_rs_cox_model(marker):
    people = pd.read_csv(ORACLES / "hazard_ratios.csv").rename_axis("participant").reset_index()
    first = people.drop(columns="outcome").assign(years=0, diagnosis="nondemented")
    last = people[["participant", "years"]].assign(diagnosis=people["outcome"])
    found, frozen = (
        ratios_of(pd.concat([first, last]), marker),
        json.loads((ORACLES / "hazard_ratios.json").read_text()),
    )
    for column in ("hazard_ratio", "low", "high"):
        assert found.table[column].item() == pytest.approx(frozen[marker][column], rel=0.01)
    assert np.log(found.p_value) == pytest.approx(np.log(likelihood_ratio_p(frozen[marker]["gain"], 1)), rel=0.05)


def test_with_rare_visits_the_hazard_ratio_covers_the_truth(real):
    row = read(real, "hazard-ratios").iloc[0]
    assert list(row.index[:4]) == ["measure", "hazard_ratio", "low", "high"]
    assert 1 < row["low"] < np.exp(MARKER_EFFECT) < row["high"]
    assert row["proportional_p"] > 0.05


def test_a_ratio_that_fades_is_not_proportional_and_a_category_has_a_row_a_level():
    table = Study(gap=1, bent=True).table(3000)
    assert ratios_of(table, "marker").not_proportional == ["marker"]
    assert ratios_of(table, "marker").table["proportional_p"].item() < 0.01
    by_sex = ratios_of(table, "sex")
    contrast = by_sex.table["measure"].item().removeprefix("sex: ")
    assert contrast in ("M against F", "F against M")
    assert f"for {contrast} (" in phrase("verdicts.hazard_ratio", by_sex)


def test_a_run_written_a_few_people_at_a_time_holds_every_prediction(real, tmp_path, monkeypatch):
    monkeypatch.setattr("forecog.study.private._LANDMARKS_A_LOT", 200)
    forecog.write_report(real, tmp_path)
    order = ["model", "participant", "years", "horizon"]
    written = pd.read_csv(tmp_path / "private" / "predictions.csv", dtype={"participant": str}).sort_values(order)
    expected = real.predictions.sort_values(order)
    np.testing.assert_allclose(written["risk_dementia"], expected["risk_dementia"], atol=1e-4)
    assert len({file.stat().st_mode for file in (tmp_path / "private" / "held_out").iterdir()}) == 1


def test_an_assay_that_differs_by_site_has_no_ratio_of_its_own():
    table = Study(gap=2).table(1500).dropna(subset="marker")
    sicker_site = table["marker"] > 0
    assay = np.random.default_rng(0).normal(size=1500)[table["participant"]] + 2 * sicker_site
    table = table.drop(columns=["marker", "noise"]).assign(assay=assay)
    assert ratios_of(table, "assay").table["low"].item() > 1.1

    table["site"] = np.where(sicker_site, "north", "south")
    added = forecog.cross_validate(table, added_value=["assay"], **QUICK).content.added_value
    assert added.hazard_ratios.table["low"].item() < 1 < added.hazard_ratios.table["high"].item()
    assert added.verdict == "not shown"
    assert "allowing for site" in phrase("verdicts.of_marker", added)


def test_a_marker_takes_no_credit_from_inputs_that_are_shrunk():
    table, rng = Study(gap=2).table(1000), np.random.default_rng(0)
    useless = {f"lab{number}": rng.normal(size=1000)[table["participant"]] for number in range(90)}
    echo = table["marker"] + 0.5 * rng.normal(size=1000)[table["participant"]]
    few, many = (ratios_of(table.assign(echo=echo, **labs), "echo").table["per_sd"].item() for labs in ({}, useless))
    assert many == pytest.approx(few, rel=0.15)


def test_a_concentration_has_its_ratio_for_each_doubling():
    table = Study(gap=2).table(3000)
    found = ratios_of(table.assign(plasma_ptau217=0.2 * 2 ** table.pop("marker")), "plasma_ptau217")
    assert found.table["scale"].item() == "log2"
    assert found.table["low"].item() < np.exp(MARKER_EFFECT) < found.table["high"].item()
    assert "on the log scale" in phrase("verdicts.hazard_ratio", found)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_verdict_on_a_borderline_marker_does_not_depend_on_the_seed(real_data, seed):
    results = forecog.cross_validate(real_data / "cohorts/paquid.csv", added_value=["ist"], seed=seed, **QUICK)
    assert results.content.added_value.verdict == "associated"
    assert "borderline" in phrase("verdicts.of_marker", results.content.added_value)
