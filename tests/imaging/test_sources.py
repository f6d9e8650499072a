"""Finding scans reads names and headers only, so most of these files are empty."""

import json

import nibabel as nib
import numpy as np
import pytest
from pydicom import Dataset, dcmread

from forecog.errors import InputError
from forecog.imaging.sources import converted, find_scans, with_spm_maps
from tests.imaging.dicom_series import write_series

VOLUME = np.random.default_rng(0).integers(1, 999, (6, 8, 10))
AFFINE = np.array([[2.0, 0, 0, -5], [0, 3, 0, -7], [0, 0, 4, 11], [0, 0, 0, 1]])


def make(root, *names, text=""):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def described(source):
    return [(scan.name, scan.participant, scan.session, scan.date) for scan in find_scans(source).scans]


def test_loose_files_keep_their_ids_and_get_bids_labels(tmp_path):
    make(tmp_path, "007.nii.gz", "002_S_0295.nii", "more/B.NII", "c/T1.nii", "._007.nii.gz", "notes.txt")
    assert described(tmp_path) == [
        ("sub-002S0295", "002_S_0295", "", ""),
        ("sub-007", "007", "", ""),
        ("sub-B", "B", "", ""),
        ("sub-c", "c", "", ""),
    ]
    assert described(tmp_path / "007.nii.gz") == [("sub-007", "007", "", "")]


def test_ids_that_share_a_label_stay_apart(tmp_path):
    scans = find_scans(make(tmp_path, "1_12.nii", "11_2.nii", "a/x.nii", "b/X.nii", "李.nii", "王.nii")).scans
    assert len({scan.name.lower() for scan in scans}) == 6
    assert all(scan.name.removeprefix("sub-").isalnum() and scan.name.isascii() for scan in scans)


def test_one_name_in_two_folders_is_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match=r"would both be sub-P1\. List the scans in a CSV"):
        find_scans(make(tmp_path, "baseline/P1.nii", "year1/P1.nii"))


def test_bids_gives_its_t1_scans_with_their_dates(tmp_path):
    make(
        tmp_path,
        "sub-01/ses-M000/anat/sub-01_ses-M000_T1w.nii.gz",
        "sub-01/ses-M000/anat/sub-01_ses-M000_FLAIR.nii.gz",
        "sub-01/ses-M000/func/sub-01_ses-M000_task-rest_bold.nii.gz",
        "sub-01/ses-M012/anat/sub-01_ses-M012_run-01_T1w.nii.gz",
        "sub-01/ses-M012/anat/sub-01_ses-M012_run-02_T1w.nii.gz",
        "sub-02/anat/sub-02_part-mag_T1w.nii",
        "sub-02/anat/sub-02_part-phase_T1w.nii",
        "sub-03/anat/sub-03_T1w.nii",
        "derivatives/other/sub-01/anat/sub-01_desc-preproc_T1w.nii.gz",
    )
    sessions = "session_id\texamination_date\nses-M000\t2010-01-05\nses-M012\t2011-01-09\n"
    make(tmp_path, "sub-01/sub-01_sessions.tsv", text=sessions)
    scans = "filename\tacq_time\nanat/sub-01_ses-M012_run-01_T1w.nii.gz\t2011-02-01T09:30:00\n"
    make(tmp_path, "sub-01/ses-M012/sub-01_ses-M012_scans.tsv", text=scans)
    make(tmp_path, "sub-02/anat/sub-02_part-mag_T1w.json", text=json.dumps({"AcquisitionDateTime": "2015-06-07T08:00"}))
    make(tmp_path, "sub-03/sub-03_scans.tsv", text="filename\tacq_time\nanat/sub-03_T1w.nii\t1900-01-01T00:00:00\n")
    assert described(tmp_path) == [
        ("sub-01_ses-M000", "01", "M000", "2010-01-05"),
        ("sub-01_ses-M012_run-01", "01", "M012", "2011-02-01"),
        ("sub-01_ses-M012_run-02", "01", "M012", "2011-01-09"),
        ("sub-02_ses-20150607", "02", "", "2015-06-07"),
        ("sub-03", "03", "", ""),
    ]
    assert find_scans(tmp_path).passed_over == 3


