"""Visits and measures, written the way ADNIMERGE writes them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort.simulation.biomarkers import ASSAY_LIMITS
from forecog.cohort.simulation.clinic import ECOG
from forecog.cohort.simulation.study import DOWNLOADED, MONTHS, PHASE_OPENS, PHASES

_TESTS = (
    *("CDRSB", "ADAS11", "ADAS13", "ADASQ4", "MMSE"),
    *("RAVLT_immediate", "RAVLT_learning", "RAVLT_forgetting", "RAVLT_perc_forgetting"),
    *("LDELTOTAL", "DIGITSCOR", "TRABSCOR", "FAQ"),
)
_MRI = (
    *("FLDSTRENG", "FSVERSION", "IMAGEUID"),
    *("Ventricles", "Hippocampus", "WholeBrain", "Entorhinal", "Fusiform", "MidTemp", "ICV"),
)
_PET = ("FDG", "PIB", "AV45", "FBB")
_COMPOSITES = ("mPACCdigit", "mPACCtrailsB")
BASELINE_TWINS = {
    name: "LDELTOTAL_BL" if name == "LDELTOTAL" else f"{name}_bl"
    for name in ("EXAMDATE", *_TESTS, *_COMPOSITES, *_MRI, "MOCA", *ECOG, *ASSAY_LIMITS, *_PET)
}
COLUMNS = (
    *("RID", "COLPROT", "ORIGPROT", "PTID", "SITE", "VISCODE", "EXAMDATE", "DX_bl"),
    *("AGE", "PTGENDER", "PTEDUCAT", "PTETHCAT", "PTRACCAT", "PTMARRY", "APOE4"),
    *(*_PET, *ASSAY_LIMITS, *_TESTS, "MOCA", *ECOG, *_MRI, "DX", *_COMPOSITES),
    *BASELINE_TWINS.values(),
    *("Years_bl", "Month_bl", "Month", "M", "update_stamp", "SYNTHETIC"),
)
FREESURFER_VERSIONS = tuple(f"Cross-Sectional FreeSurfer ({version})" for version in ("4.3", "5.1", "5.1", "6.0"))
FIRST_IMAGE = 90_000_001
# How far a row may stray. A full shuffle of a very large table would spend its time on cache misses.
SHUFFLE_ROWS = 20_000


def adnimerge_table(visits: pd.DataFrame, measures: dict[str, np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
    """The 116 columns of 2023 and `SYNTHETIC`, in shuffled rows."""
    columns = {name: pd.Series(values) for name, values in measures.items()}
    columns |= {name: _capped(columns[name], *limits) for name, limits in ASSAY_LIMITS.items()}
    columns |= _person(visits, rng) | _visit(visits) | _scan(visits, columns["ICV"].notna())
    order = np.argsort(np.arange(len(visits)) + rng.uniform(0, SHUFFLE_ROWS, len(visits)))
    baseline = np.flatnonzero(visits["month"] == 0)[visits["person"]][order]
    shuffled = {twin: columns[name].array.take(baseline) for name, twin in BASELINE_TWINS.items()}
    shuffled |= {name: columns.pop(name).array.take(order) for name in list(columns)}
    return pd.DataFrame({name: shuffled.pop(name) for name in COLUMNS})


def _person(visits: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.Series]:
    worried, genotyped = (rng.random((2, visits["person"].iloc[-1] + 1)) < [[0.35], [0.99]])[:, visits["person"]]
    concern = worried & (visits["label"] == "CN") & visits["phase"].isin(["ADNI2", "ADNI3"])
    return {
        "RID": visits["rid"],
        "PTID": visits["ptid"],
        "SITE": visits["site"],
        "ORIGPROT": visits["phase"].astype("str"),
        "DX_bl": visits["label"].mask(concern, "SMC"),
        "AGE": visits["age"],
        "PTGENDER": _words(("Male", "Female"), visits["female"]),
        "PTEDUCAT": visits["education"],
        "PTETHCAT": visits["ethnicity"].astype("str"),
        "PTRACCAT": visits["race"].astype("str"),
        "PTMARRY": visits["marital_state"].astype("str"),
        "APOE4": visits["apoe4"].astype(float).where(genotyped),
    }


def _visit(visits: pd.DataFrame) -> dict[str, pd.Series]:
    day, days = pd.factorize(visits["date"])
    months = visits["days"] / 30.5
    everywhere = np.zeros(len(visits))
    return {
        "COLPROT": _words(PHASES, np.searchsorted(PHASE_OPENS, visits["date"], side="right") - 1),
        "VISCODE": _words(("bl", *(f"m{month:02}" for month in MONTHS[1:])), np.searchsorted(MONTHS, visits["month"])),
        "EXAMDATE": _words(tuple(days.strftime("%Y-%m-%d")), day),
        "DX": visits["diagnosis"],
        "Years_bl": visits["years"].round(6),
        "Month_bl": months.round(5),
        "Month": pd.Series(MONTHS[np.digitize(months, (MONTHS[1:] + MONTHS[:-1]) / 2)]),
        "M": visits["month"],
        "update_stamp": _words((f"{max(pd.Timestamp(DOWNLOADED), days.max()):%Y-%m-%d} 04:00:00.0",), everywhere),
        "SYNTHETIC": _words(("synthetic",), everywhere),
    }


def _scan(visits: pd.DataFrame, scanned: pd.Series) -> dict[str, pd.Series]:
    return {
        "FLDSTRENG": _words(("1.5 Tesla MRI", "3 Tesla MRI"), visits["field_strength"] == 3).where(scanned),
        "FSVERSION": _words(FREESURFER_VERSIONS, visits["phase"].cat.codes).where(scanned),
        "IMAGEUID": (FIRST_IMAGE - 1 + visits["date"].rank(method="first")).where(scanned),
    }


def _capped(values: pd.Series, low: float, high: float) -> pd.Series:
    """The values as text, with those beyond the assay's range written as `<200` or `>1700`."""
    return (
        values.dropna()
        .astype("str")
        .reindex(values.index)
        .mask(values < low, f"<{low}")
        .mask(values > high, f">{high}")
    )


def _words(words: tuple[str, ...], choice: np.ndarray | pd.Series) -> pd.Series:
    """The word at each position in `choice`."""
    return pd.Series(pd.array(words, dtype="str").take(np.asarray(choice, dtype=int)))
