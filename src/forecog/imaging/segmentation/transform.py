"""The mapping between a scan and MNI space."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.priors import PRIOR_GRID, TEMPLATE_GRID
from forecog.imaging.segmentation.sampling import resample, resample_labels
from forecog.imaging.segmentation.warp import Warp
from forecog.workers import one_blas_thread

# Planes resampled at a time, so that no 1 mm field of shifts is ever held whole.
SLAB = 16


@dataclass(frozen=True, eq=False)
class Transform:
    """A scan's point `x`, in world millimetres, lies in MNI space at `warp(affine @ x)`."""

    affine: np.ndarray
    warp: Warp

    @property
    def deformation(self) -> np.ndarray:
        """For each voxel of the 2 mm MNI grid (`templates.PRIOR_AFFINE`), its world point in the scan: (3, X, Y, Z)."""
        with one_blas_thread:
            aligned = PRIOR_GRID.points_of(np.ones(PRIOR_GRID.shape, bool))
            aligned += self._inverse.on(PRIOR_GRID).shift.reshape(3, -1)
            to_scan = np.linalg.inv(self.affine).astype(np.float32)
            return (to_scan[:3, :3] @ aligned + to_scan[:3, 3:]).reshape(3, *PRIOR_GRID.shape)

    def to_mni(self, volume: np.ndarray, affine: np.ndarray, *, step: int = 1) -> np.ndarray:
        """Resample a volume, whose voxel-to-world matrix is `affine`, to every `step`-th voxel of the 1 mm template."""
        is_labels = volume.dtype in (np.uint8, np.bool_)
        volume = np.require(volume, np.uint8 if is_labels else np.float32, ["C", "W"])
        read = resample_labels if is_labels else partial(resample, outside=0)
        source, target = Grid(volume.shape[-3:], self.affine @ affine), TEMPLATE_GRID.thinned(step)
        result = np.empty((*volume.shape[:-3], *target.shape), volume.dtype)
        with one_blas_thread:
            for start in range(0, target.shape[0], SLAB):
                box = (slice(start, min(start + SLAB, target.shape[0])), *(slice(0, n) for n in target.shape[1:]))
                slab = target.cropped(box)
                result[..., box[0], :, :] = read(volume, source, slab, shift=self._inverse.on(slab).shift)
        return result

    @cached_property
    def _inverse(self) -> Warp:
        return self.warp.inverse(PRIOR_GRID.respaced(3))
