"""A table as people really save it reads like a clean one, or is refused with the cause."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from forecog.cohort import read_cohort
from forecog.cohort.sheets import delimited, sheet
from forecog.errors import InputError

CLEAN = """participant,date,diagnosis,age,sex,mmse,icv,Grip strength,site
007,2019-03-04,CN,70.5,F,29,1450.125,31.5,Zürich
007,2020-03-25,MCI,71.55,F,,1449,28,Zürich
B2,2019-11-05,dementia,81,M,19,1602.25,,Köln
"""
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")


def dated(template):
    return re.sub(r"(\d\d(\d\d))-(\d\d)-(\d\d)", template, CLEAN)


SAME = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": re.sub(r";1(\d{3})", r";1.\1", SEMICOLONS.replace(".", ",")),
    "thousands commas": re.sub(r";1(\d{3})", r";1,\1", SEMICOLONS),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": f"Memory clinic, 2024\n\n{CLEAN}",
    "separator line": f"sep=;\n{SEMICOLONS}",
    "empty rows": CLEAN.replace("\nB2", "\n\n  \nB2") + ",,,,,,,,\n\n",
    "totals": f"{CLEAN}Total,,,223.05,,48,4501.375,59.5,\n",
    "units": f"{HEADER}\n,,,years,,points,ml,kg,\n{BODY}",
    "capitals": f"{HEADER.upper()}\n{BODY.replace('dementia', 'Dementia').replace(',F,', ',female,')}",
    "padding": CLEAN.replace(",", " , "),
    "separator after rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "separator after header": f"{HEADER},\n{BODY}",
    "words for gaps": CLEAN.replace(",,1449", ",N/A,1449").replace(",,K", ",NaN,K"),
    "day first": dated(r"\4/\3/\1"),
    "month first": dated(r"\3/\4/\2"),
    "times": dated(r"\1-\3-\4T23:30:00+02:00"),
    "month names": CLEAN.replace("2019-03-04", "4 Mar 2019").replace("2020-03-25", "25MAR2020"),
    "serial dates": CLEAN.replace("2019-03-04", "43528"),
    "wrapped header": CLEAN.replace("Grip strength", '"Grip\nstrength"'),
    "excel on windows": CLEAN.encode("cp1252"),
    "a note with commas, last": f'{HEADER},note\n{BODY.replace(chr(10), "," + chr(10))[:-1]}"seen\n{"a," * 9}b"\n',
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def assert_same(cohort, clean):
    pd.testing.assert_frame_equal(cohort.visits, clean.visits)


@pytest.fixture(scope="module")
def clean(read):
    return read(CLEAN)


def test_the_clean_table(clean):
    assert clean.visits.participant.tolist() == ["007", "007", "B2"]
    assert clean.visits.years.tolist() == pytest.approx([0, 387 / 365.25, 0])
    assert clean.visits.icv.tolist() == [1450.125, 1449, 1602.25]
    assert clean.measures["site"].categories == ("Köln", "Zürich")


@pytest.mark.parametrize("name", SAME)
def test_other_ways_of_saving_it(name, read, clean):
    assert_same(read(SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()), clean)


@pytest.fixture
def frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"participant": "str"}, parse_dates=["date"])


def test_data_frames_of_any_dtypes(frame, clean):
    before = frame.copy()
    assert_same(read_cohort(frame), clean)
    pd.testing.assert_frame_equal(frame, before)
    assert_same(read_cohort(frame.set_index("participant")), clean)
    assert_same(read_cohort(frame.convert_dtypes()), clean)
    assert_same(read_cohort(frame.astype(object).assign(mmse=[29, None, "19"])), clean)
    assert_same(read_cohort(frame.astype({"sex": "category", "age": "float32"})), clean)
    assert_same(read_cohort(iter([frame[:1], frame[1:]])), clean)
    assert_same(read_cohort(io.StringIO(CLEAN)), clean)


def test_parquet_and_workbooks(frame, clean, tmp_path):
    frame.to_parquet(tmp_path / "visits.parquet")
    assert_same(read_cohort(tmp_path / "visits.parquet"), clean)
    with pd.ExcelWriter(tmp_path / "visits.xlsx") as book:
        pd.DataFrame({"About": ["Read me first"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, sheet_name="Visits", index=False, startrow=2, startcol=1)
    assert_same(read_cohort(str(tmp_path / "visits.xlsx")), clean)
    book = openpyxl.load_workbook(tmp_path / "visits.xlsx")
    book["Visits"]["G5"] = 31
    book.save(tmp_path / "visits.xlsx")
    with pytest.raises(InputError, match=r'"mmse".*\(row 5\)'):
        read_cohort(tmp_path / "visits.xlsx")


CODED = pd.DataFrame(
    {
        "participant": [1, 1, 2],
        "date": pd.to_datetime(["2020-01-10", "2021-01-10", "2020-03-04"]).date,
        "diagnosis": [2, 3, 1],
        "sex": [2, 2, 1],
        "cdr": [0.5, 1, 0],
        "mmse": [27, -9, 99],
        "smoker": [1, 1, 2],
    }
)
LABELS = {
    "diagnosis": {1: "Normal", 2: "MCI", 3: "Dementia"},
    "sex": {1: "Male", 2: "Female"},
    "mmse": {-9: "Refused", 99: "Not done"},
    "smoker": {1: "No", 2: "Yes"},
}
DECODED = """
    participant,date,diagnosis,sex,cdr,mmse,smoker
    1,2020-01-10,MCI,F,0.5,27,0
    1,2021-01-10,dementia,F,1,,0
    2,2020-03-04,CN,M,0,,1
