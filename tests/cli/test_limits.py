"""Small files that claim to be huge are refused, by a process that could not hold them."""

import gzip
import os
import subprocess
import sys
import zipfile

import nibabel as nib
import pytest

CAPPED = "import resource; resource.setrlimit(resource.RLIMIT_DATA, [2**30] * 2); from forecog.cli import main; main()"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, header = tmp_path_factory.mktemp("huge"), nib.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    header["vox_offset"] = 352
    (folder / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    (folder / "wide.csv").write_text("participant,years," + ",".join(f"c{n}" for n in range(30_000)) + "\n")
    (folder / "long.csv.gz").write_bytes(gzip.compress(b"participant,years,mmse\n" + b"a,0,20\n" * 6_000_000, 1))
    with zipfile.ZipFile(folder / "huge.forecog", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", b" " * 40_000_000)
    return folder


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("radiomics huge.nii.gz huge.nii.gz -o out.csv", 2, "over the limit"),
        ("mri huge.nii.gz out", 3, "over the limit"),
        ("check wide.csv", 2, "more than 20,000 columns"),
        ("check long.csv.gz", 2, "more than 5,000,000 rows"),
        ("info huge.forecog", 2, "at most 32 MB"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(folder, command, code, message):
    # Each thread's stack counts towards the cap, so a machine with many cores must not start one for each.
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", CAPPED, *command.split()]
    finished = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert finished.returncode == code
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr
