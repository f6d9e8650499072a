"""Each count and headline figure is the same wherever a report gives it: in any section, and in any CSV file."""

import re

import pandas as pd
import pytest

import forecog
from tests.report.reading import Report
from tests.synthetic import QUICK, crowd

METRIC_KEYS = ["model", "metric", "subgroup", "horizon"]


def whole(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def test_the_number_of_people_is_the_same_everywhere(any_report):
    report, flow = any_report, any_report.csv("tables/participant-flow-points.csv").groupby("step")["people"].sum()
    sizes = report.csv("tables/characteristics.csv").query("variable == 'people'").set_index("group")["people"]
    headings = [whole(heading.rpartition("=")[2]) for heading in report.rows("characteristics")[0] if "=" in heading]
    counts = {
        "subtitle": whole(re.search(r'class="subtitle">.*?([\d,]+ people)', report.page)[1]),
        "methods": whole(re.search(r"We studied (\S+)", report.section("methods"))[1]),
        "caption": whole(re.search(r"(\S+) were included", report.section("participants"))[1]),
        "diagram": whole(next(word for word in report.words_in("figures/participant-flow.svg") if "included" in word)),
        "included": flow["included"],
        "not left out": flow["cohort"] - flow.get("left out", 0),
        "outcomes": flow["outcome"],
        "table 1": headings[0],
        "its groups": sum(headings[1:]),
        "its file": sizes["all"],
        "its file's groups": sizes.drop("all").sum(),
        "subgroups": whole(report.rows("subgroups")[1][1]),
    }
    assert counts == dict.fromkeys(counts, report.content.assessment.people)


def test_table_1_adds_up_down_and_across(any_report):
    table = any_report.csv("tables/characteristics.csv").fillna({"level": ""})
    sizes = table.query("variable == 'people'").set_index("group")["people"]
    down = table.groupby(["group", "variable"]).agg(
        people=("people", lambda counts: counts.sum(skipna=False)), missing=("missing", "first")
    )
    totals = down.dropna().sum(axis=1)
    assert len(totals) > 10
    assert totals.tolist() == sizes[totals.index.get_level_values("group")].tolist()
    across = table.pivot(index=["variable", "level"], columns="group", values="people").dropna()
    assert across.pop("all").tolist() == across.sum(axis=1).tolist()

    gaps = any_report.content.assessment.missingness.merge(table, on=["variable", "group"])
    assert gaps["missing_x"].tolist() == gaps["missing_y"].tolist()


def test_subgroups_add_up_to_the_people_and_to_the_landmarks(any_report):
    assessment, (header, everyone, *rows) = any_report.content.assessment, any_report.rows("subgroups")
    totals = {"People": assessment.people, "Landmarks": assessment.landmarks}
    assert ("Landmarks" in header) == (assessment.landmarks > assessment.people)
    table = pd.DataFrame([dict(zip(header, row, strict=False)) for row in rows])
    table["variable"] = table["Group"].where(table["People"].isna()).ffill()
    for column in set(totals) & set(header):
        shown = table.dropna(subset="People").groupby("variable")[column].agg(list)
        sums = [sum(map(whole, counts)) for counts in shown if "withheld" not in counts]
        assert set(sums) == {totals[column]} == {whole(everyone[header.index(column)])}

    saved = any_report.csv("tables/subgroups.csv").drop_duplicates("subgroup").set_index("subgroup")["people"]
    described = any_report.csv("tables/characteristics.csv").query("variable == 'sex' and group == 'all'")
    assert saved[["sex=F", "sex=M"]].tolist() == described["people"].tolist()


def test_every_file_gives_a_metric_the_same_value(any_report):
    assessed = any_report.content.assessment.metrics.fillna({"horizon": -1}).set_index(METRIC_KEYS)
    files = 0
    for file in any_report.named(".csv"):
        table = any_report.csv(file)
        if {"model", "metric", "value"} <= set(table) and "as-the-target" not in file:
            table = table[table.get("protocol", pd.Series("default", table.index)) == "default"].dropna(subset="value")
            keys = table.reindex(columns=METRIC_KEYS).astype(object).fillna({"subgroup": "", "horizon": -1})
            expected = assessed.loc[list(keys.itertuples(index=False, name=None))]
            for column in ("value", "low", "high"):
                assert table[column].tolist() == pytest.approx(expected[column].tolist(), abs=1e-6, nan_ok=True), file
            files += 1
    assert files >= 4


def test_the_headline_figures_are_the_same_in_every_section(any_report):
    assessment = any_report.content.assessment
    first, values = assessment.models[0], assessment.headline.set_index(["model", "metric"])["value"]
    differences = any_report.csv("tables/differences.csv") if "tables/differences.csv" in any_report.files else None
    for target in assessment.targets.itertuples():
        if (first, target.metric) not in values:
            continue
        text = assessment.definitions[target.metric].show(values[first, target.metric])
        for section in ("finding", "comparison", "subgroups"):
            assert text in any_report.section(section), (target.metric, section)
        if target.comparator != first:
            paired = differences.query("kind == 'comparator'").set_index(["model", "metric"])["difference"]
            gap = values[first, target.metric] - values[target.comparator, target.metric]
            assert paired[first, target.metric] == pytest.approx(gap, abs=1e-6)


@pytest.mark.parametrize("kind", ["forecast", "conversion", "external"])
def test_the_first_screens_calibration_is_that_of_the_tables(report_of, kind):
    report = report_of(kind)
    when, ratio, slope = re.search(
        r"By (\S+ years?), the observed risk was (\S+) times .*? slope was (\S+)", report.section("finding")
    ).groups()
    header, *rows = report.rows("risk-by-horizon")
    row = dict(
        zip((heading.split()[0] for heading in header), next(row for row in rows if row[0] == when), strict=True)
    )
    assert (row["O/E"].split()[0], row["Slope"].split()[0]) == (ratio, slope)
    assert [cell.split()[0] for cell in report.rows("metrics-calibration")[1][1:3]] == [slope, ratio]


@pytest.mark.parametrize("kind", ["forecast", "conversion", "external"])
def test_the_cohorts_curve_counts_each_person_at_risk_once(report_of, kind):
    report = report_of(kind)
    outcomes = report.csv("tables/participant-flow-points.csv").query("step == 'outcome'").set_index("label")["people"]
    at_risk = outcomes.drop(["had it from the start", "not followed for it"], errors="ignore").sum()
    starts = report.csv("tables/survival-curves-points.csv").query("years == 0 and outcome == 'endpoint'")
    assert starts.groupby("grouping")["people"].sum()[["everyone", "risk"]].tolist() == [at_risk] * 2


def test_methods_counts_the_people_whom_the_flow_diagram_leaves_out():
    table = crowd(120)
    table.loc[table.groupby("participant").ngroup() < 8, "memory"] = None
    options = {"task": "conversion", "models": ["cox"], "added_value": ["memory"], "settings": QUICK}
    report = Report(forecog.cross_validate(table, **options).content)
    assert "8 with no memory" in report.words_in("figures/participant-flow.svg")
    assert "Of the 120 people in the table, we left out 8 with no memory." in report.section("methods")
    assert not re.search("Nobody[^.]* left out", report.page)


@pytest.mark.parametrize("kind", ["forecast", "conversion", "external"])
def test_the_interval_of_a_calibration_point_reaches_zero_only_from_zero(report_of, kind):
    bins = report_of(kind).csv("tables/calibration-points.csv")
    assert bins["observed"].between(bins["low"], bins["high"]).all()
    assert (bins["high"] - bins["low"] > 0.02).all()
    assert (bins.loc[bins["observed"] > 0.15, "low"] > 0).all()


def test_a_risk_over_landmarks_is_told_from_one_over_people():
    report = Report(forecog.validate(forecog.fit(crowd(120), model="cox", inputs=["mmse"]), crowd(120, seed=1)).content)
    assert "Each person counts once here. The other results count every landmark" in report.section("risk")
    assert "Observed risk of landmarks" in report.rows("recalibration")[0]


def test_a_range_over_subgroups_says_when_it_leaves_people_out(report_of):
    with_gaps, without = report_of("conversion"), report_of("marked up")
    assert any("withheld" in row for row in with_gaps.rows("subgroups"))
    assert "among the groups that can be shown" in with_gaps.section("subgroups")
    assert not any("withheld" in row for row in without.rows("subgroups"))
    assert "among the groups that can be shown" not in without.section("subgroups")


def test_the_sample_size_is_the_same_in_its_table_and_in_methods(report_of):
    report = report_of("conversion")
    _, (_, _, people, events), *_, (_, _, have, have_events) = report.rows("sample-size")
    assert f"call for {people} people and {events} events" in report.section("methods")
    assert f"We had {have} people at risk and {have_events} events" in report.section("methods")
    assert f"reached dementia: {have_events}" in report.words_in("figures/participant-flow.svg")
