"""Synthetic heads, whose truth is known."""

import numpy as np
import pytest
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.altered_scans import with_lesions, with_noise
from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.segmentation import segment
from forecog.imaging.simulation import simulate_head


def segment_head(head):
    return segment(head.image.get_fdata(dtype=np.float32), head.image.affine)


@pytest.fixture(scope="module")
def course():
    """One synthetic person at three stages."""
    heads = [simulate_head(atrophy=atrophy, seed=11) for atrophy in (0, 0.5, 1)]
    return [(head, segment_head(head)) for head in heads]


def test_tissues_and_regions_overlap_the_truth(course, dice):
    head, found = course[1]
    assert dice(found.tissues > 0, head.tissues > 0) > 0.96
    for label, least in ((1, 0.85), (2, 0.88), (3, 0.75)):
        assert dice(found.tissues == label, head.tissues == label) > least
    for group in ("ventricles", "hippocampus", "fusiform", "middle_temporal", "frontal"):
        for side in ("left", "right"):
            labels = templates.labels_of(group, side=side)
            assert dice(np.isin(found.regions, labels), np.isin(head.regions, labels)) > 0.72, (group, side)


@pytest.mark.parametrize("name", ["ventricles", "hippocampus"])
def test_known_atrophy_is_recovered_at_its_true_size(course, name):
    true, found = ([each.volumes[name] for each in side] for side in zip(*course, strict=True))
    assert 0.8 < np.polyfit(true, found, 1)[0] < 1.2


def test_atrophy_barely_moves_the_intracranial_volume(course):
    icv = [found.volumes["icv"] for _, found in course]
    assert max(icv) / min(icv) < 1.03


def test_large_ventricles_are_whole(course):
    head, found = course[-1]
    core = ndimage.binary_erosion(np.isin(head.regions, templates.GROUPS["ventricles"]))
    assert np.isin(found.regions[core], templates.GROUPS["ventricles"]).mean() > 0.99


def test_dura_is_not_taken_for_cortex(course):
    head, without = course[-1]
    volume = head.image.get_fdata(dtype=np.float32).copy()
    from_brain = ndimage.distance_transform_edt(~np.isin(head.tissues, (1, 2)), sampling=2)
    dura = (from_brain > 3.5) & (from_brain < 5.5) & (np.indices(volume.shape)[2] > volume.shape[2] / 2)
    volume[dura] = np.median(volume[head.tissues == 1])
    found = segment(volume, head.image.affine)
    assert (found.tissues[dura] == 1).mean() < 0.01
    assert found.volumes["gm"] < without.volumes["gm"] + 0.05 * dura.sum() * 0.008


def assert_same_tissues(found, plain):
    for name in ("gm", "wm", "frontal", "parietal", "temporal", "occipital"):
        assert found.volumes[name] == pytest.approx(plain.volumes[name], rel=0.025), name


def test_lesions_are_measured_and_counted_as_white_matter(course):
    head, plain = course[1]
    found = segment(with_lesions(head.image.get_fdata(), plain, ml=40), plain.affine)
    assert plain.volumes["wm_lesions"] < 2
    assert found.volumes["wm_lesions"] == pytest.approx(40, rel=0.25)
    assert (found.tissues[found.lesions] == 2).mean() > 0.99
    assert_same_tissues(found, plain)


def test_noise_barely_moves_the_tissues(course):
    head, plain = course[1]
    assert_same_tissues(segment(with_noise(head.image.get_fdata(), plain, share=0.03), plain.affine), plain)


def test_every_region_has_a_volume_and_the_cortex_a_thickness(course):
    head, found = course[0]
    for name, labels in templates.PARCELS.items():
        assert found.volumes[name] == pytest.approx(found.volumes[f"{name}_left"] + found.volumes[f"{name}_right"])
        assert (name in found.thickness) == (labels[0] in templates.CEREBRAL_CORTEX)
    for name in ("thalamus", "putamen", "brainstem", "cerebellum_gray_matter", "fourth_ventricle"):
        true = np.isin(head.regions, templates.PARCELS[name]).sum() * 0.008
        assert found.volumes[name] == pytest.approx(true, rel=0.25), name
    assert course[-1][1].thickness["cortex"] < 0.95 * found.thickness["cortex"]


