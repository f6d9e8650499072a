"""One row of the table of audits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Finding(NamedTuple):
    audit: str
    target: str
    subject: str
    label: str
    flagged: bool
    finding: str
    metric: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    chance: float = np.nan
    accuracy: float = np.nan
    majority: float = np.nan
