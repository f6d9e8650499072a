"""What a worker does with one scan, or with a scan and the previous one: measure it and write the results."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

from forecog import __version__
from forecog.errors import ForecogError, InputError
from forecog.imaging.derivatives import Checksum, Failure, OutputFolder, Record, ScanPair
from forecog.imaging.method import Method
from forecog.imaging.pairs import judge_change, protocol_difference
from forecog.imaging.result import Change
from forecog.imaging.sources import MAX_VOXELS, Scan
from forecog.workers import one_blas_thread

_BYTES_A_WORKER = 600 * 2**20
_BYTES_A_VOXEL = 50
_USUAL_VOXELS = 256**3


@dataclass(frozen=True)
class ScanJob:
    """One scan to measure.

    Attributes
    ----------
    overwrite
        Whether results from another image may be replaced.
    overlap
        Whether a CPU is free to write the images while the features are measured.
    notify
        Is called with a message if the kernels have to be compiled first.
    release
        The version of forecog that planned the job, which the worker must have too.
    """

    scan: Scan
    folder: OutputFolder
    method: Method
    overwrite: bool
    overlap: bool
    notify: Callable[[str], None] | None
    release: str


@dataclass(frozen=True)
class PairJob:
    """One scan to compare with the previous one."""

    pair: ScanPair
    folder: OutputFolder
    release: str


def run(job: ScanJob) -> Failure | None:
    """Measure and store a scan. A bad scan gives a `Failure`, and what would stop all, such as a full disk, raises."""
    _require_same_setting(job.folder, job.release)
    scan, folder = job.scan, job.folder
    with folder.lock(scan.name):
        checksum = Checksum.of(scan)
        if record := folder.record(scan):  # Another run may have been here since this one was planned.
            current = record.result.fingerprint == job.method.fingerprint and record.renewed_for(scan)
            if current and folder.is_whole(scan):
                return None
            if not (current or job.overwrite):
                return Failure.of(scan, f"Another run has just written a different {scan.name}. Pass --overwrite.")
            if not checksum:
                return Failure.of(scan, f"{scan.path} or its maps cannot be read, so its earlier results are kept.")
        folder.clear(scan)
        try:
            _measure_and_write(job, checksum)
        except InputError as error:
            failure = Failure.of(scan, str(error))
        except ForecogError:
            raise
        except MemoryError:
            failure = Failure.of(scan, f"{scan.path} needs more memory than is allowed. Allow more, or resample it.")
        except Exception as error:
            reason = f"{scan.path} could not be measured ({error!r}). If it is a sound T1 scan, please report this."
            failure = Failure.of(scan, reason, traceback.format_exc())
        else:
            return None
        folder.clear(scan)
        return failure


def lost(job: ScanJob) -> Failure:
    reason = "its worker died, most likely for lack of memory. Allow more memory or fewer workers, then run again."
    return Failure.of(job.scan, f"{job.scan.path}: {reason}")


def run_pair(job: PairJob) -> str:
    """Measure and store a change. Returns what went wrong, if anything did; the next run then tries again."""
    _require_same_setting(job.folder, job.release)
    with job.folder.lock(job.pair.current.scan.name):
        if job.folder.change(job.pair):
            return ""
        try:
            change = _measure_change(job)
        except Exception as error:
            return _no_change(job, str(error) if isinstance(error, InputError) else f"{error!r}.")
        job.folder.finish_change(job.pair, change)
        return ""


def lost_pair(job: PairJob) -> str:
    return _no_change(job, "its worker died, most likely for lack of memory.")


def _no_change(job: PairJob, reason: str) -> str:
    return f"The change from {job.pair.previous.scan.name} to {job.pair.current.scan.name} was not measured: {reason}"


def memory_needed(scan: Scan) -> int:
    """The bytes that a worker needs for a scan, judged from its header. One that is too large is never read."""
    voxels = _USUAL_VOXELS if scan.series else _voxels(scan)
    return _BYTES_A_WORKER + _BYTES_A_VOXEL * voxels * (voxels <= MAX_VOXELS)


def _voxels(scan: Scan) -> int:
    import nibabel as nib

    try:
        if scan.path.is_dir():
            return sum(file.stat().st_size for file in scan.files()) // 2
        sides = [int(side) for side in nib.load(scan.path).shape]  # type: ignore[attr-defined]
        return math.prod(sides)
    except Exception:  # Whatever is wrong is reported when the scan's turn comes.
        return 0


def _measure_and_write(job: ScanJob, checksum: Checksum | None) -> None:
    from forecog.imaging import qc
    from forecog.imaging.derivatives.images import write_images
    from forecog.imaging.measure import measure, segment_scan
    from forecog.imaging.qc.pictures import draw
    from forecog.jit import on_compile

    paths = job.folder.outputs(job.scan)
    with on_compile(job.notify) if job.notify else nullcontext(), one_blas_thread, ThreadPoolExecutor(1) as beside:
        segmented = segment_scan(job.scan, job.method)
        written = beside.submit(write_images, paths, segmented)
        if not job.overlap:
            written.result()
        result = measure(job.scan, segmented, job.method)
        qc.write_scan_page(job.folder, result, draw(segmented))
        written.result()
    if checksum is None or Checksum.of(job.scan, checksum) != checksum:
        raise InputError(f"{job.scan.path} changed while it was being read. Run the command again.")
    job.folder.finish(Record(result, checksum))


def _measure_change(job: PairJob) -> Change:
    if difference := protocol_difference(job.pair):
        return Change(job.pair.previous.scan, withheld=difference)

    from forecog.imaging.change import measure_change
    from forecog.imaging.derivatives.images import read_timepoint

    first, second = (read_timepoint(job.folder.outputs(each.scan)) for each in (job.pair.previous, job.pair.current))
    return judge_change(job.pair, *measure_change(first, second))


def _require_same_setting(folder: OutputFolder, release: str) -> None:
    if release != __version__:
        raise ForecogError(f"A worker runs forecog {__version__}, not {release}. Install one release everywhere.")
    if not folder.description.exists():
        raise ForecogError(f"A worker cannot see {folder.root}. Put scans and results on a shared file system.")
