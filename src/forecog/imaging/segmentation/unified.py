"""Unified segmentation (Ashburner and Friston, 2005): one EM loop over mixture, bias field and warp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.imaging.segmentation.bias import bending_for, refit_bias
from forecog.imaging.segmentation.grid import Box, Grid, regrid
from forecog.imaging.segmentation.lesions import find_lesions
from forecog.imaging.segmentation.mixture import BINS, CLASS_COUNT, Mixture, TissueIntensities, classify
from forecog.imaging.segmentation.preparation import AlignedScan
from forecog.imaging.segmentation.priors import (
    BONE,
    CRANIUM,
    CSF,
    GM,
    PRIOR_GRID,
    WM,
    cavity_prior,
    class_priors,
    interior_prior,
    near_ventricles,
)
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp, demons_step
from forecog.jit import kernel


class Stage(NamedTuple):
    """Rounds of EM on a lattice of `spacing` mm, which may start by filling the lesions.

    Each round takes `steps` steps of the warp, smooth over `blur` mm.
    """

    spacing: float
    rounds: int
    steps: int
    blur: float = 0
    fills_lesions: bool = False


STAGES = (Stage(4, 8, 0), Stage(4, 12, 2, 8), Stage(3, 8, 2, 6, True), Stage(2.4, 4, 2, 5, True))
STIFFNESS = 0.4
DAMPING = 1e-3
# Linear interpolation leaves this share of the noise.
NOISE_ON_LATTICE = 0.55
# The template's tissue maps are blurred, which hides part of even a young head's CSF.
LEAST_CSF_WEIGHT = 1.2
# Below this height muscle passes for CSF, and would draw the cavity down into the neck.
SKULL_BASE_MM = -55


@dataclass(frozen=True, eq=False)
class UnifiedModel:
    """A fitted model. Its fields live in the aligned space, into which the affine step puts the scan.

    `csf_weight` scales the template's CSF to this head's share of it.
    """

    warp: Warp
    lattice: Grid
    log_bias: np.ndarray
    mixture: Mixture
    csf_weight: float

    def bias_on(self, grid: Grid) -> np.ndarray:
        """The bias field on a grid in aligned space."""
        return resample(np.exp(self.log_bias), self.lattice, grid)

    def cranium(self, grid: Grid) -> Box:
        """The part of a grid that holds the skull's cavity."""
        cavity = self.warp.pull(cavity_prior(), PRIOR_GRID, self.lattice) > 0.5
        return grid.box_around(self.lattice.points_of(cavity), margin=8)


class Samples(NamedTuple):
    """The scan on a lattice, NaN out of view and past the scalp, with masks of some parts of the head."""

    values: np.ndarray
    lattice: Grid
    interior: np.ndarray
    ventricles: np.ndarray
    skull_base: np.ndarray

    def csf_level(self, corrected: np.ndarray) -> float:
        """Most CSF voxels hold some tissue, so pure CSF is the darkest in and around the ventricles."""
        return float(np.percentile(corrected[self.ventricles], 0.3)) if self.ventricles.any() else 0.0


def fit_model(scan: AlignedScan) -> UnifiedModel:
    """Fit the mixture, the bias field and the warp together, on ever finer lattices.

    Parameters
    ----------
    scan
        From `inspect_scan`.

    Returns
    -------
    UnifiedModel
        The fit.
    """
    has_signal = (scan.values > 0).astype(np.float32)
    samples = {spacing: _sampled(scan, has_signal, spacing) for spacing in {stage.spacing for stage in STAGES}}
    model = _first_guess(scan, samples[STAGES[0].spacing])
    for stage in STAGES:
        model = _run_stage(stage, model, samples[stage.spacing], bending=bending_for(scan.voxel_ml))
    return model


def warped_priors(warp: Warp, csf_weight: float, lattice: Grid) -> np.ndarray:
    """The template's grey matter, white matter, CSF and bone on a lattice, with the odds of CSF reweighted."""
    priors = warp.pull(class_priors()[: BONE + 1], PRIOR_GRID, lattice)
    _weigh_csf(priors[GM].ravel(), priors[WM].ravel(), priors[CSF].ravel(), np.float32(csf_weight))
    return priors


