"""Texture from the sizes of runs and zones of one grey level, and the features that dependences share with them."""

from __future__ import annotations

import math

import numpy as np

from forecog.jit import loop, subroutine
from forecog.radiomics.roi import BLOCK, DIRECTIONS, ROI, UndefinedFeature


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
        _average_emphases(counts, np.arange(side), sizes, voxels, level_shares, size_shares, means)
        return dict(zip(self._names, means.tolist(), strict=True))


@loop()
def _average_emphases(
    counts: np.ndarray,
    levels: np.ndarray,
    sizes: np.ndarray,
    voxels: int,
    level_shares: np.ndarray,
    size_shares: np.ndarray,
    means: np.ndarray,
) -> None:
    """Add to `means` each feature's mean over the directions, in the order of `Emphases`' names.

    With p the share of the items that have level i and size j, an emphasis is a sum of p times a weight. The weight is
    1 / j^2 for small items and j^2 for large ones, times 1 / i^2 for low levels or i^2 for high ones. `level_shares`
    and `size_shares` are zeroed arrays, which receive the marginal sums of p.
    """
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
            small += row_small
            small_low += row_small / square
            small_high += row_small * square
            large += row_large
            large_low += row_large / square
            large_high += row_large * square
            low += by_level[level] / square
            high += by_level[level] * square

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
    """The normalised non-uniformity of a distribution, sum(share^2), and its variance."""
    mean = energy = variance = 0.0
    for k in range(shares.size):
        mean += shares[k] * values[k]
        energy += shares[k] * shares[k]
    for k in range(shares.size):
        variance += shares[k] * (values[k] - mean) * (values[k] - mean)
    return energy, variance


_RUN_EMPHASES = Emphases(small="ShortRun", large="LongRun", of_level="Run", size="RunLength", unit="Run")


def glrlm_features(region: ROI) -> dict[str, float]:
    """The features of runs (GLRLM), which are unbroken lines of one grey level in each of 13 directions."""
    directions = [k for k, paired in enumerate(region.paired_directions) if paired or _shares_a_line(region, BLOCK[k])]
    if not directions:
        raise UndefinedFeature("no two voxels lie on one line")
    counts = np.zeros((len(directions), region.histogram.size, max(region.box)), np.int64)
    ends, chosen = np.empty(region.size, np.uint32), np.array(directions)
    longest = _count_runs(
        region.grid, region.cells, region.same_level, chosen, region.steps, region.histogram, ends, counts
    )
    return _RUN_EMPHASES.measure(counts, np.arange(longest + 1), region.size)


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


_ZONE_EMPHASES = Emphases(small="SmallArea", large="LargeArea", of_level="Zone", size="SizeZone", unit="Zone")


def glszm_features(region: ROI) -> dict[str, float]:
    """The features of zones (GLSZM): groups of voxels of one level that touch by a face, an edge or a corner."""
    zone_at, zones = np.empty(region.grid.size, np.uint32), np.empty((3, region.size), np.uint32)
    started = _grow_zones(region.cells, region.levels, region.same_level, region.steps, *_SHORTCUTS, zone_at, zones)
    _, levels, sizes = zones[:, :started]
    return _ZONE_EMPHASES.measure(*_count_zones(levels, sizes, region.histogram.size), region.size)


def _count_zones(levels: np.ndarray, sizes: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Counts by level and size, with a column only for each size that occurs, and those sizes."""
    column_of = np.bincount(sizes)
    distinct = column_of.nonzero()[0]
    column_of[distinct] = np.arange(distinct.size)
    counts = np.bincount(column_of[sizes] + levels * distinct.size, minlength=side * distinct.size)
    return counts.reshape(1, side, -1) * (distinct > 0), distinct


def _shortcuts() -> tuple[np.ndarray, np.ndarray]:
    """For each set of earlier neighbours at a voxel's level: the one to join, and the set that is then left to join.

    Earlier neighbours that touch each other are in one zone already, so joining one of them joins them all.
    """
    earlier, bits = BLOCK[:DIRECTIONS], 1 << np.arange(DIRECTIONS, dtype=np.uint16)
    touching = (np.abs(earlier[:, None] - earlier).max(axis=2) <= 1) @ bits
    sets = np.arange(1 << DIRECTIONS, dtype=np.uint16)[:, None]
    best = np.argmax(np.bitwise_count(sets & touching) * (sets & bits > 0), axis=1)
    return best.astype(np.uint8), sets[:, 0] & ~touching[best]


_SHORTCUTS = _shortcuts()


@loop()
def _grow_zones(
    cells: np.ndarray,
    voxel_levels: np.ndarray,
    same_level: np.ndarray,
    steps: np.ndarray,
    to_join: np.ndarray,
    left_to_join: np.ndarray,
    zone_at: np.ndarray,
    zones: np.ndarray,
) -> int:
    """Union-find in one sweep. Returns the number of `zones`, where one that was merged into another has size 0."""
    parents, levels, sizes = zones[0], zones[1], zones[2]
    started = 0
    for voxel in range(cells.size):
        cell, pending = cells[voxel], same_level[voxel] & (to_join.size - 1)
        if pending:
            zone = zone_at[np.uint64(cell + steps[to_join[pending]])]
            while left_to_join[pending]:
                pending = left_to_join[pending]
                zone = _unite(parents, zone, zone_at[np.uint64(cell + steps[to_join[pending]])])
        else:
            zone = np.uint32(started)
            parents[zone], sizes[zone], levels[zone] = zone, 0, voxel_levels[voxel]
            started += 1
        zone_at[cell] = zone
        sizes[zone] += 1
    for child in range(started - 1, -1, -1):
        if parents[child] != child:
            sizes[parents[child]] += sizes[child]
            sizes[child] = 0
    return started


@subroutine(inline="always")
def _unite(parents: np.ndarray, one: int, other: int) -> int:
    """Rem's algorithm, with splicing. A parent is always older than its child."""
    while parents[one] != parents[other]:
        if parents[one] < parents[other]:
            one, other = other, one
        above = parents[one]
        parents[one] = parents[other]
        one = above
    return parents[one]
