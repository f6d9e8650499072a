"""Which measures the study records at which visits."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.simulation.biomarkers import ASSAY_LIMITS, VOLUMES
from forecog.cohort.simulation.clinic import ECOG

# Measures that are taken together, and the share of people who have them in ADNI1, ADNIGO, ADNI2 and ADNI3.
UPTAKE = {
    ("MOCA", *ECOG): (0, 1, 1, 1),
    ("DIGITSCOR",): (1, 0, 0, 0),
    ("FDG",): (0.52, 0.98, 0.98, 0.6),
    ("PIB",): (0.06, 0, 0, 0),
    ("AV45",): (0, 0.98, 0.98, 0.5),
    ("FBB",): (0, 0, 0, 0.45),
    tuple(ASSAY_LIMITS): (0.53, 0.9, 0.9, 0.3),
}
TWO_YEARLY = ("FDG", "PIB", "AV45", "FBB", *ASSAY_LIMITS)
# Measures that fail together, and how often at a visit where they are due.
FAILURES = {
    ("ADAS11", "ADAS13", "ADASQ4"): 0.006,
    ("RAVLT_immediate", "RAVLT_learning", "RAVLT_forgetting", "RAVLT_perc_forgetting"): 0.006,
    ("FAQ",): 0.008,
    ("TRABSCOR",): 0.015,
    ("MOCA",): 0.012,
    ECOG: 0.01,
    VOLUMES: 0.015,
    ("Ventricles",): 0.025,
    ("Hippocampus",): 0.08,
    ("Entorhinal", "Fusiform", "MidTemp"): 0.1,
}


def leave_gaps(
    measures: dict[str, np.ndarray], visits: pd.DataFrame, rng: np.random.Generator, *, confounded: bool
) -> dict[str, np.ndarray]:
    """Blank whatever was not due, not offered in the person's phase, declined or spoiled."""
    n, month, clinic = len(visits), visits["month"].to_numpy(), visits["clinic"].to_numpy()
    person, phase = visits["person"].to_numpy(), visits["phase"].cat.codes.to_numpy()
    scanned = (clinic | (month == 3)) & (rng.random(n) < np.interp(month, [0, 6, 24, 72], [1, 0.93, 0.85, 0.4]))
    repeated = (month == 0) | ((month % 24 == 0) & (rng.random(n) < 0.6))
    kept = dict.fromkeys(measures, clinic) | dict.fromkeys(VOLUMES, scanned) | dict.fromkeys(TWO_YEARLY, repeated)
    kept["LDELTOTAL"] = month % 12 == 0

    def keep_only(names: tuple[str, ...], rows: np.ndarray) -> None:
        kept.update({name: kept[name] & rows for name in names})

    for names, shares in UPTAKE.items():
        keep_only(names, rng.random(person[-1] + 1)[person] < np.array(shares)[phase])
    for names, rate in FAILURES.items():
        keep_only(names, rng.random(n) >= rate)
    if confounded:
        keep_only(("TRABSCOR",), rng.normal(visits["severity"], 0.5) < 2.2)
    # Adding zero turns a rounded -0.0 into 0.0.
    return {name: np.where(kept[name], values + 0.0, np.nan) for name, values in measures.items()}
