"""The plan's plots."""

from __future__ import annotations

import numpy as np

from forecog.report.charts import THIRD, Panel, Scale, Series, curves, pen
from forecog.report.document import Figure
from forecog.report.trial.content import TrialContent

_CUTOFF = Scale("Least forecast risk", percent=True)
_TALLEST = 2.5


def enrichment(content: TrialContent, kind: str) -> list[Figure]:
    """Nothing, unless there are cut-offs to compare."""
    table = content.plan.table
    table = table[np.isfinite(table[f"{kind}_randomise"])]
    if len(table) < 2:
        return []

    def panel(name: str, title: str, label: str, unit: float = 1) -> Panel:
        value, low, high = (table[f"{kind}_{name}{end}"] / unit for end in ("", "_low", "_high"))
        top = 1.05 * min(high.max(), _TALLEST * value.max()) or 1
        series = Series(table["cutoff"], value, pen(0, marker=True), low, high.clip(upper=top))
        return curves([series], title=title, x=_CUTOFF, y=Scale(label, (0, top)), width=THIRD)

    panels = [
        panel("randomise", "To randomise", "Thousands of people", 1e3),
        panel("screen", "To screen", "Thousands of people", 1e3),
        panel("cost", "Cost", "Millions", 1e6),
    ]
    caption = (
        "A stricter cut-off means fewer people to randomise and more to screen. Look for where the cost levels out. "
        "Bars are 95% intervals, cut off at the top of the plot."
    )
    return [Figure(f"trial-{kind}", f"Size and cost by cut-off, for {content.aims[kind]}", caption, panels)]
