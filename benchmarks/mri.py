"""`forecog mri` on a 1 mm head beside ANTsPy, and on batches.

python -m benchmarks.mri [SCAN]    one head, by both programs
python -m benchmarks.mri --batch   batches of 2 mm synthetic heads
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.timing import FORECOG, REAL_DATA, Timing, peer_python, print_table, time_process
from forecog.imaging import templates
from forecog.imaging.simulation import simulate_head
from forecog.workers import available_cpus

HEADER = ("work", "seconds", "CPU-s", "peak MB")


def one_head(scan: Path, scratch: Path) -> Iterator[tuple[object, ...]]:
    ants = peer_python("ants")
    runs = [time_process([*FORECOG, "mri", scan, scratch / f"out-{run}"]) for run in range(4)]
    ours = sorted(runs[1:], key=lambda timing: timing.seconds)[1]  # The first run may compile the kernels.
    yield row("`forecog mri`, median of 3", ours)
    yield row("the same command again, with nothing to do", time_process([*FORECOG, "mri", scan, scratch / "out-0"]))
    write_template(scratch)
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(available_cpus())}
    theirs = time_process([ants, Path(__file__).with_name("mri_ants.py"), scan, scratch], threads)
    yield row(theirs.output.strip(), theirs)
    yield "ANTsPy over forecog", theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds, ""


def batches(scratch: Path) -> Iterator[tuple[object, ...]]:
    for count in (2, 20):
        (scans := scratch / f"scans-{count}").mkdir()
        for seed in range(count):
            simulate_head(atrophy=seed / count, seed=seed).image.to_filename(scans / f"{seed}.nii.gz")
        command = [*FORECOG, "mri", scans, scratch / f"out-{count}"]
        yield row(f"{count} synthetic heads at 2 mm", time_process(command))
    yield row("the same command again, with nothing to do", time_process(command))


def write_template(folder: Path) -> None:
    """The same head, priors and atlas that forecog works from."""
    priors = {f"prior-{number}": prior / np.float32(255) for number, prior in enumerate(templates.tissues(), 1)}
    images = {"t1": templates.t1(), "mask": templates.intracranial().astype(np.uint8), "atlas": templates.cerebra()}
    for name, image in (images | priors).items():
        nib.Nifti1Image(image, templates.AFFINE).to_filename(folder / f"{name}.nii")


def row(work: str, timing: Timing) -> tuple[object, ...]:
    return work, timing.seconds, timing.cpu_seconds, round(timing.peak_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", type=Path, default=REAL_DATA / "scans" / "t1" / "uih1.nii.gz")
    parser.add_argument("--batch", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(HEADER, batches(Path(scratch)) if options.batch else one_head(options.scan, Path(scratch)))


if __name__ == "__main__":
    main()
