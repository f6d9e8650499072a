"""What correcting a frozen model's risks for a new cohort would gain. It changes no forecast and no other result."""

from __future__ import annotations

from itertools import product

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.assessor import RESAMPLES
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.targets import Risk, find_targets
from forecog.stats import Bootstrap, Status

FOLDS = 5
COLUMNS = [
    *("model", "horizon", "intercept", "slope", "observed", "expected", "expected_after"),
    *("brier", "brier_after", "null_brier", "gain", "low", "high"),
]


def assess_recalibration(held_out: HeldOut, *, seed: int, resamples: int = RESAMPLES) -> pd.DataFrame:
    """A row for each model and estimable horizon.

    The corrected log-odds are `intercept + slope * log-odds`, fitted to everyone. `observed` and `expected` are mean
    risks. The `_after` figures correct each person with a line fitted to other people, so `gain`, the fall in the
    Brier score with its 95% interval from `low` to `high`, is what new people from this cohort would see.
    """
    examples, records = held_out.examples, []
    bootstrap = Bootstrap(examples.people, resamples, seed=seed)
    for target in (target for target in find_targets(held_out) if isinstance(target, Risk)):
        fold = examples.assign_folds(FOLDS, seed)[target.landmark]
        for model, years in product(target.models, target.estimable):
            status, risk = target.status(model, years), target.without_fold_effect(target.risk(model, years))
            line = stats.calibration_line(status.outcome, risk, status.weights)
            corrected = _cross_fitted(status, risk, fold)
            if not (np.isfinite(line).all() and np.isfinite(corrected).all()):
                continue
            observed = stats.observed_risk(status).value
            before, after = (bootstrap.estimate(stats.brier(status, each), target.person) for each in (risk, corrected))
            means = observed, risk.mean(), corrected.mean()
            errors = before.value, after.value, stats.brier(status, observed).value
            records.append((model, years, *line, *means, *errors, *(before - after).with_interval()))
    return pd.DataFrame(records, columns=COLUMNS)


def _cross_fitted(status: Status, risk: np.ndarray, fold: np.ndarray) -> np.ndarray:
    corrected = np.empty(len(risk))
    for held in (fold == one for one in np.unique(fold)):
        line = stats.calibration_line(status.outcome, risk, status.weights * ~held)
        corrected[held] = stats.recalibrated(risk[held], *line)
    return corrected
