"""The features that runs, zones and dependences share: each is a table of counts by grey level and size."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from forecog.radiomics.distributions import averaged, entropy, variance
from forecog.radiomics.region import Region


def emphases(counts: np.ndarray, sizes: np.ndarray, region: Region, words: Mapping[str, str]) -> dict[str, float]:
    """Features of `counts[direction, used level, size]`, averaged over the directions and named with `words`."""
    levels, sizes = region.used_levels.astype(float), sizes.astype(float)
    total = counts.sum(axis=(1, 2))
    shares = counts / total[:, None, None]
    by_level, by_size = shares.sum(axis=2), shares.sum(axis=1)
    low, high = levels**-2, levels**2
    small, large = shares @ sizes**-2, shares @ sizes**2
    level_energy, size_energy = np.vecdot(by_level, by_level), np.vecdot(by_size, by_size)
    features = {
        "{small}Emphasis": small.sum(axis=1),
        "{large}Emphasis": large.sum(axis=1),
        "LowGrayLevel{of_level}Emphasis": by_level @ low,
        "HighGrayLevel{of_level}Emphasis": by_level @ high,
        "{small}LowGrayLevelEmphasis": small @ low,
        "{small}HighGrayLevelEmphasis": small @ high,
        "{large}LowGrayLevelEmphasis": large @ low,
        "{large}HighGrayLevelEmphasis": large @ high,
        "GrayLevelNonUniformity": level_energy * total,
        "GrayLevelNonUniformityNormalized": level_energy,
        "{size}NonUniformity": size_energy * total,
        "{size}NonUniformityNormalized": size_energy,
        "GrayLevelVariance": variance(by_level, levels),
        "{unit}Variance": variance(by_size, sizes),
        "{unit}Entropy": entropy(shares.reshape(total.size, -1)),
        "{unit}Percentage": total / region.cells.size,
    }
    return {name.format_map(words): value for name, value in averaged(features).items()}
