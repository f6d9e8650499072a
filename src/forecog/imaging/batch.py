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
from forecog.imaging.sources import Inventory, find_scans, with_spm_maps
from forecog.imaging.summary import Batch, gather
from forecog.workers import Progress, Shard, Workers, no_progress, one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

_ACTIVITY = "Measuring scans"


def process_scans(
    source: PathLike,
    out: PathLike,
    *,
    participants: Collection[str] = (),
    method: Method | None = None,
    spm_maps: PathLike | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    shard: Shard | None = None,
    progress: Progress = no_progress,
    notify: Callable[[str], None] | None = None,
) -> Batch:
    """Segment and measure T1 scans, and write BIDS derivatives, QC pages and `features.csv`.

    Finished scans are reused, so the same call resumes a broken-off run. A bad scan does not stop the others.

    Parameters
    ----------
    source
        A NIfTI file; a folder of NIfTI files, BIDS, DICOM or ADNI's download; or a table of participant, date and path.
    out
        The folder for the results.
    participants
        Measure only these participants' scans.
    spm_maps
        A folder with SPM's `c1`, `c2` and `c3` maps of the scans, to use in place of forecog's tissues.
    overwrite
        Allow results from other images or settings to be replaced.
    notify
        Told, perhaps in a worker process, if the image kernels have to be compiled first.

    Examples
    --------
    >>> process_scans("bids", "mri").features()  # doctest: +SKIP
    """
    workers, method = workers or Workers(), _with_spm(method, spm_maps)
    found = _find(source, method, spm_maps)
    chosen = (shard or Shard()).select(found.of([participants] if isinstance(participants, str) else participants))
    names = {scan.name for scan in chosen}
    folder = _claim(out, source)
    # Runs on different scans, such as shards, share the folder. A second run on the same scans is refused.
    with folder.lock(f"run-{fingerprint(sorted(names) or str(shard))}", wait=False):
        plan = plan_resume(folder, found, chosen, method)
        if not overwrite:
            plan.require_no_replacement(folder, method)
        notes = _make_way(folder, plan)
        overlap = workers.cpus > len(plan.to_measure)
        jobs = [
            job.ScanJob(scan, folder, method, overwrite, overlap, notify if position == 0 else None, __version__)
            for position, scan in enumerate(plan.to_measure)
        ]
        measured = _run(jobs, workers, progress)
        return gather(folder, found, fingerprint=method.fingerprint, chosen=names, measured=measured, notes=notes)


def gather_scans(source: PathLike, out: PathLike) -> Batch:
    """Write `features.csv` and the group QC page from the scans that are finished in `out`, and measure none."""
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
) -> pd.DataFrame:
    """One scan's row of `features.csv`, from a NIfTI file or a DICOM folder. Nothing is written.

    `date` is the scan's, as a date or as YYYY-MM-DD. By default it is the one that the files state, if any.
    """
    from forecog.imaging.measure import measure, segment_scan

    method = _with_spm(method, spm_maps)
    scans = _find(path, method, spm_maps).scans
    if len(scans) > 1:
        raise InputError(f"{path} holds {len(scans)} T1 scans. Give one of them.")
    scan = replace(scans[0], participant=str(participant), date=_iso(date) if date else scans[0].date)
    with one_blas_thread:
        return feature_table([measure(scan, segment_scan(scan, method), method)])


def _with_spm(method: Method | None, spm_maps: PathLike | None) -> Method:
    method = method or Method()
    return method if spm_maps is None else replace(method, spm=True)


def _find(source: PathLike, method: Method, spm_maps: PathLike | None) -> Inventory:
    found = find_scans(source)
    folder = None if spm_maps is None else Path(spm_maps).absolute()
    return replace(found, scans=with_spm_maps(found.scans, folder)) if method.spm else found


def _claim(out: PathLike, source: PathLike) -> OutputFolder:
    folder = OutputFolder(Path(out).resolve())
    if Path(source).resolve().is_relative_to(folder.root) and Path(source).is_dir():
        raise InputError(f"{out} holds the scans themselves. Give the results a folder of their own.")
    folder.claim()
    return folder


def _make_way(folder: OutputFolder, plan: ResumePlan) -> list[str]:
    notes = []
    if plan.replaces:
        from forecog.imaging.derivatives.tables import withdraw_tables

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
    """Return how many scans were measured."""
    if not jobs:
        return 0
    measured = 0
    memory = max(job.memory_needed(each.scan) for each in jobs) if len(jobs) > 1 else 0
    progress(_ACTIVITY, 0, len(jobs))
    with closing(workers.map(job.run, jobs, processes=True, memory=memory, if_lost=job.lost)) as finished:
        for done, (each, failure) in enumerate(finished, 1):
            if failure:
                each.folder.log(failure)
            measured += not failure
            progress(_ACTIVITY, done, len(jobs))
    return measured


def _iso(date: datetime.date | str) -> str:
    try:
        return datetime.datetime.fromisoformat(str(date)).date().isoformat()
    except ValueError:
        raise InputError(f'The scan\'s date "{date}" is not YYYY-MM-DD. Write, say, 2021-03-31.') from None
