"""How each voxel compares with its 26 neighbours: dependence (GLDM) and grey-tone difference (NGTDM)."""

from __future__ import annotations

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.distributions import variance
from forecog.radiomics.emphases import emphases
from forecog.radiomics.region import BLOCK, Region

_WORDS = {
    "small": "SmallDependence",
    "large": "LargeDependence",
    "of_level": "",
    "size": "Dependence",
    "unit": "Dependence",
}
# PyRadiomics' stand-in for infinity.
_COARSEST = 1e6


def gldm_features(region: Region) -> dict[str, float]:
    """A voxel's dependence is the number of voxels in its block that have its level, itself included."""
    counts = np.zeros((region.histogram.size, len(BLOCK) + 1), np.int64)
    _count_dependences(region.levels, np.bitwise_count(region.blocks.same_level), counts)
    return emphases(counts[None, region.used_levels, 1:], np.arange(1, len(BLOCK) + 1), region, _WORDS)


def ngtdm_features(region: Region) -> dict[str, float]:
    """A voxel with no neighbour counts, with a difference of 0."""
    by_company = np.zeros((region.histogram.size, len(BLOCK) + 1), np.int64)
    _sum_differences(region.levels, np.bitwise_count(region.blocks.inside), region.blocks.level_sum, by_company)
    levels, voxels = region.used_levels, region.cells.size
    differences = by_company[levels, 2:] @ (1 / np.arange(1, len(BLOCK)))
    shares = region.histogram[levels] / voxels
    total, weighted = differences.sum(), shares @ differences
    separation, complexity, strength = _sum_over_level_pairs(levels, region.histogram[levels], differences)
    return {
        "Busyness": weighted * voxels / separation if separation else 0.0,
        "Coarseness": 1 / weighted if weighted else _COARSEST,
        "Complexity": complexity / voxels,
        "Contrast": float(2 * variance(shares, levels) / (levels.size * (levels.size - 1)) * total / voxels),
        "Strength": strength / voxels / total if total else 0.0,
    }


@kernel
def _count_dependences(levels: np.ndarray, dependences: np.ndarray, counts: np.ndarray) -> None:
    for voxel in range(levels.size):
        counts[levels[voxel], dependences[voxel]] += 1


@kernel
def _sum_differences(levels: np.ndarray, company: np.ndarray, level_sum: np.ndarray, by_company: np.ndarray) -> None:
    """Sum each voxel's distance from its neighbours' mean, times their number: whole numbers, so exactly."""
    for voxel in range(levels.size):
        level, count = levels[voxel], company[voxel]
        by_company[level, count] += abs(np.int64(level) * np.int64(count) - np.int64(level_sum[voxel]))


@kernel(error_model="numpy")
def _sum_over_level_pairs(levels: np.ndarray, counts: np.ndarray, differences: np.ndarray) -> tuple[float, ...]:
    separation = complexity = strength = 0.0
    for i in range(levels.size):
        for j in range(levels.size):
            apart, both = abs(levels[i] - levels[j]), counts[i] + counts[j]
            separation += abs(levels[i] * counts[i] - levels[j] * counts[j])
            complexity += apart * (counts[i] * differences[i] + counts[j] * differences[j]) / both
            strength += both * apart * apart
    return separation, complexity, strength
