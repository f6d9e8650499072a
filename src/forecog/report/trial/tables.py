"""The plan's tables, with a row a cut-off."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf, isnan

import pandas as pd

from forecog.report.document import Cell, Row, Table
from forecog.report.trial.content import TrialContent
from forecog.report.wording import WITHHELD, capital, estimate, listed, number

Columns = Mapping[str, tuple[str, str]]
"""By heading, a figure's name and its format."""

_INTERVALS = "Beneath each figure is its 95% interval."


def cutoff_label(cutoff: float) -> str:
    return f"{100 * cutoff:g}% or more" if cutoff else "Everyone"


def cell(row: pd.Series, name: str, spec: str) -> Cell:
    """The format `money` is in thousands or millions."""
    value, low, high = (row.get(name + end, float("nan")) for end in ("", "_low", "_high"))
    if isnan(value):
        return Cell(WITHHELD)
    if value == inf:
        return Cell("no worsening")
    size, sign = (1e6, "M") if value >= 1e6 else (1e3, "k")
    if spec == "money":
        value, low, high, spec = value / size, low / size, high / size, ".1f"
    else:
        sign = ""
    shown = (
        Cell(number(value, spec), f"{number(low, spec)} or more") if high == inf else estimate(value, low, high, spec)
    )
    return Cell(shown.text + sign, shown.detail)


def sizes(content: TrialContent, kind: str) -> Table:
    outcome = {"Event rate": ("event_rate", ".1%")}
    caption = f"The event rate is the share who reach {content.endpoint} within {content.length}, untreated."
    if kind == "score":
        outcome = {"Mean change": ("score_change", "+.2f"), "Its SD": ("score_sd", ".2f")}
        caption = f"The change is over {content.length}, untreated. Sizes are for ANCOVA on the ordinary covariates."
    effort = {"Randomise": (f"{kind}_randomise", ".0f"), "Screen": (f"{kind}_screen", ".0f")}
    columns = {"Pass": ("passing", ".0%"), **outcome, **effort, "Cost": (f"{kind}_cost", "money")}
    title = f"People needed to detect {content.aims[kind]}"
    return _by_cutoff(content, f"trial-{kind}", title, f"{caption} Both arms are counted. {_INTERVALS}", columns)


def savings(content: TrialContent, kind: str) -> Table:
    columns = {
        "Unadjusted": ("event_randomise" if kind == "event" else "score_unadjusted", ".0f"),
        "Ordinary adjustment": (f"{kind}_ordinary", ".0f"),
        "With the forecast too": (f"{kind}_prognostic", ".0f"),
        "Saving": (f"{kind}_saving", ".1%"),
    }
    ordinary = f"baseline {listed(content.adjusted_for)}" if content.adjusted_for else "nothing, as the table has none"
    caption = f"Ordinary adjustment is for {ordinary}. The saving is what the forecast adds to that. {_INTERVALS}"
    title = f"People to randomise for {content.aims[kind]}, by analysis"
    return _by_cutoff(content, f"trial-{kind}-adjusted", title, caption, columns)


def screened_out(content: TrialContent) -> Table:
    shares, table = content.plan.screened_out, content.plan.table
    shown = [row for _, row in table[(table["cutoff"] > 0) & table["passing"].notna()].iterrows()]
    overall = (pd.Series({f"out{end}": 1 - row[f"passing{other}"] for end, other in _FLIPPED.items()}) for row in shown)
    rows = [
        Row(["Everyone", *(cell(row, "out", ".0%") for row in overall)], marked=True),
        Row(["Event rate of those screened out", *(cell(row, "excluded_rate", ".1%") for row in shown)]),
    ]
    for (variable, group, people), part in shares.groupby(["variable", "group", "people"], sort=False):
        cells = (
            Cell(row["withheld"]) if isnan(row["share"]) else cell(row, "share", ".0%") for _, row in part.iterrows()
        )
        rows.append(Row([Cell(capital(group), f"{people:,} people"), *cells], group=variable))
    caption = (
        "The share of each group whose forecast risk is under the cut-off. A group that is screened out more often is "
        f"one that the trial says less about. Counts under ten are withheld. {_INTERVALS}"
    )
    header = ["Group", *(f"Under {100 * row['cutoff']:g}%" for row in shown)]
    return Table("trial-screened-out", "Who is screened out", caption, header, rows, shares)


_FLIPPED = {"": "", "_low": "_high", "_high": "_low"}


def _by_cutoff(content: TrialContent, name: str, title: str, caption: str, columns: Columns) -> Table:
    table = content.plan.table
    rows = [
        Row([cutoff_label(row["cutoff"]), *(cell(row, *column) for column in columns.values())])
        for _, row in table.iterrows()
    ]
    names = [figure + end for figure, _ in columns.values() for end in _FLIPPED]
    return Table(name, title, caption, ["Forecast risk", *columns], rows, table[["cutoff", *names]])
