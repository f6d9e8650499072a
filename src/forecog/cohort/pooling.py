"""Several cohorts as one, where each has numbered its own people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from forecog.cohort.account import Tally
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.cohort import Cohort
from forecog.cohort.findings import quoted
from forecog.cohort.observations import covering
from forecog.cohort.sheets import Source
from forecog.errors import InputError

COHORT = "cohort"


def cohort_names(sources: Sequence[Source]) -> list[str]:
    """Each file's stem, or for a DataFrame its place in the list."""
    paths = (
        each if isinstance(each, Path) else None if isinstance(each, pd.DataFrame) else getattr(each, "name", None)
        for each in sources
    )
    names = [
        Path(Path(str(path)).absolute().name.removesuffix(".gz")).stem if path else str(at)
        for at, path in enumerate(paths, 1)
    ]
    if len({name.casefold() for name in names}) < len(names) or not names:
        raise InputError(
            f"Each cohort is named by its file, and these names are {quoted(names) or 'none'}. Make them differ."
        )
    return names


def pool_cohorts(cohorts: Mapping[str, Cohort]) -> Cohort:
    """One cohort, in which each ID begins with its cohort's name and a column `cohort` holds that name."""
    measures = _shared_measures(cohorts)
    frames = []
    for name, cohort in cohorts.items():
        visits = cohort.visits.assign(participant=f"{name}/" + cohort.visits["participant"])
        for own in (
            own for own, measure in cohort.measures.items() if measure.kind != "category" == measures[own].kind
        ):
            visits[own] = visits[own].map("{:g}".format, na_action="ignore").astype("str")
        frames.append(visits.assign(**{COHORT: pd.Series(name, visits.index, dtype="str").where(cohort.is_visit)}))
    visits = pd.concat(frames, ignore_index=True).sort_values("participant", kind="stable", ignore_index=True)
    measures[COHORT] = Measure(COHORT, "Cohort", "context", "category", constant=True)
    for name, measure in measures.items():
        if measure.kind == "category" and not (name in CATALOGUE and CATALOGUE[name].categories):
            measures[name] = replace(measure, categories=tuple(sorted(visits[name].dropna().unique())))

    every = cohorts.values()
    tallies = {
        key: Tally(*map(sum, zip(*(each.tallies[key] for each in every), strict=True)))
        for key in next(iter(every)).tallies
    }
    return Cohort(
        visits[[*(name for name in visits if name not in measures), *measures]],
        measures,
        layout=" and ".join(dict.fromkeys(each.layout for each in every)),
        synthetic=any(each.synthetic for each in every),
        empty_participants=tuple(
            f"{name}/{person}" for name, each in cohorts.items() for person in each.empty_participants
        ),
        notes=tuple(dict.fromkeys(note for each in every for note in each.notes)),
        notices=tuple(notice for each in every for notice in each.notices),
        columns=tuple(column for each in every for column in each.columns),
        entry_years={
            f"{name}/{person}": years for name, each in cohorts.items() for person, years in each.entry_years.items()
        },
        tallies=tallies,
        questions=tuple(question for each in every for question in each.questions),
    )


def _shared_measures(cohorts: Mapping[str, Cohort]) -> dict[str, Measure]:
    measures: dict[str, Measure] = {}
    for name, cohort in cohorts.items():
        if COHORT in cohort.measures:
            raise InputError(f'{name} has a column "{COHORT}" of its own. Rename it, or ignore it in a --columns map.')
        for measure in cohort.measures.values():
            other = measures.get(measure.name, measure)
            if len({other.source, measure.source} - {""}) > 1:
                raise InputError(
                    f"{measure.name} comes from {measure.source} in {name} and from {other.source} elsewhere, and "
                    "their scales differ. Ignore its column in a --columns map."
                )
            measures[measure.name] = covering(other, measure)
    return {name: measures[name] for name in CATALOGUE if name in measures} | dict(sorted(measures.items()))
