"""Testing a frozen model on another cohort."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from forecog.cohort import Cohort, CohortLike, Roster, as_cohort
from forecog.errors import InputError, warn_of
from forecog.evaluation import assess_recalibration, compare_case_mix, compare_records
from forecog.evaluation.recalibration import frozen_forecast, only_horizons
from forecog.files import PathLike
from forecog.model import Model, as_model, input_notes, mismatched_sources, with_inputs_of
from forecog.report import External
from forecog.study.evaluate import report_content
from forecog.study.hindsight import refuse_open_questions
from forecog.study.lineup import compare, require_reportable, runnable
from forecog.study.results import Results, fingerprint
from forecog.study.run import PROVENANCE, open_run
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.tasks import find_task, included_people
from forecog.workers import LOCAL, Progress, Workers, no_progress

_MANY_PEOPLE, _MANY_EVENTS = 5000, 1000
"""Two thirds of such a cohort train a simple comparator about as well as four fifths, so three folds are enough."""


def validate(
    model: Model | PathLike,
    cohort: CohortLike,
    *,
    training: CohortLike | None = None,
    where: str | None = None,
    horizons: Sequence[float] | None = None,
    subgroups: Sequence[str] | None = None,
    thresholds: Sequence[float] | None = None,
    seed: int | None = None,
    title: str | None = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Results:
    """Test a fitted model on another cohort, without changing the model.

    Simple comparators are cross-validated in the new cohort, to show what a local model would achieve.

    Parameters
    ----------
    model
        A fitted `Model`, or the path of its file.
    cohort
        The participants' visits: a `Cohort`, or anything that `read_cohort` reads, such as a path or a DataFrame.
    training
        The table that the model was trained on, or a run folder made from it. If it is given, it is an error for anyone
        in `cohort` to have been trained on. If not, the report says that this was not checked.
    where
        A condition that says who is included, such as `"age >= 65"`. By default it is the one used in training.
    horizons
        The times, in years, at which results are given. By default they are those of 1, 2, 3, 5, 10 and 15 years that
        the follow-up supports.
    subgroups
        Further columns to give results by, whether or not they are inputs. Results by sex, age and other usual
        variables are always given.
    thresholds
        Risks between 0 and 1, such as `[0.1, 0.3]`. For each, the results say whom acting at that risk would find and
        miss.
    seed
        The seed of the comparators' folds and the bootstrap. The default is 0.
    title
        The title of the report.
    workers
        How many CPUs to use, as in `Workers(4)`, or which Dask cluster. By default every CPU of this machine is used.
    progress
        A function that is called, as the work goes on, with the name of the activity, the steps done and their total.

    Returns
    -------
    Results
        The model's discrimination and calibration in this cohort, and how the cohort differs from the training one.

    Examples
    --------
    >>> results = forecog.validate("model.forecog", "other_clinic.csv", training="visits.csv")
    >>> forecog.write_report(results, "validation")
    """
    model = as_model(model)
    trained_on = None if training is None else trained_people(model, training)
    validation = Validation(
        model,
        as_cohort(cohort),
        trained_on=trained_on,
        where=where,
        horizons=horizons,
        subgroups=subgroups,
        thresholds=thresholds,
        seed=seed,
        title=title,
    )
    warn_of(validation.notes)
    return validation.run(Runner(workers, progress))


class Validation:
    """The model is only applied. Its comparators are cross-validated in the new cohort, as a local yardstick.

    `trained_on` lists the training participants, where they are known. The `options` are those of `validate`.
    """

    command = "validate"

    def __init__(
        self, model: Model, cohort: Cohort, *, trained_on: Collection[str] | None = None, **options: Any
    ) -> None:
        study = Study.under(model.card.rules, **options)
        refuse_open_questions(cohort, model.card.question.input_names)
        cohort = with_inputs_of(model.card, cohort)
        self.notes = input_notes(model.card, cohort)
        self.model, self.cohort, self.study, self.overlap_checked = model, cohort, study, trained_on is not None
        self.examples = model.examples_in(cohort, study.rules)
        outputs, testable = (model.card.outputs(each) for each in (model.card.question, self.examples.question))
        if not testable:
            raise InputError(
                f"The model forecasts {' and '.join(outputs)}, which this table records too little to test. "
                "Use a cohort that follows it."
            )
        self.untested = [output for output in outputs if output not in testable]
        inputs = model.card.question.input_names
        if self.examples.landmarks.known[inputs].nunique().le(1).all():
            raise InputError(
                f"These people differ in none of the model's inputs ({', '.join(inputs[:8])}), so it cannot tell them "
                "apart. Map the table's columns to them with --columns, or use a cohort that has them."
            )
        require_reportable(self.examples, study)
        trained = Roster(trained_on or ())
        if shared := set(filter(trained.candidates, set(self.examples.landmarks.participants))):
            raise InputError(
                f"{len(shared):,} of these {self.examples.people:,} people were also trained on "
                f"({', '.join(sorted(shared)[:3])}{', ...' if len(shared) > 3 else ''}), so cannot test the model. "
                "Remove them from the table, or rename the IDs if two cohorts only happen to share them."
            )
        self.model_digest = model.digest()
        self.fingerprint = fingerprint(self.command, cohort, study, self.model_digest, str(self.overlap_checked))

    def run(self, runner: Runner) -> Results:
        card, examples, study = self.model.card, self.examples, self.study
        simple = (study.recipe(name) for name in find_task(study.task).simple_models)
        events = examples.cases
        is_large = examples.people >= _MANY_PEOPLE and (events >= _MANY_EVENTS or not examples.question.endpoint)
        design = study.model_copy(update={"folds": 3}) if is_large else study
        comparison = compare("external", examples, runnable(simple, examples.question)[0], design)
        fit_results = runner.run([comparison])
        local = comparison.held_out(fit_results, release=True)
        label = f"{card.name}-frozen" if card.name in local.forecasts else card.name
        frozen = frozen_forecast(self.model, examples)
        if len(frozen.horizons) > len(comparison.horizons):
            at_its_horizons = {name: [each[0].interpolated(frozen.horizons)] for name, each in local.forecasts.items()}
            local = replace(local, forecasts=at_its_horizons)
        held_out = replace(
            local,
            forecasts={label: [frozen] * study.repeats, **local.forecasts},
            horizons=local.horizons or only_horizons(frozen),
            follow_up=min(local.follow_up, card.training.follow_up),
            frozen=True,
        )
        content = report_content(self.cohort, study, held_out, comparison, [], fit_results, runner)
        content = replace(
            content,
            models={label: f"{card.summary}, frozen"}
            | {name: f"{summary}, cross-validated in this cohort" for name, summary in content.models.items()},
            settings={label: card.settings, **content.settings},
            skipped=dict.fromkeys(self.untested, "This cohort records too little to test that part of the model."),
            external=External(
                card,
                compare_case_mix(card.training.inputs, examples),
                assess_recalibration(
                    held_out,
                    redated=card.is_redated_by(examples),
                    history=not card.is_formula,
                    seed=study.seed,
                    resamples=study.resamples,
                ),
                compare_records(card, self.cohort, examples),
                mismatched_sources(card, self.cohort),
                self.overlap_checked,
                self.model_digest,
            ),
        )
        return Results(self.command, self.fingerprint, study, held_out, content, self.cohort)


def trained_people(model: Model, source: CohortLike) -> set[str]:
    """Everyone whom `model` may have been trained on, given its training table or a run made from that."""
    if isinstance(source, str | Path) and Path(source, PROVENANCE).exists():
        examples = open_run(source).held_out.examples
        return {
            *examples.landmarks.participants,
            *(() if examples.rules == model.card.rules else examples.left_out.index),
        }
    try:
        return included_people(as_cohort(source), model.card.rules)
    except InputError as problem:
        raise InputError(
            f"--training: {problem}\nThe options for reading tables do not apply to it. "
            "If it needs them, give a run made from it, or its copy from `forecog check --tidy`."
        ) from None
