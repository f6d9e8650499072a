"""BIDS tables of participants and sessions, in general and as Clinica writes them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from forecog.cohort.arrays import Groups, each_text, either, only
from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.people import complete_people
from forecog.cohort.layouts.adni.visits import (
    ANY_DEMENTIA,
    ELECSYS,
    MISSING,
    TRAILS_MISSING,
    nominal_years,
    roster_id,
    stage_mci,
)
from forecog.cohort.layouts.freesurfer import FREESURFER
from forecog.cohort.layouts.layout import Field, Layout, known
from forecog.cohort.layouts.oasis import CDR_NOTE, EDUCATION_LEVEL, years_from_entry
from forecog.cohort.layouts.tidy import TIDY
from forecog.cohort.observations import FALLBACK_DIAGNOSIS, Observations

_VOLUMES = {
    "ventricles": "adni_ventricles_vol",
    "hippocampus": "adni_hippocampus_vol",
    "whole_brain": "adni_brain_vol",
    "entorhinal": "adni_entorhinal_vol",
    "fusiform": "adni_fusiform_vol",
    "middle_temporal": "adni_midtemp_vol",
    "icv": "adni_icv",
}
_SCORES = {
    "mmse": "MMS",
    "moca": "moca_moca",
    "cdr_global": "cdr_cdglobal",
    "logical_memory_delayed": "logmem_delay neurobat_ldeltotal",
    "digit_symbol": "dsst neurobat_digitscor",
    **{name: f"neurobat_{name}" for name in ("ravlt_immediate", "ravlt_learning", "ravlt_forgetting")},
    "ravlt_percent_forgetting": "neurobat_ravlt_perc_forgetting",
    # Clinica gives the partner's scores the participant's names, after a prefix of their own.
    **{
        name: f"{measure.aliases[0][:6]}_ecogpt{measure.aliases[0][6:]}"
        for name, measure in CATALOGUE.items()
        if name.startswith("ecog_")
    },
}
_CLINICA_COLUMNS = "adni_rid|alternative_id_1|diagnosis_sc|adni_icv|adni_hippocampus_vol|adni_fdg|dx1|current_study"
_CLINICA_COLUMNS += "|MMS|logmem_delay"


def _time_sessions(sessions: Observations, findings: Findings) -> Observations:
    """Sessions with no time of their own are timed by their labels, such as `ses-M012`, or else by age."""
    labels, age = sessions.texts("visit"), sessions.numbers("age")
    by_label = either(each_text(labels, nominal_years, float), each_text(labels, years_from_entry, float))
    by_age = age - Groups(sessions["participant"]).lowest(age)
    sessions["years"] = either(sessions.numbers("years"), by_age if np.isnan(by_label).all() else by_label)
    return sessions


def _clinica_people(table: Observations, findings: Findings) -> Observations:
    """Give people their study's own IDs. OASIS-1's education is a level, not a number of years."""
    if "education" in table and table["participant"][0].startswith("sub-OASIS1"):
        table.add(EDUCATION_LEVEL, table["education"])
        table = table.with_rows(table.rows.drop(columns="education"))
    table["participant"] = each_text(table["participant"], lambda text: roster_id(text).removeprefix("sub-"))
    complete_people(table)
    return table


def _clinica_visits(sessions: Observations, findings: Findings) -> Observations:
    sessions["visit"] = each_text(sessions.texts("visit"), lambda label: "bl" if nominal_years(label) == 0 else label)
    # For OASIS, Clinica calls every CDR above 0 Alzheimer's disease.
    from_oasis = sessions["participant"][0].startswith("OAS")
    if "cdr_global" in sessions and (from_oasis or "diagnosis" not in sessions):
        cdr = sessions["cdr_global"]
        sessions["diagnosis"] = only(
            ~np.isnan(cdr), np.select([cdr == 0, cdr < 1], ["CN", "MCI"], "dementia").astype(object)
        )
        findings.notes.append(CDR_NOTE)
    sessions[FALLBACK_DIAGNOSIS] = stage_mci(sessions, sessions.texts("_screening_diagnosis"))
    return _time_sessions(sessions, findings)


BIDS = Layout(
    "BIDS",
    {**TIDY.fields, "date": Field("date", "examination_date", "acq_time", "visit date", "exam date")},
    signature=["participant_id", "session_id"],
    unusual=TIDY.unusual,
    clock="date",
    combine=_time_sessions,
)

CLINICA = replace(
    BIDS,
    fields={
        **BIDS.fields,
        "diagnosis": Field("diagnosis", codes=ANY_DEMENTIA),
        "_screening_diagnosis": Field("diagnosis_sc", codes=ANY_DEMENTIA, cells="text"),
        "education": Field("education_level", "education"),
        "ethnicity": Field("ethnic_cat"),
        "_allele_1": Field("apoe_gen1"),
        "_allele_2": Field("apoe_gen2"),
        "phase": Field("current_study"),
        "trails_b": Field("neurobat_trabscor", "TMT_B", "trails_b", missing=TRAILS_MISSING),
        **{name: Field(*known(name), *columns.split()) for name, columns in _SCORES.items()},
        **{name: Field(column, scale=1e-3, source=FREESURFER) for name, column in _VOLUMES.items()},
        **{name: Field(f"adni_{name}") for name in ("fdg", "pib", "av45")},
        **{name: Field(f"adni_{name}", source=ELECSYS) for name in ("abeta", "tau", "ptau")},
    },
    signature=["participant_id", _CLINICA_COLUMNS],
    ignored={".*bl": "it repeats the baseline session"},
    others="it is not among the measures that forecog reads from Clinica's tables",
    missing=MISSING,
    has_outliers=True,
    complete=None,
    derive=_clinica_people,
    combine=_clinica_visits,
)
