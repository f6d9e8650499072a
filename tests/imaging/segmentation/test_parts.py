"""The numerical parts, against SciPy and against known answers."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from forecog.imaging import templates
from forecog.imaging.segmentation.grid import Grid, smooth
from forecog.imaging.segmentation.mixture import Mixture, TissueIntensities, gaussian
from forecog.imaging.segmentation.sampling import resample, resample_labels
from forecog.imaging.segmentation.warp import Warp, demons_step

KNOTS = Grid.spanning((-40,) * 3, (40,) * 3, 4)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_warp(rng, millimetres):
    shift = smooth(rng.standard_normal((3, *KNOTS.shape)), KNOTS, 8)
    return Warp(shift * np.float32(millimetres / shift.std()), KNOTS)


def test_resampling_matches_scipy(rng):
    source = Grid((20, 24, 18), from_matvec(euler2mat(0.3, -0.2, 0.5) * [2, -1.5, 3], [5, 9, -20]))
    target, array = Grid.spanning((-10, -30, -25), (50, 30, 40), 3), rng.random(source.shape)
    shift = rng.normal(0, 2, (3, *target.shape)).astype(np.float32)
    points = target.points_of(np.ones(target.shape, bool)) + shift.reshape(3, -1)
    voxels = np.linalg.solve(source.affine[:3, :3], points - source.affine[:3, 3:])
    expected = ndimage.map_coordinates(array, voxels, order=1, mode="nearest")
    np.testing.assert_allclose(resample(array, source, target, shift=shift).ravel(), expected, atol=1e-4)
    labels = (array * 9 + 1).astype(np.uint8)
    nearest = ndimage.map_coordinates(labels, voxels, order=0, mode="grid-constant")
    assert (resample_labels(labels, source, target, shift=shift).ravel() == nearest).mean() > 0.999
    beyond = np.isnan(resample(array, source, target, shift=shift, outside=np.nan)).ravel()
    assert (beyond == (nearest == 0)).mean() > 0.999


def test_smoothing_matches_scipy(rng):
    grid, array = Grid((30, 30, 30), np.diag([1.0, 2, 3, 1])), rng.random((30, 30, 30))
    inner, expected = (slice(10, -10),) * 3, ndimage.gaussian_filter(array, 2.5 / grid.spacing)
    np.testing.assert_allclose(smooth(array, grid, 2.5)[inner], expected[inner], atol=1e-4)


def test_a_linear_warps_jacobian_is_its_determinant(rng):
    matrix = rng.uniform(-0.3, 0.3, (3, 3))
    shift = (matrix @ KNOTS.points_of(np.ones(KNOTS.shape, bool))).reshape(3, *KNOTS.shape).astype(np.float32)
    np.testing.assert_allclose(Warp(shift, KNOTS).jacobians(), np.linalg.det(np.eye(3) + matrix), rtol=1e-4)


def test_folds_are_smoothed_away_and_the_rest_is_kept(rng):
    warp = random_warp(rng, 1)
    warp.shift[0, 10, 10, 10] += 12
    assert warp.jacobians().min() < 0
    assert warp.unfolded().jacobians().min() > 0
    np.testing.assert_array_equal(warp.unfolded().shift[:, :3], warp.shift[:, :3])


def test_the_inverse_undoes_the_warp(rng):
    warp = random_warp(rng, 2.5)
    assert np.abs(warp.after(warp.inverse(KNOTS).shift).shift).max() < 0.05


def test_a_known_warp_is_recovered(rng):
    lattice, true = KNOTS.respaced(2), random_warp(rng, 1.5)
    template = 30 * smooth(rng.standard_normal((2, *lattice.shape)), lattice, 4)
    fixed, warp = true.pull(template, lattice, lattice), Warp.identity(KNOTS)
    for _ in range(30):
        moved = warp.pull(template, lattice, lattice)
        warp = warp.after(demons_step(fixed, moved, lattice, KNOTS, blur=4, damping=1e-4))
    assert np.abs(warp.shift - true.shift)[:, 3:-3, 3:-3, 3:-3].mean() < 0.15


def test_spikes_do_not_move_a_level():
    histograms = 1e4 * gaussian(np.array([[0.7], [1], [0.3], [0.1], [0.8]]), 0.04)
    clean = Mixture.spread_over(histograms, TissueIntensities(0.3, 0.65, 0.95), stripped=False).refitted(histograms)
    histograms[:, -1] = 5e4
    assert clean.refitted(histograms).levels[1:3] == pytest.approx((0.7, 1), rel=0.01)


def test_the_templates_agree_with_each_other():
    assert np.abs(templates.priors().sum(axis=0, dtype=int) - 255).max() <= 3
    assert set(np.unique(templates.cerebra())) == {0, *(region.label for region in templates.REGIONS)}
    right = np.isin(templates.cerebra(), [region.label for region in templates.REGIONS if region.side == "right"])
    assert right[: templates.SHAPE[0] // 2 - 1].sum() < 0.001 * right.sum()
    assert templates.tissues()[0][np.isin(templates.cerebra(), templates.GROUPS["hippocampus"])].mean() > 180
    assert templates.tissues()[2][np.isin(templates.cerebra(), templates.GROUPS["ventricles"])].mean() > 180
