"""The plan's tables. Most have a row for each cut-off. Their captions are in `templates/trial/`."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf, isnan, nan

import numpy as np
import pandas as pd

from forecog.report.document import Cell, Row, Table
from forecog.report.trial.content import ANALYSES, TrialContent
from forecog.report.wording import WITHHELD, capital, count, estimate, number, percent

Columns = Mapping[str, tuple[str, str]]
"""By heading, a figure's name and its format."""

_NO_EFFECT = "none"
"""Where not even stopping the disease could be detected."""
_FLIPPED = {"": "", "_low": "_high", "_high": "_low"}


def cell(row: pd.Series, name: str, spec: str) -> Cell:
    """The figure `name` of a row, above its interval. `spec` is a format, or `money` for thousands or millions."""
    value, low, high = (row.get(name + end, nan) for end in _FLIPPED)
    if isnan(value):
        return Cell(WITHHELD)
    if name.endswith("_detectable") and not 0 < value <= 1:
        return Cell(_NO_EFFECT)
    if value == inf:
        return Cell("no worsening")
    unit = ""
    if spec == "money":
        size, unit = (1e6, "M") if value >= 1e6 else (1e3, "k")
        value, low, high, spec = value / size, low / size, high / size, ".1f"
    shown = estimate(value, low, nan if high == inf else high, spec)
    return Cell(shown.text + unit, f"{number(low, spec)} or more" if high == inf else shown.detail)


def quoted(row: pd.Series, name: str, spec: str = ".0f") -> str:
    """For a sentence: the figure, and its interval in brackets."""
    shown = cell(row, name, spec)
    return f"{shown.text} ({shown.detail})" if shown.detail else shown.text


def headline(content: TrialContent) -> Table:
    """Each trial with everyone and at one cut-off: the recommended one, or else one from the middle."""
    table, rows = content.plan.table, []
    for kind, aim in content.aims.items():
        enriched = table[(table["cutoff"] > 0) & np.isfinite(table[f"{kind}_randomise"])]
        shown = [(table.iloc[0], Cell("Everyone"))]
        if len(enriched):
            best = content.plan.recommended(kind)
            row = enriched.loc[(enriched["passing"] - 0.5).abs().idxmin()] if best is None else best
            note = "an example" if best is None else "recommended"
            shown.append((row, Cell(f"Risk of {_cutoff_label(row['cutoff'])}", note)))
        *_, slowed = _outcomes(content, kind).values()
        for row, who in shown:
            figures = [cell(row, *column) for column in (slowed, *_effort(content, kind).values())]
            group = f"{capital(aim)}, by {content.analysis(kind)}"
            rows.append(Row([who, *figures, _evidence(content, row, kind)], group=group))
    effort = _effort(content, "")
    header: list[Cell | str] = ["Enrolled", Cell("Untreated", f"by {content.length}"), *effort, "Rests on"]
    return Table("trial-brief", "People needed", header=header, rows=rows)


def sizes(content: TrialContent, kind: str) -> Table:
    """The main table of one `kind` of trial."""
    columns = {"Pass": ("passing", ".0%")} if content.has_cutoffs else {}
    columns |= _outcomes(content, kind)
    if kind == "score":
        columns["SD"] = ("score_sd", f".{content.change_decimals}f")
    columns |= _effort(content, kind)
    if content.design.has_costs:
        columns["Cost"] = (f"{kind}_cost", "money")
    title = f"People needed to detect {content.aims[kind]}, by {content.analysis(kind)}"
    return _by_cutoff(content, f"trial-{kind}", title, columns, evidence=kind)


def power(content: TrialContent, kind: str) -> Table:
    """What the user's own number of people would give."""
    heading, spec = {"score": ("Least slowing", ".0%"), "event": ("Mildest hazard ratio", ".2f")}[kind]
    columns = {"Power": (f"{kind}_power", ".0%"), heading: (f"{kind}_detectable", spec)}
    title = f"With {content.design.size:,} people, the power for {content.aims[kind]}"
    return _by_cutoff(content, f"trial-{kind}-power", title, columns)


def analyses(content: TrialContent) -> Table:
    """The size of the trial of a score under each analysis."""
    columns = {capital(label): (f"score_{name}", ".0f") for name, label in ANALYSES.items()}
    title = f"People to randomise for {content.aims['score']}, by analysis"
    return _by_cutoff(content, "trial-score-analyses", title, columns)


