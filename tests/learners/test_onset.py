"""Risks are those of the disease, whenever a study holds its visits. All cohorts but PAQUID are synthetic."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.learners.onset import with_imputed_onsets
from forecog.model import Recipe
from forecog.stats import Hazards, Likelihood, Observed, aalen_johansen
from forecog.tasks import TaskSettings, build_examples, latest_landmarks, task_support
from tests.illness import STUDIES, Study, bent, draw_people, proportional, true_risks
from tests.synthetic import QUICK, among_crowd, crowd, history, simulation

ORACLES = Path(__file__).parents[1] / "oracles"
HORIZONS = np.array([1.0, 2, 3, 5, 10])
NEW = draw_people(1000, seed=99)


@cache
def watched(study, law=proportional):
    return forecog.read_cohort(STUDIES[study].watch(draw_people(5000, seed=1), seed=1, law=law))


def risks(model, cohort, people=NEW, **settings):
    examples = build_examples(cohort, TaskSettings(**settings))
    landmarks = latest_landmarks(forecog.read_cohort(people), examples.question)
    forecast = Recipe(model).fit(examples, 0).forecast(landmarks, HORIZONS)
    order = pd.Index(landmarks.participants).get_indexer(people["participant"])
    return forecast.risk[order], forecast.competing_risk[order]


def assert_likelihood_is_msms(path, name):
    frozen = json.loads((ORACLES / "illness_death.json").read_text())[name]
    visits = pd.read_csv(path)
    people = visits.groupby("participant")
    years = {
        name: visits["years"].where(visits["diagnosis"].eq(name)).groupby(visits["participant"])
        for name in ("nondemented", "dementia")
    }
    found_at, died = years["dementia"].min().fillna(np.inf), people["diagnosis"].last().eq("dead")
    observed = Observed(
        *(each.to_numpy() for each in (years["nondemented"].max(), found_at, people["years"].max(), died))
    )
    older = (people["age"].first().to_numpy()[:, None] - 75) / 10
    terms = np.transpose(frozen["terms"])
    hazards = Hazards(*(np.exp(level + effect * older + [0, *periods]) for level, effect, *periods in terms))
    expected = Likelihood(observed, np.array([0, 3.005, 6.005, 30])).expect(hazards)
    assert expected.log_likelihood.sum() == pytest.approx(frozen["log_likelihood"], abs=1e-3)


def test_the_likelihood_is_that_of_msm():
    assert_likelihood_is_msms(ORACLES / "illness_death.csv", "synthetic")


def test_the_likelihood_of_paquid_is_that_of_msm(real_data):
    assert_likelihood_is_msms(real_data / "cohorts/paquid_1000.csv", "paquid_1000")


@pytest.mark.parametrize(
    ("model", "study", "law"),
    [
        *(("cox", study, proportional) for study in STUDIES),
        ("ensemble", "three-yearly", bent),
        ("ensemble", "registry", bent),
    ],
)
def test_risks_are_true_whatever_the_calendar(model, study, law):
    for found, truth in zip(risks(model, watched(study, law)), true_risks(NEW, HORIZONS, law), strict=True):
        np.testing.assert_allclose(found.mean(axis=0) / truth.mean(axis=0), 1, atol=0.1)
        assert np.abs(found - truth).mean() < 0.014


def test_dating_onset_at_the_visit_is_a_setting_and_the_card_owns_up_to_it():
    onset, _ = risks("cox", watched("three-yearly"), onset="visit")
    assert onset[:, 1].mean() < 0.002
    assert "diagnosis dates" in str(forecog.fit(crowd(), model="cox", settings={"onset": "visit"}).card)
    assert "diagnosis dates" not in str(forecog.fit(crowd(), model="cox").card)


def test_imputed_onsets_lie_between_their_visits_and_give_the_true_incidence():
    examples = build_examples(watched("registry"), TaskSettings(task="conversion"))
    inputs = examples.landmarks.known[["age", "marker"]]
    imputed, seen = (
        with_imputed_onsets(examples, ((inputs - inputs.mean()) / inputs.std()).to_numpy(), 0),
        examples.observed,
    )
    assert ((seen.free_until <= imputed.time) & (imputed.time <= np.minimum(seen.found_at, seen.alive_until))).all()
    truth = true_risks(draw_people(5000, seed=1), HORIZONS)[0].mean(axis=0)
    np.testing.assert_allclose(aalen_johansen(imputed.time, imputed.event, HORIZONS), truth, rtol=0.12)


def test_a_table_that_keeps_only_the_visits_around_onset_gives_the_same_risks():
    visits = watched("yearly").to_tidy()
    free = visits[visits["diagnosis"].eq("nondemented")]
    between = free["participant"].duplicated() & free["participant"].duplicated(keep="last")
    thinned = forecog.read_cohort(visits.drop(free.index[between]))
    np.testing.assert_allclose(
        risks("cox", thinned)[0].mean(axis=0), true_risks(NEW, HORIZONS)[0].mean(axis=0), rtol=0.1
    )


def test_check_says_whether_times_are_exact():
    visits = crowd(200)
    ended = visits["diagnosis"].eq("dementia") | ~visits["participant"].duplicated(keep="last")
    entry_and_outcome = pd.concat([visits.drop_duplicates("participant"), visits[ended].drop_duplicates("participant")])
    assert "interval-censored" in task_support(forecog.read_cohort(visits))["forecast"]
    assert "at exact times" in task_support(forecog.read_cohort(entry_and_outcome))["forecast"]
    assert (
        build_examples(
            forecog.read_cohort(visits), TaskSettings(task="conversion", protocol="as-published")
        ).observation
        == "visit"
    )


def test_findings_that_no_visit_could_confirm_count_as_often_as_the_others_held():
    courses = {
        "held": ("MCI", "dementia", "dementia"),
        "reverted": ("MCI", "dementia", "MCI"),
        "last": ("MCI", "MCI", "dementia"),
    }
    counts = {"held": 30, "reverted": 10, "last": 40}
    people = [
        history(f"{kind}{n}", *courses[kind], age=70.0 + n % 9 + np.arange(3))
        for kind in counts
        for n in range(counts[kind])
    ]
    examples = build_examples(forecog.read_cohort(pd.concat(people)), TaskSettings(task="conversion", confirmed=True))
    kinds = pd.Series(examples.landmarks.participants).str.rstrip("0123456789")
    assert pd.Series(examples.observed.found).groupby(kinds).sum().to_dict() == {"held": 30, "reverted": 0, "last": 30}


@cache
def default_model():
    return forecog.fit(simulation(500).cohort, settings={"forecast.scores": "mmse"})


def forecast_of(model, *rows, horizons=(3,)):
    return model.predict(pd.DataFrame(rows).assign(participant="a"), horizons=horizons)


WOMAN = {"years": 0, "age": 74, "sex": "F", "mmse": 27}


def test_word_that_someone_is_alive_moves_no_forecast():
    visit = WOMAN | {"diagnosis": "MCI"}
    pd.testing.assert_frame_equal(
        forecast_of(default_model(), visit, {"years": 4}), forecast_of(default_model(), visit)
    )


@pytest.mark.parametrize("model", ["ensemble", "cox"])
def test_an_unknown_diagnosis_gives_a_risk_between_those_of_cn_and_mci(model):
    fitted = default_model() if model == "ensemble" else forecog.fit(simulation(500).cohort, model=model)

    def risk(**facts):
        return forecast_of(fitted, WOMAN | facts)["risk_dementia"].item()

    assert risk(diagnosis="CN") < risk() < risk(diagnosis="MCI")
    assert risk(diagnosis="CN", mmse=18) < risk(mmse=18) <= risk(diagnosis="MCI", mmse=18)


def test_figures_beyond_the_training_follow_up_are_blank():
    near, far = (
        row for _, row in forecast_of(default_model(), WOMAN | {"diagnosis": "MCI"}, horizons=[3, 40]).iterrows()
    )
    figures = ["risk_dementia", "p_cn", "p_mci", "mmse", "mmse_low", "mmse_high"]
    assert near[figures].notna().all()
    assert far[figures].isna().all()
    assert "beyond the training follow-up" in far["warnings"]


@pytest.mark.parametrize(("task", "expected"), [("conversion", [np.nan] * 2), ("trajectory", [0, 0, 0, 1])])
def test_someone_with_dementia_is_put_in_no_other_class(task, expected):
    model = forecog.fit(simulation(500).cohort, model="logistic", task=task, settings=QUICK)
    classes = forecast_of(model, WOMAN | {"diagnosis": "dementia", "mmse": 18}, horizons=[1]).filter(like="class_")
    np.testing.assert_array_equal(classes.iloc[0], expected)


def test_people_who_are_only_known_to_be_alive_count_beside_the_dead():
    rows = {"dead": ("MCI", "dead"), "alive": ("MCI", None)}
    people = [
        history(f"{kind}{n}", *course, years=[0, 3.5], mmse=[25, None])
        for kind, course in rows.items()
        for n in range(20)
    ]
    examples = build_examples(among_crowd(*people), TaskSettings())
    alive = pd.Series(examples.landmarks.participants).str.startswith("alive").to_numpy()
    assert examples.observed.alive_until[alive].tolist() == [3.5] * 20
    assert not examples.observed.free_until[alive].any()


@pytest.mark.parametrize("model", ["ensemble", "cox"])
def test_paquids_ten_year_risks_agree_with_other_illness_death_models(real_data, model):
    table = pd.read_csv(real_data / "cohorts/paquid_1000.csv")
    onset, death = risks(model, forecog.read_cohort(table), table.drop_duplicates("participant"))
    assert 0.19 < onset[:, -1].mean() < 0.25
    assert 0.27 < death[:, -1].mean() < 0.33


def test_a_model_of_the_diagnosis_alone_mixes_by_its_shares():
    model = forecog.fit(simulation(500).cohort, inputs=["diagnosis", "sex"], settings=QUICK)
    cn, unknown, mci = (
        forecast_of(model, WOMAN | {"diagnosis": name})["risk_dementia"].item() for name in ("CN", None, "MCI")
    )
    assert unknown == pytest.approx(model.diagnosis_prior.shares @ [cn, mci], abs=2e-4)


def test_explanations_match_forecasts_from_tables_that_were_really_changed():
    model, people = default_model(), simulation(500).cohort
    people = replace(people, visits=people.visits.head(150))
    explained = model.prognosis(people).explanation(3).query("measure == 'faq'").set_index("participant")
    faq = people.visits["faq"]
    changed = replace(people, visits=people.visits.assign(faq=faq.mask(faq.notna(), explained["typical"].iloc[0])))
    actual, typical = (
        model.predict(each, horizons=[3]).set_index("participant")["risk_dementia"] for each in (people, changed)
    )
    assert explained["effect"].abs().max() > 0.01
    np.testing.assert_allclose(explained["effect"], (actual - typical)[explained.index], atol=3e-4)


def test_few_inputs_give_truer_risks_than_filling_in_the_gaps_would():
    model, unseen = default_model(), forecog.simulate_cohort(3000, seed=5)
    first = unseen.cohort.visits.drop_duplicates("participant").query("diagnosis != 'dementia'")
    table = first[["participant", "years", "age", "sex", "diagnosis", "mmse"]]
    truth = unseen.true_risk(1).set_index("participant").loc[first["participant"], "risk_dementia"].to_numpy()
    uncorrected = replace(model, predictor=replace(model.predictor, few_inputs=None))
    gaps = [
        abs(each.predict(table, horizons=[1])["risk_dementia"].mean() - truth.mean()) for each in (model, uncorrected)
    ]
    assert gaps[0] < min(0.02, gaps[1])


def assert_about_true(table, tolerance=0.1, horizons=slice(None)):
    for found, truth in zip(risks("cox", forecog.read_cohort(table)), true_risks(NEW, HORIZONS), strict=True):
        np.testing.assert_allclose(found.mean(axis=0)[horizons], truth.mean(axis=0)[horizons], rtol=tolerance)


def test_visits_that_did_not_look_for_dementia_are_no_landmarks_for_its_risk():
    table = watched("yearly").to_tidy()
    unexamined = table["diagnosis"].ne("dead") & table.groupby("participant").cumcount().mod(3).ne(0)
    assert_about_true(
        table.assign(diagnosis=table["diagnosis"].mask(unexamined), mmse=table["age"] * 0 + 25 + table.index % 3)
    )


def test_deaths_after_a_diagnosis_count_only_if_its_survivors_are_followed_too():
    table = watched("yearly").to_tidy()
    again = table["diagnosis"].eq("dementia") & table.duplicated(["participant", "diagnosis"])
    assert_about_true(table[~again])


def test_a_study_of_two_waves_has_risks_before_the_second():
    table = watched("three-yearly").to_tidy().query("years < 3.2")
    assert_about_true(table, 0.2, horizons=slice(1, 3))


def test_with_exact_times_the_living_are_followed_until_the_last_word_of_them():
    table = watched("registry").to_tidy()
    ended = table["diagnosis"].ne("nondemented")
    table = pd.concat([table.drop_duplicates("participant"), table[ended].drop_duplicates("participant")])
    examples = build_examples(forecog.read_cohort(table), TaskSettings())
    assert (examples.observation, examples.people) == ("exact", 5000)


def test_deaths_long_after_the_last_visit_support_no_longer_horizon():
    table = watched("registry").to_tidy()
    model = forecog.fit(table[(table["years"] < 4.5) | table["age"].isna()], model="cox")
    assert model.predict(NEW.head(1), horizons=[4, 8])["risk_dementia"].isna().tolist() == [False, True]


def test_a_death_counts_only_if_the_next_visit_was_due_before_the_records_stop():
    table = Study(3, dropout=1e-6).watch(draw_people(5000, seed=1), seed=1)
    entry = table["participant"].str.extract(r"p(\d+)")[0].astype(int) % 97 / 97 * 7
    table["date"] = pd.Timestamp("2000-01-01") + pd.to_timedelta(((entry + table["years"]) * 365.25).round(), unit="D")
    assert_about_true(table[entry + table["years"] < 9.1].drop(columns="years"), horizons=slice(4))
