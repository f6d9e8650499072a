"""Scans as they really come: each is segmented as usual, or refused by name."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from benchmarks.altered_scans import tightly_stripped, with_noise
from forecog.errors import InputError
from forecog.imaging.segmentation import segment

MEASURES = ("gm", "wm", "csf", "icv", "ventricles", "hippocampus", "entorhinal_left", "entorhinal_right", "fusiform")


@pytest.fixture
def assert_as_usual(plain):
    def check(volume, affine=plain.affine, *, within):
        found = segment(volume.astype(np.float32), affine)
        assert {name: found.volumes[name] for name in MEASURES} == pytest.approx(
            {name: plain.volumes[name] for name in MEASURES}, rel=within
        )
        return found

    return check


@pytest.fixture
def white(head, volume):
    return np.median(volume[head.tissues == 2])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_axis_order_and_flips(head, volume, plain, assert_as_usual):
    order = np.eye(4)[:, [2, 0, 1, 3]]
    flip = from_matvec(np.diag([1, -1, 1]), [0, volume.shape[0] - 1, 0])
    found = assert_as_usual(volume.transpose(2, 0, 1)[:, ::-1], head.image.affine @ order @ flip, within=0.01)
    assert (found.regions == plain.regions.transpose(2, 0, 1)[:, ::-1]).mean() > 0.999


def test_a_far_origin_and_a_turned_head(head, volume, assert_as_usual):
    moved = from_matvec(euler2mat(*np.radians([20, -10, 35])), [400, -250, 180])
    assert_as_usual(volume, moved @ head.image.affine, within=0.01)


def test_a_slightly_sheared_header(head, volume, assert_as_usual):
    assert_as_usual(volume, from_matvec(np.eye(3) + np.diag([0.01, -0.01], 1)) @ head.image.affine, within=0.01)


def test_other_units(volume, plain, assert_as_usual):
    found = assert_as_usual(volume * 1e-5, within=0.01)
    np.testing.assert_allclose(found.corrected, plain.corrected * 1e-5, rtol=0.01)


def test_standardised_intensities(volume, assert_as_usual):
    assert_as_usual((volume - volume.mean()) / volume.std(), within=0.03)


def test_negative_and_very_bright_voxels(volume, white, rng, assert_as_usual):
    chance = rng.random(volume.shape)
    volume[(chance < 0.1) & (volume < 0.1 * white)] *= -1
    volume[chance > 0.9998] = 1e4 * white
    assert_as_usual(volume, within=0.02)


def test_missing_voxels_are_estimated_and_never_become_zero(head, volume, rng, assert_as_usual):
    hole = ndimage.distance_transform_edt(head.tissues == 2) > 3
    missing = hole | (rng.random(volume.shape) < 0.002)
    volume[missing] = np.nan
    found = assert_as_usual(volume, within=0.02)
    assert hole.sum() > 50
    assert (found.tissues[hole] == 2).all()
    np.testing.assert_array_equal(np.isnan(found.corrected), missing)
    assert found.quality.missing == pytest.approx(missing[head.tissues > 0].mean(), rel=0.1)


def test_mp2rage_background(head, volume, white, rng, assert_as_usual):
    no_signal = (volume < 0.25 * white) & (head.tissues == 0)
    assert_as_usual(np.where(no_signal, rng.uniform(0, 1.4 * white, volume.shape), volume), within=0.04)


def test_a_defaced_head(head, volume, assert_as_usual):
    _, y, z = np.indices(volume.shape) / np.reshape(volume.shape, (3, 1, 1, 1))
    volume[(y > 0.7) & (z < 0.4) & ~ndimage.binary_dilation(head.tissues > 0, iterations=2)] = 0
    assert_as_usual(volume, within=0.05)


@pytest.mark.parametrize("background", [0, np.nan])
def test_a_stripped_brain(volume, plain, background):
    found = segment(np.where(plain.tissues > 0, volume, background), plain.affine)
    for name in MEASURES:
        within = {"gm": 0.02, "wm": 0.02, "icv": 0.03}.get(name, 0.06)
        assert found.volumes[name] == pytest.approx(plain.volumes[name], rel=within), name
    assert found.thickness["entorhinal"] == pytest.approx(plain.thickness["entorhinal"], rel=0.04)
    assert found.quality.stripped
    assert not plain.quality.stripped


def test_the_outer_csf_that_tight_stripping_takes_is_restored(volume, plain):
    stripped = tightly_stripped(volume, plain)
    lost = (stripped == 0) & (plain.tissues == 3)
    found = segment(with_noise(stripped, plain, share=0.01), plain.affine)
    assert found.quality.stripped
    assert (found.tissues[lost] == 3).mean() > 0.6
    assert found.volumes["icv"] == pytest.approx(plain.volumes["icv"], rel=0.03)
    assert found.volumes["gm"] == pytest.approx(plain.volumes["gm"], rel=0.02)


def test_a_long_neck(volume, assert_as_usual):
    assert_as_usual(np.pad(volume, ((0, 0), (0, 0), (70, 0)), mode="edge"), within=0.02)


def test_a_brain_cut_by_the_field_of_view_is_reported(head, volume, plain):
    assert plain.quality.coverage > 0.999
    assert 0.8 < segment(volume[:, :, 15:], head.image.affine).quality.coverage < 0.97


@pytest.mark.parametrize(("levels", "name"), [((0.55, 0.4, 1.2), "T2"), ((1, 0.8, 0.15), "FLAIR")])
def test_other_contrasts_are_refused_by_name(head, volume, white, levels, name):
    brain = ndimage.gaussian_filter(white * np.array([0, *levels])[head.tissues], 0.5)
    with pytest.raises(InputError, match=f"not T1-weighted.*{name}"):
        segment(np.where(head.tissues > 0, brain, volume), head.image.affine)


def ball(rng):
    return (np.linalg.norm(np.indices((64,) * 3) - 32, axis=0) < 26) + rng.normal(0, 0.03, (64,) * 3)


@pytest.mark.parametrize(
    "make",
    [
        ball,
        lambda rng: rng.random((64,) * 3),
        lambda rng: np.zeros((64,) * 3),
        lambda rng: np.full((64,) * 3, np.nan),
        lambda rng: np.pad(np.ones((2, 2, 2)), 31),
        lambda rng: rng.random((64, 64, 1)),
    ],
    ids=["phantom", "noise", "blank", "all missing", "speck", "one slice"],
)
def test_no_head_is_refused(make, rng):
    with pytest.raises(InputError, match="no head"):
        segment(make(rng).astype(np.float32), np.diag([3.0, 3, 3, 1]))