def savings(content: TrialContent, kind: str) -> Table:
    """The size under each adjustment."""
    columns = {
        "Unadjusted": ("event_randomise" if kind == "event" else "score_unadjusted", ".0f"),
        "Ordinary adjustment": (f"{kind}_ordinary", ".0f"),
        "With the forecast too": (f"{kind}_prognostic", ".0f"),
        "Saving": (f"{kind}_saving", ".1%"),
    }
    title = f"People to randomise for {content.aims[kind]}, by adjustment"
    return _by_cutoff(content, f"trial-{kind}-adjusted", title, columns)


def control_arm(content: TrialContent) -> Table:
    """The untreated course at each visit, with everyone enrolled. Its file has every cut-off."""
    columns: dict[str, tuple[str, str]] = {}
    if "score" in content.aims:
        spec = f".{content.change_decimals}f"
        columns["Mean change"] = ("score_change", f"+{spec}")
        if content.plan.has_practice:
            columns["Decline"] = ("score_decline", f"+{spec}")
        columns |= {"SD": ("score_sd", spec), "Adjusted SD": ("score_residual_sd", spec)}
        columns |= {"Correlation": ("score_correlation", ".2f"), "Attend": ("score_attending", ".0%")}
    if "event" in content.aims:
        columns |= {"Event rate": ("event_rate", ".1%"), "Found": ("event_found", ".1%")}
    table = content.plan.control_arm
    everyone = (row for _, row in table[table["cutoff"] == 0].iterrows())
    rows = [Row([f"{round(row['month'], 1):g}", *(cell(row, *each) for each in columns.values())]) for row in everyone]
    title = "The control arm, with everyone enrolled"
    return Table("trial-control-arm", title, header=["Month", *columns], rows=rows, data=table)


def screened_out(content: TrialContent) -> Table:
    """The share of each group of people that each cut-off turns away."""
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
    header = ["Group", *(f"Under {percent(row['cutoff'])}" for row in shown)]
    return Table("trial-screened-out", "Who is screened out", header=header, rows=rows, data=shares)


def _cutoff_label(cutoff: float) -> str:
    return f"{percent(cutoff)} or more" if cutoff else "Everyone"


def _outcomes(content: TrialContent, kind: str) -> dict[str, tuple[str, str]]:
    """What happens to the untreated. The last column is what the treatment acts on."""
    if kind == "event":
        return {"Event rate": ("event_rate", ".1%")}
    spec = f"+.{content.change_decimals}f"
    if content.plan.has_practice:
        return {"Practice": ("score_practice", spec), "Decline": ("score_decline", spec)}
    return {"Mean change": ("score_change", spec)}


def _effort(content: TrialContent, kind: str) -> dict[str, tuple[str, str]]:
    screen = {"Screen": (f"{kind}_screen", ".0f")} if content.has_cutoffs else {}
    return {"Randomise": (f"{kind}_randomise", ".0f"), **screen}


def _evidence(content: TrialContent, row: pd.Series, kind: str) -> Cell:
    """How much of the cohort a row's size rests on."""
    if isnan(row[f"{kind}_randomise"]):
        return Cell(WITHHELD)
    if kind == "score":
        return Cell(f"{count(row['measured'])} people", f"{count(row['measurements'])} visits")
    estimated = ", estimated" if content.plan.events_estimated else ""
    return Cell(f"{count(row['people'])} people", f"{count(row['events'])} events{estimated}")


def _by_cutoff(content: TrialContent, name: str, title: str, columns: Columns, *, evidence: str = "") -> Table:
    """A table by cut-off. If `evidence` names a kind of trial, a last column says what its rows rest on."""
    table, rows = content.plan.table, []
    for _, row in table.iterrows():
        cells = [cell(row, *column) for column in columns.values()]
        cells += [_evidence(content, row, evidence)] if evidence else []
        rows.append(Row([_cutoff_label(row["cutoff"]), *cells]))
    first = f"Risk by {content.length}" if content.has_cutoffs else "Enrolled"
    header = [first, *columns, *(["Rests on"] if evidence else [])]
    counts = {"": [], "event": ["people", "events"], "score": ["measured", "measurements"]}[evidence]
    names = [figure + end for figure, _ in columns.values() for end in _FLIPPED]
    return Table(name, title, header=header, rows=rows, data=table[["cutoff", *names, *counts]])
