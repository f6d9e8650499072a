"""Grey-level zones: groups of voxels of one level that touch by a face, an edge or a corner."""

from __future__ import annotations

import numpy as np

from forecog.jit import loop, subroutine
from forecog.radiomics.emphases import Emphases
from forecog.radiomics.roi import BLOCK, DIRECTIONS, ROI

_EMPHASES = Emphases(small="SmallArea", large="LargeArea", of_level="Zone", size="SizeZone", unit="Zone")


def glszm_features(region: ROI) -> dict[str, float]:
    zone_at, zones = np.empty(region.grid.size, np.uint32), np.empty((3, region.size), np.uint32)
    started = _grow_zones(region.cells, region.levels, region.same_level, region.steps, *_SHORTCUTS, zone_at, zones)
    _, levels, sizes = zones[:, :started]
    return _EMPHASES.measure(*_count_zones(levels, sizes, region.histogram.size), region.size)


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
