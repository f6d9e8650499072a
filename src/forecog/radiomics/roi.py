"""One region, laid out so that each feature class visits its voxels and nothing else."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np

from forecog.errors import InputError
from forecog.jit import loop
from forecog.radiomics.mesh import Lattice

DEFAULT_BIN_COUNT = 32
MAX_LEVELS = 4096

# A voxel's 3x3x3 block in storage order: the 13 neighbours stored before it, itself, then the 13 after it.
BLOCK = np.array(list(product((-1, 0, 1), repeat=3)))
DIRECTIONS = 13
# Few enough cells for their blocks to stay in the processor's first cache.
_CHUNK = 512


@dataclass(frozen=True)
class Binning:
    """Bins `width` wide from a multiple of `width` if that is set, else `count` bins over a region's own range."""

    count: int
    width: float | None

    @classmethod
    def choose(cls, count: int | None, width: float | None) -> Binning:
        if count is not None and width is not None:
            raise InputError("Both a bin count and a bin width were given. Choose one.")
        if count is not None and not (isinstance(count, Integral) and 2 <= count <= MAX_LEVELS):
            raise InputError(f"The bin count is {count}. Give a whole number from 2 to {MAX_LEVELS:,}.")
        if width is not None and not 0 < width < math.inf:
            raise InputError(f"The bin width is {width}. Give a positive number, in the image's units.")
        return cls(int(count or DEFAULT_BIN_COUNT), None if width is None else float(width))

    def obstacle(self, low: float, high: float) -> str | None:
        """Why intensities from `low` to `high` have no texture under this binning, if so."""
        if low == high:
            return f"every voxel has the intensity {low:g}"
        if self.width is None:
            return None
        span = f"the intensity range ({low:g} to {high:g})"
        if high - low < self.width:
            return f"{span} is narrower than one bin of width {self.width:g}; lower the bin width or use a bin count"
        if not high // self.width - low // self.width < MAX_LEVELS:
            return f"{span} needs over {MAX_LEVELS:,} bins of width {self.width:g}; raise the width or use a bin count"
        return None

    def levels(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        """The grey level of each value. The edges round as PyRadiomics' do, from `np.linspace` or `np.arange`."""
        levels = np.empty(values.size, np.uint16)
        if self.width is None:
            _digitise(values, low, (high - low) / self.count, self.count, levels)
        else:
            origin = low - low % self.width
            _digitise(values, origin, (origin + self.width) - origin, MAX_LEVELS + 1, levels)
        return levels


@loop()
def _digitise(values: np.ndarray, origin: float, step: float, top: int, levels: np.ndarray) -> None:
    """A bin holds its lower edge. Division finds the bin, and the edges themselves settle any rounding."""
    for voxel in range(values.size):
        value = values[voxel]
        below = np.floor((value - origin) / step)
        below += 1.0 if value >= (below + 1) * step + origin else -1.0 if value < below * step + origin else 0.0
        levels[voxel] = top if below >= top else below + 1 if below > 0 else 1


class UndefinedFeature(Exception):
    """A class of features is not defined for a region. The message says why."""


class ROI:
    """The voxels at `positions` of a flattened image, in their own box with a margin of one empty voxel.

    Attributes
    ----------
    cells, steps
        The voxels' rising positions in the flattened box, and how far from a cell each voxel of its block lies.
    levels, grid, histogram
        Grey levels by voxel, by cell (0 outside) and counted. All are 1 where the binning meets an `obstacle`.
    inside, same_level
        By voxel, bit `k` says whether `BLOCK[k]` is in the region, and whether it has the voxel's own level.
    level_sum
        By voxel, the sum of the levels in its block.
    paired_directions
        Whether any two voxels touch, in each direction.
    """

    def __init__(self, positions: np.ndarray, values: np.ndarray, lattice: Lattice, binning: Binning) -> None:
        self.lattice, self.size, self.sorted_values = lattice, values.size, np.sort(values)
        low, high = float(self.sorted_values[0]), float(self.sorted_values[-1])
        self.obstacle = binning.obstacle(low, high)
        self.levels = np.ones(self.size, np.uint16) if self.obstacle else binning.levels(values, low, high)
        self.box, self.cells, self.grid, self.histogram = _lay_out(positions, self.levels, *lattice.shape[1:])
        _, rows, columns = self.box
        self.steps = np.einsum("ij,j", BLOCK, (rows * columns, columns, 1))
        self.inside, self.same_level, self.level_sum = blocks = np.empty((3, self.size), np.uint32)
        seen = _look_around(self.grid, self.cells, rows * columns, columns, np.empty(3 * _CHUNK, np.uint32), blocks)
        self.paired_directions = [bool(seen >> direction & 1) for direction in range(DIRECTIONS)]


def _lay_out(
    positions: np.ndarray, levels: np.ndarray, rows: int, columns: int
) -> tuple[tuple[int, int, int], np.ndarray, np.ndarray, np.ndarray]:
    """The sides of the box, the cells, the grid and the histogram."""
    x_low, x_high = int(positions[0]) // (rows * columns), int(positions[-1]) // (rows * columns)
    y_low, y_high, z_low, z_high = _bounds(positions, rows, columns)
    box = x_high - x_low + 3, y_high - y_low + 3, z_high - z_low + 3
    corner = ((x_low - 1) * box[1] + y_low - 1) * box[2] + z_low - 1

    cells, grid = np.empty(positions.size, np.uint32), np.zeros(math.prod(box), np.uint16)
    histogram = np.zeros(int(levels.max()) + 1, np.int64)
    _place(positions, levels, rows, columns, box[1], box[2], corner, cells, grid, histogram)
    return box, cells, grid, histogram


@loop()
def _bounds(positions: np.ndarray, rows: int, columns: int) -> tuple[int, int, int, int]:
    """The first and last row, and column. Division is slow, so here and below it is done once a line."""
    y_low, y_high, z_low, z_high = rows, 0, columns, 0
    line_start = -columns
    for position in positions:
        if position >= line_start + columns:
            line_start = position - position % columns
            y = position // columns % rows
            y_low, y_high = min(y_low, y), max(y_high, y)
        z_low, z_high = min(z_low, position - line_start), max(z_high, position - line_start)
    return y_low, y_high, z_low, z_high


@loop()
def _place(
    positions: np.ndarray,
    levels: np.ndarray,
    rows: int,
    columns: int,
    box_rows: int,
    box_columns: int,
    corner: int,
    cells: np.ndarray,
    grid: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Fill the last three. `corner` is where the box begins in an image whose rows and columns were the box's."""
    line_start, shift = -columns, 0
    for voxel in range(positions.size):
        position = positions[voxel]
        if position >= line_start + columns:
            line = position // columns
            line_start = line * columns
            shift = (line // rows * box_rows + line % rows) * box_columns - corner - line_start
        cells[voxel] = position + shift
        grid[cells[voxel]] = levels[voxel]
        histogram[levels[voxel]] += 1


@loop()
def _look_around(
    grid: np.ndarray, cells: np.ndarray, slice_step: int, line_step: int, chunk: np.ndarray, blocks: np.ndarray
) -> int:
    """Fill the three rows of `blocks`, and return the bits that are set in any voxel's `inside`.

    Vector instructions do a whole chunk of the grid, empty cells and all, sooner than its voxels one by one.
    """
    first = seen = 0
    while first < cells.size:
        start, last = np.int64(cells[first]), first
        while last + 1 < cells.size and cells[last + 1] < start + _CHUNK:
            last += 1
        for offset in range(cells[last] - start + 1):
            # Unsigned indices spare Numba its test for negative ones, here and in the other kernels.
            own = grid[np.uint64(start + offset)]
            inside = same = total = np.uint32(0)
            for x in range(3):
                for y in range(3):
                    line = start + offset + (x - 1) * slice_step + (y - 1) * line_step - 1
                    for z in range(3):
                        level, bit = grid[np.uint64(line + z)], np.uint32(1 << 9 * x + 3 * y + z)
                        inside = np.uint32(inside | bit) if level else inside
                        same = np.uint32(same | bit) if level == own else same
                        total = np.uint32(total + level)
            chunk[offset], chunk[_CHUNK + offset], chunk[2 * _CHUNK + offset] = inside, same, total
        for voxel in range(first, last + 1):
            for fact in range(3):
                blocks[fact, np.uint64(voxel)] = chunk[np.uint64(fact * _CHUNK + cells[np.uint64(voxel)] - start)]
            seen |= blocks[0, np.uint64(voxel)]
        first = last + 1
    return seen
