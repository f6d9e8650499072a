"""Fitting one model on a whole cohort, and recalibrating it for another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from forecog import files
from forecog.cohort import Cohort, CohortLike, as_cohort
from forecog.errors import InputError, warn_of
from forecog.evaluation import assess, find_leakage, tune
from forecog.evaluation.recalibration import LocalUpdate, frozen_forecast
from forecog.files import PathLike
from forecog.model import Model, Performance, as_model, input_notes, load_model, stored_type, with_inputs_of
from forecog.model.cautions import require_same_sources
from forecog.model.update import Update
from forecog.study.hindsight import refuse_hindsight, refuse_open_questions
from forecog.study.lineup import compare
from forecog.study.results import fingerprint, leading_rows
from forecog.study.runner import Runner
from forecog.study.settings import Options, Study
from forecog.tasks import Observation, TaskSettings, build_examples, find_task
from forecog.workers import LOCAL, Progress, Workers, no_progress, one_blas_thread


def fit(
    cohort: CohortLike,
    *,
    task: str | None = None,
    model: str | None = None,
    folds: int | None = None,
    seed: int | None = None,
    where: str | None = None,
    inputs: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    endpoint: str | None = None,
    settings: Options = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Model:
    """Fit one model on the whole cohort.

    Parameters
    ----------
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    task
        `"forecast"`, `"conversion"` or `"trajectory"`. The default is the task that `model` serves, and `"forecast"` if
        none is named.
    model
        The name of one of forecog's models, such as `"cox"`. The default is the task's own model, which is `"ensemble"`
        for the forecast task. `forecog info` lists them all.
    folds
        If given, the model is also cross-validated with this many folds, and its card records the results.
    seed
        The seed of every random choice. The default is 0.
    where
        A condition that says who is included, such as `"age >= 65 and apoe4 > 0"`. It can use only what was known at
        the visit that a forecast starts from.
    inputs
        The measures, or whole modalities, to forecast from. By default the task chooses among those in the cohort.
    exclude
        Measures or modalities that must not be used as inputs.
    endpoint
        The event whose risk is forecast. It is `"dementia"` by default. It can also be `"alzheimer"`, `"impairment"`,
        the name of a yes/no column, or a condition such as `"mmse < 24"`.
    settings
        Any other key of a run's `study.toml`, nested or dotted, such as `{"cox.ridge": 20}`. The named parameters take
        precedence.
    workers
        How many CPUs to use, as in `Workers(4)`, or which Dask cluster. By default every CPU of this machine is used.
    progress
        A function that is called, as the work goes on, with the name of the activity, the steps done and their total.

    Returns
    -------
    Model
        The fitted model, which holds no participant's row or ID.

    Warns
    -----
    InputWarning
        If an input seems to reveal the outcome.

    Examples
    --------
    >>> model = forecog.fit("visits.csv", inputs=["age", "sex", "mmse"])
    >>> model.save("model.forecog")
    """
    if hasattr(model, "fit"):
        raise InputError("An outside model can be evaluated, but not saved. Give it to cross_validate, as models.")
    chosen = {"where": where, "inputs": inputs, "exclude": exclude, "endpoint": endpoint}
    study = Study.of(settings, task=task, models=model, folds=folds, seed=seed, **chosen)
    training = Training(as_cohort(cohort), study)
    warn_of(training.leakage.values())
    return training.run(Runner(workers, progress))


class Training:
    """Fits the study's first model. If the study gives a number of folds, the card gets cross-validated figures."""

    def __init__(self, cohort: Cohort, study: Study) -> None:
        self.study = study
        self.recipe = study.recipe(study.models[0] if study.models else find_task(study.task).own_model)
        study.require_settings_used([self.recipe.label])
        study.refuse("train", "added_value", "subgroups", "thresholds")
        self.examples = build_examples(cohort, study.rules)
        refuse_hindsight(cohort, self.examples, study)
        self.fingerprint = fingerprint("train", cohort, study.model_copy(update={"models": (self.recipe.label,)}))

    @cached_property
    def leakage(self) -> dict[str, str]:
        """By input, why it seems to hold the outcome: the audit that an evaluation's report shows."""
        return find_leakage(self.examples)

    def run(self, runner: Runner) -> Model:
        study, examples = self.study, self.examples
        runner.progress("Training", 0, 1)
        model = tune(self.recipe, examples, study.seed)[0].fit(examples, study.seed)
        runner.progress("Training", 1, 1)
        performance = self._performance(runner) if study.folds else ()
        card = replace(model.card, performance=performance, fingerprint=self.fingerprint)
        return replace(model, card=card)

    def save(self, path: PathLike, runner: Runner, *, overwrite: bool = False) -> Model:
        """Reuse the model at `path` if it is this one. Anything that would stop the saving is found before training."""
        stored_type(self.recipe.name)
        return save_model(lambda: self.run(runner), self.fingerprint, path, overwrite=overwrite)

    def _performance(self, runner: Runner) -> tuple[Performance, ...]:
        study = self.study
        comparison = compare("train", self.examples, [self.recipe], study)
        held_out = comparison.held_out(runner.run([comparison], "Cross-validating"))
        assessment = assess(held_out, seed=study.seed, resamples=study.resamples, full=False)
        rows, named = leading_rows(assessment.metrics), assessment.definitions
        return tuple(
            Performance(metric, named[metric].label, round(value, 4), _bound(low), _bound(high))
            for metric, value, low, high in rows[["metric", "value", "low", "high"]].to_numpy()
        )


