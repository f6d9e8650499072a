"""Cross-validation as independent jobs, whose results are gathered into held-out forecasts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from forecog.evaluation.folds import derive_seed
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.importance import importance_table, measure_importance
from forecog.evaluation.tuning import horizon_grid, tune
from forecog.learners import Forecast
from forecog.model import Recipe, TrainingSummary, fit_models
from forecog.tasks import Examples

FitResult = dict[str, np.ndarray]
"""What one fit leaves behind, as named arrays."""

_FORECAST = "forecast/"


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
