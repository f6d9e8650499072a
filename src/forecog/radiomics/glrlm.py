"""Grey-level runs: unbroken lines of one level, in each of 13 directions."""

from __future__ import annotations

import numpy as np

from forecog.jit import loop
from forecog.radiomics.emphases import Emphases
from forecog.radiomics.roi import BLOCK, ROI, UndefinedFeature

_EMPHASES = Emphases(small="ShortRun", large="LongRun", of_level="Run", size="RunLength", unit="Run")


def glrlm_features(region: ROI) -> dict[str, float]:
    directions = [k for k, paired in enumerate(region.paired_directions) if paired or _shares_a_line(region, BLOCK[k])]
    if not directions:
        raise UndefinedFeature("no two voxels lie on one line")
    counts = np.zeros((len(directions), region.histogram.size, max(region.box)), np.int64)
    ends, chosen = np.empty(region.size, np.uint32), np.array(directions)
    longest = _count_runs(
        region.grid, region.cells, region.same_level, chosen, region.steps, region.histogram, ends, counts
    )
    return _EMPHASES.measure(counts, np.arange(longest + 1), region.size)


def _shares_a_line(region: ROI, direction: np.ndarray) -> bool:
    """PyRadiomics leaves out a direction in which the region is flat: no line meets two of its voxels."""
    lines = np.cross(np.transpose(np.unravel_index(region.cells, region.box)), direction)
    return len(np.unique(lines, axis=0)) < len(lines)


@loop()
def _count_runs(
    grid: np.ndarray,
    cells: np.ndarray,
    same_level: np.ndarray,
    directions: np.ndarray,
    steps: np.ndarray,
    histogram: np.ndarray,
    ends: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill `counts` by direction, level and length, and return the longest run.

    Most voxels are a run of their own. The ends of the other runs are listed, and the list is thinned one length at a
    time. Neither step branches on a voxel, which the processor would guess wrong too often.
    """
    longest = 1
    for row in range(directions.size):
        behind, ahead, step = 1 << directions[row], 1 << 26 - directions[row], steps[directions[row]]
        table, found, length = counts[row], 0, 1
        for voxel in range(cells.size):
            ends[np.uint64(found)] = cells[voxel]
            found += same_level[voxel] & (behind | ahead) == behind
        while found:
            length, longer = length + 1, 0
            for run in range(found):
                end = ends[np.uint64(longer)] = ends[run]
                goes_on = grid[np.uint64(end + length * step)] == grid[end]
                table[grid[end], np.uint64(length)] += not goes_on
                longer += goes_on
            found = longer
        for level in range(histogram.size):
            table[level, 1] = histogram[level]
            for size in range(2, length + 1):
                table[level, 1] -= size * table[level, size]
        longest = max(longest, length)
    return longest
