"""What `segment` returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging.segmentation.transform import Transform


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

        Floats, which may be a stack (C, X, Y, Z), are interpolated linearly, so NaN spreads to its neighbours. Labels
        (uint8) take the nearest voxel. Places outside the field of view are 0. `step` keeps every step-th voxel.
        """
        return self.transform.to_mni(volume, self.affine, step=step)
