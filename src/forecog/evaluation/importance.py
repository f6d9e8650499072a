"""How much each measure and modality moves held-out people's forecasts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecog.model import Model, by_measure, by_modality, effects
from forecog.tasks import Examples

_LANDMARKS_A_FOLD = 60
_PREFIX = "importance"


def measure_importance(model: Model, unseen: Examples, seed: int) -> dict[str, np.ndarray]:
    """For a sample of one fold's landmarks: the mean absolute effect of each measure and modality, and its horizon."""
    eligible = np.flatnonzero(unseen.at_risk if unseen.at_risk.any() else np.ones(len(unseen)))
    sample = np.random.default_rng(seed).permutation(eligible)[:_LANDMARKS_A_FOLD]
    landmarks = unseen.landmarks.take(np.isin(np.arange(len(unseen)), sample))
    levels = {"measure": by_measure(model.card), "modality": by_modality(model.card)}
    groups = {f"{_PREFIX}/{level}/{name}": group for level, named in levels.items() for name, group in named.items()}
    horizon = model.card.horizons[-1]
    sizes = np.abs(effects(model.forecast, landmarks, groups, horizon)).mean(axis=0)
    return {key: np.array([size, horizon]) for key, size in zip(groups, sizes, strict=True)}


def importance_table(examples: Examples, folds: Sequence[Mapping[str, np.ndarray]]) -> pd.DataFrame:
    rows = [(*key.split("/", 2)[1:], *fold[key]) for fold in folds for key in fold if key.startswith(_PREFIX)]
    table = pd.DataFrame(rows, columns=["level", "name", "effect", "horizon"])
    table = table.groupby(["level", "name"], as_index=False)["effect"].mean().assign(horizon=table["horizon"].median())
    labels = {("measure", measure.name): measure.label for measure in examples.question.inputs}
    names = zip(table["level"], table["name"], strict=True)
    table.insert(2, "label", [labels.get((level, name)) or _modality_label(name) for level, name in names])
    return table.sort_values(["level", "effect"], ascending=[True, False], ignore_index=True)


def _modality_label(name: str) -> str:
    return name.upper() if name in ("mri", "pet", "csf") else name.capitalize()
