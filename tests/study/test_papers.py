"""`reproduce` on small cohorts with barely trained networks: what it runs, labels and skips."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.study.papers import ktmnet, span_aed
from forecog.study.papers.reproduction import PAPERS
from tests.synthetic import QUICK, as_arguments, crowd, simulation

SETTINGS = QUICK | {"folds": 2}


def models(metrics, protocol=""):
    return set(metrics.loc[metrics["protocol"].fillna("").eq(protocol), "model"])


def synthetic_radiomics(cohort):
    """Noise, except that the texture of white matter tells how soon each person reaches dementia."""
    visits, random = cohort.visits, np.random.default_rng(0)
    baseline = visits.drop_duplicates("participant").set_index("participant")
    onset = visits[visits["diagnosis"].eq("dementia")].groupby("participant")["years"].min().reindex(baseline.index)
    names = [f"{t}_{f}" for t in ("gm", "wm", "csf") for f in ("shape_Sphericity", "glcm_Contrast", "glcm_Idm")]
    features = pd.DataFrame(random.normal(size=(len(baseline), len(names))), baseline.index, names)
    features[["wm_glcm_Contrast", "wm_glcm_Idm"]] = (0.1 * features[["wm_glcm_Contrast", "wm_glcm_Idm"]]).add(
        np.log(onset.fillna(15) + 0.5), axis=0
    )
    described = {"date": baseline["date"].dt.strftime("%Y-%m-%d"), "fingerprint": "forecog1-1mm-32bins", "qc": "ok"}
    return features.assign(**described, synthetic="synthetic", gm_ml=600.0, icv_ml=1500.0).reset_index()


@pytest.fixture(scope="module")
def span_run(tmp_path_factory):
    table = simulation().table
    cohort = forecog.read_cohort(table, imaging=synthetic_radiomics(simulation().cohort))
    with pytest.MonkeyPatch.context() as patch:
        few = {name: span_aed.RADIOMICS_SETS[name] for name in ("span-gm-shape", "span-wm-texture", "span-csf-texture")}
        patch.setattr(span_aed, "RADIOMICS_SETS", few)
        experiments = {"Models": ("span-aed", "cox", "logistic", "average"), "Sets": ("span-best-radiomics", *few)}
        patch.setitem(PAPERS, "span-aed", replace(span_aed.SPAN_AED, experiments=experiments))
        results = forecog.reproduce("span-aed", cohort, settings=SETTINGS | {"span-aed": {"epochs": 300}})
    return results, forecog.write_report(results, tmp_path_factory.mktemp("span")).parent, cohort


def test_every_experiment_names_a_model_that_exists():
    study = forecog.study.Study.of(models="span-aed")
    labels = {label for models in span_aed.SPAN_AED.experiments.values() for label in models}
    learners = {span_aed.SPAN_AED.recipe(study, label).learner for label in labels}
    assert len(learners) >= 12 + 21
    assert {model for model, *_ in span_aed.PUBLISHED} <= labels


def test_the_radiomics_set_is_chosen_inside_the_folds(span_run):
    tuning = span_run[0].content.tuning.query("model == 'span-best-radiomics'")
    assert list(tuning.loc[tuning["chosen"] > 0, "candidate"].str.contains("tissues = wm")) == [True]
    assert tuning["chosen"].sum() == 2


def test_published_and_both_protocols_stand_side_by_side(span_run):
    results, run, _ = span_run
    assert "span-wm-texture" in models(results.metrics) & models(results.metrics, "as-published")
    assert "cox" in models(results.metrics, "onset-midway")
    published = results.metrics.query("protocol == 'published' and model == 'span-aed'").set_index("metric")
    assert published.loc["c_index", "value"] == 0.846
    assert set(results.metrics.query("protocol != 'published'")["data"]) == {"synthetic"}
    assert "not comparable" in (run / "report.html").read_text(encoding="utf-8")


def test_no_shareable_file_holds_a_participants_id_or_values(span_run):
    results, run, cohort = span_run
    visits = cohort.visits.drop_duplicates("participant")
    telling = visits[["hippocampus", "fdg", "wm_glcm_Contrast", "csf_glcm_Idm"]].stack().dropna()
    forecasts = results.predictions.query("model == 'span-aed'")["mean_years_free"]
    values = {f"{value:.6f}".rstrip("0") for value in (*telling, *forecasts)}
    secrets = {*visits["participant"], *simulation().table["PTID"], *(v for v in values if len(v.split(".")[1]) > 3)}

    def found_in(paths):
        return secrets & {word for path in paths for word in re.findall(r"[\w.]+", path.read_text(encoding="utf-8"))}

    shareable = [path for path in run.rglob("*.*") if "private" not in path.parts and path.is_file()]
    assert len(found_in([run / "private/predictions.csv"])) > 200
    assert len(shareable) > 30
    assert not found_in(shareable)


@pytest.mark.usefixtures("without_figures")
def test_ktmnet_runs_its_grid_and_skips_what_the_cohort_lacks(cli, tmp_path, monkeypatch):
    grid = [{"filters": 64, "beta": 10}, {"filters": 64, "beta": 200}]
    monkeypatch.setitem(PAPERS, "ktmnet", replace(ktmnet.KTMNET, grid=grid))
    files.write_csv(tmp_path / "visits.csv", crowd(220))
    arguments = [*as_arguments(SETTINGS), "--set", "trajectory.months=0,12,24,36", "-o", tmp_path / "run"]
    finished = cli("reproduce", "ktmnet", tmp_path / "visits.csv", *arguments)
    assert finished.code == 0, finished.err
    run = forecog.open_run(tmp_path / "run")
    skipped = {"ktmnet-c1", "ktmnet-c2", "ktmnet-c3", "ktmnet-c4", "ktmnet-ravlt", "ktmnet-adas11"}
    assert set(run.provenance["skipped"]) == skipped
    assert all(name in finished.err for name in skipped)
    wanted = {model for listed in ktmnet.KTMNET.experiments.values() for model in listed} - skipped
    assert models(run.metrics) == models(run.metrics, "as-published") == wanted
