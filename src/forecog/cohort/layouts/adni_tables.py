"""ADNI's separate clinical tables, with numeric codes as downloaded or decoded as the R package has them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts import adni
from forecog.cohort.layouts.adni_exits import add_deaths
from forecog.cohort.layouts.adni_people import NAME, NOT_READ, PERSONAL, complete_people
from forecog.cohort.layouts.adnimerge import DXCHANGE, STAGES
from forecog.cohort.layouts.layout import FUTURE, Field, Layout, known
from forecog.cohort.layouts.ravlt import add_ravlt_scores, ravlt_fields
from forecog.cohort.records import Groups, Records, each_text, either, only
from forecog.cohort.vocabulary import codes

KEYS = {"participant": Field("RID", "PTID"), "visit": Field("VISCODE2"), "synthetic": Field("SYNTHETIC")}

_CHANGES = {
    **DXCHANGE,
    **codes(
        {
            "CN": "Stable: NL|Stable: NL to NL|Reversion: MCI to NL|Reversion: Dementia to NL",
            "MCI": "Stable: MCI|Stable: MCI to MCI|Conversion: NL to MCI|Reversion: Dementia to MCI",
            "dementia": "Stable: Dementia|Stable: Dementia to Dementia|Conversion: MCI to Dementia"
            "|Conversion: NL to Dementia",
        }
    ),
}
_CAUSES = codes({"alzheimer": "1|Dementia due to Alzheimer's Disease", "other": "2|Dementia due to other etiology"})
# The codes of visits in the clinic or by telephone are 1 and 2 in every phase. A call about an autopsy is neither.
_HELD = ("1", "2", "Standard", "Non-standard", "In Clinic Visit", "Telephone Visit")
_SCREEN_FAILURES = ("-1", "-2", "screen failed", "screen failed after randomization", "phantom screen")
_ARMS = {"2": "LMCI", "5": "LMCI", "8": "LMCI", "10": "EMCI"}
_FORM_COLUMNS = "DIAGNOSIS|DXCHANGE|DXCURREN|MMSCORE|CDGLOBAL|CDRSB|CDMEMORY|TOTSCORE|TOTAL13|TOTAL11|TOTALMOD|FAQTOTAL"
_FORM_COLUMNS += "|MOCA|EcogPtTotal|EcogSPTotal|AVTOT1|LDELTOTAL|TRABSCOR|ARM|RGSTATUS|RGCONDCT|PTSTATUS|VISTYPE"

# The mean and SD of each part of the mPACC among ADNI's controls at baseline, as the package ADNIMERGE2 publishes them.
# The SD is negated where a higher score is worse. Norms from the user's cohort would let test people shape inputs.
_PACC_NORMS = {"adas_q4": (2.8404, -1.9241), "logical_memory_delayed": (12.7446, 3.4945), "mmse": (29.0181, 1.1755)}
_PACC_SPEED = {"mpacc_digit": ("digit_symbol", 45.7467, 10.2013), "mpacc_trails": ("trails_b", 4.3142, -0.4077)}


def with_roster_ids(records: Records, findings: Findings) -> Records:
    records["participant"] = adni.roster_ids(records)
    return adni.without_screen_failures(records, findings)


def read_form(records: Records, findings: Findings) -> Records:
    """Work out what one form gives in parts, or under a name that depends on the phase."""
    records["_dates_visits"] = np.full(len(records), float(not records.measures.keys() - {"phase", "site"}))
    records["date"] = either(records.numbers("date"), records.numbers("_form_date"))
    records["diagnosis"] = either(*map(records.texts, ("diagnosis", "_current_diagnosis", "_change_of_diagnosis")))
    records["cause"] = either(*map(records.texts, ("cause", "_alzheimer", "_other_dementia")))
    if records.filled(PERSONAL).any():
        records["_describes_person"] = np.ones(len(records))
    if "_enrolment" in records:
        records[adni.NEVER_ENROLLED] = adni.answers(records, "_enrolment", *_SCREEN_FAILURES).astype(float)
    if "_ptid" in records:
        records.add(CATALOGUE["site"], each_text(records["_ptid"], lambda ptid: ptid[:3].lstrip("0")))
    if "_cdr_boxes" in records:
        records.add(CATALOGUE["cdr_sb"], either(records.numbers("cdr_sb"), records["_cdr_boxes"]))
    add_ravlt_scores(records)
    return complete_people(with_roster_ids(records, findings))


def _gather_visits(records: Records, findings: Findings) -> Records:
    """Give the forms of one visit one date, which is how they come to be merged."""
    code, phase = records.texts("_phase_visit"), records.texts("phase")
    common = only(~pd.isna(code), Groups(records["participant"], phase, code).first(records.texts("visit")))
    records["visit"] = visit = either(records.texts("visit"), common, code)
    planned = adni.years_by_code(records)
    # Only codes such as m12 mean the same in every phase, and those of unscheduled visits name no one visit.
    in_every_phase = ~np.isnan(planned)
    unscheduled = pd.isna(visit) | (visit == "nv") | (visit == "uns1")
    visits = Groups(records["participant"], visit, only(~in_every_phase, phase))
    own = records.numbers("date")
    shared = either(
        visits.lowest(np.where(pd.isna(records["diagnosis"]), np.nan, own)),
        visits.lowest(np.where(records["_dates_visits"] == 1, own, np.nan)),
        visits.lowest(own),
    )
    records["date"] = np.where(unscheduled | (own > shared + adni.LATEST_FORM), own, shared)
    records["years"] = planned
    arms = each_text(records.texts("_arm"), lambda arm: _ARMS.get(arm, arm[:4] if "MCI" in arm[1:4] else None))
    adni.apply_screening_diagnosis(records, Groups(records["participant"]).first(arms))
    del records.values["_fallback_diagnosis"]
    records["alive_date"] = Groups(records["participant"]).highest(np.where(_was_missed(records), np.nan, own))
    records[adni.NEVER_ENROLLED] = Groups(records["participant"]).highest(records.numbers(adni.NEVER_ENROLLED))
    scores = [name for name, measure in records.measures.items() if measure.modality == "cognitive"]
    records = records.take(
        records.filled(["diagnosis", *scores]) | (records.filled(["_describes_person"]) & (planned == 0))
    )
    records = adni.without_never_enrolled(records, findings)
    adni.fold_screening(records)
    adni.report_extreme_forgetting(records, findings)
    return add_deaths(adni.without_misdated(records, findings), findings)


def _was_missed(records: Records) -> np.ndarray:
    """The registry also dates visits that did not take place, and a withdrawal may be dated after a death."""
    typed = records.filled(["_visit_type"]) & ~adni.answers(records, "_visit_type", *map(str, adni.MISSING))
    return ~np.where(
        typed, adni.answers(records, "_visit_type", *_HELD), adni.answers(records, "_conducted", "1", "yes")
    )


def add_mpacc(visits: Records, findings: Findings) -> None:
    """Four times the mean z-score of its four parts, of which at least two are needed (Donohue et al. 2017)."""
    if not all(name in visits for name in _PACC_NORMS):
        return
    memory = [(visits[name] - mean) / sd for name, (mean, sd) in _PACC_NORMS.items()]
    for name, (test, mean, sd) in _PACC_SPEED.items():
        if name not in visits and test in visits:
            speed = np.log1p(visits[test]) if test == "trails_b" else visits[test]
            parts = np.array([*memory, (speed - mean) / sd])
            present = (~np.isnan(parts)).sum(axis=0)
            composite = 4 * np.nansum(parts, axis=0) / np.where(present >= 2, present, np.nan)
            visits.add(CATALOGUE[name], composite)
            findings.notes.append("The mPACC is derived from its parts, with the norms that ADNI publishes.")


ADNI_FORMS = Layout(
    NAME,
    {
        **KEYS,
        **PERSONAL,
        "_phase_visit": Field("VISCODE", cells="text"),
        "_ptid": Field("PTID", cells="text"),
        "date": Field("EXAMDATE"),
        "_form_date": Field("VISDATE", "PACC_VISDATE", cells="date"),
        "phase": Field("PHASE", "COLPROT"),
        "diagnosis": Field("DIAGNOSIS", codes=STAGES),
        "_current_diagnosis": Field("DXCURREN", codes=STAGES, cells="text"),
        "_change_of_diagnosis": Field("DXCHANGE", codes=_CHANGES, cells="text"),
        "cause": Field("DXDDUE", codes=_CAUSES),
        "_alzheimer": Field("DXAD", codes=codes({"alzheimer": "1|yes", None: "0|no"}), cells="text"),
        "_other_dementia": Field("DXOTHDEM", codes=codes({"other": "1|yes", None: "0|no"}), cells="text"),
        "_arm": Field("ARM", cells="text"),
        "_enrolment": Field("ENROLLED", cells="text"),
        "_conducted": Field("RGCONDCT", cells="text"),
        "_visit_type": Field("VISTYPE", cells="text"),
        "mpacc_digit": Field("mPACCdigit"),
        "mpacc_trails": Field("mPACCtrailsB"),
        "mmse": Field("MMSCORE"),
        "moca": Field("MOCA"),
        "cdr_global": Field("CDGLOBAL"),
        "cdr_sb": Field("CDRSB"),
        "_cdr_boxes": Field("CDMEMORY", "CDORIENT", "CDJUDGE", "CDCOMMUN", "CDHOME", "CDCARE", total=True),
        "adas11": Field("TOTSCORE", "TOTAL11"),
        "adas13": Field("TOTAL13", "TOTALMOD"),
        "adas_q4": Field("Q4SCORE", "ADASQ4SCORE"),
        "faq": Field("FAQTOTAL"),
        **ravlt_fields([f"AVTOT{trial}" for trial in range(1, 6)], "AVDEL30MIN"),
        "logical_memory_delayed": Field("LDELTOTAL"),
        "digit_symbol": Field("DIGITSCOR"),
        "trails_b": Field("TRABSCOR", missing=adni.TRAILS_MISSING),
        **{name: Field(*known(name)) for name in CATALOGUE if name.startswith("ecog_")},
    },
    signature=["RID|PTID", "VISCODE|VISCODE2|VISDATE|EXAMDATE|ARM", _FORM_COLUMNS],
    ignored={"userdate2?": "it is the day of data entry", "updatestamp": FUTURE},
    others=NOT_READ,
    missing=adni.MISSING,
    has_outliers=True,
    clock="date",
    complete=add_mpacc,
    derive=read_form,
    combine=_gather_visits,
)

# ADNI's own composite. The scores that it repeats are read from their forms, but ADAS's form lacks its items.
ADNI_PACC = replace(
    ADNI_FORMS,
    fields={
        name: ADNI_FORMS.fields[name]
        for name in (*KEYS, "_phase_visit", "_form_date", "phase", "adas_q4", "mpacc_digit", "mpacc_trails")
    },
    signature=["RID|PTID", "PACC_VISDATE"],
)
