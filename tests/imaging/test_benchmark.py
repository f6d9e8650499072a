"""The benchmark on a user's own scans, against feature tables whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from forecog.cohort import read_cohort
from forecog.errors import InputError
from forecog.imaging.benchmark import benchmark_scans

PEOPLE, GAP, SPREAD, THEIR_ERROR = 600, 0.15, 0.1, 0.15
YEARLY = {"CN": -1, "dementia": -4}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Patients are older than controls, which by itself shrinks their hippocampi. FreeSurfer's are given more error."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    ill = np.arange(PEOPLE) % 2 == 1
    people = pd.DataFrame(
        {"participant": [f"p{n}" for n in range(PEOPLE)], "diagnosis": np.where(ill, "dementia", "CN")}
    )
    people["age"], people["icv"] = rng.normal(70 + 8 * ill, 5), rng.normal(1500, 120, PEOPLE)
    people["size"] = -GAP * ill - 0.01 * (people.age - 70) + rng.normal(0, SPREAD, PEOPLE)
    people["error"] = rng.normal(0, THEIR_ERROR, PEOPLE)
    visits = people.merge(pd.DataFrame({"years": [0, 1, 2], "session": ["M00", "M12", "M24"]}), how="cross")
    rate = visits.diagnosis.map(YEARLY) / 100
    true = visits.icv / 200 * np.exp(visits["size"] + rate * visits.years)

    table = visits.assign(age=visits.age + visits.years)[["participant", "session", "years", "diagnosis", "age"]]
    table.to_csv(folder / "cohort.csv", index=False)
    scans = visits[["participant", "session"]].assign(icv_ml=visits.icv)
    scans.assign(
        fingerprint="forecog-volumes2-change2",
        hippocampus_ml=true * np.exp(rng.normal(0, 0.02, len(visits))),
        hippocampus_change_pct=(100 * np.expm1(rate + rng.normal(0, 0.005, len(visits)))).where(visits.years > 0),
    ).to_csv(folder / "features.csv", index=False)
    half = 1000 / 2 * 1.1 * true * np.exp(visits.error)
    aseg = {"Measure:volume": "sub-" + visits.participant + "_ses-" + visits.session, "Left-Hippocampus": half}
    aseg |= {"Right-Hippocampus": half, "EstimatedTotalIntraCranialVol": 1000 * visits.icv}
    pd.DataFrame(aseg).to_csv(folder / "aseg.tsv", sep="\t", index=False)
    return folder


def test_known_separation_and_change_are_recovered_beside_freesurfers(cli, study, tmp_path, monkeypatch):
    batch = SimpleNamespace(features_file=study / "features.csv", notes=(), failures={})
    monkeypatch.setattr("forecog.imaging.process_scans", lambda *_, **__: batch)
    command = ("benchmark", "scans", "mri", study / "cohort.csv", "--freesurfer", study / "aseg.tsv")
    run = cli(*command, "--output", tmp_path / "figures.csv")
    assert (run.code, "| hippocampus | dementia | 600 " in run.out) == (0, True)
    assert cli(*command, "--output", tmp_path / "figures.csv").code == 2

    figures = pd.read_csv(tmp_path / "figures.csv").set_index(["analysis", "group", "tool"]).sort_index()
    for tool, error in (("forecog", 0.02), ("reference", THEIR_ERROR)):
        auc = figures.loc["auc", "dementia", tool]
        assert auc.low < norm.cdf(GAP / np.sqrt(2 * (SPREAD**2 + error**2))) < auc.high
    assert figures.low["auc", "dementia", "difference"] > 0
    for group, rate in YEARLY.items():
        assert figures.value["yearly change", group].tolist() == pytest.approx([rate] * 3, abs=0.2)
    spreads = figures.value["yearly change SD", "CN"]
    assert [spreads["forecog"], spreads["forecog, registered"]] == pytest.approx([2 / 2**0.5, 0.5 / 2**0.5], rel=0.15)
    assert figures.value["agreement", "all", "offset, %"] == pytest.approx(100 * (1.011 / 1.1 - 1), abs=1.5)


def test_no_figure_is_about_fewer_than_ten_people(study):
    table = pd.read_csv(study / "cohort.csv")
    few_patients = table[(table.diagnosis == "CN") | (table.index < 3 * 18)]
    figures = benchmark_scans(read_cohort(few_patients, imaging=study / "features.csv")).figures
    assert set(figures.group) == {"CN"}
    with pytest.raises(InputError, match="No diagnosis has 10 people"):
        benchmark_scans(read_cohort(table[: 3 * 18], imaging=study / "features.csv"))
