from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecog.cohort import read_cohort
from forecog.cohort.simulation import simulate_cohort
from forecog.evaluation.audits import audit
from forecog.stats import Bootstrap
from tests.evaluation.forecasts import FEW_INPUTS, examples_of, with_columns, without_models

TASKS = ["conversion", "trajectory", "forecast"]


@pytest.fixture(scope="module")
def clean():
    return simulate_cohort(700, confounded=False).cohort


def audited(cohort, task, **settings):
    examples = examples_of(cohort, task, **settings)
    return audit(without_models(examples), Bootstrap(examples.people, 300, seed=0), seed=0)


def flagged(cohort, task, **settings):
    return set(audited(cohort, task, **settings).query("flagged")["subject"])


def planted(cohort, task, column):
    return flagged(with_columns(cohort, planted=column), task, inputs=(*FEW_INPUTS, "planted"))


def by_person(cohort, column):
    return column.groupby(cohort.visits["participant"])


def test_the_phase_confound_is_exposed_however_the_run_was_folded():
    examples = examples_of(simulate_cohort(700).cohort, "conversion")
    by_phase = replace(without_models(examples), folds=pd.factorize(examples.landmarks.known["phase"])[0][None])
    found = audit(by_phase, Bootstrap(examples.people, 300, seed=0), seed=0).query("audit == 'context'")
    stage = found.query("target == 'classes'").set_index("subject")
    assert stage["flagged"].to_dict() == dict.fromkeys(stage.index, True) | {"site": False}
    assert set(stage.index) == {"phase", "field_strength", "freesurfer_version", "missing_values", "site"}
    assert stage.loc["phase", "accuracy"] > stage.loc["phase", "majority"] + 0.1
    assert stage.loc["phase", "finding"].startswith("Study phase alone predicts early MCI or late MCI (AUC")


def test_gaps_that_a_phase_causes_are_put_down_to_it_and_a_true_leak_beside_them_is_not():
    cohort = simulate_cohort(700).cohort
    converts = by_person(cohort, cohort.visits["diagnosis"].eq("dementia")).transform("any")
    noise = pd.Series(np.random.default_rng(0).normal(size=len(converts)))
    leaky = with_columns(cohort, planted=noise.mask(converts & cohort.visits["participant"].str.endswith("7")))
    found = audited(leaky, "conversion", inputs=(*FEW_INPUTS, "av45", "moca", "planted"))
    findings = found.query("audit == 'leakage'").set_index("subject")["finding"]
    assert set(findings.index) == {"phase", "planted"}
    assert findings["phase"].startswith('Gaps in "moca", "av45" follow the study phase')
    assert "--exclude" not in findings["phase"]


def test_a_site_that_recruits_converters_is_exposed(clean):
    converts = by_person(clean, clean.visits["diagnosis"].eq("dementia")).transform("any")
    site = clean.visits["site"].mask(converts & clean.visits["participant"].astype(int).mod(3).ne(0), "memory clinic")
    assert flagged(replace(clean, visits=clean.visits.assign(site=site)), "conversion") == {"site"}


@pytest.mark.parametrize("task", TASKS)
def test_a_clean_cohort_is_not_flagged_even_for_strong_tests_under_other_names(clean, task):
    renamed = with_columns(clean, boxes=clean.visits["cdr_sb"], cog=clean.visits["adas13"])
    found = audited(renamed, task)
    assert set(found["audit"]) == {"context", "input", "leakage"}
    assert not found["flagged"].any()


@pytest.mark.parametrize("task", TASKS)
def test_a_blurred_copy_of_the_outcome_is_named(clean, task):
    visits = clean.visits
    within = visits["years"] < (2.5 if task == "trajectory" else np.inf)
    converts = by_person(clean, visits["diagnosis"].eq("dementia") & within).transform("any")
    assert planted(clean, task, converts + np.random.default_rng(0).normal(0, 0.4, len(visits))) == {"planted"}


def test_the_age_at_last_contact_is_named(clean):
    visits = clean.visits
    onset = by_person(clean, visits["age"].where(visits["diagnosis"].eq("dementia"))).transform("min")
    assert planted(clean, "conversion", onset.fillna(by_person(clean, visits["age"]).transform("max"))) == {"planted"}


def test_a_later_score_is_named(clean):
    assert planted(clean, "forecast", by_person(clean, clean.visits["mmse"]).transform("last")) == {"planted"}


def test_the_final_diagnosis_as_text_is_named(clean):
    assert planted(clean, "conversion", by_person(clean, clean.visits["diagnosis"]).transform("last")) == {"planted"}


def test_a_gap_that_a_few_converters_have_is_named(clean):
    visits = clean.visits
    converts = by_person(clean, visits["diagnosis"].eq("dementia")).transform("any")
    noise = pd.Series(np.random.default_rng(0).normal(size=len(visits)))
    assert planted(clean, "conversion", noise.mask(converts & visits["participant"].str.endswith("7"))) == {"planted"}


def test_what_a_cohort_does_not_record_is_said_to_be_unaudited(clean):
    bare = replace(clean, visits=clean.visits.assign(site=None, phase="ADNI2"))
    found = audited(bare, "conversion").set_index("subject")["finding"]
    assert found["site"] == "Site was not audited: it is not recorded, or does not vary."
    assert found["phase"].startswith("Study phase was not audited")


@pytest.mark.parametrize("task", ["conversion", "forecast"])
def test_paquids_outcome_columns_under_other_names(real_data, task):
    cohort = read_cohort(real_data / "cohorts" / "paquid.csv")
    original = pd.read_csv(real_data / "cohorts" / "paquid_original.csv").groupby("ID").first()
    number = cohort.visits["participant"].str[1:].astype(int)
    leaky = with_columns(cohort, status=number.map(original["dem"]) * 1.0, when=number.map(original["agedem"]))
    assert flagged(cohort, task) == set()
    assert flagged(leaky, task) == {"status", "when"}


def test_the_group_and_the_gap_of_oasis_2_under_other_names(real_data):
    path = real_data / "cohorts" / "oasis2_longitudinal.csv"
    cohort, original = read_cohort(path), pd.read_csv(path).groupby("Subject ID").first()
    person = cohort.visits["participant"]
    leaky = with_columns(cohort, batch=person.map(original["Group"]), rank=person.map(original["SES"]))
    assert flagged(cohort, "forecast") == set()
    assert flagged(leaky, "forecast") == {"batch", "rank"}
