"""A cohort in aggregate: people, visits, events, follow-up and gaps. Nothing here names a participant."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import count
from forecog.cohort.layouts.features import input_group
from forecog.cohort.vocabulary import DIAGNOSES


@dataclass(frozen=True)
class MeasureSummary:
    name: str
    modality: str
    source: str
    missing_at_baseline: float
    missing: float
    """The share of all visits, from 0 to 1."""
    values: str
    group: str = ""
    """The name of its kind, where there are too many to list."""


@dataclass(frozen=True)
class Summary:
    layout: str
    synthetic: bool
    participants: int
    visits: int
    """Rows that give only vital status are not visits."""
    without_visits: int
    at_baseline: dict[str, int]
    incident_dementias: int
    deaths: int
    known_alive: int
    """People known to be alive at some time after their last visit."""
    followed: int
    median_follow_up: float
    """Years to the last visit, among those who have more than one."""
    longest_follow_up: float
    measures: tuple[MeasureSummary, ...]

    @property
    def headline(self) -> str:
        size = f"{count(self.participants, 'participant')}, {count(self.visits, 'visit')}"
        return f"{'synthetic, ' * self.synthetic}{size}, {count(len(self.measures), 'measure')}"

    def facts(self) -> dict[str, str]:
        span = f"; median {self.median_follow_up:.1f} years, longest {self.longest_follow_up:.1f}" * bool(self.followed)
        return {
            "Layout": self.layout + " (synthetic)" * self.synthetic,
            "Participants": f"{self.participants:,}"
            + f", and {self.without_visits:,} with no visit" * bool(self.without_visits),
            "Visits": f"{self.visits:,}",
            "At baseline": ", ".join(f"{people:,} {label}" for label, people in self.at_baseline.items()) or "nobody",
            "Follow-up": f"{count(self.followed, 'person', 'people')} seen again{span}",
            "Events": f"{count(self.incident_dementias, 'new dementia')}, {count(self.deaths, 'death')}"
            + f"; {self.known_alive:,} known to be alive after their last visit" * bool(self.known_alive),
        }

    def table(self) -> list[tuple[str, ...]]:
        """A header and a row for each measure, with radiomics and each group of small regions on one row."""
        groups: dict[str, list[MeasureSummary]] = {}
        for each in sorted(self.measures, key=lambda each: bool(each.group)):
            groups.setdefault(each.group or each.name, []).append(each)
        rows: list[tuple[str, ...]] = [("measure", "modality", "missing at baseline", "at any visit", "values")]
        for name, (first, *others) in groups.items():
            values = count(1 + len(others), "measure") if first.group else first.values
            values += f" [{first.source}]" * bool(first.source)
            rows.append((name, first.modality, f"{first.missing_at_baseline:.0%}", f"{first.missing:.0%}", values))
        return rows

    def html(self) -> str:
        facts = "".join(f"<tr><th>{name}</th><td>{escape(fact)}</td></tr>" for name, fact in self.facts().items())
        header, *rows = self.table()
        cells = [_html_row("th", header), *(_html_row("td", row) for row in rows)]
        return f"<table>{facts}</table><details><summary>Measures</summary><table>{''.join(cells)}</table></details>"


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def is_visit(rows: pd.DataFrame, measures: Mapping[str, Measure]) -> pd.Series:
    people, diagnosis = rows["participant"].array, rows["diagnosis"].array
    empty = diagnosis.isna()
    if empty.any():
        empty = empty & people.duplicated() & ~people.duplicated(keep="last")
    if empty.any():
        empty[empty] = rows.loc[empty, list(measures)].isna().to_numpy().all(axis=1)
    return pd.Series(~empty & (diagnosis != "dead"), rows.index)


def summarise_visits(
    rows: pd.DataFrame, measures: Mapping[str, Measure], *, layout: str, synthetic: bool, without_visits: int
) -> Summary:
    dead = rows["diagnosis"] == "dead"
    visits = rows[is_visit(rows, measures)]
    first = ~visits["participant"].duplicated().to_numpy()
    labels = visits["diagnosis"][first].fillna("undiagnosed").value_counts()
    spans = visits["years"][~visits["participant"].duplicated(keep="last") & ~first]
    diagnosed = visits.loc[visits["diagnosis"].notna(), ["participant", "diagnosis"]]
    demented = diagnosed["diagnosis"] == "dementia"
    prevalent = (demented & ~diagnosed["participant"].duplicated()).sum()
    return Summary(
        layout=layout,
        synthetic=synthetic,
        participants=int(first.sum()),
        visits=len(visits),
        without_visits=without_visits,
        at_baseline={label: int(labels[label]) for label in (*DIAGNOSES, "undiagnosed") if label in labels},
        incident_dementias=int(diagnosed["participant"][demented].nunique() - prevalent),
        deaths=int(dead.sum()),
        known_alive=len(rows) - len(visits) - int(dead.sum()),
        followed=len(spans),
        median_follow_up=float(spans.median()) if len(spans) else 0.0,
        longest_follow_up=float(spans.max()) if len(spans) else 0.0,
        measures=tuple(_describe(measure, visits[name], first) for name, measure in measures.items()),
    )


def _describe(measure: Measure, column: pd.Series, first: np.ndarray) -> MeasureSummary:
    gaps = column.isna().to_numpy()
    at_baseline, overall = (float(each.mean()) if len(each) else 1.0 for each in (gaps[first], gaps))
    group = input_group(measure)
    listed = group == measure.modality != "radiomics"
    values = _values(column, measure.unit)
    return MeasureSummary(
        measure.name, measure.modality, measure.source, at_baseline, overall, values, "" if listed else group
    )


def _values(column: pd.Series, unit: str) -> str:
    if column.isna().all():
        return "none"
    if not pd.api.types.is_numeric_dtype(column):
        return count(column.nunique(), "category", "categories")
    low, median, high = np.nanpercentile(column, [5, 50, 95])
    return f"median {median:.4g}{f' {unit}' * (unit not in ('', 'points'))}, 90% in {low:.4g} to {high:.4g}"
