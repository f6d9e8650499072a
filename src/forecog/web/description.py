"""What the page must know of a model to draw its form and its results: `GET /api/model`."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from forecog import __version__
from forecog.cohort import CATALOGUE, Measure
from forecog.learners import Forecast
from forecog.model import Card, InputSummary, Model, forecast_columns, takes_scan
from forecog.model.effects import main_output
from forecog.tasks import Landmarks, latest_landmarks
from forecog.web.form import Form, Visit, form_measures
from forecog.web.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, MAX_VISITS
from forecog.web.ranges import allowed, choices

_OFFERED_HORIZONS = (1.0, 2.0, 3.0, 5.0, 10.0)
_MOST_INFLUENTIAL = 8
_FEW_FIELDS = 18
_FIRST = ("diagnosis", "age", "sex")
_USUALLY_MEASURED = 0.5


def describe(model: Model, example: Sequence[Visit] | None = None) -> dict[str, Any]:
    """The form, outputs and card of `model`. Without an `example`, a typical person serves as one."""
    card = model.card
    summaries = {each.measure.name: each for each in card.training.inputs}
    typical_visit = _typical(card.training.inputs)
    needed = {*summaries, *(card.question.endpoint.measures if card.question.endpoint else ())}
    typed = {
        name: measure
        for name, measure in form_measures(model).items()
        if measure.modality != "radiomics" and (name in needed or _bears_on_forecast(model, measure, typical_visit))
    }
    typical = latest_landmarks(Form(model, [typical_visit]).read(), card.question)
    forecast = model.forecast(typical, np.array(card.horizons))
    influence = _influence(model, typical, [each for name, each in summaries.items() if name in typed])
    leading = [name for name in (*_FIRST, *(score.name for score in card.question.scores)) if name in typed]
    names = list(dict.fromkeys([*leading, *influence, *typed]))
    required = _required(model, typical)
    main = names if len(names) <= _FEW_FIELDS else {*leading, *required, *list(influence)[:_MOST_INFLUENTIAL]}
    rare = [name for name, each in summaries.items() if each.missing >= _USUALLY_MEASURED]
    usual = [each for name, each in summaries.items() if name in main and name not in rare]
    return {
        "id": _identify(card, forecast),
        "name": card.name,
        "synthetic": card.synthetic,
        "is_formula": card.is_formula,
        "card": card.facts(),
        "fields": [_field(card, typed[name], main=name in main, required=name in required) for name in names],
        "unasked": [_field(card, score) for score in card.question.scores if score.name not in typed],
        "radiomics": sum(name not in typed for name in summaries),
        "takes_scan": takes_scan(card),
        "horizons": _horizons(card),
        "follow_up": card.training.follow_up,
        "fixed_horizons": card.question.horizons,
        "only_horizons": card.only_horizons,
        "outputs": _outputs(card, forecast),
        "example": example or [{"years": 0, **_typical(usual)}],
        "limits": {"bytes": MAX_UPLOAD_BYTES, "files": MAX_UPLOAD_FILES, "visits": MAX_VISITS},
    }


def _typical(inputs: Sequence[InputSummary]) -> Visit:
    return {each.measure.name: _nearest_possible(each.measure, each.typical) for each in inputs}


def _nearest_possible(measure: Measure, typical: Any) -> float | str:
    """A median may lie between two grades of a scale."""
    return min(measure.possible_values, key=lambda value: abs(value - typical), default=typical)


def _bears_on_forecast(model: Model, measure: Measure, visit: Visit) -> bool:
    """Whether a measure that is no input still changes what is said, as a diagnosis of dementia takes a risk away."""

    def said(**values: float | str) -> pd.DataFrame:
        return model.prognosis(Form(model, [{**visit, **values}]).read()).table()

    without = said()
    extremes: Sequence[float | str] = choices(measure) or [measure.low or 0, measure.high or 1]
    return any(not said(**{measure.name: value}).equals(without) for value in extremes)


def _identify(card: Card, forecast: Forecast) -> str:
    """The same whenever one release serves one model. Not every model has a file to take a digest of."""
    digest = hashlib.sha256(repr((__version__, card)).encode())
    for array in forecast.arrays().values():
        digest.update(array.round(6).tobytes())
    return digest.hexdigest()[:16]


def _influence(model: Model, typical: Landmarks, inputs: Sequence[InputSummary]) -> dict[str, float]:
    """How far each input alone moves a typical person's forecast, by how often it is measured. Largest first.

    A formula does not say how its inputs vary, so they keep the order in which it lists them.
    """
    if model.card.is_formula or not inputs:
        return {each.measure.name: 0.0 for each in inputs}
    people = _copies(typical, 2 * len(inputs))
    for position, each in enumerate(inputs):
        people.loc[[2 * position, 2 * position + 1], each.measure.name] = _contrast(each)
    forecast = model.forecast(Landmarks(people, np.arange(len(people))), np.array(model.card.horizons[-1:]))
    moved = np.ptp(main_output(forecast).reshape(-1, 2), axis=1) * [1 - each.missing for each in inputs]
    influence = pd.Series(moved, [each.measure.name for each in inputs])
    return influence.sort_values(ascending=False, kind="stable").to_dict()


def _required(model: Model, typical: Landmarks) -> list[str]:
    """The inputs without which there is no forecast. A fitted model has none, and a formula may have many."""
    if not model.card.is_formula:
        return []
    names, with_all = model.card.question.input_names, model.refusals(typical)[0]
    people = _copies(typical, len(names))
    for position, name in enumerate(names):
        people.loc[position, name] = np.nan
    reasons = model.refusals(Landmarks(people, np.arange(len(people))))
    return [name for name, reason in zip(names, reasons, strict=True) if reason not in ("", with_all)]


def _copies(person: Landmarks, count: int) -> pd.DataFrame:
    """Their one visit so many times, as different people."""
    people = person.visits.loc[[0] * count].reset_index(drop=True)
    return people.assign(participant=[f"{row:09d}" for row in people.index])


def _contrast(summary: InputSummary) -> list[Any]:
    """The two commonest categories, or a standard deviation either side of the typical value."""
    if summary.sd is None:
        return (sorted(summary.shares, key=summary.shares.__getitem__, reverse=True) * 2)[:2]
    around = float(summary.typical) + summary.sd * np.array([-1, 1])
    return list(around.clip(summary.measure.low, summary.measure.high))


def _field(card: Card, measure: Measure, *, main: bool = False, required: bool = False) -> dict[str, Any]:
    summary = next((each for each in card.training.inputs if each.measure.name == measure.name), None)
    plain = ("name", "label", "modality", "kind", "unit", "low", "high", "score", "worse", "constant", "source")
    described = {
        "choices": choices(measure),
        "allowed": allowed(measure) if measure.score or measure.possible_values or _is_narrowed(measure) else "",
        "usual": _usual_range(summary, is_widened=not card.is_formula) if summary else None,
        "input": summary is not None,
        "main": main,
        "required": required,
    }
    return {name: getattr(measure, name) for name in plain} | described


def _is_narrowed(measure: Measure) -> bool:
    """Whether a formula takes only part of the range that is possible."""
    known = CATALOGUE.get(measure.name, measure)
    return (measure.low, measure.high) != (known.low, known.high)


def _usual_range(summary: InputSummary, *, is_widened: bool) -> list[float] | None:
    """About the middle 98% of the training people, which a fitted model holds widened by a tenth on each side."""
    if summary.low is None or summary.high is None:
        return None
    if not is_widened:
        return [summary.low, summary.high]
    measure, width = summary.measure, summary.high - summary.low
    ends = np.clip([summary.low + width / 12, summary.high - width / 12], measure.low, measure.high)
    decimals = 0 if measure.kind == "whole" or not width else 1 - int(np.floor(np.log10(width)))
    return (ends.round(decimals) + 0).tolist()


def _horizons(card: Card) -> dict[str, Any]:
    fixed = card.question.horizons or card.only_horizons
    offered = fixed or (years for years in _OFFERED_HORIZONS if years <= card.training.follow_up)
    return {"offered": sorted({*offered, *card.horizons} - {0}), "usual": card.horizons[-1]}


def _outputs(card: Card, forecast: Forecast) -> dict[str, Any]:
    """The forecast's columns, with what each stands for."""
    question = card.question
    columns = list(forecast_columns(forecast, question, card.training.follow_up))

    def labelled(prefix: str, labels: Sequence[str]) -> list[dict[str, str]]:
        own = (column for column in columns if column.startswith(prefix))
        return [{"column": column, "label": label} for column, label in zip(own, labels, strict=False)]

    risks = []
    if (endpoint := question.endpoint) and endpoint.column in columns:
        events = {endpoint.column: endpoint.label, endpoint.competing_column: endpoint.competing_label}
        risks = [{"column": column, "label": label} for column, label in events.items() if column in columns]
    return {
        "risk": risks[0] if risks else None,
        "competing": risks[1] if risks[1:] else None,
        # A formula may allow for death without giving its risk.
        "ignores_death": not (question.competing if card.is_formula else risks[1:]),
        "stages": labelled("p_", list(forecast.stages)),
        "classes": labelled("class_", question.classes if forecast.classes is not None else ()),
        "scores": list(forecast.scores),
    }
