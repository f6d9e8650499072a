import pandas as pd
import pytest

from forecog.cohort import CATALOGUE, inspect_tables, read_cohort
from forecog.errors import InputError
from forecog.files import csv_bytes
from tests.cohort import writers

LAYOUTS = {
    writers.tidy: "tidy",
    writers.wide: "tidy",
    writers.adnimerge_2023: "ADNIMERGE",
    writers.adnimerge_2017: "ADNIMERGE",
    writers.adnimerge_from_r: "ADNIMERGE",
    writers.tadpole: "TADPOLE",
    writers.adni_tables: "ADNI tables",
    writers.adni_tables_decoded: "ADNI tables",
    writers.nacc: "NACC UDS",
    writers.oasis_2: "OASIS-2",
    writers.oasis_3: "OASIS-3",
    writers.clinica_bids: "BIDS",
}


@pytest.mark.parametrize("write", LAYOUTS, ids=lambda write: write.__name__)
def test_one_cohort_reads_the_same_in_every_layout_and_after_a_round_trip(write, adnimerge, tmp_path, read):
    table = writers.diagnosed_visits(adnimerge)
    source, carried = write(table, tmp_path)
    cohort = read_cohort(source)
    assert cohort.layout == LAYOUTS[write]
    assert set(cohort.measures) <= set(CATALOGUE)

    expected = writers.truth(table)
    visits = cohort.visits.assign(participant=cohort.visits.participant.str[-5:])
    assert expected[carried].notna().any().all()
    exact = [name for name in carried if name != "age"]
    pd.testing.assert_frame_equal(visits[exact], expected[exact])
    # Some studies give only the month of birth.
    assert (visits.age - expected.age).abs().max() < 0.05
    assert (visits.origin == visits.years).all()

    again = read(csv_bytes(cohort.to_tidy()))
    pd.testing.assert_frame_equal(again.visits[cohort.visits.columns], cohort.visits)
    assert {name: again.measures[name] for name in cohort.measures} == cohort.measures
    assert again.synthetic == cohort.synthetic


def test_a_persons_rows_read_the_same_alone_or_cut_short(adnimerge):
    whole = read_cohort(adnimerge).visits
    for rid in adnimerge.RID.unique()[:8]:
        rows = adnimerge[rid == adnimerge.RID].sort_values("EXAMDATE")
        expected = whole[whole.participant == str(rid)].reset_index(drop=True)
        for kept in (1, 2, len(rows)):
            pd.testing.assert_frame_equal(read_cohort(rows.head(kept)).visits, expected.head(kept))
        assert read_cohort(rows.tail(1)).visits.age.item() == pytest.approx(expected.age.iloc[-1])


def test_the_synthetic_mark_is_kept_and_is_no_measure(adnimerge):
    assert read_cohort(adnimerge).synthetic
    assert "synthetic" not in read_cohort(adnimerge).measures
    assert not read_cohort(adnimerge.drop(columns="SYNTHETIC")).synthetic


def test_adnimerge_folds_screening_into_baseline_and_takes_time_from_dates(read):
    visits = read("""
        RID,VISCODE,EXAMDATE,DX_bl,DX,AGE,MMSE,FAQ,Hippocampus
        7,m06,2010-10-01,EMCI,MCI,70,26,3,
        7,sc,2010-01-05,EMCI,CN,70,28,9,
        7,scmri,2010-02-11,EMCI,,70,,,7100
        7,bl,2010-02-01,EMCI,MCI,70,,1,
        7,m0,2010-02-03,EMCI,,70,,,
        7,nv,2011-02-01,EMCI,Dementia,70,22,9,
        8,f,2010-02-01,,,66,12,,
    """).visits
    assert (visits.years * 365.25).round().tolist() == [0, 242, 365]
    assert visits.iloc[0][["diagnosis", "mci_stage", "mmse", "faq", "hippocampus"]].tolist() == [
        "MCI",
        "early",
        28,
        1,
        7.1,
    ]
    assert visits.origin[0] * 365.25 == pytest.approx(10)
    assert visits.mci_stage[1:].isna().all()


def test_the_screening_diagnosis_fills_only_the_baseline(read):
    visits = read("RID,VISCODE,DX_bl,DX,AGE,MMSE\n1,bl,SMC,,70,29\n1,m12,SMC,,70,28\n2,bl,AD,,80,20").visits
    assert visits.diagnosis.fillna("").tolist() == ["CN", "", "dementia"]
    assert visits.age.tolist() == [70, 71, 80]
    assert visits.cause.isna().all()


