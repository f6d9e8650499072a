"""Thickness on shapes whose cortex is known exactly."""

import numpy as np
import pytest
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.segmentation.mixture import TissueIntensities
from forecog.imaging.segmentation.thickness import measure_cortex
from forecog.imaging.segmentation.tissues import Tissues

LEVELS = TissueIntensities(csf=0.2, gm=0.65, wm=1)
LABEL = 1


def cortex_of(height, thickness, spacing=(1, 1, 1), *, grey=LEVELS.gm, beyond=None):
    """`height` gives each point's distance above the white matter. A voxel is the mean of 27 points.

    `beyond` is the intensity and label of grey tissue that lies against the lower part of the cortex.
    """
    shape = np.round(36 / np.array(spacing)).astype(int)
    axes = [(np.arange(3 * size) - 1) * step / 3 - 18 for size, step in zip(shape, spacing, strict=True)]
    heights = height(*np.ix_(*axes))
    fine = np.stack([(heights >= 0) & (heights < thickness), heights < 0, heights >= thickness])
    shares = fine.reshape(3, shape[0], 3, shape[1], 3, shape[2], 3).mean(axis=(2, 4, 6), dtype=np.float32)
    shares = ndimage.gaussian_filter(shares, (0, 0.4, 0.4, 0.4))
    image = np.tensordot([grey, LEVELS.wm, LEVELS.csf], shares, axes=1)
    image += np.random.default_rng(0).normal(0, 0.02, shape)
    grid = Grid(tuple(shape), np.diag([*spacing, 1.0]))
    labels = np.uint8(LABEL) * Tissues.from_probabilities(shares, grid, LEVELS).mask(0)
    if beyond:
        level, label = beyond
        lower = np.arange(shape[2]) < 0.7 * shape[2]
        image += (level - LEVELS.csf) * shares[2] * lower
        outside = (shares[2] > 0.5) & lower
        labels[outside] = LABEL
        labels[ndimage.binary_erosion(outside, border_value=1)] = label
        shares[0] += shares[2] * lower
        shares[2] *= ~lower
    return measure_cortex(image.astype(np.float32), Tissues.from_probabilities(shares, grid, LEVELS), labels, grid)


def ball(x, y, z):
    return np.sqrt(x**2 + y**2 + z**2) - 10


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1.2, 1, 0.9)])
@pytest.mark.parametrize("thickness", [1.5, 2.5, 4])
def test_a_shell(thickness, spacing):
    cortex = cortex_of(ball, thickness, spacing)
    assert cortex.mean_of([LABEL]) == pytest.approx(thickness, abs=0.2)
    assert np.isnan(cortex.mean_of([LABEL + 1]))


@pytest.mark.parametrize("gap", [0, 0.5, 2])
def test_the_banks_of_a_narrow_sulcus_are_measured_apart(gap):
    period = 2 * 2.5 + gap + 4

    def folds(x, y, z):
        return np.abs((0.8 * x + 0.48 * y + 0.36 * z) % period - period / 2) - 2

    assert cortex_of(folds, 2.5).mean_of([LABEL]) == pytest.approx(2.5, abs=0.2)


def test_both_faces_of_a_gyrus_count_alike():
    def uneven(sign):
        def height(x, y, z):
            place = (sign * z + 0 * x + 0 * y) % 18 - 9
            return np.where(place > 2, 1.5 * (place - 2), np.abs(place) - 2)

        return cortex_of(height, 3)

    assert uneven(1).mean_of([LABEL]) == pytest.approx(uneven(-1).mean_of([LABEL]), abs=0.1)
    assert uneven(1).mean_of([LABEL]) == pytest.approx(2.5, abs=0.2)


def test_cortex_against_the_tentorium_is_not_measured_through_it():
    cerebellum = templates.labels_named("cerebellum gray matter")[0]
    cortex = cortex_of(ball, 2.5, beyond=(LEVELS.gm, cerebellum))
    assert cortex.mean_of([LABEL]) == pytest.approx(2.5, abs=0.2)


@pytest.mark.parametrize("grey", [0.58, 0.7])
def test_a_region_that_is_darker_or_brighter_than_the_rest_keeps_its_thickness(grey):
    assert cortex_of(ball, 3.5, grey=grey).mean_of([LABEL]) == pytest.approx(3.5, abs=0.2)
