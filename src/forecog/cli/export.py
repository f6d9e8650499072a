"""`forecog export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show
from forecog.cli.studies import StudyOptions
from forecog.cli.tables import TableOptions


def export(
    tables: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    task: str | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    leave_out: str | None = None,
    overwrite: bool = False,
    question: StudyOptions = StudyOptions(),
    reading: TableOptions = TableOptions(),
) -> None:
    """Write each fold's training table and questions, for a model in R or any other tool.

    Parameters
    ----------
    tables
        The cohort's files.
    output
        The folder to write to. It will hold participants' data.
    task
        The question to ask: forecast, conversion or trajectory. By default forecast.
    folds
        The number of folds. By default 5, or 10 for the trajectory task.
    repeats
        How many times to draw the folds. 1 by default.
    leave_out
        Hold out whole groups of this column: site or phase, say.
    overwrite
        Replace another export in that folder.
    """
    from forecog.study import write_questions

    study = question.study(task=task, folds=folds, repeats=repeats, leave_out=leave_out)
    questions = write_questions(reading.read(tables), study, output, overwrite=overwrite)
    show(
        f"The questions are in {questions}. The folder holds participants' data: do not share it.\n"
        "For each fold, train on its training.csv alone, and forecast each row of its held-out.csv by itself.\n"
        f"Then evaluate the same tables with: --config {output / 'study.toml'} --forecasts mine=ANSWERS.csv"
    )
