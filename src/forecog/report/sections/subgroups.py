"""Results for the kinds of people whom a model might serve less well, and within each study phase."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.charts import WIDE, forest
from forecog.report.content import Content
from forecog.report.document import Block, Figure, Row, Table
from forecog.report.estimates import Estimates

_ALSO = {"risk": ("observed_expected",), "classes": ("auc",)}
_WITHHELD = "A result that rests on under ten people, or ten events, is withheld."


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    groups, columns = _groups(content, phases=False), _columns(estimates, comparators=False)
    if groups.empty or not columns:
        return
    metric = next(iter(columns))
    yield from _figure(groups, estimates, metric)
    rows = [_row(content, estimates, columns, _everyone(content, "Everyone"), "")]
    rows += [_row(content, estimates, columns, group, group.label) for group in groups.itertuples()]
    ratio = " Observed/expected risk (O/E) should be near 1." if "observed_expected" in columns else ""
    yield Table(
        "subgroups",
        f"Results of {estimates.first} by subgroup",
        f"{_counting(content)}{_WITHHELD}{ratio}",
        _header(content, estimates, "Group", columns),
        rows,
        _data(content, estimates, groups),
        finding=_spread(groups, estimates, "observed_expected" if ratio else metric),
    )


def within_phases(content: Content, estimates: Estimates) -> Iterator[Table]:
    groups, own = _groups(content, phases=True), _columns(estimates, comparators=False)
    if groups.empty or not own:
        return
    simple = _columns(estimates, comparators=True)
    sets = {estimates.first: own}
    if rivals := dict.fromkeys(simple[metric] for metric in own if simple.get(metric, own[metric]) != own[metric]):
        sets[f"The simplest comparator: {wording.listed(rivals)}"] = {metric: simple.get(metric, "") for metric in own}
    one_class = " A phase with one class has no AUC." if "auc" in own else ""
    phases = [_everyone(content, "All phases"), *groups.itertuples()]
    yield Table(
        "phases",
        "Results within each study phase",
        "Within a phase, knowing the phase is no help. If a result is better overall than in any phase, part of it "
        f"comes from telling the phases apart. {_counting(content)}{_WITHHELD}{one_class}",
        _header(content, estimates, "Phase", own),
        [_row(content, estimates, columns, phase, name) for name, columns in sets.items() for phase in phases],
        _data(content, estimates, groups),
        finding=_spread(groups, estimates, next(iter(own))),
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


def _counting(content: Content) -> str:
    if content.task.baseline_only:
        return ""
    return "Results are for a group's landmarks. People can change group, and are counted where they began. "


def _spread(groups: pd.DataFrame, estimates: Estimates, metric: str) -> str:
    model = estimates.first
    scored = [group for group in groups.itertuples() if estimates.has(model, metric, group.subgroup)]
    scored.sort(key=lambda group: estimates.get(model, metric, group.subgroup)[0])
    if len(scored) < 2:
        return "Too few groups are large enough to compare."
    lowest, highest = (
        f"{estimates.cell(model, metric, group.subgroup).text} ({group.label}: {group.group})"
        for group in (scored[0], scored[-1])
    )
    label, overall = estimates.definitions[metric].label, estimates.cell(model, metric).text
    return f"{wording.capital(label)} runs from {lowest} to {highest}, and is {overall} overall."


def _columns(estimates: Estimates, *, comparators: bool) -> dict[str, str]:
    """Each metric to show, with the model whose it is."""
    models = {
        metric: target.comparator if comparators else estimates.first
        for target in estimates.targets
        for metric in (target.metric, *_ALSO.get(target.kind, ()))
    }
    return {metric: model for metric, model in models.items() if estimates.has(model, metric)}


def _header(content: Content, estimates: Estimates, first: str, metrics: Iterable[str]) -> list[str]:
    labels = ("O/E" if metric == "observed_expected" else estimates.definitions[metric].label for metric in metrics)
    return [first, "People", *([] if content.task.baseline_only else ["Landmarks"]), *labels]


def _row(content: Content, estimates: Estimates, columns: Mapping[str, str], group: Any, under: str) -> Row:
    sizes = [group.people] if content.task.baseline_only else [group.people, group.landmarks]
    subgroup = group.subgroup
    results = (
        wording.WITHHELD if estimates.is_withheld(metric, subgroup) else estimates.cell(model, metric, subgroup)
        for metric, model in columns.items()
    )
    return Row([group.group, *map(wording.count, sizes), *results], under, marked=not subgroup)


def _data(content: Content, estimates: Estimates, groups: pd.DataFrame) -> pd.DataFrame:
    """Every model's results, and a row without any for each group that has none."""
    results = estimates.rows(subgroup=groups["subgroup"]).drop(columns="horizon")
    results = results.assign(target=[estimates.definitions[metric].target for metric in results["metric"]])
    reasons = content.assessment.subgroups[["target", "subgroup", "withheld"]]
    listed = groups[["subgroup", "people", "landmarks"]].merge(reasons, how="left", on="subgroup")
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
            "The dotted line is the value for everyone, and bars are 95% intervals. Among this many groups, one may "
            "stray by chance. Groups too small to show are not drawn.",
            [forest(rows, title=estimates.subject(metric), x=estimates.scale(metric), width=WIDE, reference=overall)],
            finding=_spread(groups, estimates, metric),
        )
