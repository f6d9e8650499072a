"""ADNI's tables of MRI volumes, PET, CSF and plasma, which join the visits by date."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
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

# The assay's own range, at which ADNIMERGE stops too.
_HIGHEST_ABETA = 1700
_UNUSABLE = ("-2", "-1", "0", "fail", "not assessed", "cannot")
_PET = {"_tracer": Field("TRACER", cells="text"), "_quality": Field("qc_flag", cells="text")}

# Each region's columns, and the ratings that it must not fail.
_RATINGS = ("TEMPQC", "FRONTQC", "PARQC", "INSULAQC", "OCCQC", "BGQC", "CWMQC", "VENTQC", "HIPPOQC", "LHIPQC", "RHIPQC")
_REGIONS = {
    "hippocampus": ("ST29SV ST88SV", ("HIPPOQC", "LHIPQC", "RHIPQC")),
    "ventricles": ("ST37SV ST96SV ST30SV ST89SV", ("VENTQC",)),
    "entorhinal": ("ST24CV ST83CV", ("TEMPQC",)),
    "fusiform": ("ST26CV ST85CV", ("TEMPQC",)),
    "middle_temporal": ("ST40CV ST99CV", ("TEMPQC",)),
    "icv": ("ST10CV", ()),
}
# Grey and white matter of cerebrum and cerebellum. FreeSurfer 4 gives no totals, so its structures are summed.
_WHOLE_BRAIN = (
    (154, 152, 18, 77),
    (19, 78, 20, 79, 17, 76, 18, 77, 61, 120, 16, 75, 53, 112, 42, 101, 29, 88, 12, 71, 11, 70, 65, 124),
)
_VERSION_BY_FILE = {"": "4.3", "51": "5.1", "6": "6", "7": "7"}


def _layout(signature: list[str], fields: Mapping[str, Any], derive: Derive | None = None, **more: Any) -> Layout:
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


def _lower(records: Records, name: str) -> np.ndarray:
    return each_text(records.texts(name), str.lower)


def _volume(*columns: str) -> Field:
    return Field(*columns, total=True, scale=1e-3, source=adni.FREESURFER)


def _passed_volumes(records: Records, findings: Findings) -> Records:
    overall = _lower(records, "_quality")
    for name in records.measures.keys() & {*_REGIONS, "whole_brain"}:
        ratings = _REGIONS[name][1] if name in _REGIONS else _RATINGS
        failed = (overall == "fail") | ((overall == "hippocampus only") & (name != "hippocampus"))
        failed |= np.any([_lower(records, f"_{rating}") == "fail" for rating in ratings], axis=0)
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


def _capped_amyloid(records: Records, findings: Findings) -> Records:
    records["abeta"] = np.minimum(records["abeta"], _HIGHEST_ABETA)
    return records


def _by_tracer(usual: Mapping[str, str], rarer: Mapping[str, str]) -> Derive:
    """Uptake is not comparable between tracers, so each has a measure of its own."""

    def derive(records: Records, findings: Findings) -> Records:
        tracers = each_text(records.texts("_tracer"), lambda tracer: re.sub(r"\W", "", tracer.lower()))
        for tracer, name in {**usual, **rarer}.items():
            if tracer in usual or tracer in tracers:
                records.add(CATALOGUE[name], only(tracers == tracer, records.numbers("_uptake")))
        unknown = ~np.isin(tracers, [*usual, *rarer]) & ~np.isnan(records.numbers("_uptake"))
        findings.oddities += records.problems(unknown, "the tracer is not known", "Its SUVR was left out.")
        quality = each_text(records.texts("_quality"), lambda flag: flag.lower().startswith(_UNUSABLE), float)
        if failed := int((quality == 1).sum()):
            findings.notes.append(f"{count(failed, 'PET scan')} that did not pass QC left out.")
        return records.take(quality != 1)

    return derive


def _glucose_ratio(records: Records, findings: Findings) -> Records:
    scans, region = Groups(records["participant"], records.numbers("date")), _lower(records, "_region")
    reference = scans.first(records["_uptake"], (region == "top50ponsvermis") & (records["_uptake"] > 0))
    records.add(CATALOGUE["fdg"], records["_uptake"] / reference)
    return records.take(region == "metaroi")


def _plasma(**columns: tuple[str, str]) -> Layout:
    """`columns` gives each measure's column and assay."""
    fields = {f"plasma_{name}": Field(column, source=assay) for name, (column, assay) in columns.items()}
    peptides = {f"_abeta{size}": Field(f"AB{size}_F", f"AB{size}_C2N") for size in (42, 40)}

    def with_ratio(records: Records, findings: Findings) -> Records:
        if "_abeta42" in records:
            ratio = records["_abeta42"] / only(records.numbers("_abeta40") > 0, records.numbers("_abeta40"))
            measure = replace(CATALOGUE["plasma_abeta42_40"], source=columns["abeta42_40"][1])
            records.add(measure, either(records.numbers(measure.name), only((ratio >= 0) & (ratio <= 2), ratio)))
        return records

    return _layout(["|".join(column for column, _ in columns.values())], fields | peptides, with_ratio)


