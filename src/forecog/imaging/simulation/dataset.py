"""A synthetic cohort's baseline scans, as a BIDS folder."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecog import files
from forecog.cohort.simulation import Simulation
from forecog.errors import InputError
from forecog.imaging.simulation.head import check_limits, simulate_head
from forecog.workers import Progress, Workers, no_progress

NAME = "Synthetic heads made by forecog. Nobody here is real."
DESCRIPTION_FILE = "dataset_description.json"
SESSION = "ses-M000"
ACTIVITY = "Simulating scans"
BYTES_A_HEAD = 250_000_000
ANATOMY = ("atrophy", "ventricle_scale", "hippocampus_scale", "head_size", "field_strength")


def write_scans(
    simulation: Simulation,
    folder: files.PathLike,
    *,
    count: int | None = None,
    participants: Collection[str] | None = None,
    voxel_mm: float = 2.0,
    overwrite: bool = False,
    workers: Workers | None = None,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Write a T1 scan of each person on the day of their baseline visit, with the atrophy that they had then.

    Parameters
    ----------
    simulation
        The synthetic cohort, from `simulate_cohort`.
    folder
        Where the scans go, as a BIDS dataset.
    count
        Scan at most this many people, chosen at random. A larger count includes the people of a smaller one.
    participants
        Choose only from these.
    voxel_mm
        The side of a voxel, from 0.8 to 5 mm.
    overwrite
        Replace the scans of another simulation. A folder that holds anything else is always refused.
    workers
        How many threads to use. By default, as many as there are CPUs.
    progress
        Is called with the activity, the scans done and their total.

    Returns
    -------
    pandas.DataFrame
        A row for each scan: `participant`, `date`, `path`, and the true volumes, such as `hippocampus_ml`.
    """
    check_limits(voxel_mm=voxel_mm)
    folder = Path(folder)
    baseline = simulation.true_visits.query("years == 0").reset_index(drop=True)
    people = _choose(baseline, count, participants, simulation.seed)
    description = _description(baseline, simulation.seed, voxel_mm)
    _check_folder(folder)
    with files.locked(folder):
        if overwrite:
            _clear(folder)
        files.publish(folder / DESCRIPTION_FILE, _json(description), overwrite=overwrite)
        write = partial(_write_scan, folder=folder, seed=simulation.seed, voxel_mm=voxel_mm)
        rows = []
        progress(ACTIVITY, 0, len(people))
        for _, row in (workers or Workers()).map(write, people, memory=BYTES_A_HEAD):
            rows.append(row)
            progress(ACTIVITY, len(rows), len(people))
    return pd.DataFrame(rows).sort_values("participant", ignore_index=True)


def _choose(
    baseline: pd.DataFrame, count: int | None, participants: Collection[str] | None, seed: int
) -> list[dict[str, Any]]:
    people = baseline.iloc[np.random.default_rng(seed).permutation(len(baseline))]
    if participants is not None:
        if unknown := set(participants) - set(people["participant"]):
            raise InputError(f'"{min(unknown)}" is not in this simulation. Name participants as its cohort does.')
        people = people[people["participant"].isin(participants)]
    if people.empty or (count is not None and count < 1):
        raise InputError("No scans were asked for. Ask for 1 or more.")
    return people[:count].reset_index(names="number").to_dict("records")


def _description(baseline: pd.DataFrame, seed: int, voxel_mm: float) -> dict[str, Any]:
    cohort = files.fingerprint(baseline.to_csv(float_format="%.6g"))
    settings = f"Cohort {cohort} of {len(baseline)} participants, seed {seed}, voxels of {voxel_mm:g} mm."
    return {
        "Name": NAME,
        "BIDSVersion": "1.10.0",
        "DatasetType": "raw",
        "Acknowledgements": "Deformed from the ICBM152 2009c template of the Montreal Neurological Institute.",
        "GeneratedBy": [{"Name": "forecog", "Description": settings}],
    }


def _check_folder(folder: Path) -> None:
    """Synthetic scans must never mix with real ones, nor relabel their folder."""
    description = folder / DESCRIPTION_FILE
    ours = description.is_file() and NAME.encode() in description.read_bytes()
    if folder.is_file() or (not ours and any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} already holds something other than synthetic scans. Choose a new or empty folder.")


def _clear(folder: Path) -> None:
    for subject in list(folder.glob("sub-*")):
        paths = _paths(folder, subject.name)
        files.remove(*paths)
        with suppress(OSError):  # The user's own files keep their folders.
            os.removedirs(paths[0].parent)


def _paths(folder: Path, subject: str) -> tuple[Path, Path, Path]:
    """A person's image, its sidecar, and the list of scans that gives its date."""
    session, stem = folder / subject / SESSION, f"{subject}_{SESSION}"
    return session / f"anat/{stem}_T1w.nii.gz", session / f"anat/{stem}_T1w.json", session / f"{stem}_scans.tsv"


def _write_scan(person: dict[str, Any], *, folder: Path, seed: int, voxel_mm: float) -> dict[str, Any]:
    head = simulate_head(**{name: person[name] for name in ANATOMY}, voxel_mm=voxel_mm, seed=(seed, person["number"]))
    image, sidecar, listing = _paths(folder, "sub-ADNI" + person["ptid"].replace("_", ""))
    # The image comes last, so that an interrupted run leaves no scan without its date.
    files.publish(listing, f"filename\tacq_time\nanat/{image.name}\t{person['date']:%Y-%m-%d}T09:00:00\n".encode())
    files.publish(sidecar, _json({"MagneticFieldStrength": person["field_strength"], "Manufacturer": "synthetic"}))
    files.publish(image, gzip.compress(head.image.to_bytes(), compresslevel=1, mtime=0))
    volumes = {f"{name}_ml": volume for name, volume in head.volumes.items()}
    return {"participant": person["participant"], "date": person["date"], "path": image, **volumes}


def _json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=2).encode() + b"\n"
