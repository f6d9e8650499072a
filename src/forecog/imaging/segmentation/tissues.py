"""Tissue probabilities at the scan's own resolution, worked out in and near the skull's cavity only.

A voxel's six neighbours add to its own evidence, through a light Potts prior and partial volumes. A voxel may be a
blend of CSF and a tissue only as far as both are found beside it. This keeps the boundary between white matter and CSF,
whose blend is as bright as grey matter, from being counted as grey.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.imaging.segmentation.grid import Grid, ramp, regrid
from forecog.imaging.segmentation.mixture import INTENSITIES, Mixture, TissueIntensities, bins_of, classify, gaussian
from forecog.imaging.segmentation.priors import CRANIUM, CSF, GM, WM
from forecog.imaging.segmentation.sampling import resample, sample
from forecog.imaging.segmentation.unified import UnifiedModel, warped_priors
from forecog.jit import kernel

NEGLIGIBLE = 0.005
SAMPLED_VOXELS = 100_000
MIXTURE_ROUNDS = 12
# The log odds of being in the cavity rise by this much from having none of it within about 3 mm to having all.
SOLIDITY = 13
# The odds are even at this density. In a whole head, dura and marrow pass for CSF, so more than a half is asked for.
EDGE_DENSITY, STRIPPED_EDGE_DENSITY = 0.58, 0.5
POTTS_STRENGTH = 1.5
# By class: CSF with white matter, and CSF with grey.
BLENDS = ((2, 1), (2, 0))
# A blend's prior, over the product of its two tissues' priors and of their shares among the neighbours.
BLEND_WEIGHT = 16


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
        """Label each voxel with its likeliest tissue, or 0 if it is more likely none of them."""
        gm, wm, csf = probabilities
        grey_or_white = np.where(wm > gm, np.uint8(WM + 1), np.uint8(GM + 1))
        labels = np.where(csf > np.maximum(gm, wm), np.uint8(CSF + 1), grey_or_white)
        return cls(probabilities, labels * (gm + wm + csf > 0.5), grid, levels)

    def mask(self, tissue: int) -> np.ndarray:
        """The voxels that are labelled `GM`, `WM` or `CSF`."""
        return self.labels == tissue + 1


def classify_tissues(filled: np.ndarray, grid: Grid, model: UnifiedModel, *, noise: float) -> Tissues:
    """Divide the skull's cavity into grey matter, white matter and CSF.

    Parameters
    ----------
    filled
        The scan without its bias field, and with white matter's intensity in its lesions.
    grid
        Its grid, in aligned space.
    model
        The fitted unified model.
    noise
        The noise's standard deviation, over white matter's intensity.

    Returns
    -------
    Tissues
        Probabilities and labels on the same grid.
    """
    lattice = Grid.spanning(*CRANIUM, 2)
    priors = warped_priors(model.warp, model.csf_weight, lattice)
    near = resample(priors[: CSF + 1].sum(axis=0), lattice, grid, outside=0) > 2 * NEGLIGIBLE

    values, priors = filled[near], sample(priors, lattice, grid.points_of(near))
    mixture = _refitted(model.mixture.with_levels(noise=noise), values, priors)
    shares = _with_neighbours(values, priors, mixture, near, grid)
    _clean(shares, near, grid, STRIPPED_EDGE_DENSITY if mixture.stripped else EDGE_DENSITY)
    return Tissues.from_probabilities(shares, grid, mixture.levels)


def _refitted(mixture: Mixture, values: np.ndarray, priors: np.ndarray) -> Mixture:
    """Fit the mixture again, since it was fitted to interpolated intensities, which are less spread.

    This also finds how much of the outer CSF was stripped. A mask drawn at the skull takes none, and a tight one most.
    """
    step = 1 + len(values) // SAMPLED_VOXELS
    values, priors = values[::step].copy(), priors[:, ::step].copy()
    outer = priors[: CSF + 1].sum(axis=0) < 0.95
    is_zero = bins_of(values[outer]) == 0
    for _ in range(MIXTURE_ROUNDS):
        posteriors, histograms = classify(values, priors, mixture.likelihoods(lesions=False))
        outer_csf = posteriors[CSF][outer]
        removed = float(outer_csf[is_zero].sum() / (outer_csf.sum() + 1e-9))
        mixture = replace(mixture.refitted(histograms), csf_removed=removed)
    return mixture


def _clean(shares: np.ndarray, near: np.ndarray, grid: Grid, edge_density: float) -> None:
    """Keep the cavity solid, without holes or islands of marrow, and give thin sheets such as the dura to the CSF.

    A voxel's chance of being inside is found by three rounds of the mean-field update
    ``logit(inside) = logit(gm + wm + csf) + SOLIDITY (density - edge_density)``, where ``density`` is the blur of
    ``inside``.
    """
    coarse, image = grid.respaced(2), np.zeros(grid.shape, np.float32)

    def density(share: np.ndarray, blur: float) -> np.ndarray:
        image[near] = share
        return regrid(regrid(image, grid, coarse, blur=blur), coarse, grid)[near]

    gm, wm, csf = (share[near] for share in shares)
    inside = found = gm + wm + csf
    odds_against = 1 / np.clip(found, NEGLIGIBLE, 1 - NEGLIGIBLE) - 1
    for _ in range(3):
        log_odds_against = SOLIDITY * (edge_density - density(inside, 3))
        inside = 1 / (1 + odds_against * np.exp(log_odds_against))
    inside[inside < NEGLIGIBLE] = 0

    kept = np.minimum(inside / (found + 1e-6), 1)
    gm, wm = gm * kept, wm * kept

    thick = ramp(density(gm + wm, 2.2), 0.55, 0.6)
    beside_thick = ramp(density(thick, 1.5), 0.08, 0.18)
    gm *= beside_thick
    shares[GM][near], shares[WM][near], shares[CSF][near] = gm, wm, np.maximum(inside - gm - wm, 0)


def _with_neighbours(
    values: np.ndarray, priors: np.ndarray, mixture: Mixture, near: np.ndarray, grid: Grid
) -> np.ndarray:
    """Shares of grey matter, white matter and CSF (3, X, Y, Z), from the values and priors of the voxels `near`."""
    bins = bins_of(values)
    tables = (mixture.likelihoods(lesions=False), *_blends(mixture.levels))
    closeness = (0.5 / grid.spacing / np.sum(1 / grid.spacing)).astype(np.float32)
    shares, updated = np.zeros((2, 3, *grid.shape), np.float32)
    for strength in (0.0, POTTS_STRENGTH):
        _sweep(shares, near, closeness, bins, priors, *tables, strength, updated)
        shares, updated = updated, shares
    return shares


def _blends(levels: TissueIntensities) -> tuple[np.ndarray, np.ndarray]:
    """By bin and pair: the likelihood of any blend, and the share of the pair's brighter tissue."""
    dark = levels.csf + 0.13 * (levels.gm - levels.csf)  # CSF's level is its darkest, not its mean.
    contrast = np.array([levels.wm, levels.gm]) - dark

    # Every proportion of the two tissues is equally likely.
    proportions = np.linspace(0, 1, 32)[:, None, None]
    densities = gaussian(dark + contrast[:, None] * proportions, levels.deviations[WM])
    likelihood = densities.mean(axis=0).T * BLEND_WEIGHT

    share = np.clip((INTENSITIES[:, None] - dark) / contrast, 0, 1)
    return np.ascontiguousarray(likelihood, np.float32), share.astype(np.float32)


