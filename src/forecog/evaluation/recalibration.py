"""Correcting a frozen model for a new cohort, and what that gains. `validate` shows it, and `update` applies it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.assessment import RESAMPLES
from forecog.evaluation.comparisons import DIRECTIONS
from forecog.evaluation.definitions import define_metrics
from forecog.evaluation.folds import horizon_grid, most_folds
from forecog.evaluation.held_out import HeldOut
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets import Risk, Score, find_targets
from forecog.learners import Forecast, interpolate
from forecog.model import Model
from forecog.model.local_evidence import LocalEvidence
from forecog.model.risk_curves import RiskCurves
from forecog.model.score_correction import ScoreErrors
from forecog.model.update import Correction, Gain
from forecog.stats import Bootstrap
from forecog.tasks import Examples

FOLDS = 5
COLUMNS = [
    *("model", "horizon", "intercept", "slope", "observed", "expected", "expected_after"),
    *("brier", "brier_after", "null_brier", "gain", "low", "high"),
]
_LANDMARKS_A_LOT = 10_000
"""Forecasts come in double precision, which is too much to hold for all of a large cohort."""
_GAINS = ("brier", "calibration_slope", "observed_expected")
_GAINS_OF_SCORES = ("mae", "coverage")


def frozen_forecast(model: Model, examples: Examples) -> Forecast:
    """What `model` says of `examples`, at horizons that cover their follow-up and include its own usual ones."""
    grid, parts = horizon_grid(examples), []
    horizons = np.union1d(grid, [years for years in model.card.horizons if years < grid[-1]])
    for lot in examples.landmarks.chunks(_LANDMARKS_A_LOT):
        forecast = model.without_intervals().forecast(lot, horizons).answering(examples.question)
        forecast = replace(forecast, risk_error=None, competing_risk_error=None)
        parts.append(forecast.map(lambda array: array.astype(np.float32)))
    return Forecast.concatenate(parts)


def only_horizons(forecast: Forecast) -> tuple[float, ...]:
    """The horizons of a model that, like a published formula, gives no risk between them. Empty for any other."""
    if forecast.risk is None:
        return ()
    times = RiskCurves(forecast, np.inf).times
    return tuple(times[1:].tolist()) if len(times) < (forecast.horizons <= times[-1]).sum() else ()


@dataclass(frozen=True, eq=False)
class LocalUpdate:
    """What a cohort says of each output of a frozen model."""

    forecast: Forecast
    examples: Examples
    follow_up: float
    risks: LocalEvidence | None
    scores: tuple[ScoreErrors, ...]

    @classmethod
    def of(
        cls,
        forecast: Forecast,
        examples: Examples,
        follow_up: float,
        score_follow_up: Mapping[str, float],
        *,
        redated: bool = False,
        history: bool = True,
    ) -> LocalUpdate:
        """Weigh the evidence.

        Parameters
        ----------
        forecast
            The model's, for these examples.
        examples
            The local people.
        follow_up
            The longest horizon that the model was trained for.
        score_follow_up
            The same for any score that was followed less long.
        redated
            Whether its risks are of diagnosis, and are to become risks of onset.
        history
            Whether the correction may differ between first and later visits. A formula has no term for that.
        """
        curves, risks = RiskCurves(forecast, follow_up), None
        if forecast.risk is not None and enough(examples.person[examples.at_risk & curves.given]):
            risks = LocalEvidence.of(curves, examples, redated=redated, history=history)
        scores = [
            ScoreErrors.of(forecast, examples, score, score_follow_up.get(score.name, follow_up))
            for score in examples.question.scores
            if score.name in forecast.scores
        ]
        return cls(forecast, examples, follow_up, risks, tuple(scores))

    def correction(self, people: np.ndarray | None = None) -> Correction:
        """The correction that some `people` support, given as a mask. By default they are everyone."""
        risks = self.risks.correction(people) if self.risks else None
        return Correction(risks, tuple(score.correction(people) for score in self.scores))

    def cross_fitted(self, seed: int) -> Forecast:
        """The forecast, with each fifth of the people corrected as the other four would have it."""
        examples, curves = self.examples, RiskCurves(self.forecast, self.follow_up)
        folds = examples.assign_folds(min(FOLDS, most_folds(examples)), seed)
        arrays = {key: array.copy() for key, array in self.forecast.arrays().items()}
        for fold in np.unique(folds):
            others = np.bincount(examples.person, folds != fold) > 0
            rows = np.flatnonzero(folds == fold)
            before = replace(self.forecast.take(rows), hazards=curves.hazards(rows) if self.risks else None)
            after = self.correction(others).apply(before, examples.landmarks.years_followed[rows]).arrays()
            for key, array in arrays.items():
                array[rows] = after[key]
        return Forecast.from_arrays(self.forecast.horizons, arrays)

    def gains(self, *, seed: int, resamples: int) -> tuple[Gain, ...]:
        """A few headline figures before and after, among people who had no part in their own correction."""
        examples, before = self.examples, replace(self.forecast, stages={}, classes=None)
        forecasts = {"before": [before], "after": [replace(self, forecast=before).cross_fitted(seed)]}
        one_fold, follow_up = np.zeros((1, len(examples)), dtype=int), min(self.follow_up, examples.follow_up)
        held_out = HeldOut(examples, forecasts, one_fold, follow_up, only_horizons(before))
        bootstrap, definitions = Bootstrap(examples.people, resamples, seed=seed), define_metrics(examples.question)
        gains = []
        for target in (each for each in find_targets(held_out) if isinstance(each, Risk | Score) and each.models):
            part = target.forecast_by(*forecasts)
            names = _GAINS if isinstance(target, Risk) else [f"{target.name}_{name}" for name in _GAINS_OF_SCORES]
            headlines = [part.headline(model) for model in forecasts]
            for name in (name for name in names if all(name in each for each in headlines)):
                old, new = (bootstrap.estimate(each[name], part.person) for each in headlines)
                interval = (new - old).with_interval()[1:] if definitions[name].better in DIRECTIONS else ()
                if np.isfinite(figures := np.round([old.value, new.value, *interval], 5)).all():
                    gains.append(Gain(name, definitions[name].label, *figures.tolist()))
        return tuple(gains)


def assess_recalibration(
    held_out: HeldOut, *, seed: int, resamples: int = RESAMPLES, redated: bool = False, history: bool = True
) -> pd.DataFrame:
    """What `update` would do for the risks of the first model. It changes no forecast and no other result.

    Parameters
    ----------
    held_out
        The frozen model's forecasts first.
    seed
        For the folds and the resamples.
    resamples
        How many resamples of people the intervals rest on.
    redated
        Whether its risks are of diagnosis, and would become risks of onset.
    history
        Whether the correction may differ between first and later visits.

    Returns
    -------
    pandas.DataFrame
        A row for each estimable horizon. `intercept` and `slope` describe the miscalibration: they are those of a
        logistic regression on the forecast log-odds. `observed` and `expected` are mean risks. The `_after` figures
        correct each person with an update fitted to other people, so `gain`, the fall in the Brier score with its 95%
        interval from `low` to `high`, is what new people from this cohort would see.
    """
    examples, model = held_out.examples, next(iter(held_out.forecasts))
    saved = held_out.forecasts[model][0]
    risks_alone = Forecast(saved.horizons, saved.risk, saved.competing_risk)
    local = LocalUpdate.of(risks_alone, examples, held_out.follow_up, {}, redated=redated, history=history)
    if not local.risks:
        return pd.DataFrame(columns=COLUMNS)

    target, bootstrap = Risk.of(held_out).forecast_by(model), Bootstrap(examples.people, resamples, seed=seed)
    corrected = local.cross_fitted(seed).risk
    assert corrected is not None
    given = ~np.isnan(corrected[target.landmark[0]])
    records = []
    for years in target.scored_horizons(model):
        status, risk = target.status(model, years), target.risk(model, years)
        after = interpolate(saved.horizons[given], corrected[:, given], np.array([years]))[target.landmark, 0]
        line = stats.calibration_line(status.outcome, risk, status.weights)
        observed = stats.observed_risk(status).value
        old, new = (bootstrap.estimate(stats.brier(status, each), target.person) for each in (risk, after))
        errors = old.value, new.value, stats.brier(status, observed).value
        records.append(
            (model, years, *line, observed, risk.mean(), after.mean(), *errors, *(old - new).with_interval())
        )
    return pd.DataFrame(records, columns=COLUMNS)