def save_model(make: Callable[[], Model], fingerprint: str, path: PathLike, *, overwrite: bool) -> Model:
    """Save at `path` the model that `make` gives, unless the one there has its `fingerprint` already."""
    if Path(path).is_file() and not overwrite:
        with suppress(InputError):
            if (model := load_model(path)).card.fingerprint == fingerprint:
                return model
            # A formula's file has no fingerprint, but one is quick to make again.
            if model.card.is_formula and (again := make()).digest() == model.digest():
                return again
        raise InputError(f"{path} already holds a different result. Choose another name, or pass --overwrite.")
    model = make()
    model.save(path, overwrite=overwrite)
    return model


def _bound(value: float) -> float | None:
    return None if pd.isna(value) else round(value, 4)


def update(model: Model | PathLike, cohort: CohortLike, *, where: str | None = None, seed: int | None = None) -> Model:
    """Recalibrate a model for another cohort. The smaller that cohort is, the less the model changes.

    Parameters
    ----------
    model
        A fitted `Model`, or the path of its file.
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    where
        A condition that says who is included, such as `"age >= 65"`. By default it is the one used in training.
    seed
        The seed of the folds in which the gain is measured. The default is 0.

    Returns
    -------
    Model
        A new model, whose card says what the update gained in cross-validation. The original is unchanged.

    Examples
    --------
    >>> forecog.update("model.forecog", "our_clinic.csv").save("ours.forecog")
    """
    updating = Updating(as_model(model), as_cohort(cohort), where=where, seed=seed)
    warn_of(updating.notes)
    return updating.run()


class Updating:
    """An update that is ready to run. Making one checks that the cohort can speak to the model."""

    def __init__(self, model: Model, cohort: Cohort, *, where: str | None = None, seed: int | None = None) -> None:
        card = model.card
        if not card.question.outputs.keys() - {"classes", *card.omits}:
            raise InputError(f"{card.name} gives only classes, which are not recalibrated. Train it on this cohort.")
        self.study = Study.under(_of_onset(card.rules), where=where, seed=seed)
        refuse_open_questions(cohort, card.question.input_names)
        cohort = with_inputs_of(card, cohort)
        require_same_sources(card, cohort)
        self.model, self.notes = model, input_notes(card, cohort)
        self.examples = model.examples_in(cohort, self.study.rules)
        if not self.examples.question.outputs.keys() - {"classes", *card.omits}:
            raise InputError(
                f"The model forecasts {' and '.join(card.outputs(card.question))}, which this table records too "
                "little to recalibrate. Use a cohort that follows it."
            )
        self.fingerprint = fingerprint("update", cohort, self.study, files.bytes_digest(model.to_bytes()))

    def run(self) -> Model:
        with one_blas_thread:
            return self._updated()

    def _updated(self) -> Model:
        card, examples = self.model.card, self.examples
        forecast = frozen_forecast(self.model, examples)
        redated = card.is_redated_by(examples)
        follow_up = min(card.training.follow_up, float(forecast.horizons[-1]))
        local = LocalUpdate.of(
            forecast, examples, follow_up, card.training.score_follow_up, redated=redated, history=not card.is_formula
        )
        update = Update(
            people=examples.people,
            events=examples.cases,
            layout=examples.layout,
            synthetic=examples.synthetic,
            where=self.study.where,
            correction=local.correction(),
            gains=local.gains(seed=self.study.seed, resamples=self.study.resamples),
        )
        model = self.model.updated(update)
        rules = _of_onset(card.rules) if redated else card.rules
        return replace(model, card=replace(model.card, rules=rules, fingerprint=self.fingerprint))


def _of_onset(rules: TaskSettings) -> TaskSettings:
    """One study's diagnosis dates say nothing of another's, so a model that was fitted to them is updated on onset."""
    if rules.onset != "auto" and Observation(rules.onset).dates_onset:
        return rules
    return rules.model_copy(update={"onset": "interval" if rules.follows_paper else "auto"})
