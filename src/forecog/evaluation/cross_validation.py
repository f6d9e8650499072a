"""Cross-validation as independent jobs, whose results are gathered into held-out forecasts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from forecog.evaluation.folds import derive_seed, horizon_grid, tune
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.evaluation.targets import Classes, MetricRow, Score, find_targets
from forecog.learners import Forecast
from forecog.model import Model, Recipe, TrainingSummary, by_measure, by_modality, effects, fit_models
from forecog.tasks import Examples

FitResult = dict[str, np.ndarray]
"""What one fit leaves behind, as named arrays."""

_FORECAST = "forecast/"

_LANDMARKS_A_FOLD = 60
_PREFIX = "importance"

EPOCHS = ("best_epoch", "epochs_run")
BOX = ("least", "lower_quartile", "median", "upper_quartile", "most")

# These are functions of plain sums, so each fold's own rows give them exactly.
_METRICS = ("accuracy", "precision", "recall", "f1", "rmse")
_KEYS = ["model", "metric", "subgroup", "horizon"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models to be cross-validated on the same folds. The first is the one of chief interest."""

    name: str
    examples: Examples
    recipes: tuple[Recipe, ...]
    folds: np.ndarray
    seed: int
    with_importance: bool = False
    asked_horizons: tuple[float, ...] = ()
    """The years at which the user wants results, if not the usual ones."""
    summaries: dict[tuple[int, int], TrainingSummary] = field(default_factory=dict, init=False)
    """Of the training people, by repeat and fold. The first model to be fitted to them leaves it for the rest."""

    @cached_property
    def horizons(self) -> np.ndarray:
        return horizon_grid(self.examples)

    def fits(self, recipe: Recipe) -> list[Fit]:
        repeats, folds = range(len(self.folds)), range(self.folds.max() + 1)
        return [Fit(self, recipe, repeat, fold) for repeat, fold in product(repeats, folds)]

    def held_out(self, fit_results: Mapping[str, FitResult], *, release: bool = False) -> HeldOut:
        """`fit_results` holds every fit's, by its key. `release` takes the forecasts out of it, to halve the memory."""
        forecasts = {
            recipe.label: [self._repeat(recipe, repeat, fit_results, release) for repeat in range(len(self.folds))]
            for recipe in self.recipes
        }
        follow_up = min(fit_results[fit.key]["follow_up"].item() for fit in self.fits(self.recipes[0]))
        return HeldOut(self.examples, forecasts, self.folds, follow_up, self.asked_horizons)

    def importance(self, fit_results: Mapping[str, FitResult]) -> pd.DataFrame | None:
        measured = [fit_results[fit.key] for fit in self.fits(self.recipes[0]) if fit.measures_importance]
        return importance_table(self.examples, measured) if measured else None

    def candidate_errors(self, recipe: Recipe, fit_results: Mapping[str, FitResult]) -> np.ndarray:
        """Fits by candidates."""
        return np.array([fit_results[fit.key]["candidate_errors"] for fit in self.fits(recipe)])

    def _repeat(self, recipe: Recipe, repeat: int, fit_results: Mapping[str, FitResult], release: bool) -> Forecast:
        def of_fold(fit_result: FitResult) -> Forecast:
            keys = sorted(key for key in fit_result if key.startswith(_FORECAST))
            read = fit_result.pop if release else fit_result.__getitem__
            return Forecast.from_arrays(self.horizons, {key.removeprefix(_FORECAST): read(key) for key in keys})

        folds = (fit_results[fit.key] for fit in self.fits(recipe) if fit.repeat == repeat)
        fold_by_fold = Forecast.concatenate([of_fold(each) for each in folds])
        order = np.argsort(self.folds[repeat], kind="stable")
        return fold_by_fold.take(np.argsort(order)).answering(self.examples.question)