def test_adni_tree_gives_the_best_t1_of_each_visit(tmp_path):
    def image(description, day, number):
        name = f"ADNI_002_S_0295_MR_{description}_Br_20070319113623975_S13408_I{number}.nii"
        return f"ADNI/002_S_0295/{description}/{day}_08_20_30.0/I{number}/{name}"

    best = image("MPR__GradWarp__B1_Correction__N3__Scaled", "2006-04-18", 3)
    make(
        tmp_path,
        image("MP-RAGE", "2006-04-18", 1),
        image("MPR-R__GradWarp__B1_Correction__N3__Scaled", "2006-04-18", 2),
        best,
        image("MPR__GradWarp__B1_Correction__N3__Scaled_2", "2006-04-18", 4),
        image("MPR__GradWarp__B1_Correction__Mask", "2006-04-18", 5),
        image("Axial_T2-FLAIR", "2006-11-02", 6),
        "ADNI/941_S_10002/MPRAGE_Repeat/2023-05-01_10_00_00.0/I7/a.dcm",
        "ADNI/941_S_10002/Accelerated_Sagittal_MPRAGE/2024-05-01_10_00_00.0/I8/a.dcm",
        "ADNI/941_S_10002/MPRAGE/2023-05-01_09_50_00.0/S9/a.dcm",
    )
    found = find_scans(tmp_path)
    assert [(scan.participant, scan.date, scan.path.name) for scan in found.scans] == [
        ("002_S_0295", "2006-04-18", (tmp_path / best).name),
        ("941_S_10002", "2023-05-01", "S9"),
        ("941_S_10002", "2024-05-01", "I8"),
    ]
    assert found.passed_over == 6
    assert described(tmp_path / best) == [("sub-002S0295_ses-20060418", "002_S_0295", "", "2006-04-18")]


def test_an_adni_file_out_of_its_folder_has_no_date(tmp_path):
    make(tmp_path, "ADNI_002_S_0295_MR_MPR__N3_Br_20070319113623975_S13408_I45108.nii")
    assert described(tmp_path) == [("sub-002S0295_ses-I45108", "002_S_0295", "I45108", "")]


def test_dicom_gives_the_t1_series_as_it_was_written(tmp_path):
    write_series(tmp_path / "export", VOLUME + 1, AFFINE, description="AAHead_Scout_MPR_sag", number=1)
    write_series(tmp_path / "export", VOLUME, AFFINE, description="t1_mpr_sag_p2_iso", number=2)
    write_series(tmp_path / "export", np.tile(VOLUME, 2), AFFINE, description="t2_space", number=3)
    write_series(tmp_path / "P2" / "series", VOLUME, AFFINE, patient="Anonymous", date="20210203")
    for file in (tmp_path / "P2" / "series").iterdir():
        file.rename(file.with_suffix(""))
    assert described(tmp_path) == [
        ("sub-P01_ses-20200131", "P01", "", "2020-01-31"),
        ("sub-P2_ses-20210203", "P2", "", "2021-02-03"),
    ]
    for scan in find_scans(tmp_path).scans:
        with converted(scan) as path:
            image = nib.as_closest_canonical(nib.load(path))
            np.testing.assert_array_equal(image.get_fdata(), VOLUME)
            np.testing.assert_allclose(image.affine, AFFINE, atol=1e-4)
        assert not path.exists()


MPRAGE = {"ScanningSequence": ["GR", "IR"], "EchoTime": 3, "SliceThickness": 1, "PixelSpacing": [1, 1]}


