"""Whether the user's marker adds anything to the other inputs."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from forecog.evaluation import AddedValue, HazardRatios
from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Block, Cell, Note, Row, Table, Text
from forecog.report.estimates import Estimates

_LEVEL = 0.05


def write(content: Content, estimates: Estimates) -> Iterator[Block]:
    if not (added := content.added_value):
        return
    yield Text(
        f"{added.answer} Each model was fitted with and without it, in the same folds. This whole report is about the "
        f"{content.assessment.people:,} people who have it, and its other sections show the models with it."
    )
    if len(added.differences):
        yield _differences(added, content.assessment.main_horizon)
    if added.hazard_ratios:
        yield _hazard_ratios(added.hazard_ratios, content)
        yield from _changing_ratios(added.hazard_ratios.table)
    elif content.question.endpoint:
        yield Text("No hazard ratio is given: there are too few events to estimate one for each measure.")


def _differences(added: AddedValue, main_horizon: float | None) -> Table:
    headline = added.differences[added.differences["horizon"].isna()]
    rows, gains = [], 0
    for row in headline.to_dict("records"):
        metric = added.definitions[row["metric"]]
        values = [wording.number(row[column], metric.format) for column in ("without", "with")]
        change = wording.estimate(row["difference"], row["low"], row["high"], f"+{_finer(metric.format)}")
        gained = row["low"] > 0 if metric.better == "higher" else row["high"] < 0
        gains += gained
        rows.append(Row([Cell(metric.label, f"{metric.better} is better"), *values, change], row["model"], gained))
    when = wording.when(main_horizon) if main_horizon else ""
    at_horizon = when and f" The AUC is at {when}, as is net benefit, which averages thresholds from 5% to 50%."
    return Table(
        "added-value",
        f"Held-out forecasts with and without {added.label}",
        f"Intervals resample people, each with all of their landmarks.{at_horizon}",
        ["Metric", "Without", "With", "Difference"],
        rows,
        added.differences,
        finding=f"The 95% interval shows a gain in {gains} of these {len(rows)} comparisons.",
    )


def _hazard_ratios(ratios: HazardRatios, content: Content) -> Table:
    rows = [
        Row(
            [
                row["measure"],
                wording.estimate(row["hazard_ratio"], row["low"], row["high"], ".4g"),
                wording.estimate(row["per_sd"], row["per_sd_low"], row["per_sd_high"], ".2f"),
                wording.p_value(row["p_value"]),
                wording.p_value(row["proportional_p"]),
            ]
        )
        for row in ratios.table.to_dict("records")
    ]
    return Table(
        "hazard-ratios",
        f"Adjusted hazard ratios for {wording.endpoint(content)}",
        "The ratios are unpenalised, from the first "
        f"landmarks of {ratios.people:,} people ({ratios.events:,} events), and adjusted for "
        f"{wording.listed(ratios.adjusted_for, most=8) or 'nothing else'}.",
        ["Measure", "A unit", "A standard deviation", "p", Cell("Proportional hazards", "p")],
        rows,
        ratios.table.assign(likelihood_ratio_p=ratios.p_value),
        finding=f"The likelihood-ratio test gives p {_equals(ratios.p_value)}.",
    )


def _changing_ratios(table: pd.DataFrame) -> Iterator[Note]:
    if changing := list(table.loc[table["proportional_p"] < _LEVEL / len(table), "measure"]):
        text = f"The hazard ratio of {wording.listed(changing)} changes with time, so read it as an average."
        yield Note("Hazards are not proportional.", text, "caution")


def _equals(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"= {wording.p_value(p_value)}"


def _finer(spec: str) -> str:
    """A format with one more decimal, since differences are small."""
    return f".{int(spec[1]) + 1}{spec[2:]}"
