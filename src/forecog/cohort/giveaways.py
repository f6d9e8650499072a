"""Columns that forecog does not know, and that foretell dementia too well to have been known at the time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.cohort import Cohort

SUSPICIOUS_AUC = 0.95
FEWEST_PEOPLE = 10


def giveaways(cohort: Cohort) -> dict[str, str]:
    """By measure, how its value or its absence at baseline gives away who will have dementia."""
    unknown = [name for name, measure in cohort.measures.items() if measure.modality == "other"]
    if not unknown:
        return {}
    visits = cohort.visits
    demented = visits["diagnosis"].eq("dementia")
    converts = demented.groupby(visits["participant"]).transform("any")
    at_risk = ~visits["participant"].duplicated() & visits["participant"].duplicated(keep="last") & ~demented
    found = {name: _sign(visits.loc[at_risk, name], converts[at_risk]) for name in unknown}
    return {name: sign for name, sign in found.items() if sign}


def _sign(values: pd.Series, converts: pd.Series) -> str:
    known, gaps = values.notna(), values.isna()
    if not pd.api.types.is_numeric_dtype(values):
        # Each half of the people is scored by the other half's rates, so that many small categories prove nothing.
        half = np.arange(len(values)) % 2 == 0
        rates = [converts[rows].groupby(values[rows]).mean() for rows in (half, ~half)]
        values = values.map(rates[1]).where(half, values.map(rates[0])).astype(float).fillna(converts.mean())
    if (auc := _auc(values[known], converts[known])) >= SUSPICIOUS_AUC:
        return f"alone, its first value tells who will have dementia (AUC {auc:.2f})"
    for rows, state in ((gaps, "lack"), (known, "have")):
        if converts[rows].all() and converts.mean() ** rows.sum() < 1e-5:
            return f"all {rows.sum():,} people who {state} it at baseline go on to dementia"
    return ""


def _auc(values: pd.Series, converts: pd.Series) -> float:
    """In whichever direction is the better."""
    cases, controls = int(converts.sum()), int((~converts).sum())
    if min(cases, controls) < FEWEST_PEOPLE:
        return 0.5
    auc = (values.rank()[converts].sum() - cases * (cases + 1) / 2) / (cases * controls)
    return float(max(auc, 1 - auc))
