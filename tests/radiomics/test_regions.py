"""Options, and regions that have gaps."""

import numpy as np
import pandas as pd
import pytest

from forecog.errors import InputError
from forecog.radiomics import CLASSES, extract_features, feature_names

BINNED = {"original_firstorder_Entropy", "original_firstorder_Uniformity", *feature_names(CLASSES[2:])}


def blanks(row):
    return set(row.index[row.isna()])


def test_the_table_has_a_row_a_label_and_32_bins_by_default(image, mask):
    table = extract_features(image, mask)
    assert table.columns.tolist() == ["label", *feature_names(), "voxels", "nan_voxels", "gaps"]
    assert table[["label", "voxels", "nan_voxels", "gaps"]].to_numpy().tolist() == [[1, 96, 0, ""], [7, 60, 0, ""]]
    pd.testing.assert_frame_equal(table, extract_features(image, mask, bin_count=32))


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_alone_gives_its_own_columns(image, mask, name):
    columns = ["label", *feature_names([name]), "voxels", "nan_voxels", "gaps"]
    alone = extract_features(image, mask, classes=[name.upper()])
    pd.testing.assert_frame_equal(alone, extract_features(image, mask)[columns])


def test_rows_follow_the_labels_asked_for_and_an_absent_one_is_a_gap(image, mask):
    table = extract_features(image, mask, labels=np.array([7, 3, 1]))
    assert table[["label", "voxels"]].to_numpy().tolist() == [[7, 60], [3, 0], [1, 96]]
    assert table["gaps"].tolist() == ["", "all features: the mask has no voxel with this label.", ""]
    assert blanks(table.iloc[1]) == set(feature_names())


def test_labels_may_be_huge_negative_or_stored_with_rounding(image, mask):
    expected = extract_features(image, mask).drop(columns="label")
    huge = np.select([mask == 1, mask == 7], [-5, 2**40])
    rounded = np.where(mask, mask - 1e-4, np.nan)
    for labels, numbers in (huge, [-5, 2**40]), (rounded, [1, 7]):
        table = extract_features(image, labels)
        assert table.pop("label").tolist() == numbers
        pd.testing.assert_frame_equal(table, expected)


def test_nan_and_infinite_voxels_are_left_out_and_counted(image, mask):
    image[3, 3, 1:4] = np.nan, np.inf, -np.inf
    image[0, 0, 0] = np.nan
    before = image.copy()
    table = extract_features(image, mask)
    assert table[["voxels", "nan_voxels"]].to_numpy().tolist() == [[93, 3], [60, 0]]
    without = extract_features(np.nan_to_num(image), mask * np.isfinite(image))
    pd.testing.assert_frame_equal(table[feature_names()], without[feature_names()])
    np.testing.assert_array_equal(image, before)


def test_a_region_of_nan_does_not_stop_the_others(image, mask):
    table = extract_features(np.where(mask == 1, np.nan, image), mask)
    assert table["gaps"].tolist() == ["all features: no voxel has a finite intensity.", ""]
    assert table["nan_voxels"].tolist() == [96, 0]


def test_one_voxel_has_a_size_and_an_intensity_but_no_axes_or_texture(image, mask):
    mask[0, 0, 0], image[0, 0, 0] = 2, 12.5
    table = extract_features(image, mask, spacing=(1, 2, 3))
    row = table.iloc[1]
    axes = ["Elongation", "Flatness", "LeastAxisLength", "MajorAxisLength", "MinorAxisLength"]
    assert blanks(row) == BINNED | {f"original_shape_{name}" for name in axes}
    assert row[["original_shape_VoxelVolume", "original_firstorder_Mean"]].tolist() == [6, 12.5]
    assert "one voxel has no axes" in row["gaps"]
    assert table["gaps"][[0, 2]].tolist() == ["", ""]


def test_two_voxels_apart_have_zones_but_no_pairs_or_runs(image, mask):
    mask[0, 0, 0] = mask[0, 9, 7] = 2
    row = extract_features(image, mask, labels=[2]).iloc[0]
    assert blanks(row) == {"original_firstorder_RobustMeanAbsoluteDeviation", *feature_names(["glcm", "glrlm"])}
    assert "glcm: no two voxels touch. glrlm: no two voxels lie on one line." in row["gaps"]
    assert row["original_glszm_ZonePercentage"] == 1


@pytest.mark.parametrize("shape", [(1, 9, 8), (9, 1, 8), (9, 8, 1), (9, 8), (1, 1, 30)])
def test_a_flat_region_has_every_feature_and_no_thickness(shape):
    row = extract_features(np.random.default_rng(0).normal(size=shape), np.ones(shape)).iloc[0]
    assert (blanks(row), row["original_shape_LeastAxisLength"], row["original_shape_Flatness"]) == (set(), 0, 0)


def test_a_region_of_one_intensity_has_no_texture(mask):
    row = extract_features(np.full(mask.shape, 0.1), mask).iloc[0]
    assert blanks(row) == BINNED
    assert "every voxel has the intensity 0.1" in row["gaps"]
    assert row[[f"original_firstorder_{name}" for name in ("Variance", "Skewness", "Kurtosis")]].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("scale", "cause"), [(0.01, "is narrower than one bin of width 25"), (1e6, "needs over 4,096 bins of width 25")]
)
def test_a_bin_width_that_does_not_suit_the_range_is_named(image, mask, scale, cause):
    table = extract_features(np.where(mask == 1, (image - 100) * scale, image), mask, bin_width=25)
    assert blanks(table.iloc[0]) == BINNED
    assert cause in table["gaps"][0]
    assert table["gaps"][1] == ""


def test_the_most_grey_levels_allowed_work():
    half = np.random.default_rng(0).permutation(np.arange(7 * 2048) % 2048)
    line = np.concatenate([half, half + 2048])
    row = extract_features(line[None], np.ones((1, line.size)), bin_width=1).iloc[0]
    assert row["original_firstorder_Entropy"] == pytest.approx(12)
    assert row["original_glcm_Contrast"] == pytest.approx(np.mean(np.diff(line) ** 2))
    assert blanks(row) == set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin_count": 8, "bin_width": 2}, "Choose one"),
        ({"bin_count": 1}, "from 2 to 4,096"),
        ({"bin_count": 4097}, "from 2 to 4,096"),
        ({"bin_count": 7.5}, "whole number"),
        ({"bin_width": 0}, "positive"),
        ({"bin_width": np.nan}, "positive"),
        ({"classes": ["shape", "gabor"]}, '"gabor" is not a feature class. Choose from shape'),
        ({"classes": []}, "No feature class"),
        ({"labels": [1, 0]}, "background"),
        ({"labels": [1.5]}, "whole numbers"),
        ({"labels": ["left"]}, "whole numbers"),
        ({"spacing": (1, 1)}, "three positive"),
        ({"spacing": (1, 0, 1)}, "three positive"),
        ({"threads": 0}, "1 or more"),
    ],
)
def test_bad_options_are_refused(image, mask, options, message):
    with pytest.raises(InputError, match=message):
        extract_features(image, mask, **options)


def test_what_is_not_a_mask_is_refused(image, mask):
    with pytest.raises(InputError, match=r"not labels\. Give the image first"):
        extract_features(mask, image)
    with pytest.raises(InputError, match=r"holds values such as 0\.0039"):
        extract_features(image, (mask > 0) / 255)
    with pytest.raises(InputError, match="the mask is empty"):
        extract_features(image, 0 * mask)
    with pytest.raises(InputError, match="10,001 labels, over the limit"):
        extract_features(np.ones((2, 5001)), np.arange(10_002).reshape(2, -1))
