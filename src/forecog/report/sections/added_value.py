"""Whether the user's marker adds anything to the other inputs."""

from __future__ import annotations

from forecog.evaluation import (
    AddedValue,
    HazardRatios,
)
from forecog.report import wording
from forecog.report.content import Content
from forecog.report.document import Cell, Row, Table


def differences(added: AddedValue) -> Table | None:
    if added.differences.empty:
        return None
    headline = added.differences[added.differences["horizon"].isna()]
    rows, gains = [], 0
    for row in headline.to_dict("records"):
        metric = added.definitions[row["metric"]]
        values = [wording.number(row[column], metric.format) for column in ("without", "with")]
        change = wording.estimate(row["difference"], row["low"], row["high"], f"+{_finer(metric.format)}")
        gained = row["low"] > 0 if metric.better == "higher" else row["high"] < 0
        gains += gained
        rows.append(Row([Cell(metric.label, f"{metric.better} is better"), *values, change], row["model"], gained))
    return Table(
        "added-value",
        f"Held-out forecasts with and without {added.label}",
        header=["Metric", "Without", "With", "Difference"],
        rows=rows,
        data=added.differences,
        facts={"gains": gains, "comparisons": len(rows)},
    )


def hazard_ratios(ratios: HazardRatios, content: Content) -> Table:
    rows = [
        Row(
            [
                Cell(row["measure"], "log scale: a unit is a doubling" if row["scale"] == "log2" else ""),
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
        f"Adjusted hazard ratios for {content.endpoint.label}",
        header=["Measure", "A unit", "A standard deviation", "p", Cell("Proportional hazards", "p")],
        rows=rows,
        data=ratios.table.assign(likelihood_ratio_p=ratios.p_value),
    )


def _finer(spec: str) -> str:
    """A format with one more decimal, since differences are small."""
    return f".{int(spec[1]) + 1}{spec[2:]}"
