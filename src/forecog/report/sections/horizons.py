"""The table of results at each horizon, for any target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Row, Table, Text
from forecog.report.estimates import Estimates, Target


def horizon_label(content: Content, years: float) -> str:
    return wording.when(years, months=bool(content.question.horizons))


def by_horizon(
    content: Content, estimates: Estimates, target: Target, columns: Mapping[str, str], *, name: str, caption: str
) -> Iterator[Block]:
    """The leading model's metrics, with the comparator's first one beside them. `columns` maps metrics to headings."""
    model, horizons = estimates.leading(target), content.assessment.horizons
    horizons = horizons[horizons["target"] == target.target]
    followed = {row.horizon: wording.count(row.people) for row in horizons[horizons["estimable"]].itertuples()}
    wanted = [(model, metric) for metric in columns]
    if target.comparator not in ("", model):
        wanted.insert(1, (target.comparator, wanted[0][1]))
    times = [years for years in (0.0, *followed) if any(estimates.has(*each, horizon=years) for each in wanted)]
    wanted = [each for each in wanted if any(estimates.has(*each, horizon=years) for years in times)]
    rows = [
        Row(
            [
                _heading(content, years),
                followed.get(years, ""),
                *(estimates.cell(*each, horizon=years) for each in wanted),
            ]
        )
        for years in times
    ]
    gaps = _not_estimable(content, list(horizons[~horizons["estimable"]].itertuples()))
    if not rows:
        yield Text(f"{wording.capital(target.label)} has no results by horizon. {gaps}")
        return
    data = estimates.rows(metric=estimates.metrics_of(target), subgroup=[""]).dropna(subset="horizon")
    yield Table(
        name,
        f"{wording.capital(target.label)} by horizon",
        f"{caption} {gaps}",
        ["Horizon", "People", *(Cell(columns[metric], who) for who, metric in wanted)],
        rows,
        data.drop(columns="subgroup"),
    )


def _heading(content: Content, years: float) -> Cell:
    return Cell(horizon_label(content, years), "" if years else "no forecast")


def _not_estimable(content: Content, horizons: Sequence[Target]) -> str:
    gaps = [f"{horizon_label(content, row.horizon)} ({row.reason})" for row in horizons]
    return f"Not estimable: {wording.listed(gaps)}." if gaps else ""
