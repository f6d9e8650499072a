import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from forecog import InputError, fit, load_model
from forecog.model import archive
from tests.synthetic import QUICK, crowd, history


def members(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def write_zip(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in contents.items():
            packed.writestr(name, content)
    return path


def edited(model, path, edit):
    contents = members(model)
    description = json.loads(contents["model.json"])
    edit(description)
    return write_zip(path, contents | {"model.json": json.dumps(description)})


def test_the_file_is_json_and_safetensors(cox_model):
    assert list(members(cox_model)) == ["model.json", "arrays.safetensors"]
    assert json.loads(members(cox_model)["model.json"])["format"] == 3


def test_another_file_is_replaced_only_when_asked(cox_model, tmp_path):
    path = tmp_path / "model.forecog"
    path.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        cox_model.save(path)
    assert path.read_text() == "mine"
    cox_model.save(path, overwrite=True)
    cox_model.save(path)
    assert load_model(path).card == cox_model.card


def test_a_newer_format_asks_for_an_upgrade(cox_model, tmp_path):
    with pytest.raises(InputError, match=r"format 99.*Upgrade forecog"):
        load_model(edited(cox_model, tmp_path / "new.forecog", lambda description: description.update(format=99)))


@pytest.mark.parametrize(
    "edit",
    [
        lambda description: description.pop("predictor"),
        lambda description: description["card"].update(name="os:system"),
        lambda description: description["predictor"].update(coefficients="../../elsewhere"),
        lambda description: description["predictor"]["terms"].pop(),
        lambda description: description["predictor"].update(kind="os:system"),
        lambda description: description["predictor"].update(kind="ridge"),
        lambda description: description["predictor"]["terms"][0].update(sd="wide"),
    ],
)
def test_parts_that_do_not_fit_are_found_on_opening(cox_model, tmp_path, edit):
    with pytest.raises(InputError, match="is damaged"):
        load_model(edited(cox_model, tmp_path / "bad.forecog", edit))


def test_weights_that_are_not_numbers_are_found_on_opening(cox_model, tmp_path):
    contents = members(cox_model)
    arrays = safetensors.numpy.load(contents["arrays.safetensors"])
    spoiled = {key: array * np.nan if array.dtype.kind == "f" else array for key, array in arrays.items()}
    path = write_zip(tmp_path / "bad.forecog", contents | {"arrays.safetensors": safetensors.numpy.save(spoiled)})
    with pytest.raises(InputError, match="is damaged"):
        load_model(path)


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_corrupted_file_is_refused_or_unchanged(cox_model, tmp_path_factory, where, cut):
    content, path = bytearray(cox_model.to_bytes()), tmp_path_factory.mktemp("damage") / "bad.forecog"
    position = int(where * len(content))
    content[position] ^= 0xFF
    path.write_bytes(content[:position] if cut else content)
    try:
        outcome = load_model(path).to_bytes()
    except InputError as error:
        outcome = str(error)
    assert outcome == cox_model.to_bytes() or "is damaged" in outcome


def test_other_members_are_ignored_and_nothing_is_unpacked(cox_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_zip(tmp_path / "odd.forecog", members(cox_model) | {"../escaped.py": "1", "sitecustomize.py": "1"})
    assert load_model(path).card == cox_model.card
    assert list(tmp_path.iterdir()) == [path]
    assert not (tmp_path.parent / "escaped.py").exists()


def test_a_member_past_the_limit_is_refused_unread(cox_model, tmp_path):
    huge = {"model.json": b" " * (archive.LIMITS["model.json"] + 1)}
    with pytest.raises(InputError, match="at most 32 MB"):
        load_model(write_zip(tmp_path / "huge.forecog", members(cox_model) | huge))


@pytest.mark.parametrize("name", ["cox", "ensemble"])
def test_a_category_that_is_one_persons_is_not_stored_however_many_visits_they_made(name):
    others = crowd().assign(town=lambda table: table["sex"].map({"F": "North", "M": "South"}))
    table = pd.concat([others, history("a", *["MCI"] * 8, mmse=25, town="Hamlet")])
    description = members(fit(table, model=name, settings=QUICK))["model.json"].lower()
    assert b"south" in description
    assert b"hamlet" not in description
