"""Opening a model's file, whether it is a `.forecog` archive or a formula."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from forecog.files import PathLike
from forecog.model import archive
from forecog.model.card import Card
from forecog.model.effects import main_output
from forecog.model.model import Model
from forecog.tasks import Landmarks


def load_model(path: PathLike) -> Model:
    """Open a saved model. Nothing in its file is run as code.

    Parameters
    ----------
    path
        A `.forecog` file from `train` or `update`, or a formula, such as the `formula.toml` that `publish` writes.

    Returns
    -------
    Model
        The model, ready to `predict`.

    Examples
    --------
    >>> model = forecog.load_model("model.forecog")
    >>> model.predict("new_people.csv", horizons=[1, 3, 5])
    """
    if _is_formula(Path(path)):
        from forecog.model.formula import FormulaModel, read_formula

        return FormulaModel.of(read_formula(path))
    model = Model(**archive.read(path))
    with archive.FORMAT.opening(path), np.errstate(all="ignore"):
        if not np.isfinite(main_output(model.forecast(_blank_landmark(model.card), np.array([1.0])))).all():
            raise ValueError("its forecasts are not numbers")
    return model


def as_model(model: Model | PathLike) -> Model:
    """`model` itself, or the model in that file."""
    return model if isinstance(model, Model) else load_model(model)


def _is_formula(path: Path) -> bool:
    """`update` writes the kind of file that it was given, under whatever name it is told, so the contents decide."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4096)
        return not start.startswith(b"PK") and (path.suffix.lower() == ".toml" or b"name =" in start)
    return False


def _blank_landmark(card: Card) -> Landmarks:
    """A visit with nothing measured, to find out at once whether a file's parts fit together."""
    text = ["participant", "diagnosis", *(m.name for m in card.question.inputs if m.kind == "category")]
    blank = pd.DataFrame(np.nan, [0], ["diagnosis", *card.question.measures.keys() - {"diagnosis"}])
    return Landmarks(
        blank.assign(participant="", years=0.0, origin=0.0).astype(dict.fromkeys(text, "str")), np.array([0])
    )
