import re
from dataclasses import replace

import pandas as pd
import pytest

import forecog
from tests.report.conftest import marked_up_table
from tests.report.reading import Report
from tests.synthetic import QUICK, crowd

MINUS = "\N{MINUS SIGN}"
EVERY_RUN = {"main-metrics", "importance", "subgroups", "participant-flow"}
RISK = {"survival-curves", "roc-risk", "calibration", "decision-curves"}
SCORES = {"score-errors", "predicted-against-observed", "diagnoses-over-time", "mean-trajectories"}


def headline(assessment, model, metric):
    return assessment.headline.set_index(["model", "metric"]).loc[model, metric]


@pytest.mark.parametrize(
    ("task", "figures"),
    [
        ("forecast", RISK | SCORES | {"roc-stages", "confusion-stages"}),
        ("conversion", RISK | {"roc-classes", "confusion-classes", "outcomes", "conversion-times"}),
        ("trajectory", SCORES | {"roc-classes", "confusion-classes"}),
    ],
)
def test_each_task_has_its_figures(report_of, task, figures):
    assert set(report_of(task).named(".svg")) == {f"figures/{name}.svg" for name in EVERY_RUN | figures}


def test_flags_reach_the_finding(report_of):
    assert "Study phase alone predicts" in report_of("conversion").section("finding")
    assert "The audits raised" in report_of("conversion").section("finding")
    assert "No audit raised a flag" in report_of("trajectory").section("finding")


def test_a_leak_is_named_before_any_number_of_shortcuts(report_of):
    content = report_of("marked up").content
    shortcuts = [("context", "phase", f"Shortcut {number}.") for number in range(7)]
    audits = pd.DataFrame([*shortcuts, ("input", "onset", "A leak.")], columns=["audit", "label", "finding"])
    audits = audits.assign(target="risk", metric="c_index", flagged=True, value=0.9, chance=0.5)
    audits = audits.reindex(columns=content.assessment.audits.columns)
    finding = Report(replace(content, assessment=replace(content.assessment, audits=audits))).section("finding")
    assert "8 flags. Read Audits before trusting these results. A leak. Shortcut 0." in finding
    assert "And 3 more." in finding


def test_tables_show_the_assessed_numbers(report_of):
    report = report_of("conversion")
    found = headline(report.content.assessment, "cox", "brier")
    header, cox, *_ = report.rows("metrics-discrimination")
    assert cox[header.index("Brier score")] == f"{found['value']:.3f} {found['low']:.3f} to {found['high']:.3f}"
    saved = report.csv("tables/metrics-discrimination.csv").set_index(["model", "metric"]).loc["cox", "brier"]
    assert saved["value"] == pytest.approx(found["value"], abs=1e-6)


def test_the_confusion_matrix_is_drawn_row_by_row(report_of):
    report = report_of("conversion")
    cells = report.content.assessment.confusion.query("model == 'logistic'")
    counts = [word for word in report.words_in("figures/confusion-classes.svg") if word.isdigit()]
    assert counts == [f"{count:.0f}" for count in cells["count"]]
    assert list(cells["observed"]) == ["early MCI", "early MCI", "late MCI", "late MCI"]


def test_a_tiny_subgroup_is_named_and_withheld(report_of):
    report = report_of("conversion")
    groups = report.content.assessment.subgroups.query("target == 'risk' and variable != 'phase'")
    shown = [row for row in report.rows("subgroups")[2:] if len(row) > 1 and row[0] != "not recorded"]
    assert groups["withheld"].ne("").any()
    assert [(row[0], row[2] == "withheld") for row in shown] == [
        (g.group, bool(g.withheld)) for g in groups.itertuples()
    ]


def test_every_caption_of_a_result_opens_with_what_the_run_showed(any_report):
    reference = {"models", "glossary", "tripod-ai", "skipped", "model-card"}
    figures = re.findall(r'<figure id="(?:figure|table)-([^"]+)"(.*?)</figure>', any_report.page, re.DOTALL)
    assert {name for name, markup in figures if 'class="finding"' not in markup} <= reference


