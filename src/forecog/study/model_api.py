"""The Python interface to one model: fitting it, testing it elsewhere, updating it and plotting its forecasts."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from forecog.cohort import Cohort, CohortLike, Roster, as_cohort
from forecog.errors import InputError, InputWarning
from forecog.files import PathLike
from forecog.model import Model, load_model
from forecog.study.api import LOCAL, Options
from forecog.study.external import Validation
from forecog.study.results import Results
from forecog.study.run import PROVENANCE, open_run
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.study.training import Training
from forecog.study.updating import Updating
from forecog.tasks import included_people
from forecog.workers import Progress, Workers, no_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fit(
    cohort: CohortLike,
    *,
    task: str | None = None,
    model: str | None = None,
    folds: int | None = None,
    seed: int | None = None,
    where: str | None = None,
    inputs: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    endpoint: str | None = None,
    settings: Options = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Model:
    """Fit one model on the whole cohort.

    >>> fit("visits.csv").save("model.forecog")

    Parameters
    ----------
    cohort
        The people.
    task, model
        By default the forecast task, or that of the model named, and the task's own model.
    folds
        Also cross-validate, and keep the figures in the card.
    seed, where, inputs, exclude, endpoint
        As the options of `forecog train`.
    settings
        Any other key of `study.toml`.
    workers, progress
        What does the work, and what is told of it.
    """
    if hasattr(model, "fit"):
        raise InputError("An outside model can be evaluated, but not saved. Give it to cross_validate, as models.")
    chosen = {"where": where, "inputs": inputs, "exclude": exclude, "endpoint": endpoint}
    study = Study.of(settings, task=task, models=model, folds=folds, seed=seed, **chosen)
    training = Training(as_cohort(cohort), study)
    _warn(training.leakage.values())
    return training.run(Runner(workers, progress))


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
    """Test a frozen model on another cohort.

    Parameters
    ----------
    model
        A model, or its file.
    cohort
        The other people.
    training
        The training table, or a run made from it. People who were trained on are then refused.
    where, horizons, seed, title
        As the options of `forecog validate`.
    subgroups
        Columns to give results by, whether or not they are inputs. Sex, age and other usual ones are always given.
    thresholds
        Risks from 0 to 1, such as 0.1 and 0.3, at which to say what acting would find and miss.
    workers, progress
        What does the work, and what is told of it.
    """
    model = _opened(model)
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
    _warn(validation.notes)
    return validation.run(Runner(workers, progress))


def update(model: Model | PathLike, cohort: CohortLike, *, where: str | None = None, seed: int | None = None) -> Model:
    """A copy of a model, recalibrated for another cohort as far as its size supports. Its card gives the gain.

    >>> update("model.forecog", "our_clinic.csv").save("ours.forecog")

    Parameters
    ----------
    model
        A model, or its file.
    cohort
        The local people.
    where
        Who is included. By default, the same condition as in training.
    seed
        For the folds in which the gain is measured.
    """
    updating = Updating(_opened(model), as_cohort(cohort), where=where, seed=seed)
    _warn(updating.notes)
    return updating.run()


def plot_forecast(
    model: Model | PathLike, cohort: CohortLike, participant: str | None = None, *, years: float = 5
) -> Figure:
    """One person's history and forecast, as a matplotlib figure.

    >>> plot_forecast(model, "visits.csv", "P017").savefig("P017.png")

    Parameters
    ----------
    model
        A model, or its file.
    cohort
        The visits.
    participant
        Whose to plot. It may be left out if the cohort is one person.
    years
        How far ahead to draw, within the training follow-up.
    """
    from forecog.report.person import person_figure

    if not 0 < years < float("inf"):
        raise InputError(f"A forecast cannot be drawn {years} years ahead. Give a positive number.")
    prognosis = _opened(model).prognosis(_one_person(as_cohort(cohort), participant))
    for reason in prognosis.refusals.values():
        raise InputError(f"There is no forecast to plot: {reason}. Choose another participant.")
    _warn(prognosis.notes)
    return person_figure(prognosis, years)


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


def _opened(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _one_person(cohort: Cohort, participant: str | None) -> Cohort:
    people = list(cohort.visits["participant"].unique())
    found = people if participant is None else Roster(people).candidates(str(participant))
    if len(found) != 1:
        problem = f"has {len(people):,} people" if participant is None else f'has no one participant "{participant}"'
        raise InputError(f"The table {problem}. Name one of its participants: {', '.join(people[:3])}, and so on.")
    visits = cohort.visits[cohort.visits["participant"].eq(found[0])]
    return replace(cohort, visits=visits.reset_index(drop=True), empty_participants=())


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=3)
