"""What `segment` returns."""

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


@dataclass(frozen=True)
class Quality:
    """Figures that tell a doubtful scan or fit from a sound one.

    Attributes
    ----------
    affine_fit
        The brain's correlation with the template after the affine step, away from the ventricles.
    template_overlap
        The mean Dice overlap of grey and white matter with the warped template's.
    contrast_to_noise
        White less grey matter intensity, over the root of their summed variances.
    signal_to_noise
        White matter intensity over its standard deviation.
    bias_range
        The 99th over the 1st percentile of the bias field within the brain; 1 is a uniform scan.
    smallest_jacobian
        The least local change of volume in the warp. It is positive, since the warp does not fold.
    coverage
        The share of the template's brain that lies within the field of view.
    missing
        The share of intracranial voxels that were NaN or infinite, and were estimated from their neighbours.
    stripped
        Whether the scalp had been taken away. The outer CSF, and so the intracranial volume, is then an estimate.
    """

    affine_fit: float
    template_overlap: float
    contrast_to_noise: float
    signal_to_noise: float
    bias_range: float
    smallest_jacobian: float
    coverage: float
    missing: float
    stripped: bool


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segmented scan. Every array is on the scan's own grid.

    Attributes
    ----------
    affine
        The scan's voxel-to-world matrix.
    corrected
        The scan without its bias field, as float32 in the scan's units. Voxels that were not finite are NaN.
    probabilities
        Grey matter, white matter and CSF along the first axis, as float32.
    tissues
        The likeliest tissue, as uint8: 1 grey matter, 2 white matter, 3 CSF, and 0 outside the skull's cavity.
    regions
        CerebrA's labels, as uint8; see `templates.REGIONS`.
    lesions
        Where white matter is as dark as grey, as booleans. `probabilities` and `tissues` count it as white.
    transform
        The mapping between the scan and MNI space.
    volumes
        Millilitres in the scan's own space: `gm`, `wm`, `csf`, `icv`, `whole_brain`, `wm_lesions`, and each of
        `templates.GROUPS` and `templates.PARCELS` whole and by side (`hippocampus`, `hippocampus_left`).
    thickness
        Millimetres: `cortex`, and each lobe and cortical region, whole and by side. NaN where none was in view.
    """

    affine: np.ndarray
    corrected: np.ndarray
    probabilities: np.ndarray
    tissues: np.ndarray
    regions: np.ndarray
    lesions: np.ndarray
    transform: Transform
    volumes: dict[str, float]
    thickness: dict[str, float]
    quality: Quality

    def to_mni(self, volume: np.ndarray, *, step: int = 1) -> np.ndarray:
        """Resample an array from the scan's grid to the template's (`templates.SHAPE` and `templates.AFFINE`, 1 mm).

        Parameters
        ----------
        volume
            Floats, which may be a stack (C, X, Y, Z), are interpolated linearly, so NaN spreads to its neighbours.
            Labels (uint8) take the nearest voxel.
        step
            Keep every `step`-th voxel of the template along each axis.

        Returns
        -------
        numpy.ndarray
            The array in MNI space, with 0 outside the scan's field of view.
        """
        return self.transform.to_mni(volume, self.affine, step=step)
