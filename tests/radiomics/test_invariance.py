"""What storage, position, scale and company must not change."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from forecog.radiomics import extract_features, feature_names

SPACING = np.array([0.8, 1.1, 2.5])
TEXTURE = feature_names(["glcm", "gldm", "glrlm", "glszm", "ngtdm"])
orders = st.permutations([0, 1, 2])
flips = st.tuples(*[st.sampled_from([1, -1])] * 3)


@st.composite
def scans(draw):
    """An image and a mask of two labels, from nearly empty to full."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = rng.integers(1, 10, 3)
    mask = rng.integers(1, 3, shape) * (rng.random(shape) < draw(st.sampled_from([0.05, 0.3, 0.7, 1])))
    mask.flat[rng.integers(mask.size)] = 1
    return rng.integers(-40, 40, shape), mask


def measure(image, mask, **options):
    return extract_features(image, mask, **{"spacing": SPACING, "bin_count": 5, "threads": 1} | options)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one, other, rtol=1e-7, atol=1e-7)


@given(scans(), flips)
def test_flips_change_nothing(scan, signs):
    flipped = (array[tuple(slice(None, None, sign) for sign in signs)] for array in scan)
    assert_same(measure(*scan), measure(*flipped))


@given(scans(), orders)
def test_swapping_the_axes_of_bare_arrays_only_renames_the_planes(scan, order):
    planes = np.array([f"original_shape_Maximum2DDiameter{plane}" for plane in ("Row", "Column", "Slice")])
    swapped = measure(*(array.transpose(order) for array in scan), spacing=SPACING[order])
    table = measure(*scan)
    assert_same(table, swapped.rename(columns=dict(zip(planes, planes[order], strict=True)))[table.columns])


@given(scans(), orders, flips)
def test_an_image_stored_in_another_axis_order_has_the_same_features(scan, order, signs):
    images = [nib.Nifti1Image(array.astype(np.int16), np.diag([*SPACING, 1])) for array in scan]
    stored = [image.as_reoriented(np.transpose([order, signs])) for image in images]
    assert_same(measure(*scan), measure(*stored, spacing=None))


@given(scans(), st.lists(st.tuples(st.integers(0, 40), st.integers(0, 3)), min_size=3, max_size=3))
def test_shifts_change_nothing(scan, padding):
    image, mask = scan
    assert_same(measure(image, mask), measure(np.pad(image, padding, constant_values=999), np.pad(mask, padding)))


@given(scans())
def test_an_oblique_affine_changes_nothing(scan):
    affine = nib.affines.from_matvec(Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() * SPACING, [90, -120, 7])
    images = [nib.Nifti1Image(array.astype(np.int16), affine) for array in scan]
    assert_same(measure(*scan), measure(*images, spacing=None))


@given(scans())
def test_a_region_does_not_depend_on_the_others_or_on_threads(scan):
    image, mask = scan
    assert_same(measure(image, mask, threads=2).iloc[:1], measure(np.where(mask == 1, image, 0), mask == 1))


@given(scans())
def test_texture_by_bin_count_ignores_the_intensity_scale(scan):
    image, mask = scan
    assert_same(measure(image, mask, bin_count=8)[TEXTURE], measure(4 * image + 1000, mask, bin_count=8)[TEXTURE])


@given(scans())
def test_shape_scales_with_the_voxels(scan):
    small, large = (measure(*scan, spacing=SPACING * zoom, classes=["shape"]) for zoom in (1, 3))
    powers = {"VolumeRatio": -1, "Volume": 3, "Area": 2, "Length": 1, "Diameter": 1}
    for name in feature_names(["shape"]):
        power = next((power for word, power in powers.items() if word in name), 0)
        np.testing.assert_allclose(large[name], small[name] * 3.0**power, err_msg=name)


@given(scans(), st.sampled_from([{"bin_count": 2}, {"bin_count": 300}, {"bin_count": None, "bin_width": 30}]))
def test_every_feature_is_a_real_number_or_a_stated_gap(scan, binning):
    table = measure(*scan, **binning)
    features = table[feature_names()]
    assert (features.dtypes == np.float64).all()
    assert not np.isinf(features).any(axis=None)
    assert features.isna().any(axis=1).tolist() == (table["gaps"] != "").tolist()


@pytest.mark.parametrize("dtype", [np.uint8, ">i2", np.int64, np.uint64, np.float16, np.float32])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_type_and_layout_of_the_arrays_change_nothing(dtype, order):
    rng = np.random.default_rng(0)
    image, mask = rng.integers(0, 256, (6, 7, 8)), rng.integers(0, 3, (6, 7, 8))
    assert_same(measure(image.astype(float), mask), measure(image.astype(dtype, order=order), mask.astype(dtype)))
