"""The Python interface to studies. Each function takes a `Cohort`, or anything that `read_cohort` reads.

`settings` takes every key of `study.toml`, nested or dotted: `{"ktmnet.epochs": 40, "leave_out": "site"}`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from forecog.cohort import CohortLike, as_cohort
from forecog.files import PathLike, publish
from forecog.study.analysis import write_results
from forecog.study.entrants import Models, as_entrants, names_among
from forecog.study.evaluate import Evaluation
from forecog.study.papers import Reproduction, find_paper
from forecog.study.questions import write_questions
from forecog.study.results import Results
from forecog.study.runner import Runner
from forecog.study.settings import Study
from forecog.workers import Progress, Workers, no_progress

Options = Mapping[str, Any] | None
LOCAL: Workers = Workers()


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
    """Cross-validate models, split by person, beside their comparators.

    >>> cross_validate("visits.csv", models={"mine": LogisticRegression(), "ensemble": "ensemble"}).metrics

    Parameters
    ----------
    cohort
        The people.
    task
        forecast, conversion or trajectory. By default the first, or the task of the models named.
    models
        A list, or a mapping from labels, of any of these: a model's name; a classifier, a regressor or a survival
        estimator, or a tuple of them; a `Learner`; a file or DataFrame of answers to `export_folds`.
    folds, repeats, seed
        How the people are divided.
    where, inputs, exclude, endpoint, added_value, horizons
        As the options of `forecog evaluate`.
    subgroups
        Columns to give results by, whether or not they are inputs. Sex, age and other usual ones are always given.
    thresholds
        Risks from 0 to 1, such as 0.1 and 0.3, at which to say what acting would find and miss.
    leave_out
        A column, such as "site", whose groups are held out whole. Each is scored alone, in `Results.cohorts`.
    settings
        Any other key of `study.toml`.
    workers, progress
        What does the work, and what is told of it.
    """
    entrants = as_entrants(models)
    names = None if models is None else names_among(entrants)
    chosen: dict[str, Any] = {"where": where, "inputs": inputs, "exclude": exclude, "endpoint": endpoint}
    chosen |= {"added_value": added_value, "horizons": horizons}
    chosen |= {"subgroups": subgroups, "thresholds": thresholds, "leave_out": leave_out}
    study = Study.of(settings, task=task, models=names, folds=folds, repeats=repeats, seed=seed, **chosen)
    return Evaluation(as_cohort(cohort), study, entrants).run(Runner(workers, progress))


def export_folds(
    cohort: CohortLike, folder: PathLike, *, settings: Options = None, overwrite: bool = False, **options: Any
) -> Path:
    """Write each fold's training table and the questions to answer, and return the questions' path.

    Parameters
    ----------
    cohort
        The people.
    folder
        Where to write. It will hold participants' data.
    settings, options
        The question and the folds, as `cross_validate` takes them. Give it the same with the answers.
    overwrite
        Replace another export.
    """
    return write_questions(as_cohort(cohort), Study.of(settings, **options), folder, overwrite=overwrite)


def reproduce(
    paper: str,
    cohort: CohortLike,
    *,
    settings: Options = None,
    workers: Workers = LOCAL,
    progress: Progress = no_progress,
) -> Results:
    """Run every experiment of the `span-aed` or the `ktmnet` paper.

    Parameters
    ----------
    paper
        Whose experiments to run.
    cohort
        The people.
    settings
        Any key of `study.toml`.
    workers, progress
        What does the work, and what is told of it.
    """
    study = Study.of(settings, models=find_paper(paper).name)
    return Reproduction(paper, as_cohort(cohort), study).run(Runner(workers, progress))


def write_report(results: Results, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a study's results, and return the report's path.

    Parameters
    ----------
    results
        From `cross_validate`, `validate` or `reproduce`.
    path
        A run folder, or a name ending in `.html` for the report alone.
    overwrite
        Replace other results.
    """
    if Path(path).suffix.lower() != ".html":
        return write_results(results, path, overwrite=overwrite).report
    publish(path, results.report["report.html"], overwrite=overwrite)
    return Path(path)
