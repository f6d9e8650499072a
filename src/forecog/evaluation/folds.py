"""Dividing people among folds, and choosing among settings by folds within the training people."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.evaluation.cohorts import first_values
from forecog.learners import Forecast, interpolate
from forecog.model import Recipe, TrainingSummary, fit_models
from forecog.stats import harrell_c, headcount
from forecog.tasks import UNLABELLED, Event, Examples

MIN_FOLD_PEOPLE = 4
MIN_TRAINING_PEOPLE = 10
MIN_TRAINING_EVENTS = 2

INNER_FOLDS = 3
_NEAR_HORIZONS = (0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12)


def derive_seed(*numbers: int) -> int:
    """A seed that is unrelated to that of any other list of numbers."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0] >> 1)


def most_folds(examples: Examples) -> int:
    return examples.people // MIN_FOLD_PEOPLE


def make_folds(examples: Examples, *, folds: int, repeats: int, seed: int, leave_out: str | None = None) -> np.ndarray:
    """Repeats by examples: each one's fold. With `leave_out`, that column's groups are held out whole."""
    if folds > most_folds(examples):
        raise InputError(
            f"--folds {folds} is too many for the {examples.people} eligible people: forecasts are ranked within a "
            f"fold, which needs {MIN_FOLD_PEOPLE} or more. Use at most {most_folds(examples)}."
        )
    seeds = [derive_seed(seed, repeat) for repeat in range(repeats)]
    assigned = np.array(
        [_by_group(examples, leave_out, folds, s) if leave_out else examples.assign_folds(folds, s) for s in seeds]
    )
    for repeat in assigned:
        for fold in np.unique(repeat):
            _require_trainable(examples, repeat != fold)
    return assigned


def _by_group(examples: Examples, column: str, folds: int, seed: int) -> np.ndarray:
    """Largest first, each group joins the smallest fold. A person belongs to the first group that they were in."""
    by_person = first_values(examples, column).groupby(examples.person).first()
    group = pd.factorize(by_person, use_na_sentinel=False)[0]
    sizes = np.bincount(group)
    if len(sizes) < 2:
        raise InputError(f'--leave-out {column} needs a "{column}" column with two or more values. Leave it out.')
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of_group, fold_sizes = np.zeros(len(sizes), dtype=int), np.zeros(min(folds, len(sizes)))
    for each in np.lexsort((shuffled, -sizes)):
        fold_of_group[each] = fold_sizes.argmin()
        fold_sizes[fold_of_group[each]] += sizes[each]
    return fold_of_group[group][examples.person]


def _require_trainable(examples: Examples, training: np.ndarray) -> None:
    people = headcount(examples.person[training])
    events = headcount(examples.person[training & (examples.event == Event.ENDPOINT)])
    if people < MIN_TRAINING_PEOPLE or (examples.question.endpoint and events < MIN_TRAINING_EVENTS):
        raise InputError(
            f"One fold leaves only {people} people and {events} events to train on. Use more or more even folds."
        )


def tune(recipe: Recipe, training: Examples, seed: int) -> tuple[Recipe, np.ndarray]:
    """The recipe with whichever of its candidates suits `training` best, and each candidate's error there."""
    candidates = [recipe.with_settings(settings, candidates=()) for settings in recipe.candidates]
    errors = np.array([_inner_error(candidate, training, seed) for candidate in candidates])
    return candidates[errors.argmin()] if candidates else recipe, errors


def horizon_grid(examples: Examples) -> np.ndarray:
    """Horizons from 0 that cover the follow-up, closely enough to interpolate between."""
    if examples.question.horizons:
        return np.union1d(0.0, examples.question.horizons)
    usual = np.array([*_NEAR_HORIZONS, *range(15, 100, 5)])
    return np.append(usual[usual < examples.follow_up], np.ceil(10 * examples.follow_up) / 10)


def forecast_error(forecast: Forecast, examples: Examples) -> float:
    """One figure to minimise: the sum of 1 - C, half the classes' Brier score, and the scores' RMSE over their SD."""
    parts = []
    if forecast.risk is not None:
        followed = examples.at_risk
        ranking = np.nansum(forecast.risk[followed], axis=1)  # Beyond the training follow-up, everyone's is blank.
        parts.append(1 - harrell_c(examples.time[followed], examples.event[followed], ranking).value)
    if forecast.classes is not None and (labelled := examples.label != UNLABELLED).any():
        truth = np.eye(forecast.classes.shape[1])[examples.label[labelled]]
        parts.append(((forecast.classes[labelled] - truth) ** 2).sum(axis=1).mean() / 2)
    later = examples.later[examples.later["time"] > 0]
    for name, curves in forecast.scores.items():
        expected = interpolate(forecast.horizons, curves[later["landmark"]], later[["time"]].to_numpy())[:, 0]
        parts.append(((later[name] - expected) ** 2).mean() ** 0.5 / (later[name].std() or 1) / len(forecast.scores))
    return float(np.nansum(parts))


def _inner_error(recipe: Recipe, training: Examples, seed: int) -> float:
    folds, horizons = training.assign_folds(INNER_FOLDS, seed), horizon_grid(training)
    inner = [training.take(folds != fold) for fold in range(INNER_FOLDS)]
    models = fit_models([recipe] * INNER_FOLDS, inner, list(map(TrainingSummary.of, inner)), [seed] * INNER_FOLDS)
    held_out = (training.take(folds == fold) for fold in range(INNER_FOLDS))
    errors = [
        forecast_error(m.forecast(each.landmarks, horizons), each) for m, each in zip(models, held_out, strict=True)
    ]
    return float(np.mean(errors))