def _unread(signature: list[str], reason: str, file_names: str = "") -> Layout:
    return Layout(NAME, {}, signature, file_names, unread=reason)


ADNI_UNREAD = (
    _unread(["ST29SV|ST10CV", "BASETP1|BASEID"], adni.LONGITUDINAL_STREAM, "UCSFFSL"),
    # Version 5.1 names no template, and is told by what the cross-sectional tables have and it lacks.
    _unread(["ST29SV", "LHIPQC", "LONISID", "ST149SV", "!IMAGETYPE|ST100SV"], adni.LONGITUDINAL_STREAM),
    _unread(
        ["META_TEMPORAL_SUVR", "CEREBRAL_WHITE_MATTER_SUVR", "!qc_flag"],
        "uptake corrected for partial volume has another scale, and no QC",
        "TAU.?PVC",
    ),
    _unread(["ParticipantID", "VISCODE2", "StudyDate"], "it describes MRI series, not visits"),
)

ADNI_SAMPLES = (
    _layout(
        ["ST29SV|ST10CV"],
        {
            **{name: _volume(*columns.split()) for name, (columns, _) in _REGIONS.items()},
            "whole_brain": [_volume(*(f"ST{number}SV" for number in numbers)) for numbers in _WHOLE_BRAIN],
            "field_strength": Field("FIELD_STRENGTH", "FLDSTRENG"),
            "_version": Field("FSVER", cells="text"),
            "_quality": Field("OVERALLQC", cells="text"),
            **{f"_{rating}": Field(rating, cells="text") for rating in _RATINGS},
        },
        _passed_volumes,
        combine=_one_version_each,
    ),
    _layout(
        ["ABETA42", "PTAU", "BATCH|RUNDATE|COMMENT"],
        {
            name: Field(column, source=adni.ELECSYS)
            for name, column in (("abeta", "ABETA42"), ("tau", "TAU"), ("ptau", "PTAU"))
        },
        _capped_amyloid,
    ),
    _layout(
        ["TRACER", "CENTILOIDS|SUMMARY_SUVR"],
        {**_PET, "centiloids": Field("CENTILOIDS"), "_uptake": Field("SUMMARY_SUVR")},
        _by_tracer({"fbp": "av45", "fbb": "fbb"}, {"nav": "nav4694"}),
    ),
    _layout(
        ["TRACER", "META_TEMPORAL_SUVR"],
        {**_PET, "_uptake": Field("META_TEMPORAL_SUVR")},
        _by_tracer({"ftp": "tau_pet"}, {"mk6240": "tau_pet_mk6240", "pi2620": "tau_pet_pi2620"}),
    ),
    _layout(["ROINAME", "MEAN"], {"_region": Field("ROINAME", cells="text"), "_uptake": Field("MEAN")}, _glucose_ratio),
    # Where several assays give one measure, the first keeps its name.
    _plasma(
        ptau217=("pT217_F", "fujirebio"),
        abeta42_40=("AB42_AB40_F", "fujirebio"),
        nfl=("NfL_Q", "quanterix"),
        gfap=("GFAP_Q", "quanterix"),
    ),
    _plasma(ptau217=("pT217_C2N", "c2n"), abeta42_40=("AB42_AB40_C2N", "c2n")),
    _plasma(ptau181=("PLASMAPTAU181", "gothenburg")),
    _plasma(nfl=("PLASMA_NFL", "gothenburg")),
)
