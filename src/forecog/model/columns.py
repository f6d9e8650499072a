"""The names that the parts of a forecast have as columns of a table."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from forecog.learners import Forecast, risk_interval
from forecog.tasks import DEMENTIA, Question

_SCORE_PARTS = {"scores": "", "lows": "_low", "highs": "_high", "lows_50": "_low_50", "highs_50": "_high_50"}


def column_names(question: Question) -> dict[str, list[str]]:
    """The columns of each array that could answer `question`, by its key in `Forecast.arrays`."""
    endpoint = question.endpoint or DEMENTIA
    names = {"risk": [endpoint.column], "competing_risk": [endpoint.competing_column]}
    names |= {f"stages/{stage}": [f"p_{stage.lower()}"] for stage in question.stages}
    for score in question.scores:
        names |= {f"{part}/{score.name}": [score.name + ending] for part, ending in _SCORE_PARTS.items()}
    names["mean_years"] = ["mean_years_free"]
    names["classes"] = ["class_" + re.sub(r"\W+", "_", name.lower()) for name in question.classes]
    names["median_years"] = ["median_years"]
    return names


def as_columns(forecast: Forecast, question: Question) -> dict[str, np.ndarray]:
    """All of `forecast`, unrounded, as the columns of a table with a row for each landmark and horizon."""
    arrays = forecast.arrays()
    columns: dict[str, np.ndarray] = {}
    for key, names in column_names(question).items():
        if key not in arrays or not names:
            continue
        values = arrays[key].astype(float)
        if key == "classes" or values.ndim == 1:
            values = np.repeat(values, len(forecast.horizons), axis=0)
        columns |= dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
    return columns


def with_risk_intervals(
    columns: dict[str, np.ndarray], forecast: Forecast, question: Question
) -> dict[str, np.ndarray]:
    """The `columns` of `forecast`, with each risk followed by its 90% interval. It is blank if the model has none."""
    names = column_names(question)
    errors = {names["risk"][0]: forecast.risk_error, names["competing_risk"][0]: forecast.competing_risk_error}
    widened = {}
    for name, values in columns.items():
        widened[name] = values
        if name in errors:
            given = errors[name]
            error = np.full(len(values), np.nan) if given is None else given.ravel()
            widened[f"{name}_low"], widened[f"{name}_high"] = risk_interval(values, error)
    return widened


def median_in_words(forecast: Forecast, follow_up: float) -> np.ndarray:
    """The column `median_onset`, for a `forecast` with a risk, from a model with this `follow_up`."""
    medians = pd.Series(forecast.median_years).map("{:.1f} years".format, na_action="ignore").astype(object)
    medians = medians.fillna(f"not reached within {follow_up:g} years").mask(pd.isna(forecast.mean_years), None)
    return np.repeat(medians.to_numpy(), len(forecast.horizons))
