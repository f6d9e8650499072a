"""The first screen's answers, on figures that are set by hand and on cohorts whose truth is known."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import forecog
from forecog.errors import InputError
from forecog.report import findings
from tests.report.reading import Report
from tests.synthetic import crowd

GOOD = {"observed_expected": (1.0, 0.9, 1.1), "calibration_slope": (1.02, 0.9, 1.14), "brier_skill": (0.3, 0.2, 0.4)}


def with_figures(content, *, verdict="better", by_horizon=None, **figures):
    """A real cohort's content with no flags, whose first model has these figures and is otherwise faultless."""
    assessment = content.assessment
    metrics = assessment.metrics.copy()
    faultless = {"competing_observed_expected": (1, 0.9, 1.1), "mmse_coverage": (0.9, 0.88, 0.92)}
    for metric, values in (GOOD | faultless | {"ventricles_coverage": (0.9, 0.88, 0.92)} | figures).items():
        own = metrics["metric"].eq(metric) & metrics["model"].eq(assessment.models[0])
        metrics.loc[own, ["value", "low", "high"]] = values
    for years, values in (by_horizon or {}).items():
        metrics.loc[metrics["metric"].eq("observed_expected") & metrics["horizon"].eq(years), "value":"high"] = values
    verdicts, audits = assessment.verdicts.assign(verdict=verdict), assessment.audits.assign(flagged=False)
    changed = replace(assessment, metrics=metrics, verdicts=verdicts, audits=audits)
    return replace(content, assessment=changed, synthetic=False)


def test_the_first_screen_and_the_terminal_give_the_same_three_answers(any_report):
    assert re.search(r'<section id="(\w+)"', any_report.page)[1] == "finding"
    lines = [line.removeprefix("- ") for line in findings(any_report.content) if not line.startswith("Audit:")]
    shown = re.sub(r"\W", "", any_report.section("finding"))
    assert shown.startswith("1Thefinding" + re.sub(r"\W", "", "".join(lines)))
    openings = " ".join(line.split()[0] for line in lines if re.match(r"(Does|Are|Is|Can) .*?\?|Verdict:", line))
    assert re.fullmatch("Verdict: Does Are" if any_report.content.external else "Does (Are|Is) Can", openings)


@pytest.mark.parametrize(
    ("figures", "answer", "reason"),
    [
        ({}, "Yes.", "1.00 times the forecast one (0.90 to 1.10)"),
        ({"calibration_slope": (1.25, 1.05, 1.45)}, "No.", "too close to the average"),
        ({"calibration_slope": (1.25, 0.98, 1.52)}, "This cohort cannot tell.", "slope was 1.25"),
        ({"calibration_slope": (0.6, 0.5, 0.7)}, "No.", "too extreme"),
        ({"observed_expected": (1.5, 1.2, 1.8)}, "No.", "too low"),
        ({"observed_expected": (0.86, 0.8, 0.92)}, "Roughly.", "a little too high"),
        ({"observed_expected": (1.03, 1.02, 1.04)}, "Yes.", "1.03"),
        ({"by_horizon": {5: (0.5, 0.4, 0.6)}}, "Not all of them.", "too high"),
        ({"competing_observed_expected": (2, 1.5, 2.5)}, "Not all of them.", "risks of death are too low"),
    ],
)
def test_risks_are_called_calibrated_only_if_the_figures_show_it(report_of, figures, answer, reason):
    _, calibrated, usable, *_ = findings(with_figures(report_of("forecast").content, **figures))
    assert calibrated.startswith(f"Are its risks calibrated? {answer}")
    assert reason in calibrated
    assert usable.startswith("Can it be used? To rank people" if answer.startswith("No") else "Can it be used? Yes")


@pytest.mark.parametrize(
    ("verdict", "beats", "usable"),
    [
        ("better", "Yes.", "Yes"),
        ("unclear", "Not clearly.", "Yes"),
        ("worse", "No.", "No."),
        ("chance", "No.", "No."),
        ("too few", "There are too few", "No."),
    ],
)
def test_the_answers_follow_the_verdicts(report_of, verdict, beats, usable):
    lines = findings(with_figures(report_of("forecast").content, verdict=verdict, c_index=(0.7, 0.65, 0.75)))
    assert lines[0].startswith(f"Does ensemble beat cox and carry-forward? {beats}")
    assert lines[2].startswith(f"Can it be used? {usable}")


