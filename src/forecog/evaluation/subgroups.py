"""Results for the kinds of people whom a model might serve less well."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE
from forecog.evaluation.privacy import OTHER, merge_rare
from forecog.tasks import Examples, Landmarks

VARIABLES = ("sex", "age", "education", "apoe4", "race", "ethnicity", "phase", "diagnosis")
_BANDS = {
    "age": {"under 70": -np.inf, "70 to 79": 70, "80 or over": 80},
    "education": {"up to 12 years": -np.inf, "13 to 16 years": 13, "17 years or more": 17},
    "apoe4": {"non-carrier": -np.inf, "carrier": 1},
}
_MILDEST_FIRST = ("CN", "nondemented", "MCI", "dementia")
_splits: WeakKeyDictionary[Landmarks, dict[str, dict[str, np.ndarray]]] = WeakKeyDictionary()


def variable_label(variable: str) -> str:
    return CATALOGUE[variable].label if variable in CATALOGUE else variable.capitalize()


def split(examples: Examples, variable: str) -> dict[str, np.ndarray]:
    """Masks over landmarks, by their group of `variable` as it was known then. Empty if everyone is in one group."""
    by_variable = _splits.setdefault(examples.landmarks, {})
    if variable not in by_variable:
        masks = {name: mask for name, mask in _groups(examples, variable).items() if mask.any()}
        by_variable[variable] = masks if len(masks) > 1 else {}
    return by_variable[variable]


def _groups(examples: Examples, variable: str) -> dict[str, np.ndarray]:
    values = examples.landmarks.known.get(variable)
    if values is None:
        return {}
    if variable in _BANDS:
        band = np.digitize(values, [*_BANDS[variable].values(), np.inf]) - 1
        return {name: band == place for place, name in enumerate(_BANDS[variable])}
    code, names = pd.factorize(merge_rare(values, examples.person))
    return {name: code == names.get_loc(name) for name in in_order(pd.Series(names))}


def in_order(labels: pd.Series) -> list[str]:
    """The distinct labels: diagnoses by severity, the rest by name, and `OTHER` last."""
    present = sorted(labels.dropna().unique())
    known = [name for name in _MILDEST_FIRST if name in present]
    return known + sorted((name for name in present if name not in known), key=lambda name: name == OTHER)


def stage_groups(examples: Examples) -> dict[str, np.ndarray]:
    """Masks over landmarks: by class where the task has classes, and otherwise by diagnosis."""
    if classes := examples.question.classes:
        return {name: examples.label == position for position, name in enumerate(classes)}
    return split(examples, "diagnosis") or {"all": np.ones(len(examples), dtype=bool)}
