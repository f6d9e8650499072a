"""From held-out forecasts to an `Assessment`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from forecog.evaluation.assessment import Assessment
from forecog.evaluation.audits import audit
from forecog.evaluation.cohorts import assess_cohorts
from forecog.evaluation.comparisons import NO_INFORMATION, compare, estimate_headline, is_ablation, judge
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.description import describe
from forecog.evaluation.figures import figure_tables
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import shown
from forecog.evaluation.subgroups import assess_subgroups, subgroup_variables
from forecog.evaluation.targets import MetricRow, Risk, Target, find_targets
from forecog.evaluation.thresholds import assess_thresholds
from forecog.evaluation.working_model import describe_estimator
from forecog.stats import Bootstrap, Estimate
from forecog.tasks import Question
from forecog.workers import side_by_side

RESAMPLES = 1000
_METRIC_COLUMNS = ["model", "metric", "value", "low", "high", "subgroup", "horizon"]


def assess(
    held_out: HeldOut,
    *,
    seed: int,
    resamples: int = RESAMPLES,
    full: bool = True,
    subgroups: Sequence[str] = (),
    cohorts: str | None = None,
    thresholds: Sequence[float] = (),
) -> Assessment:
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
    subgroups
        Columns to give results by, besides the usual ones.
    cohorts
        The column whose groups were held out whole, if any. Each is scored alone, and the results are pooled.
    thresholds
        The risks at which to say what acting would find and miss. By default, a few round ones.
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
    variables = subgroup_variables(examples, subgroups)
    jobs: list[Callable[[], Any]] = [
        partial(assess_subgroups, targets, featured, variables, bootstrap, untested=cohorts),
        partial(figure_tables, targets, featured, bootstrap),
        partial(audit, held_out, bootstrap, seed=seed, left_out=cohorts),
        partial(describe, examples, variables),
    ]
    by_subgroup, figures, audits, description = side_by_side(jobs)
    return replace(
        light,
        metrics=_metric_table(records + by_subgroup.metrics, held_out),
        subgroups=by_subgroup.groups,
        subgroup_tests=by_subgroup.tests,
        cohorts=assess_cohorts(targets, featured, cohorts, definitions, bootstrap) if cohorts and targets else None,
        thresholds=assess_thresholds(risk, risk.models[0], thresholds, bootstrap) if risk else pd.DataFrame(),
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
