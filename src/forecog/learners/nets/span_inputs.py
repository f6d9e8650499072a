"""Which measures go to which of SPAN-AED's two branches."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np

from forecog.cohort import Measure
from forecog.learners.nets.span_network import Branch
from forecog.learners.preprocessing import MIN_VALUES, Preprocessor
from forecog.tasks import Starts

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


def fit_preprocessors(starts: Starts, measures: Mapping[Branch, Sequence[Measure]]) -> dict[Branch, Preprocessor]:
    """One for each branch that has anything to learn from. The imaging branch's sees only people with a scan."""
    preprocessors = {}
    for branch, own in measures.items():
        values = starts.known[[measure.name for measure in own]]
        if ((values.count() >= MIN_VALUES) & (values.nunique() > 1)).any():
            present = _has_any(starts, own)
            preprocessors[branch] = Preprocessor.fit(
                starts if present.all() else starts.take(present), own, scaling="span-aed"
            )
    return preprocessors


def branch_inputs(starts: Starts, preprocessors: Mapping[Branch, Preprocessor]) -> dict[str, np.ndarray]:
    """What `SpanNetwork.forward` takes."""
    imaging = preprocessors["imaging"].sources if "imaging" in preprocessors else []
    inputs: dict[str, np.ndarray] = {branch: each.transform(starts) for branch, each in preprocessors.items()}
    return inputs | {"scanned": _has_any(starts, imaging)}


def _has_any(starts: Starts, measures: Sequence[Measure]) -> np.ndarray:
    return starts.known[[measure.name for measure in measures]].notna().to_numpy(dtype=bool).any(axis=1)
