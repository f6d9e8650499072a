"""Every number in a report, and how it is got from held-out forecasts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from forecog.evaluation.audits import audit
from forecog.evaluation.cohorts import Cohorts, assess_cohorts
from forecog.evaluation.comparisons import NO_INFORMATION, compare, estimate_headline, is_ablation, judge
from forecog.evaluation.definitions import Metric, define_metrics
from forecog.evaluation.description import describe
from forecog.evaluation.figures import figure_tables
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import shown
from forecog.evaluation.subgroups import assess_subgroups, subgroup_variables
from forecog.evaluation.targets import MetricRow, Risk, Target, find_targets
from forecog.evaluation.thresholds import assess_thresholds
from forecog.stats import Bootstrap, Estimate, assumes_excess
from forecog.tasks import Observation, Question, SampleSize
from forecog.workers import side_by_side

RESAMPLES = 1000
_METRIC_COLUMNS = ["model", "metric", "value", "low", "high", "subgroup", "horizon"]


@dataclass(frozen=True, eq=False)
class Assessment:
    """Aggregates only: no participant's ID, and no value that is one person's.

    In every table, `low` and `high` bound a 95% interval from resampling people, times are in years, and `people`
    counts distinct people. A NaN count, mean or share rests on too few of them, or would reveal one that does. A table
    that does not apply to the task is empty, as are all after `verdicts` in a light assessment.
    """

    question: Question
    models: tuple[str, ...]
    """The one of chief interest first."""
    people: int
    landmarks: int
    repeats: int
    resamples: int
    main_horizon: float | None
    """The horizon of the risk metrics that need one. None if no risk is asked for or no horizon can be estimated."""
    observation: Observation
    """How events were dated."""
    assumes_mortality: bool
    """Whether too few died after a diagnosis to estimate how much onset raises mortality, so that it was assumed."""
    definitions: Mapping[str, Metric]
    """Each metric that the tables name, in the order in which to show them."""
    targets: pd.DataFrame
    """A row for each thing forecast: `target` (`risk`, `classes`, `stages` or a score's name), `kind` (the same, or
    `score`), `label`, `metric` (the one that verdicts rest on), `comparator` (blank if none was run), `people`, and
    the value of its `chance_metric` that is `chance`."""
    horizons: pd.DataFrame
    """`target`, `horizon`, `people` (still followed then), `events` (about how many by then; risk only),
    `estimable`, and the `reason` where it is not. No other table has a figure for a horizon that is not estimable."""
    metrics: pd.DataFrame
    """`model`, `metric`, `value`, `low`, `high`, `subgroup`, `horizon`. A model's one headline row for a metric has a
    blank subgroup and a NaN horizon. Other rows have a horizon, or a subgroup such as `class=late MCI` or `sex=F`."""
    differences: pd.DataFrame
    """Paired differences in headline metrics: `kind`, `target`, `model`, `reference`, `metric`, `difference` (model
    minus reference), `low`, `high`, `p_value`, and `p_adjusted`, which allows for refitting and for the number of
    comparisons. The kinds, by their reference: `chance`; `comparator`, the target's simplest; `ablation` and `rival`,
    the first model, for its own variants and for the other models."""
    verdicts: pd.DataFrame
    """A row for each model and target, the first model's first: `model`, `target`, `comparator`, `beats_chance` and
    `verdict`. The verdict is `better`, `worse` or `unclear` against the comparator, `informative` where there is none
    to face, `chance` for a model not shown to beat chance, or `too few` to tell, with the `shortfall`. `same_people` is
    false if either model left some people blank, so that the two were compared on the rest."""

    audits: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Flagged rows first. `audit` (`context`: phase, site, field strength or missing values alone; `input`: one input
    alone; `leakage`: a gap or value that only cases have), `target`, `subject` (a measure's name, `missing_values`,
    or blank), `label`, `metric`, `value`, `low`, `high`, `chance` (the metric's value by chance), `flagged` and
    `finding` (sentences). A `context` row for classes also has its `accuracy`, and the `majority` class's share."""
    absent_inputs: tuple[str, ...] = ()
    """The question's inputs that no landmark has."""
    sample_size: SampleSize | None = None
    """The people and events that there are, and that the inputs call for. None if no risk is asked for."""
    subgroup_sizes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`variable`, `label`, `group`, `people` (by their first landmark) and `landmarks`. Each variable's rows add up."""
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`step`, `label`, `people`, in order: one `cohort`, each `left out`, one `included`, then each `outcome`."""
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
    """People at their first landmark, by `group` (`all`, then each class or outcome): `variable`, `label`,
    `modality`, `unit`, `level`, `group`, `people`, `mean`, `sd`, `share`, `p_value` (between groups), `missing`. A
    number has a mean and an sd, and a category a share for each level. The variable `people` has the groups' sizes."""
    missingness: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`variable`, `label`, `modality`, `group` (as above), `missing` (people), `share`, `p_value`."""
    outcomes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """How follow-up ended, by `group` (class, else diagnosis at the first landmark): `group`, `outcome`, `people`."""
    event_times: pd.DataFrame = field(default_factory=pd.DataFrame)
    """When the endpoint came: `group` (as in `outcomes`), `from_years`, `to_years`, `people`. Bins differ in width."""
    groups_over_time: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`horizon` from the first landmark, `diagnosis`, `people`."""
    trajectories: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Observed scores: `score`, `group` (as in `outcomes`), `horizon`, `mean`, `sd`, `people`."""
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`target`, `variable` (a column), its `label`, `group`, `subgroup` (its name in `metrics`), `people`, and
    `withheld`: blank, or why it has no results."""
    subgroup_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The first model's risks in each `subgroup`, beside the mean of the same variable's `others`: `metric`, `value`,
    `low`, `high`, `p_value`, `p_adjusted` (for every test in the table), and whether the figure is `flagged`."""
    cohorts: Cohorts | None = None
    """The results in each group that was held out whole, and their meta-analysis."""
    thresholds: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `horizon`, `threshold`, then `share_above`, `sensitivity`, `specificity`, `ppv`, `npv`, and the
    `share_between` this threshold and the next that is shown. Each has an interval, from `_low` to `_high`."""
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    """From first landmarks, the first model's `predicted` and the `observed` risk: `model`, `grouping` (`everyone`,
    `risk` for thirds of forecast risk, `stage` for class or diagnosis), `group`, `outcome` (`endpoint`, or `competing`
    for everyone), `years`, `predicted`, `observed`, `low`, `high`, `people` (still followed)."""
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Bins of forecast risk: `model`, `horizon`, `predicted`, `observed`, `low`, `high`, `people`."""
    decisions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `horizon`, `threshold`, `net_benefit`, and `act_on_all`, the net benefit of acting on everyone."""
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `target`, `group` (a class, a stage, or `by 3 years`), `horizon` (risk only), `false_rate`,
    `sensitivity`, and the curve's `auc`."""
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `target`, `observed`, `predicted`, `count` (forecasts, a mean over repeats), `share` (of its row)."""
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Bins of forecast score: `model`, `score`, `horizon` (NaN for all together), `predicted`, `observed` (means),
    `sd` (of the observed), `people`."""
    mean_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    """`model`, `score`, `group` (as in `outcomes`), `horizon`, `predicted`, `observed` (means), `people`."""
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of 90% intervals: `model`, `score`, `by` (`horizon`, `diagnosis` or `impairment`), `group`, `coverage`, `low`,
    `high`, `width`, `people`."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by name."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        return {name: part for name, part in parts.items() if isinstance(part, pd.DataFrame) and len(part)}

    @property
    def headline(self) -> pd.DataFrame:
        """The rows of `metrics` that are about everyone and no one horizon."""
        return self.metrics[self.metrics["subgroup"].eq("") & self.metrics["horizon"].isna()]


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
    has_unseen_onsets = bool(risk) and examples.question.competing and examples.observation.between_visits
    light = Assessment(
        question=_without_recorded_text(examples.question),
        models=tuple(held_out.forecasts),
        people=examples.people,
        landmarks=len(examples),
        repeats=len(held_out.folds),
        resamples=resamples,
        main_horizon=risk.main_horizon if risk else None,
        observation=examples.observation,
        assumes_mortality=has_unseen_onsets and assumes_excess(examples.observed, examples.landmarks_a_person),
        definitions=definitions,
        targets=_target_table(targets),
        horizons=_horizon_table(targets),
        metrics=_metric_table(records, held_out),
        differences=differences,
        verdicts=judge(targets, differences, definitions),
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
    records = [
        (
            each.name,
            each.kind,
            each.label,
            each.primary,
            each.comparator,
            each.people,
            each.metric_against_chance,
            each.chance,
        )
        for each in targets
    ]
    columns = ["target", "kind", "label", "metric", "comparator", "people", "chance_metric", "chance"]
    return pd.DataFrame(records, columns=columns)


def _horizon_table(targets: Sequence[Target]) -> pd.DataFrame:
    records = [
        (target.name, years, shown(people), np.nan if events is None else shown(events), not obstacle, obstacle)
        for target in targets
        for years, people, events, obstacle in target.horizons
    ]
    return pd.DataFrame(records, columns=["target", "horizon", "people", "events", "estimable", "reason"])