@pytest.mark.parametrize(
    ("rival", "tags"),
    [
        ("t1_se_tra", {"MRAcquisitionType": "2D", "SliceThickness": 5}),
        ("t1_mp2rage_sag_INV1", MPRAGE),
        ("t1_mp2rage_sag_T1_Images", MPRAGE),
        ("t1_mp2rage", MPRAGE | {"ImageType": ["DERIVED", "PRIMARY", "T1 MAP"]}),
        ("t1_mprage", MPRAGE | {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        ("T1w_MPR_vNav", {"ScanningSequence": "EP", "SliceThickness": 8}),
        ("t1_mprage_vnav", MPRAGE | {"SliceThickness": 8}),
        ("t1_mprage", MPRAGE | {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}),
        ("t1_mprage", MPRAGE | {"ContrastBolusAgent": "Gadovist"}),
        ("t1_mprage_post", MPRAGE),
        ("t1_like_space", MPRAGE | {"ScanningSequence": "SE", "EchoTime": 390}),
        ("t1_vibe", MPRAGE | {"ScanningSequence": "GR"}),
    ],
)
def test_a_dicom_series_is_chosen_by_geometry_and_sequence_before_its_name(tmp_path, rival, tags):
    write_series(tmp_path / "rival", VOLUME, AFFINE, description=rival, number=1, **tags)
    write_series(tmp_path / "t1", VOLUME, AFFINE, description="series 5", number=5, **MPRAGE)
    (scan,) = find_scans(tmp_path).scans
    assert (scan.path.name, scan.contrast_agent) == ("t1", False)


def test_a_multi_frame_whole_head_beats_a_slab(tmp_path):
    write_series(tmp_path / "slab", VOLUME, AFFINE, description="t1_mprage", number=1, **MPRAGE)
    write_series(tmp_path / "whole", VOLUME[..., :1], AFFINE, number=2, SliceThickness=None, PixelSpacing=None)
    (file,) = (tmp_path / "whole").iterdir()
    image, shared, measures = dcmread(file), Dataset(), Dataset()
    measures.update({"SliceThickness": 1, "PixelSpacing": [1, 1]})
    shared.PixelMeasuresSequence = [measures]
    image.update({"NumberOfFrames": 176, "SharedFunctionalGroupsSequence": [shared]})
    image.save_as(file)
    assert [scan.path.name for scan in find_scans(tmp_path).scans] == ["whole"]


def test_series_without_an_acquisition_date_are_dated_by_their_study(tmp_path):
    for date in ("20200131", "20220131"):
        write_series(tmp_path / date, VOLUME, AFFINE, date=date, AcquisitionDate=None)
    assert [scan.date for scan in find_scans(tmp_path).scans] == ["2020-01-31", "2022-01-31"]


def test_gadolinium_is_read_from_headers_and_names(tmp_path):
    write_series(tmp_path / "A", VOLUME, AFFINE, patient="A", ContrastBolusAgent="Dotarem")
    write_series(tmp_path / "B", VOLUME, AFFINE, patient="B", description="Ax T1 BRAVO +C")
    write_series(tmp_path / "C", VOLUME, AFFINE, patient="C", description="MPRAGE pre-gad", ContrastBolusAgent="NONE")
    make(tmp_path, "bids/sub-D_ce-gad_T1w.nii", "bids/sub-E_ce-none_T1w.nii", "bids/sub-F_T1w.nii")
    make(tmp_path, "bids/sub-F_T1w.json", text='{"ContrastBolusIngredient": "GADOLINIUM"}')
    assert [scan.participant for scan in find_scans(tmp_path).scans if scan.contrast_agent] == ["A", "B", "D", "F"]


def test_oasis_gives_the_first_raw_scan_of_each_session(tmp_path):
    stems = [
        "disc1/OAS1_0001_MR1/FSL_SEG/OAS1_0001_MR1_mpr_n4_anon_111_t88_masked_gfc_fseg",
        "disc1/OAS1_0001_MR1/PROCESSED/MPRAGE/SUBJ_111/OAS1_0001_MR1_mpr_n4_anon_sbj_111",
        "disc1/OAS1_0001_MR1/PROCESSED/MPRAGE/T88_111/OAS1_0001_MR1_mpr_n4_anon_111_t88_gfc",
        *(f"disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-{run}_anon" for run in (1, 2)),
        "OAS2_0004_MR1/OLD/OAS2_0004_MR1_mpr-1_anon",
        *(f"OAS2_0004_MR{visit}/RAW/mpr-{run}.nifti" for visit in (1, 2) for run in (1, 2)),
    ]
    scans = find_scans(make(tmp_path, *(stem + half for stem in stems for half in (".hdr", ".img")))).scans
    assert [(scan.participant, scan.session, scan.path.name) for scan in scans] == [
        ("OAS1_0001", "MR1", "OAS1_0001_MR1_mpr-1_anon.hdr"),
        ("OAS2_0004", "MR1", "mpr-1.nifti.hdr"),
        ("OAS2_0004", "MR2", "mpr-1.nifti.hdr"),
    ]
    assert [file.suffix for file in scans[0].files()] == [".hdr", ".img"]


def test_a_freesurfer_subject_gives_its_least_processed_volume(tmp_path):
    subjects = ("bert", "sub-01_ses-M06", "fsaverage", "bert.long.base")
    volumes = ("T1.mgz", "aseg.mgz", "orig.mgz", "orig/001.mgz")
    make(tmp_path, "loose.mgz", *(f"{subject}/mri/{volume}" for subject in subjects for volume in volumes))
    found = [(scan.name, scan.path.name) for scan in find_scans(tmp_path).scans]
    assert found == [("sub-01_ses-M06", "orig.mgz"), ("sub-bert", "orig.mgz"), ("sub-loose", "loose.mgz")]


def test_people_whom_an_anonymiser_gave_one_id_are_not_merged(tmp_path):
    for person in ("A", "B"):
        write_series(tmp_path / person, VOLUME, AFFINE, patient="SUBJECT", study=person)
    with pytest.raises(InputError, match="would both be sub-SUBJECT_ses-20200131"):
        find_scans(tmp_path)


def test_a_damaged_dicom_series_is_refused_by_name(tmp_path):
    write_series(tmp_path / "gap", VOLUME, AFFINE)
    (tmp_path / "gap" / "2-004.dcm").unlink()
    make(tmp_path, "junk/1.dcm", text="not DICOM")
    gap, junk = find_scans(tmp_path).scans
    with pytest.raises(InputError, match="gap: slices are missing"), converted(gap):
        pass
    with pytest.raises(InputError, match="junk holds no DICOM series"), converted(junk):
        pass


@pytest.mark.parametrize(
    "text",
    [
        "participant,date,path\n007,2020-01-31,a  b.nii\n007,2020-01-31,c.nii\nsub-8,,dicom\n",
        "\ufeffScans of 2020\r\n\r\nPath; Participant_ID ;Scan Date;notes\r\n"
        "a  b.nii;007;31.01.2020;\r\n;;;\r\n./c.nii;007;31.01.2020;repeat\r\nc.nii;007;31.01.2020;\r\ndicom/;8;NA;\r\n",
    ],
    ids=["clean", "as saved"],
)
def test_a_listing_says_whose_each_scan_is(tmp_path, text):
    write_series(tmp_path / "dicom" / "t1", VOLUME, AFFINE, date="20190505")
    scans = find_scans(make(tmp_path, "scans.csv", text=text) / "scans.csv").scans
    assert [(scan.name, scan.participant, scan.date, scan.path) for scan in scans] == [
        ("sub-007_ses-20200131", "007", "2020-01-31", tmp_path / "a  b.nii"),
        ("sub-007_ses-20200131_run-2", "007", "2020-01-31", tmp_path / "c.nii"),
        ("sub-8_ses-20190505", "8", "2019-05-05", tmp_path / "dicom" / "t1"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant,date\n1,2020-01-01\n", 'has no column "path"'),
        ("participant,date,path\n1,01/02/2020,a.nii\n", "row 2 has a date that could be day-first or month-first"),
        ("participant,date,path\n1,soon,a.nii\n", "row 2 has a date that cannot be read"),
        ("participant,path\n1,a.nii\n,b.nii\n", "row 3 lacks a participant or a path"),
        ("participant,path\n1,a.nii\n2,b,c.nii\n", "row 3 has more or fewer cells"),
    ],
)
def test_a_bad_listing_is_refused_with_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        find_scans(make(tmp_path, "scans.csv", text=text) / "scans.csv")


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "does not exist"), ("scans.zip", "Unpack an archive"), (".", "no T1 scan")]
)
def test_an_input_without_scans_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        find_scans(make(tmp_path, "scans.zip") / name)


