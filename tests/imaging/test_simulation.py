"""Synthetic heads, and the BIDS folder of a synthetic cohort."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from forecog.cohort.simulation import simulate_cohort
from forecog.errors import InputError
from forecog.imaging import templates
from forecog.imaging.simulation import simulate_head, write_scans
from forecog.imaging.simulation.deformation import draw_origins
from forecog.workers import Workers


@pytest.fixture(scope="module")
def intact():
    return simulate_head()


@pytest.fixture(scope="module")
def wasted():
    return simulate_head(atrophy=1)


def region(head, name):
    return np.isin(head.regions, templates.GROUPS[name])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_head_is_a_labelled_t1_of_ordinary_size(intact):
    assert "synthetic" in intact.image.header["descrip"].item().decode()
    assert intact.image.header.get_zooms() == (2, 2, 2)
    grey, white, fluid = (np.median(intact.image.get_fdata()[intact.tissues == tissue]) for tissue in (1, 2, 3))
    assert fluid < 0.7 * grey < 0.65 * white
    assert 1450 < intact.volumes["icv"] < 1620
    left = np.argwhere(np.isin(intact.regions, templates.labels_of("hippocampus", side="left"))).mean(axis=0)
    assert nib.affines.apply_affine(intact.image.affine, left)[0] < -10


def test_true_volumes_are_those_of_the_labels(intact, wasted):
    for head in (intact, wasted):
        for name in ("ventricles", "hippocampus"):
            assert region(head, name).sum() * 0.008 == pytest.approx(head.volumes[name], rel=0.05)
        assert np.count_nonzero(head.tissues) * 0.008 == pytest.approx(head.volumes["icv"], rel=0.01)
        assert (head.tissues == 2).sum() * 0.008 == pytest.approx(head.volumes["wm"], rel=0.06)


def test_swollen_ventricles_can_be_measured_from_the_image_alone(intact, wasted):
    def dark_ml(head):
        voxels = head.image.get_fdata()
        white, fluid = np.median(voxels[near & (head.tissues == 2)]), np.median(voxels[region(head, "ventricles")])
        return (voxels[near] < (white + fluid) / 2).sum() * 0.008

    near = ndimage.binary_dilation(region(wasted, "ventricles"))
    growth = wasted.volumes["ventricles"] - intact.volumes["ventricles"]
    assert dark_ml(wasted) - dark_ml(intact) == pytest.approx(growth, rel=0.1)


@pytest.mark.parametrize(("ventricle_scale", "hippocampus_scale"), [(2, 1), (4, 1), (1, 0.75), (3, 0.5)])
def test_scales_are_roughly_met_inside_a_still_skull(intact, ventricle_scale, hippocampus_scale):
    before = intact.volumes
    after = simulate_head(ventricle_scale=ventricle_scale, hippocampus_scale=hippocampus_scale, voxel_mm=4).volumes
    freed = (1 - hippocampus_scale) * before["hippocampus"]
    assert after["ventricles"] == pytest.approx(ventricle_scale * before["ventricles"] + freed, rel=0.07)
    assert after["hippocampus"] == pytest.approx(hippocampus_scale * before["hippocampus"], rel=0.07)
    assert after["icv"] == pytest.approx(before["icv"], rel=0.002)


def test_atrophy_widens_the_sulci(intact, wasted):
    cortex = region(intact, "frontal") & (intact.tissues == 1)
    assert (wasted.tissues[cortex] == 3).mean() > 0.1
    assert wasted.image.get_fdata()[cortex].mean() < 0.92 * intact.image.get_fdata()[cortex].mean()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_strongest_deformation_does_not_fold(seed):
    origins = draw_origins(4, 0.5, np.random.default_rng(seed))
    along_x, along_y, along_z = np.gradient(origins, axis=(1, 2, 3))
    assert (np.cross(along_x, along_y, axis=0) * along_z).sum(axis=0).min() > 0


def test_the_largest_heads_fit_in_their_scans(intact):
    for seed in range(3):
        head = simulate_head(head_size=1.4, voxel_mm=4, seed=seed)
        assert head.volumes["icv"] == pytest.approx(1.4 * intact.volumes["icv"], rel=0.06)
        assert np.count_nonzero(head.tissues[1:-1, 1:-1, :-1]) == np.count_nonzero(head.tissues)


def test_low_field_is_noisier(intact):
    def roughness(head):
        voxels, white = head.image.get_fdata(), ndimage.binary_erosion(head.tissues == 2, iterations=2)
        return np.diff(voxels, append=0)[white].std() / voxels[white].mean()

    assert roughness(simulate_head(field_strength=1.5)) > 1.4 * roughness(intact)


@pytest.mark.parametrize(
    "options", [{"atrophy": 2}, {"ventricle_scale": np.nan}, {"voxel_mm": 0}, {"field_strength": 7}]
)
def test_impossible_heads_are_refused(options):
    with pytest.raises(InputError, match="cannot be simulated"):
        simulate_head(**options)


def test_scans_follow_each_persons_baseline(tmp_path):
    simulation, steps = simulate_cohort(30), []
    scans = write_scans(simulation, tmp_path, count=8, voxel_mm=4, progress=lambda *step: steps.append(step[1:]))
    assert steps == [(done, 8) for done in range(9)]
    scans = scans.merge(simulation.true_visits, on=["participant", "date"])
    assert list(scans.years) == [0] * 8
    assert (scans.hippocampus_ml / scans.icv_ml).corr(scans.hippocampus_scale) > 0.8
    assert (scans.ventricles_ml / scans.icv_ml).corr(scans.ventricle_scale) > 0.95
    for scan in scans.itertuples():
        row = simulation.table.query(f"RID == {scan.participant} and VISCODE == 'bl'").iloc[0]
        session = tmp_path / f"sub-ADNI{row.SITE}S{row.RID}" / "ses-M000"
        (listed,) = pd.read_csv(next(session.glob("*_scans.tsv")), sep="\t").itertuples()
        assert session / listed.filename == scan.path
        assert listed.acq_time.startswith(row.EXAMDATE)
        assert nib.load(scan.path).header.get_zooms() == (4, 4, 4)
    assert "Synthetic" in json.loads((tmp_path / "dataset_description.json").read_text())["Name"]


def test_a_persons_scan_does_not_depend_on_the_others(tmp_path):
    simulation = simulate_cohort(10)
    several = write_scans(simulation, tmp_path / "several", count=3, voxel_mm=5)
    chosen = several.participant.iloc[-1:]
    write_scans(simulation, tmp_path / "one", participants=chosen, voxel_mm=5, workers=Workers(1))
    assert len(contents(tmp_path / "one")) == 4
    assert contents(tmp_path / "one").items() < contents(tmp_path / "several").items()
    with pytest.raises(InputError, match='"nobody" is not in this simulation'):
        write_scans(simulation, tmp_path / "one", participants=["nobody"])


def test_command_extends_its_own_folder_and_never_mixes_two_cohorts(cli, tmp_path):
    folder = tmp_path / "bids"

    def simulate(seed, count, *more):
        options = "--scans", folder, "--scan-count", count, "--voxel-size", 5
        return cli("simulate", "-n", 9, "--seed", seed, "-o", tmp_path / f"{seed}.csv", *options, *more)

    assert simulate(0, 1).code == 0
    assert "2 synthetic scans" in simulate(0, 2).out
    before = contents(folder)
    assert simulate(1, 1).code == 2
    assert contents(folder) == before
    assert simulate(1, 1, "--overwrite").code == 0
    assert len(list(folder.glob("sub-*"))) == 1


def test_a_folder_of_real_scans_is_refused_even_with_overwrite(cli, tmp_path):
    folder = tmp_path / "bids"
    folder.mkdir()
    (folder / "dataset_description.json").write_text('{"Name": "A real study"}')
    before = contents(folder)
    refused = cli("simulate", "-n", 2, "-o", tmp_path / "cohort.csv", "--scans", folder, "--overwrite")
    assert (refused.code, contents(folder)) == (2, before)
    assert "something other than synthetic scans" in refused.err


@pytest.mark.parametrize("folder", [True, False])
def test_a_scan_count_that_cannot_be_met_is_refused(cli, tmp_path, folder):
    options = ("--scans", tmp_path / "bids", "--scan-count", 0) if folder else ("--scan-count", 1)
    assert cli("simulate", "-n", 2, "-o", tmp_path / "cohort.csv", *options).code == 2
    assert not (tmp_path / "bids").exists()
