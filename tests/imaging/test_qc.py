"""The verdict on a scan, and the two pages in a real browser."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from forecog.imaging import artefacts, features, measure_scan, templates
from forecog.imaging.derivatives import Failure, OutputFolder
from forecog.imaging.qc import write_group_page
from forecog.imaging.quality import CHECKS, qc_warnings
from forecog.imaging.simulation import simulate_head
from tests.imaging.conftest import COARSE

SOUND = {
    "affine_fit": 0.8,
    "template_overlap": 0.8,
    "contrast": 0.2,
    "contrast_to_noise": 3,
    "signal_to_noise": 20,
    "ringing": 0.3,
    "ghosting": 0.4,
    "enhancement": 0,
    "bias_range": 1.3,
    "smallest_jacobian": 0.3,
    "coverage": 1,
    "missing": 0,
    "cut_surface_cm2": 0,
    "resolution_mm": 1.2,
    "template_distance": 20,
    "icv_ml": 1450,
    "grey_to_white": 1.3,
    "hippocampal_asymmetry": 0.1,
}
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def page(chromium):
    return chromium.new_page()


def test_a_doubt_says_what_was_found_and_expected():
    assert qc_warnings(SOUND) == []
    assert qc_warnings(SOUND | {"coverage": 0.9}) == [
        "Share of the brain in view is 0.9, where at least 0.98 is expected: part of the brain is cut off."
    ]
    assert len(qc_warnings(SOUND | {"icv_ml": 3000, "bias_range": float("nan")})) == 2


def test_a_cut_off_brain_is_doubtful(mri, heads, finished, tmp_path):
    top = heads["a"].tissues.any(axis=(0, 1)).nonzero()[0].max()
    heads["a"].image.slicer[:, :, : top - 7].to_filename(tmp_path / "a.nii")
    mri(tmp_path / "a.nii", tmp_path / "out")
    cut, whole = (
        " ".join(OutputFolder(out).records()["sub-a"].result.warnings) for out in (tmp_path / "out", finished)
    )
    assert ("cut off" in cut, "cut off" in whole) == (True, False)


def test_a_sound_real_scan_with_very_large_ventricles_is_not_doubtful(real_data):
    row = measure_scan(real_data / "scans" / "t1" / "IXI175.nii.gz", participant="x", method=COARSE).iloc[0]
    assert (row.qc, row.synthetic, row.ventricles_ml > 90) == ("ok", False, True)


def test_the_pages_link_up_and_show_their_pictures(page, finished):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    all_drawn = "[...document.images].every(image => image.naturalWidth > 0)"
    page.goto((finished / "qc.html").as_uri())
    page.wait_for_function(f"() => {all_drawn}")
    assert "Synthetic data" in page.inner_text("body")
    page.get_by_role("link", name="sub-b", exact=True).click()
    page.wait_for_function(f"() => document.images.length == 40 && {all_drawn}")
    assert "Synthetic data" in page.inner_text("body")
    assert "Resolution as acquired (mm) is 4" in page.inner_text("#findings")
    page.get_by_label("Show outlines").uncheck()
    assert page.locator(".outlines").first.evaluate("image => getComputedStyle(image).opacity") == "0"
    page.get_by_role("link", name="all scans").click()
    page.wait_for_url((finished / "qc.html").as_uri())
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_doubtful_scans_come_first_then_unusual_ones_and_text_stays_text(page, finished, tmp_path):
    first = OutputFolder(finished).records()["sub-a"].result
    results = [
        replace(
            first, scan=replace(first.scan, participant=f"{n:02}"), warnings=[], figures=SOUND | {"icv_ml": 1400 + n}
        )
        for n in range(12)
    ]
    results[5].figures["icv_ml"] = 2000
    results[9].warnings.append(HOSTILE)
    write_group_page(
        folder := OutputFolder(tmp_path), results, [Failure("sub-x", HOSTILE, HOSTILE, HOSTILE)], [HOSTILE], {}
    )
    page.goto(folder.page.as_uri())
    rows = page.locator("#scans > li").all_inner_texts()
    assert rows[0].startswith("sub-09 doubtful")
    assert rows[1].startswith("sub-05 ok")
    assert ["unusually high" in row for row in rows] == [False, True] + [False] * 10
    assert page.inner_text("body").count(HOSTILE) == 3


def test_the_worst_comes_first_even_among_two_sound_scans(finished, tmp_path):
    first = OutputFolder(finished).records()["sub-a"].result
    results = [
        replace(
            first, scan=replace(first.scan, participant=name), warnings=[], figures=SOUND | {"signal_to_noise": snr}
        )
        for name, snr in (("clear", 30), ("noisy", 11))
    ]
    write_group_page(OutputFolder(tmp_path), results, [], [], {})
    worst, other = json.loads((tmp_path / "qc.js").read_text().partition("=")[2].rstrip(";\n"))["scans"]
    assert (worst["name"], other["notes"]) == ("sub-noisy", [])
    assert worst["notes"] == ["Signal to noise is nearest its limit: 11, with at least 10 expected."]


def test_the_pages_fit_a_phone(page, finished):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in (finished / "qc.html", finished / "sub-a/anat/sub-a_qc.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.set_viewport_size({"width": 1280, "height": 720})


def test_motion_and_gadolinium_are_noticed_and_noise_is_not():
    head = simulate_head(seed=1)
    clean, tissues = head.image.get_fdata(dtype=np.float32), head.tissues
    white = float(np.median(clean[tissues == 2]))

    def failed(volume):
        segmentation = SimpleNamespace(corrected=volume, affine=head.image.affine, tissues=tissues, lesions=tissues > 3)
        return {name for name, value in artefacts.motion(segmentation, white).items() if not CHECKS[name].passes(value)}

    noise = np.random.default_rng(0).normal(0, 0.05 * white, (2, *clean.shape)).astype(np.float32)
    ripple = 1 + 0.05 * np.sin(np.arange(clean.shape[1], dtype=np.float32) * 2)[:, None]
    assert failed(clean) == failed(np.hypot(clean + noise[0], noise[1])) == set()
    assert failed(clean + 0.2 * np.roll(clean, clean.shape[1] // 4, axis=1)) == {"ghosting"}
    assert failed(clean * ripple) == {"ringing"}

    plain = templates.t1()[::2, ::2, ::2] * np.float32(features.WHITE / 223)
    cavity = templates.intracranial()[::2, ::2, ::2]
    dura = cavity & ~ndimage.binary_erosion(cavity)
    for image, passes in ((plain, True), (np.where(dura, 1.6 * features.WHITE, plain), False)):
        normalised = features.Normalised(image, cavity, templates.PRIOR_AFFINE, 1)
        assert CHECKS["enhancement"].passes(artefacts.enhancement(normalised)) == passes


@pytest.fixture(scope="module")
def fine_head():
    return simulate_head(voxel_mm=1, seed=1)


def as_segmented(head, volume=None, tissues=None, *, stripped=False):
    """What the checks read of a segmentation, from a synthetic head's truth."""
    volume = head.image.get_fdata(dtype=np.float32) if volume is None else volume
    return SimpleNamespace(
        corrected=volume,
        affine=head.image.affine,
        tissues=head.tissues if tissues is None else tissues,
        regions=head.regions[tuple(map(slice, volume.shape))],
        quality=SimpleNamespace(stripped=stripped),
    )


