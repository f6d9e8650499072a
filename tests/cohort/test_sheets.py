"""A file gives its cells, and what it states about them, before anything is known of what they mean."""

import datetime
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from forecog.cohort import read_cohort
from forecog.cohort.sheets import (
    Facts,
    date_margins,
    distinct,
    open_sheet,
    open_sheets,
    parse_date,
    to_days,
    with_redcap_dictionary,
)
from forecog.errors import InputError

R = Path(__file__).with_name("r")


def texts(sheet):
    cells = sheet.load(range(len(sheet.header))).columns
    columns = {name: distinct(cells[at]) for at, name in enumerate(sheet.header)}
    return {name: [spellings[place] for place in places] for name, (spellings, places) in columns.items()}


def test_every_type_of_r_column_in_a_workspace_with_other_objects():
    (sheet,) = open_sheets(R / "workspace.RData", ())
    columns = texts(sheet)
    assert [day[:10] for day in columns.pop("seen")] == ["2020-01-10", "2021-01-10", ""]
    assert columns == {
        "participant": ["Zoë", "B", ""],
        "flag": ["1", "", "0"],
        "count": ["1", "2", "3"],
        "wait": ["1", "52", ""],
        "smoker": ["no", "", "yes"],
        "scaled": ["-1", "0", "1"],
        "outcome.time": ["1", "2.5", "3"],
        "outcome.status": ["0", "1", "0"],
        "drugs": ["", "", ""],
        "grade": ["a", "b", "x"],
        "score": ["27", "97", "98"],
    }
    assert sheet.about("wait").unit == "weeks"
    assert sheet.about("outcome.status").outcome
    assert sheet.about("drugs").unreadable
    assert sheet.about("grade") == Facts("Overall grade", {"a": "Good", "b": "Poor"}, frozenset("x"))
    assert sheet.about("score") == Facts("", {"97": "Refused"}, frozenset({"97", "98"}))


def test_an_r_list_gives_each_of_its_data_frames():
    assert [sheet.part for sheet in open_sheets(R / "list.rds", ())] == ["people", "visits"]


def test_long_ids_and_durations_from_r():
    assert read_cohort(R / "int64.rds").visits.participant[0] == "31000000017"
    assert read_cohort(R / "difftime_weeks.rds").visits.years[1] == pytest.approx(1.02, abs=0.005)


def test_durations_of_pandas_and_parquet_keep_their_length(tmp_path):
    table = pd.DataFrame({"participant": "A", "months": pd.to_timedelta([0, 730.5], unit="D"), "mmse": [28, 25]})
    table.to_parquet(tmp_path / "visits.parquet")
    for source in (table, tmp_path / "visits.parquet"):
        assert read_cohort(source).visits.years.tolist() == pytest.approx([0, 2])


def test_spss_states_labels_and_missing_ranges(tmp_path):
    table = pd.DataFrame({"mmse": [27, 97, 98.5], "grade": ["a", "x", "a"]})
    pyreadstat.write_sav(
        table,
        tmp_path / "a.sav",
        column_labels={"mmse": "MMSE total"},
        variable_value_labels={"mmse": {97: "Deceased"}},
        missing_ranges={"mmse": [{"lo": 90, "hi": 99}], "grade": ["x"]},
    )
    sheet = open_sheet(tmp_path / "a.sav", ())
    assert texts(sheet)["mmse"] == ["27", "97", "98.5"]
    assert sheet.about("mmse") == Facts("MMSE total", {"97": "Deceased"}, frozenset({"97", "98.5"}))
    assert sheet.about("grade").missing == {"x"}


def test_stata_states_its_lettered_missing_values(tmp_path):
    table = pd.DataFrame({"participant": ["A", "B", "C"], "mmse": [27, "a", None]})
    labels = {"mmse": {"a": "Refused"}}
    pyreadstat.write_dta(table, tmp_path / "a.dta", missing_user_values={"mmse": ["a"]}, variable_value_labels=labels)
    sheet = open_sheet(tmp_path / "a.dta", ())
    assert texts(sheet)["mmse"] == ["27", ".a", ""]
    assert sheet.about("mmse") == Facts("", {".a": "Refused"}, frozenset({".a"}))
    assert read_cohort(tmp_path / "a.dta").visits.mmse.dropna().tolist() == [27]


@pytest.mark.parametrize(
    ("display", "count", "day"),
    [
        ("%tm", 629, "2012-06-16"),
        ("%tq", 209, "2012-05-16"),
        ("%tw", 2704, "2012-01-04"),
        ("%tdDD/NN/CCYY", 19172, "2012-06-28"),
        ("%tcDDmonCCYY_HH:MM", 19172 * 86_400_000.0, "2012-06-28"),
    ],
)
def test_stata_dates_of_every_period(display, count, day, tmp_path):
    table = pd.DataFrame({"participant": ["A", "B"], "date": [count, np.nan], "mmse": [28, 27]})
    pyreadstat.write_dta(table[:1], tmp_path / "a.dta", variable_format={"date": display})
    assert read_cohort(tmp_path / "a.dta").visits.date[0] == pd.Timestamp(day)
    pyreadstat.write_dta(table, tmp_path / "a.dta", variable_format={"date": display})
    assert [text[:10] for text in texts(open_sheet(tmp_path / "a.dta", ()))["date"]] == [day, ""]


