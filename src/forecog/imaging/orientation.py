"""Which way a head lies in a file whose header does not say. An image shows front and top, but never left and right."""

from __future__ import annotations

from itertools import permutations, product

import numpy as np
from nibabel.eulerangles import euler2mat
from nibabel.orientations import axcodes2ornt, ornt2axcodes
from scipy import fft

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, regrid
from forecog.imaging.segmentation.sampling import resample

_SPACING = 6
_PITCHES = np.radians([-20, 0, 20])
_SIZES = (0.87, 0.96)
_BRAIN_CENTRE = np.array([0.0, -18, 10])


def affine_of(axes: str, shape: tuple[int, ...], voxel_mm: np.ndarray) -> np.ndarray:
    """The voxel-to-world matrix of an array whose axes point as in `axes`, such as ASL, with its centre at 0."""
    affine = np.diag([0.0, 0, 0, 1])
    for axis, (world, sign) in enumerate(axcodes2ornt(axes)):
        affine[int(world), axis] = sign * voxel_mm[axis]
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine


def likeliest_axes(volume: np.ndarray, voxel_mm: np.ndarray) -> str:
    """Of the 24 orientations with Analyze's usual handedness, the one in which the head best matches the template."""
    grid = Grid(volume.shape, np.diag([*voxel_mm, 1]))
    finite = np.nan_to_num(volume, nan=0, posinf=0, neginf=0)
    sample = finite.ravel()[::7]
    brightest = np.percentile(sample[sample >= sample.mean()], 95)
    small = regrid(finite.clip(0, brightest), grid, grid.respaced(_SPACING), blur=_SPACING / 2).astype(float)
    brains = _template_brains()
    fits = {}
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        axes = "".join(ornt2axcodes(np.column_stack([order, signs])))
        if np.linalg.det(affine_of(axes, volume.shape, voxel_mm)) < 0:
            turned = small[:: signs[0], :: signs[1], :: signs[2]].transpose(np.argsort(order))
            fits[axes] = _best_correlation(turned, brains)
    return max(fits, key=fits.__getitem__)


def _template_brains() -> list[tuple[np.ndarray, np.ndarray]]:
    """At a few sizes and pitches: where the brain is, with a margin, and its contrast there, of mean 0 and norm 1."""
    whole = Grid(templates.SHAPE, templates.AFFINE)
    source = whole.respaced(3)
    brain = templates.t1() * templates.intracranial()
    images = np.stack([regrid(each, whole, source, blur=_SPACING / 2) for each in (brain, templates.intracranial())])
    lattice = Grid.spanning((-78, -96, -84), (78, 96, 84), _SPACING)
    brains = []
    for size, pitch in product(_SIZES, _PITCHES):
        placement = np.eye(4)
        placement[:3, :3] = size * euler2mat(x=pitch)
        placement[:3, 3] = -placement[:3, :3] @ _BRAIN_CENTRE
        values, cavity = resample(images, source.moved(placement), lattice, outside=0)
        inside = cavity > 0.3
        contrast = (values - values[inside].mean()) * inside
        brains.append((inside.astype(np.float32), contrast / np.linalg.norm(contrast)))
    return brains


def _best_correlation(image: np.ndarray, brains: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Over every brain and every translation."""
    shape = [fft.next_fast_len(max(sides) + 4) for sides in zip(image.shape, brains[0][0].shape, strict=True)]
    image = (image / (image.max() or 1)).astype(np.float32)
    plain, squared = fft.rfftn(image, shape), fft.rfftn(image**2, shape)
    best = 0.0
    for inside, contrast in brains:
        window, pattern = (fft.rfftn(each, shape).conj() for each in (inside, contrast))
        sums, squares, products = (
            fft.irfftn(each, shape) for each in (plain * window, squared * window, plain * pattern)
        )
        spread = np.sqrt(np.maximum(squares - sums**2 / inside.sum(), 1e-3 * inside.sum()))
        best = max(best, float((products / spread).max()))
    return best
