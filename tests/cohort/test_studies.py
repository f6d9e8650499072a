"""Each study's tables, as it hands them out: ADNI's whole download, BIDS, and the segmenters' volumes."""

import json

import pandas as pd
import pytest

from forecog.cohort import input_group, inspect_tables, read_cohort

DATES = {"bl": "2018-03-01", "m12": "2019-03-05", "m24": "2020-03-02"}
VISITS = pd.DataFrame(
    [(rid, code, date) for rid in (1, 2, 3) for code, date in DATES.items()], columns=["RID", "VISCODE2", "EXAMDATE"]
)
BASELINES = VISITS[VISITS.VISCODE2 == "bl"]
VOLUMES = dict.fromkeys(["ST29SV", "ST88SV"], 3500) | dict.fromkeys(["ST37SV", "ST96SV", "ST30SV", "ST89SV"], 8000)
VOLUMES |= {"ST24CV": 1800, "ST83CV": 1800, "ST10CV": 1.5e6}
VOLUMES |= {"ST154SV": 560_000, "ST152SV": 430_000, "ST18SV": 14_000, "ST77SV": 14_000}


@pytest.fixture
def adni(tmp_path):
    def read(**tables):
        for name, table in {"DXSUM": VISITS.assign(DIAGNOSIS=2), **tables}.items():
            table.to_csv(tmp_path / f"{name}_02Jan2027.csv", index=False)
        return read_cohort(tmp_path)

    return read


def first(cohort, *names):
    return cohort.visits.groupby("participant").head(1)[list(names)].fillna(0).to_numpy().tolist()


def test_regions_that_failed_qc_are_left_out(adni):
    ratings = {"OVERALLQC": ["Hippocampus Only", "Partial", "Pass"], "HIPPOQC": [None, "Pass", "Fail"]}
    ratings |= {"TEMPQC": [None, "Fail", "Pass"], "VENTQC": [None, "Fail", "Pass"]}
    cohort = adni(UCSFFSX7=BASELINES.assign(**VOLUMES, **ratings))
    assert first(cohort, "hippocampus", "ventricles", "entorhinal", "whole_brain") == [
        [7, 0, 0, 0],
        [7, 0, 3.6, 0],
        [0, 32, 0, 0],
    ]


def test_each_person_has_one_freesurfer_version_which_their_first_scan_decides(adni):
    newer = VISITS[(VISITS.RID == 1) | (VISITS.VISCODE2 != "bl")].assign(**VOLUMES).assign(ST29SV=3100)
    cohort = adni(UCSFFSX51=VISITS[VISITS.VISCODE2 != "m24"].assign(**VOLUMES, OVERALLQC="Pass"), UCSFFSX7=newer)
    assert cohort.visits.hippocampus.fillna(0).tolist() == [6.6] * 3 + [7, 7, 0] * 2
    assert first(cohort, "freesurfer_version", "whole_brain") == [["7", 1018], ["5.1", 1018], ["5.1", 1018]]
    assert cohort.measures["freesurfer_version"].modality == "context"


def test_tables_that_would_mislead_are_passed_over_by_name(adni):
    tau = BASELINES.assign(TRACER=["FTP", "MK6240", "PI2620"], META_TEMPORAL_SUVR=1.2)
    series = pd.DataFrame({"ParticipantID": ["999_S_0001"] * 2, "VISCODE2": "bl", "StudyDate": "2018-03-02"})
    cohort = adni(
        UCSFFSL51=BASELINES.assign(**VOLUMES),
        renamed=BASELINES.assign(**VOLUMES, LHIPQC="Pass", LONISID=1, ST149SV=1),
        UCBERKELEY_TAU_6MM=tau.assign(qc_flag=2),
        UCBERKELEY_TAUPVC_6MM=tau.assign(META_TEMPORAL_SUVR=1.9),
        MRIQC=series,
        ADNIMERGE=BASELINES.assign(DX="CN", AGE=70),
        MMSE=VISITS.assign(MMSCORE=27),
    )
    assert "hippocampus" not in cohort.measures
    assert first(cohort, "tau_pet", "tau_pet_mk6240", "tau_pet_pi2620") == [[1.2, 0, 0], [0, 1.2, 0], [0, 0, 1.2]]
    for name in ("UCSFFSL51", "renamed", "TAUPVC", "MRIQC", "ADNIMERGE"):
        assert any(name in notice and "passed over" in notice for notice in cohort.notices)


def test_plasma_remembers_its_assay(adni):
    cohort = adni(
        C2N_PRECIVITYAD2_PLASMA=BASELINES.assign(pT217_C2N=2.1),
        UPENN_PLASMA=BASELINES.assign(pT217_F=[0.4, -4, -5], AB42_F=24, AB40_F=300, NfL_Q=20, GFAP_Q=150),
    )
    assert {name: each.source for name, each in cohort.measures.items() if each.modality == "plasma"} == {
        "plasma_ptau217": "fujirebio",
        "plasma_abeta42_40": "fujirebio",
        "plasma_nfl": "quanterix",
        "plasma_gfap": "quanterix",
        "plasma_ptau217_c2n": "c2n",
    }
    assert first(cohort, "plasma_ptau217", "plasma_abeta42_40")[:2] == [[0.4, 0.08], [0, 0.08]]
    assert read_cohort(cohort.to_tidy()).measures["plasma_ptau217_c2n"].source == "c2n"


