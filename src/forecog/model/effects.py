"""What each measure does to a forecast: the change when its whole history is made typical."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from forecog.learners import Forecast
from forecog.model.card import Card
from forecog.model.summary import InputSummary
from forecog.tasks import Landmarks, WhatIfs
from forecog.workers import side_by_side

Groups = Mapping[str, Sequence[InputSummary]]
Forecaster = Callable[[Landmarks, np.ndarray], Forecast]

_FORECASTS_AT_ONCE = 15_000


def by_measure(card: Card) -> Groups:
    """Each input on its own, except that radiomics, which mean little singly, go together."""
    return _grouped(card, lambda each: "radiomics" if each.measure.modality == "radiomics" else each.measure.name)


def by_modality(card: Card) -> Groups:
    return _grouped(card, lambda each: each.measure.modality)


def main_output(forecast: Forecast) -> np.ndarray:
    """What is explained: the risk or else the first score at the last horizon, or else the last class's chance."""
    curves = next(part for part in (forecast.risk, *forecast.scores.values(), forecast.classes) if part is not None)
    return curves[:, -1]


def effects(forecaster: Forecaster, landmarks: Landmarks, groups: Groups, horizon: float) -> np.ndarray:
    """Landmarks by groups: the main output, less what it would be if that group's measured values were typical."""

    def explain(chunk: WhatIfs) -> np.ndarray:
        outputs = main_output(forecaster(chunk, np.array([horizon]))).reshape(len(groups) + 1, -1)
        return (outputs[0] - outputs[1:]).T

    chunks = _what_ifs(landmarks, groups).split(max(1, _FORECASTS_AT_ONCE // (len(groups) + 1)))
    return np.concatenate(side_by_side([partial(explain, chunk) for chunk in chunks]))


def _grouped(card: Card, key: Callable[[InputSummary], str]) -> Groups:
    groups: dict[str, list[InputSummary]] = {}
    for summary in card.training.inputs:
        groups.setdefault(key(summary), []).append(summary)
    return groups


def _what_ifs(landmarks: Landmarks, groups: Groups) -> WhatIfs:
    visits = landmarks.visits
    inputs = {each.measure.name: each for group in groups.values() for each in group}
    typical = {name: visits[name].where(visits[name].isna(), each.typical) for name, each in inputs.items()}
    all_typical = Landmarks(pd.DataFrame({**visits, **typical}), landmarks.rows)
    substitutions = []
    for group in groups.values():
        names, other = [each.measure.name for each in group], all_typical
        if names == ["icv"]:
            # A head of typical size has a brain in proportion. Otherwise ICV would stand for every volume over it.
            names = [name for name, each in inputs.items() if each.measure.is_volume]
            scaled = visits[names].mul((typical["icv"] / visits["icv"]).fillna(1), axis=0)
            other = Landmarks(pd.DataFrame({**visits, **scaled}), landmarks.rows)
        substitutions.append((other, names))
    return WhatIfs(landmarks, substitutions)
