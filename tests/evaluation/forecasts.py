"""Held-out forecasts to assess, from the quick comparators."""

from dataclasses import replace

import numpy as np

from forecog.cohort import Measure
from forecog.evaluation import HeldOut
from forecog.evaluation.folds import horizon_grid
from forecog.learners import Forecast, make_learner
from forecog.report.estimates import Estimates
from forecog.report.prose import phrase
from forecog.tasks import TaskSettings, build_examples

FEW_INPUTS = ("age", "sex", "education", "apoe4", "faq", "ravlt_immediate")


def examples_of(cohort, task, **settings):
    return build_examples(cohort, TaskSettings(task=task, **settings))


def cross_validated(examples, models, *, folds=5, repeats=1, seed=0):
    assigned = np.array([examples.assign_folds(folds, seed + repeat) for repeat in range(repeats)])
    horizons = horizon_grid(examples)

    def forecast(model, fold):
        fitted = (make_learner(model).fit(examples.take(fold != one), seed) for one in range(folds))
        parts = [each.predict(examples.landmarks.take(fold == one), horizons) for one, each in enumerate(fitted)]
        return Forecast.concatenate(parts).take(np.argsort(np.argsort(fold, kind="stable")))

    forecasts = {model: [forecast(model, fold) for fold in assigned] for model in models}
    return HeldOut(examples, forecasts, assigned, examples.follow_up)


def without_models(examples):
    """Enough for the audits and the cohort tables."""
    return HeldOut(examples, {}, examples.assign_folds(5, 0)[None], examples.follow_up)


def informed(examples, blur=0.5):
    """A forecast with every part, which has half seen the outcomes."""
    rng, horizons, question = np.random.default_rng(0), horizon_grid(examples), examples.question
    pace = np.where(examples.event == 1, 1 / examples.time, 0.03) * rng.lognormal(0, blur, len(examples))
    risk = 1 - np.exp(-np.outer(pace, horizons))
    stages = dict(zip(question.stages, [(1 - risk) * 0.4, (1 - risk) * 0.6, risk], strict=False))
    latest = {score.name: examples.landmarks.known[score.name] for score in question.scores}
    scores = {name: np.outer(x.fillna(x.mean()), np.ones(len(horizons))) for name, x in latest.items()}
    offsets = {"lows": -10, "highs": 10, "lows_50": -2, "highs_50": 2}
    bounds = {part: {name: score + offset for name, score in scores.items()} for part, offset in offsets.items()}
    return Forecast(horizons, risk, stages=stages, scores=scores, **bounds)


def shuffled(examples, seed):
    """Each landmark with another's outcomes."""
    order = np.random.default_rng(seed).permutation(len(examples))
    later = examples.later.assign(landmark=np.argsort(order)[examples.later["landmark"]])
    outcomes = {name: getattr(examples, name)[order] for name in ("time", "event", "label")}
    if examples.sightings is not None:
        outcomes["sightings"] = examples.sightings.iloc[order].reset_index(drop=True)
    return replace(examples, later=later.sort_values("landmark", kind="stable", ignore_index=True), **outcomes)


def with_columns(cohort, **columns):
    """The cohort with more inputs, unknown to the catalogue."""
    visits = cohort.visits.assign(**columns)
    measures = {name: Measure(name, name) for name in columns}
    for name in (name for name in columns if visits[name].dtype.kind != "f"):
        measures[name] = Measure(name, name, kind="category", categories=tuple(visits[name].dropna().unique()))
    return replace(cohort, visits=visits, measures={**cohort.measures, **measures})


def verdict_in_words(assessment):
    """What a report would say of the first model's main outcome."""
    estimates = Estimates(assessment)
    return phrase("verdicts.of_model", estimates, next(iter(estimates.verdicts)), False)
