"""Several tables as one set of rows. Tables of visits are stacked, and tables of people are spread over them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast, get_args

import numpy as np
import pandas as pd

from forecog.cohort.catalogue import Modality
from forecog.cohort.findings import Findings, Problem, count, quoted
from forecog.cohort.layouts import Layout
from forecog.cohort.reading.identity import Roster
from forecog.cohort.records import Groups, Records, each_text, either, only, pick, stack
from forecog.errors import InputError

Part = tuple[Layout, Records]


def combine(parts: Sequence[Part], findings: Findings) -> tuple[Layout, Records, set[str]]:
    """The layout of the visits, their rows, and everyone whom any of the tables names."""
    timed = [part for part in parts if _is_timed(*part)]
    personal = [records for layout, records in parts if not _is_timed(layout, records)] if timed else []
    visits = timed or parts
    _check_one_layout(visits)
    layout = visits[0][0]
    everyone = _one_spelling_each([*(records for _, records in visits), *personal], findings)
    for _, records in visits:
        if not timed and pd.Index(records["participant"]).is_unique:
            records["_undated"] = np.ones(len(records))
    records = stack([records for _, records in visits])
    if personal:
        _spread(_one_row_each(stack(personal), findings), records)
    records = layout.combine(records, findings) if layout.combine else records
    _apply_sources(records, findings)
    return layout, records, everyone


def _one_spelling_each(tables: Sequence[Records], findings: Findings) -> set[str]:
    """Give each person the ID that the first table to name them uses, and return everyone's."""
    everyone = set(tables[0]["participant"])
    for records in tables[1:]:
        own, roster = set(records["participant"]), Roster(everyone)
        # An ID that this table has as it stands belongs to that person, and to no other of its spellings.
        respelt = {each: found for each in own - everyone if (found := roster.find(each)) and found not in own}
        if respelt:
            pair = " is taken for ".join(quoted([each]) for each in min(respelt.items()))
            findings.notices.append(f"{records['_file'][0]} spells {count(len(respelt), 'ID')} otherwise: {pair}.")
            records["participant"] = either(each_text(records["participant"], respelt.get), records["participant"])
        everyone |= set(records["participant"])
    return everyone


def _is_timed(layout: Layout, records: Records) -> bool:
    return any(name in records for name in ("years", "date", "visit", "_planned", layout.clock))


def _check_one_layout(parts: Sequence[Part]) -> None:
    files = {layout.name: records["_file"][0] for layout, records in parts}
    if len(files) > 1:
        listed = " and ".join(f"{file} is {name}" for name, file in files.items())
        raise InputError(
            f"The tables have different layouts: {listed}. Give those of one study, or to pool studies, write each "
            "with `forecog check --tidy` and make sure that their IDs differ."
        )


def _one_row_each(people: Records, findings: Findings) -> Records:
    groups = Groups(people["participant"])
    for name in [name for name in people.values if name not in ("_file", "_row", "synthetic", "_event_column")]:
        first = groups.first(people[name])
        disputed = groups.count(~pd.isna(people[name]) & (people[name] != first)) > 0
        what = f"rows for the same person, with no time to tell them apart, disagree on {name.strip('_')}"
        findings.problems += people.problems(disputed, what, "Keep one row a person, or add a column of dates.")
        people[name] = only(~disputed, first)
    return people.take(groups.first_rows)


def _spread(people: Records, visits: Records) -> None:
    """Lasting facts fill gaps at every visit. An undated measurement is taken to be from the first."""
    rows = pd.Index(people["participant"]).get_indexer(visits["participant"])
    for name in [name for name in people.values if name not in ("_file", "_row", "diagnosis", "mci_stage", "cause")]:
        values, measure = pick(people[name], rows), people.measures.get(name)
        if name == "age":
            name = "baseline_age"
        elif measure:
            visits.measures.setdefault(name, measure)
            if not measure.describes_person:
                visits[f"_first_{name}"] = values
                values = only(np.zeros(len(rows), bool), values)
        visits[name] = either(visits[name], values) if name in visits else values


def _apply_sources(records: Records, findings: Findings) -> None:
    """Read `mri=freesurfer; mri.icv=atlas`, in which a measure's own entry overrides its modality's."""
    stated = sorted(set(records["sources"]) - {None}) if "sources" in records else []
    sources: dict[str, str] = {}
    for name, _, source in (entry.partition("=") for text in stated for entry in text.split(";")):
        if sources.setdefault(name.strip(), source.strip()) != source.strip():
            what = f"the rows have different sources, {quoted(stated)}, whose scales differ"
            findings.problems.append(
                Problem(records["_file"][0], what, "Keep those of one.", "sources", skippable=False)
            )
            return
    modalities = {entry.partition(".")[2]: entry.partition(".")[0] for entry in sources}
    for name, measure in records.measures.items() if sources else ():
        if measure.modality == "other" and modalities.get(name) in get_args(Modality):
            measure = replace(measure, modality=cast("Modality", modalities[name]))
        source = sources.get(f"{measure.modality}.{name}", sources.get(measure.modality, measure.source))
        records.measures[name] = replace(measure, source=source)
