"""Counting people by their numbers, which is many times quicker than by their IDs."""

from __future__ import annotations

import numpy as np


def headcount(person: np.ndarray) -> int:
    """How many distinct people some rows are about. `person` numbers them from 0."""
    return int(np.count_nonzero(np.bincount(person)))
