"""One region, laid out so that each feature class visits its voxels and nothing else."""

from __future__ import annotations

from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from forecog.jit import kernel
from forecog.radiomics.binning import Binning
from forecog.radiomics.lattice import Lattice

# A voxel's 3x3x3 block in storage order: the 13 neighbours stored before it, itself, then the 13 after it.
BLOCK = np.array(list(product((-1, 0, 1), repeat=3)))
DIRECTIONS = 13


class Gap(Exception):
    """A class of features is not defined for a region. The message says why."""


class Blocks(NamedTuple):
    """What each voxel sees in its block. Bit `k` of a mask stands for `BLOCK[k]`."""

    inside: np.ndarray
    same_level: np.ndarray
    level_sum: np.ndarray


class Region:
    """The voxels at `positions` of a flattened image, in their own box with a margin of one empty voxel.

    `cells` are the voxels' rising positions in the flattened box, so a neighbour is always a fixed step away.
    """

    def __init__(self, positions: np.ndarray, values: np.ndarray, lattice: Lattice, binning: Binning) -> None:
        self.values, self.lattice, self.binning = values, lattice, binning
        self.low, self.high = float(values.min()), float(values.max())
        self.obstacle = binning.obstacle(self.low, self.high)
        self.cells = np.empty(values.size, np.uint32)
        self.box = _crop(positions, lattice.shape[1], lattice.shape[2], self.cells)
        self.steps = BLOCK @ (self.box[1] * self.box[2], self.box[2], 1)

    @cached_property
    def sorted_values(self) -> np.ndarray:
        return np.sort(self.values)

    @cached_property
    def levels(self) -> np.ndarray:
        """Each voxel's grey level; all 1 where the binning meets an obstacle."""
        if self.obstacle:
            return np.ones(self.values.size, np.uint16)
        return self.binning.levels(self.values, self.low, self.high)

    @cached_property
    def grid(self) -> np.ndarray:
        """The flattened box of grey levels, with 0 outside the region."""
        grid = np.zeros(self.box[0] * self.box[1] * self.box[2], np.uint16)
        grid[self.cells] = self.levels
        return grid

    @cached_property
    def histogram(self) -> np.ndarray:
        """How many voxels have each grey level, from 0 to the highest."""
        return np.bincount(self.levels)

    @cached_property
    def used_levels(self) -> np.ndarray:
        return np.flatnonzero(self.histogram)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each grey level's place among those in use, counted from 1, which keeps the matrices small."""
        return np.cumsum(self.histogram > 0, dtype=np.uint16)

    @cached_property
    def paired_directions(self) -> np.ndarray:
        """Whether any two voxels touch, in each direction."""
        return np.bitwise_or.reduce(self.blocks.inside) >> np.arange(DIRECTIONS) & 1 == 1

    @cached_property
    def blocks(self) -> Blocks:
        blocks = Blocks(*np.empty((3, self.cells.size), np.uint32))
        _look_around(self.grid, self.cells, self.box[1] * self.box[2], self.box[2], *blocks)
        return blocks


@kernel(error_model="numpy")
def _crop(positions: np.ndarray, rows: int, columns: int, cells: np.ndarray) -> tuple[int, int, int]:
    """Fill `cells` and return the sides of the box. Division is slow, so it is done once a line."""
    y_low, y_high, z_low, z_high = rows, 0, columns, 0
    line_start = -columns
    for position in positions:
        if position >= line_start + columns:
            line_start = position - position % columns
            y = position // columns % rows
            y_low, y_high = min(y_low, y), max(y_high, y)
        z_low, z_high = min(z_low, position - line_start), max(z_high, position - line_start)
    x_low, x_high = positions[0] // (rows * columns), positions[-1] // (rows * columns)
    box_rows, box_columns = y_high - y_low + 3, z_high - z_low + 3
    line_start, shift = -columns, 0
    for voxel in range(positions.size):
        position = positions[voxel]
        if position >= line_start + columns:
            line = position // columns
            line_start = line * columns
            box_line = (line // rows - x_low + 1) * box_rows + line % rows - y_low + 1
            shift = box_line * box_columns + 1 - z_low - line_start
        cells[voxel] = position + shift
    return x_high - x_low + 3, box_rows, box_columns


@kernel
def _look_around(
    grid: np.ndarray,
    cells: np.ndarray,
    slice_step: int,
    line_step: int,
    inside: np.ndarray,
    same_level: np.ndarray,
    level_sum: np.ndarray,
) -> None:
    for voxel in range(cells.size):
        own = grid[cells[voxel]]
        present = same = total = 0
        for x in range(3):
            for y in range(3):
                for z in range(3):
                    # An unsigned index spares Numba its test for negative ones.
                    level = grid[np.uint64(cells[voxel] + (x - 1) * slice_step + (y - 1) * line_step + z - 1)]
                    present |= (level != 0) << (9 * x + 3 * y + z)
                    same |= (level == own) << (9 * x + 3 * y + z)
                    total += level
        inside[voxel], same_level[voxel], level_sum[voxel] = present, same, total
