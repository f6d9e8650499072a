"""Cross-validating models on one cohort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from forecog.cohort import Cohort
from forecog.evaluation import Assessment, Comparison, FitResult, HeldOut, assess
from forecog.report import Content, Design
from forecog.study.added_value import Markers
from forecog.study.lineup import chosen_recipes, compare, tuning_table
from forecog.study.results import Results, fingerprint
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.tasks import build_examples


class Evaluation:
    """A study that is ready to run. Making one checks the cohort and settings, and fits nothing."""

    command = "evaluate"

    def __init__(self, cohort: Cohort, study: Study) -> None:
        self.cohort = cohort
        self.markers = Markers.of(cohort, study) if study.added_value else None
        self.examples = self.markers.examples if self.markers else build_examples(cohort, study.rules)
        self.recipes = chosen_recipes(study, self.examples.question)
        self.study = study.model_copy(update={"models": tuple(recipe.label for recipe in self.recipes)})
        self.fingerprint = fingerprint(self.command, cohort, self.study)

    def run(self, runner: Runner) -> Results:
        study = self.study
        main = replace(compare(study.protocol, self.examples, self.recipes, study), with_importance=True)
        others = [midway(self.cohort, main, study)] if study.sensitivity and self.examples.question.endpoint else []
        fit_results = runner.run([main, *others, *([self.markers.without(main)] if self.markers else [])])
        held_out = main.held_out(fit_results)
        content = report_content(self.cohort, study, held_out, main, others, fit_results, runner)
        if self.markers:
            content = replace(content, added_value=self.markers.assess(main, fit_results, study))
        return Results(self.command, self.fingerprint, study, held_out, content)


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
        assessment=assess(held_out, seed=study.seed, resamples=study.resamples),
        other_protocols={other.name: lightly(other, fit_results, study) for other in others},
        importance=main.importance(fit_results),
        tuning=tuning_table([main, *others], fit_results),
    )
    runner.progress("Assessing", 1, 1)
    return content


def lightly(comparison: Comparison, fit_results: Mapping[str, FitResult], study: Study) -> Assessment:
    return assess(comparison.held_out(fit_results), seed=study.seed, resamples=study.resamples, full=False)
