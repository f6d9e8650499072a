"""OASIS-1 and OASIS-2, as they are distributed."""

from __future__ import annotations

import re

import numpy as np

from forecog.cohort.findings import Findings, count
from forecog.cohort.layouts.adni import each_text
from forecog.cohort.layouts.layout import FUTURE, Field, Layout
from forecog.cohort.measures import Measure
from forecog.cohort.records import DAYS_A_YEAR, Records
from forecog.cohort.vocabulary import codes

STAGE_BY_CDR = codes({"CN": "0", "MCI": "0.5", "dementia": "1|2|3"})
CDR_NOTE = "Stages come from the global CDR: 0 is CN, 0.5 is MCI, and 1 or more is dementia."

_BRAIN_FRACTION = Measure(
    "nwbv", "Normalised whole-brain volume", "mri", low=0.4, high=1, worse="low", aliases=("nWBV",)
)
_EDUCATION_LEVEL = Measure("education_level", "Education (1 to 5)", "demographics", "whole", low=1, high=5)
_SHARED = {
    "diagnosis": Field("CDR", codes=STAGE_BY_CDR),
    "age": Field("Age"),
    "sex": Field("M/F", "sex", "gender"),
    "mmse": Field("MMSE"),
    "cdr_global": Field("CDR"),
    "icv": Field("eTIV"),
    "nwbv": Field("nWBV", measure=_BRAIN_FRACTION),
    "synthetic": Field("synthetic"),
}
_IGNORED = {
    "ses": "only people with dementia lack it, so its gaps reveal the outcome",
    "hand": "everyone is right-handed",
    "asf": "it is the inverse of eTIV",
}


def _first_sessions(records: Records, findings: Findings) -> Records:
    repeated = each_text(records["participant"], lambda text: bool(re.search(r"_MR[2-9]$", text)), float) == 1
    if repeated.any():
        findings.notes.append(f"{count(np.sum(repeated), 'repeat scan')} from the reliability study left out.")
    records["participant"] = each_text(records["participant"], lambda text: re.sub(r"_MR\d$", "", text))
    return records.take(~repeated)


OASIS_1 = Layout(
    "OASIS-1",
    {
        "participant": Field("ID"),
        "visit": Field("ID"),
        "education_level": Field("Educ", measure=_EDUCATION_LEVEL),
        **_SHARED,
    },
    signature=["ID", "M/F", "eTIV|nWBV|ASF"],
    ignored={**_IGNORED, "delay": "it times only the repeat scans"},
    notes=(CDR_NOTE,),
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
    notes=(CDR_NOTE,),
)