def test_captions_quote_the_runs_own_figures(report_of):
    report = report_of("conversion")
    assessment = report.content.assessment
    best = assessment.headline.query("metric == 'c_index'").nlargest(1, "value").iloc[0]
    assert f"The best Harrell's C is {best['value']:.3f}, from {best['model']}." in report.section("comparison")
    top = report.csv("tables/importance-points.csv").query("level == 'measure'").nlargest(1, "effect")
    assert f"It relies most on {top['label'].item()}," in report.section("importance")


@pytest.mark.parametrize(
    ("figure", "labels"),
    [
        ("score-errors", {"Mean absolute error (points)", "Mean absolute error (ml)", "Years from the landmark"}),
        ("predicted-against-observed", {"Predicted (ml)", "Observed (points)"}),
        ("main-metrics", {"MAE (ml), lower is better"}),
        ("mean-trajectories", {"Mean (ml)", "Years from the first landmark"}),
        ("importance", {"Mean change (% points)"}),
    ],
)
def test_axes_have_units(report_of, figure, labels):
    assert labels <= set(report_of("forecast").words_in(f"figures/{figure}.svg"))


def test_table_1_has_sizes_units_and_counts(report_of):
    report = report_of("marked up")
    header, *rows = report.rows("characteristics")
    by_name = {row[0]: row[1:] for row in rows}
    assert header[:2] == ["Characteristic", "All n = 120"]
    first = marked_up_table().drop_duplicates("participant")
    assert by_name["Age (years), mean (SD)"][0] == f"{first['age'].mean():.1f} ({first['age'].std():.1f})"
    assert by_name["smoker, n (%)"][0] == f"{first['smoker'].sum()} ({first['smoker'].mean():.0%})"


def test_a_rare_yes_is_withheld_like_any_small_count(report_of):
    report = report_of("marked up")
    rows = {row[0]: row[1:] for row in report.rows("characteristics")}
    assert rows["hiv, n (%)"] == ["withheld"] * 3 + ["0", "\N{EN DASH}"]
    assert rows["falls, mean (SD)"][:3] == ["withheld"] * 3
    saved = report.csv("tables/characteristics.csv").query("variable in ('hiv', 'falls')")
    assert saved[["people", "mean", "sd", "share", "p_value"]].isna().all(axis=None)


def test_a_user_can_title_the_report(report_of):
    report = Report(replace(report_of("external").content, title="Lyon <memory> clinic"))
    assert "<h1>Lyon &lt;memory&gt; clinic</h1>" in report.page
    assert "<title>Lyon &lt;memory&gt; clinic</title>" in report.page
    assert "Testing a frozen model of" in report.page


def test_the_sensitivity_run_stands_beside_the_main_one(report_of):
    report = report_of("conversion")
    _, _, main, midway, *_ = report.rows("sensitivity-onset-midway")
    for row, assessment in (
        (main, report.content.assessment),
        (midway, report.content.other_protocols["onset-midway"]),
    ):
        assert row[3].startswith(f"{headline(assessment, 'cox', 'brier')['value']:.3f}")


def test_the_methods_follow_the_settings(report_of):
    usual = report_of("marked up")
    rules = usual.content.rules.model_copy(update={"where": "age > 60", "confirmed": True, "endpoint": "alzheimer"})
    design = replace(usual.content.design, folds=7, repeats=2, leave_out="site", harmonise="field_strength")
    methods = Report(replace(usual.content, rules=rules, design=design)).section("methods")
    for phrase in ("age > 60", "next assessment contradicted", "7-fold", "repeated 2 times", "one site", "ComBat"):
        assert phrase in methods
        assert phrase not in usual.section("methods")


