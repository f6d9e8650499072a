"""The restricted cubic spline, which is the basis of a published formula's `rcs` and of a trial's mean course."""

from __future__ import annotations

import numpy as np


def restricted_cubic_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Rows by columns: `x` itself, and then the terms that `spline_weights` describes."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    return np.column_stack([x, cubes @ spline_weights(knots).T])


def spline_weights(knots: np.ndarray) -> np.ndarray:
    """Terms by `knots`: how each curved term of Harrell's spline weighs the truncated cubes c(t) = max(x - t, 0)^3.

    With knots t1 < ... < tk, there is a term for each j from 1 to k - 2::

        (c(tj) - s c(tk-1) + (s - 1) c(tk)) / (tk - t1)^2,  where s = (tk - tj) / (tk - tk-1)

    It is zero before tj and straight beyond tk. The scale is that of R's `rms::rcs`.
    """
    first, next_to_last, last = knots[0], knots[-2], knots[-1]
    share = (last - knots[:-2]) / (last - next_to_last)
    weights = np.column_stack([np.eye(len(share)), -share, share - 1])
    return weights / (last - first) ** 2
