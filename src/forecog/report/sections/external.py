"""How the new cohort differs from the training one, and what recalibrating for it would gain."""

from __future__ import annotations

from math import isnan
from typing import Any, NamedTuple

from forecog.report import wording
from forecog.report.content import Content, External
from forecog.report.document import Cell, Row, Table

_MOST_ROWS = 60


class Differences(NamedTuple):
    """The labels of the inputs in which the new cohort differs from the training one."""

    absent: list[str]
    remeasured: list[str]
    shifted: list[str]
    """The most different first."""


def differences(content: Content) -> Differences:
    external, absent = _external(content), content.assessment.absent_inputs
    measures, table = external.card.question.measures, external.case_mix
    flagged = table[table["flagged"] & ~table["variable"].isin(absent)]
    return Differences(
        absent=[measures[name].label for name in absent],
        remeasured=[measures[name].label for name in external.other_sources],
        shifted=list(flagged.sort_values("difference", key=abs, ascending=False, kind="stable")["label"].unique()),
    )


def model_card(content: Content) -> Table:
    external = _external(content)
    sources = (
        f"{name} ({here} here, {trained} in training)" for name, (trained, here) in external.other_sources.items()
    )
    overlap = "checked: none of these people trained it" if external.overlap_checked else "not checked"
    facts = external.card.facts() | {
        "Absent inputs": wording.listed(content.assessment.absent_inputs, most=40) or "none",
        "Measured another way": wording.listed(sources) or "none known",
        "Overlap of people": overlap,
    }
    rows = [Row(fact) for fact in facts.items()]
    return Table("model-card", "The frozen model", header=["Item", "Detail"], rows=rows, text_columns=2)


def case_mix(content: Content) -> Table | None:
    table = _external(content).case_mix
    present = table[~table["variable"].isin(content.assessment.absent_inputs)]
    if present.empty:
        return None
    shown = present
    if len(present) > _MOST_ROWS:
        shown = present.loc[present["difference"].abs().nlargest(_MOST_ROWS).index.sort_values()]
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
    return Table(
        "case-mix",
        "The training people and this cohort",
        header=["Input", "Training", "This cohort", "Difference", "Unusual"],
        rows=rows,
        data=table,
        facts={"rows": len(present), "shown": len(shown)},
    )


def _summary(row: Any, mean: float, sd: float, missing: float) -> Cell:
    text = wording.share(mean) if row.level else wording.mean_and_sd(mean, sd, like=row.training)
    return Cell(text, "" if isnan(missing) or not missing else f"{wording.share(missing)} missing")


def recalibration(content: Content, model: str) -> Table | None:
    table = _external(content).recalibration
    if (own := table[table["model"] == model]).empty:
        return None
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
    return Table(
        "recalibration",
        f"What correcting the risks of {model} for this cohort would gain",
        header=["Horizon", "Intercept", "Slope", Cell("Observed risk", f"of {wording.cases(content)}"), *pairs, "Gain"],
        rows=rows,
        data=own,
        facts={"clear": own["low"].gt(0).sum(), "horizons": len(own)},
    )


def _external(content: Content) -> External:
    assert content.external
    return content.external
