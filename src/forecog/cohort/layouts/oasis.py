"""OASIS-1, OASIS-2 and OASIS-3, as they are distributed."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, either, only
from forecog.cohort.catalogue import Measure
from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts.layout import FUTURE, Field, Layout
from forecog.cohort.layouts.nacc import NOT_TESTED
from forecog.cohort.observations import DELAY, PRECEDENCE, Observations
from forecog.cohort.vocabulary import APOE_GENOTYPE, codes

STAGE_BY_CDR = codes({"CN": "0", "MCI": "0.5", "dementia": "1|2|3"})
CDR_NOTE = "Stages come from the global CDR: 0 is CN, 0.5 is MCI, and 1 or more is dementia."

EDUCATION_LEVEL = Measure("education_level", "Education (1 to 5)", "demographics", "whole", low=1, high=5)
_SHARED = {
    "diagnosis": Field("CDR", codes=STAGE_BY_CDR),
    "age": Field("Age"),
    "sex": Field("M/F", "sex", "gender"),
    "mmse": Field("MMSE"),
    "cdr_global": Field("CDR"),
    "icv": Field("eTIV"),
    "nwbv": Field("nWBV"),
    "synthetic": Field("synthetic"),
}
_IGNORED = {
    "ses": "only people with dementia lack it, so its gaps reveal the outcome",
    "hand": "everyone is right-handed",
    "asf": "it is the inverse of eTIV",
}


def _first_sessions(visits: Observations, findings: Findings) -> Observations:
    repeated = each_text(visits["participant"], lambda text: bool(re.search(r"_MR[2-9]$", text)), float) == 1
    if repeated.any():
        findings.notes.append(f"{count(np.sum(repeated), 'repeat scan')} from the reliability study left out.")
    visits["participant"] = each_text(visits["participant"], lambda text: re.sub(r"_MR\d$", "", text))
    return visits.without(repeated, "the scan is a repeat, from the reliability study")


OASIS_1 = Layout(
    "OASIS-1",
    {
        "participant": Field("ID"),
        "visit": Field("ID"),
        "education_level": Field("Educ", measure=EDUCATION_LEVEL),
        **_SHARED,
    },
    signature=["ID", "M/F", "eTIV|nWBV|ASF"],
    ignored={**_IGNORED, "delay": "it times only the repeat scans"},
    notes={"diagnosis": CDR_NOTE},
    derive=_first_sessions,
)

OASIS_2 = Layout(
    "OASIS-2",
    {
        "participant": Field("Subject ID"),
        "visit": Field("MRI ID"),
        "years": Field("MR Delay", scale=1 / DAYS_A_YEAR),
        "education": Field("EDUC"),
        **_SHARED,
    },
    signature=["Subject ID", "MR Delay|MRI ID|nWBV"],
    ignored={**_IGNORED, "group": FUTURE, "visit": "MR Delay times the visits"},
    notes={"diagnosis": CDR_NOTE},
)


def years_from_entry(label: str) -> float:
    """The time in an OASIS-3 label such as `OAS30001_MR_d0129`."""
    match = re.search(r"(?:^|[_-])d(\d+)$", label)
    return int(match[1]) / DAYS_A_YEAR if match else np.nan


def _cause(diagnosis: str) -> str | None:
    """Clinicians' labels are free text, such as `AD dem w/depresss` or `Non AD dem, Other primary`."""
    if re.match(r"(ad dem|dat\b|alzheimer)", diagnosis, re.IGNORECASE):
        return "alzheimer"
    other = re.match(r"non.?ad|vascular|dlbd?|frontotemporal|dementia/pd", diagnosis, re.IGNORECASE)
    return "other" if other else None


def _clinical_visits(visits: Observations, findings: Findings) -> Observations:
    visits["years"] = either(visits.numbers("years"), each_text(visits.texts("visit"), years_from_entry, float))
    visits["cause"] = each_text(visits.texts("_label"), _cause)
    misdated = visits["years"] < -1
    findings.oddities += visits.problems(misdated, "visits are timed over a year before entry", "They were left out.")
    return visits.without(misdated, "the visit is timed over a year before entry")


