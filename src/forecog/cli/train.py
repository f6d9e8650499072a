"""`forecog train`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import progress_bars, show, tell
from forecog.cli.studies import StudyOptions
from forecog.cli.tables import TableOptions


def train(
    tables: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    task: str | None = None,
    model: str | None = None,
    folds: int | None = None,
    overwrite: bool = False,
    question: StudyOptions = StudyOptions(),
    reading: TableOptions = TableOptions(),
) -> None:
    """Fit a model on a whole cohort and save it.

    Parameters
    ----------
    tables
        The cohort's files.
    output
        The model file to write, such as model.forecog. It holds no participant's row or ID.
    task
        The question to ask: forecast, conversion or trajectory. By default forecast, or the named model's task.
    model
        The model to fit, which `forecog info` lists. By default the task's own.
    folds
        Also cross-validate with this many folds, and store the figures in the model's card.
    overwrite
        Replace a file that holds something else.
    """
    from forecog.study import Runner, Training

    study = question.study(task=task, models=model, folds=folds)
    training = Training(reading.read(tables, audit=False), study)
    with progress_bars() as progress:
        fitted = training.save(output, Runner(progress=progress), overwrite=overwrite)
    for finding in training.leakage.values():
        tell(f"Warning: {finding}")
    show(f"{fitted.card}\n\nThe model is {output}")
