"""Onset as any learner can train on it: expected events and exposure per interval, or imputed exact times."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from forecog.stats import Expected, IllnessDeath, Likelihood, Observed, draw_onsets, fit_illness_death
from forecog.tasks import Examples, Observation

_MOST_LANDMARKS = 8000
"""How many landmarks choose a reference model, which only has to share out each onset between two visits."""


def reference_model(examples: Examples, design: np.ndarray) -> IllnessDeath:
    """A ridge illness-death model under which the log hazard varies by about one, however many columns there are.

    Parameters
    ----------
    examples
        The training landmarks. Those that are not at risk add nothing.
    design
        A row for each of them, with columns that are centred and of comparable scale.
    """
    rows = np.flatnonzero(examples.at_risk)
    if len(rows) > _MOST_LANDMARKS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_LANDMARKS, replace=False))
    repeats = len(rows) / len(np.unique(examples.person[rows]))
    ridge = repeats * max(float(design[rows].var(axis=0).sum()), 1.0)
    observed = examples.observed.take(rows)
    return fit_illness_death(
        observed, design[rows], ridge=ridge, edges=examples.time_grid, rows_a_person=repeats, tolerance=0.3
    )


def expected_events(examples: Examples, design: np.ndarray) -> Expected:
    """Each landmark's events and exposure in each interval of `examples.time_grid`, under its `reference_model`."""
    hazards = reference_model(examples, design).hazards(design.astype(np.float32))
    return Likelihood(examples.observed, examples.time_grid, np.float32).expect(hazards)


def with_imputed_onsets(examples: Examples, design: np.ndarray, seed: int) -> Examples:
    """The examples with one draw of exact times and events, for a learner that needs them. Exact times stay."""
    if not examples.observation.between_visits:
        return examples
    observed: Observed = examples.observed
    expected = expected_events(examples, design)
    time, event = draw_onsets(observed, expected, examples.time_grid, np.random.default_rng(seed))
    return replace(examples, time=np.where(examples.at_risk, time, np.nan), event=event, observation=Observation.EXACT)
