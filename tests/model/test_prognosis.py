from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import InputError
from forecog.model import model as model_module
from forecog.model import tadpole_submission
from tests.synthetic import QUICK, crowd, history, simulation

ORDINARY = {"age": 72, "sex": "F", "mmse": 27, "memory": 50}


def predict(model, *people, **options):
    table = pd.concat(people, ignore_index=True)
    return model.predict(table, **{"horizons": [3], **options}).set_index("participant")


def test_a_row_for_each_person_and_horizon(cox_model):
    table = cox_model.predict(crowd(4, seed=1).query("years == 0"))
    assert list(table.columns[:3]) == ["participant", "horizon", "risk_dementia"]
    assert list(table["horizon"]) == [1, 3] * 4
    assert table.columns[-1] == "warnings"


def test_the_forecast_starts_from_the_latest_values(cox_model):
    twice = history("twice", "MCI", "MCI", age=[71, 72], sex="F", mmse=[30, 27], memory=[50, None])
    table = predict(cox_model, twice, history("steady", "MCI", "MCI", **ORDINARY))
    assert table.loc["twice", "risk_dementia"] == table.loc["steady", "risk_dementia"]


def test_those_who_cannot_be_forecast_get_the_reason_and_the_others_go_through(cox_model):
    table = predict(
        cox_model,
        history("fine", "MCI", **ORDINARY),
        pd.DataFrame({"participant": ["only_id"]}),
        history("died", "MCI", "dead", mmse=[25, None]),
        history("ill", "dementia", **ORDINARY),
    )
    assert list(table.index[table["risk_dementia"].notna()]) == ["fine"]
    assert table.loc["fine", "warnings"] == ""
    assert table.loc["only_id", "warnings"] == "no forecast: none of the inputs is given"
    assert table.loc["died", "warnings"] == "no forecast: this person has died"
    assert "already has dementia" in table.loc["ill", "warnings"]


def test_a_table_in_which_nobody_can_be_forecast_still_gives_the_reasons(cox_model):
    table = predict(cox_model, history("died", "MCI", "dead", mmse=[25, None]), explain=True)
    assert list(table["warnings"]) == ["no forecast: this person has died"]
    assert table["risk_dementia"].isna().all()


def test_a_low_risk_has_no_median(cox_model):
    table = predict(cox_model, *(history(str(n), "MCI", **ORDINARY | {"memory": n}) for n in (35, 65)))
    assert table.loc["65", "median_onset"] == "not reached within 4 years"
    assert table.loc["35", "median_onset"].endswith(" years")


def test_a_horizon_beyond_follow_up_is_marked_and_not_extrapolated(cox_model):
    table = predict(cox_model, history("a", "MCI", **ORDINARY), horizons=[4, 20])
    assert table["risk_dementia"].nunique() == 1
    assert ["beyond the training follow-up" in text for text in table["warnings"]] == [False, True]


@pytest.mark.parametrize("horizons", [[], [-1], [np.nan], range(1000), ["soon"]])
def test_impossible_horizons_are_refused(cox_model, horizons):
    with pytest.raises(InputError, match="Horizons must be"):
        predict(cox_model, history("a", "MCI", **ORDINARY), horizons=horizons)


def test_unusual_people_and_absent_modalities_are_named(cox_model):
    table = predict(cox_model, history("a", "MCI", age=35, sex="F", mmse=27))
    assert table.loc["a", "warnings"] == "outside the training data: age; not measured: other"


def test_a_table_with_none_of_the_inputs_is_refused(cox_model):
    with pytest.raises(InputError, match="none of the model's inputs"):
        predict(cox_model, history("a", None, weight=70))


def test_a_measure_from_another_source_is_refused():
    cohort = simulation().cohort
    model = forecog.fit(cohort, model="cox", inputs=["hippocampus"])
    ours = replace(cohort.measures["hippocampus"], source="forecog:forecog1-1mm-32bins")
    with pytest.raises(InputError, match=r'"hippocampus" comes from forecog:.* and from freesurfer'):
        model.predict(replace(cohort, measures={**cohort.measures, "hippocampus": ours}))


def test_an_explanation_is_the_change_from_making_one_measure_typical(cox_model):
    typical = next(each.typical for each in cox_model.card.training.inputs if each.measure.name == "memory")
    poor, usual = (history("a", "MCI", **ORDINARY | {"memory": value}) for value in (38, typical))
    first = cox_model.prognosis(poor).explanation(3).iloc[0]
    risks = [predict(cox_model, person)["risk_dementia"].item() for person in (poor, usual)]
    assert first["measure"] == "memory"
    assert first["effect"] == pytest.approx(risks[0] - risks[1], abs=2e-4)
    assert predict(cox_model, poor, explain=True)["raised_by"].item().lower().startswith("memory 38 (+0.")


def test_a_large_table_is_forecast_in_chunks_with_the_same_result(cox_model, monkeypatch):
    whole = cox_model.predict(crowd(30, seed=2), explain=True)
    monkeypatch.setattr(model_module, "_CHUNK", 7)
    pd.testing.assert_frame_equal(cox_model.predict(crowd(30, seed=2), explain=True), whole)


