"""Each fast algorithm against the slow, plain definition."""

from collections import Counter
from itertools import pairwise, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist

from forecog.radiomics import extract_features
from forecog.radiomics.mesh import CORNERS, cube_table
from forecog.radiomics.roi import Binning

generators = st.integers(0, 2**32).map(np.random.default_rng)


def random_mask(rng, side=9):
    field = ndimage.gaussian_filter(rng.normal(size=rng.integers(1, side, 3)), rng.choice([0, 1]))
    return field >= np.quantile(field, rng.uniform(0.1, 0.95))


def shape_of(mask, axes):
    image = nib.Nifti1Image(mask.astype(np.uint8), nib.affines.from_matvec(axes))
    return extract_features(image, image, classes="shape").iloc[0].rename(lambda name: name.split("_")[-1])


def sheared_axes(rng):
    return np.diag(rng.uniform(1, 4, 3)) + rng.uniform(-0.2, 0.2, (3, 3))


def whole_mesh(mask):
    padded, table = np.pad(mask, 1), cube_table()
    triangles = []
    for origin in np.ndindex(*np.add(mask.shape, 1)):
        case = padded[tuple((CORNERS + origin).T)] @ (1 << np.arange(8))
        triangles.extend(table.triangles[table.case_of_triangle == case] + origin)
    return np.array(triangles)


def assert_closed(triangles):
    edges = Counter(edge for a, b, c in triangles.round(6).tolist() for edge in pairwise(map(tuple, (a, b, c, a))))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())


def test_the_mesh_of_every_case_of_cube_is_closed():
    for case in range(1, 256):
        assert_closed(whole_mesh((case >> np.arange(8) & 1).reshape(2, 2, 2)))


@given(generators)
def test_volume_and_area_are_those_of_a_closed_mesh(rng):
    mask, axes = random_mask(rng, side=7), sheared_axes(rng)
    assert_closed(triangles := whole_mesh(mask))
    a, b, c = np.moveaxis(triangles @ axes.T, 1, 0)
    shape = shape_of(mask, axes)
    assert shape["MeshVolume"] == pytest.approx(np.vecdot(a, np.cross(b, c)).sum() / 6)
    assert shape["SurfaceArea"] == pytest.approx(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def test_one_voxel_is_an_octahedron():
    shape = shape_of(np.ones((1, 1, 1)), 2 * np.eye(3))
    assert shape[["MeshVolume", "SurfaceArea", "Maximum3DDiameter"]].tolist() == pytest.approx([4 / 3, 4 * 3**0.5, 2])


@pytest.mark.parametrize("seed", range(60))
def test_diameters_are_the_longest_of_all_pairs_of_vertices(seed):
    rng = np.random.default_rng(seed)
    mask, axes = random_mask(rng, side=14), sheared_axes(rng)
    crossings = [np.argwhere(np.diff(np.pad(mask, 1), axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    vertices = np.concatenate(crossings)
    shape = shape_of(mask, axes)
    assert shape["Maximum3DDiameter"] == pytest.approx(pdist(vertices @ axes.T).max())
    for axis, name in enumerate(["Row", "Column", "Slice"]):
        planes = (vertices[vertices[:, axis] == plane] for plane in np.unique(vertices[:, axis]))
        longest = max(pdist(plane @ axes.T).max(initial=0) for plane in planes)
        assert shape[f"Maximum2DDiameter{name}"] == pytest.approx(longest)


@given(generators, st.sampled_from([2, 3, 5]))
def test_zones_are_the_connected_components(rng, levels):
    image = rng.integers(levels, size=(14, 13, 12))
    mask = rng.random(image.shape) < rng.uniform(0.1, 1)
    components = (ndimage.label(mask & (image == level), np.ones((3, 3, 3)))[0] for level in range(levels))
    sizes = np.concatenate([np.bincount(labelled.ravel())[1:] for labelled in components])
    row = extract_features(image, mask, classes="glszm", bin_width=1).iloc[0]
    assert row["original_glszm_ZonePercentage"] == pytest.approx(sizes.size / mask.sum())
    assert row["original_glszm_LargeAreaEmphasis"] == pytest.approx(np.mean(sizes**2))


@pytest.mark.parametrize(("levels", "blur", "seed"), list(product([2, 3, 8, 32, 150], [0, 0.5, 2], range(3))))
def test_mcc_is_the_second_singular_value(levels, blur, seed):
    rng = np.random.default_rng(seed)
    line = ndimage.gaussian_filter(rng.normal(size=[30, 400, 20_000][seed]), blur)
    line = np.rint((line - line.min()) / np.ptp(line) * (levels - 1))
    used, ranks = np.unique(line, return_inverse=True)
    joint = np.zeros((used.size, used.size))
    np.add.at(joint, (ranks[:-1], ranks[1:]), 1)
    joint += joint.T
    expected = np.linalg.svdvals(joint / np.sqrt(np.outer(joint.sum(0), joint.sum(0))))[1]
    table = extract_features(line[None], np.ones((1, line.size)), classes="glcm", bin_width=1)
    assert table["original_glcm_MCC"].item() == pytest.approx(expected, abs=1e-9)


@given(generators, st.integers(2, 4096), st.sampled_from([0.1, 0.3, 1 / 3, 1, 7, 25]))
def test_values_on_and_beside_bin_edges_fall_where_numpy_puts_them(rng, count, width):
    low = round(rng.uniform(-100, 100), 1)
    high = low + round(rng.uniform(30, 300), 1)
    by_count, by_width = np.linspace(low, high, count + 1), np.arange(low - low % width, high + 2 * width, width)
    for binning, edges in (Binning.choose(count, None), by_count), (Binning.choose(None, width), by_width):
        values = np.clip([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)], low, high).ravel()
        np.testing.assert_array_equal(binning.levels(values, low, high), np.digitize(values, edges[:-1]))