def test_narrow_intervals_leaks_and_simulated_people_each_limit_its_use(report_of):
    good = with_figures(report_of("forecast").content)
    narrow = findings(with_figures(good, mmse_coverage=(0.7, 0.6, 0.8)))
    assert "but not its intervals" in narrow[2]
    assert "too narrow: they held 70.0% for MMSE" in narrow[3]
    leaky = replace(good.assessment, audits=good.assessment.audits.assign(flagged=True, audit="input"))
    assert findings(replace(good, assessment=leaky))[2].startswith("Can it be used? Not yet.")
    assert findings(replace(good, synthetic=True))[2].startswith("Can it be used? Not on real people.")


def exact_times(seed, *, hazard=1.0, effect=1.0, death_rate=0.0, diagnosis="MCI", people=600):
    """Each person's entry and outcome, with a hazard that rises with a marker."""
    random = np.random.default_rng(seed)
    marker = random.normal(size=people)
    onset = random.exponential(10 / hazard / np.exp(effect * marker))
    death = random.exponential(1 / (death_rate or 1e-9), people)
    leaving = random.uniform(4, 9, people)
    ending = np.array(["dementia", "dead", diagnosis])[np.argmin([onset, death, leaving], axis=0)]
    entry = pd.DataFrame({"participant": [f"s{seed}p{n}" for n in range(people)], "years": 0.0, "diagnosis": diagnosis})
    outcome = entry.assign(years=np.min([onset, death, leaving], axis=0) + 0.01, diagnosis=ending)
    return pd.concat([entry.assign(marker=marker), outcome], ignore_index=True)


@cache
def frozen(**training):
    return forecog.fit(exact_times(0, people=1500, **training), model="cox")


def validated(model, **cohort):
    return forecog.validate(model, exact_times(1, **cohort))


@pytest.mark.parametrize(
    ("cohort", "verdict", "reason"),
    [
        ({}, "usable.", "It beats chance, and"),
        ({"hazard": 3}, "usable after `forecog update`.", "Its risks are too low"),
        ({"hazard": 0.2}, "usable after `forecog update`.", "worse than one risk for everyone"),
        ({"effect": -1}, "not usable.", "not shown to beat chance"),
    ],
)
def test_a_validation_opens_with_one_verdict(cohort, verdict, reason):
    results = validated(frozen(), **cohort)
    assert results.findings[0].startswith(f"Verdict: {verdict}")
    assert any(reason in line for line in results.findings if line.startswith("- "))
    assert "differs from the training one" not in " ".join(results.findings)


def test_a_leak_makes_a_frozen_model_unusable():
    content = validated(frozen()).content
    leaky = replace(content.assessment, audits=content.assessment.audits.assign(flagged=True, audit="input"))
    verdict, reason, *_ = findings(replace(content, assessment=leaky))
    assert verdict.startswith("Verdict: not usable")
    assert "give the outcome away" in reason


def test_real_people_are_not_called_synthetic_because_the_model_is():
    simulated = forecog.fit(exact_times(0).assign(synthetic="synthetic"), model="cox")
    results = validated(simulated)
    report = Report(results.content)
    assert "The model learned from synthetic data" in " ".join(results.findings)
    assert "rests on simulated people" not in report.page
    assert '<p class="banner"><b>Trained on synthetic data.' in report.page
    assert set(report.csv("tables/metrics-discrimination.csv")["trained_on"]) == {"synthetic"}


def test_a_frozen_model_pays_nothing_for_refitting():
    tests = validated(frozen(), effect=0.2).content.assessment.differences.query("kind == 'chance'")
    strongest = tests.loc[tests["p_value"].idxmin()]
    assert 0 < strongest["p_adjusted"] <= len(tests) * strongest["p_value"] < 1


