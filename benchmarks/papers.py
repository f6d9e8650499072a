"""Both `reproduce` commands, from cold, on synthetic cohorts of the papers' size.

    python -m benchmarks.papers FOLDER [span-aed | ktmnet]

The inputs and the runs are left in FOLDER. SPAN-AED's radiomics are those of a simulated head for each person
with MCI, taken on its true labels so that 700 scans need not be segmented first.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import forecog
from benchmarks.timing import print_table, time_command
from forecog import files
from forecog.cohort.simulation import Simulation
from forecog.imaging import Method, features, templates
from forecog.imaging.simulation import simulate_head

PEOPLE = {"span-aed": 1230, "ktmnet": 1143}
METHOD = Method(voxel_size=3)
ANATOMY = ("atrophy", "ventricle_scale", "hippocampus_scale", "head_size", "field_strength")


def scan_row(visit: dict) -> dict:
    anatomy = {name: visit[name] for name in ANATOMY}
    head = simulate_head(**anatomy, voxel_mm=METHOD.voxel_size, seed=int(visit["participant"]))
    regions = np.select([np.isin(head.regions, list(templates.GROUPS[name])) for name in features.REGIONS], range(1, 6))
    row = {"participant": visit["participant"], "date": visit["date"], "fingerprint": METHOD.fingerprint}
    row |= {"synthetic": "synthetic", "qc": "ok"} | {f"{name}_ml": ml for name, ml in head.volumes.items()}
    for mask, names in ((head.tissues, features.TISSUES), (regions, features.REGIONS)):
        row |= features.radiomics(np.asarray(head.image.dataobj, np.float32), mask, names, METHOD)
    return row


def feature_table(simulation: Simulation) -> pd.DataFrame:
    mci = simulation.cohort.visits.drop_duplicates("participant").query("diagnosis == 'MCI'")["participant"]
    baselines = simulation.true_visits.sort_values("years").drop_duplicates("participant")
    visits = baselines[baselines["participant"].isin(mci)].to_dict("records")
    return pd.DataFrame(row for _, row in forecog.Workers().map(scan_row, visits)).sort_values("participant")


def write_inputs(paper: str, folder: Path) -> list:
    simulation, table, imaging = (
        forecog.simulate_cohort(PEOPLE[paper]),
        folder / f"{paper}.csv",
        folder / "features.csv",
    )
    files.write_csv(table, simulation.table)
    if paper != "span-aed":
        return [table]
    if not imaging.exists():
        files.write_csv(imaging, feature_table(simulation))
    return [table, "--imaging", imaging]


def rows(papers: list[str], folder: Path) -> Iterator[list]:
    for paper in papers:
        inputs = write_inputs(paper, folder)
        shutil.rmtree(folder / paper, ignore_errors=True)
        with tempfile.TemporaryDirectory() as caches:
            timing = time_command(["reproduce", paper, *inputs, "-o", folder / paper], Path(caches))
        run = forecog.open_run(folder / paper)
        counts = run.provenance["participants"], run.metrics["model"].nunique()
        yield [f"`reproduce {paper}`", *counts, timing.seconds, timing.cpu_seconds, round(timing.peak_mb)]


if __name__ == "__main__":
    header = ["command", "people", "models", "seconds", "CPU seconds", "peak MB"]
    print_table(header, rows(sys.argv[2:] or list(PEOPLE), Path(sys.argv[1])))
