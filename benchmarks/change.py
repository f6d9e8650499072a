"""Change within a person, on real rescans and on rescans with a known shrinkage.

python -m benchmarks.change [--keep DIR]    DIR keeps the segmentations for the next run
python -m benchmarks.change --time          what a pair adds to `forecog mri` on a 1 mm head
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import fft, ndimage

from benchmarks.timing import FORECOG, REAL_DATA, print_table, time_process
from forecog.imaging import Method, process_scans
from forecog.imaging.change import measure_change
from forecog.imaging.derivatives import OutputFolder
from forecog.imaging.derivatives.images import read_timepoint
from forecog.imaging.result import CHANGE_REGIONS

MANUAL = REAL_DATA / "scans" / "manual"
MANUAL_HIPPOCAMPI = (47, 48)
SHRINKAGES = (1, 3, 6)


def accuracy(scratch: Path) -> Iterator[tuple[object, ...]]:
    people = pd.read_csv(MANUAL / "scans.csv").groupby("person")["scan"].agg(list)
    pairs = people[people.str.len() == 2].tolist()
    (scans := scratch / "scans").mkdir(parents=True, exist_ok=True)
    for (first, second), percent in zip(pairs, SHRINKAGES, strict=True):
        for name in (first, second):
            shutil.copy(MANUAL / "t1" / f"{name}.nii.gz", scans)
        for region in ("whole_brain", "hippocampus"):
            if not (path := scans / f"{second}{region}.nii").exists():
                shrunk(second, region, percent).to_filename(path)
    process_scans(scans, scratch / "out", method=Method(voxel_size=4), overwrite=True)
    folder = OutputFolder(scratch / "out")
    by_name = {record.scan.participant: folder.outputs(record.scan) for record in folder.records().values()}

    def change(first: str, second: str) -> np.ndarray:
        percent = measure_change(read_timepoint(by_name[first]), read_timepoint(by_name[second])).percent
        return np.array([percent[region] for region in CHANGE_REGIONS])

    rescans = np.array([change(*pair) for pair in pairs])
    for pair, measured in zip(pairs, rescans, strict=True):
        yield " to ".join(pair), *measured
    yield "the same pair, swapped", *change(*pairs[-1][::-1])
    yield "mean absolute change on rescans", *np.abs(rescans).mean(axis=0)
    for (first, second), percent, unshrunk in zip(pairs, SHRINKAGES, rescans, strict=True):
        for region in ("whole_brain", "hippocampus"):
            yield f"{region} shrunk by {percent}%, less the rescan's change", *change(first, second + region) - unshrunk


def shrunk(name: str, region: str, percent: float) -> nib.Nifti1Image:
    """The whole head scaled, or the manually labelled hippocampi compressed while their surroundings expand."""
    scan = nib.load(MANUAL / "t1" / f"{name}.nii.gz")
    volume = scan.get_fdata(dtype=np.float32)
    if region == "whole_brain":
        return nib.Nifti1Image(volume, scan.affine @ np.diag([*[(1 - percent / 100) ** (1 / 3)] * 3, 1]))
    inside = np.isin(nib.load(MANUAL / "labels" / f"{name}.nii.gz").dataobj, MANUAL_HIPPOCAMPI)
    box = tuple(slice(max(axis.min() - 20, 0), axis.max() + 20) for axis in np.nonzero(inside))
    mask = inside[box].astype(float)
    divergence = ndimage.gaussian_filter(mask, 1) - ndimage.gaussian_filter(mask, 4)
    laplacian = sum(axis**2 for axis in np.ix_(*(np.pi * np.arange(size) / size for size in mask.shape)))
    laplacian[0, 0, 0] = 1
    shift = np.array(np.gradient(fft.idctn(-fft.dctn(divergence) / laplacian)))
    strain = sum(np.gradient(shift[axis], axis=axis) for axis in range(3))[inside[box]].mean()
    shift *= (1 / (1 - percent / 100) - 1) / strain
    moved = ndimage.map_coordinates(volume[box], np.indices(mask.shape) + shift, order=3, mode="nearest")
    volume[box] = moved.clip(0) * (volume[box] > 0)
    return nib.Nifti1Image(volume, scan.affine)


def timing(scratch: Path) -> Iterator[tuple[object, ...]]:
    head = nib.load(REAL_DATA / "scans" / "t1" / "uih1.nii.gz")
    head.to_filename(scratch / "first.nii.gz")
    nib.Nifti1Image(np.roll(head.dataobj, 3, axis=1), head.affine).to_filename(scratch / "second.nii.gz")
    (listing := scratch / "scans.csv").write_text("participant,session,path\nP,1,first.nii.gz\nP,2,second.nii.gz\n")
    command = [*FORECOG, "mri", listing, scratch / "out"]
    time_process(command)
    (change,) = scratch.glob("out/sub-P/*/anat/*_change.json")
    change.unlink()
    for work in ("the pair's change, with start-up", "start-up alone"):
        took = time_process(command)
        yield work, took.seconds, took.cpu_seconds, round(took.peak_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.time:
            print_table(("work", "seconds", "CPU-s", "peak MB"), timing(Path(scratch)))
        else:
            print_table(("change (%)", *CHANGE_REGIONS), accuracy(options.keep or Path(scratch)))


if __name__ == "__main__":
    main()
