"""Figures that a known fact contradicts. A model without that input cannot tell, so the page leaves them out."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.learners import Forecast
from forecog.model import Model
from forecog.tasks import Landmarks, Question

_TOLERANCE = 1 / 6
"""As a share of a score's range: five points of MMSE."""
_DEMENTED = -1
"""Of the classes that come with a score, the last is dementia from the start."""


def contradictions(model: Model, person: Landmarks, columns: Iterable[str]) -> dict[str, str]:
    """Those `columns` of the forecast of `model` that what is known of `person` rules out, each with the reason."""
    class_columns = [column for column in columns if column.startswith("class_")]
    diagnosis = person.visits["diagnosis"].iloc[person.rows[0]]
    return _classes(model.card.question, diagnosis, class_columns) | _scores(model, person)


def _classes(question: Question, diagnosis: str | float, columns: list[str]) -> dict[str, str]:
    if question.population == ("MCI",) and diagnosis == "CN":
        return dict.fromkeys(columns, "No stage of MCI is shown, as this person is cognitively normal.")
    if question.scores and diagnosis in ("CN", "MCI", "nondemented"):
        return dict.fromkeys(columns[_DEMENTED:], "The chances are for someone who has no dementia yet.")
    return {}


def _scores(model: Model, person: Landmarks) -> dict[str, str]:
    question, known = model.card.question, person.known.iloc[0]
    unused = [score for score in question.scores if score.name not in question.input_names]
    if not unused:
        return {}
    first = model.forecast(person, np.array(question.horizons[:1] or [0.0]))
    reasons = {score.name: _reason(score, known, first) for score in unused if score.name in first.scores}
    return {name: reason for name, reason in reasons.items() if reason}


def _reason(score: Measure, known: pd.Series, first: Forecast) -> str:
    withheld = f"No forecast of {score.label} is shown."
    value = known[score.name]
    if pd.notna(value):
        span = abs(value) if score.low is None or score.high is None else score.high - score.low
        if abs(first.scores[score.name][0, 0] - value) > _TOLERANCE * span:
            return f"{withheld} This model does not use the known score, {value:.4g}, and starts far from it."
    elif known["diagnosis"] == "dementia" and first.classes is not None and first.classes[0, _DEMENTED] < 0.5:
        return f"{withheld} This model does not use the diagnosis, and the other values alone do not suggest dementia."
    return ""
