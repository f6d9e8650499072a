"""Whether each model beats chance and its comparator: the paired differences, and the verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from forecog.evaluation.definitions import Metric
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets import Target
from forecog.learners import VARIANTS
from forecog.stats import Bootstrap, Estimate, holm, normal_p

NO_INFORMATION = "average"
LEVEL = 0.05
CHANCE_LEVEL = 0.01
DIRECTIONS = {"higher": 1, "lower": -1}
REFIT_INFLATION = np.sqrt(2)
"""Resampling held-out forecasts ignores that each person also helped to train the other folds' models. Where there is
nothing to learn, every pair of people counts once in each role, which doubles a cross-validated figure's variance."""

Headlines = Mapping[tuple[str, str], Estimate]
"""By model and metric."""

_COLUMNS = ["kind", "target", "model", "reference", "metric", "difference", "low", "high", "p_value", "p_adjusted"]
_VERDICT_COLUMNS = ["model", "target", "comparator", "beats_chance", "verdict", "shortfall", "same_people"]


def is_ablation(model: str, first: str) -> bool:
    """Whether `model` is another variant of the same network as `first`."""
    return model != first and _network(model) is not None and _network(model) == _network(first)


def _network(label: str) -> str | None:
    """A paper's experiments make labels of their own, which begin as its variants' names do."""
    prefix = label.partition("-")[0]
    return next((each.family for name, each in VARIANTS.items() if each.fixed and name.startswith(f"{prefix}-")), None)


def estimate_headline(target: Target, model: str, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """By name, those of the headline metrics of `model` that the rows of `target` define."""
    if not enough(target.person):
        return {}
    metrics = target.headline(model)
    if target.chance_metric not in metrics:
        metrics[target.chance_metric] = target.discrimination(target.ranking(model))
    return {name: bootstrap.estimate(each, target.person) for name, each in metrics.items() if np.isfinite(each.value)}


def compare(
    targets: Sequence[Target], headlines: Headlines, definitions: Mapping[str, Metric], bootstrap: Bootstrap
) -> pd.DataFrame:
    """Within each kind, the metrics that verdicts rest on are one family of tests, and the rest are another.

    The first model against its comparators was the question asked beforehand, so those tests are a family apart.
    """
    records, families = [], []
    for target in targets:
        inflation = REFIT_INFLATION if target.held_out.folds.any() and not target.held_out.frozen else 1
        for kind, model, reference, metric, difference in _differences(target, headlines, definitions, bootstrap):
            p_values = (normal_p(difference.value, difference.error * factor) for factor in (1, inflation))
            records.append((kind, target.name, model, reference, metric, *difference.with_interval(), *p_values))
            asked = kind == "comparator" and model == next(iter(target.held_out.forecasts))
            families.append((kind, kind == "chance" or metric == target.primary, asked))
    table = pd.DataFrame(records, columns=_COLUMNS)
    for family in set(families):
        members = np.array([each == family for each in families])
        table.loc[members, "p_adjusted"] = holm(table.loc[members, "p_adjusted"].to_numpy())
    return table


def _differences(
    target: Target, headlines: Headlines, definitions: Mapping[str, Metric], bootstrap: Bootstrap
) -> Iterator[tuple[str, str, str, str, Estimate]]:
    metrics = [name for name, each in definitions.items() if each.target == target.name and each.better in DIRECTIONS]
    chance = Estimate(target.chance, np.array(target.chance))
    for model in target.models:
        if found := headlines.get((model, target.metric_against_chance)):
            yield "chance", model, "chance", target.metric_against_chance, found - chance
        for kind, reference in _references(target, model).items():
            own, other = _on_the_same_people(target, (model, reference), headlines, bootstrap)
            for metric in (metric for metric in metrics if metric in own and metric in other):
                yield kind, model, reference, metric, own[metric] - other[metric]


def _on_the_same_people(
    target: Target, models: Sequence[str], headlines: Headlines, bootstrap: Bootstrap
) -> list[dict[str, Estimate]]:
    """Each model's headline. A model that leaves the hard cases blank must gain nothing by it."""
    if all(model in target.models for model in models) and (shared := target.forecast_by(*models)) is not target:
        return [estimate_headline(shared, model, bootstrap) for model in models]
    return [{metric: each for (name, metric), each in headlines.items() if name == model} for model in models]


def _references(target: Target, model: str) -> dict[str, str]:
    """Each pair of models is compared once."""
    first = next(iter(target.held_out.forecasts))
    if model == target.comparator:
        return {}
    if first in (model, target.comparator):
        return {"comparator": target.comparator}
    return {"comparator": target.comparator, "ablation" if is_ablation(model, first) else "rival": first}


def judge(targets: Sequence[Target], differences: pd.DataFrame, definitions: Mapping[str, Metric]) -> pd.DataFrame:
    """A model that is not shown to beat chance is never said to beat its comparator."""
    rows = {(row.kind, row.model, row.metric): row for row in differences.itertuples()}
    models = [model for model in targets[0].held_out.forecasts if model != NO_INFORMATION] if targets else []
    records = []
    for model, target in ((model, target) for model in models for target in targets if model in target.models):
        chance = rows.get(("chance", model, target.metric_against_chance))
        rival = rows.get(("comparator", model, target.primary))
        shortfall = target.forecast_by(model).shortfall
        beats_chance = bool(not shortfall and chance and chance.difference > 0 and chance.p_adjusted < CHANCE_LEVEL)

        if not beats_chance:
            verdict = "too few" if shortfall else "chance"
        elif not rival:
            verdict = "informative"
        elif rival.p_adjusted < LEVEL:
            ahead = rival.difference * DIRECTIONS[definitions[target.primary].better] > 0
            verdict = "better" if ahead else "worse"
        else:
            verdict = "unclear"
        same_people = not rival or target.forecast_by(model, target.comparator) is target
        records.append((model, target.name, target.comparator, beats_chance, verdict, shortfall, same_people))
    return pd.DataFrame(records, columns=_VERDICT_COLUMNS)
