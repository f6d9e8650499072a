"""ADNI's tables of MRI volumes, PET and CSF, which join the visits by date."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, Problem
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_people import NAME, NOT_READ
from forecog.cohort.layouts.adni_tables import KEYS, with_roster_ids
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.records import Groups, Records, each_text

# The assay's own range, at which ADNIMERGE stops too.
_HIGHEST_ABETA = 1700
_REGIONS = {
    "hippocampus": "ST29SV ST88SV",
    "ventricles": "ST37SV ST96SV ST30SV ST89SV",
    "entorhinal": "ST24CV ST83CV",
    "fusiform": "ST26CV ST85CV",
    "middle_temporal": "ST40CV ST99CV",
    "icv": "ST10CV",
}


def _layout(
    signature: list[str], fields: Mapping[str, Field], derive: Callable[[Records, Findings], Records]
) -> Layout:
    return Layout(
        NAME,
        {**KEYS, "date": Field("SCANDATE", "EXAMDATE"), **fields},
        signature=["RID|PTID", *signature],
        others=NOT_READ,
        missing=adni.MISSING,
        has_outliers=True,
        holds_samples=True,
        derive=lambda records, findings: derive(with_roster_ids(records, findings), findings),
    )


def _lower(records: Records, name: str) -> np.ndarray:
    return each_text(records.texts(name), str.lower)


def _passed_volumes(records: Records, findings: Findings) -> Records:
    if "_template" in records:
        what = "FreeSurfer's longitudinal stream uses all of a person's scans, later ones too"
        remedy = "Give the cross-sectional table, UCSFFSX, instead."
        findings.problems += [Problem(file, what, remedy, skippable=False) for file in records["_file"][:1]]
    records["_doubtful"] = (_lower(records, "_quality") != "pass").astype(float)
    return records.take(_lower(records, "_quality") != "fail")


def _capped_amyloid(records: Records, findings: Findings) -> Records:
    records["abeta"] = np.minimum(records["abeta"], _HIGHEST_ABETA)
    return records


def _by_tracer(measures: Mapping[str, str]) -> Callable[[Records, Findings], Records]:
    """Uptake is not comparable between tracers, so each has a measure of its own."""

    def derive(records: Records, findings: Findings) -> Records:
        for tracer, name in measures.items():
            records.add(
                CATALOGUE[name], np.where(_lower(records, "_tracer") == tracer, records.numbers("_uptake"), np.nan)
            )
        quality = each_text(records.texts("_quality"), lambda flag: flag.lower().startswith(_UNUSABLE), float)
        return records.take(quality != 1)

    return derive


def _glucose_ratio(records: Records, findings: Findings) -> Records:
    scans, region = Groups(records["participant"], records.numbers("date")), _lower(records, "_region")
    reference = scans.first(records["_uptake"], (region == "top50ponsvermis") & (records["_uptake"] > 0))
    records.add(CATALOGUE["fdg"], records["_uptake"] / reference)
    return records.take(region == "metaroi")


_UNUSABLE = ("-2", "-1", "0", "fail", "not assessed", "cannot")
_PET = {"_tracer": Field("TRACER", cells="text"), "_quality": Field("qc_flag", cells="text")}

ADNI_SAMPLES = (
    _layout(
        ["ST29SV|ST10CV"],
        {
            **{
                name: Field(*columns.split(), total=True, scale=1e-3, source=adni.FREESURFER)
                for name, columns in _REGIONS.items()
            },
            "field_strength": Field("FIELD_STRENGTH", "FLDSTRENG"),
            "_quality": Field("OVERALLQC", cells="text"),
            "_template": Field("BASETP1", "BASEID", cells="text"),
        },
        _passed_volumes,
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
        _by_tracer({"fbp": "av45", "fbb": "fbb"}),
    ),
    _layout(
        ["TRACER", "META_TEMPORAL_SUVR"],
        {**_PET, "_uptake": Field("META_TEMPORAL_SUVR")},
        _by_tracer({"ftp": "tau_pet"}),
    ),
    _layout(["ROINAME", "MEAN"], {"_region": Field("ROINAME", cells="text"), "_uptake": Field("MEAN")}, _glucose_ratio),
)
