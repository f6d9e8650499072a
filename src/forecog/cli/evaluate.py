"""`forecog evaluate`."""

from __future__ import annotations

from pathlib import Path

from forecog.cli.studies import RunOptions, StudyOptions
from forecog.cli.tables import TableOptions


def evaluate(
    tables: list[Path],
    /,
    *,
    task: str | None = None,
    models: list[str] | None = None,
    forecasts: list[str] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    leave_out: str | None = None,
    sensitivity: bool | None = None,
    added_value: list[str] | None = None,
    horizons: list[float] | None = None,
    subgroups: list[str] | None = None,
    thresholds: list[float] | None = None,
    title: str | None = None,
    run: RunOptions,
    question: StudyOptions = StudyOptions(),
    reading: TableOptions = TableOptions(),
) -> None:
    """Cross-validate models and write a report.

    Parameters
    ----------
    tables
        The cohort's files.
    task
        The question to ask: forecast, conversion or trajectory. By default forecast, or the named models' task.
    models
        The models to compare, which `forecog info` lists. By default the task's own. Simple ones are always added.
        A formula's file, such as formula.toml, is applied as it is, beside the others.
    forecasts
        Another program's answers to the questions of `forecog export`, as LABEL=FILE.
    folds
        The number of folds. By default 5, or 10 for the trajectory task.
    repeats
        How many times to draw the folds. 1 by default.
    leave_out
        Hold out whole groups of this column: site or cohort, say. Each is scored alone, and the results are pooled.
    sensitivity
        Also run with each onset dated midway between visits.
    added_value
        Measures or modalities to test: each model is fitted with and without them, on the people who have them.
    horizons
        The years at which to give results. By default 1, 2, 3, 5, 10 and 15.
    subgroups
        Columns to give results by, whether or not they are inputs. Sex, age and other usual ones are always given.
    thresholds
        Risks from 0 to 1, such as 0.1 and 0.3, at which to say what acting would find and miss.
    title
        The title of the report.
    """
    from forecog.study import Evaluation, as_entrants, names_among, parse_forecasts

    entrants = as_entrants(models)
    study = question.study(
        task=task,
        models=names_among(entrants) if models else None,
        folds=folds,
        repeats=repeats,
        leave_out=leave_out,
        sensitivity=sensitivity,
        added_value=added_value,
        horizons=horizons,
        subgroups=subgroups,
        thresholds=thresholds,
        title=title,
    )
    run.carry_out(Evaluation(reading.read(tables), study, parse_forecasts(forecasts or (), before=entrants)))
