"""Recalibrating a model for another cohort, judged against a known truth."""

import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import Forecast, InputError, load_model, read_cohort
from forecog.model.score_correction import ScoreErrors
from forecog.tasks import TaskSettings, build_examples
from tests.evaluation.known_truth import Study
from tests.synthetic import crowd

pytestmark = pytest.mark.filterwarnings("ignore::forecog.errors.InputWarning")
STORED = Path(__file__).parents[1] / "stored" / "v1" / "models"
HORIZONS = np.array([1.0, 3.0, 5.0, 10.0])


@dataclass(frozen=True)
class Site(Study):
    gap: float = 2.0
    ratio: float = 1.0

    def hazards(self, age, male, marker):
        onset, death = super().hazards(age, male, marker)
        return self.ratio * onset, death


def risks_over_truth(model, site):
    """The mean forecast over the mean true risk at each horizon: of onset, and of death."""
    examples = build_examples(read_cohort(site.table(300, seed=9)), TaskSettings(where="years == 0"))
    forecast, truth = model.forecast(examples.landmarks, HORIZONS), site.true_forecast(examples).interpolated(HORIZONS)
    return forecast.risk.mean(axis=0) / truth.risk.mean(
        axis=0
    ), forecast.competing_risk.sum() / truth.competing_risk.sum()


@pytest.fixture(scope="module")
def model():
    return forecog.fit(Site().table(2000), model="cox")


def test_a_hazard_that_is_two_and_a_half_times_higher_is_learned_from_500_people(model, cli, tmp_path):
    site = Site(ratio=2.5)
    model.save(tmp_path / "old.forecog")
    table = site.table(500, seed=1)
    table.assign(participant="local-" + table["participant"].astype(str)).to_csv(tmp_path / "site.csv", index=False)
    finished = cli("update", tmp_path / "old.forecog", tmp_path / "site.csv", "-o", tmp_path / "new.forecog")
    updated = load_model(tmp_path / "new.forecog")

    assert (risks_over_truth(model, site)[0] < 0.6).all()
    onset, death = risks_over_truth(updated, site)
    np.testing.assert_allclose([*onset, death], 1, atol=0.15)
    brier = next(gain for gain in updated.card.updates[0].gains if gain.metric == "brier")
    assert brier.low < brier.after - brier.before < brier.high < 0
    assert "Trained on" in finished.out
    assert "hazard of dementia times 2." in finished.out
    assert b"local-" not in zipfile.ZipFile(io.BytesIO(updated.to_bytes())).read("model.json")


def test_an_updated_cox_is_a_formula_with_the_same_risks_and_wider_intervals(model):
    table = Site(ratio=2.5).table(300, seed=1)
    folded = forecog.update(model, table)
    update = folded.card.updates[0]
    assert update.correction.risks.folded_in
    apart = replace(update.correction, risks=replace(update.correction.risks, folded_in=False))
    mapped = replace(model, card=replace(model.card, updates=(replace(update, correction=apart),)))

    landmarks = build_examples(read_cohort(table), TaskSettings()).landmarks
    before, of_formula, of_map = (each.forecast(landmarks, HORIZONS) for each in (model, folded, mapped))
    np.testing.assert_allclose(of_formula.risk, of_map.risk, rtol=1e-6)
    np.testing.assert_allclose(of_formula.competing_risk, of_map.competing_risk, rtol=1e-6)
    np.testing.assert_allclose(of_formula.risk_error[:, :2], of_map.risk_error[:, :2], rtol=0.1)
    assert (of_formula.risk_error > before.risk_error).mean() > 0.95


def test_validate_foretells_what_update_does(model):
    table = Site(ratio=2.5).table(500, seed=1)
    foretold = forecog.validate(model, table).content.external.recalibration.set_index("horizon")
    after = forecog.validate(forecog.update(model, table), table)
    np.testing.assert_allclose(after.content.external.recalibration["expected"], foretold["expected_after"], rtol=0.03)
    assert after.findings[0].startswith("Verdict: usable.")


