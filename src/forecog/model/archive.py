"""The `.forecog` file: a zip of `model.json` and `arrays.safetensors`. Nothing in it is code or a path."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from forecog.errors import InputError
from forecog.files import PathLike
from forecog.learners import find_variant, learner_class
from forecog.model import schema
from forecog.model.card import Card
from forecog.model.harmonise import ComBat
from forecog.model.undiagnosed import DiagnosisPrior
from forecog.stored import Document, Format, add, rename


def _dated_by_visits(document: Document) -> None:
    """The model stays as it was fitted, but is tested and updated on onset."""
    card = document["card"]
    card["training"]["onset"], card["rules"]["onset"] = card["rules"]["onset"], "auto"


_FROM_1 = (
    rename("card.training.starts", "landmarks"),
    rename("predictor.history.trends.wander", "process_noise"),
    rename("predictor.history.trends.pace_variance", "slope_variance"),
    rename("predictor.outcomes", "outputs"),
    rename("predictor.outputs.clock", "time_basis"),
    rename("predictor.outputs.spreads", "error_models"),
    rename("predictor.outputs.error_models.intervals.rarity", "leverage"),
    add("predictor.outputs.risks.life_table", True),
    add("diagnosis_prior", None),
    _dated_by_visits,
)


def _name_the_predictor(document: Document) -> None:
    """The old algorithms for risks are told from the present ones by their kinds."""
    predictor, family = document["predictor"], find_variant(document["card"]["name"]).family
    predictor["kind"] = "cox, format 2" if family == "cox" else family
    # One network has a preprocessor for each of its branches.
    for preprocessing in predictor.get("preprocessing", {}).values() if family == "span-aed" else ():
        _rename_in_preprocessing(preprocessing)
    if family != "span-aed" and "preprocessing" in predictor:
        _rename_in_preprocessing(predictor["preprocessing"])


def _rename_in_preprocessing(preprocessing: Document) -> None:
    rename("mice", "imputation")(preprocessing)
    rename("columns.source", "measure")(preprocessing)


_FROM_2 = (
    rename("predictor.preprocessor", "preprocessing"),
    rename("predictor.preprocessors", "preprocessing"),
    rename("predictor.times", "horizons"),
    rename("predictor.curves", "baseline"),
    rename("predictor.history.course", "factors"),
    rename("predictor.history.columns.summaries", "components"),
    rename("predictor.history.columns.sources.level", "category"),
    add("predictor.baseline.kind", "baseline hazards, format 2"),
    add("predictor.outputs.risks.kind", "risks, format 2"),
    add("card.classes_follow_diagnosis", False),
    _name_the_predictor,
)
FORMAT = Format("model", "Copy it again, or make one with `forecog train`.", [_FROM_1, _FROM_2])
_PARTS = {"predictor": Any, "harmoniser": ComBat | None, "diagnosis_prior": DiagnosisPrior | None}
# Unpacked sizes, in bytes.
LIMITS = {"model.json": 32 * 2**20, "arrays.safetensors": 256 * 2**20}


def stored_type(name: str) -> type:
    """The class in which the model called `name` is saved."""
    stores = learner_class(find_variant(name).family).stores
    if stores is None:
        raise InputError(
            f"{name} can be evaluated but not saved, since its file would hold participants' own values. "
            "Train another model."
        )
    return stores


def pack(parts: Mapping[str, Any]) -> bytes:
    """The file that holds a `Model` with these fields."""
    arrays: dict[str, np.ndarray] = {}
    stored_type(parts["card"].name)
    content = {"card": TypeAdapter(Card).dump_python(parts["card"], mode="json")}
    content |= {key: schema.encode(parts[key], key, arrays) for key in _PARTS}
    members = json.dumps({"format": FORMAT.version, **content}, indent=1).encode(), safetensors.numpy.save(arrays)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, member in zip(LIMITS, members, strict=True):
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def read(path: PathLike) -> dict[str, Any]:
    """The fields of the `Model` in a file."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such model file. Make one with `forecog train`.")
    with FORMAT.opening(path), zipfile.ZipFile(path) as archive:
        content = json.loads(_member(archive, "model.json"))
        FORMAT.require_known(content["format"], path)
        FORMAT.upgrade(content, content["format"])
        arrays = safetensors.numpy.load(_member(archive, "arrays.safetensors"))
        stored_type(content["card"]["name"])
        parts = {key: schema.decode(content[key], hint, arrays) for key, hint in _PARTS.items()}
        return {"card": TypeAdapter(Card).validate_python(content["card"]), **parts}


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    info = archive.getinfo(name)
    if info.file_size > LIMITS[name] or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} must be deflated and unpack to at most {LIMITS[name] // 2**20} MB")
    with archive.open(info) as member:
        return member.read(info.file_size)
