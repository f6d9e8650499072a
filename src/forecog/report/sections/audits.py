"""What the model relies on, and whether something other than the disease could explain its results."""

from __future__ import annotations

import pandas as pd

from forecog.report import wording
from forecog.report.charts import (
    HALF,
    Scale,
    bars,
)
from forecog.report.content import Content
from forecog.report.document import Cell, Figure, Row, Table
from forecog.report.estimates import Estimates

_MOST_MEASURES = 15


def importance(content: Content, estimates: Estimates) -> Figure | None:
    table, question = content.importance, content.question
    if table is None or not table["effect"].gt(0).any():
        return None
    risk = estimates.has(estimates.first, "c_index") or not question.scores
    output = f"risk of {content.endpoint.label}" if risk else question.scores[0].label
    x = Scale(wording.with_unit("Mean change", "% points" if risk else question.scores[0].unit))
    horizon, panels = wording.horizon(content, table["horizon"].iloc[0]), []
    for level, rows in table.sort_values("effect", ascending=False, kind="stable").groupby("level"):
        effects = rows.set_index("label")["effect"] * (100 if risk else 1)
        title = (
            f"By {level}" if len(effects) <= _MOST_MEASURES else f"Top {_MOST_MEASURES} of {len(effects):,} {level}s"
        )
        panels.append(bars(effects[:_MOST_MEASURES], title=title, x=x, width=HALF))
    top = table[table["level"].eq("measure") & table["effect"].gt(0)].nlargest(3, "effect")
    return Figure(
        "importance",
        f"Importance to {estimates.first}, by measure and by modality",
        panels=panels,
        data=table,
        facts={"strongest": list(top["label"]), "output": output, "horizon": horizon},
    )


def gist(flag: str) -> str:
    """An audit's finding without the advice that follows its figures."""
    finding, figures_end, _ = flag.partition("). ")
    return finding + figures_end.rstrip()


def context(estimates: Estimates) -> Table | None:
    """What the study phase, the site and the like can forecast by themselves."""
    audits = estimates.assessment.audits
    checks = audits[audits["audit"] == "context"].dropna(subset="value")
    if checks.empty:
        return None
    columns = checks.drop_duplicates("target").set_index("target")
    columns = columns.loc[[target.name for target in estimates.targets if target.name in columns.index]]
    labels = {target.name: wording.capital(target.label) for target in estimates.targets}
    header = [Cell(labels[row.Index], estimates.heading(row.metric)) for row in columns.itertuples()]
    has_classes = checks["accuracy"].notna().any()
    if has_classes:
        header.append(Cell("Accuracy", f"commonest class: {checks['majority'].max():.1%}"))
    rows = []
    for label, part in checks.groupby("label", sort=False):
        cells = {row.target: _cell(row.value, row.low, row.high, flagged=row.flagged) for row in part.itertuples()}
        accuracy = [wording.number(part["accuracy"].max(), ".1%")] if has_classes else []
        rows.append(Row([str(label), *(cells.get(target, wording.DASH) for target in columns.index), *accuracy]))
    return Table(
        "audit-context",
        "What can be predicted with no measure of the disease",
        header=["Told only", *header],
        rows=rows,
        data=checks,
        facts={"strongest": max(checks.itertuples(), key=lambda row: (row.flagged, row.value - row.chance))},
    )


def _cell(value: float, low: float, high: float, *, flagged: bool) -> Cell:
    cell = wording.estimate(value, low, high, ".2f")
    return Cell(f"▲ {cell.text}", cell.detail) if flagged else cell


def unflagged(audits: pd.DataFrame) -> Table | None:
    of_inputs = audits[audits["audit"] != "context"]
    rows = [Row([finding]) for finding in of_inputs.loc[~of_inputs["flagged"], "finding"]]
    if not rows:
        return None
    title = "Checks of each input that raised no flag"
    return Table("audit-inputs", title, header=["Finding"], rows=rows, data=of_inputs, facts={"checks": len(rows)})
