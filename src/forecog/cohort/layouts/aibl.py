"""AIBL's tables, which borrow ADNI's names for their columns but number their people separately."""

from __future__ import annotations

from dataclasses import replace

from forecog.cohort.arrays import each_text
from forecog.cohort.findings import Findings
from forecog.cohort.layouts.adni.forms import ADNI_FORMS, read_form
from forecog.cohort.layouts.layout import Field, Layout
from forecog.cohort.observations import Observations

# Clinica writes AIBL's IDs with the same prefix.
ID_PREFIX = "AIBL"

_AS_IN_ADNI = (
    *("participant", "synthetic", "_phase_visit", "date", "birth_date", "sex", "_allele_1", "_allele_2"),
    *("_current_diagnosis", "_alzheimer", "_other_dementia", "mmse", "cdr_global", "logical_memory_delayed"),
)


def _with_own_ids(form: Observations, findings: Findings) -> Observations:
    form = read_form(form, findings)
    form["participant"] = each_text(form["participant"], lambda rid: ID_PREFIX + rid)
    return form


AIBL = replace(
    ADNI_FORMS,
    name="AIBL",
    fields={name: ADNI_FORMS.fields[name] for name in _AS_IN_ADNI} | {"site": Field("SITEID")},
    signature=[
        "RID",
        "SITEID",
        "VISCODE",
        "DXCURREN|MMSCORE|CDGLOBAL|LDELTOTAL|PTGENDER|APGEN1",
        "!PTID|PHASE|COLPROT|VISCODE2|USERDATE|update_stamp",
    ],
    file_names=r"^aibl_(pdxconv|mmse|cdr|neurobat|ptdemog|apoeres)",
    others="it is not among the measures that forecog reads from AIBL",
    derive=_with_own_ids,
)

# No header meets this signature, so only a file's name marks the other tables of a download.
AIBL_UNREAD = Layout("AIBL", {}, ["RID", "!RID"], r"^aibl_", unread="it is not among the tables read from AIBL")
