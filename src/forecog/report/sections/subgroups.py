"""Results for the kinds of people whom a model might serve less well, and within each study phase."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from forecog.report import wording
from forecog.report.charts import WIDE, forest
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table
from forecog.report.estimates import Estimates

_ALSO = {"risk": ("observed_expected",), "classes": ("auc",)}
_WITHHELD = 'Results that rest on under ten people, or ten events, are withheld. "People" is the most for any outcome.'


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    groups = _groups(content, phases=False)
    metrics = _metrics(estimates, [estimates.first])
    if groups.empty or not metrics:
        return
    yield from _figure(groups, estimates, metrics[0])
    rows = [_row(estimates, estimates.first, metrics, "Everyone", "", content.assessment.people, "")]
    rows += [
        _row(estimates, estimates.first, metrics, g.group, g.subgroup, g.people, g.label) for g in groups.itertuples()
    ]
    yield Table(
        "subgroups",
        f"Results of {estimates.first} by subgroup",
        f"Look for a group with worse errors, or an observed/expected far from 1. {_WITHHELD}",
        _header(estimates, "Group", metrics),
        rows,
        _data(content, estimates, groups),
    )


def within_phases(content: Content, estimates: Estimates) -> Iterator[Table]:
    groups = _groups(content, phases=True)
    models = list(dict.fromkeys([estimates.first, *(target.comparator for target in estimates.targets)]))
    models = [model for model in models if _metrics(estimates, [model])]
    if groups.empty or not models:
        return
    metrics, rows = _metrics(estimates, models), []
    for model in models:
        rows.append(_row(estimates, model, metrics, "All phases", "", content.assessment.people, model))
        rows += [_row(estimates, model, metrics, g.group, g.subgroup, g.people, model) for g in groups.itertuples()]
    yield Table(
        "phases",
        "Results within each study phase",
        "Within a phase, knowing the phase is no help. If a result is better overall than in any phase, part of it "
        f"comes from telling the phases apart. {_WITHHELD} A phase with only one class has no AUC.",
        _header(estimates, "Phase", metrics),
        rows,
        _data(content, estimates, groups),
    )


def _groups(content: Content, *, phases: bool) -> pd.DataFrame:
    table = content.assessment.subgroups
    if table.empty:
        return table
    table = table[table["variable"].eq("phase") == phases]
    return table.groupby(["label", "group", "subgroup"], sort=False, as_index=False)["people"].max()


def _metrics(estimates: Estimates, models: Sequence[str]) -> list[str]:
    wanted = (metric for target in estimates.targets for metric in (target.metric, *_ALSO.get(target.kind, ())))
    return [metric for metric in wanted if any(estimates.has(model, metric) for model in models)]


def _header(estimates: Estimates, first: str, metrics: Sequence[str]) -> list[str]:
    return [first, "People", *(estimates.definitions[metric].label.replace("/", " / ") for metric in metrics)]


def _row(
    estimates: Estimates, model: str, metrics: Sequence[str], name: str, subgroup: str, people: float, under: str
) -> Row:
    def cell(metric: str) -> Cell:
        absent = estimates.has(model, metric) and not estimates.has(model, metric, subgroup)
        withheld = absent and estimates.is_withheld(metric, subgroup)
        return Cell("", wording.WITHHELD) if withheld else estimates.cell(model, metric, subgroup)

    return Row([name, wording.count(people), *map(cell, metrics)], under, marked=not subgroup)


def _data(content: Content, estimates: Estimates, groups: pd.DataFrame) -> pd.DataFrame:
    """Every model's results, and a row without any for each group that is withheld."""
    results = estimates.rows(subgroup=groups["subgroup"]).drop(columns="horizon")
    results = results.assign(target=[estimates.definitions[metric].target for metric in results["metric"]])
    listed = content.assessment.subgroups[["target", "subgroup", "people", "withheld"]]
    listed = listed[listed["subgroup"].isin(groups["subgroup"])]
    return listed.merge(results.astype({"target": "str"}), how="left", on=["target", "subgroup"])


def _figure(groups: pd.DataFrame, estimates: Estimates, metric: str) -> Iterator[Figure]:
    model = estimates.first
    named = {"Everyone": ""} | {f"{group.label}: {group.group}": group.subgroup for group in groups.itertuples()}
    found = [(name, *estimates.get(model, metric, each), not each) for name, each in named.items()]
    rows = pd.DataFrame(found, columns=["label", "value", "low", "high", "marked"]).dropna(subset="value")
    if len(rows) > 1:
        label, overall = estimates.definitions[metric].label, estimates.get(model, metric)[0]
        yield Figure(
            "subgroups",
            f"{label} of {model} by subgroup",
            "The dotted line is the value for everyone. Look for a 95% interval that lies wholly to its worse side. "
            "People are harder to rank within a narrow group, and among this many groups one may stray by chance.",
            [forest(rows, title=label, x=estimates.scale(metric), width=WIDE, reference=overall)],
        )