def test_months_in_the_formats_of_sas_and_spss(tmp_path):
    table = pd.DataFrame({"participant": ["A"], "date": [21915.0], "mmse": [28]})
    pyreadstat.write_xport(table, tmp_path / "a.xpt", variable_format={"date": "MONYY7"})
    seconds = (datetime.date(2020, 1, 1) - datetime.date(1582, 10, 14)).total_seconds()
    pyreadstat.write_sav(table.assign(date=seconds), tmp_path / "a.sav", variable_format={"date": "MOYR8"})
    for name in ("a.xpt", "a.sav"):
        assert read_cohort(tmp_path / name).visits.date.item() == pd.Timestamp("2020-01-01")


def test_a_sas_transport_file_in_another_encoding(tmp_path):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.DataFrame({"participant": ["A"], "mmse": [28], "site": ["KXln"]}), path)
    path.write_bytes(path.read_bytes().replace(b"KXln", "Köln".encode("cp1252")))
    with pytest.raises(InputError, match="--encoding cp1252"):
        read_cohort(path)
    assert read_cohort(path, encoding="cp1252").visits.site.item() == "Köln"


def workbook(path, **pages):
    book = openpyxl.Workbook()
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return book


def test_an_error_in_a_workbook_is_refused_as_in_a_csv(tmp_path):
    workbook(tmp_path / "a.xlsx", Visits=[["participant", "mmse"], ["A", 28], ["B", "#REF!"], ["C", "#N/A"]])
    with pytest.raises(InputError, match=r'"mmse".*"#REF!".*\(row 3\)'):
        read_cohort(tmp_path / "a.xlsx")


def test_worksheets_and_merged_cells(tmp_path):
    path = tmp_path / "a.xlsx"
    book = workbook(path, Notes=[["Read me"]], Visits=[["participant", "years"], ["A", 0], [None, 1]])
    book["Visits"].merge_cells("A2:A3")
    book.save(path)
    notes, visits = open_sheets(path, {"participant", "years"})
    assert (notes.part, visits.name) == ("Notes", f"{path} [Visits]")
    assert texts(visits) == {"participant": ["A", "A"], "years": ["0", "1"]}


def bids(root, shared, *own):
    (root / "participants.tsv").write_text("participant_id\tsex\nsub-1\tF\nsub-2\tM\n")
    (root / "sessions.json").write_text(json.dumps(shared))
    for person, sidecar in enumerate(own, 1):
        stem = root / f"sub-{person}" / f"sub-{person}_sessions"
        stem.parent.mkdir(exist_ok=True)
        stem.with_suffix(".tsv").write_text("session_id\tdiagnosis\tabeta\ttrails_b\nses-M000\t1\t180\t1.5\n")
        stem.with_suffix(".json").write_text(json.dumps(sidecar))
    return root


def test_bids_units_and_each_persons_levels(tmp_path):
    shared = {"diagnosis": {"Levels": {"1": "MCI"}}, "trails_b": {"Units": "min"}}
    visits = read_cohort(bids(tmp_path, shared, {}, {"diagnosis": {"Levels": {"1": {"Description": "CN"}}}})).visits
    assert visits.diagnosis.tolist() == ["MCI", "CN"]
    assert visits.trails_b.tolist() == [90, 90]
    with pytest.raises(InputError, match=r"abeta.*pmol/L"):
        read_cohort(bids(tmp_path, {**shared, "abeta": {"Units": "pmol/L"}}, {}, {}))


def test_a_redcap_dictionary_describes_each_type_of_field():
    dictionary = pd.DataFrame(
        [
            ["sex", "people", "radio", "<b>Sex</b>", "1, Male | 2, Female"],
            ["history", "health", "checkbox", "History", "1, Stroke | -9, None"],
            ["total", "tests", "calc", "Total", "1, 2"],
        ],
        columns=["field_name", "form_name", "field_type", "field_label", "select_choices_or_calculations"],
    )
    (export,) = with_redcap_dictionary([open_sheet(each, ()) for each in (dictionary, pd.DataFrame({"sex": [1]}))])
    assert export.about("sex") == Facts("Sex", {"1": "Male", "2": "Female"}, form="people")
    assert export.about("history____9") == Facts("History: None", form="health", checkbox=True)
    assert not export.about("total").levels


@pytest.mark.parametrize("text", ["2021-03-14", "20210314", "2021-03-14T09:30:00Z", "14/03/2021", "2021-Mar-14"])
def test_one_date(text):
    assert parse_date(text) == datetime.date(2021, 3, 14)


@pytest.mark.parametrize("text", ["03/04/2021", "2021-02-30", "2021-03", "43528", "n/a", "", None])
def test_what_names_no_one_day(text):
    assert parse_date(text) is None


def test_rough_dates_lie_in_the_middle_and_know_their_margin():
    cells = pa.array(["/1938", "1938", "Jun 2012", "2012m6", "06/2012", "2012-06-03"])
    days = to_days(cells, rough=True)[0].astype("datetime64[D]").astype(str)
    assert days.tolist() == ["1938-07-01"] * 2 + ["2012-06-15"] * 3 + ["2012-06-03"]
    assert date_margins(cells).tolist() == [183, 183, 16, 16, 16, 0]


def test_a_standard_date_reads_the_same_beside_another_spelling():
    standard = ["2020-02-29", "1850-12-31", "1851-01-01", "2200-01-01", None]
    alone, mixed = (to_days(pa.array(cells))[0] for cells in (standard, [*standard, "4 Mar 2019"]))
    np.testing.assert_array_equal(alone, mixed[:-1])
    assert alone[0] == 18321
