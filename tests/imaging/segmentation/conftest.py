import numpy as np
import pytest

from forecog.imaging.segmentation import segment
from forecog.imaging.simulation import simulate_head


@pytest.fixture(scope="session")
def head():
    return simulate_head(atrophy=0.4, voxel_mm=2.5, seed=5)


@pytest.fixture
def volume(head):
    return head.image.get_fdata(dtype=np.float32).copy()


@pytest.fixture(scope="session")
def plain(head):
    return segment(head.image.get_fdata(dtype=np.float32), head.image.affine)


@pytest.fixture(scope="session")
def dice():
    return lambda a, b: 2 * (a & b).sum() / (a.sum() + b.sum())
