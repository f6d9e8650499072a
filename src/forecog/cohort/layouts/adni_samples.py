"""ADNI's tables of PET, CSF and plasma, which join the visits by date, and those that must be passed over."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_people import NAME
from forecog.cohort.layouts.adni_volumes import ADNI_VOLUMES, Derive, lowered, sample_layout
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.records import Groups, Records, each_text, either, only

# The assay's own range, at which ADNIMERGE stops too.
_HIGHEST_ABETA = 1700
_UNUSABLE = ("-2", "-1", "0", "fail", "not assessed", "cannot")
_PET = {"_tracer": Field("TRACER", cells="text"), "_quality": Field("qc_flag", cells="text")}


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
    scans, region = Groups(records["participant"], records.numbers("date")), lowered(records, "_region")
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

    return sample_layout(["|".join(column for column, _ in columns.values())], fields | peptides, with_ratio)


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
    ADNI_VOLUMES,
    sample_layout(
        ["ABETA42", "PTAU", "BATCH|RUNDATE|COMMENT"],
        {
            name: Field(column, source=adni.ELECSYS)
            for name, column in (("abeta", "ABETA42"), ("tau", "TAU"), ("ptau", "PTAU"))
        },
        _capped_amyloid,
    ),
    sample_layout(
        ["TRACER", "CENTILOIDS|SUMMARY_SUVR"],
        {**_PET, "centiloids": Field("CENTILOIDS"), "_uptake": Field("SUMMARY_SUVR")},
        _by_tracer({"fbp": "av45", "fbb": "fbb"}, {"nav": "nav4694"}),
    ),
    sample_layout(
        ["TRACER", "META_TEMPORAL_SUVR"],
        {**_PET, "_uptake": Field("META_TEMPORAL_SUVR")},
        _by_tracer({"ftp": "tau_pet"}, {"mk6240": "tau_pet_mk6240", "pi2620": "tau_pet_pi2620"}),
    ),
    sample_layout(
        ["ROINAME", "MEAN"], {"_region": Field("ROINAME", cells="text"), "_uptake": Field("MEAN")}, _glucose_ratio
    ),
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
