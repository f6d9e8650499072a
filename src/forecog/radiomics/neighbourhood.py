"""How each voxel compares with its 26 neighbours: dependence (GLDM) and grey-tone difference (NGTDM)."""

from __future__ import annotations

import numpy as np

from forecog.jit import loop, subroutine
from forecog.radiomics.roi import ROI
from forecog.radiomics.sizes import Emphases

_EMPHASES = Emphases(
    small="SmallDependence", large="LargeDependence", of_level="", size="Dependence", unit="Dependence"
)
_DEPENDENCES = np.arange(28)
# PyRadiomics' stand-in for infinity.
_COARSEST = 1e6


def gldm_features(region: ROI) -> dict[str, float]:
    """A voxel's dependence is the number of voxels in its block that have its level, itself included."""
    counts = np.zeros((1, region.histogram.size, _DEPENDENCES.size), np.int64)
    _count_dependences(region.levels, region.same_level, counts[0])
    return _EMPHASES.measure(counts, _DEPENDENCES, region.size)


def ngtdm_features(region: ROI) -> dict[str, float]:
    """A voxel with no neighbour counts, with a difference of 0."""
    names = "Busyness", "Coarseness", "Complexity", "Contrast", "Strength"
    differences = np.zeros(region.histogram.size)
    features = _ngtdm(region.levels, region.inside, region.level_sum, region.histogram, differences)
    return dict(zip(names, features, strict=True))


@loop()
def _count_dependences(levels: np.ndarray, same_level: np.ndarray, counts: np.ndarray) -> None:
    for voxel in range(levels.size):
        counts[levels[voxel], _count_bits(same_level[voxel])] += 1


@loop()
def _ngtdm(
    levels: np.ndarray, inside: np.ndarray, level_sum: np.ndarray, histogram: np.ndarray, differences: np.ndarray
) -> tuple[float, ...]:
    """The five NGTDM features, in the order of `ngtdm_features`. It also fills `differences`.

    Level i has the share p_i of the n voxels, and s_i is their total distance from the mean of their neighbours. With g
    levels in use, and sums over those levels or their pairs:

        busyness   = sum(p_i s_i) / sum(|i p_i - j p_j|)
        coarseness = 1 / sum(p_i s_i)
        complexity = sum(|i - j| (p_i s_i + p_j s_j) / (p_i + p_j)) / n
        contrast   = sum(p_i p_j (i - j)^2) / (g (g - 1)) * sum(s_i) / n
        strength   = sum((p_i + p_j) (i - j)^2) / sum(s_i)
    """
    voxels = levels.size
    for voxel in range(voxels):
        level, block_size = levels[voxel], _count_bits(inside[voxel])
        differences[level] += abs(level * block_size - level_sum[voxel]) / max(block_size - 1, 1)

    used = total = weighted = separation = complexity = contrast = strength = 0.0
    for i in range(histogram.size):
        if not histogram[i]:
            continue
        used += 1
        total += differences[i]
        weighted += histogram[i] * differences[i] / voxels
        for j in range(histogram.size):
            if histogram[j]:
                distance, pair_count = float(abs(i - j)), histogram[i] + histogram[j]
                separation += abs(i * histogram[i] - j * histogram[j]) / voxels
                complexity += distance * (histogram[i] * differences[i] + histogram[j] * differences[j]) / pair_count
                contrast += distance * distance * histogram[i] * histogram[j] / voxels / voxels
                strength += distance * distance * pair_count / voxels

    return (
        weighted / separation if separation else 0.0,
        1 / weighted if weighted else _COARSEST,
        complexity / voxels,
        contrast / (used * (used - 1)) * total / voxels if contrast else 0.0,
        strength / total if total else 0.0,
    )


@subroutine()
def _count_bits(bits: int) -> int:
    """Of a 32-bit number: in pairs, then fours, then bytes. Numba has no `np.bitwise_count`."""
    bits = bits - (bits >> 1 & 0x55555555)
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return (bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF
