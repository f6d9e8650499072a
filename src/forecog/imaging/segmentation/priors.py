"""The template's class probabilities, as the model uses them."""

from __future__ import annotations

from functools import cache

import numpy as np

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, smooth

GM, WM, CSF, BONE, SOFT, AIR = range(6)
TEMPLATE_GRID = Grid(templates.SHAPE, templates.AFFINE)
PRIOR_GRID = TEMPLATE_GRID.thinned(2)
CRANIUM = ((-84, -120, -78), (84, 87, 96))


@cache
def class_priors() -> np.ndarray:
    return templates.priors() / np.float32(255)


@cache
def near_ventricles() -> np.ndarray:
    """1 in and around the lateral ventricles, as far as they commonly grow, fading to 0 about 12 mm away."""
    ventricles = np.isin(templates.cerebra()[::2, ::2, ::2], templates.GROUPS["ventricles"])
    return np.minimum(smooth(ventricles, PRIOR_GRID, 6) / np.float32(0.04), 1)


BLUR = 1.5
WIDE = 0.1
FLOOR = 0.01


@cache
def lenient_priors() -> np.ndarray:
    """The template averages young, closely registered brains. These priors allow for older and less similar ones."""
    priors = (1 - WIDE) * smooth(class_priors(), PRIOR_GRID, BLUR) + WIDE * smooth(class_priors(), PRIOR_GRID, 4)
    priors[: CSF + 1] += FLOOR * priors[: CSF + 1].sum(axis=0)
    priors[CSF] += 0.05 * near_ventricles()
    return priors / priors.sum(axis=0)
