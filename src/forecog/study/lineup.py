"""From a study's settings to the comparisons that it calls for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.evaluation import Comparison, Entrant, FitResult, make_folds, most_folds
from forecog.learners import OWN_MODELS
from forecog.study.settings import Study
from forecog.tasks import Examples, Question, TaskName

# The rules that a model has to beat, which every report shows.
SIMPLE_MODELS: dict[TaskName, tuple[str, ...]] = {
    "forecast": ("cox", "carry-forward", "average"),
    "conversion": ("cox", "logistic", "average"),
    "trajectory": ("carry-forward", "average"),
}
PAPER_COMPARATORS: dict[TaskName, tuple[str, ...]] = {
    "forecast": (),
    "conversion": (),
    "trajectory": ("elastic-net", "svr", "svm", "random-forest"),
}


def runnable(entrants: Iterable[Entrant], question: Question) -> tuple[tuple[Entrant, ...], dict[str, str]]:
    """The entrants that can answer `question`, and why each of the others cannot."""
    able, skipped = [], {}
    for entrant in entrants:
        try:
            entrant.recipe.learner.check(question)
            able.append(entrant)
        except InputError as reason:
            skipped[entrant.label] = str(reason)
    return tuple(able), skipped


def chosen_entrants(study: Study, question: Question) -> tuple[Entrant, ...]:
    """The models that were named, each of which must be able to run, and then their comparators."""
    named = [study.entrant(model) for model in study.models or (OWN_MODELS[study.task],)]
    for entrant in named:
        entrant.recipe.learner.check(question)
    others = (*(() if study.models else PAPER_COMPARATORS[study.task]), *SIMPLE_MODELS[study.task])
    others = tuple(model for model in others if model not in study.models)
    study.require_tuning_used([*(entrant.label for entrant in named), *others])
    return (*named, *runnable(map(study.entrant, others), question)[0])


def compare(name: str, examples: Examples, entrants: Sequence[Entrant], study: Study) -> Comparison:
    count = study.folds or min(10 if study.task == "trajectory" else 5, most_folds(examples))
    folds = make_folds(examples, folds=count, repeats=study.repeats, seed=study.seed, leave_out=study.leave_out)
    return Comparison(name, examples, tuple(entrants), folds, study.seed)


def with_settings(entrant: Entrant, settings: Mapping[str, Any], *, label: str | None = None) -> Entrant:
    recipe = replace(entrant.recipe, settings={**entrant.recipe.settings, **settings})
    return replace(entrant, label=label or entrant.label, recipe=recipe)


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
        tuning_rows(
            comparison.name, entrant.label, entrant.candidates, comparison.candidate_errors(entrant, fit_results)
        )
        for comparison in comparisons
        for entrant in comparison.entrants
        if entrant.candidates
    ]
    return pd.concat(parts, ignore_index=True) if parts else None


def _plain(value: object) -> str:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
