"""What each measure does to a forecast: the change when its whole history is made typical."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from forecog.learners import Forecast
from forecog.model.card import Card
from forecog.model.summary import InputSummary
from forecog.tasks import Landmarks

Groups = Mapping[str, Sequence[InputSummary]]
Forecaster = Callable[[Landmarks, np.ndarray], Forecast]

_CELLS_AT_ONCE = 5_000_000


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
    cells_a_landmark = (len(groups) + 1) * landmarks.visits.size / len(landmarks)
    parts = []
    for chunk in landmarks.chunks(max(1, int(_CELLS_AT_ONCE / cells_a_landmark))):
        outputs = main_output(forecaster(_what_ifs(chunk, groups), np.array([horizon]))).reshape(-1, len(chunk))
        parts.append((outputs[0] - outputs[1:]).T)
    return np.concatenate(parts)


def _grouped(card: Card, key: Callable[[InputSummary], str]) -> Groups:
    groups: dict[str, list[InputSummary]] = {}
    for summary in card.training.inputs:
        groups.setdefault(key(summary), []).append(summary)
    return groups


def _what_ifs(landmarks: Landmarks, groups: Groups) -> Landmarks:
    """The landmarks as they are, then once more for each group, as different people."""
    visits, count, copies = landmarks.visits, len(landmarks.visits), len(groups) + 1
    columns = {name: np.tile(column.to_numpy(), copies) for name, column in visits.items()}
    person = pd.factorize(visits["participant"])[0]
    columns["participant"] = np.strings.zfill((np.arange(copies)[:, None] * count + person).ravel().astype(str), 9)
    volumes = {each.measure.name for group in groups.values() for each in group if each.measure.is_volume}
    for copy, group in enumerate(groups.values(), start=1):
        own = slice(copy * count, (copy + 1) * count)
        if [summary.measure.name for summary in group] == ["icv"]:
            # A head of typical size has a brain in proportion. Otherwise ICV would stand for every volume over it.
            for name in volumes:
                columns[name][own] *= np.nan_to_num(group[0].typical / visits["icv"].to_numpy(), nan=1)
        for summary in group:
            values = columns[summary.measure.name][own]
            values[~pd.isna(values)] = summary.typical
    rows = (np.arange(copies)[:, None] * count + landmarks.rows).ravel()
    text = {name: pd.array(columns[name], "str") for name, dtype in visits.dtypes.items() if dtype == "str"}
    return Landmarks(pd.DataFrame(columns | text), rows)
