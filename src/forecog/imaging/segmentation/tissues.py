"""Tissue probabilities at the scan's own resolution, worked out in and near the skull's cavity only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.mixture import Mixture, classify
from forecog.imaging.segmentation.priors import CRANIUM, CSF, PRIOR_GRID, lenient_priors
from forecog.imaging.segmentation.sampling import resample, sample
from forecog.imaging.segmentation.unified import Model, weighted


@dataclass(frozen=True, eq=False)
class Tissues:
    """Grey matter, white matter and CSF (3, X, Y, Z), and their likeliest as a label, on a grid in aligned space."""

    probabilities: np.ndarray
    labels: np.ndarray
    grid: Grid

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, grid: Grid) -> Tissues:
        gm, wm, csf = probabilities
        labels = np.where(csf > np.maximum(gm, wm), np.uint8(3), (wm > gm) + np.uint8(1))
        return cls(probabilities, labels * (gm + wm + csf > 0.5), grid)


def classify_tissues(corrected: np.ndarray, grid: Grid, model: Model) -> Tissues:
    lattice = Grid.spanning(*CRANIUM, 2)
    priors = weighted(model.warp.pull(lenient_priors(), PRIOR_GRID, lattice), model.weights)
    near = resample(priors[: CSF + 1].sum(axis=0), lattice, grid, outside=0) > 0.01
    values, priors = corrected[near], sample(priors, lattice, grid.points(np.array(np.nonzero(near))))
    mixture = model.mixture
    for _ in range(5):
        posteriors, histograms = classify(values, priors, mixture.likelihoods())
        mixture = mixture.refitted(histograms)
    probabilities = np.zeros((3, *grid.shape), np.float32)
    for tissue, posterior in zip(probabilities, posteriors):
        tissue[near] = posterior
    return Tissues.from_probabilities(probabilities, grid)
