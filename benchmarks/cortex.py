"""The cortex and lesions against real references: the `cortex` part of `benchmarks.segmentation`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.references import LESION_MASK, SCANS, dice, read, result
from benchmarks.timing import print_table
from forecog.imaging import process_scans, templates

# The manual protocol's labels of the right hemisphere. Each left one is the next number. The protocols divide the
# entorhinal from the parahippocampal cortex differently, so the two are compared together.
MANUAL_CORTEX = {
    "entorhinal+parahippocampal": (116, 170),
    "fusiform": (122,),
    "middle_temporal": (154,),
    "frontal": (104, 112, 118, 120, 124, 136, 140, 142, 146, 150, 152, 162, 164, 178, 182, 186, 190, 192, 204),
    "parietal": (106, 148, 168, 174, 176, 194, 198),
    "temporal": (116, 122, 132, 154, 170, 180, 184, 200, 202, 206),
    "occipital": (108, 114, 128, 134, 144, 156, 160, 196),
    "cingulate": (100, 138, 166),
    "insula": (102, 172),
}
MANUAL_VOLUMES = {name: (*right, *(label + 1 for label in right)) for name, right in MANUAL_CORTEX.items()} | {
    "hippocampus": (47, 48),
    "amygdala": (31, 32),
    "ventricles": (49, 50, 51, 52),
    "inferior_horn": (49, 50),
    "gm": (23, 30, 31, 32, 36, 37, 38, 39, 47, 48, 55, 56, 57, 58, 59, 60, 71, 72, 73, 75, 76, *range(100, 208)),
    "wm": (35, 40, 41, 44, 45, 61, 62),
}
MANUAL_VOLUMES["whole_brain"] = MANUAL_VOLUMES["gm"] + MANUAL_VOLUMES["wm"]
# Where a cortical label has spilt: outside the brain, in CSF or in the cerebellum.
MANUAL_BEYOND_CEREBRUM = (0, 38, 39, 40, 41, 46, 49, 50, 51, 52, 71, 72, 73)
FREESURFER_VOLUMES = {
    "hippocampus": (17, 53),
    "amygdala": (18, 54),
    "ventricles": (4, 5, 43, 44),
    "inferior_horn": (5, 44),
    "gm": (8, 10, 11, 12, 13, 17, 18, 26, 47, 49, 50, 51, 52, 53, 54, 58, *range(1000, 2036)),
    "wm": (2, 7, 16, 28, 41, 46, 60, 77, *range(251, 256)),
}
FREESURFER_LOBES = {
    "frontal": (3, 12, 14, 17, 18, 19, 20, 24, 27, 28, 32),
    "temporal": (1, 6, 7, 9, 15, 16, 30, 33, 34),
}
FREESURFER_VOLUMES |= {
    lobe: tuple(side + number for side in (1000, 2000) for number in numbers)
    for lobe, numbers in FREESURFER_LOBES.items()
}
FREESURFER_VOLUMES["whole_brain"] = FREESURFER_VOLUMES["gm"] + FREESURFER_VOLUMES["wm"]

Row = tuple[object, ...]


def features(source: Path, out: Path) -> pd.DataFrame:
    return process_scans(source, out).features().set_index("participant")


def label_volumes(path: Path, groups: dict[str, tuple[int, ...]]) -> dict[str, float]:
    labels, affine = read(path)
    millilitres = np.bincount(labels.astype(int).ravel(), minlength=2036) * abs(np.linalg.det(affine)) / 1000
    return {name: millilitres[list(members)].sum() for name, members in groups.items()}


def thickness_rows(ours: pd.DataFrame, people: pd.DataFrame) -> Iterator[Row]:
    table = pd.read_csv(SCANS / "manual/freesurfer_thickness.csv", index_col="ID")
    table = table.loc[people["person"].str[-4:].astype(int)].set_axis(people.index)
    regions = [column.removeprefix("left ") for column in table if column.startswith("left ")]
    theirs = pd.DataFrame({name: (table[f"left {name}"] + table[f"right {name}"]) / 2 for name in regions})
    found = pd.DataFrame({name: ours[f"{name.replace(' ', '_')}_thickness_mm"] for name in regions})
    median = found.corrwith(theirs).median()

    theirs["cortex"], found["cortex"] = theirs.mean(axis=1), ours["cortex_thickness_mm"]
    for name in ("cortex", "entorhinal", "fusiform", "middle temporal", "precuneus"):
        with_age = (f"{each[name].corr(people['age']):.2f}" for each in (found, theirs))
        yield name, f"{found[name].corr(theirs[name]):.2f}", f"{(found - theirs)[name].mean():+.2f}", *with_age
    yield "the median region", f"{median:.2f}", "", "", ""


def volume_rows(ours: pd.DataFrame) -> Iterator[Row]:
    paths = {scan: SCANS / f"manual/labels/{scan}.nii.gz" for scan in ours.index}
    manual = pd.DataFrame({scan: label_volumes(path, MANUAL_VOLUMES) for scan, path in paths.items()}).T
    for name in manual:
        found = sum(ours[f"{part}_ml"] for part in name.split("+"))
        over_icv = (found / ours["icv_ml"]).corr(manual[name] / ours["icv_ml"])
        yield name, f"{found.corr(manual[name]):.2f}", f"{over_icv:.2f}", f"{(found / manual[name] - 1).mean():+.0%}"


def spill(out: Path, scan: str) -> float:
    """The share of the entorhinal and fusiform labels that lies outside the manually labelled cerebrum."""
    ours = np.isin(result(out, scan, "atlas-CerebrA_dseg"), templates.labels_named("entorhinal", "fusiform"))
    return np.isin(read(SCANS / f"manual/labels/{scan}.nii.gz")[0][ours], MANUAL_BEYOND_CEREBRUM).mean()


def offset_rows(ours: pd.DataFrame) -> Iterator[Row]:
    paths = {scan: SCANS / f"freesurfer/reference/{scan}_aparc.mgz" for scan in ("aomic1", "oas01")}
    theirs = {scan: label_volumes(path, FREESURFER_VOLUMES) for scan, path in paths.items()}
    for name in FREESURFER_VOLUMES:
        yield name, *(f"{ours.loc[scan, f'{name}_ml']:.2f} / {theirs[scan][name]:.2f}" for scan in paths)


def lesion_rows(out: Path) -> Iterator[Row]:
    ours = features(SCANS / "clinical/scans.csv", out)
    for scan in ("ms07", "ms19"):
        experts = read(SCANS / f"clinical/reference/{scan}_lesions.nii.gz")[0] > 0
        overlap = dice(result(out, scan, LESION_MASK) > 0, experts)
        yield scan, f"{overlap:.2f}", f"{ours.loc[scan, 'wm_lesions_ml']:.1f}", f"{experts.sum() / 1000:.1f}"


def report(out: Path) -> None:
    """Print the tables, with one scan of each manually labelled person."""
    people = pd.read_csv(SCANS / "manual/scans.csv", index_col="scan").drop_duplicates("person")
    ours = features(SCANS / "manual/t1", out / "manual").loc[people.index]
    headings = ("thickness", "r with FreeSurfer", "offset, mm", "r with age", "FreeSurfer's r with age")
    print_table(headings, thickness_rows(ours, people))
    print_table(("volume", "r with manual labels", "r over ICV", "offset"), volume_rows(ours))

    spills = pd.Series({scan: spill(out / "manual", scan) for scan in people.index})
    young, old = people["age"] < 35, people["age"] > 50
    print(f"Labels outside the cerebrum: {spills[young].mean():.1%} under 35, {spills[old].mean():.1%} over 50.")
    print(f"Lesions under 35: {ours['wm_lesions_ml'][young].mean():.2f} ml.")
    for name, theirs in (("icv", "etiv_ml"), ("csf", "fluid_ml")):
        found, known = ours[f"{name}_ml"], people.assign(fluid_ml=people["etiv_ml"] * (1 - people["nwbv"]))[theirs]
        print(f"{name} against OASIS's own: r = {found.corr(known):.2f}, offset {(found / known - 1).mean():+.1%}.")

    offsets = offset_rows(features(SCANS / "freesurfer/t1", out / "freesurfer"))
    print_table(("forecog / FreeSurfer, ml", "aomic1", "oas01"), offsets)
    print_table(("lesions", "Dice", "forecog, ml", "experts, ml"), lesion_rows(out / "clinical"))
