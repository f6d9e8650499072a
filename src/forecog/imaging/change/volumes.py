"""How much the brain, the hippocampi and the ventricles have changed between two registered scans."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from forecog.imaging.change.comparison import Comparer, Comparison, Sampling
from forecog.imaging.change.midway import Midway, Timepoint, no_shift
from forecog.imaging.change.registration import WarpSettings, align, warp
from forecog.imaging.segmentation.grid import Grid, ramp, regrid, smooth
from forecog.workers import one_blas_thread

# The cortex is too finely folded for any warp, so the whole brain's takes up only the scanner's distortion.
_WHOLE_BRAIN = WarpSettings(Sampling(spacing=2, blur=1.2, fineness=1.5), knots=3, stiffness=30, steps=3)
_DEEP = WarpSettings(Sampling(spacing=2, blur=1.2, fineness=1.5), knots=2, stiffness=3e-3, steps=5)
_FINE = {
    "hippocampus": WarpSettings(
        Sampling(spacing=0.8, blur=0.5, fineness=0.5, bias=5), knots=2.5, stiffness=2e-5, steps=6
    ),
    "ventricles": WarpSettings(Sampling(spacing=1.3, blur=0.6, fineness=1), knots=2, stiffness=1e-4, steps=2),
}
_BOUNDARY = Sampling(spacing=1.2, blur=0.6, fineness=1)
_WINDOW = (0.25, 0.75)
"""The part of the step in intensity from CSF to grey matter through which the brain's boundary is followed."""


class VolumeChange(NamedTuple):
    """Each region's change as a percentage of its first volume, and the registered brains' correlation."""

    percent: dict[str, float]
    correlation: float


def measure_change(first: Timepoint, second: Timepoint) -> VolumeChange:
    """Register two scans of one head, and measure what changed from `first` to `second`. Loss is negative."""
    with one_blas_thread:
        midway = align(first, second)
        whole = _WHOLE_BRAIN.lattice(midway, "whole_brain", margin=6)
        distortion = warp(midway, whole, no_shift(whole), _WHOLE_BRAIN)
        brain, correlation = _brain_volumes(midway, whole, distortion)
        volumes = {**_deep_volumes(midway, whole, distortion), "whole_brain": brain}
    percent = {region: float(100 * (after / before - 1)) for region, (before, after) in volumes.items()}
    return VolumeChange(percent, correlation)


def _deep_volumes(midway: Midway, whole: Grid, distortion: np.ndarray) -> dict[str, np.ndarray]:
    deep = _DEEP.lattice(midway, *_FINE, margin=14)
    rough = warp(midway, deep, regrid(distortion, whole, deep), _DEEP)
    volumes = {}
    for region, settings in _FINE.items():
        lattice = settings.lattice(midway, region, margin=6)
        shift = warp(midway, lattice, regrid(rough, deep, lattice), settings)
        mask = midway.mask(region, lattice, shift)
        if region == "hippocampus":
            # A smooth warp spreads a loss across the border, so voxels there would dilute it.
            mask *= smooth(mask, lattice, 1)
        volumes[region] = _warped_volumes(midway, mask, lattice, shift)
    return volumes


def _brain_volumes(midway: Midway, whole: Grid, distortion: np.ndarray) -> tuple[np.ndarray, float]:
    """The warp's share of the change, plus the boundary shift integral (Freeborough and Fox, 1997) of what it left."""
    volumes = _warped_volumes(midway, midway.mask("whole_brain", whole, distortion), whole, distortion)
    sampling = _BOUNDARY.for_scans(midway)
    lattice = midway.lattice("whole_brain", spacing=sampling.spacing, margin=4)
    shift = regrid(distortion, whole, lattice)
    comparer = Comparer(midway, lattice, shift, sampling)
    comparison, brain = comparer.compare(midway, shift), comparer.brain
    gained = _boundary_shift(comparison, brain) * lattice.voxel_ml
    inside = (brain > 0.5) & (comparison.seen > 0.5)
    mean, half = comparison.mean[inside], comparison.difference[inside] / 2
    return volumes + np.array([-gained, gained]) / 2, float(np.corrcoef(mean - half, mean + half)[0, 1])


def _boundary_shift(comparison: Comparison, brain: np.ndarray) -> float:
    """In voxels, how far the second scan's brain reaches beyond the first's."""
    mean, half = comparison.mean, comparison.difference / 2
    fluid = float(np.median(mean[(brain < 0.1) & (comparison.seen > 0.9)]))
    grey = float(np.percentile(mean[brain > 0.97], 15))
    low, high = (fluid + share * (grey - fluid) for share in _WINDOW)
    gained = ramp(mean + half, low, high) - ramp(mean - half, low, high)
    return float((gained * comparison.seen).sum(dtype=float))


def _warped_volumes(midway: Midway, mask: np.ndarray, lattice: Grid, shift: np.ndarray) -> np.ndarray:
    """The millilitres that a midway region fills in each scan: the integrals of the two Jacobians over it."""
    inside = mask > 0
    strain = np.array([[slope[inside] for slope in np.gradient(each, float(lattice.spacing[0]))] for each in shift])
    volumes = []
    for half, scale in zip((-0.5, 0.5), midway.scales(), strict=True):
        x, y, z = np.eye(3)[..., None] + half * strain
        jacobians = (x * np.cross(y, z, axis=0)).sum(axis=0)
        volumes.append(mask[inside] @ jacobians * scale * lattice.voxel_ml)
    return np.array(volumes)
