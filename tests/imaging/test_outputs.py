"""What is read from a scan's file, and what is written about it."""

import gzip
import json
import re
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine
from nibabel.orientations import axcodes2ornt, ornt_transform
from scipy import ndimage

from forecog.errors import InputError
from forecog.imaging import measure_scan, templates
from forecog.imaging.reading import read_scan
from forecog.imaging.sources import Scan, find_scans
from forecog.radiomics import extract_features
from tests.imaging.conftest import COARSE
from tests.imaging.dicom_series import write_series

MNI = f"space-{templates.SPACE}"


def output(folder, name, ending):
    return nib.load(folder / f"sub-{name}/anat/sub-{name}_{ending}.nii.gz")


def features(folder, name):
    return pd.read_csv(folder / "features.csv", index_col="participant").loc[name]


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def saved(image, folder, name="x.nii"):
    image.to_filename(folder / name)
    return Scan(folder / name, "x")


def test_the_feature_table_keeps_its_contract(finished):
    table = pd.read_csv(finished / "features.csv")
    assert list(table.columns[:16]) == [
        *("participant", "session", "date", "fingerprint", "synthetic", "qc"),
        *("gm_ml", "wm_ml", "csf_ml", "icv_ml", "hippocampus_ml", "ventricles_ml", "whole_brain_ml"),
        *("entorhinal_ml", "fusiform_ml", "middle_temporal_ml"),
    ]
    radiomics = list(table.filter(regex="_(shape|firstorder|gl..m?|ngtdm)_"))
    assert len(radiomics) == 8 * 107
    assert {"csf_glcm_Contrast", "gm_shape_Sphericity", "hippocampus_firstorder_Mean"} < set(radiomics)
    assert table.synthetic.all()
    assert np.isfinite(table[[*radiomics, *table.filter(regex="_ml$")]]).all(axis=None)
    assert table.filter(like="_change_pct").isna().all().tolist() == [True] * 3


def test_native_images_match_the_scan_and_the_truth(finished, heads):
    head, row = heads["c"], features(finished, "c")
    tissues, regions = (output(finished, "c", ending) for ending in ("dseg", "atlas-CerebrA_dseg"))
    np.testing.assert_allclose(tissues.affine, head.image.affine, atol=1e-4)
    assert b"synthetic" in tissues.header["descrip"].item()
    for label, tissue in enumerate(("GM", "WM", "CSF"), 1):
        assert dice(tissues.get_fdata() == label, head.tissues == label) > 0.7
        millilitres = output(finished, "c", f"label-{tissue}_probseg").get_fdata().sum() * 4**3 / 1000
        assert millilitres == pytest.approx(row[f"{tissue.lower()}_ml"], rel=0.01)
    left = templates.labels_of("ventricles", side="left")
    assert dice(np.isin(regions.get_fdata(), left), np.isin(head.regions, left)) > 0.6
    white = head.tissues == 2
    corrected, raw = output(finished, "c", "desc-preproc_T1w").get_fdata()[white], head.image.get_fdata()[white]
    assert corrected.mean() == pytest.approx(raw.mean(), rel=0.2)
    assert corrected.std() / corrected.mean() < raw.std() / raw.mean()


def test_the_saved_transform_turns_the_scan_into_the_saved_mni_scan(finished):
    corrected, in_mni = (output(finished, "a", f"{space}desc-preproc_T1w") for space in ("", f"{MNI}_"))
    ending = f"from-T1w_to-{templates.SPACE}_mode-image_xfm"
    points = output(finished, "a", ending).get_fdata()[::2, ::2, ::2, 0]
    voxels = np.moveaxis(apply_affine(np.linalg.inv(corrected.affine), points), -1, 0)
    brain = templates.intracranial()[::4, ::4, ::4]
    ours, theirs = in_mni.get_fdata()[brain], ndimage.map_coordinates(corrected.get_fdata(), voxels, order=1)[brain]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.999
    assert np.corrcoef(ours, templates.t1()[::4, ::4, ::4][brain])[0, 1] > 0.8
    affine = json.loads((finished / f"sub-a/anat/sub-a_{ending}.json").read_text())["AffineFromScanToMNI"]
    misses = apply_affine(affine, points[brain]) - apply_affine(in_mni.affine, np.argwhere(brain))
    assert np.linalg.norm(misses, axis=1).mean() < 5


