"""ADNI's tables of FreeSurfer volumes, with their QC and versions, and what all its tables of samples share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from forecog.cohort.arrays import Groups, each_text, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts.adni.forms import KEYS
from forecog.cohort.layouts.adni.visits import (
    LATEST_FORM,
    MISSING,
    NOT_READ,
    TABLES,
    answers,
    freesurfer_version,
    use_roster_ids,
    without_screen_failures,
)
from forecog.cohort.layouts.features import DOUBTFUL
from forecog.cohort.layouts.freesurfer import FREESURFER
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.observations import Observations

Derive = Callable[[Observations, Findings], Observations]

_RATINGS = ("TEMPQC", "FRONTQC", "PARQC", "INSULAQC", "OCCQC", "BGQC", "CWMQC", "VENTQC", "HIPPOQC")
# Each region's columns, and the ratings that cover it in ADNI's dictionary. LHIPQC rates only hippocampal subfields.
_REGIONS = {
    "hippocampus": ("ST29SV ST88SV", ("HIPPOQC",)),
    "ventricles": ("ST37SV ST96SV ST30SV ST89SV", ("VENTQC",)),
    "entorhinal": ("ST24CV ST83CV", ("HIPPOQC",)),
    "fusiform": ("ST26CV ST85CV", ("TEMPQC", "HIPPOQC")),
    "middle_temporal": ("ST40CV ST99CV", ("TEMPQC",)),
    "icv": ("ST10CV", ()),
}
# Grey and white matter of cerebrum and cerebellum. FreeSurfer 4 gives no totals, so its structures are summed.
_WHOLE_BRAIN = (
    (154, 152, 18, 77),
    (19, 78, 20, 79, 17, 76, 18, 77, 61, 120, 16, 75, 53, 112, 42, 101, 29, 88, 12, 71, 11, 70, 65, 124),
)
_VERSION_BY_FILE = {"": "4.3", "51": "5.1", "6": "6", "7": "7"}


def sample_layout(signature: list[str], fields: Mapping[str, Any], derive: Derive | None = None, **more: Any) -> Layout:
    """The layout of one of ADNI's tables of scans or fluids, whose rows join the visits by date."""

    def with_ids(samples: Observations, findings: Findings) -> Observations:
        use_roster_ids(samples)
        samples = without_screen_failures(samples, findings)
        return derive(samples, findings) if derive and len(samples) else samples

    return Layout(
        TABLES,
        {**KEYS, "visit": Field("VISCODE2", "VISCODE"), "date": Field("SCANDATE", "EXAMDATE"), **fields},
        signature=["RID|PTID", *signature],
        others=NOT_READ,
        missing=(*MISSING, -5),
        has_outliers=True,
        holds_samples=True,
        derive=with_ids,
        **more,
    )


def _volume(*columns: str) -> Field:
    return Field(*columns, total=True, scale=1e-3, source=FREESURFER)


def _passed_volumes(scans: Observations, findings: Findings) -> Observations:
    """Leave out each volume that failed its scan's or its region's quality control, and note FreeSurfer's version."""
    for name in sorted(scans.measures.keys() & {*_REGIONS, "whole_brain"}):
        failed = answers(scans, "_quality", "fail", *["hippocampus only"] * (name != "hippocampus"))
        for rating in _REGIONS[name][1] if name in _REGIONS else _RATINGS:
            failed |= answers(scans, f"_{rating}", "fail")
        if (failed & scans.filled([name])).any():
            findings.notes.append("Volumes that failed their scan's or their region's QC were left out.")
        scans.blank(name, failed, "the scan or the region failed QC")
    scans[DOUBTFUL] = (~answers(scans, "_quality", "pass")).astype(float)

    stated = each_text(scans.texts("_version"), freesurfer_version)
    scans.add(CATALOGUE["freesurfer_version"], either(stated, np.full(len(scans), _version_of(scans), object)))
    return scans


def _version_of(scans: Observations) -> str | None:
    """Tell FreeSurfer's version by the table's name, or else by the columns that came with each version."""
    if named := re.search(r"UCSFFSX(51|6|7|(?![\d]))", Path(scans.file).name, re.IGNORECASE):
        return _VERSION_BY_FILE[named[1]]
    marks = {"_version": "7", "_HIPPOQC": "6", "_LHIPQC": "5.1", "_VENTQC": "4.3"}
    return next((version for name, version in marks.items() if name in scans), None)


def _one_version_each(scans: Observations, findings: Findings) -> Observations:
    """Keep each person's scans from the newest version of FreeSurfer that has their first scan.

    Choosing the version with the most scans would let later visits decide what an earlier one holds.
    """
    people, dates = Groups(scans["participant"]), scans.numbers("date")
    measured = scans.filled(_REGIONS)
    version = np.nan_to_num(each_text(scans["freesurfer_version"], float, float))
    is_first = measured & ~(dates > people.lowest(only(measured, dates)) + LATEST_FORM)
    kept = version == people.highest(only(is_first, version))
    if others := int((measured & ~kept).sum()):
        findings.notes.append(
            f"Each person's volumes come from one version of FreeSurfer, the newest to have their first scan. "
            f"That leaves out {count(others, 'row')} from other versions."
        )
    return scans.without(~kept, "the person's volumes come from another version of FreeSurfer")


ADNI_VOLUMES = sample_layout(
    ["ST29SV|ST10CV"],
    {
        **{name: _volume(*columns.split()) for name, (columns, _) in _REGIONS.items()},
        "whole_brain": [_volume(*(f"ST{number}SV" for number in numbers)) for numbers in _WHOLE_BRAIN],
        "field_strength": Field("FIELD_STRENGTH", "FLDSTRENG"),
        "_version": Field("FSVER", cells="text"),
        "_quality": Field("OVERALLQC", cells="text"),
        **{f"_{rating}": Field(rating, cells="text") for rating in (*_RATINGS, "LHIPQC")},
    },
    _passed_volumes,
    combine=_one_version_each,
)
