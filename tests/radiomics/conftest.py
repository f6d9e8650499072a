import nibabel as nib
import numpy as np
import pytest


@pytest.fixture
def image():
    return np.random.default_rng(0).normal(100, 20, (12, 10, 8)).astype(np.float32)


@pytest.fixture
def mask():
    labels = np.zeros((12, 10, 8), np.uint8)
    labels[2:6, 2:8, 1:5] = 1
    labels[7:11, 3:6, 2:7] = 7
    return labels


@pytest.fixture
def affine():
    return nib.affines.from_matvec(np.diag([0.9, 1.2, 2.5]), [-40, 13.7, 5])


@pytest.fixture
def files(tmp_path, image, mask, affine):
    paths = tmp_path / "image.nii.gz", tmp_path / "mask.nii.gz"
    for voxels, path in zip((image, mask), paths, strict=True):
        nib.save(nib.Nifti1Image(voxels, affine), path)
    return paths
