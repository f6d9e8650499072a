"""Whether each model really beats chance and its comparator, in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from forecog.evaluation.comparisons import CHANCE_LEVEL, DIRECTIONS, LEVEL, NO_INFORMATION, Headlines
from forecog.evaluation.definitions import Metric
from forecog.evaluation.targets import Target

_ALLOWANCE = "once refitting and the number of comparisons are allowed for"
_FROZEN_ALLOWANCE = "once the number of comparisons is allowed for"


def judge(
    targets: Sequence[Target], differences: pd.DataFrame, headlines: Headlines, definitions: Mapping[str, Metric]
) -> pd.DataFrame:
    """A model that is not shown to beat chance is never said to beat its comparator."""
    rows = {(row["kind"], row["model"], row["metric"]): row for row in differences.to_dict("records")}
    models = [model for model in targets[0].held_out.forecasts if model != NO_INFORMATION] if targets else []
    records = []
    for model, target in ((model, target) for model in models for target in targets if model in target.models):
        chance, rival = (
            rows.get(("chance", model, target.chance_metric)),
            rows.get(("comparator", model, target.primary)),
        )
        allowance = _FROZEN_ALLOWANCE if target.held_out.frozen else _ALLOWANCE
        if shortfall := target.forecast_by(model).shortfall:
            verdict, text = "too few", f"{model} cannot be judged: there are {shortfall}"
        else:
            verdict, text = _against_chance(model, chance, target.chance, definitions[target.chance_metric], allowance)
        if (informative := verdict == "informative") and rival:
            verdict, text = _against_comparator(rival, headlines, definitions[target.primary], allowance)
            if target.forecast_by(model, target.comparator) is not target:
                text += ", where the difference is among the people whom both forecast"
        records.append((model, target.name, target.comparator, informative, verdict, f"For {target.label}, {text}."))
    return pd.DataFrame(records, columns=["model", "target", "comparator", "beats_chance", "verdict", "text"])


def _against_chance(model: str, row: dict | None, chance: float, metric: Metric, allowance: str) -> tuple[str, str]:
    if row is None:
        return "chance", f"{model} is not shown to beat chance: its forecasts or the outcomes do not vary"
    value, low, high = (metric.show(chance + row[column]) for column in ("difference", "low", "high"))
    figures = f"{metric.label} {value}, 95% interval {low} to {high}, where chance is {chance:g}"
    if row["difference"] > 0 and row["p_adjusted"] < CHANCE_LEVEL:
        return "informative", f"{model} beats chance ({figures})"
    proviso = f", {allowance}" if row["low"] > 0 else ""
    return "chance", f"{model} is not shown to beat chance{proviso} ({figures})"


def _against_comparator(row: dict, headlines: Headlines, metric: Metric, allowance: str) -> tuple[str, str]:
    model, comparator = row["model"], row["reference"]
    own, other = (metric.show(headlines[name, row["metric"]].value) for name in (model, comparator))
    difference, low, high = (metric.show(row[column], signed=True) for column in ("difference", "low", "high"))
    figures = f"{metric.label} {own} against {other}; difference {difference}, 95% interval {low} to {high}"
    ahead = row["difference"] * DIRECTIONS[metric.better] > 0
    if row["p_adjusted"] < LEVEL:
        verdict, claim = ("better", "beats") if ahead else ("worse", "is worse than")
        return verdict, f"{model} {claim} {comparator} ({figures})"
    if row["low"] > 0 or row["high"] < 0:
        side = "ahead of" if ahead else "behind"
        return "unclear", f"{model} is {side} {comparator}, but within noise {allowance} ({figures})"
    return "unclear", f"{model} and {comparator} cannot be told apart ({figures})"
