"""The template's grids and class probabilities, as the model uses them."""

from __future__ import annotations

from functools import cache

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, smooth

GM, WM, CSF, BONE, SOFT, AIR = range(len(templates.CLASSES))
TEMPLATE_GRID = Grid(templates.SHAPE, templates.AFFINE)
PRIOR_GRID = TEMPLATE_GRID.thinned(2)
# Two corners each, in MNI millimetres: of a box that holds all three tissues in any head, and of the skull.
CENTRAL_BOX = np.transpose([(-35, -70, -25), (35, 30, 35)])
CRANIUM = ((-84, -120, -78), (84, 87, 96))


@cache
def class_priors() -> np.ndarray:
    """The probability of each of `templates.CLASSES` on `PRIOR_GRID`."""
    return templates.priors() / np.float32(255)


@cache
def cavity_prior() -> np.ndarray:
    """The probability of lying inside the skull."""
    return class_priors()[: CSF + 1].sum(axis=0)


@cache
def near_ventricles() -> np.ndarray:
    """The lateral ventricles and about 10 mm around them, which is as far as they commonly grow."""
    ventricles = np.isin(templates.cerebra()[::2, ::2, ::2], templates.GROUPS["ventricles"])
    return smooth(ventricles, PRIOR_GRID, 6) > 0.02


@cache
def interior_prior() -> np.ndarray:
    """1 from about 7 mm inside the skull, where no stripping reaches, and 0 elsewhere."""
    return (smooth(cavity_prior(), PRIOR_GRID, 5) > 0.93).astype(np.float32)
