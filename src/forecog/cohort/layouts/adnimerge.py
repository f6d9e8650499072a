"""Every generation of ADNIMERGE, its R export, and TADPOLE, which extends it."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_exits import add_deaths
from forecog.cohort.layouts.features import NUMBERED_REGION, regional_thickness, regional_volume
from forecog.cohort.layouts.layout import BOOKKEEPING, FUTURE, IDENTIFIER, Field, Layout, known
from forecog.cohort.records import DAYS_A_YEAR, Groups, Records, each_text, either, only
from forecog.cohort.vocabulary import DIAGNOSIS, codes

DXCHANGE = codes({"CN": "1|7|9", "MCI": "2|4|8", "dementia": "3|5|6"})
# ADNI's "AD" is dementia of any cause.
ANY_DEMENTIA = {**DIAGNOSIS, "ad": "dementia"}
STAGES = {**ANY_DEMENTIA, **codes({"CN": "1", "MCI": "2", "dementia": "3"})}
_STRAY_CODE = re.compile(r"m0|y\d+", re.IGNORECASE)


def _field(name: str) -> Field:
    if CATALOGUE[name].is_volume:
        return Field(*known(name), scale=1e-3, source=adni.FREESURFER)
    if name == "freesurfer_version":
        return Field("FSVERSION")
    if CATALOGUE[name].modality == "csf":
        return Field(*known(name), f"{name}_UPENNBIOMK9_04_19_17", source=adni.ELECSYS)
    return Field(*known(name), missing=adni.TRAILS_MISSING if name == "trails_b" else None)


def _derive(records: Records, findings: Findings) -> Records:
    records = adni.without_screen_failures(records, findings)
    records["participant"] = adni.roster_ids(records)
    dates, stated_baseline = records.numbers("date"), records.numbers("_baseline_date")
    baseline = Groups(records["participant"]).first(dates, adni.baseline_rank(records) == 0)
    dated = (dates - either(stated_baseline, baseline)) / DAYS_A_YEAR
    planned = adni.years_by_code(records)
    records["years"] = either(dated, records.numbers("years"), records.numbers("_month") / 12, planned)
    adni.fold_screening(records)
    _yield_to_usual_codes(records, findings)
    records["diagnosis"] = either(records.texts("diagnosis"), records.texts("_change"))
    at_screening = ~(records["years"] * DAYS_A_YEAR > adni.LATEST_FORM)
    adni.apply_screening_diagnosis(records, only(at_screening, records.texts("_screening_diagnosis")))
    if "freesurfer_version" in records:
        records["freesurfer_version"] = each_text(records["freesurfer_version"], adni.freesurfer_version)
    adni.report_extreme_forgetting(records, findings)
    return adni.without_misdated(records, findings)


def _yield_to_usual_codes(records: Records, findings: Findings) -> None:
    stray = each_text(records.texts("visit"), lambda code: bool(_STRAY_CODE.fullmatch(code)), float) == 1
    records["_rank"] = np.where(stray, np.maximum(records["_rank"], 1), records["_rank"])
    done = "They are placed by their dates, and only fill the gaps of any visit that they repeat."
    findings.oddities += records.problems(stray, "visits have stray codes, such as m0 or y1", done)


def _tadpole_region(column: str) -> Field | None:
    """A volume or thickness from cross-sectional FreeSurfer, under ADNI's number for the region."""
    match = re.match(r"(st\d+(sv|cv|ta))_ucsffsx", column.lower().strip())
    if not match:
        return None
    name, is_volume = NUMBERED_REGION + match[1][2:], match[2] != "ta"
    measure = regional_volume(name) if is_volume else regional_thickness(name)
    return Field(
        column, scale=1e-3 if is_volume else 1, missing=(*adni.MISSING, 0), source=adni.FREESURFER, measure=measure
    )


ADNIMERGE = Layout(
    "ADNIMERGE",
    {
        "participant": Field("RID", "PTID"),
        "visit": Field("VISCODE", "VISCODE2"),
        "date": Field("EXAMDATE", "VISDATE"),
        "years": Field("Years_bl"),
        "_month": Field("Month_bl", "M", "Month"),
        "_baseline_date": Field("EXAMDATE_bl", cells="date"),
        "diagnosis": [Field("DX", codes=ANY_DEMENTIA), Field("DIAGNOSIS", codes=STAGES)],
        "_change": Field("DXCHANGE", codes=DXCHANGE, cells="text"),
        "_screening_diagnosis": Field("DX_bl", codes=ANY_DEMENTIA, cells="text"),
        "baseline_age": Field("AGE"),
        "synthetic": Field("SYNTHETIC"),
        **{name: _field(name) for name in CATALOGUE if name != "age"},
    },
    signature=["RID|PTID", "DX_bl|DX|AGE|Years_bl|ADAS13|MMSE", "!TBMSYNSCOR|PACC_VISDATE"],
    ignored={
        "m|month|monthbl": "the dates time the visits",
        ".*bl": "it repeats the baseline row",
        "ptid|imageuid": IDENTIFIER,
        "origprot|viscode2": BOOKKEEPING,
        "updatestamp": FUTURE,
    },
    unusual=(
        *("cdr_global", "gm", "wm", "csf", "nwbv", "centiloids", "nav4694", "mmse_converted"),
        *(name for name in CATALOGUE if name.startswith(("tau_pet", "plasma_"))),
    ),
    missing=adni.MISSING,
    has_outliers=True,
    clock="date",
    complete=None,
    derive=_derive,
    combine=add_deaths,
)

TADPOLE = replace(
    ADNIMERGE,
    name="TADPOLE",
    signature=["RID", "D1|D2|DXCHANGE|ST10CV_UCSFFSX_11_02_15_UCSFFSX51_08_01_16", "DX|DX_bl", "AGE"],
    ignored={
        "d1|d2": FUTURE,
        ".*ucsffsl.*": adni.LONGITUDINAL_STREAM,
        **ADNIMERGE.ignored,
    },
    others="it is not among the measures that forecog reads from TADPOLE",
    by_pattern=_tadpole_region,
)
