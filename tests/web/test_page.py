"""The page in Chromium."""

import io
import re
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import forecog
from forecog.tasks import Observation
from tests.browsers import sheets
from tests.synthetic import QUICK, crowd, history, simulation
from tests.web.driving import (
    MARKUP,
    WOMAN,
    assert_says,
    assert_shows,
    card_ids,
    enter,
    field,
    hold,
    last_row,
    load,
    press,
)

STORED_MODEL = Path(__file__).parents[1] / "stored" / "v2" / "models" / "ensemble.forecog"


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
    page = visit(adni_url)
    enter(page, diagnosis="MCI")
    held = hold(page, "forecast")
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
        assert len(sheets(page.pdf(format=paper))) <= 3
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    expect(page.locator("#gist")).to_be_in_viewport()


def test_a_tables_faults_come_with_buttons_that_settle_them(visit, adni_url):
    page = visit(adni_url)
    load(page, "participant,date,mmse\na,03/04/2020,28\na,03/05/2021,26\nb,03/04/2020,99\n")
    page.get_by_text("The day comes first").click()
    expect(page.locator("#table-status")).to_contain_text("outside 0-30")
    page.get_by_text("Leave these values out").click()
    expect(field(page, "date")).to_have_value("2021-05-03")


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


def test_a_scan_gives_predicts_numbers_stays_with_its_visit_and_disturbs_no_typing(
    visit, serve, scan_model, scan_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    page, person = visit(serve(scan_model)), history("p", "MCI", age=75, mmse=27)
    assert any(measure.modality == "radiomics" for measure in scan_model.card.question.inputs)
    assert page.locator("#visit [name*=glcm]").count() == 0
    enter(page, diagnosis="MCI", age=75, mmse=27)
    held = hold(page, "scan")
    with page.expect_request("**/api/scan"):
        page.set_input_files("#scan-file", scan_file)
    press(page, "Add a visit")
    field(page, "mmse").press_sequentially("2")
    held[0].continue_()
    expect(page.get_by_role("tab")).to_have_text(["Visit 1year 0, scan", "Visit 2year 1"])
    page.keyboard.type("5")
    expect(field(page, "mmse")).to_have_value("25")
    expect(field(page, "hippocampus")).to_be_editable()
    expect(page.locator("#values tr", has_text="Hippocampus").first.locator("td")).to_have_text(
        [re.compile(r"\d"), "\u2013"]
    )

    press(page, "Remove this visit")
    expect(page.locator("#scan-status")).to_contain_text("head.nii.gz is measured")
    expect(field(page, "hippocampus")).to_be_disabled()
    with_scan, without = last_row(scan_model, person, 3, scan=scan_file), last_row(scan_model, person, 3)
    assert abs(with_scan["risk_dementia"] - without["risk_dementia"]) > 0.01
    assert_shows(page, with_scan)
    assert not list(tmp_path.iterdir())
    press(page, "Remove the scan")
    assert_shows(page, without)


@cache
def fitted(model):
    scores_alone = {"forecast.risk": False, "forecast.scores": "mmse"} if model == "ensemble" else {}
    return forecog.fit(simulation().cohort, model=model, settings=QUICK | scores_alone)


@pytest.mark.parametrize(
    ("model", "cards"),
    [
        ("ktmnet", ["scores", "drivers", "chances"]),
        ("span-aed", ["risk", "drivers", "chances"]),
        ("logistic", ["drivers", "chances"]),
        ("cox", ["risk", "drivers"]),
        ("ensemble", ["scores", "drivers"]),
    ],
)
def test_each_kind_of_model_shows_what_it_forecasts(visit, serve, model, cards):
    page = visit(serve(fitted(model)))
    press(page, "Example")
    enter(page, age=88)
    assert card_ids(page) == [*cards, "gaps", "values"]
    assert not re.search(r"NaN|undefined|null|Infinity", page.locator("main").inner_html())


def test_ktmnet_asks_only_for_what_it_uses_and_shows_nothing_that_is_known_to_be_false(visit, serve):
    page = visit(serve(fitted("ktmnet")))
    asked = {control.get_attribute("name") for control in page.locator("#visit .field > [name]").all()}
    assert asked == {"years", "diagnosis", *fitted("ktmnet").card.question.input_names}
    enter(page, diagnosis="MCI", age=74)
    expect(page.locator("#chances li span")).to_have_text(["Cognitively normal", "MCI non-converter", "MCI converter"])
    assert sum(int(text.strip("<%")) for text in page.locator("#chances b").all_inner_texts()) == pytest.approx(
        100, abs=1
    )

    enter(page, diagnosis="dementia")
    expect(page.locator("#cautions")).to_contain_text("No forecast of MMSE is shown")
    assert card_ids(page) == ["gaps", "values"]
    load(page, "participant,diagnosis,age,mmse\nann,MCI,74,18\n")
    expect(page.locator("#cautions")).to_contain_text("does not use the known score, 18")
    assert card_ids(page) == ["chances", "gaps", "values"]


def test_span_aed_prompts_for_an_input_and_gives_a_stage_of_mci_only_with_mci(visit, serve):
    page = visit(serve(fitted("span-aed")))
    enter(page, diagnosis="MCI")
    expect(page.locator("#cards")).to_contain_text("This model needs at least one of its inputs: Age")
    expect(page.locator("#message")).to_be_empty()
    for diagnosis, staged in (("MCI", 1), ("CN", 0), ("dementia", 0)):
        enter(page, diagnosis=diagnosis, age=74)
        expect(page.locator("#chances")).to_have_count(staged)


def test_a_cohorts_own_measures_show_their_range_and_its_own_endpoint_its_name(visit, serve):
    table = crowd(80).assign(
        diploma=lambda visits: (visits["site"] == "S0").astype(int), words=lambda visits: visits.index % 41
    )
    model = forecog.fit(table, model="cox", settings={"endpoint": "mmse < 24", "exclude": ["mmse"]})
    page = visit(serve(model))
    assert_says(page, "diploma", "0 or 1")
    assert_says(page, "words", "Usually 0 to 40")
    for name, value, message in [
        ("diploma", 0.5, "Enter 0 or 1."),
        ("words", 99, "99 is far from anything that the model has seen"),
        ("words", 7.5, "usually a whole number"),
    ]:
        enter(page, **{name: value})
        assert_says(page, name, message)
        assert "--" not in page.inner_text("#message")
        field(page, name).fill("")
    enter(page, memory=45, mmse=26)
    assert_shows(page, last_row(model, history("p", None, memory=45, mmse=26), 3), "risk_endpoint")
    expect(page.locator("#risk")).to_contain_text("would reach mmse < 24 within 3 years")
    enter(page, mmse=20)
    expect(page.locator("#cautions")).to_contain_text("This person has already reached the endpoint")
    expect(page.locator("#risk")).to_have_count(0)


def test_an_outdated_model_says_so_and_a_blank_figure_is_not_drawn(visit, serve, adni_model):
    training = replace(adni_model.card.training, onset=Observation.AT_VISIT, score_follow_up={"mmse": 3.5})
    page = visit(serve(replace(adni_model, card=replace(adni_model.card, training=training))))
    enter(page, diagnosis="MCI", mmse=26)
    expect(page.locator("#cautions")).to_contain_text("fitted to diagnosis dates")
    expect(page.locator("#cautions")).to_contain_text("MMSE is not forecast further ahead")
    expect(page.locator("[data-score=mmse]")).to_have_count(0)
    page.get_by_label("3 years", exact=True).check()
    expect(page.locator("[data-score=mmse]")).to_be_visible()
    assert not re.search(r"NaN|undefined|null|Infinity", page.locator("main").inner_html())


def test_each_risk_has_its_interval_in_words_in_the_chart_and_in_print(visit, adni_url, adni_model):
    page = visit(adni_url)
    enter(page, **WOMAN)
    row = last_row(adni_model, history("p", "MCI", age=74, sex="F", mmse=26))
    assert_shows(page, row)
    low, high = (round(100 * row[f"risk_death_{end}"]) for end in ("low", "high"))
    expect(page.locator(".key .competing")).to_contain_text(f"death first ({low} to {high})")
    for kind in ("event", "competing"):
        band, line = (page.locator(f"#risk {shape}.{kind}").bounding_box() for shape in ("polygon", "polyline"))
        assert band["y"] < line["y"] + 2  # The line's box includes its stroke.
    first_sheet = sheets(page.pdf())[0]
    assert page.inner_text("#interval").strip() in first_sheet
    assert "It does not cover a wrong model" in first_sheet


def test_a_model_stored_without_intervals_shows_none(visit, serve):
    page = visit(serve(forecog.load_model(STORED_MODEL)))
    press(page, "Example")
    expect(page.locator("#risk")).to_contain_text("does not say how sure its risk is")
    assert page.locator("#interval, #risk polygon").count() == 0


@pytest.mark.parametrize(
    ("risk", "headline", "key"),
    [
        (0.998, "More than 99", ["More than 99 develop dementia", "Fewer than 1 death first", "Fewer than 1 neither"]),
        (0.002, "Fewer than 1", ["Fewer than 1 develop dementia", "Fewer than 1 death first", "More than 99 neither"]),
    ],
)
def test_the_key_is_no_more_certain_than_the_headline(visit, adni_url, risk, headline, key):
    def with_risk(call):
        answer = call.fetch().json()
        for row in answer["forecast"]:
            row |= {"risk_dementia": risk, "risk_death": 0.001, "risk_dementia_low": None, "risk_death_low": None}
        call.fulfill(json=answer)

    page = visit(adni_url)
    page.route("**/api/forecast", with_risk)
    enter(page, mmse=26)
    expect(page.locator("#of-hundred")).to_have_text(headline)
    expect(page.locator(".key li")).to_have_text(key)


@pytest.mark.parametrize("mmse", [26, 99])
def test_what_is_said_of_a_wide_table_leaves_the_form_in_view(visit, adni_url, mmse):
    page, extra = visit(adni_url), {f"an unused column with a long name {n}": [n + 0.5, n] for n in range(60)}
    wrong = dict.fromkeys(["mmse", "moca", "faq", "adas11", "adas13", "cdr_sb"], mmse) if mmse > 30 else {"mmse": mmse}
    load(page, pd.DataFrame({"participant": ["a", "b"], **wrong, **extra}).to_csv(index=False))
    expect(page.locator("#table-status .account")).to_be_attached()
    expect(field(page, "age")).to_be_in_viewport()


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
    expect(field(page, "years")).to_be_focused()
    tab_to("[role=tab]", "Shift+Tab")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("tab", name="Visit 1")).to_be_focused()
    expect(page.locator("[name=mmse]")).to_have_value("26")
    tab_to("[name=horizon]")
    page.keyboard.press("ArrowLeft")
    assert_shows(page, last_row(adni_model, history("p", "MCI", age=80, mmse=26), horizon=3))
