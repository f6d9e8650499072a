"""`forecog simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show


def simulate(
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    participants: Annotated[int, Parameter(alias="-n")] = 1200,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Write a synthetic cohort in the ADNIMERGE layout.

    Parameters
    ----------
    output
        The CSV file to write.
    participants
        How many people to simulate.
    seed
        The same seed gives the same files.
    overwrite
        Replace files that hold something else.
    """
    from forecog import files
    from forecog.cohort.simulation import simulate_cohort

    simulation = simulate_cohort(participants, seed=seed)
    # Whole numbers are written as ADNIMERGE writes them, with no decimal point.
    files.publish(output, files.csv_bytes(simulation.table.convert_dtypes()), overwrite=overwrite)
    show(f"Wrote {len(simulation.table):,} visits of {participants:,} synthetic participants to {output}.")
    show("Nobody in it is real: use it to try forecog, never as evidence of accuracy.")
