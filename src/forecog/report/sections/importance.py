"""Which measures and modalities move the forecasts."""

from __future__ import annotations

from collections.abc import Iterator

from forecog.report import wording
from forecog.report.charts import HALF, Scale, bars
from forecog.report.content import Content
from forecog.report.document import Block, Figure
from forecog.report.estimates import Estimates
from forecog.report.sections.horizons import horizon_label

_MOST_MEASURES = 15


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    table, question = content.importance, content.question
    if table is None or not table["effect"].gt(0).any():
        return
    risk = estimates.has(estimates.first, "c_index") or not question.scores
    output = f"risk of {wording.endpoint(content)}" if risk else question.scores[0].label
    x = Scale(wording.with_unit("Mean change", "% points" if risk else question.scores[0].unit))
    horizon, panels = horizon_label(content, table["horizon"].iloc[0]), []
    for level, rows in table.sort_values("effect", ascending=False, kind="stable").groupby("level"):
        effects = rows.set_index("label")["effect"] * (100 if risk else 1)
        title = (
            f"By {level}" if len(effects) <= _MOST_MEASURES else f"Top {_MOST_MEASURES} of {len(effects):,} {level}s"
        )
        panels.append(bars(effects[:_MOST_MEASURES], title=title, x=x, width=HALF))
    top = table[table["level"].eq("measure") & table["effect"].gt(0)].nlargest(3, "effect")
    yield Figure(
        "importance",
        f"Importance to {estimates.first}, by measure and by modality",
        f"How far a held-out person's forecast {output} at {horizon} moves, on average, when that input is made "
        "typical. It shows what the model uses, and not what causes disease: measures that say the same thing share "
        "the credit. Look for an input that has no business near the top.",
        panels,
        data=table,
        finding=f"It relies most on {wording.listed(top['label'])}.",
    )
