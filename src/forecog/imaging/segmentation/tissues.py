"""Tissue probabilities at the scan's own resolution, worked out in and near the skull's cavity only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging.segmentation.grid import Grid, ramp, regrid
from forecog.imaging.segmentation.intensities import TissueIntensities
from forecog.imaging.segmentation.mixture import Mixture, classify
from forecog.imaging.segmentation.neighbourhood import with_neighbours
from forecog.imaging.segmentation.priors import CRANIUM, CSF, GM, WM
from forecog.imaging.segmentation.sampling import resample, sample
from forecog.imaging.segmentation.unified import UnifiedModel, warped_priors

NEGLIGIBLE = 0.005
SAMPLED_VOXELS = 100_000
MIXTURE_ROUNDS = 12
# The log odds of being in the cavity rise by this much from having none of it within about 3 mm to having all.
SOLIDITY = 13
EDGE_DENSITY = 0.53
# The template's cavity, which stands in for a stripped head's, is a young one's, and fits more closely.
STRIPPED_EDGE_DENSITY = 0.5


@dataclass(frozen=True, eq=False)
class Tissues:
    """Grey matter, white matter and CSF (3, X, Y, Z) on a grid in aligned space.

    `labels` name the likeliest of them, and `levels` are their intensities.
    """

    probabilities: np.ndarray
    labels: np.ndarray
    grid: Grid
    levels: TissueIntensities

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, grid: Grid, levels: TissueIntensities) -> Tissues:
        gm, wm, csf = probabilities
        labels = np.where(csf > np.maximum(gm, wm), np.uint8(3), (wm > gm) + np.uint8(1))
        return cls(probabilities, labels * (gm + wm + csf > 0.5), grid, levels)

    def mask(self, tissue: int) -> np.ndarray:
        return self.labels == tissue + 1


def classify_tissues(filled: np.ndarray, grid: Grid, model: UnifiedModel, *, noise: float) -> Tissues:
    """`filled` is the scan without its bias field, and with white matter's intensity in its lesions."""
    lattice = Grid.spanning(*CRANIUM, 2)
    priors = warped_priors(model.warp, model.fluid_weight, lattice)
    near = resample(priors[: CSF + 1].sum(axis=0), lattice, grid, outside=0) > 2 * NEGLIGIBLE
    values, priors = filled[near], sample(priors, lattice, grid.points_of(near))
    mixture = _refitted(model.mixture.with_levels(noise=noise), values, priors)
    shares = with_neighbours(values, priors, mixture, near, grid)
    _clean(shares, near, grid, STRIPPED_EDGE_DENSITY if mixture.stripped else EDGE_DENSITY)
    return Tissues.from_probabilities(shares, grid, mixture.levels)


def _refitted(mixture: Mixture, values: np.ndarray, priors: np.ndarray) -> Mixture:
    """The mixture was fitted to interpolated intensities, which are less spread than the scan's own."""
    step = 1 + len(values) // SAMPLED_VOXELS
    values, priors = values[::step].copy(), priors[:, ::step].copy()
    for _ in range(MIXTURE_ROUNDS):
        _, histograms = classify(values, priors, mixture.likelihoods(lesions=False))
        mixture = mixture.refitted(histograms)
    return mixture


def _clean(shares: np.ndarray, near: np.ndarray, grid: Grid, edge_density: float) -> None:
    """Keep the cavity solid, without holes or islands of marrow, and give thin sheets such as the dura to the CSF."""
    coarse, image = grid.respaced(2), np.zeros(grid.shape, np.float32)

    def density(share: np.ndarray, blur: float) -> np.ndarray:
        image[near] = share
        return regrid(regrid(image, grid, coarse, blur=blur), coarse, grid)[near]

    gm, wm, csf = (share[near] for share in shares)
    inside = found = gm + wm + csf
    odds_against = 1 / np.clip(found, NEGLIGIBLE, 1 - NEGLIGIBLE) - 1
    for _ in range(3):
        inside = 1 / (1 + odds_against * np.exp(SOLIDITY * (edge_density - density(inside, 3))))
    inside[inside < NEGLIGIBLE] = 0
    kept = np.minimum(inside / (found + 1e-6), 1)
    gm, wm = gm * kept, wm * kept
    thick = ramp(density(gm + wm, 2.2), 0.55, 0.6)
    gm *= ramp(density(thick, 1.5), 0.08, 0.18)
    shares[GM][near], shares[WM][near], shares[CSF][near] = gm, wm, np.maximum(inside - gm - wm, 0)
