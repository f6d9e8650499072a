"""Figures that a known fact contradicts. A model without that input cannot tell, so the page leaves them out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from forecog.cohort import Measure
from forecog.learners import Forecast
from forecog.model import Model
from forecog.tasks import Landmarks, Question

_TOLERANCE = 1 / 6
"""As a share of a score's range: five points of MMSE."""
_DEMENTED = -1
"""Of the classes that come with a score, the last is dementia from the start."""


def contradictions(model: Model, person: Landmarks, known: Mapping[str, Any], columns: Iterable[str]) -> dict[str, str]:
    """Those `columns` of the forecast of `person` that their latest `known` values rule out, each with the reason."""
    class_columns = [column for column in columns if column.startswith("class_")]
    return _classes(model.card.question, known.get("diagnosis"), class_columns) | _scores(model, person, known)


def _classes(question: Question, diagnosis: str | None, columns: list[str]) -> dict[str, str]:
    if question.population == ("MCI",) and diagnosis == "CN":
        return dict.fromkeys(columns, "No stage of MCI is shown, as this person is cognitively normal.")
    if question.scores and diagnosis in ("CN", "MCI", "nondemented"):
        return dict.fromkeys(columns[_DEMENTED:], "The chances are for someone who has no dementia yet.")
    return {}


def _scores(model: Model, person: Landmarks, known: Mapping[str, Any]) -> dict[str, str]:
    question = model.card.question
    unused = [score for score in question.scores if score.name not in question.input_names]
    if not unused:
        return {}
    first = model.forecast(person, np.array(question.horizons[:1] or [0.0]))
    reasons = {score.name: _reason(score, known, first) for score in unused if score.name in first.scores}
    return {name: reason for name, reason in reasons.items() if reason}


def _reason(score: Measure, known: Mapping[str, Any], first: Forecast) -> str:
    withheld = f"No forecast of {score.label} is shown."
    value = known.get(score.name)
    if value is not None:
        span = abs(value) if score.low is None or score.high is None else score.high - score.low
        if abs(first.scores[score.name][0, 0] - value) > _TOLERANCE * span:
            return f"{withheld} This model does not use the known score, {value:.4g}, and starts far from it."
    elif known.get("diagnosis") == "dementia" and first.classes is not None and first.classes[0, _DEMENTED] < 0.5:
        return f"{withheld} This model does not use the diagnosis, and the other values alone do not suggest dementia."
    return ""
