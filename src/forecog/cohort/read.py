"""Reading a cohort, whatever its layout."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.cohort import Cohort
from forecog.cohort.extract import extract
from forecog.cohort.findings import Findings
from forecog.cohort.layouts import LAYOUTS
from forecog.cohort.records import Records, stack
from forecog.cohort.sheets import DateOrder, Sources, as_sources, name_key, open_sheet
from forecog.cohort.timeline import into_visits
from forecog.errors import InputError
from forecog.files import PathLike

IMAGING_WINDOW = 90
KNOWN = frozenset(key for layout in LAYOUTS for key in layout.keys if len(key) > 1)


def read_cohort(
    tables: Sources,
    *,
    columns: PathLike | None = None,
    imaging: Sources | None = None,
    imaging_window: float = IMAGING_WINDOW,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
) -> Cohort:
    """Read a cohort from paths, DataFrames or binary files."""
    if columns is not None or imaging is not None:
        raise InputError("--columns and --imaging are not available yet.")
    findings = Findings()
    parts = []
    for source in as_sources(tables):
        sheet = open_sheet(source, KNOWN, encoding)
        layout = next((each for each in LAYOUTS if each.matches(set(map(name_key, sheet.header)))), None)
        if layout is None:
            raise InputError(f"{sheet.name} is in no layout that forecog knows.")
        parts.append(extract(sheet, layout, findings, dates))
    records = stack(parts)
    synthetic = not pd.isna(records.texts("synthetic")).all()
    visits, empty = into_visits(records, layout.clock, findings)
    if findings.problems:
        raise InputError("\n".join(map(str, findings.problems)))
    return _cohort(visits, layout.name, synthetic, empty, findings)


def _cohort(visits: Records, layout: str, synthetic: bool, empty: tuple[str, ...], findings: Findings) -> Cohort:
    measures = {name: visits.measures[name] for name in CATALOGUE if name in visits.measures}
    measures |= dict(sorted(visits.measures.items()))
    columns = {
        "participant": visits["participant"],
        "years": visits["years"],
        "origin": visits["years"] + np.fmax(visits.numbers("_delay"), 0),
        "date": visits.numbers("date").astype("datetime64[D]").astype("datetime64[s]"),
        **{name: visits[name] for name in ("diagnosis", "mci_stage", "cause", *measures)},
    }
    frame = pd.DataFrame(
        {name: pd.array(each, "str") if each.dtype == object else each for name, each in columns.items()}
    )
    for name, measure in measures.items():
        if measure.kind == "category" and not measure.categories:
            measures[name] = replace(measure, categories=tuple(sorted(set(visits[name]) - {None})))
    return Cohort(frame, measures, layout, synthetic, empty, tuple(dict.fromkeys(findings.notes)))