def test_limits_are_values_and_missing_codes_count_only_where_impossible(read):
    row = read(
        "RID,VISCODE,AGE,ABETA,TAU,PTAU,MMSE,RAVLT_learning,mPACCdigit\n1,bl,70,>1700,<80,<8,-4,-1,-4"
    ).visits.iloc[0]
    assert row[["abeta", "tau", "ptau", "ravlt_learning", "mpacc_digit"]].tolist() == [1700, 80, 8, -1, -4]
    assert pd.isna(row.mmse)


def test_adni_forms_of_every_phase(read):
    visits = read(
        """
        Phase,RID,VISCODE,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS,DXAD,DXDDUE
        ADNI1,4,bl,bl,2006-01-01,2,,,-4,
        ADNI2,4,v11,m72,,,5,,,1
        ADNI3,4,y1,m144,2018-01-01,,,3,,2
        """,
        "Phase,RID,VISCODE,VISCODE2,EXAMDATE,RGSTATUS\nADNI2,4,v11,m72,2012-02-02,1\nADNI2,4,v12,m78,2012-08-02,1",
        "PHASE,RID,VISCODE,AVTOT1,AVTOT2,AVTOT3,AVTOT4,AVTOT5,AVDEL30MIN\nADNI2,4,v11,3,4,5,6,8,2\nADNI3,4,y1,1,1,0,0,0,0",
        "RID,VISDATE,PTGENDER,PTDOBYY,PTMARRY,PTRACCAT\n4,2017-01-01,2,1936,2,4|5\n4,2005-12-01,-4,1936,1,4|5",
    ).visits
    assert visits.date.dt.strftime("%F").tolist() == ["2006-01-01", "2012-02-02", "2018-01-01"]
    assert visits.diagnosis.tolist() == ["MCI", "dementia", "dementia"]
    assert visits.cause[1:].tolist() == ["alzheimer", "other"]
    assert visits.filter(like="ravlt").iloc[1].tolist() == [26, 5, 6, 75]
    assert pd.isna(visits.ravlt_percent_forgetting[2])
    assert visits.loc[0, ["sex", "marital_status", "race"]].tolist() == ["F", "married", "More than one"]
    assert visits.age[0] == pytest.approx(69.5, abs=0.01)


def test_adni_forms_that_were_merged_into_one_table(read):
    visits = read("""
        RID,VISCODE2,EXAMDATE,PTGENDER,PTDOB,PTEDUCAT,DIAGNOSIS,MMSCORE
        "10,004",sc,2019-12-20,1,01/1950,16,,
        "10,004",bl,2020-01-15,,,,1,29
        "10,004",m12,2021-01-15,,,,2,26
    """).visits
    assert visits.participant.tolist() == ["10004"] * 2
    assert visits[["sex", "education", "mmse"]].to_numpy().tolist() == [["M", 16, 29], ["M", 16, 26]]
    assert visits.age.round(1).tolist() == [70, 71]


def test_a_later_form_under_an_early_code_stays_out_of_that_visit(read):
    visits = read(
        "RID,VISCODE2,EXAMDATE,DIAGNOSIS\n4,bl,2006-01-01,1",
        "RID,VISCODE2,VISDATE,MMSCORE\n4,sc,2011-05-01,21",
    ).visits
    assert visits.mmse.fillna(0).tolist() == [0, 21]


def test_adni_samples_that_failed_their_checks_are_left_out(read, problems):
    visits = "RID,VISCODE2,EXAMDATE,DIAGNOSIS\n1,bl,2020-01-01,1\n2,bl,2020-01-01,1"
    cohort = read(
        visits,
        "RID,SCANDATE,TRACER,SUMMARY_SUVR,CENTILOIDS,qc_flag\n1,2020-01-21,FBB,1.0,-4,2\n2,2020-01-01,FBP,1.4,70,0",
        "RID,EXAMDATE,ST10CV,OVERALLQC\n1,2020-01-01,1500000,Fail\n2,2020-01-01,1400000,Partial",
    )
    assert cohort.visits[["fbb", "av45", "centiloids", "icv"]].fillna(0).to_numpy().tolist() == [
        [1, 0, -4, 0],
        [0, 0, 0, 1400],
    ]
    assert cohort.visits.origin[0] * 365.25 == pytest.approx(20)
    (problem,) = problems(visits, "RID,EXAMDATE,ST10CV,BASETP1\n1,2020-01-01,1500000,x")
    assert "later ones too" in problem.what


