"""Change within a person: how much, since which scan, and what a later scan or a review does to it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from nibabel.eulerangles import euler2mat
from scipy import ndimage

from forecog.cohort import read_cohort
from forecog.imaging import job, templates
from forecog.imaging.change import Timepoint, measure_change
from forecog.imaging.history import previous_scan
from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.simulation import simulate_head
from forecog.imaging.sources import Scan
from tests.imaging.conftest import contents

CHANGES = ["hippocampus_change_pct", "ventricles_change_pct", "whole_brain_change_pct"]


def timepoint(head):
    image = head.image.get_fdata(dtype=np.float32)
    masks = {name: np.isin(head.regions, templates.GROUPS[name]) for name in ("hippocampus", "ventricles")}
    masks["whole_brain"] = np.isin(head.tissues, (1, 2))
    return Timepoint(
        image / np.median(image[head.tissues == 2]), Grid(image.shape, head.image.affine), masks, np.eye(4)
    )


def rescanned(scan):
    """Turned in the scanner, with other noise, bias and contrast. The registration is not told of the turn."""
    turn = euler2mat(0.04, -0.03, 0.02)
    offset = (np.eye(3) - turn) @ scan.image.shape / 2 + (0.4, -0.7, 0.5)
    image = ndimage.affine_transform(scan.image, turn, offset, order=2)
    bias = np.linspace(0.9, 1.1, image.shape[1], dtype=np.float32)[:, None]
    noise = np.random.default_rng(0).normal(0, 0.02, image.shape).astype(np.float32)
    masks = {name: ndimage.affine_transform(mask, turn, offset, order=0) for name, mask in scan.masks.items()}
    return replace(scan, image=np.abs((0.95 * image + 0.05) * bias + noise), masks=masks)


@pytest.fixture(scope="module")
def baseline():
    return simulate_head(atrophy=0.3, seed=3)


def test_known_atrophy_is_recovered_and_swapping_the_scans_reverses_it(baseline):
    later = simulate_head(atrophy=0.3, hippocampus_scale=0.8, ventricle_scale=1.7, seed=3)
    first, second = timepoint(baseline), rescanned(timepoint(later))
    forward, backward = measure_change(first, second).percent, measure_change(second, first).percent
    for region in ("hippocampus", "ventricles"):
        true = 100 * (later.volumes[region] / baseline.volumes[region] - 1)
        assert forward[region] == pytest.approx(true, rel=0.2)
    for region, percent in forward.items():
        assert (1 + percent / 100) * (1 + backward[region] / 100) == pytest.approx(1, abs=2e-4)


def test_a_uniform_shrinkage_is_recovered_everywhere(baseline):
    first = timepoint(baseline)
    second = replace(rescanned(first), grid=first.grid.moved(np.diag([*[0.96 ** (1 / 3)] * 3, 1])))
    assert list(measure_change(first, second).percent.values()) == pytest.approx([-4] * 3, rel=0.2)


@pytest.mark.parametrize(
    ("visits", "previous"),
    [
        (["2020-01-01", "2022-01-01", "2021-01-01"], [None, 2, 0]),
        (["M006", "M120", "M024", "bl"], [3, 2, 0, None]),
        (["d0129", "d0030", "MR2", "MR1"], [1, None, 3, None]),
        (["M00", "M00", "M06", "M06"], [None, None, 0, 0]),
        (["I100", "I200", "pre", "post", ""], [None] * 5),
    ],
    ids=["dates", "months", "OASIS", "repeats", "no order"],
)
def test_the_previous_scan_is_the_first_of_the_latest_earlier_visit(visits, previous):
    scans = [
        Scan(Path(str(number)), "p", **{"date" if "-" in visit else "session": visit})
        for number, visit in enumerate(visits)
    ]
    assert [previous_scan(scan, scans) for scan in scans] == [None if at is None else scans[at] for at in previous]


@pytest.fixture
def visits(mri, scans, tmp_path):
    """Run `forecog mri` on one person's scans of these years, and give the table by year."""

    def run(*years, options=()):
        rows = "".join(f"P,{year}-01-01,{tmp_path / f'{year}.nii.gz'}\n" for year in years)
        for year in years:
            if not (path := tmp_path / f"{year}.nii.gz").exists():
                shutil.copy(scans / "a.nii.gz", path)
        (tmp_path / "scans.csv").write_text(f"participant,date,path\n{rows}")
        run.said = mri(tmp_path / "scans.csv", tmp_path / "out", *options).err
        table = pd.read_csv(tmp_path / "out" / "features.csv")
        return table.set_index(table.date.str[:4].astype(int))

    return run


def test_a_history_grows_without_changing_its_past_and_follows_the_review(visits, tmp_path):
    out = tmp_path / "out"
    two = visits(2020, 2021)
    assert two.loc[2020, CHANGES].isna().all()
    assert two.loc[2021, CHANGES].tolist() == pytest.approx([0, 0, 0], abs=1e-3)
    before = contents(out / "sub-P")

    for year in (2020, 2021):
        (tmp_path / f"{year}.nii.gz").unlink()
    three = visits(2023)
    pd.testing.assert_frame_equal(three.loc[:2021], two)
    assert before.items() <= contents(out / "sub-P").items()
    assert three.loc[2023, ["previous_scan", "scan_interval_years"]].tolist() == ["sub-P_ses-20210101", 1.9986]

    (out / "review.csv").write_text("scan,decision\nsub-P_ses-20210101,Exclude\n")
    clinic = pd.DataFrame({"participant": "P", "date": three.date, "diagnosis": "CN", "mmse": 29})
    joined = read_cohort(clinic, imaging=out / "features.csv").visits
    assert joined.hippocampus.notna().tolist() == [True, False, True]
    assert "hippocampus_change" not in joined or joined.hippocampus_change.isna().all()
    assert visits(2023, options=["group"]).loc[2023, CHANGES].isna().all()
    assert "1 scan still to be compared" in visits.said
    assert visits(2023).previous_scan[2023] == "sub-P_ses-20200101"
    assert read_cohort(clinic, imaging=out / "features.csv").visits.hippocampus_change.notna().tolist()[2]


def test_a_shard_waits_for_the_scan_before_its_own(visits, monkeypatch):
    compared = []
    monkeypatch.setattr(job, "_measure_change", lambda each: compared.append(each.pair.current.scan.date) or 1 / 0)
    assert visits(2020, 2021, 2022, options=["--shard", "1/2"]).previous_scan.isna().all()
    assert compared == []
    assert len(visits(2020, 2021, 2022, options=["--shard", "2/2"])) == 3
    assert compared == ["2021-01-01", "2022-01-01"]
    assert "from sub-P_ses-20200101 to sub-P_ses-20210101 was not measured" in visits.said


def test_two_people_under_one_id_get_no_change(mri, real_data, tmp_path):
    rows = [f"P,{2020 + n}-01-01,{real_data}/scans/t1/{name}.nii.gz" for n, name in enumerate(["IXI013", "IXI211"])]
    (tmp_path / "scans.csv").write_text("\n".join(["participant,date,path", *rows]))
    mri(tmp_path / "scans.csv", tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "features.csv")
    assert (table.qc.tolist(), table[CHANGES].isna().all(axis=None)) == (["ok", "doubtful"], True)
