"""Turning intensities into grey levels, counted from 1, at PyRadiomics' bin edges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from forecog.errors import InputError
from forecog.jit import loop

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
