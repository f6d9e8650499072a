"""ADNI's tables of FreeSurfer volumes, with their QC and versions, and what all its tables of samples share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_people import NAME, NOT_READ
from forecog.cohort.layouts.adni_tables import KEYS, with_roster_ids
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.records import Groups, Records, each_text, either, only

Derive = Callable[[Records, Findings], Records]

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
    def with_ids(records: Records, findings: Findings) -> Records:
        records = with_roster_ids(records, findings)
        return derive(records, findings) if derive and len(records) else records

    return Layout(
        NAME,
        {**KEYS, "visit": Field("VISCODE2", "VISCODE"), "date": Field("SCANDATE", "EXAMDATE"), **fields},
        signature=["RID|PTID", *signature],
        others=NOT_READ,
        missing=(*adni.MISSING, -5),
        has_outliers=True,
        holds_samples=True,
        derive=with_ids,
        **more,
    )


def lowered(records: Records, name: str) -> np.ndarray:
    return each_text(records.texts(name), str.lower)


def _volume(*columns: str) -> Field:
    return Field(*columns, total=True, scale=1e-3, source=adni.FREESURFER)


def _passed_volumes(records: Records, findings: Findings) -> Records:
    overall = lowered(records, "_quality")
    for name in records.measures.keys() & {*_REGIONS, "whole_brain"}:
        ratings = _REGIONS[name][1] if name in _REGIONS else _RATINGS
        failed = (overall == "fail") | ((overall == "hippocampus only") & (name != "hippocampus"))
        failed |= np.any([lowered(records, f"_{rating}") == "fail" for rating in ratings], axis=0)
        if (failed & ~np.isnan(records[name])).any():
            findings.notes.append("Volumes that failed their scan's or their region's QC were left out.")
        records[name] = only(~failed, records[name])
    records["_doubtful"] = (overall != "pass").astype(float)
    stated = each_text(records.texts("_version"), adni.freesurfer_version)
    records.add(CATALOGUE["freesurfer_version"], either(stated, np.full(len(records), _version_of(records), object)))
    return records


def _version_of(records: Records) -> str | None:
    """By the table's name, or else by the ratings that came with each version."""
    if named := re.search(r"UCSFFSX(51|6|7|(?![\d]))", Path(records["_file"][0]).name, re.IGNORECASE):
        return _VERSION_BY_FILE[named[1]]
    marks = {"_version": "7", "_HIPPOQC": "6", "_LHIPQC": "5.1", "_VENTQC": "4.3"}
    return next((version for name, version in marks.items() if name in records), None)


def _one_version_each(records: Records, findings: Findings) -> Records:
    """The newest version that has the person's first scan. To count their scans would let later ones decide."""
    people, dates = Groups(records["participant"]), records.numbers("date")
    measured = records.filled(_REGIONS)
    version = np.nan_to_num(each_text(records["freesurfer_version"], float, float))
    is_first = measured & ~(dates > people.lowest(only(measured, dates)) + adni.LATEST_FORM)
    kept = version == people.highest(only(is_first, version))
    if others := int((measured & ~kept).sum()):
        findings.notes.append(
            f"Each person's volumes come from one version of FreeSurfer, the newest to have their first scan. "
            f"That leaves out {count(others, 'row')} from other versions."
        )
    return records.take(kept)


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
