"""Cross-validating models on one cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from forecog import files
from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import Assessment, Comparison, FitResult, HeldOut, assess
from forecog.learners import Forecast
from forecog.model import Model
from forecog.report import Content, Design
from forecog.study.added_value import Markers
from forecog.study.answers import read_answers
from forecog.study.entrants import Entrant, OutsideRecipe, with_named
from forecog.study.formulas import fixed_forecasts
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import chosen_recipes, compare, require_reportable, tuning_table
from forecog.study.questions import Questions
from forecog.study.results import Results, fingerprint
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.tasks import build_examples

_IMPORTED = "forecasts made by another program, for the same folds"


class Evaluation:
    """A study that is ready to run. Making one checks the cohort and settings, and fits nothing.

    `entrants` are the user's own models by label, which come before any others that the study names.
    """

    command = "evaluate"

    def __init__(self, cohort: Cohort, study: Study, entrants: Mapping[str, Entrant] | None = None) -> None:
        self.cohort, self.entrants = cohort, with_named(entrants or {}, study)
        self.markers = Markers.of(cohort, study) if study.added_value else None
        self.examples = self.markers.examples if self.markers else build_examples(cohort, study.rules)
        require_reportable(self.examples, study)
        refuse_hindsight(cohort, self.examples, study)
        recipes = chosen_recipes(study, self.examples.question, self.entrants)
        names = [recipe.name for recipe in recipes if not isinstance(recipe, OutsideRecipe)]
        self.study = study.model_copy(update={"models": tuple(dict.fromkeys(names))})
        self.comparison = compare(study.protocol, self.examples, recipes, study)
        self.imported = self._read_tables()
        self.formulas = {label: each for label, each in self.entrants.items() if isinstance(each, Model)}
        self.fixed = self._apply_formulas()
        relabelled = [f"{recipe.label}={recipe.name}" for recipe in recipes if recipe.label != recipe.name]
        self.fingerprint = fingerprint(
            self.command, cohort, self.study, *relabelled, *_digests(self.imported | self.fixed)
        )

    def run(self, runner: Runner) -> Results:
        study = self.study
        first_is_fitted = next(iter(self.entrants), None) not in self.imported | self.fixed
        main = replace(self.comparison, with_importance=first_is_fitted)
        others = [midway(self.cohort, main, study)] if study.sensitivity and self.examples.question.endpoint else []
        fit_results = runner.run([main, *others, *([self.markers.without(main)] if self.markers else [])])
        held_out = self._with_unfitted(main.held_out(fit_results, release=True))
        content = report_content(self.cohort, study, held_out, main, others, fit_results, runner)
        if self.markers:
            content = replace(content, added_value=self.markers.assess(held_out, main, fit_results, study))
        summaries = dict.fromkeys(self.imported, _IMPORTED) | dict(content.models)
        summaries |= {label: self._describe(formula) for label, formula in self.formulas.items()}
        models = {label: summaries[label] for label in held_out.forecasts}
        content = replace(content, models=models, imported=tuple(self.imported), formulas=tuple(self.formulas))
        return Results(self.command, self._identity(held_out), study, held_out, content, self.cohort)

    def _read_tables(self) -> dict[str, list[Forecast]]:
        tables = {label: each for label, each in self.entrants.items() if isinstance(each, Path | pd.DataFrame)}
        if tables and (self.study.sensitivity or self.study.added_value):
            option = "--sensitivity" if self.study.sensitivity else "--added-value"
            raise InputError(f"{option} fits each model twice, which forecasts from a table cannot be. Leave it out.")
        questions = Questions(self.comparison)
        return {label: read_answers(table, questions) for label, table in tables.items()}

    def _apply_formulas(self) -> dict[str, list[Forecast]]:
        for label, model in self.formulas.items():
            if not model.card.is_formula:
                raise InputError(f'"{label}" is a trained model, and no formula. Test it with `forecog validate`.')
            if self.study.sensitivity or self.study.added_value:
                option = "--sensitivity" if self.study.sensitivity else "--added-value"
                raise InputError(f"{option} fits each model twice, and a formula is never fitted. Leave one out.")
        return {
            label: fixed_forecasts(label, each, self.cohort, self.comparison) for label, each in self.formulas.items()
        }

    def _describe(self, formula: Model) -> str:
        summary = f"{formula.card.summary}, a fixed formula"
        if self.examples.question.competing and not formula.card.question.competing:
            return f"{summary}. It ignores death, so each fold gave it a Cox model of death in the training people"
        return summary

    def _with_unfitted(self, held_out: HeldOut) -> HeldOut:
        """Every model's forecasts, in the order that the user gave, and at any horizons that a table answers."""
        forecasts, asked = dict(held_out.forecasts), held_out.horizons
        if self.imported:
            horizons = next(iter(self.imported.values()))[0].horizons
            forecasts = {label: [each.interpolated(horizons) for each in own] for label, own in forecasts.items()}
        forecasts |= self.imported | self.fixed
        # Models can be compared only at horizons that they share.
        asked = asked or tuple(sorted({years for each in self.formulas.values() for years in each.card.only_horizons}))
        forecasts = {label: forecasts[label] for label in (*self.entrants, *forecasts)}
        return replace(held_out, forecasts=forecasts, horizons=asked)

    def _identity(self, held_out: HeldOut) -> str:
        """A user's code can change under the same label and settings, so it is known by what it forecasts."""
        outside = [recipe.label for recipe in self.comparison.recipes if isinstance(recipe, OutsideRecipe)]
        digests = _digests({label: held_out.forecasts[label] for label in outside})
        return files.fingerprint([self.fingerprint, *digests]) if digests else self.fingerprint


