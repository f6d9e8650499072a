"""The plan's tables. Most have a row a cut-off."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf, isnan, nan

import numpy as np
import pandas as pd

from forecog.report.document import Cell, Row, Table
from forecog.report.trial.content import ANALYSES, TrialContent
from forecog.report.wording import WITHHELD, capital, count, estimate, number, with_unit

Columns = Mapping[str, tuple[str, str]]
"""By heading, a figure's name and its format."""

NO_EFFECT = "none"
"""Where not even stopping the disease could be detected."""
_INTERVALS = "Beneath each figure is its 95% interval."
_FLIPPED = {"": "", "_low": "_high", "_high": "_low"}


def cutoff_label(cutoff: float) -> str:
    return f"{100 * cutoff:g}% or more" if cutoff else "Everyone"


def cell(row: pd.Series, name: str, spec: str) -> Cell:
    """The format `money` is in thousands or millions."""
    value, low, high = (row.get(name + end, nan) for end in _FLIPPED)
    if isnan(value):
        return Cell(WITHHELD)
    if name.endswith("_detectable") and not 0 < value <= 1:
        return Cell(NO_EFFECT)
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
        best = content.plan.recommended(kind)
        shown = [table.iloc[0]]
        if len(enriched):
            shown.append(enriched.loc[(enriched["passing"] - 0.5).abs().idxmin()] if best is None else best)
        for row in shown:
            who = f"Risk of {cutoff_label(row['cutoff'])}" if row["cutoff"] else "Everyone"
            note = "" if not row["cutoff"] else "an example" if best is None else "recommended"
            figures = [cell(row, *_outcome(content, kind)[1]), *(cell(row, *c) for c in _effort(kind).values())]
            group = f"{capital(aim)}, by {content.analysis(kind)}"
            rows.append(Row([Cell(who, note), *figures, _evidence(row, kind)], group=group))
    header: list[Cell | str] = [
        "Enrolled",
        Cell("Untreated", f"by {content.length}"),
        "Randomise",
        "Screen",
        "Rests on",
    ]
    outcomes = {"score": "the mean change", "event": "the event rate"}
    caption = (
        f"Every row has the same visits, dropout and power, and counts both arms. Untreated is "
        f"{', or '.join(outcomes[kind] for kind in content.aims)}. {_INTERVALS}"
    )
    return Table("trial-brief", "People needed", caption, header, rows)


def sizes(content: TrialContent, kind: str) -> Table:
    heading, outcome = _outcome(content, kind)
    columns = {"Pass": ("passing", ".0%"), heading: outcome}
    caption = f"The event rate is the share in whom {content.endpoint_label} begins within {content.length}, untreated."
    if kind == "score":
        columns["Its SD"] = ("score_sd", outcome[1].removeprefix("+"))
        caption = f"The change is by {content.length}, untreated. The analysis adjusts for {content.covariates}."
    columns |= _effort(kind) | ({"Cost": (f"{kind}_cost", "money")} if content.design.has_costs else {})
    title = f"People needed to detect {content.aims[kind]}, by {content.analysis(kind)}"
    caption += f" Both arms are counted. {_INTERVALS}"
    return _by_cutoff(content, f"trial-{kind}", title, caption, columns, evidence=kind)


def power(content: TrialContent, kind: str) -> Table:
    effect = {"score": ("Least slowing", ".0%"), "event": ("Mildest hazard ratio", ".2f")}[kind]
    columns = {"Power": (f"{kind}_power", ".0%"), effect[0]: (f"{kind}_detectable", effect[1])}
    title = f"With {content.design.size:,} people, the power for {content.aims[kind]}"
    caption = f"Beside it is the smallest effect for which they give {content.design.power:.0%} power. {_INTERVALS}"
    return _by_cutoff(content, f"trial-{kind}-power", title, caption, columns)


