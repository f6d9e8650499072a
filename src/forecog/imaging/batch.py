"""Measuring one scan, or a whole study's."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from forecog import __version__
from forecog.errors import InputError
from forecog.files import PathLike, fingerprint
from forecog.imaging import job
from forecog.imaging.derivatives import OutputFolder
from forecog.imaging.method import Method
from forecog.imaging.result import feature_table
from forecog.imaging.resume import ResumePlan, plan_resume
from forecog.imaging.sources import Inventory, Scan, find_scans, with_orientation, with_spm_maps
from forecog.imaging.summary import Batch, gather, read_state, withdraw_tables
from forecog.workers import Progress, Shard, Workers, no_progress, one_blas_thread

if TYPE_CHECKING:
    import pandas as pd


def process_scans(
    source: PathLike,
    out: PathLike,
    *,
    participants: Collection[str] = (),
    method: Method | None = None,
    spm_maps: PathLike | None = None,
    orientation: str | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    shard: Shard | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], None] | None = None,
) -> Batch:
    """Measure T1 scans and each one's change since the last, and write BIDS derivatives, QC pages and `features.csv`.

    Finished scans are reused, so the same call resumes a broken-off run. A bad scan does not stop the others.

    Parameters
    ----------
    source
        An image; a folder of images, BIDS, DICOM or a study's download; or a table of participant, date and path.
    out
        The folder for the results.
    participants
        Measure only these participants' scans.
    method
        The settings of the radiomics.
    spm_maps
        A folder with SPM's `c1`, `c2` and `c3` maps of the scans, to use in place of forecog's tissues.
    orientation
        Where the array's axes point, such as `ASL`, in files whose headers do not say.
    overwrite
        Allow results from other images or settings to be replaced.
    workers
        How many processes to use, or which Dask cluster. By default, as many as there are CPUs and fit in memory.
    shard
        The part of the scans that this run takes, in a job array.
    progress
        Is called with the activity, the steps done and their total.
    notify
        Is called with a message, perhaps in a worker process, if the image kernels have to be compiled first.

    Returns
    -------
    Batch
        Where the results are, and which scans failed or are doubtful. Its `features()` reads the table.

    Examples
    --------
    >>> process_scans("bids", "mri").features()
    """
    workers, method = workers or Workers(), _with_spm(method, spm_maps)
    found = _find(source, method, spm_maps, orientation)
    chosen = (shard or Shard()).select(found.of([participants] if isinstance(participants, str) else participants))
    names = {scan.name for scan in chosen}
    folder = _claim(out, source)
    # Runs on different scans, such as shards, share the folder. A second run on the same scans is refused.
    with folder.lock(f"run-{fingerprint(sorted(names) or str(shard))}", wait=False):
        plan = plan_resume(folder, found, chosen, method)
        if not overwrite:
            plan.require_no_replacement(folder, method)
        notes = _clear_replaced(folder, plan)
        folder.describe()
        overlap = workers.cpus > len(plan.to_measure)
        jobs = [
            job.ScanJob(scan, folder, method, overwrite, overlap, notify if position == 0 else None, __version__)
            for position, scan in enumerate(plan.to_measure)
        ]
        measured = _run(jobs, workers, progress)
        notes += _run_pairs(folder, found, chosen, method, workers, progress)
        return gather(folder, found, fingerprint=method.fingerprint, chosen=names, measured=measured, notes=notes)


def gather_scans(source: PathLike, out: PathLike) -> Batch:
    """Write `features.csv` and the group QC page from the scans that are finished in `out`, and measure none.

    Parameters
    ----------
    source
        The scans, as they were given to `process_scans`. Their voxels are not measured.
    out
        The folder that holds their results.

    Returns
    -------
    Batch
        Where the results are, and which scans failed or are doubtful.
    """
    found = find_scans(source)
    if not OutputFolder(Path(out)).description.exists():
        raise InputError(f"{out} holds no results to gather. Run the participant level first.")
    return gather(_claim(out, source), found, fingerprint=None, chosen={scan.name for scan in found.scans})


def measure_scan(
    path: PathLike,
    *,
    participant: str,
    date: datetime.date | str | None = None,
    method: Method | None = None,
    spm_maps: PathLike | None = None,
    orientation: str | None = None,
) -> pd.DataFrame:
    """One scan's row of `features.csv`, with no change since an earlier one. Nothing is written.

    Parameters
    ----------
    path
        An image, or a folder with one DICOM study.
    participant
        Whose scan it is.
    date
        The scan's, as a date or as YYYY-MM-DD. By default it is the one that the files state, if any.
    method
        The settings of the radiomics.
    spm_maps
        A folder with SPM's `c1`, `c2` and `c3` maps of the scan, to use in place of forecog's tissues.
    orientation
        Where the array's axes point, such as `ASL`, if the file's header does not say.

    Returns
    -------
    pandas.DataFrame
        One row, with the columns of `features.csv`.

    Examples
    --------
    >>> measure_scan("T1.nii.gz", participant="P01", date="2021-03-31").hippocampus_ml
    """
    from forecog.imaging.measure import measure, segment_scan

    method = _with_spm(method, spm_maps)
    scans = _find(path, method, spm_maps, orientation).scans
    if len(scans) > 1:
        raise InputError(f"{path} holds {len(scans)} T1 scans. Give one of them.")
    scan = replace(scans[0], participant=str(participant), date=_iso(date) if date else scans[0].date)
    with one_blas_thread:
        return feature_table([measure(scan, segment_scan(scan, method), method)])


def _with_spm(method: Method | None, spm_maps: PathLike | None) -> Method:
    method = method or Method()
    return method if spm_maps is None else replace(method, spm=True)


def _find(source: PathLike, method: Method, spm_maps: PathLike | None, orientation: str | None) -> Inventory:
    found = find_scans(source)
    if orientation is not None:
        found = replace(found, scans=with_orientation(found.scans, orientation))
    folder = None if spm_maps is None else Path(spm_maps).absolute()
    return replace(found, scans=with_spm_maps(found.scans, folder)) if method.spm else found


def _claim(out: PathLike, source: PathLike) -> OutputFolder:
    folder = OutputFolder(Path(out).resolve())
    if Path(source).resolve().is_relative_to(folder.root) and Path(source).is_dir():
        raise InputError(f"{out} holds the scans themselves. Give the results a folder of their own.")
    folder.claim()
    return folder


def _clear_replaced(folder: OutputFolder, plan: ResumePlan) -> list[str]:
    """Remove what the plan replaces, note where moved images now lie, and return what the user should be told."""
    notes = []
    if plan.replaces:
        with folder.lock("tables"):
            notes = withdraw_tables(folder)
    for scan in plan.misnamed:
        folder.forget(scan)
    for record in plan.moved:
        with folder.lock(record.scan.name):
            if (stored := folder.record(record.scan)) and stored.result.features == record.result.features:
                folder.finish(record)
    return notes


def _run(jobs: Sequence[job.ScanJob], workers: Workers, progress: Progress) -> int:
    """Measure the scans, log each failure, and return how many succeeded."""
    if not jobs:
        return 0
    measured = 0
    memory = max(job.memory_needed(each.scan) for each in jobs) if len(jobs) > 1 else 0
    progress("Measuring scans", 0, len(jobs))
    with closing(workers.map(job.run, jobs, processes=True, memory=memory, if_lost=job.lost)) as finished:
        for done, (each, failure) in enumerate(finished, 1):
            if failure:
                each.folder.log(failure)
            measured += not failure
            progress("Measuring scans", done, len(jobs))
    return measured


def _run_pairs(
    folder: OutputFolder, found: Inventory, chosen: Sequence[Scan], method: Method, workers: Workers, progress: Progress
) -> list[str]:
    """Measure the changes that these scans' participants lack, and return what went wrong."""
    people = {scan.participant for scan in chosen}
    pairs = read_state(folder, found, method.fingerprint).pairs.values()
    jobs = [
        job.PairJob(pair, folder, __version__)
        for pair in pairs
        if pair.current.scan.participant in people and not folder.change(pair)
    ]
    if not jobs:
        return []
    problems = []
    memory = max(job.memory_needed(each.pair.current.scan) for each in jobs)
    progress("Measuring change", 0, len(jobs))
    with closing(workers.map(job.run_pair, jobs, processes=True, memory=memory, if_lost=job.lost_pair)) as finished:
        for done, (_, problem) in enumerate(finished, 1):
            problems.append(problem)
            progress("Measuring change", done, len(jobs))
    return sorted(filter(None, problems))


def _iso(date: datetime.date | str) -> str:
    from forecog.cohort.sheets import parse_date

    if not (day := parse_date(date)):
        raise InputError(f'The scan\'s date "{date}" is not YYYY-MM-DD. Write, say, 2021-03-31.')
    return day.isoformat()
