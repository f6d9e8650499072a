"""`forecog pool`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show


def pool(
    runs: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    horizon: float | None = None,
    title: str = "",
    overwrite: bool = False,
) -> None:
    """Combine one model's validations in several cohorts, without any participant's data.

    Parameters
    ----------
    runs
        The folders that `forecog validate` wrote. They need not have their private/ folders.
    output
        The folder for the report, the forest plot and tables/cohorts.csv.
    horizon
        The years by which to pool calibration. By default the runs' main horizon.
    title
        The title of the report.
    overwrite
        Replace the results of another pooling.
    """
    from forecog import study

    pooled = study.pool(runs, horizon=horizon, title=title)
    report = pooled.write(output, overwrite=overwrite)
    show(f"{pooled!r}\n\nThe report is {report}")