"""


def test_spss_stata_and_sas_files_bring_their_labels_and_missing_codes(read, tmp_path):
    expected = read(DECODED)
    spss = {**LABELS, "mmse": {-9: "Refused"}, "cdr": {0: "None", 0.5: "Questionable", 1: "Mild"}}
    pyreadstat.write_sav(CODED, tmp_path / "a.sav", variable_value_labels=spss, missing_ranges={"mmse": [99]})
    pyreadstat.write_dta(CODED, tmp_path / "a.dta", variable_value_labels=LABELS)
    plain = expected.to_tidy().drop(columns="years").assign(date=CODED.date)
    pyreadstat.write_xport(plain, tmp_path / "a.xpt")
    for name in ("a.sav", "a.dta", "a.xpt"):
        assert_same(read((tmp_path / name).read_bytes()), expected)


def test_a_labelled_level_of_schooling_is_not_taken_for_years(tmp_path):
    table = pd.DataFrame({"participant": [1, 2], "education": [1, 2]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"education": {1: "Primary", 2: "College"}})
    assert read_cohort(tmp_path / "a.sav").visits.iloc[:, -1:].to_dict("list") == {
        "education_level": ["Primary", "College"]
    }


@pytest.mark.parametrize("name", ["labelled.rds", "factors.rda"])
def test_r_files(name, read):
    assert_same(read_cohort(Path(__file__).with_name("r") / name), read(DECODED))


def test_a_redcap_export_with_its_dictionary(read):
    export = """
        record_id,redcap_event_name,redcap_repeat_instrument,sex,dx,mmse,cognition_complete
        7,enrolment_arm_1,,2,,,0
        7,baseline_arm_1,,,1,27,2
        7,month_18_arm_1,,,2,21,2
    """
    dictionary = """
        Variable / Field Name,Form Name,"Choices, Calculations, OR Slider Labels"
        sex,people,"1, Male | 2, Female"
        dx,cognition,"1, MCI | 2, Dementia"
        mmse,cognition,
    """
    assert_same(read(export, dictionary), read("participant,years,sex,dx,mmse\n7,0,F,MCI,27\n7,1.5,F,dementia,21"))
    assert set(read("record_id,patient_id,years,mmse\n1,A,0,27\n2,A,1,21").visits.participant) == {"A"}


def test_day_counts_from_another_epoch_are_refused(read):
    with pytest.raises(InputError, match=r'"21915" cannot be read as a date.*SAS'):
        read("participant,date,mmse\nA,21915,28", skip_invalid=True)


def test_a_workbook_with_several_tables_is_read_whole(frame, clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "visits.xlsx") as book:
        frame[:2].to_excel(book, sheet_name="Zürich", index=False)
        frame[2:].to_excel(book, sheet_name="Köln", index=False)
    assert_same(read_cohort(tmp_path / "visits.xlsx"), clean)


def test_day_and_month_are_never_guessed(read):
    table = "participant,date,mmse\nA,03/04/2020,28\nA,03/05/2020,27"
    with pytest.raises(InputError, match=r'"03/04/2020".*rows 2, 3.*--dates day-first'):
        read(table, skip_invalid=True)
    assert read(table, dates="day-first").visits.years[1] * 365.25 == pytest.approx(30)
    assert read(table, dates="month-first").visits.years[1] * 365.25 == pytest.approx(1)
    with pytest.raises(InputError, match="day or the month"):
        read("participant,date,mmse\nA,13/04/2020,28\nA,04/13/2021,27")
    with pytest.raises(InputError, match=r"with the month first \(row 2\)"):
        read("participant,date,mmse\nA,13/04/2020,28", dates="month-first")


def test_ids_lose_the_thousands_marks_of_a_spreadsheet(read):
    assert read("participant;cdr\n90.001;0,5").visits.participant.item() == "90001"


def test_a_comma_that_could_be_either_mark_is_refused(read):
    with pytest.raises(InputError, match=r'"1,450".*decimals or thousands'):
        read("participant;abeta\nA;1,450")


def test_other_encodings_can_be_named(read, clean):
    assert_same(read(CLEAN.encode("mac_roman"), encoding="mac_roman"), clean)
    with pytest.raises(InputError, match="not utf-8 text throughout"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")
    with pytest.raises(InputError, match="not an encoding"):
        read(CLEAN, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "a header and no rows"),
        (f"{HEADER}\n".encode(), "a header and no rows"),
        (b"\x89PNG\0\0\0\rIHDR", "not a table"),
        pytest.param(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not utf_8 text throughout", id="a picture"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0", "has a password"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (CLEAN[:-20].encode(), r"1 row does not have the header's 9 cells \(row 4\)"),
        (b"participant,mmse,MMSE\nA,1,2", "2 columns have this name"),
        (b'participant,"MMSE\nscore"\nA,1\nB\nC,99', r"row 3.*row 4"),
        pytest.param(b"x" * 200_000, "not a table", id="one long word"),
        (b"colour,size\nred,1", "none of its columns is known to name the participants"),
    ],
)
def test_wrong_files_are_refused_by_name(content, message, read):
    with pytest.raises(InputError, match=f"(?s)visits.csv.*{message}"):
        read(content)


def test_an_unclosed_quotation_mark_does_not_swallow_the_later_rows(read):
    with pytest.raises(InputError, match="quotation mark"):
        read('participant,mmse,notes\nA,28,"tired\nB,27,\nC,26,')


def test_rows_keep_their_numbers_across_the_blocks_of_a_long_file(problems, read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 128)
    rows = [f'P{at},28,"a note\non two lines"' if at % 3 else f"P{at},28,5'10\"" * (at == 30) for at in range(60)]
    assert len(read("\n".join(["participant,mmse,notes", *rows[:30]])).visits) == 20
    rows[20], rows[50] = "P20", "P50,31,"
    found = problems("\n".join(["participant,mmse,notes", *rows]))
    assert [problem.rows for problem in found] == [(22,), (52,)]


def test_missing_paths_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match=r"(?s)absent.csv does not exist.*holds no table"):
        read_cohort([tmp_path / "absent.csv", tmp_path])


def test_input_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(InputError, match="more than 20,000 columns"):
        read(",".join(["participant", *(f"c{at}" for at in range(20_000))]))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", "")
        book.filelist[0].file_size = 2**30
    with pytest.raises(InputError, match="MB of uncompressed content"):
        read(packed.getvalue())
    with pytest.raises(InputError, match="empty or short lines"):
        read(",".join(["participant", *(f"c{at}" for at in range(100))]).encode() + b"\n" * 300_000)
    monkeypatch.setattr(sheet, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(gzip.compress(CLEAN.encode()))


def test_a_column_of_assay_limits_keeps_its_points_among_decimal_commas(tmp_path):
    rows = ["A;0;72,5;1,288;>1700", "B;0;80;1,101;447.3", "C;0;65;1,250;1234.567", "D;0;66;1,250;980.250"]
    (tmp_path / "cohort.csv").write_text("\n".join(["participant;years;age;fdg;abeta", *rows]))
    visits = read_cohort(tmp_path / "cohort.csv").visits
    assert visits["fdg"].tolist() == [1.288, 1.101, 1.25, 1.25]
    assert visits["abeta"].tolist() == [1700, 447.3, 1234.567, 980.25]
