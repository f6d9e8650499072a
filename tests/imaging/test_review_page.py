"""Reviewing scans in a browser: what is recorded is what the reviewer decided, and nothing decided is lost."""

import shutil

import pandas as pd
import pytest

from forecog.cohort import read_cohort, read_review


class Reviewer:
    """Somebody with a browser of their own, who starts at the group page."""

    def __init__(self, browser, out):
        self.out, self.page = out, browser.new_context().new_page()
        self.page.goto((out / "qc.html").as_uri())
        self.scans = self.page.locator("#scans > li > div > a").all_inner_texts()

    def open_group(self):
        if self.page.locator("#scan").count():
            self.page.get_by_role("link", name="all scans").click()
            self.arrive("reviewed")
        else:
            self.page.reload()

    def open_scan(self, place):
        self.open_group()
        self.page.get_by_role("link", name=self.scans[place], exact=True).click()
        self.arrive(f"{place + 1} of 3")

    def press(self, key, then):
        self.page.keyboard.press(key)
        self.arrive(then)

    def arrive(self, place):
        self.page.locator("#place, #progress", has_text=place).wait_for()
        self.page.wait_for_load_state()

    def save(self):
        """Save the review into the folder, under the name that the browser offers, and give what now counts."""
        self.open_group()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="Save review.csv").click()
        path = self.out / download.value.suggested_filename
        download.value.save_as(path.with_stem(f"{path.stem} (1)") if path.exists() else path)
        return {scan: decision[:2] for scan, decision in read_review(self.out).decisions.items()}


@pytest.fixture
def reviewer(chromium, out):
    reviewer = Reviewer(chromium, out)
    yield reviewer
    reviewer.page.context.close()


def test_a_review_is_finished_by_key_and_imaging_honours_it(reviewer, mri, scans, out):
    page, (first, second, third) = reviewer.page, reviewer.scans
    page.get_by_role("button", name="Review the next scan").focus()
    reviewer.press("Enter", then="1 of 3")
    reviewer.press("ArrowRight", then="2 of 3")
    reviewer.press("ArrowLeft", then="1 of 3")
    reviewer.press("k", then="2 of 3")
    page.keyboard.type('x=kinked, "xo"')
    reviewer.press("Enter", then="3 of 3")
    reviewer.press("k", then="3 of 3 reviewed")
    reviewer.save()

    visits = pd.DataFrame({"participant": list("abc"), "years": 0, "diagnosis": "CN", "mmse": 29})
    joined = read_cohort(visits, imaging=out / "features.csv").visits.dropna(subset="hippocampus")
    assert {f"sub-{name}" for name in joined.participant} == {first, third}
    assert "1 scan excluded in review-" in mri(scans, out, "group").err
    assert pd.read_csv(out / "features.csv", index_col="scan").qc[second] == "excluded"
    page.reload()
    assert 'Left out in review: \'=kinked, "xo"' in page.inner_text("#scans")
    assert page.locator("#unsaved").is_hidden()


def test_a_reason_typed_on_an_enlarged_picture_is_no_string_of_shortcuts(reviewer):
    reviewer.open_scan(0)
    reviewer.page.get_by_alt_text("Hippocampi: Right body, coronal").locator("..").click()
    assert reviewer.page.locator("dialog .slice").bounding_box()["width"] > 600
    reviewer.page.keyboard.type("xkink in skull")
    assert reviewer.save() == {reviewer.scans[0]: (True, "kink in skull")}


def test_a_reason_typed_before_x_is_kept_and_decides_nothing_by_itself(reviewer):
    reviewer.open_scan(0)
    reviewer.page.keyboard.type("skull looks cut\n")
    assert "not left out yet" in reviewer.page.inner_text("#undecided")
    assert reviewer.page.inner_text("[data-decision]") == ""
    reviewer.page.keyboard.press("x")
    assert reviewer.save() == {reviewer.scans[0]: (True, "skull looks cut")}


def test_keeping_a_scan_drops_the_reason_for_leaving_it_out(reviewer):
    reviewer.open_scan(0)
    reviewer.page.keyboard.type("xmotion")
    reviewer.page.keyboard.press("Escape")
    reviewer.press("k", then="2 of 3")
    assert reviewer.save() == {reviewer.scans[0]: (False, "")}


def test_a_saved_decision_can_be_undone_and_saved_again(reviewer, mri, scans, out):
    scan = reviewer.scans[0]
    (out / "review.csv").write_text(f"scan,decision\n{scan},keep\n")
    mri(scans, out, "group")
    reviewer.open_scan(0)
    reviewer.page.keyboard.press("x")
    assert reviewer.save() == {scan: (True, "")}
    reviewer.open_scan(0)
    reviewer.press("k", then="2 of 3")
    assert reviewer.save() == {scan: (False, "")}


def test_a_second_browser_adds_to_what_the_first_has_saved(reviewer, chromium, out):
    other = Reviewer(chromium, out)
    for place, somebody in enumerate((reviewer, other)):
        somebody.open_scan(place)
        somebody.page.keyboard.press("x")
        decisions = somebody.save()
    assert decisions == dict.fromkeys(reviewer.scans[:2], (True, ""))
    assert not (out / "review.csv").exists()  # Under one name, the second file would replace the first.


def test_an_excluded_scan_says_so_on_both_pages(reviewer, chromium, mri, scans, out):
    reviewer.open_scan(0)
    reviewer.page.keyboard.press("x")
    assert reviewer.page.inner_text("#verdict") == "excluded"
    reviewer.save()
    assert "1 excluded" in reviewer.page.inner_text("main")

    mri(scans, out, "group")
    other = Reviewer(chromium, out)
    other.open_scan(0)
    assert other.page.inner_text("#verdict") == "excluded"


def test_a_review_in_firefox_outlasts_the_pages_and_is_saved(firefox, out):
    def arrive(selector, text):
        place = f"document.querySelector('{selector}')?.textContent"
        firefox.wait_for_function(f"document.readyState === 'complete' && {place} === '{text}'")

    firefox.goto((out / "qc.html").as_uri())
    first, second, _ = firefox.evaluate("group.scans.map(scan => scan.name)")
    firefox.click("#resume")
    arrive("#place", "1 of 3")
    firefox.type("k")
    arrive("#place", "2 of 3")
    firefox.click(".slice")
    firefox.type("xkink")
    arrive("[data-decision]", "Left out in review: kink")

    firefox.goto((out / "qc.html").as_uri())  # Not by a link, which would carry the decisions.
    arrive("#progress", "2 of 3 reviewed")
    arrive("#scans [data-decision].exclude", "Left out in review: kink")
    shutil.copy(firefox.download("#save", "review*.csv"), out)
    decisions = {scan: decision[:2] for scan, decision in read_review(out).decisions.items()}
    assert decisions == {first: (False, ""), second: (True, "kink")}
    assert firefox.errors == []
