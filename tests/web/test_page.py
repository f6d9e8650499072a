"""The page in Chromium."""

import io
import re
import tempfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import forecog
from tests.synthetic import QUICK, crowd, history, simulation

MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 40_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def visit(chromium):
    """Open a server's page. It must raise no error, and ask nothing of anywhere else."""
    page, faults = chromium.new_page(viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))

    def at(url):
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url)
        return settled(page)

    yield at
    page.close()
    assert not faults


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    return page


def enter(page, **values):
    for name, value in values.items():
        control = page.locator(f"#visit [name={name}]")
        if control.evaluate("element => element.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(str(value))
    settled(page)


def load(page, text):
    page.set_input_files("#table-file", {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": text.encode()})


def assert_shows(page, row):
    """The page shows this row of `predict`."""
    people = int(np.floor(100 * row["risk_dementia"] + 0.5))
    expect(settled(page).locator("#of-hundred")).to_have_text(str(people))
    assert page.locator(".people .event").count() == people
    assert page.locator(".people path").count() == 100
    for score in page.locator("[data-score]").all():
        name, figures = score.get_attribute("data-score"), score.locator("figcaption span").inner_text()
        expected = [row[name + end] for end in ("", "_low", "_high")]
        assert list(map(float, re.findall(r"[\d.]+", figures))) == pytest.approx(expected, abs=0.051)


def last_row(model, table, horizon=5, **options):
    return model.predict(table, horizons=[horizon], **options).iloc[0]


def test_the_form_gives_predicts_numbers_as_visits_are_added_changed_and_removed(visit, adni_url, adni_model):
    page, first = visit(adni_url), {"age": 75, "sex": "F", "mmse": 27, "adas13": 15}
    expect(page.get_by_text("Enter what you know")).to_be_visible()
    expect(page.locator("#synthetic")).to_be_visible()
    enter(page, diagnosis="MCI", **first)
    assert_shows(page, last_row(adni_model, history("p", "MCI", **first)))

    page.get_by_text("Add a visit").click()
    enter(page, years="1,5", mmse=24, adas13=24)
    both = history("p", "MCI", None, years=[0, 1.5], age=[75, None], sex="F", mmse=[27, 24], adas13=[15, 24])
    assert_shows(page, last_row(adni_model, both))
    assert page.locator("[data-score=mmse] circle.past").count() == 2
    expect(page.locator("#drivers")).to_contain_text("15 → 24")
    expect(page.locator("#gaps")).to_contain_text("Missing:")

    page.get_by_text("Remove this visit").click()
    page.get_by_label("3 years", exact=True).check()
    assert_shows(page, last_row(adni_model, history("p", "MCI", **first), horizon=3))


def test_a_bad_value_is_explained_beside_its_field_and_takes_the_forecast_away(visit, adni_url):
    page = visit(adni_url)
    page.get_by_text("Example", exact=True).click()
    enter(page, mmse=45, age="old")
    expect(page.locator("[name=mmse]")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("[name=mmse]")).to_have_accessible_description(re.compile("Enter a number from 0 to 30"))
    expect(page.locator("#message")).to_contain_text("Age: Enter a number from 16 to 120 years.")
    expect(page.locator("#risk")).to_have_count(0)
    enter(page, mmse=25, age=30)
    expect(page.locator("[name=age]")).to_have_accessible_description(re.compile("Unusual"))
    expect(page.locator("#gaps")).to_contain_text("Unusual: Age")
    enter(page, diagnosis="dementia")
    expect(page.locator("#cautions")).to_contain_text("already has dementia")
    expect(page.locator("#risk")).to_have_count(0)


def test_a_late_answer_does_not_replace_a_newer_one(visit, adni_url, adni_model):
    page, held = visit(adni_url), []
    enter(page, diagnosis="MCI")
    page.route("**/api/forecast", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/forecast"):
        page.fill("[name=adas13]", "40")
    enter(page, adas13=12)
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(200)
    assert_shows(page, last_row(adni_model, history("p", "MCI", adas13=12)))


def test_a_person_picked_from_a_table_gets_the_command_lines_numbers(
    visit, adni_url, adni_model, adni_table, cli, tmp_path
):
    adni_model.save(tmp_path / "model.forecog")
    printed = cli("predict", tmp_path / "model.forecog", adni_table, "--horizons", 5).out
    row = pd.read_csv(io.StringIO(printed)).query("0.02 < risk_dementia < 0.98").iloc[-1]
    page = visit(adni_url)
    page.set_input_files("#table-file", adni_table)
    expect(page.locator("#table-status")).to_contain_text("30 participants")
    page.fill("#participant", str(row["participant"]))
    page.press("#participant", "Enter")
    expect(page.locator("h1")).to_have_text(f"Prognosis for {row['participant']}")
    assert_shows(page, row)

    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    expect(page.locator("#gist")).to_be_in_viewport()


def test_a_tables_faults_come_with_buttons_that_settle_them(visit, adni_url):
    page = visit(adni_url)
    load(page, "participant,date,mmse\na,03/04/2020,28\na,03/05/2021,26\nb,03/04/2020,99\n")
    page.get_by_text("The day comes first").click()
    expect(page.locator("#table-status")).to_contain_text("outside 0-30")
    page.get_by_text("Leave these values out").click()
    expect(page.locator("[name=years]")).to_have_value("1.081")


def test_markup_in_an_id_a_column_name_or_a_category_stays_text(visit, serve):
    table = crowd(80).rename(columns={"memory": MARKUP})
    table["colour"] = np.where(table[MARKUP] > 50, "<b>red</b>", "<script>blue")
    page = visit(serve(forecog.fit(table, model="cox")))
    load(page, table.head(2).assign(participant=MARKUP, diagnosis="MCI").to_csv(index=False))
    expect(page.locator("h1")).to_have_text(f"Prognosis for {MARKUP}")
    expect(page.locator("#drivers")).to_contain_text(MARKUP)
    expect(page.get_by_label(MARKUP, exact=True)).to_be_visible()
    expect(page.locator("[name=colour]")).to_contain_text("<b>red</b>")
    load(page, f"{MARKUP},other\n1,2\n")
    expect(page.locator("#table-status .problem")).to_contain_text(MARKUP)
    assert page.locator("body img, body script, option b").count() == 0


def test_a_scan_gives_predicts_numbers_and_leaves_no_file(visit, serve, scan_model, scan_file, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    page, person = visit(serve(scan_model)), history("p", "MCI", age=75, mmse=27)
    assert any(measure.modality == "radiomics" for measure in scan_model.card.question.inputs)
    assert page.locator("#visit [name*=glcm]").count() == 0
    enter(page, diagnosis="MCI", age=75, mmse=27)
    page.set_input_files("#scan-file", scan_file)
    expect(page.locator("#scan-status")).to_contain_text("head.nii.gz is measured")
    expect(page.locator("[name=hippocampus]")).to_be_disabled()
    with_scan, without = last_row(scan_model, person, 3, scan=scan_file), last_row(scan_model, person, 3)
    assert abs(with_scan["risk_dementia"] - without["risk_dementia"]) > 0.01
    assert_shows(page, with_scan)
    assert not list(tmp_path.iterdir())
    page.get_by_text("Remove the scan").click()
    assert_shows(page, without)


@pytest.mark.parametrize(
    ("options", "cards"),
    [
        ({"model": "ktmnet"}, ["scores", "drivers", "chances"]),
        ({"model": "span-aed"}, ["risk", "drivers", "chances"]),
        ({"model": "logistic"}, ["drivers", "chances"]),
        ({"model": "cox"}, ["risk", "drivers"]),
        ({"settings": QUICK | {"forecast.risk": False, "forecast.scores": "mmse"}}, ["scores", "drivers"]),
    ],
)
def test_each_kind_of_model_shows_what_it_forecasts(visit, serve, options, cards):
    page = visit(serve(forecog.fit(simulation().cohort, **{"settings": QUICK} | options)))
    page.get_by_text("Example", exact=True).click()
    enter(page, age=88)
    assert [card.get_attribute("id") for card in page.locator("#cards .card").all()] == [*cards, "gaps", "values"]
    assert not re.search(r"NaN|undefined|null|Infinity", page.locator("main").inner_html())


def test_the_keyboard_alone_makes_a_forecast(visit, adni_url, adni_model):
    page = visit(adni_url)

    def tab_to(selector, key="Tab"):
        for _ in range(80):
            page.keyboard.press(key)
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"{key} never reaches {selector}")

    for name, keys in (("diagnosis", "M"), ("age", "80"), ("mmse", "26")):
        tab_to(f"[name={name}]")
        page.keyboard.type(keys)
    tab_to("#add-visit", "Shift+Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("tab", name="Visit 1")).to_be_focused()
    expect(page.locator("[name=mmse]")).to_have_value("26")
    tab_to("[name=horizon]")
    page.keyboard.press("ArrowLeft")
    assert_shows(page, last_row(adni_model, history("p", "MCI", None, age=[80, None], mmse=[26, None]), horizon=3))
