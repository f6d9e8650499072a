"""Held-out forecasts as one table of numbers, beside what was observed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecog.evaluation import HeldOut
from forecog.model import usual_horizons
from forecog.model.columns import as_columns, column_names, median_in_words
from forecog.model.prognosis import checked_horizons
from forecog.tasks import Event, Examples

# In years: a score counts as observed at a horizon if its visit is this close.
_WINDOW = 0.5


def predictions(held_out: HeldOut, horizons: Sequence[float] | None = None) -> pd.DataFrame:
    """A row for each model, repeat, landmark and horizon. A figure that cannot be given is blank.

    Parameters
    ----------
    held_out
        A run's forecasts.
    horizons
        In years. By default those that the run was asked for, or the usual ones.
    """
    examples, question = held_out.examples, held_out.examples.question
    usual = held_out.horizons or usual_horizons(question, held_out.reach)
    years = checked_horizons(usual if horizons is None else horizons)
    observed = _observed(examples, years)
    names = column_names(question)
    risks = [names[key][0] for key in ("risk", "competing_risk", "mean_years", "median_years")]
    not_at_risk = np.repeat(~examples.at_risk, len(years))
    beyond = np.tile(years > held_out.reach + 1e-9, len(examples))

    rows = [forecast_rows(examples, held_out.folds, repeat, years) for repeat in range(len(held_out.folds))]
    parts = []
    for model, forecasts in held_out.forecasts.items():
        for repeat, forecast in enumerate(forecasts):
            at_horizons = forecast.interpolated(years)
            columns = as_columns(at_horizons, question)
            for name, values in columns.items():
                values[beyond | (not_at_risk & (name in risks))] = np.nan
            if forecast.median_years is not None and forecast.mean_years is not None:
                words = median_in_words(at_horizons, held_out.follow_up)
                columns["median_onset"] = np.where(not_at_risk | beyond, np.array(None), words)
            parts.append(pd.DataFrame({"model": model, **rows[repeat], **columns, **observed}))
    table = pd.concat(parts, ignore_index=True)
    return table[[*table.columns.drop(list(observed)), *observed]]


def forecast_rows(examples: Examples, folds: np.ndarray, repeat: int, horizons: np.ndarray) -> pd.DataFrame:
    """What names each landmark and horizon of one repeat. `years` dates the landmark from the first visit."""
    landmark = np.repeat(np.arange(len(examples)), len(horizons))
    rows = (
        examples.landmarks.visits[["participant", "years"]]
        .iloc[examples.landmarks.rows[landmark]]
        .reset_index(drop=True)
    )
    return rows.assign(repeat=repeat, fold=folds[repeat, landmark], horizon=np.tile(horizons, len(examples)))


def _observed(examples: Examples, horizons: np.ndarray) -> dict[str, np.ndarray]:
    question, by_landmark = examples.question, {}
    if question.endpoint:
        by_landmark["observed_free_until"] = np.where(examples.at_risk, _free_until(examples), np.nan)[:, None]
        by_landmark["observed_time"] = examples.time[:, None]
        by_landmark["observed_event"] = np.where(examples.at_risk, examples.event, np.nan)[:, None]
        by_landmark["observed_endpoint"] = _endpoint_by(examples, horizons)
    for score in question.scores:
        by_landmark[f"observed_{score.name}"] = _score_near(examples, score.name, horizons)
    if question.classes:
        by_landmark["observed_class"] = np.array([*question.classes, None], dtype=object)[examples.label][:, None]
    shape = len(examples), len(horizons)
    return {name: np.broadcast_to(values, shape).ravel() for name, values in by_landmark.items()}


def _free_until(examples: Examples) -> np.ndarray:
    if examples.observation.between_visits and examples.sightings is not None:
        return examples.sightings["free_until"].to_numpy()
    return examples.time


def _endpoint_by(examples: Examples, horizons: np.ndarray) -> np.ndarray:
    """1 if the endpoint had been found by each horizon, 0 if it was absent or forestalled, and NaN if unknown."""
    ended, event = examples.time[:, None] <= horizons, examples.event[:, None]
    absent = (_free_until(examples)[:, None] >= horizons) | (ended & (event == Event.COMPETING))
    return np.select([ended & (event == Event.ENDPOINT), absent & examples.at_risk[:, None]], [1.0, 0.0], np.nan)


def _score_near(examples: Examples, name: str, horizons: np.ndarray) -> np.ndarray:
    measured = examples.later[name].notna().to_numpy()
    landmark, time, values = (examples.later[column].to_numpy()[measured] for column in ("landmark", "time", name))
    window = 0.0 if examples.question.horizons else _WINDOW
    scores = np.full((len(examples), len(horizons)), np.nan)
    for column, horizon in enumerate(horizons):
        distance = np.abs(time - horizon)
        near = np.flatnonzero(distance <= window + 1e-9)
        nearest_first = near[np.argsort(distance[near], kind="stable")]
        landmarks, nearest = np.unique(landmark[nearest_first], return_index=True)
        scores[landmarks, column] = values[nearest_first[nearest]]
    return scores
