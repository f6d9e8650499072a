"""`forecog simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import progress_bars, show, tell
from forecog.errors import InputError


def simulate(
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    participants: Annotated[int, Parameter(alias="-n")] = 1200,
    seed: int = 0,
    scans: Path | None = None,
    scan_count: int | None = None,
    voxel_size: float = 2.0,
    nprocs: int | None = None,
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
    scans
        Also write each person's baseline T1 scan to this folder, as BIDS.
    scan_count
        Scan only this many people, chosen at random.
    voxel_size
        The scans' voxel size in mm.
    nprocs
        How many scans to make at once. By default, one for each CPU.
    overwrite
        Replace files that hold something else.
    """
    from forecog import files
    from forecog.cohort.simulation import simulate_cohort

    if scan_count is not None and scans is None:
        raise InputError("--scan-count has no folder to write to. Add --scans DIR.")
    simulation = simulate_cohort(participants, seed=seed)
    # Whole numbers are written as ADNIMERGE writes them, with no decimal point.
    files.publish(output, files.csv_bytes(simulation.table.convert_dtypes()), overwrite=overwrite)
    show(f"Wrote {len(simulation.table):,} visits of {participants:,} synthetic participants to {output}.")
    if scans is not None:
        from forecog.imaging.simulation import write_scans
        from forecog.jit import on_compile
        from forecog.workers import Workers

        with progress_bars() as progress, on_compile(tell):
            written = write_scans(
                simulation,
                scans,
                count=scan_count,
                voxel_mm=voxel_size,
                overwrite=overwrite,
                workers=Workers(nprocs),
                progress=progress,
            )
        show(f"Wrote {len(written):,} synthetic scans to {scans}.")
    show("Nobody here is real: use this to try forecog, never as evidence of accuracy.")
