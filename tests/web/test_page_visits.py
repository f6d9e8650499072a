"""Entering visits in Chromium: what is said of them, and that none is lost or outlived by its figures."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import forecog
from forecog.web import create_app
from tests.browsers import sheets
from tests.synthetic import crowd, history
from tests.web.conftest import serving
from tests.web.driving import WOMAN, assert_says, assert_shows, enter, field, hold, last_row, load, press, settled


@pytest.fixture
def page(visit, adni_url):
    """With the woman's one visit typed in."""
    page = visit(adni_url)
    enter(page, **WOMAN)
    return page


def woman(*earlier_scores, years=None):
    """Her table, with the MMSE of any earlier visits."""
    gaps = [None] * len(earlier_scores)
    return history("p", *gaps, "MCI", years=years, age=[*gaps, 74], sex="F", mmse=[*earlier_scores, 26])


def test_a_visit_with_nothing_in_it_changes_nothing(page):
    before = page.inner_text("#cards")
    for button in ("Add a visit", "Add an earlier one"):
        press(page, button)
        expect(page.get_by_text("This visit counts once it has a value")).to_be_visible()
        enter(page, sex="F")
        assert page.inner_text("#cards") == before

    page.get_by_role("tab", name="Visit 3").click()
    enter(page, age=75)
    assert_says(page, "years", "Not used, as this visit has no new test or diagnosis")
    expect(page.locator("#values h2")).to_have_text("Made from 1 visit")


def test_visits_take_years_or_dates_and_keep_in_order_of_time(page, adni_model):
    tabs = page.get_by_role("tab")
    press(page, "Add an earlier one")
    enter(page, mmse=28)
    press(page, "Add a visit")
    enter(page, mmse=29)
    field(page, "years").fill("")
    page.keyboard.type("-2.5")
    expect(tabs).to_have_text(["Visit 1year \u22122.5", "Visit 2year \u22121", "Visit 3year 0"])
    expect(field(page, "years")).to_be_focused()
    assert_shows(page, last_row(adni_model, woman(29, 28, years=[0, 1.5, 2.5])))

    press(page, "Use dates")
    assert_says(page, "date", "This visit has no time")
    for tab, date in enumerate(["2021-06-01", "2020-01-15", "2024-03-31"]):
        tabs.nth(tab).click()
        enter(page, date=date)
    expect(tabs).to_have_text(["Visit 115 Jan 2020", "Visit 21 Jun 2021", "Visit 331 Mar 2024"])
    dated = woman(28, 29).drop(columns="years").assign(date=["2020-01-15", "2021-06-01", "2024-03-31"])
    assert_shows(page, last_row(adni_model, dated))


def test_each_slip_gets_a_message_at_its_field_in_the_pages_own_words(page):
    press(page, "Add a visit")
    enter(page, mmse=25)
    slips = [
        ("years", 0, 1, "Two visits have this time"),
        ("years", "", 1, "This visit has no time"),
        ("years", "-", 1, "Enter the years as a number"),
        ("years", 24, 1, "These times look like months"),
        ("years", 50, 1, "The person would be 124 then"),
        ("years", -60, 1, "The person would be 14 then"),
        ("age", 71, "", "Younger than the 74 of an earlier visit"),
        ("apoe4", 1.5, "", "Enter 0, 1 or 2"),
        ("cdr_sb", 0.7, "", "in steps of 0.5."),
    ]
    for name, wrong, right, message in slips:
        field(page, name).evaluate("control => control.closest('details')?.setAttribute('open', '')")
        enter(page, **{name: wrong})
        assert_says(page, name, message)
        expect(page.locator("#message")).to_contain_text(message)
        expect(page.locator("#risk")).to_have_count(0)
        field(page, name).fill(str(right))

    field(page, "faq").evaluate("control => control.closest('details')?.setAttribute('open', '')")
    enter(page, faq="NA")
    assert_says(page, "faq", "This is not a number, and is taken as not measured.")
    press(page, "Add an earlier one")
    enter(page, mmse=2)
    assert_says(page, "mmse", "Far worse than the 26 that follows it")
    expect(page.locator("#cautions")).to_contain_text("Visit 1, MMSE: Far worse")


def test_what_was_typed_comes_back_with_undo_and_leaving_asks_first(page):
    press(page, "Add an earlier one")
    enter(page, mmse=28)
    before = page.inner_text("#cards")
    for button in ("Remove this visit", "Example", "Clear"):
        press(page, button)
        assert page.inner_text("#cards") != before
        press(page, "Undo")
        assert page.inner_text("#cards") == before
    load(page, "participant,mmse\nann,20\n")
    press(page, "Undo")

    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    for leaving in ("location.reload()", "history.back()"):
        with page.expect_event("dialog"):
            page.evaluate(f"setTimeout(() => {leaving})")
    assert page.inner_text("#cards") == before
    assert page.evaluate("[localStorage.length, sessionStorage.length, document.cookie, history.state]") == [
        0,
        0,
        "",
        None,
    ]

    press(page, "Clear")
    with page.expect_event("dialog"):
        page.evaluate("setTimeout(() => location.reload())")
    assert asked == ["beforeunload"] * 3
    press(page, "Undo")
    assert page.inner_text("#cards") == before


def test_leaving_does_not_ask_when_nothing_was_typed(visit, adni_url):
    page = visit(adni_url)
    page.on("dialog", lambda dialog: pytest.fail(dialog.type))
    press(page, "Example")
    press(page, "Clear")
    page.reload()


