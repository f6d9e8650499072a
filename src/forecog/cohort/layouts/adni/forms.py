"""ADNI's separate clinical tables, with numeric codes as downloaded or decoded as the R package has them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.arrays import Groups, each_text, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.exits import date_deaths
from forecog.cohort.layouts.adni.people import PERSONAL, complete_people
from forecog.cohort.layouts.adni.visits import (
    LATEST_FORM,
    MISSING,
    NEVER_ENROLLED,
    NOT_READ,
    STAGE_AFTER_CHANGE,
    STAGES,
    TABLES,
    TRAILS_MISSING,
    answers,
    fold_screening,
    report_extreme_forgetting,
    stage_mci,
    use_roster_ids,
    without_misdated,
    without_never_enrolled,
    without_screen_failures,
    years_by_code,
)
from forecog.cohort.layouts.layout import FUTURE, Field, Layout, known
from forecog.cohort.layouts.ravlt import add_ravlt_scores, ravlt_fields
from forecog.cohort.observations import Observations
from forecog.cohort.vocabulary import codes

KEYS = {"participant": Field("RID", "PTID"), "visit": Field("VISCODE2"), "synthetic": Field("SYNTHETIC")}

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


def read_form(form: Observations, findings: Findings) -> Observations:
    """Work out what one form gives in parts, or under a name that depends on the phase."""
    use_roster_ids(form)
    holds_no_test = not form.measures.keys() - {"phase", "site"}
    form["_dates_visits"] = np.full(len(form), float(holds_no_test))
    form["date"] = either(form.numbers("date"), form.numbers("_form_date"))
    form["diagnosis"] = either(*map(form.texts, ("diagnosis", "_current_diagnosis", "_change_of_diagnosis")))
    form["cause"] = either(*map(form.texts, ("cause", "_alzheimer", "_other_dementia")))
    form["_describes_person"] = only(form.filled(PERSONAL), np.ones(len(form)))
    if "_enrolment" in form:
        form[NEVER_ENROLLED] = answers(form, "_enrolment", *_SCREEN_FAILURES).astype(float)
    if "_ptid" in form:
        form.add(CATALOGUE["site"], each_text(form["_ptid"], lambda ptid: ptid[:3].lstrip("0")))
    if "_cdr_boxes" in form:
        form.add(CATALOGUE["cdr_sb"], either(form.numbers("cdr_sb"), form["_cdr_boxes"]))
    add_ravlt_scores(form)
    complete_people(form)
    return without_screen_failures(form, findings)


def _gather_visits(forms: Observations, findings: Findings) -> Observations:
    """Turn the rows of all the forms into rows that merge into visits, with what is known of each person's end."""
    people = Groups(forms["participant"])
    forms["alive_date"] = people.highest(only(_was_held(forms), forms["date"]))
    forms[NEVER_ENROLLED] = people.highest(forms.numbers(NEVER_ENROLLED))
    _date_by_visit(forms)
    stage_mci(forms, people.first(each_text(forms.texts("_arm"), _stage_of_arm)))

    # The registry and the arms have now given all that they hold.
    results = ["diagnosis", *(name for name, each in forms.measures.items() if each.modality == "cognitive")]
    forms = forms.take(forms.filled([*results, "_describes_person"]))
    visits = forms.without(~forms.filled(results) & (forms["years"] != 0), "nobody was examined at the visit")

    visits = without_never_enrolled(visits, findings)
    fold_screening(visits)
    report_extreme_forgetting(visits, findings)
    return date_deaths(without_misdated(visits, findings), findings)


def _date_by_visit(forms: Observations) -> None:
    """Give the forms of one visit one date: the diagnosis's, or else the registry's, or else the earliest."""
    own_code, phase = forms.texts("_phase_visit"), forms.texts("phase")
    common_code = only(~pd.isna(own_code), Groups(forms["participant"], phase, own_code).first(forms.texts("visit")))
    forms["visit"] = code = either(forms.texts("visit"), common_code, own_code)
    forms["years"] = planned = years_by_code(forms)

    # Only codes such as m12 mean the same in every phase.
    visits = Groups(forms["participant"], code, only(np.isnan(planned), phase))
    own_date = forms["date"]
    visit_date = either(
        visits.lowest(only(forms.filled(["diagnosis"]), own_date)),
        visits.lowest(only(forms["_dates_visits"] == 1, own_date)),
        visits.lowest(own_date),
    )
    unscheduled = pd.isna(code) | (code == "nv") | (code == "uns1")
    forms["date"] = np.where(unscheduled | (own_date > visit_date + LATEST_FORM), own_date, visit_date)


def _was_held(forms: Observations) -> np.ndarray:
    """The rows of the registry that show the person to be alive. It also dates visits that did not take place."""
    has_type = forms.filled(["_visit_type"]) & ~answers(forms, "_visit_type", *map(str, MISSING))
    return np.where(has_type, answers(forms, "_visit_type", *_HELD), answers(forms, "_conducted", "1", "yes"))


def _stage_of_arm(arm: str) -> str | None:
    """`LMCI` from the code 2, or from a label such as `LMCI - 1.5T only`."""
    return _ARMS.get(arm, arm[:4] if "MCI" in arm[1:4] else None)


def add_mpacc(visits: Observations, findings: Findings) -> None:
    """Add each mPACC that ADNI's own table does not give.

    It is four times the mean z-score of its four parts, of which at least two are needed (Donohue et al. 2017).
    """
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
    TABLES,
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
        "_change_of_diagnosis": Field("DXCHANGE", codes=STAGE_AFTER_CHANGE, cells="text"),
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
        "trails_b": Field("TRABSCOR", missing=TRAILS_MISSING),
        **{name: Field(*known(name)) for name in CATALOGUE if name.startswith("ecog_")},
    },
    signature=["RID|PTID", "VISCODE|VISCODE2|VISDATE|EXAMDATE|ARM", _FORM_COLUMNS],
    ignored={"userdate2?": "it is the day of data entry", "updatestamp": FUTURE},
    others=NOT_READ,
    missing=MISSING,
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
