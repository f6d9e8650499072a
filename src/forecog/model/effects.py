"""What each measure does to a forecast: the change when its whole history is made typical."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from forecog.cohort.arrays import columns_of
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

    what_ifs, at_once = _what_ifs(landmarks, groups), max(1, _FORECASTS_AT_ONCE // (len(groups) + 1))
    if len(landmarks) <= at_once:
        return explain(what_ifs)
    return np.concatenate(side_by_side([partial(explain, chunk) for chunk in what_ifs.split(at_once)]))


def _grouped(card: Card, key: Callable[[InputSummary], str]) -> Groups:
    groups: dict[str, list[InputSummary]] = {}
    for summary in card.training.inputs:
        groups.setdefault(key(summary), []).append(summary)
    return groups


def _wherever_given(column: pd.Series, label: object) -> pd.api.extensions.ExtensionArray:
    return pd.array([label, None], dtype="str").take(column.array.isna().astype(int))


def _what_ifs(landmarks: Landmarks, groups: Groups) -> WhatIfs:
    visits = landmarks.visits
    inputs = [each for group in groups.values() for each in group]
    numeric = {each.measure.name: each for each in inputs if each.measure.kind != "category"}
    categories = {each.measure.name: each.typical for each in inputs if each.measure.kind == "category"}
    measured = columns_of(visits, list(numeric))
    others = visits.take([at for at, name in enumerate(visits.columns.tolist()) if name not in numeric], axis=1)

    def with_numbers(numbers: np.ndarray, rest: pd.DataFrame) -> Landmarks:
        return Landmarks(pd.concat([rest, pd.DataFrame(numbers, rest.index, list(numeric))], axis=1), landmarks.rows)

    typical = np.where(np.isnan(measured), np.nan, [each.typical for each in numeric.values()])
    labels = {name: _wherever_given(others[name], label) for name, label in categories.items()}
    all_typical = with_numbers(typical, others.assign(**labels))
    substitutions = []
    for group in groups.values():
        names, other = [each.measure.name for each in group], all_typical
        if names == ["icv"]:
            # A head of typical size has a brain in proportion. Otherwise ICV would stand for every volume over it.
            names = [name for name, each in numeric.items() if each.measure.is_volume]
            icv = list(numeric).index("icv")
            scale = np.nan_to_num(typical[:, [icv]] / measured[:, [icv]], nan=1)
            other = with_numbers(np.where(np.isin(list(numeric), names), measured * scale, measured), others)
        substitutions.append((other, names))
    return WhatIfs(landmarks, substitutions)
