"""Tables with a row for each scan, from FreeSurfer, FastSurfer and SynthSeg."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from forecog.cohort.arrays import Groups, each_text
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Findings, Problem
from forecog.cohort.layouts.features import FOLDER_NAME, regional_thickness, regional_volume
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.observations import Observations

FREESURFER, FASTSURFER = "freesurfer", "fastsurfer"
LONGITUDINAL_STREAM = "FreeSurfer's longitudinal stream uses all of a person's scans, later ones too"

_CORTEX = {"entorhinal": "entorhinal", "fusiform": "fusiform", "middle_temporal": "middletemporal"}
_SIDES = ("lh", "rh")


def _thickness(name: str) -> Measure:
    return replace(regional_thickness(name), source=FREESURFER)


def _volume(*columns: str, measure: Measure | None = None) -> Field:
    return Field(*columns, scale=1e-3, missing=[0], source=FREESURFER, measure=measure)


def _both_sides(*structures: str, measure: Measure | None = None) -> list[Field]:
    """The sum of some structures on the left and the right. OASIS-3's tables add `_volume` to each name."""
    columns = [f"{side}-{structure}" for side in ("Left", "Right") for structure in structures]
    return [
        Field(
            *(column + suffix for column in columns),
            total=True,
            scale=1e-3,
            missing=[0],
            source=FREESURFER,
            measure=measure,
        )
        for suffix in ("", "_volume")
    ]


def _longitudinal_folders(scans: Observations) -> set[str]:
    """The folders of the longitudinal stream: its time points, and the templates that they were made from.

    FreeSurfer names a time point `SCAN.long.TEMPLATE`. FastSurfer does not, but lists them in the template's folder.
    """
    found = set()
    subjects = Path(scans.file).parent
    for folder in scans["participant"]:
        if ".long." in folder:
            found |= {folder, folder.partition(".long.")[2]}
    for listing in subjects.glob("*/base-tps.fastsurfer"):
        found |= {listing.parent.name, *listing.read_text(errors="replace").split()}
    return found


def _refuse_unusable(scans: Observations, findings: Findings) -> Observations:
    longitudinal = np.isin(scans["participant"], list(_longitudinal_folders(scans)))
    findings.problems += scans.problems(longitudinal, LONGITUDINAL_STREAM, "Tabulate the cross-sectional runs instead.")
    if scans["participant"].tolist() == [str(row) for row in range(len(scans))]:
        what, remedy = "the rows are numbered, not named", "Make the table with --subjects instead of --inputs."
        findings.problems.append(Problem(scans.file, what, remedy, skippable=False))
    return scans.without(longitudinal, LONGITUDINAL_STREAM)


def _join_tables(scans: Observations, findings: Findings) -> Observations:
    """Make one row for each subject's folder, from the tables of the subcortex and of each hemisphere."""
    subjects = Groups(scans["participant"])
    for name in scans.rows.columns.drop("participant"):
        scans[name] = subjects.first(scans[name])
    for name in _CORTEX:
        volume, thickness = replace(CATALOGUE[name], source=FREESURFER), _thickness(name)
        for measure, share in ((volume, 1), (thickness, 0.5)):
            sides = [f"_{side}_{measure.name}" for side in _SIDES]
            if all(side in scans for side in sides):
                scans.add(measure, share * (scans[sides[0]] + scans[sides[1]]))
            elif any(side in scans for side in sides):
                findings.notices.append(f"{measure.label} is left out: give the tables of both hemispheres.")
    # FastSurfer alone lists the cortex among the structures, and calls its atlas "mapped".
    source = FASTSURFER if "_fastsurfer" in scans else FREESURFER
    scans.measures = {name: replace(measure, source=source) for name, measure in scans.measures.items()}
    scans[FOLDER_NAME] = np.ones(len(scans))
    return scans.take(subjects.first_rows)


