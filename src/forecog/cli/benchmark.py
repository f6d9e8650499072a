"""`forecog benchmark`"""

from dataclasses import replace
from pathlib import Path

from forecog.cli.console import ExitCode, progress_bars, show, tell
from forecog.cli.tables import TableOptions


def benchmark(
    scans: Path,
    out: Path,
    /,
    *tables: Path,
    freesurfer: tuple[Path, ...] = (),
    reading: TableOptions = TableOptions(),
    output: Path | None = None,
    nprocs: int | None = None,
    overwrite: bool = False,
) -> ExitCode:
    """Show how well each MRI measure separates your patients from your controls, and how fast it changes.

    Scans that are not in OUT yet are measured first, as by `forecog mri`. The figures name no participant.

    Parameters
    ----------
    scans
        The T1 scans, in any form that `forecog mri` takes.
    out
        The folder for the scans' results. It may hold those of an earlier `forecog mri`.
    tables
        The cohort's tables, with diagnoses. Any FreeSurfer volumes in them are shown beside forecog's.
    freesurfer
        FreeSurfer's tables of the same scans, from asegstats2table and aparcstats2table.
    output
        Also write the figures to this CSV file.
    nprocs
        Use at most this many CPUs.
    overwrite
        Replace the CSV file if it exists.
    """
    from forecog import files
    from forecog.errors import InputError
    from forecog.imaging import process_scans
    from forecog.imaging.benchmark import benchmark_scans
    from forecog.workers import Workers

    if not tables:
        raise InputError("Give the cohort's table too, as in `forecog benchmark scans mri ADNIMERGE.csv`.")
    if output and output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name, or pass --overwrite.")
    # The tables are read first, so that a fault in them is not found after hours of segmenting.
    reference = replace(reading, imaging=freesurfer or reading.imaging).read(tables, audit=False)

    with progress_bars() as progress:
        batch = process_scans(scans, out, workers=Workers(nprocs), progress=progress, notify=tell)
    for message in (*batch.notes, *(f"Failed: {name}. {reason}" for name, reason in batch.failures.items()), batch):
        tell(str(message))

    cohort = replace(reading, imaging=(batch.features_file,)).read(tables, audit=False)
    result = benchmark_scans(cohort, reference)
    if output:
        files.write_csv(output, result.figures.assign(synthetic=result.synthetic))
    show(result)
    return ExitCode.SOME_SCANS_FAILED if batch.failures else ExitCode.DONE