def test_the_parts_of_a_result_agree(plain):
    volumes, ml = plain.volumes, abs(np.linalg.det(plain.affine)) / 1000
    assert plain.probabilities.min() >= 0
    assert plain.probabilities.sum(axis=0).max() < 1.0001
    assert volumes["icv"] == pytest.approx((plain.tissues > 0).sum() * ml, rel=0.01)
    assert volumes["whole_brain"] == pytest.approx(plain.probabilities[:2].sum() * ml, rel=1e-4)
    assert not plain.regions[plain.tissues == 0].any()
    for group, labels in templates.GROUPS.items():
        assert volumes[group] == pytest.approx(volumes[f"{group}_left"] + volumes[f"{group}_right"])
        within = 0.3 if group == "inferior_horn" else 0.15  # The horn is thinner than a voxel.
        assert volumes[group] == pytest.approx(np.isin(plain.regions, labels).sum() * ml, rel=within), group


def test_left_is_the_worlds_left(plain):
    def x_of(side):
        voxels = np.argwhere(np.isin(plain.regions, templates.labels_of("hippocampus", side=side)))
        return (plain.affine @ [*voxels.mean(axis=0), 1])[0]

    assert x_of("right") - x_of("left") > 35


def test_a_strong_bias_field_is_removed(head, volume, plain):
    field = np.exp(np.linspace(-0.5, 0.5, volume.shape[1], dtype=np.float32))[:, None]
    found, white = segment(volume * field, head.image.affine), head.tissues == 2
    assert np.std(np.log(found.corrected[white] / plain.corrected[white])) < 0.015
    assert found.quality.bias_range > 1.3 * plain.quality.bias_range
    assert found.volumes["whole_brain"] == pytest.approx(plain.volumes["whole_brain"], rel=0.02)


def test_the_scan_lands_on_the_template(plain, dice):
    normalised, inside = plain.to_mni(plain.corrected), templates.intracranial()
    assert normalised.shape == templates.SHAPE
    assert np.corrcoef(normalised[inside], templates.t1()[inside])[0, 1] > 0.85
    thalamus = templates.labels_named("thalamus")
    assert dice(np.isin(plain.to_mni(plain.regions), thalamus), np.isin(templates.cerebra(), thalamus)) > 0.85
    assert plain.quality.smallest_jacobian > 0


def test_the_saved_deformation_lets_another_program_normalise_the_scan(plain):
    to_voxels = np.linalg.inv(plain.affine)
    voxels = np.tensordot(to_voxels[:3, :3], plain.transform.deformation, axes=1) + to_voxels[:3, 3, None, None, None]
    inside = templates.intracranial()[::2, ::2, ::2]
    theirs = ndimage.map_coordinates(plain.probabilities[1], voxels[:, inside], order=1, mode="nearest")
    np.testing.assert_allclose(plain.to_mni(plain.probabilities, step=2)[1][inside], theirs, atol=1e-3)


def test_results_do_not_depend_on_the_number_of_threads(head, plain):
    with threadpool_limits(1):
        again = segment_head(head)
        deformation = again.transform.deformation
    assert again.volumes == plain.volumes
    np.testing.assert_array_equal(deformation, plain.transform.deformation)


def test_given_tissue_maps_stand_in(head, volume):
    maps = np.stack([head.tissues == label for label in (1, 2, 3)]).astype(np.float32)
    found = segment(volume, head.image.affine, tissues=maps)
    np.testing.assert_array_equal(found.tissues, head.tissues)
    assert found.volumes["ventricles"] == pytest.approx(head.volumes["ventricles"], rel=0.15)
    with pytest.raises(InputError, match="own grid"):
        segment(volume, head.image.affine, tissues=maps[:, 1:])
    with pytest.raises(InputError, match="were not all found"):
        segment(volume, head.image.affine, tissues=0 * maps)
