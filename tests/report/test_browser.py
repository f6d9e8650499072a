import shutil

import pytest

from tests.report.reading import MARKUP

_PHONE, _A4_TEXT, _LAPTOP = 360, 680, 1280


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from a folder that holds nothing else. Returns the page, its requests and its complaints."""
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_report(report):
        (tmp_path / "report.html").write_bytes(report.files["report.html"])
        page.goto((tmp_path / "report.html").as_uri())
        return page, requests, complaints

    yield open_report
    page.close()


def test_it_loads_nothing_and_markup_stays_text(visit, report_of):
    page, requests, complaints = visit(report_of("marked up"))
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert complaints == []
    assert page.evaluate("document.images.length > 10 && [...document.images].every(image => image.naturalWidth)")
    assert page.locator("script, i, table b").count() == 0
    for text in (MARKUP, "</td><b>bold</b>", "<i>one</i>"):
        assert text in page.inner_text("body")


def test_the_page_would_refuse_a_script(visit, report_of):
    page, _, _ = visit(report_of("external"))
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("kind", ["forecast", "trajectory", "paper"])
def test_it_fits_a_phone_a_laptop_and_a_printed_page(visit, report_of, kind):
    page, _, _ = visit(report_of(kind))
    for media, width in (("screen", _PHONE), ("screen", _LAPTOP), ("print", _A4_TEXT)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
