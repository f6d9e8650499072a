"""ADNI's tables of PET, CSF and plasma, which join the visits by date, and those that must be passed over."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forecog.cohort.arrays import Groups, each_text, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts.adni.visits import (
    ELECSYS,
    TABLES,
    answers,
)
from forecog.cohort.layouts.adni.volumes import ADNI_VOLUMES, Derive, sample_layout
from forecog.cohort.layouts.freesurfer import LONGITUDINAL_STREAM
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.observations import Observations

# The assay's own range, at which ADNIMERGE stops too.
_HIGHEST_ABETA = 1700
_UNUSABLE = ("-2", "-1", "0", "fail", "not assessed", "cannot")
_PET = {"_tracer": Field("TRACER", cells="text"), "_quality": Field("qc_flag", cells="text")}


def _capped_amyloid(samples: Observations, findings: Findings) -> Observations:
    capped = samples["abeta"] > _HIGHEST_ABETA
    samples.ledger.record(samples.lines[capped], ["abeta"], "converted", f"the assay stops at {_HIGHEST_ABETA:,} pg/ml")
    samples["abeta"] = np.minimum(samples["abeta"], _HIGHEST_ABETA)
    return samples


def _by_tracer(usual: Mapping[str, str], rarer: Mapping[str, str]) -> Derive:
    """Uptake is not comparable between tracers, so each has a measure of its own."""

    def derive(samples: Observations, findings: Findings) -> Observations:
        tracers = each_text(samples.texts("_tracer"), lambda tracer: re.sub(r"\W", "", tracer.lower()))
        for tracer, name in {**usual, **rarer}.items():
            if tracer in usual or tracer in tracers:
                samples.add(CATALOGUE[name], only(tracers == tracer, samples.numbers("_uptake")))
        unknown = ~np.isin(tracers, [*usual, *rarer]) & ~np.isnan(samples.numbers("_uptake"))
        findings.oddities += samples.problems(unknown, "the tracer is not known", "Its SUVR was left out.")
        samples.blank("_uptake", unknown, "the tracer is not known")

        quality = each_text(samples.texts("_quality"), lambda flag: flag.lower().startswith(_UNUSABLE), float)
        if failed := int((quality == 1).sum()):
            findings.notes.append(f"{count(failed, 'PET scan')} that did not pass QC left out.")
        return samples.without(quality == 1, "the scan did not pass QC")

    return derive


def _glucose_ratio(samples: Observations, findings: Findings) -> Observations:
    """The table has a row for each region. FDG is the uptake of the composite region over that of pons and vermis."""
    scans, uptake = Groups(samples["participant"], samples.numbers("date")), samples["_uptake"]
    reference = scans.first(uptake, answers(samples, "_region", "Top50PonsVermis") & (uptake > 0))
    samples.add(CATALOGUE["fdg"], uptake / reference)
    return samples.take(answers(samples, "_region", "MetaROI"))


def _plasma(**columns: tuple[str, str]) -> Layout:
    """The layout of a table of plasma, given each measure's column and assay."""
    fields = {f"plasma_{name}": Field(column, source=assay) for name, (column, assay) in columns.items()}
    peptides = {f"_abeta{size}": Field(f"AB{size}_F", f"AB{size}_C2N") for size in (42, 40)}

    def with_ratio(samples: Observations, findings: Findings) -> Observations:
        if "_abeta42" in samples:
            ratio = samples["_abeta42"] / only(samples.numbers("_abeta40") > 0, samples.numbers("_abeta40"))
            measure = replace(CATALOGUE["plasma_abeta42_40"], source=columns["abeta42_40"][1])
            samples.add(measure, either(samples.numbers(measure.name), only((ratio >= 0) & (ratio <= 2), ratio)))
        return samples

    return sample_layout(["|".join(column for column, _ in columns.values())], fields | peptides, with_ratio)


def _unread(signature: list[str], reason: str, file_names: str = "") -> Layout:
    return Layout(TABLES, {}, signature, file_names, unread=reason)


ADNI_UNREAD = (
    _unread(["ST29SV|ST10CV", "BASETP1|BASEID"], LONGITUDINAL_STREAM, "UCSFFSL"),
    # Version 5.1 names no template, and is told by what the cross-sectional tables have and it lacks.
    _unread(["ST29SV", "LHIPQC", "LONISID", "ST149SV", "!IMAGETYPE|ST100SV"], LONGITUDINAL_STREAM),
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
            name: Field(column, source=ELECSYS)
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
