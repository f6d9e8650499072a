"""A study's untouched download reads with no option, and each of its oddities is reported by row."""

import json

import pandas as pd
import pytest

from forecog.cohort import inspect_tables
from forecog.errors import InputError

ADNIMERGE = [
    "RID",
    "COLPROT",
    "ORIGPROT",
    "PTID",
    "SITE",
    "VISCODE",
    "EXAMDATE",
    "DX_bl",
    "AGE",
    "PTGENDER",
    "PTEDUCAT",
    "APOE4",
    "ABETA",
    "MMSE",
    "RAVLT_learning",
    "RAVLT_perc_forgetting",
    "TRABSCOR",
    "FAQ",
    "Hippocampus",
    "ICV",
    "DX",
    "EXAMDATE_bl",
    "Years_bl",
    "M",
    "update_stamp",
]
VISITS = {"bl": "2010-01-15", "m06": "2010-07-20", "m12": "2011-01-10", "m24": "2012-01-30"}


def adnimerge(changes=None, more=()):
    """Twelve people with four visits each, in rows 2 to 49. `changes` is by RID and visit, and `more` adds rows."""

    def row(rid, visit, **cells):
        person = {"RID": rid, "PTID": f"011_S_{rid:04}", "DX_bl": "LMCI", "AGE": 70, "PTGENDER": "Male"}
        scores = {"MMSE": 27, "RAVLT_perc_forgetting": 60, "TRABSCOR": 90, "Hippocampus": 7000, "ICV": 1_500_000}
        timing = {"VISCODE": visit, "EXAMDATE": VISITS.get(visit), "EXAMDATE_bl": VISITS["bl"]}
        return person | scores | timing | {"DX": "MCI"} | cells

    rows = [row(rid, visit, **(changes or {}).get((rid, visit), {})) for rid in range(1, 13) for visit in VISITS]
    return pd.DataFrame(rows + [row(rid, visit, **cells) for rid, visit, cells in more], columns=ADNIMERGE)