@dataclass(frozen=True, eq=False)
class Fit:
    """One model on one fold."""

    comparison: Comparison
    recipe: Recipe
    repeat: int
    fold: int

    @property
    def key(self) -> str:
        return f"{self.comparison.name}.{self.recipe.label}.{self.repeat}.{self.fold}"

    @property
    def seed(self) -> int:
        return derive_seed(self.comparison.seed, self.repeat, self.fold)

    @property
    def measures_importance(self) -> bool:
        return self.comparison.with_importance and self.repeat == 0 and self.recipe == self.comparison.recipes[0]

    def people(self, *, held_out: bool) -> Examples:
        return self.comparison.examples.take((self.comparison.folds[self.repeat] == self.fold) == held_out)

    def summarise(self, training: Examples) -> TrainingSummary:
        summaries, split = self.comparison.summaries, (self.repeat, self.fold)
        if split not in summaries:
            summaries[split] = TrainingSummary.of(training)
        return summaries[split]


def run_fits(fits: Sequence[Fit]) -> list[FitResult]:
    """Fit and forecast. Several fits come at once only if they are of one family, which trains them together."""
    training_sets = [fit.people(held_out=False) for fit in fits]
    tuned = (tune(fit.recipe, training, fit.seed) for fit, training in zip(fits, training_sets, strict=True))
    recipes, candidate_errors = zip(*tuned, strict=True)
    summaries = list(map(Fit.summarise, fits, training_sets))
    models = fit_models(recipes, training_sets, summaries, [fit.seed for fit in fits])
    del training_sets
    fit_results: list[FitResult] = []
    for fit, model, errors in zip(fits, models, candidate_errors, strict=True):
        unseen = fit.people(held_out=True)
        forecast = model.forecast(unseen.landmarks, fit.comparison.horizons)
        fit_result = {_FORECAST + key: array.astype(np.float32) for key, array in forecast.arrays().items()}
        fit_result |= {"follow_up": np.array([model.card.training.follow_up]), "candidate_errors": errors}
        if convergence := getattr(model.predictor, "convergence", None):
            fit_result |= {name: np.array([epochs]) for name, epochs in vars(convergence).items()}
        fit_results.append(
            fit_result | (measure_importance(model, unseen, fit.seed) if fit.measures_importance else {})
        )
    return fit_results


def measure_importance(model: Model, unseen: Examples, seed: int) -> dict[str, np.ndarray]:
    """For a sample of one fold's landmarks: the mean absolute effect of each measure and modality, and its horizon."""
    eligible = np.flatnonzero(unseen.at_risk if unseen.at_risk.any() else np.ones(len(unseen)))
    sample = np.random.default_rng(seed).permutation(eligible)[:_LANDMARKS_A_FOLD]
    landmarks = unseen.landmarks.take(np.isin(np.arange(len(unseen)), sample))
    levels = {"measure": by_measure(model.card), "modality": by_modality(model.card)}
    groups = {f"{_PREFIX}/{level}/{name}": group for level, named in levels.items() for name, group in named.items()}
    horizon = model.card.horizons[-1]
    sizes = np.abs(effects(model.forecast, landmarks, groups, horizon)).mean(axis=0)
    return {key: np.array([size, horizon]) for key, size in zip(groups, sizes, strict=True)}


def importance_table(examples: Examples, folds: Sequence[Mapping[str, np.ndarray]]) -> pd.DataFrame:
    rows = [(*key.split("/", 2)[1:], *fold[key]) for fold in folds for key in fold if key.startswith(_PREFIX)]
    table = pd.DataFrame(rows, columns=["level", "name", "effect", "horizon"])
    table = table.groupby(["level", "name"], as_index=False)["effect"].mean().assign(horizon=table["horizon"].median())
    labels = {("measure", measure.name): measure.label for measure in examples.question.inputs}
    names = zip(table["level"], table["name"], strict=True)
    table.insert(2, "label", [labels.get((level, name)) or _modality_label(name) for level, name in names])
    return table.sort_values(["level", "effect"], ascending=[True, False], ignore_index=True)


def _modality_label(name: str) -> str:
    return name.upper() if name in ("mri", "pet", "csf") else name.capitalize()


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