def analyses(content: TrialContent) -> Table:
    columns = {capital(label): (f"score_{name}", ".0f") for name, label in ANALYSES.items()}
    caption = (
        "An MMRM compares the arms at the last visit, and learns from those who leave earlier. ANCOVA uses only those "
        f"who finish. Slopes use every visit, and assume that the arms part at a steady rate. {_INTERVALS}"
    )
    title = f"People to randomise for {content.aims['score']}, by analysis"
    return _by_cutoff(content, "trial-score-analyses", title, caption, columns)


def savings(content: TrialContent, kind: str) -> Table:
    columns = {
        "Unadjusted": ("event_randomise" if kind == "event" else "score_unadjusted", ".0f"),
        "Ordinary adjustment": (f"{kind}_ordinary", ".0f"),
        "With the forecast too": (f"{kind}_prognostic", ".0f"),
        "Saving": (f"{kind}_saving", ".1%"),
    }
    caption = f"Ordinary adjustment is for {content.covariates}. The saving is what the forecast adds. {_INTERVALS}"
    title = f"People to randomise for {content.aims[kind]}, by adjustment"
    return _by_cutoff(content, f"trial-{kind}-adjusted", title, caption, columns)


def control_arm(content: TrialContent) -> Table:
    columns: dict[str, tuple[str, str]] = {}
    captions = []
    if content.score and "score" in content.aims:
        spec = f".{content.change_decimals}f"
        columns |= {"Mean change": ("score_change", f"+{spec}"), "SD": ("score_sd", spec)}
        columns |= {"Adjusted SD": ("score_residual_sd", spec), "Correlation": ("score_correlation", ".2f")}
        columns |= {"Attend": ("score_attending", ".0%")}
        captions.append(
            f"The change is in {with_unit(content.score.label, content.score.unit)}. The correlation is with the last "
            "visit, after adjustment."
        )
    if "event" in content.aims:
        columns |= {"Event rate": ("event_rate", ".1%"), "Found": ("event_found", ".1%")}
        captions.append("Fewer events are found than begin, since some people die or leave before their next visit.")
    table = content.plan.control_arm
    everyone = (row for _, row in table[table["cutoff"] == 0].iterrows())
    rows = [Row([f"{round(row['month'], 1):g}", *(cell(row, *each) for each in columns.values())]) for row in everyone]
    caption = f"{' '.join(captions)} The file has every cut-off. {_INTERVALS}"
    return Table("trial-control-arm", "The control arm, with no cut-off", caption, ["Month", *columns], rows, table)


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


def _outcome(content: TrialContent, kind: str) -> tuple[str, tuple[str, str]]:
    if kind == "event":
        return "Event rate", ("event_rate", ".1%")
    return "Mean change", ("score_change", f"+.{content.change_decimals}f")


def _effort(kind: str) -> dict[str, tuple[str, str]]:
    return {"Randomise": (f"{kind}_randomise", ".0f"), "Screen": (f"{kind}_screen", ".0f")}


def _evidence(row: pd.Series, kind: str) -> Cell:
    """How much of the cohort a row's size rests on."""
    if isnan(row[f"{kind}_randomise"]):
        return Cell("too few")
    if kind == "event":
        return Cell(f"{count(row['people'])} people", f"{count(row['events'])} events")
    return Cell(f"{count(row['measured'])} people", f"{count(row['measurements'])} visits")


def _by_cutoff(
    content: TrialContent, name: str, title: str, caption: str, columns: Columns, *, evidence: str = ""
) -> Table:
    table, rows = content.plan.table, []
    for _, row in table.iterrows():
        cells = [cell(row, *column) for column in columns.values()]
        rows.append(Row([cutoff_label(row["cutoff"]), *cells, *([_evidence(row, evidence)] if evidence else [])]))
    first = f"Risk by {content.length}" if content.has_risk else "Enrolled"
    header = [first, *columns, *(["Rests on"] if evidence else [])]
    counts = {"": [], "event": ["people", "events"], "score": ["measured", "measurements"]}[evidence]
    names = [figure + end for figure, _ in columns.values() for end in _FLIPPED]
    return Table(name, title, caption, header, rows, table[["cutoff", *names, *counts]])
