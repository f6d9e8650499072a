"""Several tables as one set of observations. Tables of visits are stacked, and tables of people spread over them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

import numpy as np
import pandas as pd

from forecog.cohort.account import INVALID
from forecog.cohort.arrays import DAYS_A_YEAR, Groups, each_text, either, only, pick
from forecog.cohort.catalogue import Modality
from forecog.cohort.findings import Findings, Problem, allowing, column_fix, count, quoted
from forecog.cohort.layouts import Layout
from forecog.cohort.observations import DERIVED, ROLES, Observations, stack
from forecog.cohort.reading.extract import Part
from forecog.cohort.reading.identity import Roster
from forecog.cohort.roles import Witness
from forecog.cohort.vocabulary import DEMENTIA_LABELS
from forecog.errors import InputError

_CLINICAL = ("diagnosis", "mci_stage", "cause")


@dataclass(frozen=True)
class Combined:
    """The observations of all the tables of visits, with what the tables of people add to them."""

    layout: Layout
    observations: Observations
    undated: Observations | None
    """Measurements from tables of people, which belong to each person's first visit unless their age is later."""
    everyone: set[str]
    """Everyone whom any of the tables names."""
    clock: str
    witnesses: tuple[Witness, ...]
    event_column: str


def combine(parts: Sequence[Part], findings: Findings) -> Combined:
    timed = [part for part in parts if _is_timed(part)]
    personal = [part.observations for part in parts if not _is_timed(part)] if timed else []
    visits = timed or parts
    layout = _one_layout(visits)
    tables = [part.observations for part in visits]
    everyone = _one_spelling_each([*tables, *personal], findings)
    if layout.is_general:
        _refuse_reused_ids(tables, findings)
    observations, undated = stack(tables), None
    witnesses = [witness for part in parts for witness in part.witnesses]
    if personal:
        witnesses += [_undated_diagnoses(people) for people in personal if "diagnosis" in people and layout.is_general]
        undated = _spread(_one_row_each(stack(personal), findings), observations)
    observations = layout.combine(observations, findings) if layout.combine else observations
    _apply_sources(observations, findings)
    kept = {*ROLES, *DERIVED, *observations.measures}
    if scratch := [name for name in observations.names if name not in kept]:
        observations = observations.with_rows(observations.rows.drop(columns=scratch))
    clock = next((part.clock for part in visits if part.clock), layout.clock)
    event_column = next((part.event_column for part in parts if part.event_column), "")
    return Combined(layout, observations, undated, everyone, clock, tuple(witnesses), event_column)


def _is_timed(part: Part) -> bool:
    return any(name in part.observations for name in ("years", "date", "visit", part.clock or part.layout.clock))


def _one_layout(parts: Sequence[Part]) -> Layout:
    files = {"" if part.layout.is_general else part.layout.name: part for part in parts}
    if len(files) > 1:
        listed = " and ".join(f"{part.observations.file} is {part.layout.name}" for part in files.values())
        raise InputError(f"The tables have different layouts: {listed}. Give those of one study, or pass --cohorts.")
    return parts[0].layout


def _one_spelling_each(tables: Sequence[Observations], findings: Findings) -> set[str]:
    """Give each person the ID that the first table to name them uses, and return everyone's."""
    everyone = set(tables[0]["participant"])
    for table in tables[1:]:
        own, roster = set(table["participant"]), Roster(everyone)
        # An ID that this table has as it stands belongs to that person, and to no other of its spellings.
        respelt = {each: found for each in own - everyone if (found := roster.find(each)) and found not in own}
        if respelt:
            pair = " is taken for ".join(quoted([each]) for each in min(respelt.items()))
            findings.notices.append(f"{table.file} spells {count(len(respelt), 'ID')} otherwise: {pair}.")
            table["participant"] = either(each_text(table["participant"], respelt.get), table["participant"])
        everyone |= set(table["participant"])
    return everyone


def _refuse_reused_ids(tables: Sequence[Observations], findings: Findings) -> None:
    """Where many people's sex or birth differs between two tables, each table has numbered its own people."""
    facts = [_lasting_facts(table) for table in tables[:30]] if len(tables) > 1 else []
    for (one, ours), (other, theirs) in itertools.combinations(zip(tables, facts, strict=False), 2):
        gaps = (ours - theirs).abs().dropna(how="all")
        differing = int((gaps > [0, 2, 2]).any(axis=1).sum())
        if differing > max(len(gaps) / 4, 2):
            what = f"it shares {count(len(gaps), 'ID')} with {one.file}, and {differing:,} of them differ in sex or age"
            remedy = "If each file is a cohort of its own people, pass --cohorts. If not, correct the IDs."
            findings.problems.append(Problem(other.file, what, remedy, skippable=False))
            return


