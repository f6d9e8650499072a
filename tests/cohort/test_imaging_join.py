import pandas as pd
import pytest

from forecog.cohort import read_cohort
from forecog.errors import InputError
from forecog.files import csv_bytes

VISITS = """
    RID,VISCODE,EXAMDATE,DX,AGE,Hippocampus,Ventricles
    413,bl,2020-01-01,MCI,70,9000,30000
    413,m12,2021-01-01,MCI,70,9000,31000
    2,bl,2020-06-01,CN,75,9000,20000
"""
HEADER = "participant,session,date,fingerprint,synthetic,qc,hippocampus_ml,frontal_ml,csf_glcm_Contrast"


def features(*scans):
    """Each scan is its participant, session, date and hippocampus, and perhaps its QC."""
    cells = (f"{scan},ok".split(",") for scan in scans)
    return "\n".join(
        [HEADER, *(f"{who},{session},{day},v1,False,{qc},{ml},150,0.4" for who, session, day, ml, qc, *_ in cells)]
    )


def volumes(cohort, name="hippocampus"):
    return cohort.visits[name].fillna(0).round(3).tolist()


def test_scans_replace_the_tables_volumes_and_keep_their_source(read):
    cohort = read(VISITS, imaging=features("ADNI002S0413,,2020-01-31,7", "002_S_0413,,2020-12-20,6.5"))
    assert volumes(cohort) == [0, 7, 6.5]
    assert volumes(cohort, "ventricles") == [20, 30, 31]
    assert ((cohort.visits.origin - cohort.visits.years) * 365.25).round().tolist() == [0, 30, 0]
    described = {name: (each.modality, each.source) for name, each in cohort.measures.items() if each.source}
    assert described == {
        "ventricles": ("mri", "freesurfer"),
        "hippocampus": ("mri", "forecog:v1"),
        "frontal": ("mri", "forecog:v1"),
        "csf_glcm_Contrast": ("radiomics", "forecog:v1"),
    }
    assert not cohort.synthetic
    again = read(csv_bytes(cohort.to_tidy()))
    assert again.measures == cohort.measures
    pd.testing.assert_frame_equal(again.visits, cohort.visits)


def test_nothing_later_than_the_window_gets_in_and_what_is_left_is_reported(read):
    scans = features("413,M000,2020-04-01,7", "2,,2020-06-01,8", "999,,2020-01-01,5")
    cohort = read(VISITS, imaging=scans)
    assert volumes(cohort) == [8, 0, 0]
    assert [notice.split(": ")[-1] for notice in cohort.notices] == ["999 (row 4).", "413 (row 2)."]
    assert not any("413" in note for note in cohort.notes)
    assert volumes(read(VISITS, imaging=scans, imaging_window=91)) == [8, 7, 0]


def test_a_visit_takes_its_nearest_sound_scan(read):
    scans = features("413,,2020-01-01,1,doubtful", "413,,2020-02-20,2", "413,,2019-12-20,3", "2,,2020-06-01,4,doubtful")
    cohort = read(VISITS, imaging=scans)
    assert volumes(cohort) == [4, 3, 0]
    assert any("doubtful" in notice for notice in cohort.notices)


def test_scans_without_dates_match_by_session_or_to_an_only_visit(read):
    assert volumes(read(VISITS, imaging=features("413,M012,,6", "413,,,5", "2,,,8"))) == [8, 0, 6]
    tidy = "participant,years,mmse\nP-1,0,29\nP-1,1.05,28\nP-2,0,28\nP-3,0,28"
    assert volumes(read(tidy, imaging=features("P1,M012,,6", "P2,01,2020-01-01,7", "P3,I45108,,8"))) == [0, 6, 7, 0]
    oasis = "Subject ID,MRI ID,MR Delay,CDR\nOAS2_0001,OAS2_0001_MR1,0,0\nOAS2_0001,OAS2_0001_MR2,457,0"
    assert volumes(read(oasis, imaging=features("OAS20001MR2,,,6", "OAS20001,MR1,,7"))) == [7, 6]


def test_an_id_that_could_be_two_people_matches_neither(read):
    assert volumes(read("participant,mmse\n1-11,28\n11-1,27\nB,26", imaging=features("111,,,6", "B,,,7"))) == [0, 0, 7]


@pytest.mark.parametrize(
    ("scans", "message"),
    [
        ([features("2,,,8"), features("413,bl,,7").replace("v1", "v2")], 'fingerprints "v1", "v2"'),
        (features("77,,,8"), "no scan matches a visit"),
        (features(), "no rows"),
        ("colour,size\nred,1", "not those of imaging features"),
        ("Measure:volume\teTIV\n2_bl.long.2\t1400000", "later ones too"),
        ("Measure:volume\teTIV\n0\t1400000\n1\t1400000\n2\t1400000", "--subjects"),
        ("Measure:volume\tLeft-Hippocampus\tRight-Hippocampus\n2_bl\t0.24\t0.25", "outside 0.5-20 ml"),
    ],
)
def test_unusable_imaging_is_refused(scans, message, read):
    with pytest.raises(InputError, match=message):
        read(VISITS, imaging=scans)


def test_freesurfer_tables_are_merged_and_matched_by_folder_name(read):
    aseg = """
        Measure:volume Left-Hippocampus Right-Hippocampus CSF EstimatedTotalIntraCranialVol
        sub-ADNI002S0413_ses-M000 3500 3600 1200 1500000
        002_S_0413_2021-01-11 3300 0 1200 1510000
        002_S_9999_bl 1000 1000 1200 1500000
    """
    left, right = (
        f"{side}.aparc.volume\t{side}_entorhinal_volume\nsub-ADNI002S0413_ses-M000\t1800" for side in ("lh", "rh")
    )
    cohort = read(VISITS, imaging=[aseg, left, right])
    assert volumes(cohort) == [0, 7.1, 0]
    assert volumes(cohort, "icv") == [0, 1500, 1510]
    assert volumes(cohort, "entorhinal") == [0, 3.6, 0]
    assert cohort.measures["entorhinal"].source == "freesurfer"
    assert "csf" not in cohort.measures
    assert "both hemispheres" in read(VISITS, imaging=[aseg, left]).notices[0]


def test_the_output_folder_of_mri_and_its_synthetic_mark(tmp_path):
    (tmp_path / "features.csv").write_text(features("A,,,7").replace("False", "True"))
    cohort = read_cohort(pd.DataFrame({"participant": ["A"], "mmse": [28]}), imaging=tmp_path)
    assert (volumes(cohort), cohort.synthetic) == ([7], True)


def test_a_scan_handed_over_for_a_forecast_joins_the_latest_visit(read):
    scan = pd.DataFrame(
        {"participant": ["head"], "date": ["2021-01-21"], "fingerprint": ["v1"], "hippocampus_ml": [6.0]}
    )
    one_person = read(VISITS.rstrip().rsplit("\n", 1)[0])
    cohort = one_person.with_latest_scan(scan)
    assert volumes(cohort) == [0, 6]
    assert (cohort.visits.origin - cohort.visits.years)[1] * 365.25 == pytest.approx(20)
    assert cohort.measures["hippocampus"].source == "forecog:v1"
    assert volumes(one_person) == [9, 9]
    assert volumes(read(VISITS).with_latest_scan(scan.assign(participant="002_S_0413"))) == [0, 0, 6]
    with pytest.raises(InputError, match='"head" cannot be placed'):
        read(VISITS).with_latest_scan(scan)