@pytest.mark.parametrize("name", ["cox", "ensemble"])
def test_a_model_of_paquid_is_usable_in_three_city_once_it_is_updated_there(real_data, name):
    model = forecog.fit(real_data / "cohorts/paquid_1000.csv", model=name, inputs=["age", "sex"])
    local = read_cohort(real_data / "cohorts/three_city.csv")
    assert forecog.validate(model, local).findings[0].startswith("Verdict: usable after")
    assert forecog.validate(forecog.update(model, local), local).findings[0].startswith("Verdict: usable.")


def test_people_like_its_own_change_almost_nothing(model):
    updated = [forecog.update(model, Site().table(500, seed)) for seed in range(1, 5)]
    moves = np.abs([risks_over_truth(each, Site())[0] for each in updated] / risks_over_truth(model, Site())[0] - 1)
    assert moves.mean() < 0.05
    assert any(each.card.updates[0].correction.risks.endpoint.changes_nothing for each in updated)


def test_a_cohort_that_records_no_deaths_leaves_their_hazard_alone(model):
    table = Site(ratio=2.5).table(200, seed=1).query("diagnosis != 'dead'")
    risks = forecog.update(model, table).card.updates[0].correction.risks
    assert risks.competing.changes_nothing
    assert np.exp(risks.endpoint.level) > 1.5


def test_a_model_of_format_1_becomes_one_of_onset_whose_parts_still_agree():
    local = forecog.simulate_cohort(80, seed=5)
    updated = forecog.update(STORED / "ensemble-ridge.forecog", local)
    table = updated.predict(local, horizons=[0.1, 2]).dropna(subset="risk_dementia")
    assert not updated.card.dating_caveat
    assert (table["risk_dementia"] > 0).mean() > 0.95
    np.testing.assert_allclose(table[["p_cn", "p_mci", "p_dementia", "risk_death"]].sum(axis=1), 1, atol=1e-3)
    alone = updated.predict(local, horizons=[2]).dropna(subset="risk_dementia")
    assert list(alone["risk_dementia"]) == list(table.query("horizon == 2")["risk_dementia"])


@pytest.mark.parametrize(("drift", "noise"), [(0, 1), (-2, 1), (0, 2)])
def test_a_score_and_its_interval_move_only_if_they_are_wrong(drift, noise):
    """The forecast is that nothing changes, give or take 1.645. The truth drifts each year, and has this much noise."""
    examples = build_examples(read_cohort(crowd(150)), TaskSettings.parse({"forecast": {"scores": "memory"}}))
    later, score, horizons = examples.later, examples.question.scores[0], np.arange(5.0)
    truth = 50 + drift * later["time"] + np.random.default_rng(0).normal(0, noise, len(later))
    examples = replace(examples, later=later.assign(memory=truth))
    level = np.full((len(examples), len(horizons)), 50.0)
    forecast = Forecast(
        horizons, scores={"memory": level}, lows={"memory": level - 1.645}, highs={"memory": level + 1.645}
    )

    correction = ScoreErrors.of(forecast, examples, score, follow_up=4).correction()
    corrected = correction.apply(forecast)
    assert correction.changes_nothing == ((drift, noise) == (0, 1))
    np.testing.assert_allclose(corrected.scores["memory"][0], 50 + drift * horizons, atol=0.2)
    np.testing.assert_allclose((corrected.highs["memory"] - corrected.lows["memory"]) / 2, 1.645 * noise, rtol=0.1)


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("logistic", crowd(), "gives only classes"),
        ("cox", crowd(10), "at least 20 eligible people"),
        ("cox", crowd().drop(columns="diagnosis").assign(mmse=np.nan), "at least 20 eligible people"),
        ("cox", pd.DataFrame({"participant": [1, 2], "height": [170, 180]}), "none of the model's inputs"),
    ],
)
def test_an_update_that_cannot_be_made_is_explained(name, table, message):
    with pytest.raises(InputError, match=message):
        forecog.update(STORED / f"{name}.forecog", table)
