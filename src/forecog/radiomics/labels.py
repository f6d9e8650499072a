"""Finding the voxels of every label in one pass over a mask."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from forecog.errors import InputError
from forecog.jit import loop

MAX_LABELS = 10_000
# A mask saved with a scale factor reads back as nearly whole numbers.
_ROUNDING = 0.01


@dataclass(frozen=True)
class RunLengths:
    """The voxels of one label, as ranges of positions in the flattened mask."""

    starts: np.ndarray
    lengths: np.ndarray
    size: int

    def positions(self) -> np.ndarray:
        positions = np.empty(self.size, np.int64)
        _expand(self.starts, self.lengths, positions)
        return positions


def find_labels(mask: np.ndarray, name: str) -> dict[int, RunLengths]:
    """Each label's voxels, in rising order of label. Zero and NaN are the background."""
    flat = mask.ravel()
    if flat.dtype.kind == "f" and np.isnan(flat.max()):
        flat = np.where(np.isnan(flat), 0, flat)
    bounds = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    values = _whole_numbers(flat[bounds[:-1]], name)
    order = np.argsort(values, kind="stable")
    values, starts, lengths = values[order], bounds[order], np.diff(bounds)[order]
    cuts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [values.size]])
    if (count := np.count_nonzero(values[cuts[:-1]])) > MAX_LABELS:
        raise InputError(
            f"{name} has {count:,} labels, over the limit of {MAX_LABELS:,}. Check that the image comes first "
            "and the mask second."
        )
    return {
        int(values[first]): RunLengths(starts[first:last], lengths[first:last], int(lengths[first:last].sum()))
        for first, last in pairwise(cuts)
        if values[first]
    }


def _whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f":
        wrong = ~np.isclose(values, np.rint(values), rtol=0, atol=_ROUNDING) | (np.abs(values) > np.float64(2**53))
        # Rounding must not turn a region into background, as it would the 1/255 of a scaled mask.
        background = values[np.abs(values).argmin()] if np.abs(values).max() > 0.5 else 0
        wrong |= (np.abs(values) < 0.5) & (np.abs(values - background) > _ROUNDING / 100)
        if wrong.any():
            raise InputError(
                f"{name} holds values such as {values[wrong][0]:g}, which are not labels. Give the image first and "
                "a mask of whole numbers second; threshold a probability map beforehand."
            )
        values = np.rint(values).astype(np.int64)
    # NumPy sorts 16-bit integers in linear time.
    return values.astype(np.int16) if max(-int(values.min()), int(values.max())) < 2**15 else values


@loop()
def _expand(starts: np.ndarray, lengths: np.ndarray, positions: np.ndarray) -> None:
    done = 0
    for run in range(starts.size):
        for step in range(lengths[run]):
            positions[np.uint64(done + step)] = starts[run] + step
        done += lengths[run]
