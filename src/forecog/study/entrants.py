"""What users enter in a comparison under labels of their own: names, estimators, learners and tables of forecasts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from forecog.errors import InputError
from forecog.learners import Learner
from forecog.model import Model, Recipe, load_model
from forecog.study.settings import Study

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
