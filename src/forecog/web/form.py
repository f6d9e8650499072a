"""The form that a model calls for, and what its visits amount to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from forecog.cohort import CATALOGUE, DIAGNOSES, Cohort, Measure, inspect_tables
from forecog.cohort.findings import Problem, quoted
from forecog.model import Card
from forecog.web.guards import Refusal

Visit = Mapping[str, float | str | None]

# Columns of the tidy layout that are no measure of the model's, and still bear on a forecast.
_CONTEXT = ("years", "origin", "date", "mmse_converted", "synthetic")
_DIAGNOSIS = Measure("diagnosis", "Diagnosis", "cognitive", "category", categories=("CN", "MCI", "dementia"))
_YEARS = Measure("years", "Years since the first visit")


def form_measures(card: Card) -> dict[str, Measure]:
    """The inputs, the scores whose past is drawn, and the diagnosis, which says whether a risk applies."""
    return {"diagnosis": _DIAGNOSIS} | card.question.measures


def read_visits(card: Card, visits: Sequence[Visit]) -> Cohort:
    """One person's visits, checked as any table in the tidy layout is."""
    measures = form_measures(card)
    table = pd.DataFrame(list(visits))
    if unknown := [name for name in table if name not in measures and name not in _CONTEXT]:
        raise Refusal(f"The model has no input called {quoted(unknown)}. /api/model lists the names.")
    own = {name: _described(measures[name]) for name in table if name not in (*CATALOGUE, *_CONTEXT, "diagnosis")}
    reading = inspect_tables(table.assign(participant="person"), columns={"measures": own} if own else None)
    if reading.cohort is None or reading.problems:
        problems = [_explained(problem, measures | {"years": _YEARS}) for problem in reading.problems]
        raise Refusal(" ".join(map(_sentence, problems)), problems=problems)
    return reading.cohort


def write_visits(card: Card, person: Cohort) -> list[dict[str, Any]]:
    """One person's visits in the form that `read_visits` reads back the same."""
    visits = person.visits
    origin, date = visits["origin"].mask(visits["origin"] == visits["years"]), visits["date"].dt.strftime("%Y-%m-%d")
    # The table's own layout has already settled whether a MoCA score stands in for a missing MMSE.
    marks = {"mmse_converted": visits.get("mmse_converted", 0), "synthetic": "synthetic" if person.synthetic else None}
    names = ["years", *(name for name in form_measures(card) if name in visits)]
    rows = visits[names].assign(origin=origin, date=date, **marks).to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]


def one_person(cohort: Cohort, participant: str) -> Cohort:
    visits = cohort.visits[cohort.visits["participant"] == participant].reset_index(drop=True)
    if visits.empty:
        raise Refusal(f"The table has no visit of {quoted([participant])}. Pick someone from the list.")
    return replace(cohort, visits=visits, empty_participants=())


def choices(measure: Measure) -> list[str]:
    if measure.name == "diagnosis":
        return [name for name in DIAGNOSES if name in (*measure.categories, "dementia")]
    return list(measure.categories)


def _described(measure: Measure) -> dict[str, Any]:
    """A cohort's own measure, as a map of columns gives it: a few cells are too few to tell its kind from."""
    return {"column": measure.name, "kind": measure.kind, "low": measure.low, "high": measure.high}


def _explained(problem: Problem, measures: Mapping[str, Measure]) -> dict[str, Any]:
    """A table's problem in the terms of a form. Visits are numbered from 1."""
    measure = measures.get(problem.column)
    if measure is None:
        message = f"{problem.what[:1].upper()}{problem.what[1:]}. {problem.remedy}" if problem.file else problem.what
        return {"visits": list(problem.rows), "name": None, "message": message}
    return {"visits": list(problem.rows), "name": measure.name, "message": _wanted(measure)}


def _wanted(measure: Measure) -> str:
    if measure.kind == "category":
        return f"Choose one of {', '.join(choices(measure))}."
    if measure.low is None or measure.high is None:
        bounds = (("least", measure.low), ("most", measure.high))
        limit = "".join(f" of at {word} {bound:g}" for word, bound in bounds if bound is not None)
        return f"Enter a number{limit}, written like 1250.5."
    unit = "" if measure.unit in ("", "points") else f" {measure.unit}"
    return f"Enter a number from {measure.low:g} to {measure.high:g}{unit}."


def _sentence(problem: Mapping[str, Any]) -> str:
    place = [f"Visit {', '.join(map(str, problem['visits']))}"] * bool(problem["visits"])
    place += [problem["name"]] * bool(problem["name"])
    return ": ".join([", ".join(place), problem["message"]] if place else [problem["message"]])
