"""`forecog reproduce`."""

from __future__ import annotations

from pathlib import Path

from forecog.cli.studies import RunOptions, StudyOptions
from forecog.cli.tables import TableOptions


def reproduce(
    paper: str,
    tables: list[Path],
    /,
    *,
    folds: int | None = None,
    repeats: int | None = None,
    title: str | None = None,
    run: RunOptions,
    question: StudyOptions = StudyOptions(),
    reading: TableOptions = TableOptions(),
) -> None:
    """Run every experiment of a paper on your own data, under its protocol and under the default one.

    Parameters
    ----------
    paper
        Whose experiments to run: span-aed or ktmnet.
    tables
        The cohort's files. SPAN-AED's radiomics experiments also need --imaging.
    folds
        The number of folds. By default the paper's: 5 for span-aed and 10 for ktmnet.
    repeats
        How many times to draw the folds. 1 by default.
    title
        The title of the report.
    """
    from forecog.study import Reproduction, find_paper

    study = question.study(models=find_paper(paper).name, folds=folds, repeats=repeats, title=title)
    run.carry_out(Reproduction(paper, reading.read(tables), study))
