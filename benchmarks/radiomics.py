"""Radiomics beside PyRadiomics and pictologics, its first run, and how it grows with resolution.

python -m benchmarks.radiomics [pictologics | pyradiomics | first | growth]...
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import FORECOG, REAL_DATA, Timing, peer_python, print_table, time_process

IMAGE = REAL_DATA / "scans/t1/colin27.nii.gz"
REGIONS = REAL_DATA / "radiomics/colin27_aal.nii.gz"
TISSUES = REAL_DATA / "scans/reference/colin27_spm.nii.gz"
# PyRadiomics takes minutes over the shape of whole-brain masks.
WITHOUT_SHAPE = ("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
REPEATS = 5
PEERS = {"pyradiomics": "PyRadiomics", "pictologics": "pictologics"}
# Otherwise its import loads every kernel that it has, and not just those that the work needs.
AT_ITS_QUICKEST = {"PICTOLOGICS_DISABLE_WARMUP": "1"}


def run_tool(tool: str, image: Path, mask: Path, repeats: int, *classes: str) -> Timing:
    python = sys.executable if tool == "forecog" else peer_python(tool)
    # -P keeps this file, which has the name of PyRadiomics' package, off the import path.
    script = Path(__file__).with_name("radiomics_tools.py")
    return time_process([python, "-P", script, tool, image, mask, repeats, *classes], AT_ITS_QUICKEST)


def warm(tool: str, mask: Path, *classes: str, image: Path = IMAGE) -> float:
    return float(run_tool(tool, image, mask, 1 if tool == "pyradiomics" else REPEATS, *classes).output)


def command(image: Path, mask: Path, folder: Path, env: dict[str, str] | None = None) -> Timing:
    return time_process([*FORECOG, "radiomics", image, mask, "-o", folder / "out.csv", "--overwrite"], env)


def side_by_side(peer: str, folder: Path) -> Iterator[tuple[object, ...]]:
    def row(work: str, ours: float, theirs: float) -> tuple[object, ...]:
        return work, f"{ours:.3f}", PEERS[peer], f"{theirs:.3f}", f"{theirs / ours:.1f}x"

    is_slow = peer == "pyradiomics"
    yield row("116 regions, warm", warm("forecog", REGIONS), warm(peer, REGIONS))
    if not is_slow:
        yield row("3 tissues, warm", warm("forecog", TISSUES), warm(peer, TISSUES))
    yield row("3 tissues without shape, warm", *(warm(tool, TISSUES, *WITHOUT_SHAPE) for tool in ("forecog", peer)))
    ours = min(command(IMAGE, REGIONS, folder).seconds for _ in range(REPEATS))
    theirs = min(run_tool(peer, IMAGE, REGIONS, 1).seconds for _ in range(1 if is_slow else REPEATS))
    yield row("116 regions, whole process", ours, theirs)


def at_half_a_millimetre(path: Path, folder: Path) -> Path:
    """Each voxel cut into eight. The image gets fresh noise, so that its texture stays as fine as its voxels."""
    import nibabel as nib
    import numpy as np

    source = nib.load(path)
    voxels = np.asarray(source.dataobj).T.repeat(2, 2).repeat(2, 1).repeat(2, 0)
    if path == IMAGE:
        voxels = voxels + np.random.default_rng(0).integers(-3, 4, voxels.shape, np.int16)
    nib.save(nib.Nifti1Image(voxels.T, source.affine @ np.diag([0.5, 0.5, 0.5, 1])), folder / path.stem)
    return folder / path.stem


def growth(folder: Path) -> Iterator[tuple[object, ...]]:
    def rows(size: str, image: Path, regions: Path, tissues: Path) -> Iterator[tuple[object, ...]]:
        for name, mask in ("116 regions", regions), ("3 tissues", tissues):
            seconds = warm("forecog", mask, image=image)
            yield name, size, f"{seconds:.3f}", round(command(image, mask, folder).peak_mb)

    yield from rows("1 mm", IMAGE, REGIONS, TISSUES)
    yield from rows("0.5 mm", *(at_half_a_millimetre(path, folder) for path in (IMAGE, REGIONS, TISSUES)))


def main() -> None:
    parts = sys.argv[1:] or [*PEERS, "first", "growth"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if peers := [peer for peer in PEERS if peer in parts]:
            rows = (row for peer in peers for row in side_by_side(peer, folder))
            print_table(["work", "forecog, s", "peer", "peer, s", "ratio"], rows)
        if "first" in parts:
            first = command(IMAGE, REGIONS, folder, {"NUMBA_CACHE_DIR": str(folder / "cache")})
            print(f"\nThe first command of an install, which compiles: {first.seconds:.1f} s, {first.peak_mb:.0f} MB")
        if "growth" in parts:
            print_table(["mask", "voxel", "warm, s", "command's peak, MB"], growth(folder))


if __name__ == "__main__":
    main()
