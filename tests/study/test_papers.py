"""`reproduce` on small cohorts with barely trained networks: what it runs, labels and skips."""

import re
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.cli import app
from forecog.evaluation import BOX
from forecog.study.papers import KTMNET, RADIOMICS_SETS, SPAN_AED
from forecog.study.reproduction import PAPERS, Reproduction
from tests.report.reading import Report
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
        few = {name: RADIOMICS_SETS[name] for name in ("span-gm-shape", "span-wm-texture", "span-csf-texture")}
        patch.setattr("forecog.study.papers.RADIOMICS_SETS", few)
        glorot = ("span-aed-glorot", "span-concat-glorot")
        experiments = {"Models": ("span-aed", "cox", "logistic", "average"), "Sets": ("span-best-radiomics", *few)}
        experiments["Glorot"] = glorot
        patch.setitem(PAPERS, "span-aed", replace(SPAN_AED, experiments=experiments, authors_start=glorot))
        results = forecog.reproduce("span-aed", cohort, settings=SETTINGS | {"span-aed": {"epochs": 300}})
    return results, forecog.write_report(results, tmp_path_factory.mktemp("span")).parent, cohort


def test_every_experiment_names_a_model_that_exists():
    study = forecog.study.Study.of(models="span-aed")
    labels = {label for models in SPAN_AED.experiments.values() for label in models}
    learners = {SPAN_AED.recipe(study, label).learner for label in labels}
    assert len(learners) >= 2 * 12 + 21
    assert {model for model, *_ in SPAN_AED.published} <= labels


def test_every_variant_runs_from_both_starts_and_differs_in_nothing_else():
    study = forecog.study.Study.of(models="span-aed")
    assert len(SPAN_AED.authors_start) == 12
    for label in SPAN_AED.authors_start:
        theirs, ours = (SPAN_AED.recipe(study, each).learner for each in (label, label[: -len("-glorot")]))
        assert (ours.start, theirs) == ("conditioned", ours.model_copy(update={"start": "glorot"}))


def test_variants_from_the_authors_start_are_compared_with_each_other(span_run):
    results, run, _ = span_run
    assert "span-aed-glorot" in models(results.metrics) & models(results.metrics, "as-published")
    paired = pd.read_csv(run / "tables/paper-glorot-paired.csv")
    assert set(zip(paired["model"], paired["reference"], strict=True)) == {("span-concat-glorot", "span-aed-glorot")}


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
    forecasts = results.predictions.query("model == 'span-aed'")["mean_years_free"].astype(float)
    values = {f"{value:.6f}".rstrip("0") for value in (*telling, *forecasts, *forecasts.round(4))}
    secrets = {*visits["participant"], *simulation().table["PTID"], *(v for v in values if len(v.split(".")[1]) > 3)}

    def found_in(paths):
        return secrets & {word for path in paths for word in re.findall(r"[\w.]+", path.read_text(encoding="utf-8"))}

    shareable = [path for path in run.rglob("*.*") if "private" not in path.parts and path.is_file()]
    assert len(found_in([run / "private/predictions.csv"])) > 200
    assert len(shareable) > 30
    # Among thousands of figures, one ratio may equal someone's value to six places by chance.
    ratios = {f"{value:.6f}" for value in results.metrics.query("metric == 'observed_expected'")["value"]}
    assert found_in(shareable) <= ratios
    assert len(found_in(shareable)) <= 1


@pytest.fixture(scope="module")
def ktmnet_run(tmp_path_factory):
    """The command's results, its report, its folder and what it told the user."""
    folder, grid = tmp_path_factory.mktemp("ktmnet"), [{"filters": 64, "beta": 10}, {"filters": 64, "beta": 200}]
    files.write_csv(folder / "visits.csv", crowd(220))
    settings = [*as_arguments(SETTINGS | {"folds": 3}), "--set", "trajectory.months=0,12,24,36"]
    made, original = [], Reproduction.run
    with pytest.MonkeyPatch.context() as patch, redirect_stderr(StringIO()) as told:
        patch.setitem(PAPERS, "ktmnet", replace(KTMNET, grid=grid))
        patch.setattr(Reproduction, "run", lambda *arguments: made.append(original(*arguments)) or made[-1])
        code = app.run(list(map(str, ["reproduce", "ktmnet", folder / "visits.csv", *settings, "-o", folder / "run"])))
    assert code == 0, told.getvalue()
    return made[0], Report(made[0].content), folder / "run", told.getvalue()