def test_tissue_radiomics_are_those_of_the_saved_normalised_scan(finished):
    row = features(finished, "a")
    again = extract_features(output(finished, "a", f"{MNI}_desc-preproc_T1w"), output(finished, "a", f"{MNI}_dseg"))
    for feature in ("shape_Sphericity", "shape_VoxelVolume", "firstorder_Median"):
        ours = [row[f"{tissue}_{feature}"] for tissue in ("gm", "wm", "csf")]
        assert ours == pytest.approx(again[f"original_{feature}"].tolist(), rel=2e-3)
    assert row.csf_firstorder_Median < row.gm_firstorder_Median < row.wm_firstorder_Median == pytest.approx(100, abs=4)


def test_region_radiomics_keep_the_atrophy_that_the_warp_removes(finished):
    table = pd.read_csv(finished / "features.csv")
    assert (table.ventricles_shape_VoxelVolume / 1000).tolist() == pytest.approx(table.ventricles_ml.tolist(), rel=0.2)
    assert table.ventricles_shape_VoxelVolume[2] > 1.5 * table.ventricles_shape_VoxelVolume[0]


def test_any_axis_order_and_a_fourth_axis_give_the_same_results_on_the_files_own_grid(mri, heads, finished, tmp_path):
    turned = heads["a"].image.as_reoriented(np.array([[2, -1], [0, 1], [1, -1]]))
    saved(nib.Nifti1Image(turned.get_fdata()[..., None], turned.affine), tmp_path)
    assert mri(tmp_path / "x.nii", tmp_path / "out").code == 0
    for ending in ("dseg", "atlas-CerebrA_dseg"):
        ours = output(tmp_path / "out", "x", ending)
        assert ours.shape == turned.shape
        np.testing.assert_allclose(ours.affine, turned.affine, atol=1e-4)
        np.testing.assert_array_equal(nib.as_closest_canonical(ours).dataobj, output(finished, "a", ending).dataobj)
    row = features(tmp_path / "out", "x")
    assert not row.synthetic
    assert row.iloc[5:-4].tolist() == pytest.approx(features(finished, "a").iloc[5:-4].tolist(), rel=1e-3, nan_ok=True)
    assert row.resolution == "4.0 mm"


def test_nan_stays_nan_and_bright_voxels_or_another_scale_move_no_feature(mri, heads, finished, tmp_path):
    volume = heads["a"].image.get_fdata(dtype=np.float32) * 37
    white = np.argwhere(ndimage.binary_erosion(heads["a"].tissues == 2))
    volume[tuple(white[::400].T)] = np.nan
    volume[tuple(white[200])] *= 50
    saved(nib.Nifti1Image(volume, heads["a"].image.affine), tmp_path)
    assert mri(tmp_path / "x.nii", tmp_path / "out").code == 0
    corrected = output(tmp_path / "out", "x", "desc-preproc_T1w").get_fdata()
    np.testing.assert_array_equal(np.isnan(corrected), np.isnan(volume))
    names = ["wm_ml", "wm_firstorder_Minimum", "wm_firstorder_Maximum", "wm_glcm_JointEntropy", "gm_firstorder_Mean"]
    ours, clean = features(tmp_path / "out", "x")[names], features(finished, "a")[names]
    assert ours.tolist() == pytest.approx(clean.tolist(), rel=0.05)


def with_forms(sform, qform):
    image = nib.Nifti1Image(np.arange(24, dtype=np.int16).reshape(2, 3, 4), None)
    image.set_sform(sform, code=0 if sform is None else 1)
    image.set_qform(qform, code=0 if qform is None else 1)
    return image


