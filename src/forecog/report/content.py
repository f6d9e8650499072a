"""Everything that a report shows. It is all aggregates, so a report can be shared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from forecog.evaluation import AddedValue, Assessment, Cohorts, Metric, Records
from forecog.model import Card
from forecog.tasks import DEMENTIA, Endpoint, Question, Task, TaskSettings, find_task


@dataclass(frozen=True)
class Design:
    """How the held-out forecasts were made."""

    folds: int
    repeats: int
    seed: int
    resamples: int
    leave_out: str | None = None
    """The column, such as `site`, whose groups were held out whole."""
    harmonise: str | None = None
    """The column whose batches ComBat harmonised inside the folds."""


@dataclass(frozen=True, eq=False)
class Published:
    """A paper whose experiments were run."""

    name: str
    """Of its model."""
    title: str
    citation: str
    published: pd.DataFrame
    """The authors' own figures on ADNI, with the columns of `metrics.csv`."""
    comparable: bool
    """False where the data is not ADNI."""
    experiments: Mapping[str, tuple[str, ...]]
    """Each of its tables and figures that compares variants, by title, with the models in it."""
    over_folds: pd.DataFrame | None = None
    """The tables of `summarise_folds`, and the authors' own means and SDs, each under its `protocol`."""
    authors_start: Assessment | None = None
    """The models trained from the authors' initialisation alone, so that they are compared with each other."""
    set_aside: int = 0
    """How many people the as-published protocol spent on its grid search."""


@dataclass(frozen=True, eq=False)
class External:
    """A frozen model tested on another cohort."""

    card: Card
    case_mix: pd.DataFrame
    recalibration: pd.DataFrame
    records: Records
    other_sources: Mapping[str, tuple[str, str]]
    """Measures made one way in training and another way here, with both sources."""
    overlap_checked: bool
    """Whether these people were checked against the training people."""
    model_digest: str = ""
    """The same wherever the same model is validated."""


@dataclass(frozen=True, eq=False)
class Content:
    rules: TaskSettings
    question: Question
    layout: str
    synthetic: bool
    notes: tuple[str, ...]
    """Choices made in reading the cohort."""
    design: Design
    """In an external validation, its folds are those of the comparators, which are fitted in the new cohort."""
    models: Mapping[str, str]
    """What each model is, the one of chief interest first."""
    settings: Mapping[str, Mapping[str, Any]]
    """Each model's settings."""
    assessment: Assessment
    other_protocols: Mapping[str, Assessment] = field(default_factory=dict)
    """Lighter assessments, under `as-published` or `onset-midway`."""
    other_scores: Mapping[str, Assessment] = field(default_factory=dict)
    """Lighter assessments of KTMnet with another score for its target, under `ravlt` or `adas11`."""
    importance: pd.DataFrame | None = None
    """For the first model: `level` (`measure` or `modality`), `name`, `label` and `effect`, the mean absolute change
    in held-out people's main output (risk, else the first score) at `horizon` when that input is made typical."""
    tuning: pd.DataFrame | None = None
    """A row a candidate: `protocol`, `model`, `candidate` (its settings as text), `error` (the mean over the inner
    folds; lower is better) and `chosen` (in how many folds it won)."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Models or experiments that could not run, with the reason."""
    formulas: tuple[str, ...] = ()
    """The models that were given as formulas, and so were fitted in no fold."""
    imported: tuple[str, ...] = ()
    """The models whose forecasts came from a table: forecog neither fitted them nor saw what they were trained on."""
    paper: Published | None = None
    external: External | None = None
    added_value: AddedValue | None = None
    title: str = ""
    """The user's own, if any."""

    @property
    def endpoint(self) -> Endpoint:
        return self.question.endpoint or DEMENTIA

    @property
    def task(self) -> Task:
        task = find_task(self.question.task)
        return replace(task, baseline_only=True) if self.rules.baseline_only else task


@dataclass(frozen=True, eq=False)
class PooledContent:
    """Everything that the report of several validations of one model shows."""

    cohorts: Cohorts
    model: str
    definitions: Mapping[str, Metric]
    """Of the metrics that were pooled."""
    endpoint: str
    """What the model gives the risk of, if it gives one."""
    synthetic: bool
    """Whether any of the cohorts is simulated."""
    synthetic_model: bool
    protocol: str
    conditions: Mapping[str, str]
    """Each cohort's `--where` condition, or blank."""
    warnings: Mapping[str, list[str]]
    """What the cohorts' own reports warned of, each with the cohorts that did."""
    title: str = ""
