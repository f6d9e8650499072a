"""Against IBSI's reference values and PyRadiomics' output."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecog.radiomics import extract_features, feature_names, load_image

ORACLES = Path(__file__).parents[1] / "oracles"
IBSI = pd.read_csv(ORACLES / "radiomics_ibsi.csv", comment="#")
FROZEN = pd.read_csv(ORACLES / "radiomics_cases.csv")

MESH = [f"original_shape_{name}" for name in ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity")]
AXES = [f"original_shape_{name}AxisLength" for name in ("Major", "Minor", "Least")]
SHARED = [name for name in feature_names() if name not in MESH + AXES]


def assert_matches_pyradiomics(ours, theirs):
    assert ours["label"].tolist() == theirs["label"].tolist()
    for name in SHARED:
        # Where the answer is 0, PyRadiomics gives a rounding error or, for Flatness, the root of one.
        noise = 1e-7 if name == "original_shape_Flatness" else 1e-12
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6, atol=noise, err_msg=name)
    # IBSI's covariance divides by one less than the number of voxels, and PyRadiomics' by that number.
    population = ours[AXES].mul(np.sqrt(1 - 1 / ours["voxels"]), axis=0)
    np.testing.assert_allclose(population, theirs[AXES], rtol=1e-6, atol=1e-6)


def test_all_102_ibsi_values_hold_on_the_phantom():
    phantom = ORACLES / "radiomics_ibsi_phantom.nii.gz", ORACLES / "radiomics_ibsi_mask.nii.gz"
    ours = extract_features(*phantom, bin_width=1).iloc[0]
    ours["original_firstorder_Kurtosis"] -= 3
    rounded = IBSI["feature"].map(lambda name: float(f"{ours[name]:.3g}"))
    assert len(IBSI) == 102
    assert IBSI["feature"][~((rounded - IBSI["reference"]).abs() <= IBSI["tolerance"])].tolist() == []


def test_the_columns_are_pyradiomics_107_in_its_order():
    assert feature_names() == FROZEN.columns[4:].tolist()
    assert (len(feature_names()), len(SHARED)) == (107, 100)


@pytest.mark.parametrize("case", FROZEN["case"].unique())
def test_frozen_cases_match_pyradiomics(case):
    theirs = FROZEN[FROZEN["case"] == case]
    count, width = theirs[["bin_count", "bin_width"]].iloc[0]
    binning = {"bin_width": width} if np.isnan(count) else {"bin_count": int(count)}
    with np.load(ORACLES / "radiomics_cases.npz") as arrays:
        image, mask, spacing = (arrays[f"{case}.{part}"] for part in ("image", "mask", "spacing"))
    assert_matches_pyradiomics(extract_features(image, mask, spacing=spacing, **binning), theirs)


def test_116_regions_of_a_real_scan_match_pyradiomics(real_data):
    theirs = pd.read_csv(real_data / "radiomics/pyradiomics_colin27_aal_32bins.csv")
    ours = extract_features(real_data / "scans/t1/colin27.nii.gz", real_data / "radiomics/colin27_aal.nii.gz")
    assert len(ours) == 116
    assert_matches_pyradiomics(ours, theirs)
    np.testing.assert_allclose(ours[MESH], theirs[MESH], rtol=0.015)


def test_a_whole_brain_csf_mask_has_one_shape_in_any_axis_order(real_data):
    tissues = load_image(real_data / "scans/reference/colin27_spm.nii.gz")
    turned = tissues.as_reoriented(np.array([[1, -1], [2, 1], [0, -1]]))
    one, other = (extract_features(mask, mask, labels=[3], classes=["shape"]) for mask in (tissues, turned))
    pd.testing.assert_frame_equal(one, other, rtol=1e-9)
    assert 0.8 < one["original_shape_MeshVolume"].item() / one["original_shape_VoxelVolume"].item() < 1
