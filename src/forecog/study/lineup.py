"""Which models a study compares, on which folds: forecog's own, the user's, and their comparators."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.evaluation import Comparison, FitResult, make_folds, most_folds, subgroup_variables
from forecog.learners import Learner
from forecog.model import Model, Recipe, load_model
from forecog.study.settings import Study
from forecog.tasks import Examples, Question, find_task

Entrant: TypeAlias = str | Learner | Model | Path | pd.DataFrame
"""A model's name, a learner, a formula, or the forecasts that another program made."""
Models = str | Iterable[Any] | Mapping[str, Any]

_LABEL = re.compile(r"[^\W_][\w .,+=()-]{0,59}")


@dataclass(frozen=True, kw_only=True)
class OutsideRecipe(Recipe):
    """The recipe of a learner that was given, and not named."""

    given: Learner

    @property
    def learner(self) -> Learner:
        return self.given


def with_named(entrants: Mapping[str, Entrant], study: Study) -> dict[str, Entrant]:
    """The `entrants`, and after them any other models that `study` names."""
    named = [name for name in study.models if name not in names_among(entrants)]
    _require_distinct([*entrants, *named])
    return {**entrants, **{name: name for name in named}}


def as_entrants(models: Models | None) -> dict[str, Entrant]:
    """By label, whatever `cross_validate` takes as `models`. In a list, an estimator's label is its class's name."""
    if models is None:
        return {}
    if not isinstance(models, Mapping):
        single = isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable)
        models = _labelled([models] if single else models)
    for label in models:
        if not (isinstance(label, str) and _LABEL.fullmatch(label)):
            raise InputError(
                f'"{label}" cannot label a model. Use up to 60 letters, digits, spaces and hyphens, such as "my-model".'
            )
    return {label: _entrant(label, model) for label, model in models.items()}


def parse_forecasts(arguments: Iterable[str], before: Mapping[str, Entrant]) -> dict[str, Entrant]:
    """The `arguments` of `--forecasts`, each LABEL=FILE, as entrants that come `before` some others.

    A file alone is labelled by its name.
    """
    parts = (("", "", text) if Path(text).is_file() else text.partition("=") for text in arguments)
    pairs = [(label, Path(path)) if label and path else _by_stem(Path(label or path)) for label, _, path in parts]
    _require_distinct([*(label for label, _ in pairs), *before])
    return as_entrants(dict(pairs)) | dict(before)


def names_among(entrants: Mapping[str, Entrant]) -> list[str]:
    """The names of those of the `entrants` that are forecog's own models."""
    return [entrant for entrant in entrants.values() if isinstance(entrant, str)]


def recipes_of(entrants: Mapping[str, Entrant], study: Study) -> list[Recipe]:
    """A recipe for each of the `entrants` that is to be fitted, under the settings of `study`."""
    recipes = []
    for label, entrant in entrants.items():
        if isinstance(entrant, str):
            recipes.append(replace(study.recipe(entrant), label=label))
        elif isinstance(entrant, Learner):
            if study.task not in (tasks := entrant.abilities().tasks):
                raise InputError(
                    f'Model "{label}" is for the {" or ".join(tasks)} task, and this run is of {study.task}. '
                    "Name its task."
                )
            summary = "the authors' own model, trained on the same folds (an estimator, on at most 200,000 rows)"
            recipes.append(OutsideRecipe(label, harmonise=study.harmonise, summary=summary, given=entrant))
    return recipes


def _labelled(models: Iterable[Any]) -> dict[str, Any]:
    pairs: list[tuple[str, Any]] = []
    for model in models:
        if isinstance(model, os.PathLike) or (isinstance(model, str) and _is_file_name(model)):
            pairs.append(_by_stem(Path(model)))
        elif isinstance(model, str):
            pairs += [(name, name) for name in map(str.strip, model.split(",")) if name and (name, name) not in pairs]
        elif isinstance(model, Model):
            pairs.append((model.card.name, model))
        else:
            pairs.append((type(model).__name__, model))
    _require_distinct([label for label, _ in pairs])
    return dict(pairs)


def _entrant(label: str, model: Any) -> Entrant:
    if isinstance(model, os.PathLike) or (isinstance(model, str) and _is_file_name(model)):
        return load_model(model) if Path(model).suffix.lower() in (".toml", ".forecog") else Path(model)
    if isinstance(model, str | pd.DataFrame | Model):
        return model

    from forecog.learners.outside import Guarded, Outside

    if hasattr(model, "abilities") and not isinstance(model, type):
        return Guarded(label=label, learner=model)
    return Outside.of(label, *(model if isinstance(model, tuple | list) else [model]))


def _is_file_name(text: str) -> bool:
    return bool(Path(text).suffix)


def _by_stem(path: Path) -> tuple[str, Path]:
    return path.name.partition(".")[0], path


def _require_distinct(labels: list[str]) -> None:
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f'Two models are called "{label}". Give each a label of its own.')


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
