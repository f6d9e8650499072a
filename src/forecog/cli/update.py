"""`forecog update`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show, tell
from forecog.cli.tables import TableOptions


def update(
    model: Path,
    tables: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    where: str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    reading: TableOptions = TableOptions(),
) -> None:
    """Recalibrate a saved model's risks, scores and intervals for another cohort, as far as its size supports.

    Parameters
    ----------
    model
        A file from `forecog train`, or a formula. It is left as it is.
    tables
        The other cohort's files.
    output
        The model file to write. It holds no participant's row or ID.
    where
        Who is included. By default, the same condition as in training.
    seed
        The seed of the folds in which the gain is measured. 0 by default.
    overwrite
        Replace a file that holds something else.
    """
    from forecog.model import load_model
    from forecog.study import Updating, save_model

    updating = Updating(load_model(model), reading.read(tables), where=where, seed=seed)
    for note in updating.notes:
        tell(f"Note: {note}")
    updated = save_model(updating.run, updating.fingerprint, output, overwrite=overwrite)
    show(f"{updated.card}\n\nThe model is {output}")
