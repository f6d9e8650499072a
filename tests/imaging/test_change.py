"""Change within a person: how much, since which scan, and what a later scan or a review does to it."""

import json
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
from forecog.imaging.derivatives import Record, ScanPair
from forecog.imaging.pairs import judge_change, previous_scan, protocol_difference
from forecog.imaging.result import CHANGE_REGIONS, Agreement, ScanResult
from forecog.imaging.segmentation.grid import Grid
from forecog.imaging.simulation import simulate_head
from forecog.imaging.sources import PulseSequence, Scan, find_scans
from tests.imaging.conftest import contents
from tests.imaging.dicom_series import write_series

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
        (["baseline", "1y", "6m", "18 months", "Y2", "fu_2.5y", "12wk"], [None, 2, 6, 1, 3, 4, 0]),
        (["followup", "bl"], [1, None]),
        (["visit_10", "visit_2", "screening"], [1, 2, None]),
    ],
    ids=["dates", "months", "OASIS", "repeats", "no order", "mixed units", "follow-up", "numbered"],
)
def test_the_previous_scan_is_the_first_of_the_latest_earlier_visit(visits, previous):
    scans = [
        Scan(Path(str(number)), "p", **{"date" if "-" in visit else "session": visit})
        for number, visit in enumerate(visits)
    ]
    assert [previous_scan(scan, scans) for scan in scans] == [None if at is None else scans[at] for at in previous]


def test_the_previous_scan_is_one_that_was_acquired_alike():
    low, high = (Scan(Path("a"), "p", "bl", sequence=PulseSequence(field_strength=tesla)) for tesla in (1.5, 3))
    assert previous_scan(replace(high, session="m12"), [low, high]) == high


def pair(first=None, second=None, **figures):
    """Two scans a year apart, the second with other `figures`."""
    usual = {"resolution_mm": 1.2, "voxel_mm3": 1.2, "template_distance": 20, "signal_to_noise": 20}
    scans = (
        Scan(Path("a"), "p", date=day, **(more or {})) for day, more in (("2020-01-01", first), ("2021-01-01", second))
    )
    results = (
        ScanResult(scan, "", True, [], [], usual | own, {}) for scan, own in zip(scans, ({}, figures), strict=True)
    )
    return ScanPair(*(Record(result, None) for result in results))


MPRAGE = PulseSequence("SIEMENS", 3, 2300, 900, 2.98, 9)


@pytest.mark.parametrize(
    ("scans", "reason"),
    [
        (pair(voxel_mm3=1.35, resolution_mm=1.25), None),
        (pair({"sequence": MPRAGE}, {"sequence": MPRAGE._replace(echo_time=2.91, inversion_time=0)}), None),
        (pair({"contrast_agent": True}, {"contrast_agent": True}), None),
        (pair(resolution_mm=1), "resolutions differ (1.2 and 1 mm)"),
        (pair(voxel_mm3=0.6), "voxels differ"),
        (pair(template_distance=3), "scaled to a template"),
        (pair(second={"contrast_agent": True}), "gadolinium"),
        (pair({"sequence": MPRAGE}, {"sequence": MPRAGE._replace(field_strength=1.5)}), "field strength (3 and 1.5)"),
        (pair({"sequence": MPRAGE}, {"sequence": MPRAGE._replace(manufacturer="GE")}), "SIEMENS and GE"),
    ],
)
def test_scans_of_different_protocols_are_not_compared(scans, reason):
    assert reason in protocol_difference(scans) if reason else not protocol_difference(scans)


def test_a_sidecar_and_a_dicom_header_describe_a_sequence_alike(heads, tmp_path):
    heads["a"].image.to_filename(tmp_path / "a.nii")
    sidecar = {"Manufacturer": "Siemens", "MagneticFieldStrength": 3, "RepetitionTime": 2.3, "FlipAngle": "n/a"}
    (tmp_path / "a.json").write_text(json.dumps(sidecar))
    (tmp_path / "scans.csv").write_text("participant,path\np,a.nii\n")
    header = {"Manufacturer": "SIEMENS Healthineers", "MagneticFieldStrength": 3.0, "RepetitionTime": 2300.0}
    (scan,) = find_scans(tmp_path / "scans.csv").scans
    assert scan.sequence == PulseSequence.of(header, milliseconds=1) == PulseSequence("SIEMENS", 3, 2300)


def test_a_dicom_series_carries_its_sequence(heads, tmp_path):
    image = heads["a"].image.slicer[:, :, :2]
    write_series(tmp_path, image.get_fdata(), image.affine, MagneticFieldStrength=1.5, InversionTime=1000)
    sequence = find_scans(tmp_path).scans[0].sequence
    assert (sequence.field_strength, sequence.inversion_time) == (1.5, 1000)


def with_gadolinium(scan):
    """A few millilitres of veins on the brain's surface, and of choroid plexus."""
    surface = ndimage.binary_dilation(scan.masks["whole_brain"]) & ~scan.masks["whole_brain"]
    surface[np.arange(len(surface)) % 40 > 1] = False
    return np.where(surface, np.float32(1.8), scan.image)


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (lambda scan: scan.image, None),
        (lambda scan: scan.image**0.75, "contrasts"),
        (lambda scan: ndimage.gaussian_filter1d(scan.image, 1), "blurred"),
        (with_gadolinium, "gadolinium"),
    ],
    ids=["rescan", "contrast", "blur", "gadolinium"],
)
def test_a_difference_that_no_header_states_is_seen_in_the_images(baseline, alter, reason):
    first = timepoint(baseline)
    second = rescanned(first)
    change = judge_change(pair(), *measure_change(first, replace(second, image=alter(second))))
    assert (reason in change.withheld and not change.percent) if reason else change.percent
    assert not change.suspect


@pytest.mark.parametrize(
    ("changed", "given"),
    [
        ({"hippocampus": -12, "ventricles": 30, "whole_brain": -5}, True),
        ({"hippocampus": 3, "ventricles": -6, "whole_brain": 1}, True),
        ({"hippocampus": -32}, False),
        ({"hippocampus": 10}, False),
        ({"whole_brain": float("nan")}, False),
    ],
    ids=["fast decline", "noise", "too fast", "growth", "undefined"],
)
def test_only_what_atrophy_cannot_explain_is_withheld(changed, given):
    change = judge_change(pair(), dict.fromkeys(CHANGE_REGIONS, 0) | changed, Agreement(0.99, 1, 0, 0))
    assert (bool(change.percent), change.suspect) == (given, not given)


def test_a_withheld_change_is_blank_with_its_reason(visits, tmp_path):
    for year, tesla in ((2020, 1.5), (2021, 3), (2022, 3)):
        (tmp_path / f"{year}.json").write_text(json.dumps({"MagneticFieldStrength": tesla}))
    table = visits(2020, 2021, 2022)
    assert table[[*CHANGES, "scan_interval_years"]].notna().sum(axis=1).tolist() == [0, 0, 4]
    assert table.change_withheld.fillna("").tolist() == ["", "their sequences differ in field strength (1.5 and 3)", ""]
    assert "1 scan given no change" in visits.said
    assert "differ in field strength" in (tmp_path / "out" / "qc.html").read_text()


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