@pytest.mark.parametrize(("thickness", "kernel", "degrees"), [(3, 0, 0), (3, 1, 0), (3, 3, 0), (5, 1, 0), (3, 1, 17)])
def test_thick_slices_are_noticed_after_resampling(fine_head, thickness, kernel, degrees):
    middle = tuple(slice(size // 2 - 45, size // 2 + 45) for size in fine_head.tissues.shape)
    cube, tissues = fine_head.image.get_fdata(dtype=np.float32)[middle], fine_head.tissues[middle]
    assert artefacts.resolution(as_segmented(fine_head, cube, tissues)) == 1

    slices = cube.reshape(90, 90, -1, thickness).mean(axis=3)
    resampled = make_interp_spline(np.arange(0, 90, thickness), slices, k=kernel, axis=2)(np.arange(90))
    resampled = ndimage.rotate(resampled, degrees, (1, 2), reshape=False, order=1, mode="reflect")
    assert artefacts.resolution(as_segmented(fine_head, resampled, tissues)) == thickness


def test_a_cut_is_noticed_at_the_edge_of_the_image_and_behind_padding(fine_head):
    volume, tissues = fine_head.image.get_fdata(dtype=np.float32), fine_head.tissues
    top = np.isin(tissues, (1, 2)).any(axis=(0, 1)).nonzero()[0].max()
    below = np.arange(tissues.shape[2]) < top - 8
    deep = np.arange(tissues.shape[2]) < top - 20
    cases = {
        "whole": as_segmented(fine_head),
        "stripped": as_segmented(fine_head, volume * (tissues > 0), stripped=True),
        "cut": as_segmented(fine_head, volume[..., below], tissues[..., below]),
        "cut and padded": as_segmented(fine_head, volume * below, tissues * below),
        "cut and stripped": as_segmented(fine_head, volume * (tissues * deep > 0), tissues * deep, stripped=True),
    }
    passed = {name for name, case in cases.items() if CHECKS["cut_surface_cm2"].passes(artefacts.cut_surface(case))}
    assert passed == {"whole", "stripped"}


def test_a_head_that_was_scaled_to_a_template_is_doubtful(mri, heads, finished, tmp_path):
    sidecar = next(finished.glob("sub-a/anat/*_xfm.json"))
    to_mni = np.array(json.loads(sidecar.read_text())["AffineFromScanToMNI"])
    nib.Nifti1Image(heads["a"].image.dataobj, to_mni @ heads["a"].image.affine).to_filename(tmp_path / "a.nii")
    mri(tmp_path / "a.nii", tmp_path / "out")
    scaled, own = (OutputFolder(out).records()["sub-a"].result.warnings for out in (tmp_path / "out", finished))
    assert ["scaled to a template" in " ".join(warnings) for warnings in (scaled, own)] == [True, False]


def test_a_scan_that_says_it_is_enhanced_is_doubtful(mri, scans, tmp_path):
    shutil.copy(scans / "a.nii.gz", path := tmp_path / "sub-a_ce-gad_T1w.nii.gz")
    mri(path, tmp_path / "out")
    assert "gadolinium was given" in OutputFolder(tmp_path / "out").records()["sub-a_ce-gad"].result.warnings[0]