def _lasting_facts(table: Observations) -> pd.DataFrame:
    age, sex = table.numbers("age"), table.texts("sex")
    facts = {
        "sex": only(~pd.isna(sex), (sex == "F").astype(float)),
        "born": either(table.numbers("birth_date") / DAYS_A_YEAR, table.numbers("date") / DAYS_A_YEAR - age),
        "age at baseline": either(table.numbers("baseline_age"), age - table.numbers("years")),
    }
    return pd.DataFrame(facts).groupby(table["participant"]).first()


def _undated_diagnoses(people: Observations) -> Witness:
    """A diagnosis in a table of people may be their first or their last, so it is not used."""
    demented = people.take(np.isin(people["diagnosis"], DEMENTIA_LABELS))
    rows = [row for line in demented.lines for _, (row,) in people.ledger.places(np.array([line]))]
    what = "its diagnoses have no time, and some are of dementia that no visit has"
    problem = Problem(people.file, what, "Give them dates.", skippable=False, fixes=(allowing("dementias"),))
    return Witness("dementias", dict(zip(demented["participant"], rows, strict=True)), problem)


def _one_row_each(people: Observations, findings: Findings) -> Observations:
    groups = Groups(people["participant"])
    if groups.size == len(people):
        return people
    for name in [name for name in people.names if name not in ("participant", "synthetic")]:
        first = groups.first(people[name])
        disputed = groups.count(~pd.isna(people[name]) & (people[name] != first)) > 0
        what = f"rows for the same person, with no time to tell them apart, disagree on {name.strip('_')}"
        remedy = "Keep one row a person, or add a column of dates."
        findings.problems += people.problems(disputed, what, remedy, skippable=name in people.measures)
        people[name] = first
        people.blank(name, disputed, f"{INVALID}a person's rows disagree")
    return people.take(groups.first_rows)


def _spread(people: Observations, visits: Observations) -> Observations | None:
    """Lasting facts fill gaps at every visit. The measurements are returned, to join each person's first."""
    people = people.without(
        ~people.rows["participant"].isin(visits["participant"]).to_numpy(), "the person has no visit"
    )
    rows = pd.Index(people["participant"]).get_indexer(visits["participant"])
    measured = [name for name, measure in people.measures.items() if not measure.describes_person]
    for name in people.names:
        if name in _CLINICAL:
            people.ledger.record(people.lines, [name], "blanked", "a diagnosis with no time")
        elif name not in ("participant", *measured):
            values = pick(people[name], rows)
            if name == "age":
                name = "baseline_age"
            elif name in people.measures:
                visits.measures.setdefault(name, people.measures[name])
            visits[name] = either(visits[name], values) if name in visits else values
    return people.with_rows(people.rows[["participant", *measured, *["age"] * ("age" in people)]]) if measured else None


def _apply_sources(observations: Observations, findings: Findings) -> None:
    """Read `mri=freesurfer; mri.icv=atlas`, in which a measure's own entry overrides its modality's."""
    stated = sorted(set(observations["sources"]) - {None}) if "sources" in observations else []
    sources: dict[str, str] = {}
    for name, _, source in (entry.partition("=") for text in stated for entry in text.split(";")):
        if sources.setdefault(name.strip(), source.strip()) != source.strip():
            what = f"the rows have different sources, {quoted(stated)}, whose scales differ"
            fixes = (column_fix("sources", "role", "ignore", "If they are on one scale"),)
            findings.problems.append(
                Problem(observations.file, what, "Keep those of one.", "sources", (), False, fixes)
            )
            return
    modalities = {entry.partition(".")[2]: entry.partition(".")[0] for entry in sources}
    for name, measure in observations.measures.items() if sources else ():
        if measure.modality == "other" and modalities.get(name) in get_args(Modality):
            measure = replace(measure, modality=cast("Modality", modalities[name]))
        source = sources.get(f"{measure.modality}.{name}", sources.get(measure.modality, measure.source))
        observations.measures[name] = replace(measure, source=source)