def test_decoded_and_coded_races_agree(adni):
    decoded = ["Native Hawaiian", "Other Pacific Islander", "Black or African American|White"]
    cohorts = [adni(PTDEMOG=BASELINES.assign(PTGENDER=1, PTRACCAT=races)) for races in (decoded, ["8", "9", "4|5"])]
    assert first(cohorts[0], "race") == first(cohorts[1], "race")


def test_adnis_deaths_and_last_contacts(adni):
    later = pd.DataFrame({"RID": [2, 3], "VISCODE2": "m36", "EXAMDATE": "2021-03-01", "RGCONDCT": [1, 0]})
    cohort = adni(
        REGISTRY=later,
        ADVERSE=pd.DataFrame({"RID": [1, 1, 2], "AEHDTHDT": [None, "2020-09-01", None], "SAEDEATH": [0, 1, 0]}),
        NEUROPATH=pd.DataFrame({"RID": [1], "NPDODYR": [2020]}),
    )
    last = cohort.visits.groupby("participant").tail(1)
    assert last.date.dt.strftime("%F").tolist() == ["2020-09-01", "2021-03-01", "2020-03-02"]
    assert last.diagnosis.fillna("alive").tolist() == ["dead", "alive", "MCI"]


def test_the_mpacc_is_adnis_own_or_else_derived(adni):
    scores = VISITS.assign(MMSCORE=28, Q4SCORE=None, LDELTOTAL=[9.9] * 8 + [None], TRABSCOR=None)
    mmse, recall = (28 - 29.0181) / 1.1755, (9.9 - 12.7446) / 3.4945
    assert adni(NEUROBAT=scores).visits.mpacc_trails.fillna(0).tolist() == pytest.approx(
        [2 * (mmse + recall)] * 8 + [0]
    )
    own = VISITS.rename(columns={"EXAMDATE": "PACC_VISDATE"}).assign(mPACCtrailsB=-3, MMSE=28, DX="MCI")
    assert adni(PACC=own).visits.mpacc_trails.eq(-3).all()


def test_every_table_that_adni_publishes_is_read_or_passed_over(real_data, tmp_path):
    listed = pd.read_csv(real_data / "dictionaries" / "adni_columns.csv")
    cells = {"RID": 1, "PTID": "999_S_0001", "ParticipantID": "999_S_0001", "VISCODE": "bl", "VISCODE2": "bl"}
    cells |= dict.fromkeys(["EXAMDATE", "VISDATE", "SCANDATE"], "2018-03-01") | {"DIAGNOSIS": 2, "MMSCORE": 27}
    for name, columns in zip(listed.table, listed["columns"].str.split(), strict=True):
        row = ",".join(str(cells.get(column, "")) for column in columns)
        (tmp_path / f"{name}.csv").write_text(f"{','.join(columns)}\n{row}\n{row}\n")
    reading = inspect_tables(tmp_path)
    assert reading.result().visits[["participant", "diagnosis", "mmse"]].to_numpy().tolist() == [["1", "MCI", 27]]
    named = " ".join([*reading.cohort.notices, *(each.file for each in reading.columns if each.used_as)])
    assert [name for name in listed.table if f"{name}.csv" not in named] == []


def test_tadpoles_regions_are_read_but_not_from_the_longitudinal_stream(read):
    columns = "ST12SV_UCSFFSX_11_02_15,ST24TA_UCSFFSX_11_02_15,ST71SV_UCSFFSL_02_01_16"
    cohort = read(f"RID,VISCODE,D1,DX,AGE,{columns}\n1,bl,1,MCI,70,1400,3.2,1500")
    assert first(cohort, "brain_st12sv", "brain_st24ta_thickness") == [[1.4, 3.2]]
    for each in (cohort, read_cohort(cohort.to_tidy())):
        assert list(map(input_group, each.measures.values())) == [
            "demographics",
            "regional_volumes",
            "regional_thickness",
        ]


def test_nacc_knows_people_alive_until_it_discontinues_them(read):
    cohort = read(
        "NACCID,VISITYR,VISITMO,VISITDAY,NACCUDSD,NACCDSYR,NACCDSMO\nA,2010,1,1,1,2013,1\nB,2010,1,1,1,8888,88"
    )
    assert cohort.visits.years.round().tolist() == [0, 3, 0]


