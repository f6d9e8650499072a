"""Fitting one model on a whole cohort."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import assess, find_leakage, tune
from forecog.files import PathLike
from forecog.model import Model, Performance, load_model, stored_type
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import compare
from forecog.study.results import fingerprint, leading_rows
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.tasks import build_examples, find_task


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
        raise InputError(f"{path} already holds a different result. Choose another name, or pass --overwrite.")
    model = make()
    model.save(path, overwrite=overwrite)
    return model


def _bound(value: float) -> float | None:
    return None if pd.isna(value) else round(value, 4)
