import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from forecog.radiomics import extract_features


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--bin-count 8 --labels 7 1", {"bin_count": 8, "labels": [7, 1]}),
        ("--bin-width 2.5 --classes glcm shape --threads 1", {"bin_width": 2.5, "classes": ["shape", "glcm"]}),
    ],
)
def test_the_command_writes_the_library_s_table(cli, files, tmp_path, arguments, options):
    done = cli("radiomics", *files, *arguments.split(), "-o", tmp_path / "out.csv")
    assert (done.code, done.out) == (0, "")
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(written, extract_features(*files, **options))


def test_a_different_result_is_replaced_only_on_request(cli, files, tmp_path):
    command = "radiomics", *files, "-o", tmp_path / "out.csv"
    assert [cli(*command).code, cli(*command, "--threads", 1).code] == [0, 0]
    first = command[-1].read_bytes()
    refused = cli(*command, "--bin-count", 8)
    assert (refused.code, command[-1].read_bytes()) == (2, first)
    assert "--overwrite" in refused.err
    assert cli(*command, "--bin-count", 8, "--overwrite").code == 0
    assert command[-1].read_bytes() != first


def test_gaps_and_left_out_voxels_are_told(cli, files, tmp_path, image, affine):
    image[3, 3, 3] = np.nan
    nib.save(nib.Nifti1Image(image, affine), files[0])
    done = cli("radiomics", *files, "--bin-width", 500, "--labels", *range(1, 9), "-o", tmp_path / "out.csv")
    assert done.code == 0
    assert "no finite intensity: 1 " in done.err
    assert "narrower than one bin of width 500" in done.err
    assert "8 in all" in done.err


def test_bad_input_exits_with_2_and_writes_nothing(cli, files, tmp_path):
    done = cli("radiomics", files[1], files[0], "-o", tmp_path / "out.csv")
    assert done.code == 2
    assert "image.nii.gz holds values such as" in done.err
    assert not (tmp_path / "out.csv").exists()
