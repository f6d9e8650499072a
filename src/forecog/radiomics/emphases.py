"""The features that runs, zones and dependences share: each is a table of counts by grey level and size."""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import loop, subroutine


class Emphases:
    """The 16 features, under the words that one class uses for them."""

    def __init__(self, *, small: str, large: str, of_level: str, size: str, unit: str) -> None:
        self._names = (
            *(f"{small}Emphasis", f"{small}LowGrayLevelEmphasis", f"{small}HighGrayLevelEmphasis"),
            *(f"{large}Emphasis", f"{large}LowGrayLevelEmphasis", f"{large}HighGrayLevelEmphasis"),
            *(f"LowGrayLevel{of_level}Emphasis", f"HighGrayLevel{of_level}Emphasis"),
            *("GrayLevelNonUniformity", "GrayLevelNonUniformityNormalized", "GrayLevelVariance"),
            *(f"{size}NonUniformity", f"{size}NonUniformityNormalized", f"{unit}Variance"),
            *(f"{unit}Entropy", f"{unit}Percentage"),
        )

    def measure(self, counts: np.ndarray, sizes: np.ndarray, voxels: int) -> dict[str, float]:
        """Each feature of `counts[direction, level, k]`, of items of `sizes[k]` voxels, averaged over directions."""
        means = np.zeros(len(self._names))
        directions, side, _ = counts.shape
        level_shares, size_shares = np.zeros((directions, side)), np.zeros((directions, sizes.size))
        _average(counts, np.arange(side), sizes, voxels, level_shares, size_shares, means)
        return dict(zip(self._names, means.tolist(), strict=True))


@loop()
def _average(
    counts: np.ndarray,
    levels: np.ndarray,
    sizes: np.ndarray,
    voxels: int,
    level_shares: np.ndarray,
    size_shares: np.ndarray,
    means: np.ndarray,
) -> None:
    for direction in range(len(counts)):
        by_level, by_size = level_shares[direction], size_shares[direction]
        total = 0
        for level in range(1, levels.size):
            for k in range(sizes.size):
                total += counts[direction, level, k]
        small = small_low = small_high = large = large_low = large_high = low = high = entropy = 0.0
        for level in range(1, levels.size):
            row_small = row_large = 0.0
            for k in range(sizes.size):
                if counts[direction, level, k]:
                    share = counts[direction, level, k] / total
                    by_level[level] += share
                    by_size[k] += share
                    row_small += share / (sizes[k] * sizes[k])
                    row_large += share * (sizes[k] * sizes[k])
                    entropy -= share * math.log2(share)
            square = level * level
            small, large = small + row_small, large + row_large
            small_low, small_high = small_low + row_small / square, small_high + row_small * square
            large_low, large_high = large_low + row_large / square, large_high + row_large * square
            low, high = low + by_level[level] / square, high + by_level[level] * square
        level_energy, level_variance = _spread(by_level, levels)
        size_energy, size_variance = _spread(by_size, sizes)
        features = (
            *(small, small_low, small_high, large, large_low, large_high, low, high),
            *(level_energy * total, level_energy, level_variance, size_energy * total, size_energy, size_variance),
            *(entropy, total / voxels),
        )
        for index in range(means.size):
            means[index] += features[index] / len(counts)


@subroutine()
def _spread(shares: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The normalised non-uniformity, and the variance."""
    mean = energy = variance = 0.0
    for k in range(shares.size):
        mean += shares[k] * values[k]
        energy += shares[k] * shares[k]
    for k in range(shares.size):
        variance += shares[k] * (values[k] - mean) * (values[k] - mean)
    return energy, variance
