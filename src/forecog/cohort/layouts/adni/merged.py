"""Every generation of ADNIMERGE, its R export, and TADPOLE, which extends it."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.exits import date_deaths
from forecog.cohort.layouts.adni.visits import (
    ANY_DEMENTIA,
    ELECSYS,
    LATEST_FORM,
    MISSING,
    STAGE_AFTER_CHANGE,
    STAGES,
    TRAILS_MISSING,
    baseline_rank,
    fold_screening,
    freesurfer_version,
    report_extreme_forgetting,
    stage_mci,
    use_roster_ids,
    without_misdated,
    without_screen_failures,
    years_by_code,
)
from forecog.cohort.layouts.features import NUMBERED_REGION, regional_thickness, regional_volume
from forecog.cohort.layouts.freesurfer import FREESURFER, LONGITUDINAL_STREAM
from forecog.cohort.layouts.layout import BOOKKEEPING, FUTURE, IDENTIFIER, Field, Layout, known
from forecog.cohort.observations import FALLBACK_DIAGNOSIS, PRECEDENCE, Observations

_STRAY_CODE = re.compile(r"m0|y\d+", re.IGNORECASE)


def _field(name: str) -> Field:
    """How ADNIMERGE holds a measure of the catalogue."""
    if CATALOGUE[name].is_volume:
        return Field(*known(name), scale=1e-3, source=FREESURFER)
    if name == "freesurfer_version":
        return Field("FSVERSION")
    if CATALOGUE[name].modality == "csf":
        return Field(*known(name), f"{name}_UPENNBIOMK9_04_19_17", source=ELECSYS)
    return Field(*known(name), missing=TRAILS_MISSING if name == "trails_b" else None)


def _read_visits(visits: Observations, findings: Findings) -> Observations:
    use_roster_ids(visits)
    visits = without_screen_failures(visits, findings)
    _add_years(visits)
    fold_screening(visits)
    _yield_to_usual_codes(visits, findings)

    visits["diagnosis"] = either(visits.texts("diagnosis"), visits.texts("_change"))
    near_screening = ~(visits["years"] * DAYS_A_YEAR > LATEST_FORM)
    visits[FALLBACK_DIAGNOSIS] = stage_mci(visits, only(near_screening, visits.texts("_screening_diagnosis")))

    if "freesurfer_version" in visits:
        visits["freesurfer_version"] = each_text(visits["freesurfer_version"], freesurfer_version)
    report_extreme_forgetting(visits, findings)
    return without_misdated(visits, findings)


def _add_years(visits: Observations) -> None:
    """Time each visit by its date, or else by the table's own years or months, or else by its code."""
    dates = visits.numbers("date")
    baseline_row_date = Groups(visits["participant"]).first(dates, baseline_rank(visits) == 0)
    by_date = (dates - either(visits.numbers("_baseline_date"), baseline_row_date)) / DAYS_A_YEAR
    visits["years"] = either(by_date, visits.numbers("years"), visits.numbers("_month") / 12, years_by_code(visits))


def _yield_to_usual_codes(visits: Observations, findings: Findings) -> None:
    stray = each_text(visits.texts("visit"), lambda code: bool(_STRAY_CODE.fullmatch(code)), float) == 1
    visits[PRECEDENCE] = np.where(stray, np.maximum(visits[PRECEDENCE], 1), visits[PRECEDENCE])
    done = "They are placed by their dates, and only fill the gaps of any visit that they repeat."
    findings.oddities += visits.problems(stray, "visits have stray codes, such as m0 or y1", done)


def _tadpole_region(column: str) -> Field | None:
    """A volume or thickness from cross-sectional FreeSurfer, under ADNI's number for the region."""
    match = re.match(r"(st\d+(sv|cv|ta))_ucsffsx", column.lower().strip())
    if not match:
        return None
    name, is_volume = NUMBERED_REGION + match[1][2:], match[2] != "ta"
    measure = regional_volume(name) if is_volume else regional_thickness(name)
    return Field(column, scale=1e-3 if is_volume else 1, missing=(*MISSING, 0), source=FREESURFER, measure=measure)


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
        "_change": Field("DXCHANGE", codes=STAGE_AFTER_CHANGE, cells="text"),
        "_screening_diagnosis": Field("DX_bl", codes=ANY_DEMENTIA, cells="text"),
        "baseline_age": Field("AGE"),
        "synthetic": Field("SYNTHETIC"),
        **{name: _field(name) for name in CATALOGUE if name != "age"},
    },
    signature=[
        "RID|PTID",
        "DX_bl|DX|AGE|Years_bl|ADAS13|MMSE",
        # Other studies have a PTID, an age and an MMSE too.
        "RID|VISCODE|VISCODE2|EXAMDATE|Years_bl|DX_bl|PTGENDER|PTEDUCAT",
        "!TBMSYNSCOR|PACC_VISDATE",
    ],
    ignored={
        "m|month|monthbl": "the dates time the visits",
        ".*bl": "it repeats the baseline row",
        "ptid|imageuid": IDENTIFIER,
        "origprot|viscode2": BOOKKEEPING,
        "updatestamp": FUTURE,
    },
    unusual=(
        *("cdr_global", "gm", "wm", "csf", "nwbv", "centiloids", "nav4694", "resolution", "mmse_converted"),
        *(name for name in CATALOGUE if name.startswith(("tau_pet", "plasma_"))),
    ),
    missing=MISSING,
    has_outliers=True,
    clock="date",
    complete=None,
    derive=_read_visits,
    combine=date_deaths,
)

TADPOLE = replace(
    ADNIMERGE,
    name="TADPOLE",
    signature=["RID", "D1|D2|DXCHANGE|ST10CV_UCSFFSX_11_02_15_UCSFFSX51_08_01_16", "DX|DX_bl", "AGE"],
    ignored={
        "d1|d2": FUTURE,
        ".*ucsffsl.*": LONGITUDINAL_STREAM,
        **ADNIMERGE.ignored,
    },
    others="it is not among the measures that forecog reads from TADPOLE",
    by_pattern=_tadpole_region,
)
