"""The plan's plots."""

from __future__ import annotations

import numpy as np

from forecog.report.charts import HALF, THIRD, Scale, Series, curves, pen
from forecog.report.document import Figure
from forecog.report.trial.content import TrialContent

_TALLEST = 2.5
"""How far an interval may stretch the plot, as a multiple of the largest estimate."""


def enrichment(content: TrialContent, kind: str) -> Figure | None:
    """The people to randomise and to screen for one `kind` of trial, by cut-off, if there are cut-offs to compare."""
    table = content.plan.table
    table = table[np.isfinite(table[f"{kind}_randomise"])]
    if len(table) < 2:
        return None
    plotted = [
        ("randomise", "To randomise", "Thousands of people", 1e3),
        ("screen", "To screen", "Thousands of people", 1e3),
    ]
    if content.design.has_costs:
        plotted.append(("cost", "Cost", "Millions", 1e6))
    cutoff = Scale(f"Least risk by {content.length}", percent=True)
    width = THIRD if content.design.has_costs else HALF

    panels, clipped = [], False
    for name, title, label, unit in plotted:
        value, low, high = (table[f"{kind}_{name}{end}"] / unit for end in ("", "_low", "_high"))
        top = 1.05 * min(high.max(), _TALLEST * value.max()) or 1
        clipped |= high.max() > top
        series = Series(table["cutoff"], value, pen(0, marker=True), low, high.clip(upper=top))
        panels.append(curves([series], title=title, x=cutoff, y=Scale(label, (0, top)), width=width))

    facts = {"first": table.iloc[0], "least": table.loc[table[f"{kind}_randomise"].idxmin()], "clipped": clipped}
    return Figure(f"trial-{kind}", f"Size by cut-off, for {content.aims[kind]}", panels=panels, facts=facts)
