"""`forecog mri`"""

from pathlib import Path
from typing import Literal

from forecog.cli.console import ExitCode, progress_bars, show, tell


def mri(
    source: Path,
    out: Path,
    level: Literal["participant", "group"] = "participant",
    /,
    *,
    participant_label: list[str] | None = None,
    spm_maps: Path | None = None,
    orientation: str | None = None,
    voxel_size: int = 1,
    bin_count: int = 32,
    nprocs: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> ExitCode:
    """Turn raw T1 scans into model inputs: volumes, thickness, change and radiomics, with QC pages.

    The same command resumes a broken-off run. A bad scan does not stop the others, and gives exit code 3.

    Parameters
    ----------
    source
        An image; a folder of images, BIDS, DICOM or a study's download; or a CSV of participant, date and path.
    out
        The folder for the results.
    level
        "participant" measures scans and gathers the results; "group" only gathers those that are finished.
    participant_label
        Measure only these participants.
    spm_maps
        A folder with SPM's c1, c2 and c3 maps of the scans, to use in place of forecog's tissues.
    orientation
        Where the array's axes point, such as ASL, in files whose headers do not say, as Analyze's never do.
    voxel_size
        The voxel size of the grids on which radiomics are taken, in mm: 1, 2, 3 or 4.
    bin_count
        The number of grey levels in each region.
    nprocs
        Use at most this many CPUs. By default, as many as are allowed and fit in memory.
    shard
        I/N: measure only the I-th of N parts, counted from 1, for a job array.
    scheduler
        The address of a Dask scheduler whose workers measure the scans.
    overwrite
        Replace results that came from other images or settings.
    """
    from forecog.imaging import Method, gather_scans, process_scans
    from forecog.workers import Shard, Workers

    if level == "group":
        batch = gather_scans(source, out)
    else:
        with progress_bars() as progress:
            batch = process_scans(
                source,
                out,
                participants=participant_label or (),
                method=Method(voxel_size=voxel_size, bin_count=bin_count),
                spm_maps=spm_maps,
                orientation=orientation,
                overwrite=overwrite,
                workers=Workers(nprocs, scheduler),
                shard=None if shard is None else Shard.parse(shard),
                progress=progress,
                notify=tell,
            )
    for note in batch.notes:
        tell(note)
    for name, reason in batch.failures.items():
        tell(f"Failed: {name}. {reason}")
    show(batch)
    return ExitCode.SOME_SCANS_FAILED if batch.failures else ExitCode.DONE