def test_oasis_3s_form_d1_comes_before_the_cdr(read):
    visits = read(
        "OASISID,days_to_visit,CDRTOT\nOAS30001,0,0.5\nOAS30001,400,0.5\nOAS30001,800,0.5",
        "OASISID,days_to_visit,NORMCOG,DEMENTED,MCIAMEM,PROBAD\nOAS30001,400,1,,,\nOAS30001,807,0,1,,1",
    ).visits
    assert visits.diagnosis.tolist() == ["MCI", "CN", "dementia"]
    assert visits.cause[2] == "alzheimer"
    assert (visits.origin[2] - visits.years[2]) * 365.25 == pytest.approx(7)


@pytest.fixture
def bids(tmp_path):
    def read(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text if name.endswith(".json") else text.replace(",", "\t"))
        return read_cohort(tmp_path).visits

    return read


def test_bids_phenotypes_join_by_session_and_sidecars_explain_codes(bids):
    visits = bids(
        {
            "participants.tsv": "participant_id,age,sex\nsub-01,89+,2\nsub-02,70,O\n",
            "participants.json": json.dumps({"sex": {"Levels": {"1": "male", "2": {"Description": "female"}}}}),
            "sub-01/sub-01_sessions.tsv": "session_id,acq_time\nses-1,1901-03-04T10:00:00Z\nses-2,1903-03-04\n",
            "phenotype/mmse.tsv": "participant_id,session_id,mmse\nsub-01,ses-2,21\nsub-01,ses-1,27\nsub-02,ses-1,26\n",
        }
    )
    assert visits[["age", "mmse"]].round().to_numpy().tolist() == [[89, 27], [91, 21], [70, 26]]
    assert visits.sex.fillna("").tolist() == ["F", "F", ""]


def test_a_sidecars_descriptions_do_not_spoil_what_reads_without_them(bids):
    long = "as judged by a panel, from everything that was known at the visit"
    levels = {"diagnosis": {"AD": f"Dementia, {long}"}, "hand": {"L": "left"}, "frailty": {"3": f"Frail, {long}"}}
    sidecar = json.dumps({name: {"Levels": each} for name, each in levels.items()})
    visits = bids(
        {"participants.tsv": "participant_id,diagnosis,hand,frailty\nsub-1,AD,L,3", "participants.json": sidecar}
    )
    assert visits.loc[0, ["diagnosis", "hand", "frailty"]].tolist() == ["dementia", "L", 3]


@pytest.mark.parametrize(
    ("person", "people", "session", "expected"),
    [
        (
            "ADNI999S9001",
            {"education_level": 16},
            {"logmem_delay": 4, "neurobat_trabscor": 110, "ecogpt_ecogpttotal": 1.5, "ecogsp_ecogptmem": 2},
            {"logical_memory_delayed": 4, "trails_b": 110, "ecog_self_total": 1.5, "ecog_partner_memory": 2},
        ),
        ("AIBL7", {"apoe_gen1": 4, "apoe_gen2": 3}, {"MMS": 26}, {"mmse": 26, "apoe4": 1}),
        ("OASIS10001", {"education_level": 2}, {"MMS": 26}, {"mmse": 26, "education_level": 2}),
    ],
)
def test_clinicas_names_for_each_study(person, people, session, expected, bids):
    def table(columns):
        return pd.DataFrame([columns]).to_csv(index=False)

    files = {"participants.tsv": table({"participant_id": f"sub-{person}", "alternative_id_1": 1, **people})}
    files[f"sub-{person}/sub-{person}_sessions.tsv"] = table({"session_id": "ses-M000", **session})
    assert bids(files).loc[0, list(expected)].to_dict() == expected


PEOPLE = "participant,mmse\nP1,27\nP2,29\nP3,26"


@pytest.mark.parametrize("first_column", ["subject", "participant", ""])
def test_synthseg_volumes(first_column, read):
    parts = ("lateral ventricle", "inferior lateral ventricle", "hippocampus")
    header = ",".join(f"{side} {part}" for side in ("left", "right") for part in parts)
    cohort = read(
        PEOPLE, imaging=f"{first_column},total intracranial,{header}\nP1_T1w,15e5,15000,700,3500,15000,700,3600"
    )
    assert first(cohort, "hippocampus", "ventricles", "icv")[0] == [7.1, 31.4, 1500]
    assert cohort.measures["icv"].source == "synthseg"


def test_fastsurfer_volumes(read):
    cohort = read(PEOPLE, imaging="Measure:volume\tctx-lh-entorhinal\tctx-rh-entorhinal\nP1\t1800\t1700")
    assert (cohort.visits.entorhinal[0], cohort.measures["entorhinal"].source) == (3.5, "fastsurfer")


def test_an_icv_that_cannot_hold_its_brain_is_left_out_and_named(read):
    scans = "Measure:volume\tBrainSegVolNotVent\teTIV\nP1\t1050000\t2450000\nP2\t1150000\t1010000\nP3\t1050000\t1480000"
    cohort = read(PEOPLE, imaging=scans)
    assert first(cohort, "icv") == [[0], [0], [1480]]
    assert "(rows 2, 3). That ICV was left out." in cohort.notices[0]
