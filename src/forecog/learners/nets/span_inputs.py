"""Which measures go to which of SPAN-AED's two branches."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np

from forecog.cohort import Measure
from forecog.learners.nets.span_network import Branch
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import MIN_PEOPLE_STORED
from forecog.tasks import Landmarks

RadiomicsKind = Literal["shape", "texture"]


def radiomics_of(measures: Sequence[Measure], tissues: Collection[str], kinds: Collection[str]) -> list[Measure]:
    """Those named `<tissue>_<class>_<feature>`. Texture is every class but shape, first order included."""
    chosen = []
    for measure in measures:
        tissue, feature_class, *_ = *measure.name.lower().rsplit("_", 2), ""
        kind = "shape" if feature_class == "shape" else "texture"
        if measure.modality == "radiomics" and tissue in map(str.lower, tissues) and kind in kinds:
            chosen.append(measure)
    return chosen


def fit_preprocessors(landmarks: Landmarks, measures: Mapping[Branch, Sequence[Measure]]) -> dict[Branch, Preprocessor]:
    """One for each branch that has anything to learn from. The imaging branch's sees only people with a scan."""
    preprocessors = {}
    for branch, own in measures.items():
        columns = (landmarks.known[measure.name] for measure in own)
        if any(column.count() >= MIN_PEOPLE_STORED and column.nunique() > 1 for column in columns):
            present = _has_any(landmarks, own)
            preprocessors[branch] = Preprocessor.fit(
                landmarks if present.all() else landmarks.take(present), own, scaling="span-aed"
            )
    return preprocessors


def branch_inputs(landmarks: Landmarks, preprocessors: Mapping[Branch, Preprocessor]) -> dict[str, np.ndarray]:
    """What `SpanNetwork.forward` takes."""
    imaging = preprocessors["imaging"].sources if "imaging" in preprocessors else []
    inputs: dict[str, np.ndarray] = {branch: each.transform(landmarks) for branch, each in preprocessors.items()}
    return inputs | {"scanned": _has_any(landmarks, imaging)}


def _has_any(landmarks: Landmarks, measures: Sequence[Measure]) -> np.ndarray:
    found = np.zeros(len(landmarks.known), bool)
    for measure in measures:
        if not found.all():
            found |= landmarks.known[measure.name].notna().to_numpy()
    return found
