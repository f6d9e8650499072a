"""From held-out forecasts to an `Assessment`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from forecog.evaluation.assessment import Assessment
from forecog.evaluation.audits import audit
from forecog.evaluation.comparisons import NO_INFORMATION, compare, estimate_headline, is_ablation
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.description import describe
from forecog.evaluation.figures import figure_tables
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import shown, shown_together
from forecog.evaluation.subgroups import VARIABLES, split, variable_label
from forecog.evaluation.targets import MetricRow, Risk, Target, find_targets
from forecog.evaluation.verdicts import judge
from forecog.evaluation.working_model import describe_estimator
from forecog.stats import Bootstrap, Estimate
from forecog.tasks import Question
from forecog.workers import side_by_side

RESAMPLES = 1000
_METRIC_COLUMNS = ["model", "metric", "value", "low", "high", "subgroup", "horizon"]


def assess(held_out: HeldOut, *, seed: int, resamples: int = RESAMPLES, full: bool = True) -> Assessment:
    """Score every model.

    Parameters
    ----------
    held_out
        The forecasts, and what came to pass.
    seed
        For the resamples and the audits' folds.
    resamples
        How many resamples of people the intervals rest on. All the models share them.
    full
        If false, stop at metrics, differences and verdicts: no subgroups, audits or tables for figures.
    """
    examples = held_out.examples
    bootstrap = Bootstrap(examples.people, resamples, seed=seed)
    targets = [target for target in find_targets(held_out) if target.models]
    definitions = define_metrics(examples.question)
    headlines = _headlines(targets, bootstrap)
    differences = compare(targets, headlines, definitions, bootstrap)
    records = [(*names, *estimate.with_interval(), "", np.nan) for names, estimate in headlines.items()]
    records += chain(*side_by_side([partial(_details, target, bootstrap) for target in targets]))
    risk = next((target for target in targets if isinstance(target, Risk)), None)
    estimator, method = describe_estimator(examples) if risk else ("", "")
    light = Assessment(
        question=_without_recorded_text(examples.question),
        models=tuple(held_out.forecasts),
        people=examples.people,
        landmarks=len(examples),
        repeats=len(held_out.folds),
        resamples=resamples,
        main_horizon=risk.main_horizon if risk else None,
        estimator=estimator,
        method=method,
        definitions=definitions,
        targets=_target_table(targets),
        horizons=_horizon_table(targets),
        metrics=_metric_table(records, held_out),
        differences=differences,
        verdicts=judge(targets, differences, headlines, definitions),
    )
    if not full:
        return light
    featured = [model for model in light.models if _is_featured(model, light.models[0])]
    jobs: list[Callable[[], Any]] = [
        partial(_subgroups, held_out, targets, featured, bootstrap),
        partial(figure_tables, targets, featured, bootstrap),
        partial(audit, held_out, bootstrap, seed=seed),
        partial(describe, examples),
    ]
    (subgroups, subgroup_records), figures, audits, description = side_by_side(jobs)
    return replace(
        light,
        metrics=_metric_table(records + subgroup_records, held_out),
        subgroups=subgroups,
        audits=audits,
        **description,
        **figures,
    )


def _without_recorded_text(question: Question) -> Question:
    """The categories of a user's own column are its cells, which may name people."""
    return replace(question, inputs=tuple(replace(measure, categories=()) for measure in question.inputs))


def _is_featured(model: str, first: str) -> bool:
    """Whether a model has figures and subgroups of its own."""
    return model == first or not (model == NO_INFORMATION or is_ablation(model, first))


def _headlines(targets: Sequence[Target], bootstrap: Bootstrap) -> dict[tuple[str, str], Estimate]:
    pairs = [(target, model) for target in targets for model in target.models]
    jobs = [partial(estimate_headline, target.forecast_by(model), model, bootstrap) for target, model in pairs]
    found = zip(pairs, side_by_side(jobs), strict=True)
    return {(model, metric): each for (_, model), estimates in found for metric, each in estimates.items()}


def _details(target: Target, bootstrap: Bootstrap) -> list[tuple]:
    return [
        _record(model, row, bootstrap) for model in target.models for row in target.forecast_by(model).details(model)
    ]


def _record(model: str, row: MetricRow, bootstrap: Bootstrap) -> tuple:
    estimate = bootstrap.estimate(row.statistic, row.person)
    return model, row.metric, *estimate.with_interval(), row.subgroup, row.horizon


def _subgroups(
    held_out: HeldOut, targets: Sequence[Target], models: Sequence[str], bootstrap: Bootstrap
) -> tuple[pd.DataFrame, list[tuple]]:
    groups: list[tuple] = []
    records: list[tuple] = []
    for variable, target in product(VARIABLES, targets):
        masks = split(held_out.examples, variable)
        parts = [target.of_landmarks(members) for members in masks.values()]
        sizes = shown_together([part.people for part in parts])
        for group, part, people in zip(masks, parts, sizes, strict=True):
            name = f"{variable}={group}"
            if part.people:
                groups.append((part.name, variable, variable_label(variable), group, name, people, part.shortfall))
            if not part.shortfall:
                records += _subgroup_records(part, name, models, bootstrap)
    columns = ["target", "variable", "label", "group", "subgroup", "people", "withheld"]
    return pd.DataFrame(groups, columns=columns), records


def _subgroup_records(part: Target, subgroup: str, models: Sequence[str], bootstrap: Bootstrap) -> Iterator[tuple]:
    for model in (model for model in models if model in part.models):
        own = part.forecast_by(model)
        for metric, statistic in () if own.shortfall else own.subgroup_metrics(model).items():
            yield _record(model, MetricRow(metric, statistic, own.person, subgroup), bootstrap)


def _metric_table(records: list[tuple], held_out: HeldOut) -> pd.DataFrame:
    """Headline rows first, each model's in the order of the definitions."""
    model_order = {model: place for place, model in enumerate(held_out.forecasts)}
    metric_order = {metric: place for place, metric in enumerate(define_metrics(held_out.examples.question))}

    def place(record: tuple) -> tuple:
        model, metric, *_, subgroup, horizon = record
        return bool(subgroup), not np.isnan(horizon), model_order[model], metric_order[metric]

    table = pd.DataFrame(sorted(records, key=place), columns=_METRIC_COLUMNS)
    return table.dropna(subset="value").reset_index(drop=True)


def _target_table(targets: Sequence[Target]) -> pd.DataFrame:
    records = [(each.name, each.kind, each.label, each.primary, each.comparator, each.people) for each in targets]
    return pd.DataFrame(records, columns=["target", "kind", "label", "metric", "comparator", "people"])


def _horizon_table(targets: Sequence[Target]) -> pd.DataFrame:
    records = [
        (target.name, years, shown(people), np.nan if events is None else shown(events), not obstacle, obstacle)
        for target in targets
        for years, people, events, obstacle in target.horizons
    ]
    return pd.DataFrame(records, columns=["target", "horizon", "people", "events", "estimable", "reason"])