def _digests(forecasts: Mapping[str, Sequence[Forecast]]) -> list[str]:
    return [
        f"{label}/{key}/{files.bytes_digest(values.tobytes())}"
        for label, repeats in forecasts.items()
        for forecast in repeats
        for key, values in forecast.arrays().items()
    ]


def midway(cohort: Cohort, main: Comparison, study: Study) -> Comparison:
    """The same comparison with each onset dated midway between two visits."""
    examples = build_examples(cohort, study.rules.model_copy(update={"onset": "midway"}))
    return compare("onset-midway", examples, main.recipes, study)


def report_content(
    cohort: Cohort,
    study: Study,
    held_out: HeldOut,
    main: Comparison,
    others: Sequence[Comparison],
    fit_results: Mapping[str, FitResult],
    runner: Runner,
) -> Content:
    runner.progress("Assessing", 0, 1)
    with runner.workers.held_to():
        assessment = assess(
            held_out,
            seed=study.seed,
            resamples=study.resamples,
            subgroups=study.subgroups,
            cohorts=study.leave_out,
            thresholds=study.thresholds,
        )
    content = Content(
        rules=held_out.examples.rules,
        question=held_out.examples.question,
        layout=cohort.layout,
        synthetic=cohort.synthetic,
        notes=cohort.notes,
        design=Design(
            int(main.folds.max()) + 1, study.repeats, study.seed, study.resamples, study.leave_out, study.harmonise
        ),
        models={recipe.label: recipe.summary for recipe in main.recipes},
        settings={recipe.label: recipe.learner.model_dump(mode="json") for recipe in main.recipes},
        assessment=assessment,
        other_protocols={other.name: lightly(other, fit_results, study) for other in others},
        importance=main.importance(fit_results),
        title=study.title,
        tuning=tuning_table([main, *others], fit_results),
    )
    runner.progress("Assessing", 1, 1)
    return content


def lightly(comparison: Comparison, fit_results: Mapping[str, FitResult], study: Study) -> Assessment:
    return assess(comparison.held_out(fit_results), seed=study.seed, resamples=study.resamples, full=False)
