"""Results for the kinds of people whom a model might serve less well."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE
from forecog.evaluation.privacy import OTHER, merge_rare
from forecog.tasks import Examples

VARIABLES = ("sex", "age", "education", "apoe4", "race", "ethnicity", "phase", "diagnosis")
_BANDS = {
    "age": {"under 70": -np.inf, "70 to 79": 70, "80 or over": 80},
    "education": {"up to 12 years": -np.inf, "13 to 16 years": 13, "17 years or more": 17},
    "apoe4": {"non-carrier": -np.inf, "carrier": 1},
}
_MILDEST_FIRST = ("CN", "nondemented", "MCI", "dementia")


def variable_label(variable: str) -> str:
    return CATALOGUE[variable].label if variable in CATALOGUE else variable.capitalize()


def split(examples: Examples, variable: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each group by what was known at the landmark, with a mask over landmarks. Nothing if everyone is in one group."""
    values = examples.landmarks.known.get(variable)
    if values is None:
        return
    if variable in _BANDS:
        order = list(_BANDS[variable])
        groups = pd.cut(values, [*_BANDS[variable].values(), np.inf], right=False, labels=order)
    else:
        groups = merge_rare(values, examples.person)
        order = in_order(groups)
    masks = {name: groups.eq(name).to_numpy() for name in order}
    if sum(mask.any() for mask in masks.values()) > 1:
        yield from ((name, mask) for name, mask in masks.items() if mask.any())


def in_order(labels: pd.Series) -> list[str]:
    """The distinct labels: diagnoses by severity, the rest by name, and `OTHER` last."""
    present = sorted(labels.dropna().unique())
    known = [name for name in _MILDEST_FIRST if name in present]
    return known + sorted((name for name in present if name not in known), key=lambda name: name == OTHER)


def stage_groups(examples: Examples) -> dict[str, np.ndarray]:
    """Masks over landmarks: by class where the task has classes, and otherwise by diagnosis."""
    if classes := examples.question.classes:
        return {name: examples.label == position for position, name in enumerate(classes)}
    return dict(split(examples, "diagnosis")) or {"all": np.ones(len(examples), dtype=bool)}
