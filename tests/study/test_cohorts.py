"""Figures by cohort, from `--leave-out` and from `pool`."""

import json
import shutil
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import forecog
from forecog.cli.app import run
from forecog.errors import InputError
from forecog.evaluation import METRICS
from forecog.evaluation.cohorts import meta_analyse
from tests.report.reading import Report
from tests.report.test_answers import exact_times, frozen

METAFOR = json.loads((Path(__file__).parents[1] / "oracles" / "meta_analysis.json").read_text())["cases"]
HAZARDS = {"low": 0.4, "usual": 1.0, "high": 2.5}


@pytest.mark.parametrize("case", METAFOR)
def test_the_meta_analysis_is_metafors(case):
    given = pd.DataFrame({key: case[key] for key in ("metric", "value", "low", "high")})
    figures, heterogeneity = meta_analyse(given.assign(cohort=given.index.astype(str), model="m"), METRICS)
    pooled, new = figures.set_index("cohort").loc[["pooled", "new cohort"], ["value", "low", "high"]].to_numpy()
    assert [*pooled, *new[1:]] == pytest.approx([*case["pooled"], *case["new_cohort"]], abs=1e-4, rel=1e-4)
    for name in ("tau", "i_squared", "p_value"):
        assert heterogeneity[name].item() == pytest.approx(case[name], abs=1e-4)


def left_out(sites, **options):
    table = pd.concat(each.assign(site=name) for name, each in sites.items())
    return forecog.cross_validate(table, models=["cox"], leave_out="site", settings={"resamples": 200}, **options)


def three_sites(**options):
    return {name: exact_times(seed, hazard=each, **options) for seed, (name, each) in enumerate(HAZARDS.items(), 1)}


def test_a_difference_in_level_is_not_called_overfitting():
    results = left_out(three_sites(people=900), horizons=[1])
    report = Report(results.content)
    table = report.csv("tables/cohorts.csv")
    assert list(table) == ["cohort", "model", "metric", "value", "low", "high"]
    values = table.pivot(index="cohort", columns="metric", values="value")
    assert values.loc["low", "observed_expected"] < 0.6 < 1.6 < values.loc["high", "observed_expected"]
    assert values.loc[list(HAZARDS), "calibration_slope"].between(0.7, 1.3).all()

    finding = report.section("finding")
    assert "Are its risks calibrated? Not in every site. The level of risk differs" in finding
    assert f"{values.loc['high', 'observed_expected']:.2f} in high" in finding
    assert "no sign of overfitting" in finding
    assert "too extreme" not in finding
    assert "leave out a site" not in report.page
    assert {"Mean", "A new site", *HAZARDS} <= set(report.words_in("figures/cohorts.svg"))
    assert results.figure("cohorts").axes[1].get_xscale() == "log"


def test_risks_that_are_too_extreme_are_still_named_where_the_levels_differ_too(tmp_path):
    sites = three_sites(effect=0.4)
    runs = [shared(forecog.validate(frozen(), table, horizons=[3]), tmp_path / name) for name, table in sites.items()]
    finding = " ".join(forecog.pool(runs).findings)
    assert "The level of risk differs" in finding
    assert "So the risks are also too extreme" in finding


def test_like_sites_pass_and_a_small_one_is_withheld():
    sites = {name: exact_times(seed) for seed, name in enumerate(("a", "pooled", "c"), 1)}
    results = left_out(
        sites | {"Dr Lund's flat": exact_times(9, people=4), "young": exact_times(8, hazard=0.01, people=60)}
    )
    report = Report(results.content)
    assert "Not in every" not in report.section("finding")
    assert not any(b"Lund" in content for content in report.files.values())
    ratios = results.cohorts.query("metric == 'observed_expected'").set_index("cohort")["value"]
    assert list(ratios.dropna().index) == ["a", "c", "pooled (site)", "pooled", "new cohort"]
    assert ["other", *["withheld"] * 4] in report.rows("cohorts")
    assert ["young", *["withheld"] * 4] in report.rows("cohorts")


@cache
def validation(hazard, seed, horizons=None, **training):
    return forecog.validate(frozen(**training), exact_times(seed, hazard=hazard), horizons=horizons)


def shared(results, folder):
    """The run as a hospital would send it."""
    forecog.write_report(results, folder)
    shutil.rmtree(folder / "private")
    return folder


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return [shared(validation(each, seed), folder / name) for seed, (name, each) in enumerate(HAZARDS.items(), 1)]


def test_pool_gives_each_runs_own_figures_from_its_shareable_files(runs, tmp_path, capsys):
    assert run(["pool", *map(str, runs), "-o", str(tmp_path / "out")]) == 0
    assert "Not in every cohort" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out/tables/cohorts.csv")
    own = table[table["model"] == table["model"][0]].query("metric == 'observed_expected'").set_index("cohort")
    assert list(own.index) == [*HAZARDS, "pooled", "new cohort"]
    assert (tmp_path / "out/figures/cohorts.svg").is_file()

    # The cohorts were followed for different times, so the shortest main horizon is used in all.
    opened = [forecog.open_run(folder) for folder in runs]
    horizons = [each.provenance["validation"]["main_horizon"] for each in opened]
    assert len(set(horizons)) > 1
    for each in opened:
        rows = each.metrics[each.metrics["metric"].eq("observed_expected") & each.metrics["horizon"].eq(min(horizons))]
        columns = ["value", "low", "high"]
        assert own.loc[each.folder.name, columns].tolist() == rows[columns].iloc[0].tolist()


def test_pool_refuses_what_does_not_belong_together(runs, tmp_path):
    first = runs[0]
    other_model = shared(validation(1.0, 2, effect=0.5), tmp_path / "other-model")
    other_horizon = shared(validation(1.0, 2, horizons=(2,)), tmp_path / "other-horizon")
    evaluation = shared(forecog.cross_validate(exact_times(1, people=100), models=["cox"]), tmp_path / "evaluation")
    cut_short = shutil.copytree(runs[1], tmp_path / "cut-short")
    (cut_short / "metrics.csv").write_text("model,metric\n")
    for second, message in {
        other_model: "tested different models",
        other_horizon: "different horizons.*Pass --horizon 2",
        evaluation: "not made by `forecog validate`",
        first: "given twice",
        shutil.copytree(first, tmp_path / "copy"): "the same people and results",
        cut_short: "cut-short",
    }.items():
        with pytest.raises(InputError, match=message):
            forecog.pool([first, second])
    with pytest.raises(InputError, match="two runs or more"):
        forecog.pool(first)
    assert "By 2 years" in " ".join(forecog.pool([first, other_horizon], horizon=2).findings)


def test_pool_tells_apart_folders_of_one_name_and_overwrites_nothing_unasked(runs, tmp_path):
    copies = [shutil.copytree(folder, tmp_path / folder.name / "run") for folder in runs]
    pooled = forecog.pool(copies)
    assert list(pooled.cohorts["cohort"][:3]) == ["low/run", "usual/run", "high/run"]
    assert pooled.write(tmp_path / "out") == pooled.write(tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        forecog.pool(runs).write(tmp_path / "out")
    with pytest.raises(InputError, match="holds a run"):
        pooled.write(copies[0], overwrite=True)
