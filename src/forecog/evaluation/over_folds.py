"""How results vary from fold to fold, which is how some papers report them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.evaluation.cross_validation import Comparison, FitResult
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.targets import Classes, MetricRow, Score, find_targets

EPOCHS = ("best_epoch", "epochs_run")
BOX = ("least", "lower_quartile", "median", "upper_quartile", "most")

# These are functions of plain sums, so each fold's own rows give them exactly.
_METRICS = ("accuracy", "precision", "recall", "f1", "rmse")
_KEYS = ["model", "metric", "subgroup", "horizon"]


def summarise_folds(comparison: Comparison, fit_results: Mapping[str, FitResult]) -> pd.DataFrame:
    """The spread over every fold of every repeat: of accuracy, RMSE, each class's metrics and the networks' `EPOCHS`.

    Parameters
    ----------
    comparison
        What was cross-validated.
    fit_results
        Every fit's, by its key.

    Returns
    -------
    pandas.DataFrame
        `model`, `metric`, `subgroup` and `horizon`, as in `Assessment.metrics`; the `mean`, `sd` and number of `folds`;
        and the columns of `BOX`. Those are blank where they would describe too few people of a fold.
    """
    held_out = comparison.held_out(fit_results)
    records = [record for repeat in range(len(held_out.folds)) for record in _scores(held_out, repeat)]
    for recipe in comparison.recipes:
        trained = [fit_results[fit.key] for fit in comparison.fits(recipe) if EPOCHS[0] in fit_results[fit.key]]
        records += [(recipe.label, name, "", np.nan, each[name].item(), True) for each in trained for name in EPOCHS]

    by_fold = pd.DataFrame(records, columns=[*_KEYS, "value", "shown"]).astype({"value": float, "shown": bool})
    groups = by_fold.dropna(subset="value").groupby(_KEYS, sort=False, dropna=False)
    values, shown = groups["value"], groups["shown"].all()
    box = {name: values.quantile(place / 4).where(shown) for place, name in enumerate(BOX)}
    return values.agg(mean="mean", sd="std", folds="count").assign(**box).reset_index()


def _scores(held_out: HeldOut, repeat: int) -> Iterator[tuple]:
    forecasts = {model: [repeats[repeat]] for model, repeats in held_out.forecasts.items()}
    once = replace(held_out, forecasts=forecasts, folds=held_out.folds[[repeat]])
    fold_of = np.zeros(held_out.examples.people, int)
    fold_of[held_out.examples.person] = once.folds[0]

    for model, row in _metric_rows(once):
        fold = fold_of[row.person]
        values = row.statistic.from_sums([np.bincount(fold, term) for term in row.statistic.terms])
        people = np.bincount(fold_of[np.unique(row.person)])
        for value, count in zip(values[people > 0], people[people > 0], strict=True):
            yield model, row.metric, row.subgroup, row.horizon, value, count >= SMALLEST_GROUP and not row.subgroup


def _metric_rows(held_out: HeldOut) -> Iterator[tuple[str, MetricRow]]:
    for target in (each for each in find_targets(held_out) if isinstance(each, Classes | Score)):
        for model in target.models:
            headline = (MetricRow(*metric, target.person) for metric in target.headline(model).items())
            for row in (*headline, *target.details(model)):
                if row.metric.removeprefix(f"{target.name}_") in _METRICS:
                    yield model, row
