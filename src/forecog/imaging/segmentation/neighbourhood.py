"""What a voxel's six neighbours add to its own evidence: a light Potts prior, and partial volumes.

A voxel may be a blend of CSF and a tissue only as far as both are found beside it. This keeps the boundary between
white matter and CSF, whose blend is as bright as grey matter, from being counted as grey.
"""

from __future__ import annotations

import numpy as np

from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.intensities import INTENSITIES, TissueIntensities, bins_of, gaussian
from forecog.imaging.segmentation.mixture import Mixture
from forecog.imaging.segmentation.priors import WM
from forecog.jit import kernel

ATTRACTION = 1.5
# CSF with white matter, and CSF with grey.
PAIRS = ((2, 1), (2, 0))
# Each blend's prior, over the product of its two tissues' priors and of their shares among the neighbours.
BLENDING = (16, 6)


def with_neighbours(
    values: np.ndarray, priors: np.ndarray, mixture: Mixture, near: np.ndarray, grid: Grid
) -> np.ndarray:
    """Shares of grey matter, white matter and CSF (3, X, Y, Z), from the values and priors of the voxels `near`."""
    bins = bins_of(values)
    tables = (mixture.likelihoods(lesions=False), *_blends(mixture.levels))
    closeness = (0.5 / grid.spacing / np.sum(1 / grid.spacing)).astype(np.float32)
    shares, updated = np.zeros((2, 3, *grid.shape), np.float32)
    for attraction in (0.0, ATTRACTION):
        _sweep(shares, near, closeness, bins, priors, *tables, attraction, updated)
        shares, updated = updated, shares
    return shares


def _blends(levels: TissueIntensities) -> tuple[np.ndarray, np.ndarray]:
    """By bin and pair: the likelihood of any blend, and the share of the pair's brighter tissue."""
    dark = levels.csf + 0.13 * (levels.gm - levels.csf)  # CSF's level is its darkest, not its mean.
    contrast = np.array([levels.wm, levels.gm]) - dark
    steps = dark + contrast[:, None] * np.linspace(0, 1, 32)[:, None, None]
    likelihood = gaussian(steps, levels.deviations[WM]).mean(axis=0).T * BLENDING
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
    attraction: float,
    updated: np.ndarray,
) -> None:
    """Every voxel reads the last sweep's shares, so that the result does not depend on the order of the axes.

    The fourth powers stand in for the Potts model's exponentials, at a fraction of the cost.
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
                    evidence[t] = priors[t, voxel] * pure[level, t] * (1 + attraction * around[t] / 4) ** 4
                outside *= (1 + attraction * (1 - around[0] - around[1] - around[2]) / 4) ** 4
                for pair in range(len(PAIRS)):
                    a, b = PAIRS[pair]
                    blend = blended[level, pair] * priors[a, voxel] * priors[b, voxel] * around[a] * around[b]
                    evidence[a] += blend * (1 - brighter[level, pair])
                    evidence[b] += blend * brighter[level, pair]
                scale = 1 / (evidence[0] + evidence[1] + evidence[2] + outside + 1e-30)
                for t in range(3):
                    updated[t, i, j, k] = evidence[t] * scale
                voxel += 1