RAS, LAS = np.diag([50.0, 50, 50, 1]), np.diag([-50.0, 50, 50, 1])
SHIFTED = RAS + np.eye(4, k=3) * 100


@pytest.mark.parametrize(
    ("sform", "qform", "flipped", "note", "doubt"),
    [
        (RAS, RAS, False, "", ""),
        (None, LAS, True, "", ""),
        (RAS, None, False, "", ""),
        (RAS, SHIFTED, False, "disagree; the sform was used", ""),
        (LAS, RAS, True, "", "disagree on left and right"),
    ],
)
def test_the_sform_comes_before_the_qform(tmp_path, sform, qform, flipped, note, doubt):
    image = with_forms(sform, qform)
    head = read_scan(saved(image, tmp_path))
    np.testing.assert_array_equal(head.volume, image.get_fdata()[:: -1 if flipped else 1])
    assert [len(head.notes), len(head.warnings)] == [bool(note), bool(doubt)]
    assert note in "".join(head.notes)
    assert doubt in "".join(head.warnings)


@pytest.mark.parametrize(("unit", "side"), [("meter", 0.05), ("micron", 50_000), ("meter", 50)])
def test_lengths_become_millimetres(tmp_path, unit, side):
    image = with_forms(np.diag([side, side, side, 1]), None)
    image.header.set_xyzt_units(unit)
    np.testing.assert_allclose(read_scan(saved(image, tmp_path)).affine, RAS, rtol=1e-6)


def stored_as(head, axes):
    return head.image.as_reoriented(ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes)))


def without_orientation(head, axes, kind=nib.AnalyzeImage):
    image = kind(np.asarray(stored_as(head, axes).dataobj), None)
    image.header.set_zooms(head.image.header.get_zooms())
    return image


@pytest.mark.parametrize(
    ("kind", "name"), [(nib.MGHImage, "x.mgz"), (nib.Nifti1Pair, "x.hdr"), (nib.Nifti1Pair, "x.img")]
)
def test_mgz_and_nifti_pairs_are_read_like_nifti(heads, tmp_path, kind, name):
    turned = stored_as(heads["a"], "LIA")
    kind(np.asarray(turned.dataobj), turned.affine).to_filename(tmp_path / name)
    image = read_scan(*find_scans(tmp_path / name).scans)
    np.testing.assert_array_equal(image.volume, heads["a"].image.dataobj)
    np.testing.assert_allclose(image.affine, heads["a"].image.affine, atol=1e-4)
    assert (image.sides_known, image.warnings) == (True, ())


@pytest.mark.parametrize(
    ("kind", "name", "axes", "sides_known"),
    [
        (nib.AnalyzeImage, "OAS1_0001_MR1_mpr-1_anon.hdr", "ASL", True),
        (nib.Nifti1Image, "x.nii", "LIA", False),
    ],
)
def test_a_head_is_turned_upright_where_its_header_does_not_say(heads, tmp_path, kind, name, axes, sides_known):
    without_orientation(heads["a"], axes, kind).to_filename(tmp_path / name)
    image = read_scan(*find_scans(tmp_path).scans)
    np.testing.assert_array_equal(image.volume, heads["a"].image.dataobj)
    assert image.sides_known == sides_known
    assert axes in "".join(image.notes if sides_known else image.warnings)


@pytest.mark.parametrize("axes", ["RAS", "ASR"])
def test_spms_mat_file_gives_an_analyze_image_its_orientation(heads, tmp_path, axes):
    turned = stored_as(heads["a"], axes)
    nib.Spm2AnalyzeImage(np.asarray(turned.dataobj), turned.affine).to_filename(tmp_path / "x.hdr")
    (scan,) = find_scans(tmp_path).scans
    image = read_scan(scan)
    np.testing.assert_array_equal(image.volume, heads["a"].image.dataobj)
    assert (image.sides_known, image.warnings, tmp_path / "x.mat" in scan.files()) == (True, (), True)

    (tmp_path / "x.mat").write_text("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")
    with pytest.raises(InputError, match=r"x\.mat holds no orientation"):
        read_scan(scan)


