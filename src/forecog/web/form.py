"""The form that a model calls for, and what its visits amount to."""

from __future__ import annotations

from collections.abc import Sequence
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
    """One person's visits, as they were typed or sent."""

    def __init__(self, model: Model, visits: Sequence[Visit]) -> None:
        self._inputs, self._measures = model.card.training.inputs, form_measures(model)
        self._table = pd.DataFrame(list(visits))
        if unknown := [name for name in self._table if name not in self._measures and name not in _CONTEXT]:
            raise Refusal(f"The model has no input called {quoted(unknown)}. /api/model lists the names.")
        self._checks = Checks(visits, self._measures)

    def read(self) -> Cohort:
        """The person, checked as any table in the tidy layout is, and as a form."""
        own = [name for name in self._table if name not in (*CATALOGUE, *_CONTEXT, "diagnosis")]
        columns = {"measures": {name: _described(self._measures[name]) for name in own}} if own else None
        reading = inspect_tables(self._table.assign(participant="person"), columns=columns)
        problems = self._checks.problems(reading.problems)
        if reading.cohort is None or problems:
            doubts = self._checks.doubts(self._inputs)
            raise Refusal(" ".join(map(str, problems)), problems=_as_json(problems), doubts=_as_json(doubts))
        # The reader's notices speak of files and rows. `doubts` says the same of visits.
        return replace(reading.cohort, notices=())

    def doubts(self, start: float) -> list[dict[str, Any]]:
        """What deserves a second look, given that the forecast starts at `start` years from the first visit."""
        return _as_json(self._checks.doubts(self._inputs, start))


def form_measures(model: Model) -> dict[str, Measure]:
    """All that a visit may hold for `model`: inputs, scores, what shows the endpoint, and a scan's batch."""
    question = model.card.question
    tested = question.endpoint.measures if question.endpoint else {}
    measures = {name: measure for name, measure in tested.items() if name not in _CONTEXT}
    measures |= {"diagnosis": _DIAGNOSIS} | question.measures
    if harmoniser := model.harmoniser:
        batch = CATALOGUE.get(harmoniser.by) or Measure(harmoniser.by, harmoniser.by, "context", "category")
        measures.setdefault(harmoniser.by, replace(batch, categories=harmoniser.batches))
    return measures


def write_visits(model: Model, visits: pd.DataFrame, *, synthetic: bool = False) -> list[dict[str, Any]]:
    """Rows of a cohort's `visits`, one person's, as a `Form` for `model` reads them back the same."""
    columns = {name: visits[name] for name in ("years", "mmse_converted", *form_measures(model)) if name in visits}
    columns["origin"] = visits["origin"].mask(visits["origin"] == visits["years"])
    columns["date"] = visits["date"].dt.strftime("%Y-%m-%d")
    # The table's own layout has already settled whether a MoCA score stands in for a missing MMSE.
    marks: dict[str, Any] = {"mmse_converted": 0} | ({"synthetic": "synthetic"} if synthetic else {})
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [marks | {name: value for name, value in zip(columns, row, strict=True) if pd.notna(value)} for row in rows]


def _described(measure: Measure) -> dict[str, Any]:
    """A cohort's own measure, as a map of columns gives it: a few cells are too few to tell its kind from."""
    return {"column": measure.name, "kind": measure.kind, "low": measure.low, "high": measure.high}


def _as_json(remarks: Sequence[Remark]) -> list[dict[str, Any]]:
    return [asdict(remark) for remark in remarks]
