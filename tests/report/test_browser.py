import re

import pytest

from tests.browsers import sheets
from tests.report.reading import MARKUP

_PHONE, _TABLET, _A4_TEXT, _LAPTOP = 360, 620, 680, 1280
_CLIPPED_CELLS = """[...document.querySelectorAll("tbody th, tbody td")].filter(cell => {
    const box = cell.getBoundingClientRect(), frame = cell.closest(".frame").getBoundingClientRect();
    return box.width && (box.right > frame.right + 1 || box.left < frame.left - 1 || cell.scrollWidth > box.width + 1);
}).map(cell => cell.closest("figure").id + ": " + cell.textContent).join()"""


@pytest.fixture
def visit(chromium, tmp_path):
    """Open a report from a folder that holds nothing else. Returns the page, its requests and its complaints."""
    page, requests, complaints = chromium.new_page(), [], []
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


def test_the_three_answers_are_on_a_laptops_first_screen(visit, report_of):
    page, _, _ = visit(report_of("forecast"))
    page.set_viewport_size({"width": _LAPTOP, "height": 720})
    third = page.locator(".note").nth(2)
    assert third.inner_text().startswith("Can it be used?")
    assert third.evaluate("note => note.getBoundingClientRect().bottom") <= 720


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, report_of, tmp_path):
    """A forecast report, open in either browser."""
    browser = request.getfixturevalue(request.param)
    tab = browser.new_page() if request.param == "chromium" else browser
    (tmp_path / "report.html").write_bytes(report_of("forecast").files["report.html"])
    tab.goto((tmp_path / "report.html").as_uri())
    return tab


def test_on_a_phone_no_table_is_clipped_and_the_contents_are_at_hand(tab):
    for width in (_LAPTOP, _TABLET, _PHONE):
        tab.set_viewport_size({"width": width, "height": 600})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(_CLIPPED_CELLS) == ""
    heading = "getComputedStyle(document.querySelector('#table-characteristics td'), '::before').content"
    assert tab.evaluate(heading) not in ("none", "normal")
    tab.click(".to-contents")
    tab.wait_for_function("Math.abs(document.querySelector('nav').getBoundingClientRect().top) < 50")


def test_every_table_is_printed_whole_and_the_answers_come_first(tab, report_of):
    report = report_of("forecast")
    printed = ["".join(sheet.split()) for sheet in sheets(tab.pdf())]
    assert "Canitbeused?" in printed[0]
    assert all(len(sheet) > 150 for sheet in printed)
    headings = {"".join(text.split()) for text in re.findall(r"([^>]+)</h[23]>", report.page)} - {"Contents"}
    assert not [sheet[-40:] for sheet in printed[1:] if sheet.endswith(tuple(headings))]
    for table in re.findall(r'<figure id="table-([^"]+)"', report.page):
        last_cell = report.rows(table)[-1][-1].split()
        assert "".join(last_cell[:1]) in "".join(printed), table