def test_tadpole_submission_has_the_challenges_layout():
    table = simulation().table
    model = forecog.fit(table, settings=QUICK)
    people = table[table["RID"].isin(table["RID"].unique()[:2]) & table["VISCODE"].eq("bl")]
    submission = tadpole_submission(model.prognosis(people.assign(EXAMDATE="2017-01-01", EXAMDATE_bl="2017-01-01")))
    assert ",".join(submission.columns) == (
        "RID,Forecast Month,Forecast Date,CN relative probability,MCI relative probability,AD relative probability,"
        "ADAS13,ADAS13 50% CI lower,ADAS13 50% CI upper,"
        "Ventricles_ICV,Ventricles_ICV 50% CI lower,Ventricles_ICV 50% CI upper"
    )
    assert list(submission["Forecast Date"].iloc[[0, 59, 60]]) == ["2018-01", "2022-12", "2018-01"]
    assert submission.notna().all(axis=None)
    assert submission["Ventricles_ICV"].between(0.002, 0.15).all()
    assert (submission["ADAS13 50% CI lower"] < submission["ADAS13 50% CI upper"]).all()
    a_year_on = model.predict(people, horizons=[1])["p_dementia"]
    np.testing.assert_allclose(submission["AD relative probability"][::60], a_year_on, atol=2e-3)


def test_tadpole_needs_a_model_of_its_targets(cox_model):
    with pytest.raises(InputError, match="forecasts none of them"):
        tadpole_submission(cox_model.prognosis(history("a", "MCI", **ORDINARY)))


def test_the_card_claims_only_what_the_model_forecasts(cox_model):
    assert cox_model.card.facts()["Forecasts"] == "forecast task: the risk of dementia"
    assert forecog.fit(crowd(), settings=QUICK).card.facts()["Forecasts"].endswith("the risk of dementia; MMSE")


def test_someone_who_once_had_dementia_is_marked(cox_model):
    table = predict(cox_model, history("back", "dementia", "MCI", **ORDINARY), history("a", "MCI", "MCI", **ORDINARY))
    assert table["warnings"].to_dict() == {"a": "", "back": "the risk was learned from people who never had dementia"}


def test_a_diagnosis_alone_is_enough_where_it_is_an_input(cox_model):
    assert predict(cox_model, history("a", "MCI"))["risk_dementia"].notna().all()


@pytest.mark.parametrize(("trained", "typed"), [("Yes", "Yes"), ("No", "n"), ("Former", "FORMER")])
def test_a_category_means_the_same_alone_in_a_table_as_among_the_others(trained, typed):
    table = crowd(120)
    table["smoker"] = np.array(["Yes", "No", "Former"])[pd.factorize(table["participant"])[0] % 3]
    model = forecog.fit(table, model="cox")
    everyone = (history(status, "MCI", **ORDINARY, smoker=status) for status in ("Yes", "No", "Former"))
    alone = predict(model, history(trained, "MCI", **ORDINARY, smoker=typed))
    pd.testing.assert_frame_equal(alone, predict(model, *everyone).loc[[trained]])


def test_dementia_stays_dementia_even_where_the_diagnosis_is_no_input():
    model = forecog.fit(crowd(120), exclude=["diagnosis"], settings=QUICK)
    table = predict(model, history("ill", "dementia", **ORDINARY), history("well", "MCI", **ORDINARY))
    assert list(table.loc["ill", ["p_cn", "p_mci", "p_dementia"]]) == [0, 0, 1]
    assert table.loc["well", "p_dementia"] == table.loc["well", "risk_dementia"]


def test_tadpole_repeats_the_last_forecast_beyond_the_follow_up_and_says_so():
    table = crowd().rename(columns={"memory": "adas13"})
    prognosis = forecog.fit(table, settings=QUICK).prognosis(table.query("years == 0").head(1))
    with pytest.warns(forecog.InputWarning, match="12 of the 60 rows lie beyond the training follow-up of 4 years"):
        submission = tadpole_submission(prognosis)
    given = submission.filter(regex="probability|ADAS13")
    assert given.notna().all(axis=None)
    assert given.iloc[47:].nunique().eq(1).all()
    assert submission.filter(like="Ventricles").isna().all(axis=None)


def test_only_those_who_may_have_dementia_have_a_chance_of_its_class():
    table = simulation().table
    model = forecog.fit(table, task="trajectory", model="logistic")
    cohort = forecog.read_cohort(table).to_tidy().query("years == 0")
    classes = model.predict(cohort, horizons=[2]).set_index("participant").filter(like="class_")
    demented = cohort.set_index("participant")["diagnosis"].eq("dementia")
    assert 0 < demented.mean() < 1
    assert classes["class_dementia"].to_dict() == demented.astype(float).to_dict()
    np.testing.assert_allclose(classes.sum(axis=1), 1, atol=1e-3)
