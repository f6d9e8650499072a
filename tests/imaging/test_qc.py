"""The verdict on a scan, and the two pages in a real browser."""

from dataclasses import replace

import pytest

from forecog.imaging import measure_scan
from forecog.imaging.derivatives import Failure, OutputFolder
from forecog.imaging.qc import write_group_page
from forecog.imaging.quality import qc_warnings
from tests.imaging.conftest import COARSE

SOUND = {
    "affine_fit": 0.8,
    "template_overlap": 0.8,
    "contrast": 0.2,
    "contrast_to_noise": 3,
    "signal_to_noise": 20,
    "bias_range": 1.3,
    "smallest_jacobian": 0.3,
    "coverage": 1,
    "missing": 0,
    "voxel_mm": 1.2,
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
    page.wait_for_function(f"() => document.images.length == 6 && {all_drawn}")
    assert "Synthetic data" in page.inner_text("body")
    assert "Longest side of a voxel (mm) is 4" in page.inner_text("ul")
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
        folder := OutputFolder(tmp_path), results, [Failure("sub-x", HOSTILE, HOSTILE, HOSTILE)], [HOSTILE]
    )
    page.goto(folder.page.as_uri())
    rows = page.locator("#scans tbody th").all_inner_texts()
    assert rows[0].startswith("sub-09 doubtful")
    assert rows[1].startswith("sub-05 ok")
    assert ["unusually high" in row for row in rows] == [False, True] + [False] * 10
    assert page.inner_text("body").count(HOSTILE) == 3
