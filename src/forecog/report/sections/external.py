"""How the new cohort differs from the training one, and what recalibrating for it would gain."""

from __future__ import annotations

from collections.abc import Iterator
from math import isnan
from typing import Any

import pandas as pd

from forecog.report import wording
from forecog.report.answers.cautions import shifted_inputs
from forecog.report.content import Content, External
from forecog.report.document import Block, Cell, Row, Table, Text, titled
from forecog.report.estimates import Estimates

_MOST_ROWS = 60


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    if not (external := content.external):
        return
    yield Table(
        "model-card",
        "The frozen model",
        "It was applied as it was saved, with nothing fitted to this cohort.",
        ["Item", "Detail"],
        [Row(fact) for fact in _facts(content, external).items()],
        text_columns=2,
    )
    yield from titled("Case mix", _case_mix(content, external))
    yield from titled("Recalibration", _recalibration(external.recalibration, estimates.first))


def _facts(content: Content, external: External) -> dict[str, str]:
    sources = (
        f"{name} ({here} here, {trained} in training)" for name, (trained, here) in external.other_sources.items()
    )
    overlap = "checked: none of these people trained it" if external.overlap_checked else "not checked"
    return external.card.facts() | {
        "Absent inputs": wording.listed(content.assessment.absent_inputs, most=40) or "none",
        "Measured another way": wording.listed(sources) or "none known",
        "Overlap of people": overlap,
    }


def _case_mix(content: Content, external: External) -> Iterator[Table]:
    table = external.case_mix
    shown = table[~table["variable"].isin(content.assessment.absent_inputs)]
    caption = (
        f"Mean (SD) or share, over {wording.cases(content)}, with the share missing beneath. The difference is in "
        "standard deviations, and a triangle marks a large one or a large change in what is missing. Unusual values "
        "lie outside the training range. Absent inputs are left out."
    )
    if len(shown) > _MOST_ROWS:
        shown = shown.loc[shown["difference"].abs().nlargest(_MOST_ROWS).index.sort_values()]
        caption += f" These are the {_MOST_ROWS} largest differences, and the file has all."
    rows = [
        Row(
            [
                f"{row.label}: {row.level}" if row.level else wording.with_unit(row.label, row.unit),
                _summary(row, row.training, row.training_sd, row.training_missing),
                _summary(row, row.new, row.new_sd, row.new_missing),
                ("▲ " if row.flagged else "") + wording.number(row.difference, "+.2f"),
                wording.share(row.unusual),
            ]
        )
        for row in shown.itertuples()
    ]
    if rows:
        header = ["Input", "Training", "This cohort", "Difference", "Unusual"]
        shifted = wording.listed(shifted_inputs(content, external), most=6)
        finding = f"The cohorts differ markedly in {shifted or 'none of these inputs'}."
        yield Table("case-mix", "The training people and this cohort", caption, header, rows, table, finding=finding)


def _summary(row: Any, mean: float, sd: float, missing: float) -> Cell:
    text = wording.share(mean) if row.level else wording.mean_and_sd(mean, sd, like=row.training)
    return Cell(text, "" if isnan(missing) or not missing else f"{wording.share(missing)} missing")


def _recalibration(table: pd.DataFrame, model: str) -> Iterator[Block]:
    own = table[table["model"] == model]
    if own.empty:
        return
    yield Text(
        "Every other result is for the model as it was saved. This table shows how much a correction could gain, and "
        "`forecog update` makes a corrected model."
    )
    rows = [
        Row(
            [
                wording.when(row.horizon),
                *(wording.number(value, ".2f") for value in (row.intercept, row.slope)),
                *(wording.number(value, ".1%") for value in (row.observed, row.expected, row.expected_after)),
                *(wording.number(value, ".3f") for value in (row.brier, row.brier_after)),
                wording.estimate(row.gain, row.low, row.high, "+.3f"),
            ]
        )
        for row in own.itertuples()
    ]
    pairs = [Cell(name, state) for name in ("Mean risk", "Brier") for state in ("as saved", "corrected")]
    yield Table(
        "recalibration",
        f"What correcting the risks of {model} for this cohort would gain",
        "The corrected log-odds are the intercept plus the slope times the model's own, so 0 and 1 mean no change. "
        "Each person was corrected by a line fitted to others. The gain is the fall in the Brier score.",
        ["Horizon", "Intercept", "Slope", "Observed risk", *pairs, "Gain"],
        rows,
        own,
        finding=f"The gain is clearly above 0 at {own['low'].gt(0).sum()} of {wording.plural(len(own), 'horizon')}.",
    )
