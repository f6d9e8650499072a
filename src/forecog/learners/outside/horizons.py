"""Estimators that learn from a row for each pair of a landmark and a horizon."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MOST_ROWS = 200_000
"""An estimator is trained on a random choice of this many pairs, which a run says in the model's description."""
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class HorizonEstimator:
    """A fitted estimator whose inputs are some `columns` of a landmark's features, and then the horizon."""

    estimator: Any
    columns: pd.Index

    def predict(self, features: pd.DataFrame, horizons: np.ndarray, *, chance: bool = False) -> np.ndarray:
        """Landmarks by `horizons`: the estimator's value or, with `chance`, its probability of the class 1."""
        features, count = features[self.columns], len(features)
        parts = []
        for lot in np.array_split(horizons, min(len(horizons), -(-count * len(horizons) // _ROWS_AT_ONCE))):
            rows = _at_horizons(features, np.tile(np.arange(count), len(lot)), np.repeat(lot, count))
            values = np.asarray(self.estimator.predict_proba(rows))[:, -1] if chance else self.estimator.predict(rows)
            parts.append(np.reshape(values, (-1, count)))
        return np.concatenate(parts).T


@dataclass(frozen=True)
class Trainer:
    """Fits a fresh copy of one estimator to each thing that is to be learned."""

    new: Callable[[], Any]
    seed: int
    most_features: int | None = None
    """If there are more, each target gets only those that best predict it."""

    def fit(
        self, features: pd.DataFrame, landmark: np.ndarray, horizon: np.ndarray, target: np.ndarray
    ) -> HorizonEstimator:
        """Learn the `target` of each pair of a `landmark`, which is a row of `features`, and a `horizon`."""
        kept = np.sort(np.random.default_rng(self.seed).choice(len(target), min(len(target), MOST_ROWS), replace=False))
        landmark, horizon, target = landmark[kept], horizon[kept], target[kept]
        if self.most_features and features.shape[1] > self.most_features:
            features = features.iloc[:, _strongest(features.to_numpy(), landmark, horizon, target, self.most_features)]
        estimator = self.new()
        estimator.fit(_at_horizons(features, landmark, horizon), target)
        return HorizonEstimator(estimator, features.columns)


def _at_horizons(features: pd.DataFrame, landmarks: np.ndarray, horizons: np.ndarray) -> pd.DataFrame:
    values = np.column_stack([features.to_numpy()[landmarks], horizons])
    return pd.DataFrame(values, columns=[*features.columns, "horizon"], copy=False)


def _strongest(
    features: np.ndarray, landmark: np.ndarray, horizon: np.ndarray, target: np.ndarray, count: int
) -> np.ndarray:
    """The positions of `count` features, half for what each says alone and half for what it adds to the others.

    The first half are the most correlated with the target, less its trend over the horizon. The second come from
    forward selection (orthogonal matching pursuit). Sums are taken by landmark, so the pairs are never written out.
    """
    from sklearn.linear_model import orthogonal_mp_gram

    trend = np.column_stack([np.ones(len(horizon)), horizon])
    residual = target - trend @ np.linalg.lstsq(trend, target.astype(float))[0]
    pairs = np.bincount(landmark, minlength=len(features))
    centred = features - np.average(features, axis=0, weights=pairs)
    gram = (centred.T * pairs) @ centred
    norms = np.sqrt(gram.diagonal()) + 1e-9
    correlations = np.bincount(landmark, residual, len(features)) @ centred / norms
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # It stops early if little is left.
        chosen = orthogonal_mp_gram(gram / np.outer(norms, norms), correlations, n_nonzero_coefs=count // 2) != 0
    return np.sort(np.lexsort((-np.abs(correlations), ~chosen))[:count])