def test_a_validation_names_what_the_cohorts_record_differently():
    results = validated(frozen(), death_rate=0.05, diagnosis="CN")
    deaths = exact_times(1, death_rate=0.05)["diagnosis"].eq("dead").sum()
    report = Report(results.content)
    assert f"It records {deaths} deaths, and the model does not allow for death" in report.section("finding")
    flow = report.csv("tables/participant-flow-points.csv").set_index("label")["people"]
    assert flow["died before it was found"] == deaths
    assert "100% of its people have a diagnosis that the model never saw (CN)" in report.section("finding")
    assert "It records no deaths, and the training cohort did" in " ".join(validated(frozen(death_rate=0.05)).findings)


def test_a_shorter_cohort_with_visits_is_described_as_it_is():
    results = forecog.validate(frozen(), crowd(60).rename(columns={"memory": "marker"}))
    assert frozen().card.training.follow_up > 5
    assert "5 years (too few people followed this long)" in Report(results.content).section("risk")
    lines = results.findings
    assert any("(interval-censored), and those of training were recorded at exact times" in line for line in lines)


def test_imported_forecasts_are_not_vouched_for(report_of):
    usual = report_of("marked up")
    report = Report(replace(usual.content, imported=("cox",)))
    assert "The forecasts of cox were imported" in report.section("finding")
    assert "cannot vouch" in report.section("methods")
    assert "vouch" not in usual.page


def test_a_cohort_that_varies_in_none_of_the_inputs_is_refused():
    with pytest.raises(InputError, match=r"differ in none of the model's inputs \(.*marker"):
        forecog.validate(frozen(), exact_times(1).assign(marker=0.5))


def test_an_update_mends_what_the_verdict_said_it_would():
    updated = forecog.update(frozen(), exact_times(2, hazard=3))
    report = Report(forecog.validate(updated, exact_times(1, hazard=3), title="After the update").content)
    assert report.section("finding").startswith("1 The finding Verdict: usable. ")
    assert "The model has been updated" in report.section("finding")
    assert "recalibrated on 600 people" in report.section("methods")
    assert "<h1>After the update</h1>" in report.page


def test_a_badly_served_group_is_named_and_changes_the_answer():
    served, unserved = exact_times(1, people=1500), exact_times(2, hazard=0.4, people=500)
    table = pd.concat([served.assign(language="French"), unserved.assign(language="Breton")])
    usual = {"models": ["cox"], "inputs": ["marker"]}
    assert "Breton" not in " ".join(forecog.cross_validate(table, **usual).findings)

    results = forecog.cross_validate(table, subgroups=["language"], **usual)
    report = Report(results.content)
    ratio = results.subgroups.set_index(["subgroup", "metric"]).loc[("language=Breton", "observed_expected"), "value"]
    finding = report.section("finding")
    assert "Are its risks calibrated? Not in every group." in finding
    assert f"“Language: Breton” (500 people), observed/expected (O/E) is {ratio:.2f}" in finding
    assert "Can it be used? Not for every group." in finding
    assert any(row[0] == "Breton" and f"▲ {ratio:.2f}" in " ".join(row) for row in report.rows("subgroups"))

    verdict = forecog.validate(frozen(), table, subgroups=["language"]).findings[0]
    assert ", but not for every group." in verdict


def test_recalibration_is_credited_only_with_a_gain_that_its_table_calls_clear():
    content = validated(frozen(), hazard=3).content
    assert "recalibration lowers its Brier score" in " ".join(findings(content))
    unclear = content.external.recalibration.assign(low=-0.001)
    report = Report(replace(content, external=replace(content.external, recalibration=unclear)))
    assert "does not show that recalibration helps" in report.section("finding")
    assert "lowers its Brier score" not in report.page
    assert "clearly above 0 at 0 of" in report.section("external")


def test_where_most_die_first_a_model_is_judged_against_chance_at_the_main_horizon(real_data):
    results = forecog.cross_validate(real_data / "cohorts/paquid_1000.csv", models=["cox"], settings={"resamples": 200})
    figures = results.metrics.query("model == 'cox' and subgroup.isna() and horizon.isna()").set_index("metric")[
        "value"
    ]
    assert figures["c_index"] < 0.56 < 0.7 < figures["time_auc"]
    assert "Can it be used? Yes" in str(results)