def test_undo_goes_back_through_everyone_and_loses_nobody(page):
    for age in (75, 76, 77):
        press(page, "Clear")
        enter(page, age=age)
    for age in (76, 75, 74, 77):
        expect(page.locator("#undo")).to_contain_text(f"someone aged {age}")
        press(page, "Undo")
        expect(field(page, "age")).to_have_value(str(age))


def test_the_age_outlasts_the_visit_that_it_was_typed_at(page, adni_model):
    press(page, "Add a visit")
    enter(page, years=2.5, diagnosis="MCI", mmse=26)
    page.get_by_role("tab", name="Visit 1").click()
    press(page, "Remove this visit")
    expect(field(page, "age")).to_have_value("76.5")
    assert_shows(page, last_row(adni_model, woman().assign(age=76.5)))
    press(page, "Undo")
    page.get_by_role("tab", name="Visit 2").click()
    expect(field(page, "age")).to_have_value("")


@pytest.mark.parametrize(
    ("dates", "years"),
    [
        ({3: "2024-03-31"}, [1, 2, 3]),
        ({1: "2020-01-01", 2: "2024-01-01"}, [1, 5, 6]),
        ({3: "2024-01-01", 2: "2020-01-01", 1: "2016-01-01"}, [1, 5, 9]),
    ],
)
def test_going_back_to_years_keeps_the_visits_as_far_apart_as_they_were(page, adni_model, dates, years):
    enter(page, years=1, diagnosis="CN", mmse=30)
    for mmse in (29, 28):
        press(page, "Add a visit")
        enter(page, mmse=mmse)
    press(page, "Use dates")
    for number, date in dates.items():
        page.get_by_role("tab", name=f"Visit {number}").click()
        enter(page, date=date)
    press(page, "Use years")
    expect(page.locator("#tabs small")).to_have_text([f"year {each}" for each in years])
    table = history("p", "CN", None, None, years=years, age=[74, None, None], sex="F", mmse=[30, 29, 28])
    assert_shows(page, last_row(adni_model, table))


def test_figures_go_while_the_server_is_silent_and_a_retry_brings_new_ones(page, adni_model):
    page.clock.install()
    hold(page, "forecast")
    with page.expect_request("**/api/forecast"):
        field(page, "mmse").fill("20")
    expect(page.locator("#risk")).to_be_hidden()
    expect(page.locator("#gist")).to_have_text("Waiting for the forecast…")
    assert "of 100" not in sheets(page.pdf())[0]

    page.clock.fast_forward(10_000)
    expect(page.locator("#message")).to_contain_text("forecog does not answer")
    press(page, "Try again")
    assert_shows(page, last_row(adni_model, woman().assign(mmse=20)))


def test_another_model_on_the_same_port_is_noticed_and_keeps_what_it_can_use(visit, adni_model):
    other = forecog.fit(crowd(80), model="cox")
    with serving(create_app(adni_model)) as url:
        page, port = visit(url), urlsplit(url).port
        enter(page, **WOMAN, adas13=15)
    with serving(create_app(adni_model), port):
        enter(page, mmse=27)
        expect(page.locator("#risk")).to_be_visible()
    with serving(create_app(other), port):
        enter(page, mmse=26)
        expect(page.locator("#message")).to_contain_text("another model")
        expect(page.locator("#risk")).to_have_count(0)
        press(page, "Use the new model")
        expect(page.locator("#notice")).to_contain_text("taken out: ADAS-Cog 13.")
        expect(page.locator("#facts")).to_contain_text("cox")
        assert_shows(page, last_row(other, woman(), other.card.horizons[-1]))


def test_an_id_picks_its_person_however_it_is_written(visit, adni_url, adni_model):
    page = visit(adni_url)
    load(page, "participant,diagnosis,mmse,shoe\nP002,MCI,29,40\nP005,MCI,22,41\n0413,MCI,25,42\n")
    expect(page.locator("#table-status")).to_contain_text("Columns that the model does not use: shoe")
    for typed, found, mmse in (("p005", "P005", 22), ("002_S_0413", "0413", 25)):
        page.fill("#participant", typed)
        expect(page.locator("h1")).to_have_text(f"Prognosis for {found}")
        assert_shows(page, last_row(adni_model, history("p", "MCI", mmse=mmse)))
    page.fill("#participant", "P009")
    expect(page.locator("#table-status")).to_contain_text('no visit of "P009"')
    expect(settled(page).locator("#risk")).to_have_count(0)
    expect(page.locator("h1")).to_have_text("Prognosis")


def test_print_gives_every_visit_that_was_used_dated_and_in_readable_type(visit, adni_url):
    page, scores = visit(adni_url), [30, 29, 28, 27, 26, 25, 24, 23, 22]
    rows = "".join(f"ann,{2010 + year}-03-15,MCI,{score}\n" for year, score in enumerate(scores))
    load(page, f"participant,date,diagnosis,mmse\n{rows}")
    expect(page.locator("#values h2")).to_have_text("Made from 9 visits")
    for paper in ("A4", "Letter"):
        printed = sheets(page.pdf(format=paper))
        text = " ".join(printed)
        assert len(printed) == 2
        assert f"Made on {page.evaluate('new Date().getDate()')} " in printed[0]
        assert all("Prognosis for ann" in sheet and "Synthetic." in sheet for sheet in printed)
        assert all(f"15 Mar {year}" in text for year in range(2010, 2019))
        assert "MMSE 30 29 28 27 26 25 24" in text
        assert "MMSE 23 22" in text
    page.emulate_media(media="print")
    pixels = page.locator("#values td").last.evaluate("cell => parseFloat(getComputedStyle(cell).fontSize)")
    assert pixels * 72 / 96 >= 9
