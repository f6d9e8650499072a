"""Values that may stand in for a gap, such as 999 or 1 January 1970. They are only ever a reason to ask."""

from __future__ import annotations

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.catalogue import Measure
from forecog.cohort.vocabulary import MISSING_CODES

_FEWEST_BESIDE_A_SPIKE = 10
_SDS_FROM_ZERO, _MOST_GAPS = 4, 0.15
_CODES = np.sort(MISSING_CODES)
# The days from which spreadsheets, SAS and Unix count.
_EPOCHS = np.array(["1899-12-30", "1899-12-31", "1900-01-01", "1960-01-01", "1970-01-01"], "datetime64[D]").astype(
    float
)
_NEVER = np.datetime64("2090-01-01").astype(float)


def missing_code_spikes(values: np.ndarray, measure: Measure) -> list[float]:
    """The codes for a gap that a column seems to hold, since they stand apart from all its other values.

    They are the usual codes, and any whole number of two digits or more that is many rows' and lies at either end.
    """
    if len(values) <= _FEWEST_BESIDE_A_SPIKE:
        return []
    # What stands apart lies at one end, so most columns need not be sorted.
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    ends = [end for end in (lowest, highest) if measure.high is None and _is_repeated_code(end, values)]
    if lowest != 0 and lowest not in _CODES and highest not in _CODES and not ends:
        return []
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_usual = _CODES[np.searchsorted(_CODES, levels) % len(_CODES)] == levels
    is_usual |= np.isin(levels, ends) & (len(levels) > _FEWEST_BESIDE_A_SPIKE)
    if measure.high is not None:
        # Within a known range, only the largest codes stand out.
        is_usual &= (np.abs(levels) > 77) & (measure.name != "age")
    if counts[~is_usual].sum() < _FEWEST_BESIDE_A_SPIKE or not (is_usual.any() or levels[0] == 0):
        return []
    negative = _negative_codes(levels, is_usual)
    far = _far_codes(levels[~negative], counts[~negative], is_usual[~negative])
    codes = [*levels[negative].tolist(), *far]
    rest = ~np.isin(levels, codes)
    return sorted(codes + [0.0] * _is_zero_a_gap(levels[rest], counts[rest], measure))


def _is_repeated_code(value: float, values: np.ndarray) -> bool:
    return bool(abs(value) > 9 and value % 1 == 0 and (values == value).sum() >= max(5, len(values) / 100))


def _negative_codes(levels: np.ndarray, is_usual: np.ndarray) -> np.ndarray:
    """Below a count or a score, negative values are codes. Those of a change reach down from 0 without a break."""
    negative = levels < 0
    if not negative.any() or not is_usual[negative].all():
        return np.zeros(len(levels), bool)
    is_whole = not (levels % 1).any()
    is_unbroken = is_whole and 0 in levels and -levels[0] == negative.sum()
    return negative & (not (is_unbroken and -levels[0] > levels[~is_usual].max() / 4))


def _far_codes(levels: np.ndarray, counts: np.ndarray, is_usual: np.ndarray) -> list[float]:
    # The smallest codes are ordinary values wherever others come near them, so the rest grows until none does.
    apart = is_usual.copy()
    while apart.any():
        low, high = levels[~apart].min(), levels[~apart].max()
        gap, span = np.maximum(levels - high, low - levels), max(high - low, 1)
        far = (gap > span * np.where(counts > 1, 0.5, 3)) & (gap > 2)
        # A count's tail is sparse, so seven falls are values. A single digit is a code beside two or three answers.
        is_common_nine = 9 in levels and counts[levels == 9].sum() >= 0.02 * counts.sum()
        far &= (np.abs(levels) > 9) | ((~apart).sum() <= 3) | is_common_nine
        if far[apart].all():
            break
        apart &= far
    return levels[apart].tolist()


def _is_zero_a_gap(levels: np.ndarray, counts: np.ndarray, measure: Measure) -> bool:
    """Whether 0 is common while the values next to it are not, as with an MMSE of 0 on a tenth of the rows."""
    if len(levels) < _FEWEST_BESIDE_A_SPIKE or levels[0] != 0 or counts[0] < 5 or measure.worse == "high":
        return False
    if measure.modality == "other":
        # Many of a user's own measures are truly 0 for some people. A weight or a pressure is far from it for all.
        mean = np.average(levels[1:], weights=counts[1:])
        sd = np.sqrt(np.average((levels[1:] - mean) ** 2, weights=counts[1:]))
        if mean < _SDS_FROM_ZERO * sd or counts[0] > _MOST_GAPS * counts.sum():
            return False
    median = levels[1:][np.searchsorted(np.cumsum(counts[1:]), counts[1:].sum() / 2)]
    nearby = counts[1:][levels[1:] <= median / 2].sum()
    return bool(counts[0] > 3 * nearby and nearby <= 0.03 * counts[1:].sum())


def placeholder_days(days: np.ndarray) -> np.ndarray:
    """Which dates are a program's day zero, years before the others, or a day that never comes."""
    is_epoch = np.isin(days, _EPOCHS)
    earliest = days[~is_epoch & ~np.isnan(days)].min(initial=np.inf)
    return (is_epoch & (days < earliest - 2 * DAYS_A_YEAR) & (np.isfinite(earliest) | (days < _EPOCHS[3]))) | (
        days > _NEVER
    )
