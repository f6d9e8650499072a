"""From simulated scans, through `mri`, to SPAN-AED and a forecast from a raw scan."""

import io

import pandas as pd
import pytest

import forecog
from forecog import files
from forecog.imaging.simulation import write_scans

EACH = 14


def contrasting_people(simulation):
    """Among people with MCI, the most atrophied who convert and the least atrophied who are followed and do not."""
    visits = simulation.cohort.visits
    people = visits.groupby("participant").agg(
        baseline=("diagnosis", "first"),
        converts=("diagnosis", lambda seen: seen.eq("dementia").any()),
        years=("years", "max"),
    )
    people["atrophy"] = simulation.true_visits.groupby("participant")["atrophy"].first()
    people = people.query("baseline == 'MCI' and years > 3").sort_values("atrophy")
    return [*people.query("converts").index[-EACH:], *people.query("not converts").index[:EACH]]


def test_scans_alone_find_the_planted_signal_and_a_raw_scan_can_be_forecast(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulation = forecog.simulate_cohort(600)
    people = contrasting_people(simulation)
    table = simulation.table[simulation.table["RID"].astype(str).isin(people)]
    files.write_csv("cohort.csv", table)
    scans = write_scans(simulation, "scans", participants=people, voxel_mm=4)
    assert cli("mri", "scans", "mri", "--voxel-size", 4).code == 0

    joined = ("cohort.csv", "--imaging", "mri/features.csv")
    finished = cli("evaluate", *joined, "--models", "span-aed", "span-imaging", "--folds", 3, "-o", "run")
    assert finished.code == 0, finished.err
    c_index = forecog.open_run("run").metrics.query("metric == 'c_index'").drop_duplicates("model").set_index("model")
    assert c_index.loc["span-imaging", "low"] > 0.55

    assert cli("train", *joined, "--model", "span-aed", "-o", "model.forecog").code == 0
    assert set(forecog.load_model("model.forecog").predictor.preprocessors) == {"clinical", "imaging"}
    person = scans.iloc[0]
    files.write_csv("person.csv", table[table["RID"].astype(str).eq(person["participant"]) & table["VISCODE"].eq("bl")])

    def risks(*options):
        finished = cli("predict", "model.forecog", "person.csv", *options)
        assert finished.code == 0, finished.err
        return list(pd.read_csv(io.StringIO(finished.out))["risk_dementia"])

    assert risks("--scan", person["path"]) == pytest.approx(risks("--imaging", "mri/features.csv"), abs=1e-3)
    assert risks("--scan", person["path"]) != risks("--scan", scans.iloc[-1]["path"])

    other_method = pd.read_csv("mri/features.csv").assign(fingerprint="forecog1-1mm-64bins")
    files.write_csv("other.csv", other_method)
    refused = cli("predict", "model.forecog", "person.csv", "--imaging", "other.csv")
    assert (refused.code, "forecog1-1mm-64bins" in refused.err) == (2, True)
