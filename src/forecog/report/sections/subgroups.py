"""Results for the kinds of people whom a model might serve less well, and within each study phase."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from forecog.report import wording
from forecog.report.charts import WIDE, forest
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Figure, Row, Table
from forecog.report.estimates import Estimates

_ALSO = {"risk": ("observed_expected",), "classes": ("auc",)}
_WITHHELD = 'Results that rest on under ten people, or ten events, are withheld. "People" is the most for any outcome.'


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    groups, columns = _groups(content, phases=False), _columns(estimates, comparators=False)
    if groups.empty or not columns:
        return
    yield from _figure(groups, estimates, next(iter(columns)))
    rows = [_row(estimates, columns, "Everyone", "", content.assessment.people, "")]
    rows += [
        _row(estimates, columns, each.group, each.subgroup, each.people, each.label) for each in groups.itertuples()
    ]
    ratio = ", or whose observed/expected risk (O/E) is far from 1" if "observed_expected" in columns else ""
    yield Table(
        "subgroups",
        f"Results of {estimates.first} by subgroup",
        f"Look for a group with worse results{ratio}. {_WITHHELD}",
        _header(estimates, "Group", columns),
        rows,
        _data(content, estimates, groups),
    )


def within_phases(content: Content, estimates: Estimates) -> Iterator[Table]:
    groups, own = _groups(content, phases=True), _columns(estimates, comparators=False)
    if groups.empty or not own:
        return
    simple = _columns(estimates, comparators=True)
    sets = {estimates.first: own}
    if rivals := list(
        dict.fromkeys(simple[metric] for metric in own if simple.get(metric, own[metric]) != own[metric])
    ):
        sets[f"The simplest comparator: {wording.listed(rivals)}"] = {metric: simple.get(metric, "") for metric in own}
    rows = []
    for name, columns in sets.items():
        rows.append(_row(estimates, columns, "All phases", "", content.assessment.people, name))
        rows += [_row(estimates, columns, each.group, each.subgroup, each.people, name) for each in groups.itertuples()]
    yield Table(
        "phases",
        "Results within each study phase",
        "Within a phase, knowing the phase is no help. If a result is better overall than in any phase, part of it "
        f"comes from telling the phases apart. {_WITHHELD} A phase with only one class has no AUC.",
        _header(estimates, "Phase", own),
        rows,
        _data(content, estimates, groups),
    )


def _groups(content: Content, *, phases: bool) -> pd.DataFrame:
    table = content.assessment.subgroups
    if table.empty:
        return table
    table = table[table["variable"].eq("phase") == phases]
    return table.groupby(["label", "group", "subgroup"], sort=False, as_index=False)["people"].max()


def _columns(estimates: Estimates, *, comparators: bool) -> dict[str, str]:
    """Each metric to show, with the model whose it is."""
    models = {
        metric: target.comparator if comparators else estimates.first
        for target in estimates.targets
        for metric in (target.metric, *_ALSO.get(target.kind, ()))
    }
    return {metric: model for metric, model in models.items() if estimates.has(model, metric)}


def _header(estimates: Estimates, first: str, metrics: Iterable[str]) -> list[str]:
    labels = ("O/E" if metric == "observed_expected" else estimates.definitions[metric].label for metric in metrics)
    return [first, "People", *labels]


def _row(estimates: Estimates, columns: Mapping[str, str], name: str, subgroup: str, people: float, under: str) -> Row:
    cells = (
        Cell("", wording.WITHHELD)
        if estimates.is_withheld(metric, subgroup)
        else estimates.cell(model, metric, subgroup)
        for metric, model in columns.items()
    )
    return Row([name, wording.count(people), *cells], under, marked=not subgroup)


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
