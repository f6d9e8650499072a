"""The part of a run that holds participants' data: who was in which fold, and each person's held-out forecasts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import TypeAdapter

from forecog.evaluation import HeldOut
from forecog.files import Contents, bulk_csv_bytes, csv_bytes
from forecog.learners import Forecast
from forecog.model import usual_horizons
from forecog.model.columns import as_columns, column_names, median_in_words
from forecog.model.prognosis import checked_horizons
from forecog.stored import Format, add, rename
from forecog.tasks import Event, Examples, Landmarks, Observation, Question, TaskSettings
from forecog.workers import side_by_side

# In years: a score counts as observed at a horizon if its visit is this close.
_WINDOW = 0.5

_FROM_1 = (rename("starts", "landmarks"), rename("later.start", "landmark"), add("onset", "visit"))
_FROM_2 = ()  # Format 3 only adds a way of watching people, `symptoms`, with further columns of sightings.
FORMAT = Format("run", "Copy it again, or run it again with --overwrite.", [_FROM_1, _FROM_2])
"""Its migrations see `provenance.json`, and `description.json` with the columns of `later.parquet`."""

_STORED = "private/held_out"
REPEATED_MEASURES = f"{_STORED}/repeated.parquet"
_SIGHTINGS = "sightings.parquet"
_DECIMALS = 4
_LANDMARKS_A_LOT = 3000
_LOTS_AT_ONCE = 8
_ARRAYS = ("time", "event", "label")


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
    """1 if the endpoint had been found by each horizon, 0 if it was absent or death came first, and else NaN."""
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


def private_files(held_out: HeldOut) -> dict[str, Contents]:
    examples = held_out.examples
    sightings = examples.sightings
    left_out = examples.left_out.rename_axis("participant").reset_index(name="reason")
    return {
        "private/folds.csv": csv_bytes(_folds(held_out)),
        "private/left_out.csv": csv_bytes(left_out),
        "private/predictions.csv": partial(_write_predictions, held_out),
        f"{_STORED}/visits.parquet": examples.landmarks.visits.to_parquet(),
        f"{_STORED}/later.parquet": examples.later.to_parquet(),
        **({} if sightings is None else {f"{_STORED}/{_SIGHTINGS}": sightings.to_parquet()}),
        f"{_STORED}/left_out.parquet": left_out.to_parquet(),
        f"{_STORED}/arrays.safetensors": partial(_write_arrays, held_out),
        f"{_STORED}/description.json": json.dumps(_description(held_out), indent=1).encode(),
    }


def read_held_out(folder: Path, version: int) -> HeldOut:
    stored = folder / _STORED
    description = json.loads((stored / "description.json").read_text(encoding="utf-8"))
    description["later"] = dict(pd.read_parquet(stored / "later.parquet"))
    FORMAT.upgrade(description, version)
    arrays = safetensors.numpy.load((stored / "arrays.safetensors").read_bytes())
    question = TypeAdapter(Question).validate_python(description["question"])
    examples = Examples(
        question,
        Landmarks(pd.read_parquet(stored / "visits.parquet"), arrays["rows"]),
        **{name: arrays[name] for name in _ARRAYS},
        later=pd.DataFrame(description["later"]),
        left_out=pd.read_parquet(stored / "left_out.parquet").set_index("participant")["reason"],
        rules=TaskSettings.parse(description["rules"]),
        layout=description["layout"],
        synthetic=description["synthetic"],
        observation=Observation(description["onset"]),
        sightings=pd.read_parquet(stored / _SIGHTINGS) if (stored / _SIGHTINGS).exists() else None,
    )

    def forecast(prefix: str) -> Forecast:
        own = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        return Forecast.from_arrays(arrays["horizons"], own).answering(question)

    repeats = range(len(arrays["folds"]))
    forecasts = {model: [forecast(f"{model}/{repeat}/") for repeat in repeats] for model in description["models"]}
    return HeldOut(examples, forecasts, arrays["folds"], description["follow_up"])


def _write_predictions(held_out: HeldOut, path: Path) -> None:
    """A few lots of people at a time, since a large cohort's rows outweigh all else that a run holds."""
    person = held_out.examples.person
    lots = (np.cumsum(np.bincount(person)) // _LANDMARKS_A_LOT)[person]
    batches = lots // _LOTS_AT_ONCE

    def rows_of(batch: HeldOut, own_lots: np.ndarray, lot: int) -> bytes:
        table = predictions(_part(batch, own_lots == lot))
        rounded = table.round(dict.fromkeys(table.columns.drop(["years", "horizon"]), _DECIMALS))
        return bulk_csv_bytes(rounded, header=lot == lots.min())

    with path.open("wb") as file:
        for keep in (batches == each for each in np.unique(batches)):
            rows_in_batch = partial(rows_of, _part(held_out, keep), lots[keep])
            file.writelines(side_by_side([partial(rows_in_batch, lot) for lot in np.unique(lots[keep])]))


def _part(held_out: HeldOut, keep: np.ndarray) -> HeldOut:
    forecasts = {model: [each.take(keep) for each in repeats] for model, repeats in held_out.forecasts.items()}
    return replace(held_out, examples=held_out.examples.take(keep), forecasts=forecasts, folds=held_out.folds[:, keep])


def _folds(held_out: HeldOut) -> pd.DataFrame:
    people = held_out.examples.landmarks.participants
    repeats = (
        pd.DataFrame({"participant": people, "repeat": n, "fold": fold}) for n, fold in enumerate(held_out.folds)
    )
    return pd.concat(repeats).drop_duplicates()


def _write_arrays(held_out: HeldOut, path: Path) -> None:
    examples = held_out.examples
    arrays = {name: getattr(examples, name) for name in _ARRAYS} | {"rows": examples.landmarks.rows}
    for model, forecasts in held_out.forecasts.items():
        for repeat, forecast in enumerate(forecasts):
            arrays |= {f"{model}/{repeat}/{key}": array for key, array in forecast.arrays().items()}
            arrays["horizons"] = forecast.horizons
    arrays["folds"] = held_out.folds
    path.touch()
    usual_mode = path.stat().st_mode  # safetensors would leave the file to its owner alone.
    try:
        safetensors.numpy.save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from error
    path.chmod(usual_mode)


def _description(held_out: HeldOut) -> dict[str, object]:
    examples = held_out.examples
    return {
        "models": list(held_out.forecasts),
        "follow_up": held_out.follow_up,
        "layout": examples.layout,
        "onset": examples.observation,
        "synthetic": examples.synthetic,
        "rules": examples.rules.model_dump(mode="json"),
        "question": TypeAdapter(Question).dump_python(examples.question, mode="json"),
    }
