"""One row of the table of audits, and the words that audits share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

CONTEXTS = {
    "phase": "study phase",
    "site": "site",
    "field_strength": "field strength",
    "resolution": "scan resolution",
    "freesurfer_version": "the FreeSurfer version",
    "missing_values": "the pattern of missing values",
}
CONTEXT_REMEDIES = {
    "phase": "Trust the results within each phase.",
    "site": "Check with folds that each leave out a site.",
    "field_strength": "Check with one field strength at a time.",
    "resolution": "Check with --harmonise resolution.",
    "freesurfer_version": "Check with --harmonise freesurfer_version.",
    "missing_values": "Check without the inputs that only some people have.",
}


class Finding(NamedTuple):
    audit: str
    target: str
    subject: str
    label: str
    flagged: bool
    finding: str
    metric: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    chance: float = np.nan
    accuracy: float = np.nan
    majority: float = np.nan


def context_label(context: str) -> str:
    return CONTEXTS[context][0].upper() + CONTEXTS[context][1:]


def leakage_remedy(name: str) -> str:
    return (
        "That is leakage if it was recorded after the landmark, or derived from the outcome: "
        f"if so, leave it out with --exclude {name}."
    )