def _clinicians_diagnoses(visits: Observations, findings: Findings) -> Observations:
    """Read the stage and the cause from the boxes of form D1."""

    def ticked(*names: str) -> np.ndarray:
        return np.any([visits.numbers(f"_{name}") == 1 for name in names], axis=0)

    stages = {"dementia": ticked("DEMENTED"), "MCI": ticked(*_MCI_BOXES), "CN": ticked("NORMCOG")}
    stages["nondemented"] = ticked("IMPNOMCI") | (visits.numbers("_DEMENTED") == 0)
    visits["diagnosis"] = np.select(list(stages.values()), np.array(list(stages), object), np.array(None))
    visits = _clinical_visits(visits, findings)
    primary = np.any(
        [ticked(box) & ~(visits.numbers(f"_{role}") > 1) for box, role in _ALZHEIMER_BOXES.items()], axis=0
    )
    assessed = visits.filled(f"_{name}" for name in _ALZHEIMER_BOXES)
    visits["cause"] = only(assessed, np.where(primary, "alzheimer", "other").astype(object))
    visits["_form_d1"] = np.ones(len(visits))
    return visits


def _join_forms(visits: Observations, findings: Findings) -> Observations:
    """Form D1 belongs to the nearest CDR within a month, and its diagnosis comes first."""
    is_d1 = visits.numbers("_form_d1") == 1
    if not is_d1.any():
        return visits
    rows = pd.DataFrame({"person": Groups(visits["participant"]).index, "years": visits["years"]})
    rows = rows.dropna().sort_values("years").reset_index()
    forms, ratings = rows[is_d1[rows["index"]]], rows[~is_d1[rows["index"]]]
    ratings = ratings[["person", "years"]].assign(rated=ratings["years"])
    nearest = pd.merge_asof(forms, ratings, on="years", by="person", direction="nearest", tolerance=1 / 12)

    years = visits["years"].copy()
    years[nearest["index"]] = nearest["rated"].fillna(nearest["years"])
    visits[DELAY] = visits["years"] - years
    visits["years"] = years
    visits[PRECEDENCE] = 1.0 - is_d1
    findings.notes.append("Where a visit has form D1, its diagnosis is used instead of the CDR's stage.")
    return visits


_MCI_BOXES = ("MCIAMEM", "MCIAPLUS", "MCINON1", "MCINON2")
# Beside each box, form D1 says whether the disease is the primary cause (1), contributes (2) or does not (3).
_ALZHEIMER_BOXES = {"PROBAD": "PROBADIF", "POSSAD": "POSSADIF", "alzdis": "alzdisif"}
_OASIS_3_PERSON = {
    "participant": Field("OASISID", "Subject"),
    "baseline_age": Field("AgeatEntry"),
    "death_age": Field("AgeatDeath"),
    "sex": Field("GENDER", "M/F", codes=codes({"M": "1", "F": "2"})),
    "education": Field("EDUC", "Education", missing=[99]),
    "apoe4": Field("APOE", codes=APOE_GENOTYPE),
    "race": Field("race"),
    "synthetic": Field("synthetic"),
}
_NOT_READ = "it is not among the measures that forecog reads from OASIS-3"

OASIS_3_PEOPLE = Layout("OASIS-3", _OASIS_3_PERSON, signature=["OASISID", "AgeatEntry"], others=_NOT_READ)

OASIS_3 = Layout(
    "OASIS-3",
    {
        **_OASIS_3_PERSON,
        "visit": Field("OASIS_session_label", "ADRC_ADRCCLINICALDATA ID"),
        "years": Field("days_to_visit", scale=1 / DAYS_A_YEAR),
        "age": Field("age at visit"),
        "diagnosis": Field("CDRTOT", "cdr", codes=STAGE_BY_CDR),
        "_label": Field("dx1", cells="text"),
        "mmse": Field("MMSE", missing=NOT_TESTED),
        "cdr_global": Field("CDRTOT", "cdr"),
        "cdr_sb": Field("CDRSUM", "sumbox"),
    },
    signature=["OASISID|ADRC_ADRCCLINICALDATA ID", "CDRTOT|cdr|MMSE"],
    others=_NOT_READ,
    has_outliers=True,
    notes={"diagnosis": CDR_NOTE},
    derive=_clinical_visits,
    combine=_join_forms,
)

OASIS_3_DIAGNOSES = replace(
    OASIS_3,
    fields={
        **{name: OASIS_3.fields[name] for name in ("participant", "visit", "years", "age", "synthetic")},
        **{f"_{box}": Field(box) for box in ("NORMCOG", "DEMENTED", "IMPNOMCI", *_MCI_BOXES, *_ALZHEIMER_BOXES)},
        **{f"_{role}": Field(role) for role in _ALZHEIMER_BOXES.values()},
    },
    signature=["OASISID", "NORMCOG", "DEMENTED", "!CDRTOT"],
    notes={},
    derive=_clinicians_diagnoses,
)
