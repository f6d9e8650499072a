"""From a study's settings to the comparisons that it calls for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.evaluation import Comparison, FitResult, make_folds, most_folds, subgroup_variables
from forecog.model import Recipe
from forecog.study.entrants import Entrant, names_among, recipes_of
from forecog.study.settings import Study
from forecog.tasks import Examples, Question, find_task


def runnable(recipes: Iterable[Recipe], question: Question) -> tuple[tuple[Recipe, ...], dict[str, str]]:
    """The recipes that can answer `question`, and why each of the others cannot."""
    able, skipped = [], {}
    for recipe in recipes:
        try:
            recipe.check(question)
            able.append(recipe)
        except InputError as reason:
            skipped[recipe.label] = str(reason)
    return tuple(able), skipped


def chosen_recipes(study: Study, question: Question, entrants: Mapping[str, Entrant]) -> tuple[Recipe, ...]:
    """The `entrants` that are to be fitted, each of which must be able to run, and then their comparators."""
    task = find_task(study.task)
    others = (*(() if entrants else task.paper_models), *task.simple_models)
    entrants = entrants or {task.own_model: task.own_model}
    for label, entrant in entrants.items():
        if label in task.simple_models and not (isinstance(entrant, str) and entrant == label):
            raise InputError(f'"{label}" is the name of a comparator in this run. Label your model "my-{label}", say.')
    chosen = recipes_of(entrants, study)
    for recipe in chosen:
        recipe.check(question)
    others = tuple(model for model in others if model not in entrants)
    study.require_settings_used([*names_among(entrants), *others])
    return (*chosen, *runnable(map(study.recipe, others), question)[0])


def require_reportable(examples: Examples, study: Study) -> None:
    """Raise `InputError`, before anything is fitted, for subgroups or thresholds that could not be reported."""
    subgroup_variables(examples, study.subgroups)
    if study.thresholds and not examples.question.endpoint:
        raise InputError("--thresholds applies to risks, and this run forecasts none. Leave it out.")


def compare(name: str, examples: Examples, recipes: Sequence[Recipe], study: Study) -> Comparison:
    if study.horizons and examples.question.horizons:
        raise InputError("--horizons has no effect on this task, which has months of its own. Set trajectory.months.")
    horizons = tuple(sorted(set(study.horizons)))
    count = study.folds or min(find_task(study.task).folds, most_folds(examples))
    folds = make_folds(examples, folds=count, repeats=study.repeats, seed=study.seed, leave_out=study.leave_out)
    return Comparison(name, examples, tuple(recipes), folds, study.seed, asked_horizons=horizons)


def tuning_rows(protocol: str, label: str, candidates: Sequence[Mapping[str, Any]], errors: np.ndarray) -> pd.DataFrame:
    """`errors` is training sets by candidates."""
    return pd.DataFrame(
        {
            "protocol": protocol,
            "model": label,
            "candidate": [", ".join(f"{key} = {_plain(value)}" for key, value in each.items()) for each in candidates],
            "error": errors.mean(axis=0),
            "chosen": np.bincount(errors.argmin(axis=1), minlength=len(candidates)),
        }
    )


def tuning_table(comparisons: Iterable[Comparison], fit_results: Mapping[str, FitResult]) -> pd.DataFrame | None:
    parts = [
        tuning_rows(comparison.name, recipe.label, recipe.candidates, comparison.candidate_errors(recipe, fit_results))
        for comparison in comparisons
        for recipe in comparison.recipes
        if recipe.candidates
    ]
    return pd.concat(parts, ignore_index=True) if parts else None


def _plain(value: object) -> str:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
