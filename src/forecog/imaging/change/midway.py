"""Two scans of one head, and the space halfway between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from forecog.imaging.segmentation.grid import Grid, smooth
from forecog.imaging.segmentation.sampling import resample

_BRAIN_CENTRE = np.array([0.0, -18, 10])
HALVES = (np.float32(-0.5), np.float32(0.5))


@dataclass(frozen=True, eq=False)
class Timepoint:
    """One scan, as it is compared with another.

    Attributes
    ----------
    image
        Without its bias field, with white matter at 1, and 0 where there is no signal.
    masks
        `whole_brain`, `hippocampus` and `ventricles`, on the image's grid.
    to_mni
        The affine from the scan's world to the template's, which gives the registration its start.
    """

    image: np.ndarray
    grid: Grid
    masks: dict[str, np.ndarray]
    to_mni: np.ndarray

    @cached_property
    def measured(self) -> np.ndarray:
        """Away from the edge of a skull-stripping mask, which differs between scans though the head does not."""
        return smooth(self.image > 0, self.grid, 1.5) > 0.98

    def upright(self) -> Grid:
        """The voxels, turned to the template's axes with the brain at the origin, at their true size."""
        to_world = np.linalg.inv(self.to_mni)
        left, _, right = np.linalg.svd(to_world[:3, :3])
        to_world[:3, 3] += to_world[:3, :3] @ _BRAIN_CENTRE
        to_world[:3, :3] = left @ right
        return self.grid.moved(np.linalg.inv(to_world))


@dataclass(frozen=True, eq=False)
class Midway:
    """The scans, and `grids` that place their voxels in the midway space by an affine each.

    Under a `shift` (3, X, Y, Z), a point `p` is `p - shift / 2` in the first and `p + shift / 2` in the second.
    """

    scans: tuple[Timepoint, Timepoint]
    grids: tuple[Grid, ...]

    def lattice(self, *regions: str, spacing: float, margin: float) -> Grid:
        """A lattice around these regions in both scans."""
        points = np.hstack(
            [
                grid.thinned(2).points_of(scan.masks[region][::2, ::2, ::2])
                for (scan, grid), region in product(zip(self.scans, self.grids, strict=True), regions)
            ]
        )
        return Grid.spanning(points.min(axis=1) - margin, points.max(axis=1) + margin, spacing)

    def mask(self, region: str, lattice: Grid, shift: np.ndarray) -> np.ndarray:
        """The mean of the two scans' masks."""
        first, second = (
            resample(scan.masks[region], grid, lattice, shift=half * shift, outside=0)
            for scan, grid, half in zip(self.scans, self.grids, HALVES, strict=True)
        )
        return (first + second) / 2

    def scales(self) -> list[float]:
        """In each scan, the volume that a unit of the midway space stands for."""
        return [scan.grid.voxel_ml / grid.voxel_ml for scan, grid in zip(self.scans, self.grids, strict=True)]


def no_shift(lattice: Grid) -> np.ndarray:
    return np.zeros((3, *lattice.shape), np.float32)