@pytest.fixture
def download(tmp_path):
    def read(**tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        return inspect_tables(tmp_path)

    return read


def of(reading, participant):
    return reading.result().visits.query("participant == @participant").reset_index(drop=True)


def odd_rows(reading):
    return sorted((oddity.column, *oddity.rows) for oddity in reading.oddities)


def test_an_ordinary_download_has_no_oddity(download):
    codes = {"PTEDUCAT": -1, "FAQ": -4, "ABETA": ">1700", "RAVLT_learning": -1, "DX_bl": None}
    reading = download(ADNIMERGE=adnimerge({(1, "bl"): codes}))
    first = of(reading, "1").iloc[0]
    assert first[["education", "faq", "mci_stage"]].isna().all()
    assert first[["abeta", "ravlt_learning", "diagnosis"]].tolist() == [1700, -1, "MCI"]
    assert not reading.oddities


def test_outliers_are_left_out_and_extreme_forgetting_is_kept(download):
    changes = {(1, "bl"): {"ICV": 430_000}, (1, "m06"): {"ICV": 4_700_000}}
    changes |= {(1, "m12"): {"TRABSCOR": 426}, (1, "m24"): {"RAVLT_perc_forgetting": -900}}
    reading = download(ADNIMERGE=adnimerge(changes))
    visits = of(reading, "1").fillna({"icv": 0, "trails_b": 0})
    assert visits.icv.tolist() == [0, 0, 1500, 1500]
    assert visits.trails_b.tolist() == [90, 90, 0, 90]
    assert visits.ravlt_percent_forgetting[3] == -900
    assert odd_rows(reading) == [("", 5), ("ICV", 2, 3), ("TRABSCOR", 4)]
    assert any("rows 2, 3" in notice for notice in reading.cohort.notices)
    assert "Implausible values of icv were left out." in reading.cohort.notes


@pytest.mark.parametrize(
    "changes",
    [
        {(1, "bl"): {"ICV": 1500}},
        {(1, "bl"): {"MMSE": 99}},
        {(rid, "bl"): {"TRABSCOR": 888} for rid in range(1, 9)},
        {(1, "m06"): {"VISCODE": "m12", "EXAMDATE": VISITS["m12"], "MMSE": 20}},
    ],
    ids=["unit", "code in a score", "code in many rows", "two versions of a visit"],
)
def test_a_wrong_unit_or_code_or_a_conflict_is_refused_with_the_way_past(download, changes):
    with pytest.raises(InputError, match=r"(?s)rows? \d.*--skip-invalid"):
        download(ADNIMERGE=adnimerge(changes)).result()


def test_an_outlier_in_the_users_own_table_is_theirs_to_correct():
    table = pd.DataFrame({"participant": range(50), "icv": [4700] + [1500] * 49})
    assert [problem.rows for problem in inspect_tables(table).problems] == [(1,)]


def test_a_misdated_visit_is_left_out_and_lends_nothing_to_an_earlier_one(download):
    later = {"DX": "Dementia", "FAQ": 20}
    changes = {
        (1, "m24"): {"EXAMDATE": VISITS["m12"], **later},
        (2, "m24"): {"EXAMDATE": "2002-01-30", **later},
        (3, "m06"): {"EXAMDATE": "2015-07-20"},
    }
    reading = download(ADNIMERGE=adnimerge(changes))
    for participant in "12":
        visits = of(reading, participant)
        assert visits.date.dt.strftime("%F").tolist() == list(VISITS.values())[:3]
        assert visits.diagnosis.eq("MCI").all()
        assert visits.faq.isna().all()
    assert of(reading, "3").years.round().tolist() == [0, 1, 2]
    assert odd_rows(reading) == [("", 5, 9, 11)]


def test_stray_codes_and_repeated_rows(download):
    more = [
        (1, "m0", {"EXAMDATE": "2010-01-20", "MMSE": 25, "FAQ": 2}),
        (2, "m0", {"EXAMDATE": "2017-03-01", "DX": None}),
        (3, "y1", {"EXAMDATE": "2018-05-01", "DX": "Dementia", "M": 0}),
        (4, "y1", {"EXAMDATE": VISITS["m24"], "MMSE": 22}),
        (5, "m12", {}),
    ]
    reading = download(ADNIMERGE=adnimerge(more=more))
    assert of(reading, "1").loc[0, ["mmse", "faq"]].tolist() == [27, 2]
    # The label from screening says nothing of a visit seven years later.
    assert of(reading, "2").loc[4, ["diagnosis", "mci_stage"]].isna().all()
    assert of(reading, "3").years.round(1).tolist()[-1] == 8.3
    assert of(reading, "4").mmse.tolist() == of(reading, "5").mmse.tolist() == [27] * 4
    assert odd_rows(reading) == [("", 20, 54), ("", 50, 51, 52, 53)]


def test_check_passes_and_lists_every_odd_row(cli, tmp_path):
    changes = {(rid, "bl"): {"RAVLT_perc_forgetting": -300} for rid in range(1, 13)}
    adnimerge(changes).to_csv(tmp_path / "ADNIMERGE_30Aug2023.csv", index=False)
    finished = cli("check", tmp_path, "--json")
    found = json.loads(finished.out)
    assert (finished.code, found["problems"]) == (0, [])
    assert [each["rows"] for each in found["oddities"]] == [list(range(2, 50, 4))]


def test_adnis_separate_tables(download):
    keys = adnimerge({(1, "m24"): {"EXAMDATE": "2010-02-01"}})[["RID", "VISCODE", "EXAMDATE"]]
    keys = keys.rename(columns={"VISCODE": "VISCODE2"})
    forms = keys.rename(columns={"EXAMDATE": "VISDATE"})
    reading = download(
        DXSUM=keys.assign(DIAGNOSIS=[2, 2, 2, 3] * 12, DXDDUE=-4),
        NEUROBAT=forms.assign(TRABSCOR=[310, -1] + [90] * 46),
        ECOGPT=forms.assign(EcogPtMem=2.5, EcogPtTotal=2),
        UCSFFSX7=keys.assign(ST10CV=[4_700_000] + [1_500_000] * 47, ST29SV=3500, ST88SV=3400),
    )
    visits = of(reading, "1")
    assert visits.diagnosis.tolist() == ["MCI"] * 3
    assert visits[["trails_b", "icv"]].fillna(0).to_numpy().tolist() == [[0, 0], [0, 1500], [90, 1500]]
    assert visits.loc[0, ["hippocampus", "ecog_self_memory"]].tolist() == [6.9, 2.5]
    assert odd_rows(reading) == [("", 5)] * 3 + [("ST10CV", 2), ("TRABSCOR", 2)]


def test_nacc(download):
    codes = {"NACCMMSE": [88, 95, -4, 28], "TRAILB": [996, -4, 300, 96], "NACCBMI": [888.8, -4, 25, 25]}
    table = pd.DataFrame({"VISITYR": [2012, 2011, 2010, 2013], "NACCUDSD": [3, 2, 1, 8], **codes})
    table = table.assign(VISITMO=5, VISITDAY=1, SEX=2, EDUC=99, NACCNE4S=9, NACCYOD=9999, NACCMOD=99, NACCFAM=1)
    table = pd.concat([table.assign(NACCID=f"NACC{number:06}") for number in range(12)], ignore_index=True)
    table.loc[6, "NACCBMI"] = 140
    reading = download(investigator_nacc65=pd.concat([table, table.tail(1)]))
    visits = of(reading, "NACC000000")
    assert visits.diagnosis.tolist() == ["CN", "nondemented", "MCI", "nondemented"]
    assert visits[["mmse", "trails_b"]].fillna(0).to_numpy().tolist() == [[0, 300], [0, 0], [0, 0], [28, 96]]
    assert odd_rows(reading) == [("", 49, 50), ("NACCBMI", 8)]
    # A person has one value of NACCFAM, to which all their visits contribute.
    assert [each.ignored_because for each in reading.columns if each.column == "NACCFAM"] == [
        "it is worked out from later visits"
    ]


def test_oasis_3(download):
    people = [f"OAS3{number:04}" for number in range(12)]
    visits = pd.DataFrame([(who, days) for who in people for days in (0, 400, 800)], columns=["OASISID", "days"])
    visits.loc[[3, 5], "days"] = -2, -39_000
    table = visits.assign(MMSE=[28, 96, None] * 12, CDRTOT=[0, 0.5, 1] * 12, dx1="AD Dementia")
    table["age at visit"] = (70 + table.days / 365.25).round(2)
    reading = download(
        OASIS3_UDSb4_cdr=table.rename(columns={"days": "days_to_visit"}),
        OASIS3_demographics=pd.DataFrame({"OASISID": people, "AgeatEntry": 70, "GENDER": 2, "APOE": "#N/A"}),
    )
    assert of(reading, people[0]).mmse.fillna(0).tolist() == [28, 0, 0]
    assert of(reading, people[1]).diagnosis.tolist() == ["CN", "MCI"]
    assert odd_rows(reading) == [("", 7), ("age at visit", 7)]