def test_ktmnet_runs_its_grid_and_skips_what_the_cohort_lacks(ktmnet_run):
    *_, folder, told = ktmnet_run
    run = forecog.open_run(folder)
    skipped = {"ktmnet-c1", "ktmnet-c2", "ktmnet-c3", "ktmnet-c4", "ktmnet-ravlt", "ktmnet-adas11"}
    assert set(run.provenance["skipped"]) == skipped
    assert all(name in told for name in skipped)
    wanted = {model for listed in KTMNET.experiments.values() for model in listed} - skipped
    assert models(run.metrics) == models(run.metrics, "as-published") == wanted


def test_the_spread_over_folds_is_that_of_each_fold_scored_alone(ktmnet_run):
    results, report, *_ = ktmnet_run
    held_out, by_fold = results.held_out, {"accuracy": [], "recall": [], "mmse_rmse": []}
    label, observed = held_out.examples.label, held_out.examples.score_table()[:, 2]
    commonest = np.bincount(label[label >= 0]).argmax()
    for forecast, folds in zip(held_out.forecasts["random-forest"], held_out.folds, strict=True):
        errors = forecast.interpolated(np.array([2.0])).scores["mmse"][:, 0] - observed
        right = forecast.classes.argmax(axis=1) == label
        for own in (folds == fold for fold in range(3)):
            by_fold["accuracy"].append(right[own & (label >= 0)].mean())
            by_fold["recall"].append(right[own & (label == commonest)].mean())
            by_fold["mmse_rmse"].append(np.sqrt(np.nanmean(errors[own] ** 2)))

    spreads = results.content.paper.over_folds.query("protocol == 'default' and model == 'random-forest'")
    found = spreads.fillna({"horizon": -1}).set_index(["metric", "subgroup", "horizon"])
    its_class = f"class={held_out.examples.question.classes[commonest]}"
    for key in ("accuracy", "", -1), ("recall", its_class, -1), ("mmse_rmse", "", 2):
        values = by_fold[key[0]]
        assert list(found.loc[key, ["mean", "sd", "folds"]]) == pytest.approx(
            [np.mean(values), np.std(values, ddof=1), 3]
        )
    box = np.percentile(by_fold["accuracy"], [0, 25, 50, 75, 100])
    assert list(found.loc[("accuracy", "", -1), list(BOX)]) == pytest.approx(box)
    assert spreads.loc[spreads["subgroup"] != "", list(BOX)].isna().all(axis=None)
    shown = f"{np.mean(by_fold['accuracy']):.1%} ± {np.std(by_fold['accuracy'], ddof=1):.1%}"
    assert ["random-forest", shown] in [row[:2] for row in report.rows("paper-over-folds")]


def test_the_report_has_the_published_classes_the_epochs_and_box_plots(ktmnet_run):
    results, report, *_ = ktmnet_run
    assert ["Sensitivity", "50.8% ± 9.4%"] in [row[:2] for row in report.rows("paper-by-class")]
    assert ["ktmnet", f"{66.85:.1f}% ± 3.8%"] in [row[:2] for row in report.rows("paper-over-folds")]
    epochs = report.csv("tables/paper-epochs.csv").query("model == 'ktmnet' and protocol == 'default'")
    mean = epochs.set_index("metric")["mean"]
    assert 1 <= mean["best_epoch"] <= mean["epochs_run"] == results.content.settings["ktmnet"]["epochs"]
    drawn = report.words_in("figures/paper-table-5-without-tensorisation-boxes.svg")
    assert {"Accuracy", "RMSE, month 24", "Epochs to converge", "ktmnet-dense"} <= set(drawn)
