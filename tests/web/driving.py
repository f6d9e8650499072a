"""Using the page in Chromium, and reading what it shows."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browsers import PATIENCE_S

MARKUP = "<img src=x onerror=alert(1)>"
WOMAN = {"diagnosis": "MCI", "age": 74, "sex": "F", "mmse": 26}
expect.set_options(timeout=1000 * PATIENCE_S)


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    return page


def field(page, name):
    return page.locator(f"#visit [name={name}]")


def enter(page, **values):
    for name, value in values.items():
        control = field(page, name)
        if control.evaluate("element => element.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(str(value))
    settled(page)


def press(page, label):
    page.get_by_role("button", name=label).click()
    settled(page)


def load(page, text):
    page.set_input_files("#table-file", {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": text.encode()})


def hold(page, route):
    """Keep the next call of a route from the server. It is put in the list that this returns."""
    held = []
    page.route(f"**/api/{route}", lambda call: held.append(call), times=1)
    return held


def card_ids(page):
    return [card.get_attribute("id") for card in page.locator("#cards .card").all()]


def assert_says(page, name, message):
    """The message stands at this field."""
    expect(field(page, name)).to_have_accessible_description(re.compile(re.escape(message)))


def assert_shows(page, row, risk="risk_dementia"):
    """The page shows this row of `predict`."""
    people = int(np.floor(100 * row[risk] + 0.5))
    expect(settled(page).locator("#of-hundred")).to_have_text(str(people))
    assert page.locator(".people .event").count() == people
    assert page.locator(".people path").count() == 100
    ends = [100 * row[risk + end] for end in ("_low", "_high")]
    shown = re.findall(r"\d+", "".join(page.locator("#interval").all_inner_texts()).removeprefix("90%"))
    if np.isnan(ends).any():
        assert not shown
    else:
        assert [int(shown[0]), int(shown[-1])] == pytest.approx(np.clip(ends, 1, 99), abs=0.501)
    for score in page.locator("[data-score]").all():
        name, figures = score.get_attribute("data-score"), score.locator("figcaption span").inner_text()
        expected = [row[name + end] for end in ("", "_low", "_high")]
        assert list(map(float, re.findall(r"[\d.]+", figures))) == pytest.approx(expected, abs=0.051)


def last_row(model, table, horizon=5, **options):
    return model.prognosis(table, **options).table([horizon]).iloc[0]
