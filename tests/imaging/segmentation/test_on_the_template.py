"""Lesions and the fine registration, on altered copies of the template, whose truth is known."""

import numpy as np
import pytest

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import smooth
from forecog.imaging.segmentation.lesions import find_lesions
from forecog.imaging.segmentation.priors import PRIOR_GRID, TEMPLATE_GRID
from forecog.imaging.segmentation.registration import BRAIN, TEMPLATE_LEVELS, register_brain
from forecog.imaging.segmentation.tissues import Tissues
from forecog.imaging.segmentation.warp import Warp

KNOTS = BRAIN.lattice(4)
GRID = BRAIN.lattice(2)
CENTRUM_SEMIOVALE = (26, -14, 36)
TIP_OF_FRONTAL_HORN = (17, 29, 5)


def lesions_with_spot(centre, level, radius):
    """The lesions found in the template once a ball of it has been given an intensity, and that ball."""
    box = TEMPLATE_GRID.box_around(np.transpose([centre]), margin=20)
    image, grid = templates.t1()[box].astype(np.float32), TEMPLATE_GRID.cropped(box)
    offsets = grid.points_of(np.ones(grid.shape, bool)) - np.transpose([centre])
    spot = (np.linalg.norm(offsets, axis=0) < radius).reshape(grid.shape)
    image[spot] = np.minimum(image[spot], level)
    return find_lesions(image, grid, TEMPLATE_LEVELS, Warp.identity(KNOTS)).mask, spot


@pytest.mark.parametrize("level", [171, 112], ids=["as dark as grey matter", "a black hole"])
def test_a_dark_spot_in_deep_white_matter_is_a_lesion(dice, level):
    assert dice(*lesions_with_spot(CENTRUM_SEMIOVALE, level, radius=5)) > 0.8


def test_a_faint_tract_is_no_lesion():
    found, _ = lesions_with_spot(CENTRUM_SEMIOVALE, 194, radius=5)
    assert not found.any()


def test_a_narrow_horn_is_no_lesion():
    found, _ = lesions_with_spot(TIP_OF_FRONTAL_HORN, 160, radius=2.5)
    assert not found.any()


def test_the_registration_follows_displaced_folds():
    shift = smooth(np.random.default_rng(0).standard_normal((3, *KNOTS.shape)), KNOTS, 7)
    true = Warp(shift * np.float32(1.5 / shift.std()), KNOTS)
    image = true.pull(templates.t1(), TEMPLATE_GRID, GRID)
    shares = true.pull(templates.tissues()[:, ::2, ::2, ::2] / 255, PRIOR_GRID, GRID)
    found = register_brain(Warp.identity(KNOTS), image, Tissues.from_probabilities(shares, GRID, TEMPLATE_LEVELS))

    cortex = shares[0] > 0.5
    before = np.linalg.norm(true.on(GRID).shift[:, cortex], axis=0).mean()
    after = np.linalg.norm((found.on(GRID).shift - true.on(GRID).shift)[:, cortex], axis=0).mean()
    assert after < 0.4 * before
    assert found.jacobians().min() > 0
