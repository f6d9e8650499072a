"""Turning intensities into grey levels, counted from 1, at PyRadiomics' bin edges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from forecog.errors import InputError
from forecog.jit import kernel

DEFAULT_BIN_COUNT = 32
MAX_LEVELS = 4096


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
        return cls(int(count or DEFAULT_BIN_COUNT), width)

    def obstacle(self, low: float, high: float) -> str | None:
        """Why intensities from `low` to `high` have no texture under this binning, if so."""
        if low == high:
            return f"every voxel has the intensity {low:g}"
        if self.width is None:
            return None
        span = f"the intensity range ({low:g} to {high:g})"
        if high - low < self.width:
            return f"{span} is narrower than one bin of width {self.width:g}; lower the bin width or use a bin count"
        if high // self.width - low // self.width >= MAX_LEVELS:
            return f"{span} needs over {MAX_LEVELS:,} bins of width {self.width:g}; raise the width or use a bin count"
        return None

    def levels(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        """The grey level of each value. A bin holds its lower edge."""
        if self.width is None:
            edges = np.linspace(low, high, self.count + 1)
        else:
            edges = np.arange(low - low % self.width, high + 2 * self.width, self.width)
        bins_per_unit = (edges.size - 1) / (edges[-1] - edges[0])
        edges[0], edges[-1], origin = -np.inf, np.inf, edges[0]
        levels = np.empty(values.size, np.uint16)
        _digitise(values, edges, origin, bins_per_unit, levels)
        return levels


@kernel
def _digitise(values: np.ndarray, edges: np.ndarray, origin: float, bins_per_unit: float, levels: np.ndarray) -> None:
    """`np.digitize` for even edges: arithmetic finds the bin, and the edges themselves settle any rounding."""
    last = edges.size - 2
    for voxel in range(values.size):
        value = values[voxel]
        guess = (value - origin) * bins_per_unit
        index = int(guess) if 0 <= guess < last else last
        while value < edges[index]:
            index -= 1
        while value >= edges[index + 1]:
            index += 1
        levels[voxel] = index + 1
