"""Results at each horizon, for any target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from forecog.report import wording
from forecog.report.charts import Scale
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Row, Table, Text
from forecog.report.estimates import Estimates, Target


def horizon_label(content: Content, years: float) -> str:
    return wording.when(years, months=bool(content.question.horizons))


def time_scale(content: Content, *, first: bool = False) -> tuple[Scale, float]:
    """The axis of horizons, from every landmark or from the `first`, and what to multiply years by for it."""
    if horizons := content.question.horizons:
        months = [12 * years for years in horizons]
        return Scale("Months from baseline", ticks=months if len(months) < 8 else None), 12
    return Scale(f"Years from {wording.origin(content, first=first)}", (0, None)), 1


def by_horizon(
    content: Content, estimates: Estimates, targets: Sequence[Target], columns: Mapping[str, str], caption: str
) -> Iterator[Block]:
    """The leading model's metrics for targets of one kind, with the comparator's first beside them.

    `columns` maps metrics to their headings.
    """
    model, comparator = estimates.leading(targets[0]), targets[0].comparator
    wanted = [(model, metric) for metric in columns]
    if comparator not in ("", model):
        wanted.insert(1, (comparator, wanted[0][1]))
    data = estimates.rows(metric=[each for t in targets for each in estimates.metrics_of(t)], subgroup=[""])
    data = data.dropna(subset="horizon").drop(columns="subgroup")
    present = set(zip(data["model"], data["metric"], strict=True))
    wanted = [(who, metric) for who, metric in wanted if any((who, t.metric_named(metric)) in present for t in targets)]
    rows = [row for target in targets for row in _rows(content, estimates, target, wanted, grouped=len(targets) > 1)]
    subject = wording.capital(targets[0].label) if len(targets) == 1 else "Scores"
    gaps = _not_estimable(content, targets)
    if not rows:
        yield Text(f"{subject}: no results by horizon. {gaps}")
        return
    header: list[Cell | str] = ["Horizon", "People", *(Cell(columns[metric], who) for who, metric in wanted)]
    finding = _trend(content, estimates, targets[0], *wanted[0])
    name, title = f"{targets[0].kind}-by-horizon", f"{subject} by horizon"
    yield Table(name, title, f"{caption} {gaps}", header, rows, data, finding=finding)


def _trend(content: Content, estimates: Estimates, target: Target, model: str, short_name: str) -> str:
    metric = target.metric_named(short_name)
    values = [
        f"{estimates.cell(model, metric, horizon=years).text} at {horizon_label(content, years)}"
        for years in estimates.horizons(target.name)
        if estimates.has(model, metric, horizon=years)
    ]
    ends = wording.listed(dict.fromkeys([*values[:1], *values[-1:]]))
    return f"{wording.capital(estimates.definitions[metric].label)} for {model} is {ends}." if ends else ""


def _rows(
    content: Content, estimates: Estimates, target: Target, wanted: Sequence[tuple[str, str]], *, grouped: bool
) -> Iterator[Row]:
    horizons = content.assessment.horizons
    horizons = horizons[horizons["target"].eq(target.name) & horizons["estimable"]]
    followed = {0.0: ""} | {row.horizon: wording.count(row.people) for row in horizons.itertuples()}
    named = [(model, target.metric_named(metric)) for model, metric in wanted]
    group = wording.with_unit(target.label, estimates.unit(target.metric)) if grouped else ""
    for years, people in followed.items():
        if any(estimates.has(*each, horizon=years) for each in named):
            heading = Cell(horizon_label(content, years), "" if years else "no forecast")
            cells = (estimates.cell(*each, horizon=years) for each in named)
            yield Row([heading, people, *cells], group)


def _not_estimable(content: Content, targets: Sequence[Target]) -> str:
    horizons = content.assessment.horizons
    horizons = horizons[horizons["target"].isin([target.name for target in targets]) & ~horizons["estimable"]]
    gaps = dict.fromkeys(f"{horizon_label(content, row.horizon)} ({row.reason})" for row in horizons.itertuples())
    return f"Not estimable: {wording.listed(gaps)}." if gaps else ""