def _sampled(scan: AlignedScan, has_signal: np.ndarray, spacing: float) -> Samples:
    """Read the scan on a lattice, without blending a stripped brain's edge with the zeros around it."""
    lattice = Grid.spanning(*CRANIUM, spacing)
    values = resample(scan.values, scan.grid, lattice, outside=np.nan)
    support = resample(has_signal, scan.grid, lattice, outside=np.nan)
    values = values / np.maximum(support, 0.5) * (support > 0.5)
    values[regrid(cavity_prior(), PRIOR_GRID, lattice, blur=7) < 0.02] = np.nan

    inside = regrid(interior_prior(), PRIOR_GRID, lattice) > 0.5
    interior = inside & (values > 0)
    ventricles = interior & (regrid(near_ventricles(), PRIOR_GRID, lattice) > 0.5)
    height = lattice.affine[2, 3] + spacing * np.arange(lattice.shape[2])
    return Samples(values, lattice, interior, ventricles, ~inside & (height < SKULL_BASE_MM))


def _first_guess(scan: AlignedScan, samples: Samples) -> UnifiedModel:
    lattice = samples.lattice
    priors = regrid(class_priors()[: BONE + 1], PRIOR_GRID, lattice)
    white = np.nanpercentile(samples.values[priors[WM] > 0.8], 60)
    values = samples.values / white
    grey = float(np.median(values[(priors[GM] > 0.7) & (values > 0)]))

    levels = TissueIntensities(samples.csf_level(values), min(grey, 0.9), 1, NOISE_ON_LATTICE * scan.noise)
    _, histograms = classify(values, priors, np.ones((BINS, CLASS_COUNT), np.float32))
    mixture = Mixture.spread_over(histograms, levels.ordered(), stripped=scan.stripped)
    log_bias = np.full(lattice.shape, np.log(white), np.float32)
    return UnifiedModel(Warp.identity(lattice), lattice, log_bias, mixture, csf_weight=1)


def _run_stage(stage: Stage, model: UnifiedModel, samples: Samples, *, bending: float) -> UnifiedModel:
    values, lattice = samples.values, samples.lattice
    mixture, csf_weight = model.mixture, model.csf_weight
    warp = model.warp.on(lattice.respaced(2 * stage.spacing))
    log_bias = regrid(model.log_bias, model.lattice, lattice)
    if stage.fills_lesions:
        bias = np.exp(log_bias)
        corrected = values / bias
        lesions = find_lesions(np.fmax(corrected, 0), lattice, mixture.levels, warp)
        values = bias * lesions.filled(corrected, mixture.levels)

    priors = warped_priors(warp, csf_weight, lattice)
    for _ in range(stage.rounds):
        corrected = values * np.exp(-log_bias)
        posteriors, histograms = classify(corrected, priors, mixture.likelihoods(lesions=True))
        mixture = mixture.refitted(histograms).with_levels(csf=samples.csf_level(corrected))
        log_bias = refit_bias(log_bias, corrected, posteriors, mixture, lattice, bending=bending)

        if stage.steps:
            csf_weight *= _csf_odds(posteriors, samples.interior) / _csf_odds(priors, samples.interior)
            csf_weight = max(csf_weight, LEAST_CSF_WEIGHT)
        posteriors[CSF][samples.skull_base] = np.nan
        for _ in range(stage.steps):
            step = demons_step(posteriors, priors, lattice, warp.knots, blur=stage.blur, damping=DAMPING)
            warp = warp.after(step).relaxed(STIFFNESS)
            priors = warped_priors(warp, csf_weight, lattice)
    return UnifiedModel(warp.unfolded(), lattice, log_bias, mixture, csf_weight)


def _csf_odds(probabilities: np.ndarray, interior: np.ndarray) -> float:
    """CSF over the other classes, well inside the skull, where stripping cannot change it."""
    fluid = probabilities[CSF][interior]
    total = float(fluid.sum()) + 1
    return total / (len(fluid) - total + 2)


@kernel(error_model="numpy", fastmath=True)
def _weigh_csf(gm: np.ndarray, wm: np.ndarray, csf: np.ndarray, weight: np.float32) -> None:
    """The three tissues keep their sum, or the skull's cavity would grow with the share of CSF."""
    for voxel in range(len(gm)):
        brain = gm[voxel] + wm[voxel]
        scale = (brain + csf[voxel]) / (brain + weight * csf[voxel] + np.float32(1e-12))
        gm[voxel] *= scale
        wm[voxel] *= scale
        csf[voxel] *= weight * scale
