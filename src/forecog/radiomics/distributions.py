"""Summaries of discrete distributions, each held along the last axis of an array."""

from __future__ import annotations

import numpy as np


def entropy(shares: np.ndarray) -> np.ndarray:
    """In bits."""
    return 0.0 - np.vecdot(shares, np.log2(np.maximum(shares, 1e-300)))


def variance(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.vecdot(shares, (values - (shares @ values)[..., None]) ** 2)


def averaged(features: dict[str, np.ndarray]) -> dict[str, float]:
    """Each feature's mean over the directions."""
    return dict(zip(features, np.mean(list(features.values()), axis=1).tolist(), strict=True))
