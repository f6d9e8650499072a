"""The plan's plots."""

from __future__ import annotations

import numpy as np

from forecog.report.charts import HALF, THIRD, Panel, Scale, Series, curves, pen
from forecog.report.document import Figure
from forecog.report.trial.content import TrialContent

_TALLEST = 2.5


def enrichment(content: TrialContent, kind: str) -> list[Figure]:
    """Nothing, unless there are cut-offs to compare."""
    table = content.plan.table
    table = table[np.isfinite(table[f"{kind}_randomise"])]
    if len(table) < 2:
        return []
    costed = content.design.has_costs
    cutoff = Scale(f"Least risk by {content.length}", percent=True)

    def panel(name: str, title: str, label: str, unit: float = 1) -> Panel:
        value, low, high = (table[f"{kind}_{name}{end}"] / unit for end in ("", "_low", "_high"))
        top = 1.05 * min(high.max(), _TALLEST * value.max()) or 1
        series = Series(table["cutoff"], value, pen(0, marker=True), low, high.clip(upper=top))
        return curves([series], title=title, x=cutoff, y=Scale(label, (0, top)), width=THIRD if costed else HALF)

    panels = [panel(name, f"To {name}", "Thousands of people", 1e3) for name in ("randomise", "screen")]
    panels += [panel("cost", "Cost", "Millions", 1e6)] if costed else []
    caption = (
        "A stricter cut-off usually means fewer people to randomise and more to screen. Look for where the gain "
        "levels out. Bars are 95% intervals, cut off at the top of the plot."
    )
    return [Figure(f"trial-{kind}", f"Size by cut-off, for {content.aims[kind]}", caption, panels)]
