"""From visits to a cohort."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import Findings
from forecog.cohort.records import Records


def is_synthetic(records: Records) -> bool:
    marks = set(records["synthetic"]) if "synthetic" in records else set()
    return any(mark and mark.lower() not in ("0", "false", "no") for mark in marks)


def build_cohort(visits: Records, layout: str, synthetic: bool, everyone: set[str], findings: Findings) -> Cohort:
    """Measures come in the catalogue's order and then by name, whatever the order of the table's columns."""
    measures = {name: visits.measures[name] for name in CATALOGUE if name in visits.measures}
    measures |= dict(sorted(visits.measures.items()))
    for name, measure in measures.items():
        if measure.kind == "category" and not measure.categories:
            measures[name] = replace(measure, categories=tuple(sorted(set(visits[name]) - {None})))
    columns = {
        "participant": visits["participant"],
        "years": visits["years"],
        "origin": visits["years"] + np.fmax(visits.numbers("_delay"), 0),
        "date": visits.numbers("date").astype("datetime64[D]").astype("datetime64[s]"),
        **{name: visits[name] for name in ("diagnosis", "mci_stage", "cause", *measures)},
    }
    typed = {name: pd.array(values, "str") if values.dtype == object else values for name, values in columns.items()}
    return Cohort(
        pd.DataFrame(typed),
        measures,
        layout,
        synthetic,
        empty_participants=tuple(sorted(everyone.difference(visits["participant"]))),
        notes=tuple(dict.fromkeys(findings.notes)),
        notices=tuple(dict.fromkeys([*map(str, findings.oddities), *findings.notices])),
    )