def test_analyze_has_no_left_or_right_until_the_user_gives_them(mri, heads, finished, tmp_path):
    without_orientation(heads["a"], "ASL").to_filename(path := tmp_path / "x.hdr")
    out, known = tmp_path / "out", features(finished, "a")
    assert mri(path, out).code == 0
    assert features(out, "x").filter(regex="_(left|right)_").isna().all()
    assert features(out, "x").hippocampus_ml == known.hippocampus_ml
    assert "--orientation ASL or ASR" in (out / "qc.html").read_text()
    assert [mri(path, out, "--orientation", "ASL", *more).code for more in ([], ["--overwrite"])] == [2, 0]
    assert features(out, "x").hippocampus_left_ml == known.hippocampus_left_ml
    mri(path, out, "group")
    assert "Pass --orientation" not in (out / "qc.html").read_text()
    assert features(out, "x").hippocampus_right_ml == known.hippocampus_right_ml


def test_each_t1_image_says_whether_it_is_stripped_as_bids_requires(finished):
    sidecars = [path.with_name(path.name.replace(".nii.gz", ".json")) for path in finished.glob("sub-a/*/*T1w.nii.gz")]
    assert [json.loads(path.read_text())["SkullStripped"] for path in sidecars] == [False, False]


def test_a_header_that_places_nothing_is_refused(tmp_path):
    header = with_forms(RAS, None).header
    header["srow_x"] = 0
    with pytest.raises(InputError, match=r"x\.nii: the header's qform or sform"):
        read_scan(saved(nib.Nifti1Image(np.ones((2, 3, 4), np.int16), None, header), tmp_path))


def test_too_many_voxels_are_refused_from_the_header_alone(mri, tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((600, 600, 600))
    (path := tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    assert "600x600x600 voxels, over the limit" in mri(path, tmp_path / "out").err


def test_dicom_gives_the_features_of_the_same_scan_as_nifti(heads, finished, segmented, tmp_path):
    write_series(tmp_path, heads["a"].image.get_fdata(), heads["a"].image.affine)
    row = measure_scan(tmp_path, participant="a", method=COARSE).iloc[0]
    assert row.date == "2020-01-31"
    assert row.filter(like="_ml").tolist() == pytest.approx(features(finished, "a").filter(like="_ml").tolist(), 0.01)


def test_spm_maps_stand_in_for_the_tissues(mri, heads, scans, tmp_path):
    head = heads["a"]
    for name, grid in (("a", head.image.affine), ("b", SHIFTED)):
        for label in (1, 2, 3):
            tissue = nib.Nifti1Image((head.tissues == label).astype(np.uint8), grid)
            tissue.as_reoriented(np.array([[0, -1], [1, 1], [2, 1]])).to_filename(tmp_path / f"c{label}{name}.nii")
    run = mri(scans, out := tmp_path / "out", "--spm-maps", tmp_path)
    np.testing.assert_array_equal(output(out, "a", "dseg").dataobj, head.tissues)
    assert features(out, "a").gm_ml == pytest.approx((head.tissues == 1).sum() * 4**3 / 1000, rel=1e-4)
    assert features(out, "a").fingerprint.endswith("-spm")
    assert re.search(r"c1b\.nii is not on its scan's grid.*\n.*c1c\.nii does not exist", run.err)

    shutil.copy(tmp_path / "c2a.nii", tmp_path / "c3a.nii")
    assert mri(scans, out, "--spm-maps", tmp_path).code == 2


def test_a_real_image_of_no_head_is_refused(mri, real_data, tmp_path):
    run = mri(real_data / "scans" / "not_a_head.nii.gz", tmp_path)
    assert (run.code, "not_a_head.nii.gz" in run.err, "report this" in run.err) == (3, True, False)