def test_an_external_validation_says_what_differs(report_of):
    report = report_of("external")
    finding = report.section("finding")
    assert "Overlap was not checked" in finding
    assert "The model ran without memory" in finding
    assert "memory" not in report.section("methods")
    assert "refitting" not in report.page
    assert [row[0] for row in report.rows("case-mix") if "▲" in row[3]] == ["Age (years)"]
    assert len(report.rows("recalibration")) > 1


def test_the_checklist_lists_only_what_the_run_answers(report_of):
    internal, external = ({row[0] for row in report_of(kind).rows("tripod-ai")} for kind in ("conversion", "external"))
    assert external - internal == {"12f", "12g", "16", "20c", "24"}
    assert {"12c", "23b"} <= internal - external
    assert "no claim of compliance" in report_of("external").section("checklist")


def test_a_paper_is_shown_beside_both_protocols(report_of):
    report = report_of("paper")
    header, _, c_index = report.rows("side-by-side")
    assert "not comparable" in header[1]
    assert "later visits" in header[2]
    assert c_index[1] == "0.846"
    assert f"{headline(report.content.other_protocols['as-published'], 'span-aed', 'c_index')['low']:.3f}" in c_index[2]
    assert "have not reproduced them" in report.section("paper")
    assert ["ra-aed", "0.80"] in [row[:2] for row in report.rows("paper-table-4-encoders")]
    labels = report.csv("tables/side-by-side.csv").groupby("protocol")[["data", "selection"]].first()
    assert labels["data"].eq("synthetic").to_dict() == {"as-published": True, "default": True, "published": False}
    assert list(labels["selection"].dropna().index) == ["as-published"]


def test_on_adni_the_published_figures_are_comparable_and_still_theirs(report_of):
    content = report_of("paper").content
    report = Report(replace(content, paper=replace(content.paper, comparable=True)))
    assert "not comparable" not in report.page.lower()
    assert "have not reproduced them" in report.section("paper")


def test_paired_tests_read_as_the_variant_minus_the_full_model(report_of):
    report = report_of("paper")
    rows = {row[0]: row for row in report.rows("paper-table-4-encoders-paired")}
    assert rows["ra-aed"][1].startswith(f"{MINUS}0.")
    assert rows["cox"][1] == "+0.000"


def test_what_was_skipped_is_named_and_the_search_is_shown(report_of):
    report = report_of("paper")
    assert "Partly skipped. It was too slow. mlp-aed" in report.section("paper")
    assert ['"Radiomics"', "There are no scans."] in report.rows("skipped")
    assert report.rows("grid-search")[2] == ["beta = 20", "0.250", "1"]


@pytest.mark.parametrize(
    "options",
    [
        {"task": "conversion", "models": ["average"]},
        {"task": "forecast", "models": ["carry-forward"], "settings": {"forecast.risk": False}},
        {"task": "forecast", "models": ["cox"], "settings": {"forecast.scores": []}},
        {"task": "trajectory", "models": ["logistic"], "settings": {"trajectory.months": [12, 24]}},
    ],
)
def test_the_smallest_runs_have_a_report(options):
    settings = {**QUICK, **options.get("settings", {})}
    report = Report(forecog.cross_validate(crowd(22), **options | {"settings": settings}).content)
    assert "22 included" in report.words_in("figures/participant-flow.svg")
    assert not re.search(r"\bnan\b", report.section("finding") + report.section("participants"))


def test_a_rare_yes_is_withheld_from_a_models_card_and_the_case_mix():
    model = forecog.fit(marked_up_table(), task="conversion", model="cox", inputs=["age", "smoker", "hiv"])
    other = marked_up_table().assign(participant=lambda table: "new" + table["participant"])
    means = Report(forecog.validate(model, other).content).csv("tables/case-mix.csv").set_index("variable")
    assert means.loc["hiv", ["training", "new", "new_sd", "difference"]].isna().all()
    assert means.loc["smoker", ["training", "new"]].tolist() == pytest.approx([1 / 3] * 2, abs=0.001)
