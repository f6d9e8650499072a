"""First-order features: the distribution of a region's intensities."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right

import numpy as np

from forecog.jit import loop
from forecog.radiomics.roi import ROI, UndefinedFeature


def intensity_features(region: ROI) -> dict[str, float]:
    values = region.sorted_values
    p10, p25, median, p75, p90 = (_quantile(values, share) for share in (0.1, 0.25, 0.5, 0.75, 0.9))
    mean, deviation, variance, third, fourth = _moments(values)
    low, high = float(values[0]), float(values[-1])
    mean_square = variance + mean * mean
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": mean_square * values.size,
        "InterquartileRange": p75 - p25,
        "Kurtosis": fourth / (variance * variance) if variance * variance else 0.0,
        "Maximum": high,
        "MeanAbsoluteDeviation": deviation,
        "Mean": mean,
        "Median": median,
        "Minimum": low,
        "Range": high - low,
        "RootMeanSquared": math.sqrt(mean_square),
        "Skewness": third / variance / math.sqrt(variance) if variance else 0.0,
        "TotalEnergy": mean_square * values.size * region.lattice.voxel_volume,
        "Variance": variance,
    }


def robust_features(region: ROI) -> dict[str, float]:
    values = region.sorted_values
    middle = values[bisect_left(values, _quantile(values, 0.1)) : bisect_right(values, _quantile(values, 0.9))]
    if not middle.size:
        raise UndefinedFeature("no voxel lies between the 10th and 90th percentiles")
    return {"RobustMeanAbsoluteDeviation": _moments(middle)[1]}


def histogram_features(region: ROI) -> dict[str, float]:
    shares = [count / region.size for count in region.histogram.tolist() if count]
    return {
        "Entropy": -sum(share * math.log2(share) for share in shares),
        "Uniformity": sum(share * share for share in shares),
    }


def _quantile(ordered: np.ndarray, share: float) -> float:
    """As `np.quantile`, which would sort again."""
    place = (ordered.size - 1) * share
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)


@loop(fastmath={"reassoc"})
def _moments(values: np.ndarray) -> tuple[float, float, float, float, float]:
    """The mean, the mean absolute deviation, and the second to fourth central moments of sorted values."""
    count = values.size
    mean = values[0]
    if values[-1] != mean:
        total = 0.0
        for voxel in range(count):
            total += values[voxel]
        mean = total / count
    first = second = third = fourth = 0.0
    for voxel in range(count):
        offset = values[voxel] - mean
        square = offset * offset
        first += abs(offset)
        second += square
        third += square * offset
        fourth += square * square
    return mean, first / count, second / count, third / count, fourth / count
