"""Unified segmentation (Ashburner and Friston, 2005): one EM loop over the mixture, the bias field and the warp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecog.imaging.segmentation.bias import bending_for, refit_bias
from forecog.imaging.segmentation.conditioning import ConditionedScan
from forecog.imaging.segmentation.grid import Box, Grid, regrid
from forecog.imaging.segmentation.mixture import BINS, Mixture, classify
from forecog.imaging.segmentation.priors import AIR, BONE, CRANIUM, CSF, GM, PRIOR_GRID, WM, cavity_prior, class_priors
from forecog.imaging.segmentation.sampling import resample
from forecog.imaging.segmentation.warp import Warp, improve


class Stage(NamedTuple):
    """Rounds of EM on a lattice of `spacing` mm. Each round takes `steps` steps of the warp, smooth over `blur` mm."""

    spacing: float
    rounds: int
    steps: int
    blur: float = 0


STAGES = (Stage(4, 8, 0), Stage(4, 12, 2, 8), Stage(3, 8, 2, 6), Stage(2.4, 4, 2, 5))
STIFFNESS = 0.4
DAMPING = 1e-3


@dataclass(frozen=True, eq=False)
class UnifiedModel:
    """A fitted model. Its fields live in the aligned space, into which the affine step puts the scan.

    `grid` places the scan's voxels there, and `weights` scale the template's classes to this head's proportions.
    """

    grid: Grid
    warp: Warp
    lattice: Grid
    log_bias: np.ndarray
    mixture: Mixture
    weights: np.ndarray

    def bias_on(self, grid: Grid) -> np.ndarray:
        return resample(np.exp(self.log_bias), self.lattice, grid)

    def cranium(self) -> Box:
        """The part of the scan that holds the skull's cavity."""
        cavity = self.warp.pull(cavity_prior(), PRIOR_GRID, self.lattice) > 0.5
        return self.grid.box_around(self.lattice.points_of(cavity), margin=8)


def fit_model(scan: ConditionedScan, to_scan: np.ndarray) -> UnifiedModel:
    grid = scan.grid.moved(np.linalg.inv(to_scan))
    samples = _sampled(scan.values, grid)
    model = _first_guess(*samples[STAGES[0].spacing], grid)
    for stage in STAGES:
        model = _run(stage, model, *samples[stage.spacing], bending=bending_for(scan.grid.voxel_ml))
    return model


def warped_priors(warp: Warp, weights: np.ndarray, lattice: Grid) -> np.ndarray:
    """The weights act inside and outside the skull separately, or the cavity would grow with the share of CSF."""
    priors = warp.pull(class_priors(), PRIOR_GRID, lattice)
    for side in (slice(BONE), slice(BONE, None)):
        total = priors[side].sum(axis=0)
        priors[side] *= weights[side].astype(np.float32)[:, None, None, None]
        priors[side] *= total / (priors[side].sum(axis=0) + 1e-12)
    return priors


def _sampled(scan: np.ndarray, grid: Grid) -> dict[float, tuple[np.ndarray, Grid]]:
    """By spacing, the scan on a lattice, NaN out of view. A stripped brain's edge is not blended with the zeros."""
    has_signal, samples = (scan > 0).astype(np.float32), {}
    for spacing in {stage.spacing for stage in STAGES}:
        lattice = Grid.spanning(*CRANIUM, spacing)
        values, support = (resample(image, grid, lattice, outside=np.nan) for image in (scan, has_signal))
        samples[spacing] = values / np.maximum(support, 0.5) * (support > 0.5), lattice
    return samples


def _first_guess(values: np.ndarray, lattice: Grid, grid: Grid) -> UnifiedModel:
    priors = regrid(class_priors(), PRIOR_GRID, lattice)
    white = np.nanpercentile(values[priors[WM] > 0.8], 60)
    _, histograms = classify(values / white, priors, np.ones((BINS, 6), np.float32))
    log_bias = np.full(lattice.shape, np.log(white), np.float32)
    return UnifiedModel(grid, Warp.identity(lattice), lattice, log_bias, Mixture.spread_over(histograms), np.ones(6))


def _run(stage: Stage, model: UnifiedModel, values: np.ndarray, lattice: Grid, *, bending: float) -> UnifiedModel:
    seen = np.isfinite(values).astype(np.float32)
    warp, mixture, weights = model.warp.on(lattice.respaced(2 * stage.spacing)), model.mixture, model.weights
    log_bias = regrid(model.log_bias, model.lattice, lattice)
    priors = warped_priors(warp, weights, lattice)
    for _ in range(stage.rounds):
        corrected = values * np.exp(-log_bias)
        posteriors, histograms = classify(corrected, priors, mixture.likelihoods())
        mixture = mixture.refitted(histograms)
        log_bias = refit_bias(log_bias, corrected, posteriors, mixture, lattice, bending=bending)
        if stage.steps:
            weights = weights * (histograms.sum(axis=1) + 1) / (np.tensordot(priors, seen, axes=3) + 1)
            # Stripping takes away the outer CSF. Were its weight to follow, sulci would be classed as grey matter.
            weights[CSF] = max(weights[CSF], weights[GM])
        for _ in range(stage.steps):
            warp = improve(
                warp, posteriors[:AIR], priors[:AIR], lattice, blur=stage.blur, damping=DAMPING, stiffness=STIFFNESS
            )
            priors = warped_priors(warp, weights, lattice)
    return UnifiedModel(model.grid, warp.unfolded(), lattice, log_bias, mixture, weights)
