"""Onset as any learner can train on it: expected events and exposure by interval, or imputed exact times."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from forecog.stats import Expected, Hazards, Likelihood, draw_onsets, fit_illness_death, headcount
from forecog.tasks import Examples, Observation

_REFERENCE_LANDMARKS = 8000
"""Beyond about this many, only each person's first landmark and a share of the later ones fit a reference model."""


def expected_events(examples: Examples, design: np.ndarray) -> Expected:
    """Each landmark's events and exposure in each interval of `examples.time_grid`.

    An onset that lies between two visits, or may have come unseen before a death, is shared out among the intervals
    by a reference model: a ridge illness-death model under which the log hazard varies by about one.

    Parameters
    ----------
    examples
        The training landmarks. Those that are not at risk get no events and no exposure.
    design
        A row for each of them, with columns that are centred and of comparable scale.
    """
    observed, edges = examples.observed, examples.time_grid
    likelihood = Likelihood(observed, edges, np.float32)
    if not examples.observation.between_visits:
        return likelihood.expect(Hazards(*np.ones((3, 1, 1), np.float32)))
    rows = np.flatnonzero(examples.at_risk & examples.thinned(_REFERENCE_LANDMARKS, later_a_person=0))
    repeats = len(rows) / headcount(examples.person[rows])
    ridge = repeats * max(float(design[rows].var(axis=0).sum()), 1.0)
    reference = fit_illness_death(
        observed.take(rows), design[rows], ridge=ridge, edges=edges, rows_a_person=repeats, tolerance=0.3
    )
    return likelihood.expect(reference.hazards(design.astype(np.float32)))


def with_imputed_onsets(examples: Examples, design: np.ndarray, seed: int) -> Examples:
    """The examples with one draw of exact times and events, for a learner that needs them. Exact times stay."""
    if not examples.observation.between_visits:
        return examples
    expected = expected_events(examples, design)
    time, event = draw_onsets(examples.observed, expected, examples.time_grid, np.random.default_rng(seed))
    return replace(examples, time=np.where(examples.at_risk, time, np.nan), event=event, observation=Observation.EXACT)