_SUBJECT_COLUMNS = (
    "Measure:volume",
    "MR_session",
    *(
        f"{side}.aparc{atlas}.{kind}"
        for side in _SIDES
        for atlas in ("", ".DKTatlas", ".DKTatlas.mapped")
        for kind in ("volume", "thickness")
    ),
)

FREESURFER_TABLE = Layout(
    "FreeSurfer",
    {
        "participant": Field(*_SUBJECT_COLUMNS),
        "hippocampus": _both_sides("Hippocampus"),
        "ventricles": _both_sides("Lateral-Ventricle", "Inf-Lat-Vent"),
        "amygdala": _both_sides("Amygdala", measure=regional_volume("amygdala")),
        "wm_hypointensities": _volume(
            "WM-hypointensities", "WM-hypointensities_volume", measure=regional_volume("wm_hypointensities")
        ),
        "whole_brain": _volume("BrainSegVolNotVent"),
        "gm": _volume("TotalGrayVol"),
        "wm": _volume("CerebralWhiteMatterVol", "CorticalWhiteMatterVol"),
        "icv": _volume("EstimatedTotalIntraCranialVol", "IntraCranialVol", "eTIV"),
        "_fastsurfer": Field(
            "ctx-lh-entorhinal", *(name for name in _SUBJECT_COLUMNS if "mapped" in name), cells="text"
        ),
        **{
            f"_{side}_{name}": _volume(
                f"{side}_{region}_volume", f"ctx-{side}-{region}", measure=replace(CATALOGUE[name], low=0.05)
            )
            for name, region in _CORTEX.items()
            for side in _SIDES
        },
        **{
            f"_{side}_{name}_thickness": Field(f"{side}_{region}_thickness", missing=[0], measure=_thickness(name))
            for name, region in _CORTEX.items()
            for side in _SIDES
        },
    },
    signature=["|".join(_SUBJECT_COLUMNS)],
    others="it is not among the regions that forecog reads from FreeSurfer",
    has_outliers=True,
    holds_samples=True,
    derive=_refuse_unusable,
    combine=_join_tables,
)


def _named_by_file(scans: Observations, findings: Findings) -> Observations:
    """SynthSeg names a row after its scan, as in `sub-01_ses-M000_T1w`."""
    scans["participant"] = each_text(scans["participant"], lambda name: _SCAN_ENDING.sub("", name))
    scans[FOLDER_NAME] = np.ones(len(scans))
    scans.measures = {name: replace(measure, source="synthseg") for name, measure in scans.measures.items()}
    return scans


_SCAN_ENDING = re.compile(r"((_(acq|run|rec|desc)-[^_]+)*_T1w?)?(_synthseg)?(\.nii(\.gz)?|\.mgz)?$", re.IGNORECASE)
_DEEP_GREY = ("Thalamus", "Caudate", "Putamen", "Pallidum", "Hippocampus", "Amygdala", "Accumbens-area", "VentralDC")
_TISSUES = ("Cerebral-White-Matter", "Cerebral-Cortex", "Cerebellum-White-Matter", "Cerebellum-Cortex")

SYNTHSEG = Layout(
    "SynthSeg",
    {
        "participant": Field("subject", "participant", "participant_id", "", "Unnamed: 0"),
        **{name: FREESURFER_TABLE.fields[name] for name in ("hippocampus", "amygdala")},
        "ventricles": _both_sides("Lateral-Ventricle", "Inferior-Lateral-Ventricle"),
        "whole_brain": _both_sides(*_TISSUES, *_DEEP_GREY),
        "wm": _both_sides("Cerebral-White-Matter"),
        "icv": _volume("total intracranial"),
        **{
            name: Field(*(f"ctx-{side}-{region}" for side in _SIDES), total=True, scale=1e-3, missing=[0])
            for name, region in _CORTEX.items()
        },
    },
    signature=[
        "subject|participant|participant_id||Unnamed: 0",
        "left inferior lateral ventricle|total intracranial",
        "left hippocampus",
    ],
    others="it is not among the regions that forecog reads from SynthSeg",
    has_outliers=True,
    holds_samples=True,
    derive=_named_by_file,
)
