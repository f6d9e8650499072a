"""`forecog predict`."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from forecog.cli.console import show, tell
from forecog.cli.tables import TableOptions
from forecog.errors import InputError


def predict(
    model: Path,
    tables: list[Path],
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    horizons: list[float] | None = None,
    start: Annotated[Literal["latest", "first"], Parameter(name="--from")] = "latest",
    explain: bool = False,
    scan: Path | None = None,
    format: Literal["tidy", "tadpole"] = "tidy",
    first_month: str | None = None,
    overwrite: bool = False,
    reading: TableOptions = TableOptions(),
) -> None:
    """Forecast people with a saved model, by default each from their latest visit.

    Parameters
    ----------
    model
        A file from `forecog train`, or a formula.
    tables
        The people's visits.
    output
        The CSV file to write. By default the forecasts go to stdout.
    horizons
        How many years ahead to forecast. By default 1, 3 and 5, or the fixed times of a trajectory model.
    start
        The visit to start from. first gives a trial's covariate: it starts at baseline and uses nothing later, and
        scores are means instead of medians.
    explain
        Add what raised and lowered each person's risk at the last horizon.
    scan
        A raw T1 scan from that visit of the table's one person.
    format
        tadpole writes that challenge's submission layout: 60 monthly rows for each person.
    first_month
        The first month of a TADPOLE submission, such as 2018-01. By default, the January after the last visit.
    overwrite
        Replace a file that holds something else.
    """
    from forecog import files
    from forecog.model import load_model, tadpole_submission

    if (horizons or explain) if format == "tadpole" else first_month:
        raise InputError("--first-month goes only with --format tadpole, and --horizons and --explain only without.")
    fitted, cohort = load_model(model), reading.read(tables, audit=False)
    with _announcing_compilation() if scan else nullcontext():
        prognosis = fitted.prognosis(cohort, scan=scan, start=start)
    for note in prognosis.notes:
        tell(f"Note: {note}")
    if format == "tadpole":
        table = tadpole_submission(prognosis, first_month=first_month, tell=lambda note: tell(f"Note: {note}"))
    else:
        table = prognosis.table(horizons, explain=explain)
    if prognosis.refusals:
        reasons = "; ".join(sorted({*prognosis.refusals.values()}))
        tell(f"There is no forecast for {_people(len(prognosis.refusals))}: {reasons}.")
    if output is None:
        show(files.csv_bytes(table).decode().rstrip("\n"))
    else:
        files.publish(output, files.csv_bytes(table), overwrite=overwrite)
        show(f"The forecasts of {_people(len(prognosis.landmarks))} are in {output}")


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _announcing_compilation() -> AbstractContextManager[None]:
    from forecog.jit import on_compile

    return on_compile(tell)
