"""The MMSE score that a MoCA score stands for."""

from __future__ import annotations

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import Findings, count
from forecog.cohort.records import Records

# By education-adjusted MoCA, from 0 to 30. Monsell et al. 2016, Results from the NACC Uniform Data Set
# Neuropsychological Battery Crosswalk Study, Table 3. doi:10.1097/WAD.0000000000000111
MMSE_BY_MOCA = (6, 9, 10, 11, 12, 12, 13, 14, 15, 15, *range(16, 28), 28, 28, 29, 29, 29, 30, 30, 30, 30)


def convert_moca(visits: Records, findings: Findings) -> None:
    """Fill gaps in MMSE from the same visit's MoCA, unless the table already says which scores are converted."""
    if "moca" in visits and "mmse_converted" not in visits:
        mmse = visits.numbers("mmse")
        converted = np.isnan(mmse) & ~np.isnan(visits["moca"])
        mmse = np.where(converted, np.interp(np.round(visits["moca"]), range(31), MMSE_BY_MOCA), mmse)
        visits.add(visits.measures.get("mmse", CATALOGUE["mmse"]), mmse)
        visits.add(CATALOGUE["mmse_converted"], np.where(np.isnan(mmse), np.nan, converted))
    if total := int(np.nansum(visits.numbers("mmse_converted"))):
        findings.notes.append(f"MMSE at {count(total, 'visit')} is converted from MoCA (Monsell et al. 2016).")
