"""Held-out forecasts to assess, from the quick comparators."""

import numpy as np

from forecog.evaluation import HeldOut
from forecog.evaluation.tuning import horizon_grid
from forecog.learners import Forecast, make_learner
from forecog.tasks import TaskSettings, build_examples


def examples_of(cohort, task, **settings):
    return build_examples(cohort, TaskSettings(task=task, **settings))


def cross_validated(examples, models, *, folds=5, repeats=1, seed=0):
    assigned = np.array([examples.assign_folds(folds, seed + repeat) for repeat in range(repeats)])
    horizons = horizon_grid(examples)

    def forecast(model, fold):
        fitted = (make_learner(model).fit(examples.take(fold != one), seed) for one in range(folds))
        parts = [each.predict(examples.starts.take(fold == one), horizons) for one, each in enumerate(fitted)]
        return Forecast.concatenate(parts).take(np.argsort(np.argsort(fold, kind="stable")))

    forecasts = {model: [forecast(model, fold) for fold in assigned] for model in models}
    return HeldOut(examples, forecasts, assigned, examples.follow_up)


def without_models(examples):
    """Enough for the audits and the cohort tables."""
    return HeldOut(examples, {}, examples.assign_folds(5, 0)[None], examples.follow_up)
