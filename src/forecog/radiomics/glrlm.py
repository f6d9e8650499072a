"""Grey-level runs: unbroken lines of one level, in each of 13 directions."""

from __future__ import annotations

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.emphases import emphases
from forecog.radiomics.region import BLOCK, DIRECTIONS, Gap, Region

_WORDS = {"small": "ShortRun", "large": "LongRun", "of_level": "Run", "size": "RunLength", "unit": "Run"}


def glrlm_features(region: Region) -> dict[str, float]:
    kept = [paired or _shares_a_line(region, BLOCK[k]) for k, paired in enumerate(region.paired_directions)]
    steps = region.steps[:DIRECTIONS][kept]
    if not steps.size:
        raise Gap("no two voxels lie on one line")
    at_least = np.zeros((steps.size, max(region.box), region.used_levels.size + 1), np.uint32)
    longest = _count_runs(region.grid, region.cells, steps, region.ranks, np.empty_like(region.grid), at_least)
    counts = at_least[:, 1 : longest + 1, 1:] - at_least[:, 2 : longest + 2, 1:]
    return emphases(counts.transpose(0, 2, 1), np.arange(1, longest + 1), region, _WORDS)


def _shares_a_line(region: Region, direction: np.ndarray) -> bool:
    """PyRadiomics leaves out a direction in which the region is flat: no line meets two of its voxels."""
    lines = np.cross(np.transpose(np.unravel_index(region.cells, region.box)), direction)
    return len(np.unique(lines, axis=0)) < len(lines)


@kernel
def _count_runs(
    grid: np.ndarray, cells: np.ndarray, steps: np.ndarray, ranks: np.ndarray, so_far: np.ndarray, at_least: np.ndarray
) -> int:
    """Count the runs of at least each length, and return the longest.

    A run of at least n voxels has exactly one nth voxel, so no voxel has to know whether it ends its run.
    """
    longest = 0
    for direction in range(steps.size):
        matrix, step = at_least[direction], steps[direction]
        for cell in cells:
            level, before = grid[cell], np.uint64(cell + step)
            length = np.uint16(so_far[before] * (grid[before] == level) + 1)
            so_far[cell] = length
            matrix[length, ranks[level]] += 1
            longest = max(longest, length)
    return longest