@kernel(fastmath=True)
def _sweep(
    shares: np.ndarray,
    near: np.ndarray,
    closeness: np.ndarray,
    bins: np.ndarray,
    priors: np.ndarray,
    pure: np.ndarray,
    blended: np.ndarray,
    brighter: np.ndarray,
    strength: float,
    updated: np.ndarray,
) -> None:
    """Write each voxel's posterior to `updated`, given its intensity, its priors and its neighbours' `shares`.

    With ``n`` for a tissue's mean share among the six neighbours, the evidence for it is
    ``prior * pure * exp(strength * n)``. A blend of tissues a and b has the evidence
    ``blended * prior_a * prior_b * n_a * n_b``, of which the share `brighter` goes to b and the rest to a.

    ``(1 + x / 4)^4`` stands in for ``exp(x)``, at a fraction of the cost. Every voxel reads the last sweep's shares, so
    that the result does not depend on the order of the axes.
    """
    around, evidence = np.empty(3), np.empty(3)
    nx, ny, nz = near.shape
    voxel = 0
    for i in range(nx):
        for j in range(ny):
            for k in range(nz):
                if not near[i, j, k]:
                    continue
                level = bins[voxel]
                soft = max(1 - priors[0, voxel] - priors[1, voxel] - priors[2, voxel] - priors[3, voxel], 0)
                outside = priors[3, voxel] * pure[level, 3] + soft * pure[level, 4]

                for t in range(3):
                    around[t] = (
                        closeness[0] * (shares[t, max(i - 1, 0), j, k] + shares[t, min(i + 1, nx - 1), j, k])
                        + closeness[1] * (shares[t, i, max(j - 1, 0), k] + shares[t, i, min(j + 1, ny - 1), k])
                        + closeness[2] * (shares[t, i, j, max(k - 1, 0)] + shares[t, i, j, min(k + 1, nz - 1)])
                    )
                    evidence[t] = priors[t, voxel] * pure[level, t] * (1 + strength * around[t] / 4) ** 4
                outside *= (1 + strength * (1 - around[0] - around[1] - around[2]) / 4) ** 4

                for pair in range(len(BLENDS)):
                    a, b = BLENDS[pair]
                    blend = blended[level, pair] * priors[a, voxel] * priors[b, voxel] * around[a] * around[b]
                    evidence[a] += blend * (1 - brighter[level, pair])
                    evidence[b] += blend * brighter[level, pair]

                scale = 1 / (evidence[0] + evidence[1] + evidence[2] + outside + 1e-30)
                for t in range(3):
                    updated[t, i, j, k] = evidence[t] * scale
                voxel += 1
