"""Resuming, replacing and splitting a batch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from forecog.cohort import read_cohort
from forecog.errors import ForecogError, InputError
from forecog.imaging import Method, gather_scans, job, measure_scan, process_scans
from forecog.imaging.derivatives import OutputFolder
from forecog.imaging.method import VERSIONS
from forecog.imaging.sources import Scan
from forecog.workers import Workers
from tests.imaging.conftest import COARSE, contents

STORED = Path(__file__).parents[1] / "stored" / "v1" / "mri"


def table(folder):
    return pd.read_csv(folder / "features.csv", dtype={"participant": str}).set_index("participant")


def test_a_finished_run_is_reused_without_loading_the_kernels(scans, out, finished):
    script = (
        "import sys; from forecog.cli.app import run; print(run(sys.argv[1:]), {'numba', 'scipy'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", script, "mri", scans, out, "--voxel-size", "4"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.startswith("3 scans finished (0 in this run)")
    assert said.endswith("0 set()\n")
    assert contents(out) == contents(finished)


def test_importing_the_package_is_light():
    script = "import sys, forecog.imaging; print({'numba', 'scipy', 'pandas', 'nibabel'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_shards_add_up_to_the_same_files(mri, scans, finished, tmp_path):
    first = mri(scans, tmp_path, "--shard", "2/2")
    assert list(table(tmp_path).index) == ["b"]
    assert "2 scans not measured yet" in first.err
    assert [mri(scans, tmp_path, "--shard", shard).code for shard in ("5/5", "1/2")] == [0, 0]
    assert contents(tmp_path) == contents(finished)


def test_a_dask_cluster_gives_the_same_files(scans, out, finished, dask_scheduler):
    shutil.rmtree(out / "sub-b")
    steps = []
    batch = process_scans(
        scans, out, method=COARSE, workers=Workers(scheduler=dask_scheduler), progress=lambda *step: steps.append(step)
    )
    assert (batch.measured, [step[1:] for step in steps]) == (1, [(0, 1), (1, 1)])
    assert contents(out) == contents(finished)


def test_a_worker_that_is_set_up_differently_stops_the_run(scans, tmp_path):
    def run(release):
        job.run(job.ScanJob(Scan(scans / "a.nii.gz", "a"), OutputFolder(tmp_path), COARSE, False, False, None, release))

    with pytest.raises(ForecogError, match=r"not 0\.0\.1"):
        run("0.0.1")
    with pytest.raises(ForecogError, match="shared file system"):
        run(job.__version__)


def test_participant_and_group_levels(mri, scans, segmented, tmp_path):
    assert "no results to gather" in mri(scans, tmp_path, "group").err
    assert mri(scans, tmp_path, "participant", "--participant-label", "sub-a", "c").code == 0
    (tmp_path / "features.csv").unlink()
    assert mri(scans, tmp_path, "group").code == 0
    assert (list(table(tmp_path).index), len(segmented)) == (["a", "c"], 2)


def test_one_scan_alone_gives_its_row_and_writes_nothing(own_scans, finished, segmented, monkeypatch):
    monkeypatch.chdir(own_scans)
    before = contents(own_scans)
    row = measure_scan("b.nii.gz", participant="P7", date=pd.Timestamp("2021-03-31"), method=COARSE)
    assert row.iloc[0, :5].tolist() == ["P7", "", "2021-03-31", COARSE.fingerprint, True]
    assert row.iloc[0, 6:-4].tolist() == pytest.approx(
        table(finished).loc["b"].iloc[5:-4].tolist(), rel=1e-12, nan_ok=True
    )
    assert contents(own_scans) == before
    with pytest.raises(InputError, match="holds 3 T1 scans"):
        measure_scan(own_scans, participant="P7")
    with pytest.raises(InputError, match="not YYYY-MM-DD"):
        measure_scan("b.nii.gz", participant="P7", date="01/02/2021")


def test_bad_scans_are_refused_by_name_and_the_rest_go_on(mri, own_scans, out, monkeypatch):
    whole = (own_scans / "a.nii.gz").read_bytes()
    (own_scans / "0cut.nii.gz").write_bytes(whole[: len(whole) // 2])
    (own_scans / "0empty.nii").touch()
    nib.Nifti1Image(np.ones((9, 9, 9, 2), np.uint8), np.eye(4)).to_filename(own_scans / "0series.nii")
    nib.Nifti1Image(np.zeros((48, 48, 48), np.uint8), np.diag([4, 4, 4, 1])).to_filename(own_scans / "0blank.nii")
    shutil.rmtree(out / "sub-c")
    run = mri(own_scans, out)
    failures = pd.read_csv(out / "failures.csv", index_col="participant")
    assert (run.code, list(table(out).index)) == (3, ["a", "b", "c"])
    assert list(failures.index) == ["0blank", "0cut", "0empty", "0series"]
    assert all(
        path in reason and reason in run.err for path, reason in zip(failures.path, failures.reason, strict=True)
    )
    assert "truncated" in failures.reason["0cut"]
    assert not list(out.glob("sub-0*"))

    for bad in own_scans.glob("0*"):
        bad.unlink()
    assert mri(own_scans, out).code == 0
    assert not (out / "failures.csv").exists()


def test_odd_file_names_stay_text(mri, scans, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    shutil.copy(scans / "a.nii.gz", folder / os.fsdecode(b"=M\xfcller<b>.nii.gz"))
    (folder / os.fsdecode(b"\x1b[2J\xff.nii")).touch()
    run = mri(folder, out := tmp_path / "out")
    assert (run.code, "\x1b" in run.err) == (3, False)
    assert list(table(out).index) == ["'=M\\udcfcller<b>"]
    assert "<b>" not in next(out.glob("sub-*/anat/*.html")).read_text()


def test_a_fault_of_ours_fails_one_scan_and_keeps_its_traceback(mri, scans, out, finished, monkeypatch):
    shutil.rmtree(out / "sub-a")
    with monkeypatch.context() as patch:
        patch.setattr("forecog.imaging.features.tissue_radiomics", lambda *_: 1 / 0)
        run = mri(scans, out)
    assert run.code == 3
    assert "Traceback" not in run.err
    assert "Traceback" in json.loads((out / "logs" / "sub-a.json").read_text())["traceback"]
    assert not list(out.glob("sub-a/*/*"))
    assert mri(scans, out).code == 0
    assert contents(out) == contents(finished)


def test_moved_or_archived_scans_are_not_measured_again(mri, own_scans, out, finished, segmented):
    (listing := own_scans / "scans.csv").write_text("participant,path\na,a.nii.gz\nb,b.nii.gz\n")
    assert mri(listing, out).code == 0
    (own_scans / "a.nii.gz").unlink()
    run = mri(listing, out)
    assert (run.code, segmented) == (0, [])
    assert "1 scan kept from earlier runs, though not in this input: sub-c" in run.err
    pd.testing.assert_frame_equal(table(out), table(finished))


def test_results_that_cannot_be_made_again_are_not_given_up(mri, own_scans, out, finished):
    (listing := own_scans / "scans.csv").write_text("participant,path\na,a.nii.gz\n")
    mri(listing, out)
    (own_scans / "a.nii.gz").unlink()
    (out / "sub-a/anat/sub-a_desc-preproc_T1w.nii.gz").unlink()
    before = contents(out / "sub-a")
    assert "earlier results are kept" in mri(listing, out, "--bin-count", 16, "--overwrite").err
    mri(listing, out)
    assert contents(out / "sub-a") == before
    pd.testing.assert_frame_equal(table(out), table(finished))


def test_a_changed_scan_is_never_reused_and_replaced_only_when_asked(mri, own_scans, out, finished, segmented):
    mri(own_scans, out)
    before, times = contents(out), (own_scans / "a.nii.gz").stat()
    shutil.copyfile(own_scans / "b.nii.gz", own_scans / "a.nii.gz")
    os.utime(own_scans / "a.nii.gz", ns=(times.st_atime_ns, times.st_mtime_ns))

    refused = mri(own_scans, out)
    assert (refused.code, contents(out)) == (2, before)
    assert "for sub-a. Choose another folder, or pass --overwrite" in refused.err
    mri(own_scans, out, "group")
    assert list(table(out).index) == ["b", "c"]

    replaced = mri(own_scans, out, "--overwrite")
    assert (replaced.code, len(segmented)) == (0, 1)
    assert table(out).gm_ml["a"] == table(finished).gm_ml["b"]
    assert "one and the same image: sub-a, sub-b" in replaced.err


def test_one_image_in_two_formats_is_named(mri, own_scans, out):
    image = nib.load(own_scans / "a.nii.gz")
    nib.save(nib.MGHImage(image.get_fdata(dtype=np.float32), image.affine), own_scans / "d.mgz")
    assert "one and the same image: sub-a, sub-d" in mri(own_scans, out).err


def test_a_scan_that_turned_bad_loses_its_row(mri, own_scans, out):
    (own_scans / "a.nii.gz").write_bytes(b"overwritten")
    assert mri(own_scans, out, "--overwrite").code == 3
    assert list(table(out).index) == ["b", "c"]


def test_a_corrected_date_leaves_no_row_with_the_old_one(mri, scans, tmp_path):
    def run(date, *options):
        (listing := tmp_path / "scans.csv").write_text(f"participant,date,path\n007,{date},{scans / 'a.nii.gz'}\n")
        return mri(listing, tmp_path / "out", *options).code

    assert [run("2020-01-02"), run("2021-01-02"), run("2021-01-02", "--overwrite")] == [0, 2, 0]
    assert table(tmp_path / "out").date.to_dict() == {"007": "2021-01-02"}
    assert [path.name for path in (tmp_path / "out" / "sub-007").iterdir()] == ["ses-20210102"]


def test_fingerprints_are_never_mixed(mri, scans, out, finished):
    other = (scans, out, "--bin-count", "16", "--participant-label", "b")
    fewer_bins = Method(voxel_size=4, bin_count=16).fingerprint
    refused = mri(*other)
    assert (refused.code, contents(out)) == (2, contents(finished))
    assert f"{COARSE.fingerprint}, which cannot be mixed with {fewer_bins}" in refused.err

    assert mri(*other, "--overwrite").code == 0
    assert table(out).fingerprint.to_dict() == {"b": fewer_bins}
    assert table(out).gm_glcm_Contrast["b"] < table(finished).gm_glcm_Contrast["b"] / 3
    assert "mixes features" in mri(scans, out, "group").err


@pytest.mark.parametrize("method", [Method(), Method(voxel_size=2, bin_count=64, spm=True)])
def test_a_fingerprint_gives_back_its_method(method):
    assert Method.from_fingerprint(method.fingerprint) == method
    with pytest.raises(InputError, match="cannot measure a scan by the method"):
        Method.from_fingerprint(method.fingerprint.replace("forecog", "forecog9"))


def test_a_model_needs_only_its_own_groups_of_features_to_be_repeatable():
    volumes = f"volumes{VERSIONS['volumes']}"
    assert Method.from_fingerprint(volumes) == Method()
    assert Method.from_fingerprint(volumes, f"radiomics{VERSIONS['radiomics']}-2mm-8bins").bin_count == 8
    for older in (["forecog1-1mm-32bins"], [volumes, "thickness0"]):
        with pytest.raises(InputError, match=f'by the method "{older[-1]}"'):
            Method.from_fingerprint(*older)


@pytest.mark.parametrize(
    "options",
    [("--nprocs", 0), ("--shard", "0/2"), ("--bin-count", 1), ("--spm-maps", "absent"), ("--orientation", "RLS")],
)
def test_a_bad_option_is_named_before_anything_is_written(mri, scans, tmp_path, options):
    run = mri(scans, tmp_path, *options)
    assert (run.code, options[0] in run.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_deleted_or_damaged_result_is_made_again(mri, scans, out, finished, segmented):
    (out / "sub-a/anat/sub-a_dseg.nii.gz").unlink()
    (out / "sub-b/anat/sub-b_record.json").write_text('{"ForecogFormat": 1, "sc')
    assert (mri(scans, out).code, len(segmented)) == (0, 2)
    assert contents(out) == contents(finished)


def test_an_edited_feature_table_is_kept(mri, scans, out, finished):
    (out / "features.csv").write_text("my own verdicts")
    assert "had been edited" in mri(scans, out).err
    assert [path.read_text() for path in out.glob("features-edited-*.csv")] == ["my own verdicts"]
    pd.testing.assert_frame_equal(table(out), table(finished))


@pytest.mark.parametrize("name", ["features.csv", "dataset_description.json", "sub-a/anat/sub-a_dseg.nii.gz"])
def test_another_programs_folder_is_left_alone(mri, scans, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    assert (mri(scans, tmp_path, "--overwrite").code, contents(tmp_path)) == (2, before)


def test_results_do_not_go_among_the_scans(mri, own_scans):
    assert "a folder of their own" in mri(own_scans, own_scans).err


@pytest.mark.parametrize("name", ["dataset_description.json", "sub-b/anat/sub-b_record.json"])
def test_a_newer_format_gets_a_clear_message(mri, scans, out, name):
    (out / name).write_text(json.dumps({"ForecogFormat": 99}))
    before = contents(out)
    run = mri(scans, out, "--overwrite")
    assert (run.code, contents(out)) == (2, before)
    assert "format 99" in run.err
    assert "Upgrade forecog" in run.err


@pytest.mark.parametrize(("version", "rows"), [("v1", 1), ("v2", 2), ("v3", 3)])
def test_a_stored_folder_still_opens(tmp_path, version, rows):
    stored = STORED.parents[1] / version / "mri"
    out = shutil.copytree(stored, tmp_path / "out")
    (out / "features.csv").unlink()
    (listing := tmp_path / "scans.csv").write_text("participant,path\nnew,new.nii\n")
    assert gather_scans(listing, out).rows == rows
    pd.testing.assert_frame_equal(table(out), table(stored))


def test_a_version_2_feature_table_still_joins_a_cohort():
    path = STORED.parents[1] / "v2" / "mri" / "features.csv"
    visits = pd.DataFrame(
        {"participant": "S_001", "date": ["2020-02-03", "2021-02-03"], "diagnosis": "MCI", "mmse": 27}
    )
    joined, stored = read_cohort(visits, imaging=path).visits, pd.read_csv(path)
    assert joined.entorhinal_thickness.tolist() == pytest.approx(stored.entorhinal_thickness_mm.tolist())
    assert joined.hippocampus_change[1] == pytest.approx(stored.hippocampus_change_pct[1])


def test_a_version_1_folder_is_not_mixed_with_new_features(mri, scans, tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    run = mri(scans, out)
    assert (run.code, contents(out)) == (2, contents(STORED))
    assert "forecog1-1mm-32bins, which cannot be mixed" in run.err


def test_a_version_1_feature_table_still_joins_a_cohort():
    visits = pd.DataFrame({"participant": ["S_001"], "date": ["2020-02-03"], "diagnosis": ["MCI"], "mmse": [27]})
    joined = read_cohort(visits, imaging=STORED / "features.csv").visits
    stored = table(STORED)
    assert joined.hippocampus.item() == pytest.approx(stored.hippocampus_ml.item())
    assert joined.csf_glcm_Contrast.item() == pytest.approx(stored.csf_glcm_Contrast.item())
