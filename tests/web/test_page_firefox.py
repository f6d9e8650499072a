"""The page in Firefox: one person's course through all that browsers do differently."""

import json
from datetime import date

from tests.browsers import sheets
from tests.synthetic import history
from tests.web.driving import last_row


def shows(tab, selector, text):
    """Wait for the page to settle with this text in that place."""
    place = f"document.querySelector({json.dumps(selector)})"
    tab.wait_for_function(f"results.ariaBusy === 'false' && {place}?.innerText.includes({json.dumps(text)})")


def assert_risk(tab, model, table):
    shows(tab, "#risk", f"{int(100 * last_row(model, table)['risk_dementia'] + 0.5)} of 100")


def test_typed_visits_are_checked_forecast_and_kept(firefox, adni_url, adni_model):
    firefox.set_viewport_size({"width": 1300, "height": 900})
    firefox.goto(adni_url)
    for name, keys in {"diagnosis": "M", "age": "74", "mmse": "26"}.items():
        firefox.fill(f"#visit [name={name}]", keys)
    assert_risk(firefox, adni_model, history("p", "MCI", age=74, mmse=26))

    firefox.click("#add-visit")
    firefox.fill("[name=mmse]", "29")
    firefox.fill("[name=years]", "0")
    shows(firefox, "#occasion", "Two visits have this time")
    firefox.fill("[name=years]", "-2")
    both = history("p", None, "MCI", years=[0, 2], age=[None, 74], mmse=[29, 26])
    assert_risk(firefox, adni_model, both)
    assert firefox.inner_text("#tabs").split() == ["Visit", "1", "year", "\u22122", "Visit", "2", "year", "0"]

    firefox.click("#clear")
    shows(firefox, "#cards", "Enter what you know")
    firefox.click("#undo button")
    assert_risk(firefox, adni_model, both)
    assert firefox.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    assert firefox.errors == []


def test_typed_dates_are_checked_and_move_no_other_visit(firefox, adni_url, adni_model):
    firefox.goto(adni_url)
    for name, keys in {"diagnosis": "M", "years": "1", "age": "74", "mmse": "26"}.items():
        firefox.fill(f"#visit [name={name}]", keys)
    # A forecast's arrival moves the buttons, so each click waits for it.
    assert_risk(firefox, adni_model, history("p", "MCI", age=74, mmse=26))
    firefox.click("#add-visit")
    firefox.fill("[name=mmse]", "23")
    assert_risk(firefox, adni_model, history("p", "MCI", None, age=[74, None], mmse=[26, 23]))
    firefox.click("#clock")
    firefox.type(f"0606{date.today().year + 15}")
    shows(firefox, "#occasion", "This date is in the future")
    firefox.click("#clock")
    assert firefox.inner_text("#tabs").split() == ["Visit", "1", "year", "1", "Visit", "2", "year", "2"]
    assert_risk(firefox, adni_model, history("p", "MCI", None, age=[74, None], mmse=[26, 23]))

    firefox.click("#clock")
    firefox.type("06062020")
    firefox.click("#tab-0")
    firefox.fill("[name=date]", "06061946")
    shows(firefox, "#occasion", "not the date of birth")
    shows(firefox, "#message", "The person would be 148 then")

    firefox.click("#remove-visit")
    firefox.click("#undo button")
    firefox.fill("[name=date]", "06062018")
    firefox.fill("#label", "A.B.")
    assert_risk(firefox, adni_model, history("p", "MCI", None, years=[0, 2], age=[74, None], mmse=[26, 23]))
    assert all("Prognosis for A.B." in sheet for sheet in sheets(firefox.pdf()))
    assert firefox.errors == []


def test_a_person_from_a_table_is_printed_whole_and_fits_a_phone(firefox, adni_url, adni_model, tmp_path):
    table = history("P005", "CN", "MCI", "MCI", mmse=[29, 27, 24]).drop(columns="years")
    table["date"] = ["2020-03-15", "2021-04-16", "2023-05-17"]
    (tmp_path / "people.csv").write_text(f"{table.to_csv(index=False)}P002,CN,30,2020-01-01\n")
    firefox.goto(adni_url)
    shows(firefox, "#cards", "Enter what you know")
    firefox.set_input_files("#table-file", tmp_path / "people.csv")
    shows(firefox, "h1", "P002")
    firefox.fill("#participant", "p005")
    assert_risk(firefox, adni_model, table)
    assert firefox.evaluate("document.querySelector('[name=date]').value") == "2023-05-17"

    for paper in ("A4", "Letter"):
        printed = sheets(firefox.pdf(paper))
        assert len(printed) == 2
        assert all("Prognosis for P005" in sheet and "Made on" in sheet for sheet in printed)
        assert all(text in printed[0] for text in ("of 100 people", "90% interval:"))
        assert all(text in " ".join(printed) for text in ("15 Mar 2020", "16 Apr 2021", "17 May 2023", "29 27 24"))

    firefox.fill("[name=date]", "06062019")  # The same day in any order of day and month.
    shows(firefox, "#tab-0", "6 Jun 2019")
    assert_risk(firefox, adni_model, table.replace({"2023-05-17": "2019-06-06"}))
    firefox.set_viewport_size({"width": 320, "height": 640})
    assert firefox.evaluate("document.documentElement.scrollWidth") <= 320
    assert firefox.errors == []
