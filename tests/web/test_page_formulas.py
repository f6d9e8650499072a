"""The page in Chromium, when its model is a formula."""

import re

import pytest
from playwright.sync_api import expect

import forecog
from tests.formula.papers import LOGISTIC, POINTS, SURVIVAL
from tests.synthetic import history
from tests.web.driving import assert_says, assert_shows, enter, last_row, press


@pytest.fixture
def opened(visit, serve, tmp_path):
    def page_and_model(text):
        (tmp_path / "formula.toml").write_text(text, encoding="utf-8")
        model = forecog.load_model(tmp_path / "formula.toml")
        return visit(serve(model)), model

    return page_and_model


@pytest.mark.parametrize(("text", "horizons"), [(LOGISTIC, ["5 years"]), (POINTS, ["3 years", "5 years"])])
def test_it_asks_for_what_it_needs_and_offers_only_its_own_horizons(opened, text, horizons):
    page, model = opened(text)
    expect(page.locator("#horizons label")).to_have_text(horizons)
    assert_says(page, "mmse", "Needed")
    enter(page, age=74)
    expect(page.locator("#cards")).to_contain_text(re.compile(r"This formula still needs: (Sex, )?MMSE\."))
    expect(page.locator("#message")).to_be_empty()

    values = {"age": 74, "mmse": 26} | ({"sex": "F"} if text is LOGISTIC else {})
    enter(page, **values)
    assert_shows(page, last_row(model, history("p", None, **values)))
    assert ("does not allow for death" in page.inner_text("#risk")) == (text is LOGISTIC)
    assert page.locator("#risk polyline").count() == 0
    assert page.locator("#risk circle").count() == (len(horizons) if len(horizons) > 1 else 0)
    assert not re.search(r"NaN|undefined|null|Infinity", page.locator("main").inner_html())


def test_a_value_that_it_cannot_take_is_refused_at_its_field(opened):
    page, _ = opened(SURVIVAL.replace("mmse = {}", "mmse = { low = 20 }"))
    press(page, "Example")
    expect(page.locator("#risk")).to_contain_text("does not allow for death")
    assert_says(page, "age", "Usually 62 to 90")
    enter(page, plasma_ptau217=0)
    assert_says(page, "plasma_ptau217", "has no value")
    enter(page, plasma_ptau217=0.4, mmse=15)
    assert_says(page, "mmse", "only as 20 to 30")
    expect(page.locator("#risk")).to_have_count(0)
