"""Choosing among settings by cross-validation within the training people."""

from __future__ import annotations

import numpy as np

from forecog.learners import Forecast, interpolate
from forecog.model import Recipe, TrainingSummary, fit_models
from forecog.stats import harrell_c
from forecog.tasks import UNLABELLED, Examples

INNER_FOLDS = 3
_NEAR_HORIZONS = (0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12)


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
