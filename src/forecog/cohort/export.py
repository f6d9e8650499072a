"""A cohort as a table in the tidy layout."""

from __future__ import annotations

import statistics
from collections.abc import Iterable

import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import Cohort
from forecog.cohort.measures import Measure


def to_tidy(cohort: Cohort) -> pd.DataFrame:
    visits = cohort.visits
    stages = visits["mci_stage"].map({"early": "EMCI", "late": "LMCI"})
    columns = {
        "participant": visits["participant"],
        "years": visits["years"],
        "origin": visits["origin"].where(visits["origin"] != visits["years"]),
        "date": visits["date"].dt.strftime("%Y-%m-%d"),
        "diagnosis": visits["diagnosis"].mask(stages.notna(), stages),
        "cause": visits["cause"],
    }
    columns = {
        name: each
        for name, each in columns.items()
        if name in ("participant", "years", "diagnosis") or each.notna().any()
    }
    columns |= {_column_name(measure): visits[name] for name, measure in cohort.measures.items()}
    if "moca" in cohort.measures:
        # Saying that none is converted keeps a later reading from filling the gaps.
        columns.setdefault("mmse_converted", visits.get("mmse", visits["moca"]) * 0)
    marks = {"sources": _sources(cohort.measures.values()), "synthetic": "synthetic" * cohort.synthetic}
    table = pd.DataFrame(columns | {name: text for name, text in marks.items() if text})
    empty = pd.DataFrame({"participant": cohort.empty_participants}, dtype="str")
    return pd.concat([table, empty], ignore_index=True) if len(empty) else table


def _column_name(measure: Measure) -> str:
    return f"{measure.name}_ml" if measure.is_volume and measure.name not in CATALOGUE else measure.name


def _sources(measures: Iterable[Measure]) -> str:
    """Each modality's commonest source, and then the measures that depart from it."""
    modalities: dict[str, dict[str, str]] = {}
    for measure in measures:
        modalities.setdefault(measure.modality, {})[measure.name] = measure.source
    entries = []
    for modality, sources in modalities.items():
        usual = statistics.mode(sources.values())
        entries += [f"{modality}={usual}"] * bool(usual)
        entries += [f"{modality}.{name}={source}" for name, source in sources.items() if source != usual]
    return "; ".join(entries)
