"""Cross-validating models on one cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from forecog import files
from forecog.cohort import Cohort, CohortLike, as_cohort
from forecog.errors import InputError
from forecog.evaluation import Assessment, Comparison, FitResult, HeldOut, assess
from forecog.learners import Forecast
from forecog.model import Model
from forecog.report import Content, Design
from forecog.study.added_value import Markers
from forecog.study.exchange import Questions, read_answers
from forecog.study.formulas import fixed_forecasts
from forecog.study.hindsight import refuse_hindsight
from forecog.study.lineup import (
    Entrant,
    Models,
    OutsideRecipe,
    as_entrants,
    chosen_recipes,
    compare,
    names_among,
    require_reportable,
    tuning_table,
    with_named,
)
from forecog.study.results import Results, fingerprint
from forecog.study.runner import Runner
from forecog.study.settings import Options, Study
from forecog.tasks import ONSET_MIDWAY, build_examples
from forecog.workers import LOCAL, Progress, Workers, no_progress

_IMPORTED = "forecasts made by another program, for the same folds"


def cross_validate(
    cohort: CohortLike,
    *,
    task: str | None = None,
    models: Models | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    where: str | None = None,
    inputs: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    endpoint: str | None = None,
    added_value: Sequence[str] | None = None,
    horizons: Sequence[float] | None = None,
    subgroups: Sequence[str] | None = None,
    thresholds: Sequence[float] | None = None,
    leave_out: str | None = None,
    settings: Options = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Results:
    """Estimate how well models forecast people whom they were not trained on.

    People are divided into folds, so that all of a person's visits stay together. Each model is fitted without one fold
    and then forecasts it. Simple comparators are always evaluated on the same folds.

    Parameters
    ----------
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    task
        `"forecast"`, `"conversion"` or `"trajectory"`. The default is the task that the named models serve, and
        `"forecast"` if none is named.
    models
        The models to compare, as a list or as a mapping from your own labels. The default is the task's own model. Each
        can be:

        - the name of one of forecog's models, such as `"cox"`;
        - a scikit-learn classifier or regressor, a scikit-survival estimator, or a tuple of one of each kind;
        - a `Learner`;
        - a formula, or the path of its file, which is applied without being refitted;
        - a file or DataFrame that answers the questions of `export_folds`.
    folds
        The number of folds. The default is 5, or 10 for the trajectory task, and fewer in a very small cohort.
    repeats
        How many times the folds are drawn. The default is once.
    seed
        The seed of the folds, the models and the bootstrap. The default is 0.
    where
        A condition that says who is included, such as `"age >= 65 and apoe4 > 0"`. It can use only what was known at
        the visit that a forecast starts from.
    inputs
        The measures, or whole modalities, to forecast from. By default the task chooses among those in the cohort.
    exclude
        Measures or modalities that must not be used as inputs.
    endpoint
        The event whose risk is forecast. It is `"dementia"` by default. It can also be `"alzheimer"`, `"impairment"`,
        the name of a yes/no column, or a condition such as `"mmse < 24"`.
    added_value
        Measures or modalities whose worth is to be tested. Each model is fitted with and without them, on the people
        who have them.
    horizons
        The times, in years, at which results are given. By default they are those of 1, 2, 3, 5, 10 and 15 years that
        the follow-up supports.
    subgroups
        Further columns to give results by, whether or not they are inputs. Results by sex, age and other usual
        variables are always given.
    thresholds
        Risks between 0 and 1, such as `[0.1, 0.3]`. For each, the results say whom acting at that risk would find and
        miss.
    leave_out
        A column, such as `"site"`, whose groups are held out whole. `Results.cohorts` then scores each group alone.
    settings
        Any other key of a run's `study.toml`, nested or dotted, such as `{"cox.ridge": 20}`. The named parameters take
        precedence.
    workers
        How many CPUs to use, as in `Workers(4)`, or which Dask cluster. By default every CPU of this machine is used.
    progress
        A function that is called, as the work goes on, with the name of the activity, the steps done and their total.

    Returns
    -------
    Results
        The metrics, the findings, the figures and each person's held-out forecasts. `write_report` saves them.

    Examples
    --------
    >>> results = forecog.cross_validate("visits.csv", models=["ensemble", "cox"], horizons=[3, 5])
    >>> results.metrics
    >>> forecog.write_report(results, "run")
    """
    entrants = as_entrants(models)
    names = None if models is None else names_among(entrants)
    chosen: dict[str, Any] = {"where": where, "inputs": inputs, "exclude": exclude, "endpoint": endpoint}
    chosen |= {"added_value": added_value, "horizons": horizons}
    chosen |= {"subgroups": subgroups, "thresholds": thresholds, "leave_out": leave_out}
    study = Study.of(settings, task=task, models=names, folds=folds, repeats=repeats, seed=seed, **chosen)
    return Evaluation(as_cohort(cohort), study, entrants).run(Runner(workers, progress))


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
    return compare(ONSET_MIDWAY.name, examples, main.recipes, study)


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
