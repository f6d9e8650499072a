"""Reading images, and putting a mask on the image's grid."""

import gzip

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec

from forecog.errors import InputError
from forecog.radiomics import extract_features, load_image


@pytest.fixture
def same_features(image, mask):
    expected = extract_features(image, mask, spacing=(0.9, 1.2, 2.5))
    return lambda *sources: pd.testing.assert_frame_equal(extract_features(*sources), expected, rtol=1e-6)


def test_files_images_and_arrays_agree(files, image, mask, same_features):
    same_features(*files)
    same_features(*map(str, files))
    same_features(*map(nib.load, files))
    same_features(files[0], mask)
    same_features(image, files[1])


@pytest.mark.parametrize(
    ("kind", "name"),
    [(nib.Nifti1Image, "a.nii"), (nib.Nifti2Image, "a.nii.gz"), (nib.Nifti1Pair, "a.img"), (nib.MGHImage, "a.mgz")],
)
def test_other_formats_agree(tmp_path, files, image, affine, same_features, kind, name):
    nib.save(kind(image, affine), tmp_path / name)
    same_features(tmp_path / name, files[1])


def test_a_trailing_axis_of_one_is_dropped_and_the_header_kept(tmp_path, image, affine):
    saved = nib.Nifti1Image(image[..., None], affine)
    saved.set_qform(np.eye(4), code=1)
    nib.save(saved, tmp_path / "a.nii.gz")
    loaded = load_image(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(loaded.dataobj, image)
    np.testing.assert_allclose([loaded.affine, loaded.get_qform()], [affine, np.eye(4)], rtol=1e-6)


def test_stored_scale_factors_are_applied(tmp_path, image, affine):
    nib.save(nib.Nifti1Image(image, affine, dtype=np.int16), tmp_path / "a.nii")
    np.testing.assert_allclose(load_image(tmp_path / "a.nii").get_fdata(), image, atol=0.01)


def test_microns_become_millimetres(files, image, affine, same_features):
    in_microns = nib.Nifti1Image(image, np.diag([1000, 1000, 1000, 1]) @ affine)
    in_microns.header.set_xyzt_units("micron", "sec")
    same_features(in_microns, files[1])


@pytest.mark.parametrize("orientation", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_a_mask_stored_flipped_swapped_or_cropped_is_aligned(files, same_features, orientation):
    mask = nib.load(files[1])
    same_features(files[0], mask.as_reoriented(np.array(orientation)))
    same_features(files[0], mask.slicer[2:11, 1:, 1:7].as_reoriented(np.array(orientation)))


def test_a_mask_with_a_wider_field_or_off_by_rounding_is_aligned(files, mask, affine, same_features):
    same_features(files[0], nib.Nifti1Image(np.pad(mask, 3), affine @ from_matvec(np.eye(3), [-3, -3, -3])))
    same_features(files[0], nib.Nifti1Image(mask, affine @ from_matvec(np.eye(3) + 1e-4, [0.004, -0.003, 0])))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (from_matvec(np.eye(3), [0.5, 0, 0]), "not on the grid of .*image.nii.gz: its voxels lie up to 0.50 voxels"),
        (np.diag([2, 2, 2, 1]), "not on the grid"),
        (from_matvec(nib.eulerangles.euler2mat(0.02)), "not on the grid"),
        (from_matvec(np.eye(3), [2, 0, 0]), "15 labelled voxels outside"),
        (from_matvec(np.eye(3), [-14, 0, 0]), "156 labelled voxels outside"),
        (from_matvec(np.eye(3), [0, 13, 0]), "156 labelled voxels outside"),
    ],
)
def test_a_true_mismatch_is_refused(files, mask, affine, change, message):
    with pytest.raises(InputError, match=message):
        extract_features(files[0], nib.Nifti1Image(mask, affine @ change))


def test_arrays_that_disagree_are_refused(files, image, mask):
    with pytest.raises(InputError, match=r"the mask has the shape \(11, 10, 8\) and the image has \(12, 10, 8\)"):
        extract_features(image, mask[1:])
    with pytest.raises(InputError, match="contradicts the image's affine"):
        extract_features(*files, spacing=(1, 1, 1))


def test_an_affine_without_volume_is_refused(tmp_path, files, image):
    header = nib.Nifti1Header()
    header.set_sform(np.diag([1, 1, 0, 1]), code=1)
    nib.save(nib.Nifti1Image(image, None, header), tmp_path / "flat.nii")
    with pytest.raises(InputError, match=r"flat\.nii has an affine that gives its voxels no size"):
        extract_features(tmp_path / "flat.nii", files[1])


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("cut.nii.gz", lambda packed: packed[:-900], "is truncated or damaged"),
        ("cut.nii", lambda packed: gzip.decompress(packed)[:-1], "is truncated or damaged"),
        ("bit.nii.gz", lambda packed: packed[:-99] + bytes([packed[-99] ^ 1]) + packed[-98:], "truncated or damaged"),
        ("stub.nii.gz", lambda packed: packed[:40], "is not a NIfTI image"),
        ("empty.nii", lambda packed: b"", "is not a NIfTI image"),
        ("text.nii", lambda packed: b"participant,age\n" * 99, "is not a NIfTI image"),
        ("table.csv", lambda packed: b"participant,age\n", "is not a NIfTI image"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, files, name, spoil, message):
    (tmp_path / name).write_bytes(spoil(files[0].read_bytes()))
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        load_image(tmp_path / name)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.nii does not exist"):
        load_image(tmp_path / "absent.nii")
    with pytest.raises(InputError, match="is a folder"):
        load_image(tmp_path)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((2000, 2000, 2000), np.int16, "2000x2000x2000 voxels, over the limit of 268,435,456"),
        ((4, 4, 4, 2), np.int16, "4x4x4x2, which is not one 3-D volume"),
        ((4, 4, 4), np.complex64, "holds complex64 values"),
    ],
)
def test_the_header_alone_is_enough_to_refuse(tmp_path, shape, dtype, message):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(dtype)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match=message):
        load_image(tmp_path / "a.nii")
