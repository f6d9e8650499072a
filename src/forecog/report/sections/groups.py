"""Results for each subgroup, each study phase and each cohort."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd

from forecog.evaluation import (
    CALIBRATION_METRICS,
    NEW_COHORT,
    POOLED,
)
from forecog.report import wording
from forecog.report.answers import AcrossCohorts
from forecog.report.charts import (
    HALF,
    WIDE,
    Scale,
    forest,
    meta_forest,
)
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates

_ALSO = {"risk": CALIBRATION_METRICS, "classes": ("auc",)}
"""The metrics that are shown beside the main one, by the kind of target."""
_SHORT_LABELS = {"observed_expected": "O/E", "calibration_slope": "Slope"}


class Range(NamedTuple):
    """How far one metric varies between groups, as a caption gives it."""

    label: str
    lowest: str
    highest: str
    overall: str
    unshown: bool
    """Whether some people are in no group that has a figure. The overall one may then lie outside the range."""
    ranks_better_overall: bool
    """Whether it is a C or an AUC that is higher for everyone than in any group."""


def subgroup_figure(content: Content, estimates: Estimates) -> Figure | None:
    """The main metric, and for a risk also observed/expected."""
    groups, model, metrics = _groups(content, phases=False), estimates.first, list(_columns(estimates))
    if groups.empty or not metrics:
        return None
    named = {"Everyone": ""} | {f"{group.label}: {group.group}": group.subgroup for group in groups.itertuples()}
    drawn = [metric for metric in metrics if metric in (metrics[0], "observed_expected")]
    panels = []
    for metric in drawn:
        found = [(name, *estimates.get(model, metric, each), not each) for name, each in named.items()]
        rows = pd.DataFrame(found, columns=["label", "value", "low", "high", "marked"]).dropna(subset="value")
        reference = 1 if metric == "observed_expected" else estimates.get(model, metric)[0]
        if len(rows) > 1:
            title, x = estimates.subject(metric), estimates.scale(metric)
            panels.append(forest(rows, title=title, x=x, width=HALF if len(drawn) > 1 else WIDE, reference=reference))
    if not panels:
        return None
    facts = {"range": _range(groups, estimates, metrics[0]), "has_ratio": len(panels) > 1}
    return Figure("subgroups", f"How {model} does in each subgroup", panels=panels, facts=facts)


def subgroup_table(content: Content, estimates: Estimates) -> Table | None:
    groups, columns = _groups(content, phases=False), _columns(estimates)
    if groups.empty or not columns:
        return None
    rows = [_row(content, estimates, columns, _everyone(content, "Everyone"), "")]
    rows += [_row(content, estimates, columns, group, group.label) for group in groups.itertuples()]
    quoted = "observed_expected" if "observed_expected" in columns else next(iter(columns))
    return Table(
        "subgroups",
        f"Results of {estimates.first} by subgroup",
        header=_header(content, estimates, "Group", columns),
        rows=rows,
        data=_data(content, estimates, groups),
        facts={"range": _range(groups, estimates, quoted), "metrics": list(columns)},
    )


def phase_table(content: Content, estimates: Estimates) -> Table | None:
    groups, own = _groups(content, phases=True), _columns(estimates)
    if groups.empty or not own:
        return None
    simple = _columns(estimates, comparators=True)
    sets = {estimates.first: own}
    if rivals := dict.fromkeys(simple[metric] for metric in own if simple.get(metric, own[metric]) != own[metric]):
        sets[f"The simplest comparator: {wording.listed(rivals)}"] = {metric: simple.get(metric, "") for metric in own}
    phases = [_everyone(content, "All phases"), *groups.itertuples()]
    return Table(
        "phases",
        "Results within each study phase",
        header=_header(content, estimates, "Phase", own),
        rows=[_row(content, estimates, columns, phase, name) for name, columns in sets.items() for phase in phases],
        data=_data(content, estimates, groups),
        facts={"range": _range(groups, estimates, next(iter(own))), "metrics": list(own)},
    )


def _groups(content: Content, *, phases: bool) -> pd.DataFrame:
    table = content.assessment.subgroup_sizes
    if table.empty:
        return table
    table = table[table["variable"].eq("phase") == phases]
    return table.assign(subgroup=table["variable"] + "=" + table["group"])


def _everyone(content: Content, name: str) -> SimpleNamespace:
    assessment = content.assessment
    return SimpleNamespace(group=name, subgroup="", people=assessment.people, landmarks=assessment.landmarks)


def _range(groups: pd.DataFrame, estimates: Estimates, metric: str) -> Range | None:
    model = estimates.first
    scored = [group for group in groups.itertuples() if estimates.has(model, metric, group.subgroup)]
    scored.sort(key=lambda group: estimates.get(model, metric, group.subgroup)[0])
    if len(scored) < 2:
        return None
    lowest, highest = (
        f"{estimates.cell(model, metric, group.subgroup).text} ({group.label}: {group.group})"
        for group in (scored[0], scored[-1])
    )
    label, overall = estimates.definitions[metric].label, estimates.cell(model, metric).text
    above_all = estimates.get(model, metric)[0] > estimates.get(model, metric, scored[-1].subgroup)[0]
    return Range(
        label, lowest, highest, overall, len(scored) < len(groups), above_all and metric in ("c_index", "mauc")
    )


def _columns(estimates: Estimates, *, comparators: bool = False) -> dict[str, str]:
    """Each metric to show, with the model whose it is."""
    models = {
        metric: target.comparator if comparators else estimates.first
        for target in estimates.targets
        for metric in (target.metric, *_ALSO.get(target.kind, ()))
    }
    return {metric: model for metric, model in models.items() if estimates.has(model, metric)}


def _header(content: Content, estimates: Estimates, first: str, metrics: Iterable[str]) -> list[Cell | str]:
    sizes = ["People"] if content.task.baseline_only else ["People", "Landmarks"]
    return [first, *sizes, *(_SHORT_LABELS.get(metric, estimates.definitions[metric].label) for metric in metrics)]


def _row(content: Content, estimates: Estimates, columns: Mapping[str, str], group: Any, under: str) -> Row:
    sizes = [group.people] if content.task.baseline_only else [group.people, group.landmarks]
    results = (_result(estimates, model, metric, group.subgroup) for metric, model in columns.items())
    return Row([group.group, *map(wording.count, sizes), *results], under, marked=not group.subgroup)


def _result(estimates: Estimates, model: str, metric: str, subgroup: str) -> Cell | str:
    if estimates.is_withheld(metric, subgroup):
        return wording.WITHHELD
    cell = estimates.cell(model, metric, subgroup)
    return replace(cell, text=f"▲ {cell.text}") if estimates.is_flagged(model, metric, subgroup) else cell


def _data(content: Content, estimates: Estimates, groups: pd.DataFrame) -> pd.DataFrame:
    """Every model's results, and a row without any for each group that has none."""
    results = estimates.rows(subgroup=groups["subgroup"]).drop(columns="horizon")
    results = results.assign(target=[estimates.definitions[metric].target for metric in results["metric"]])
    keys = results[["model", "metric", "subgroup"]].itertuples(index=False)
    results = results.assign(flagged=[estimates.is_flagged(*key) for key in keys])
    reasons = content.assessment.subgroups[["target", "subgroup", "withheld"]]
    listed = groups[["subgroup", "people", "landmarks"]].merge(reasons, how="left", on="subgroup")
    return listed.merge(results.astype({"target": "str"}), how="left", on=["target", "subgroup"])