def test_links_are_followed_but_not_in_circles_and_results_are_not_scans(tmp_path):
    make(tmp_path, "store/blob", "store/deep/b.nii", "in/out/.forecog/lock", "in/out/sub-a/anat/sub-a_T1w.nii")
    (tmp_path / "in" / "a.nii").symlink_to(tmp_path / "store" / "blob")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "store" / "deep")
    (tmp_path / "in" / "circle").symlink_to(tmp_path / "in")
    assert [scan.name for scan in find_scans(tmp_path / "in").scans] == ["sub-a", "sub-b"]


def test_participants_are_chosen_by_id_or_label(tmp_path):
    found = find_scans(make(tmp_path, "a_1.nii", "b.nii", "c_2.nii"))
    assert [scan.participant for scan in found.of(["sub-a1", "c_2"])] == ["a_1", "c_2"]
    with pytest.raises(InputError, match="no T1 scan of sub-z"):
        found.of(["b", "z"])


def test_spm_maps_are_matched_to_their_own_scan_and_are_not_scans(tmp_path):
    make(tmp_path, "in/a.nii", "in/c1a.nii", "in/c2a.nii", "in/mwc1a.nii", "in/y_a.nii", "in/b.nii", "in/mx.nii")
    make(tmp_path, "in/p/T1.nii", "in/q/T1.nii", "in/spm/deep/c1b.nii.gz", "in/spm/deep/c2b.nii.gz")
    make(tmp_path, "in/spm/c1T1.nii", "in/spm/c2T1.nii")
    scans = with_spm_maps(find_scans(tmp_path / "in").scans, tmp_path / "in" / "spm")
    assert {scan.participant: scan.spm_maps[2].relative_to(tmp_path).as_posix() for scan in scans} == {
        "a": "in/c3a.nii",
        "b": "in/spm/deep/c3b.nii.gz",
        "mx": "in/c3mx.nii",
        "p": "in/p/c3T1.nii",
        "q": "in/q/c3T1.nii",
    }
