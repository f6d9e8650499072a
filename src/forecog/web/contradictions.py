"""Figures that a known fact contradicts. A model that is not given the fact cannot tell, so the page leaves them out."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.learners import Forecast
from forecog.model import Model
from forecog.tasks import Landmarks

_TOLERANCE = 1 / 6
"""As a share of a score's range: five points of MMSE."""


def contradicted_scores(model: Model, person: Landmarks) -> dict[str, str]:
    """For each score whose forecast by `model` starts from a wrong picture of `person`, a sentence that says why."""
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
    # Of the classes that come with a score, the last is dementia from the start.
    elif known["diagnosis"] == "dementia" and first.classes is not None and first.classes[0, -1] < 0.5:
        return f"{withheld} It does not use the diagnosis, and the other values alone do not suggest dementia."
    return ""