def cohort_figure(across: AcrossCohorts) -> Figure | None:
    """A forest plot for each metric that could be pooled."""
    panels = []
    for metric in across.pooled_metrics:
        definition = across.definitions[metric]
        rows = across.cohorts.of(across.model, metric, summaries=True)
        rows = rows.rename({POOLED: "Mean", NEW_COHORT: f"A new {across.noun}"})
        is_ratio = metric == "observed_expected"
        x = Scale(wording.capital(wording.reading(definition)), percent=definition.format.endswith("%"), log=is_ratio)
        width = HALF if len(across.pooled_metrics) > 1 else WIDE
        panels.append(
            meta_forest(rows, title=_cohort_heading(across, metric), x=x, width=width, reference=definition.ideal)
        )
    return Figure("cohorts", f"How {across.model} does in each {across.noun}", panels=panels) if panels else None


def cohort_table(across: AcrossCohorts) -> Table:
    metrics, people = across.metrics, across.cohorts.people
    rows = []
    for name, size in people.items():
        cells = [across.cell(name, each) if name in across.rows(each).index else wording.WITHHELD for each in metrics]
        rows.append(Row([name, wording.count(size), *cells]))
    gaps = any(wording.WITHHELD in row.cells for row in rows)
    if across.pooled_metrics:
        rows.append(Row(["Mean", "", *map(across.mean, metrics)], marked=True))
        ranges = (across.new_range(metric) or wording.DASH for metric in metrics)
        rows.append(Row([f"A new {across.noun}", "", *ranges], marked=True))
    return Table(
        "cohorts",
        f"Results of {across.model} in each {across.noun}",
        header=[wording.capital(across.noun), "People", *(_cohort_heading(across, metric) for metric in metrics)],
        rows=rows,
        data=across.cohorts.figures,
        facts={"gaps": gaps},
    )


def heterogeneity_table(across: AcrossCohorts) -> Table | None:
    labels = {metric: across.definitions[metric].label for metric in across.pooled_metrics}
    if not labels:
        return None
    rows = []
    for metric, label in labels.items():
        row = across.heterogeneity(metric)
        spread = [wording.number(row.tau, ".2f"), wording.number(row.i_squared, ".0%"), wording.p_value(row.p_value)]
        rows.append(Row([label, wording.count(row.cohorts), *spread]))
    return Table(
        "heterogeneity",
        f"How much the results differ by {across.noun}",
        header=["Metric", "Number pooled", "Tau", "I²", "p"],
        rows=rows,
        data=across.cohorts.heterogeneity,
        facts={"differing": [f"“{label}”" for metric, label in labels.items() if across.differs(metric)]},
    )


def _cohort_heading(across: AcrossCohorts, metric: str) -> str:
    label, years = across.definitions[metric].label, across.cohorts.horizon
    return f"{label} by {wording.when(years)}" if years and metric in CALIBRATION_METRICS else label
