"""The form that a model calls for, and what its visits amount to."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from forecog.cohort import CATALOGUE, Cohort, Measure, inspect_tables
from forecog.cohort.findings import quoted
from forecog.model import Model
from forecog.web.checks import Checks, Remark, Visit
from forecog.web.guards import Refusal

# Columns of the tidy layout that are no measure of the model's, and still bear on a forecast.
_CONTEXT = ("years", "origin", "date", "mmse_converted", "synthetic")
_DIAGNOSIS = Measure("diagnosis", "Diagnosis", "cognitive", "category", categories=("CN", "MCI", "dementia"))


class Form:
    """One person's visits, as they were typed or sent.

    They are read as any table in the tidy layout is, so that the page and `predict` cannot differ.
    """

    def __init__(self, model: Model, visits: Sequence[Visit]) -> None:
        measures, names = form_measures(model), dict.fromkeys(name for visit in visits for name in visit)
        if unknown := [name for name in names if name not in measures and name not in _CONTEXT]:
            raise Refusal(f"The model has no input called {quoted(unknown)}. /api/model lists the names.")
        own = {name: _described(measures[name]) for name in names if name not in (*CATALOGUE, *_CONTEXT, "diagnosis")}
        table = pd.DataFrame([{**visit, "participant": "person"} for visit in visits])
        self._reading = inspect_tables(table, columns={"measures": own} if own else None)
        self._checks = Checks(visits, measures, model.card.training.inputs)

    def read(self) -> Cohort:
        """The person, or a `Refusal` that gives each problem's field."""
        cohort, problems = self._reading.cohort, self._checks.problems(self._reading.problems)
        if cohort is None or problems:
            raise self.refusal(" ".join(map(str, problems)), problems)
        # The reader's notices speak of files and rows. `doubts` says the same of visits.
        return replace(cohort, notices=())

    def doubts(self, start: float = math.inf, problems: Sequence[Remark] = ()) -> list[dict[str, Any]]:
        """What deserves a second look, at fields without `problems`. The forecast starts at `start` years."""
        cohort = self._reading.cohort
        faulty = {(visit, problem.name) for problem in problems for visit in problem.visits}
        doubts = self._checks.doubts(cohort.visits if cohort else None, start)
        return [asdict(doubt) for doubt in doubts if faulty.isdisjoint((visit, doubt.name) for visit in doubt.visits)]

    def refusal(self, message: str, problems: Sequence[Remark] = (), **details: Any) -> Refusal:
        """The answer when there is no forecast, which still says what is doubtful."""
        located = {"problems": [asdict(problem) for problem in problems]} if problems else {}
        return Refusal(message, **located, doubts=self.doubts(problems=problems), **details)


def form_measures(model: Model) -> dict[str, Measure]:
    """All that a visit may hold for `model`: inputs, scores, what shows the endpoint, and a scan's batch."""
    question = model.card.question
    tested = question.endpoint.measures if question.endpoint else {}
    measures = {name: measure for name, measure in tested.items() if name not in _CONTEXT}
    measures |= {"diagnosis": _DIAGNOSIS} | question.measures
    for summary in model.card.training.inputs:
        if summary.measure.high is None and summary.is_yes_or_no:
            measures[summary.measure.name] = replace(summary.measure, low=0, high=1)
    if harmoniser := model.harmoniser:
        batch = CATALOGUE.get(harmoniser.by) or Measure(harmoniser.by, harmoniser.by, "context", "category")
        measures.setdefault(harmoniser.by, replace(batch, categories=harmoniser.batches))
    return measures


def write_visits(model: Model, visits: Sequence[Mapping[str, Any]], *, synthetic: bool = False) -> list[dict[str, Any]]:
    """The `records` of one person's visits in a cohort, as a `Form` for `model` reads them back the same."""
    names = ("years", "mmse_converted", *form_measures(model), "origin", "date")
    # The table's own layout has already settled whether a MoCA score stands in for a missing MMSE.
    marks: dict[str, Any] = {"mmse_converted": 0} | ({"synthetic": "synthetic"} if synthetic else {})
    written = []
    for visit in visits:
        values = {name: visit.get(name) for name in names}
        values["origin"] = None if visit["origin"] == visit["years"] else visit["origin"]
        values["date"] = f"{visit['date']:%Y-%m-%d}" if pd.notna(visit["date"]) else None
        written.append(marks | {name: value for name, value in values.items() if value is not None})
    return written


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows of `table` for JSON, which has null in place of NaN."""
    names, rows = table.columns.tolist(), table.to_numpy(dtype=object, na_value=None).tolist()
    return [dict(zip(names, row, strict=True)) for row in rows]


def _described(measure: Measure) -> dict[str, Any]:
    """A cohort's own measure, as a map of columns gives it: a few cells are too few to tell its kind from."""
    stated = {"column": measure.name, "kind": measure.kind, "low": measure.low, "high": measure.high}
    # One person's values cannot show what is a code for a gap. `Checks` holds them against the training data.
    return stated | {"missing_codes": []}
