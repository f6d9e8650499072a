"""Grey-level runs: unbroken lines of one level, in each of 13 directions."""

from __future__ import annotations

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.emphases import Emphases
from forecog.radiomics.region import BLOCK, Gap, Region

_EMPHASES = Emphases(small="ShortRun", large="LongRun", of_level="Run", size="RunLength", unit="Run")


def glrlm_features(region: Region) -> dict[str, float]:
    kept = [paired or _shares_a_line(region, BLOCK[k]) for k, paired in enumerate(region.paired_directions)]
    directions = np.flatnonzero(kept)
    if not directions.size:
        raise Gap("no two voxels lie on one line")
    counts = np.zeros((directions.size, region.histogram.size, max(region.box)), np.int64)
    counts[:, :, 1] = region.histogram
    ends = np.empty(region.size, np.uint32)
    longest = _count_runs(region.grid, region.cells, region.same_level, directions, region.steps, ends, counts)
    return _EMPHASES.measure(counts, np.arange(longest + 1), region.size)


def _shares_a_line(region: Region, direction: np.ndarray) -> bool:
    """PyRadiomics leaves out a direction in which the region is flat: no line meets two of its voxels."""
    lines = np.cross(np.transpose(np.unravel_index(region.cells, region.box)), direction)
    return len(np.unique(lines, axis=0)) < len(lines)


@kernel
def _count_runs(
    grid: np.ndarray,
    cells: np.ndarray,
    same_level: np.ndarray,
    directions: np.ndarray,
    steps: np.ndarray,
    ends: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Correct `counts`, in which every voxel starts as a run of its own, and return the longest run.

    Most voxels are just that. The ends of the other runs are listed without branching, then followed back.
    """
    longest = 1
    for row in range(directions.size):
        behind, ahead, step = 1 << directions[row], 1 << 26 - directions[row], steps[directions[row]]
        found = 0
        for voxel in range(cells.size):
            ends[np.uint64(found)] = cells[voxel]
            found += same_level[voxel] & (behind | ahead) == behind
        for run in range(found):
            level, length = grid[ends[run]], 2
            while grid[np.uint64(ends[run] + length * step)] == level:
                length += 1
            counts[row, level, np.uint64(length)] += 1
            counts[row, level, 1] -= length
            longest = max(longest, length)
    return longest
