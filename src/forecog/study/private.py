"""The `private/` files of a run: who was in which fold, and each person's held-out forecasts."""

from __future__ import annotations

import json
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
from forecog.stored import Format, add, rename
from forecog.study.predictions import predictions
from forecog.tasks import Examples, Landmarks, Observation, Question, TaskSettings
from forecog.workers import side_by_side

_FROM_1 = (rename("starts", "landmarks"), rename("later.start", "landmark"), add("onset", "visit"))
_FROM_2 = ()  # Format 3 only adds a way of watching people, `symptoms`, with further columns of sightings.
FORMAT = Format("run", "Copy it again, or run it again with --overwrite.", [_FROM_1, _FROM_2])
"""Its migrations see `provenance.json`, and `description.json` with the columns of `later.parquet`."""

_STORED = "private/held_out"
_SIGHTINGS = "sightings.parquet"
_DECIMALS = 4
_PEOPLE_A_LOT = 400
_LOTS_AT_ONCE = 8
_ARRAYS = ("time", "event", "label")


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
    lot_of = held_out.examples.person // _PEOPLE_A_LOT

    def rows_of(lot: int) -> bytes:
        keep = lot_of == lot
        forecasts = {model: [each.take(keep) for each in repeats] for model, repeats in held_out.forecasts.items()}
        examples, folds = held_out.examples.take(keep), held_out.folds[:, keep]
        table = predictions(replace(held_out, examples=examples, forecasts=forecasts, folds=folds))
        rounded = table.round(dict.fromkeys(table.columns.drop(["years", "horizon"]), _DECIMALS))
        return bulk_csv_bytes(rounded, header=lot == 0)

    jobs = [partial(rows_of, lot) for lot in range(lot_of.max() + 1)]
    with path.open("wb") as file:
        for first in range(0, len(jobs), _LOTS_AT_ONCE):
            file.writelines(side_by_side(jobs[first : first + _LOTS_AT_ONCE]))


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