NACC = """
    NACCID,VISITYR,VISITMO,VISITDAY,NACCAGE,EDUC,NACCUDSD,NACCETPR,NACCMMSE,MOCATOTS,TRAILB,NACCYOD,NACCMOD,NACCIDEM,NPTHAL
    NACC1,2013,5,1,88,12,2,99,27,-4,96,2016,5,1,4
    NACC1,2016,5,29,91,12,4,1,-4,17,996,2016,5,1,4
    NACC2,2016,5,20,70,99,4,2,96,17,-4,8888,88,8,-4
"""


def test_nacc_codes_causes_and_deaths(read):
    cohort = read(NACC)
    visits = cohort.visits
    assert visits.diagnosis.tolist() == ["nondemented", "dementia", "dead", "dementia"]
    assert visits.cause.fillna("").tolist() == ["", "alzheimer", "", "other"]
    assert visits.years[2] == visits.years[1]
    assert visits.trails_b.fillna(0).tolist() == [96, 0, 0, 0]
    assert visits.age[0] == 88
    assert visits.loc[2, list(cohort.measures)].isna().all()
    assert not {"naccidem", "npthal"} & set(cohort.measures)


def test_moca_stands_in_for_mmse_and_is_marked(read):
    cohort = read(NACC)
    assert cohort.visits.loc[:1, ["moca", "mmse", "mmse_converted"]].fillna(-1).to_numpy().tolist() == [
        [-1, 27, 0],
        [18, 24, 1],
    ]
    assert any("converted from MoCA" in note for note in cohort.notes)
    scores = read_cohort(pd.DataFrame({"participant": range(100, 131), "moca": range(31)})).visits.mmse
    assert scores.is_monotonic_increasing
    assert scores[[0, 1, 9, 10, 21, 23, 26, 27, 30]].tolist() == [6, 9, 15, 16, 27, 28, 29, 30, 30]
    assert "mmse" not in read("RID,VISCODE,AGE,MOCA\n1,bl,70,20").measures


def test_nacc_faq_is_prorated_over_the_items_that_apply(read):
    header = "NACCID,BILLS,TAXES,SHOPPING,GAMES,STOVE,MEALPREP,EVENTS,PAYATTN,REMDATES,TRAVEL,NACCUDSD"
    visits = read(f"{header}\nA,8,8,1,1,1,1,1,1,1,1,3\nB,8,9,9,-4,1,1,1,1,1,1,3").visits
    assert visits.faq.fillna(-1).tolist() == [10, -1]


def test_oasis_3_from_xnat_with_deaths_and_causes(read):
    visits = read(
        """
        ADRC_ADRCCLINICALDATA ID,Subject,ageAtEntry,mmse,cdr,sumbox,dx1,apoe
        OAS30001_ClinicalData_d0000,OAS30001,70,28,0.5,1,AD Dementia,24
        OAS30001_ClinicalData_d0731,OAS30001,70,20,1,5,AD dem w/depresss,24
        OAS30002_ClinicalData_d0000,OAS30002,80,20,2,9,"Non AD dem, Other primary",33
        """,
        "OASISID,AgeatEntry,AgeatDeath\nOAS30001,70,75.5",
    ).visits
    assert visits.years.round(2).tolist() == [0, 2, 5.5, 0]
    assert visits.diagnosis.tolist() == ["MCI", "dementia", "dead", "dementia"]
    assert visits.cause.fillna("").tolist() == ["", "alzheimer", "", "other"]


def test_plain_bids_reports_faults_by_session_file(tmp_path):
    (tmp_path / "participants.tsv").write_text(
        "participant_id\tsex\tage\tprs\nsub-01\tF\t70\t0.4\nsub-02\tM\t75\tn/a\n"
    )
    (tmp_path / "sub-01").mkdir()
    sessions = tmp_path / "sub-01" / "sub-01_sessions.tsv"
    sessions.write_text("session_id\tmmse\tdiagnosis\nses-M00\t29\tCN\nses-M18\t26\tMCI\n")
    cohort = read_cohort(tmp_path / "participants.tsv")
    assert cohort.visits[["years", "age", "prs"]].fillna(0).to_numpy().tolist() == [[0, 70, 0.4], [1.5, 71.5, 0]]
    assert cohort.empty_participants == ("sub-02",)
    sessions.write_text("session_id\tmmse\nses-M00\t29\nses-M18\t62\n")
    (problem,) = inspect_tables(tmp_path).problems
    assert (problem.file, problem.rows) == (str(sessions), (3,))


def test_studies_are_not_pooled_by_accident(read):
    with pytest.raises(InputError, match="different layouts"):
        read(NACC, "RID,VISCODE,AGE\n1,bl,70")
