"""The illness-death model that says how likely each outcome was, where visits left it in doubt.

It is fitted to the people who are being scored, from one forecast and no other. The forecast says who is at higher
risk and when, as far as the data agree. The level of risk and its course in time come from the data alone, so a
forecast cannot vouch for its own calibration.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from forecog import stats
from forecog.model.risk_curves import LEVEL_YEARS, RiskCurves, floored
from forecog.tasks import Examples

ENOUGH_LANDMARKS, ENOUGH_ONSETS = 15_000, 1000
"""A larger cohort's working model is fitted to a sample with this many of both. Everyone is still scored."""
_LANDMARKS_AT_ONCE = 8192
_LIMIT_SD = 4.0
_LOG_HAZARD_STEP, _ERROR_STEP = 0.05, 0.1
_MOST_YEARS_ILL = 5.0
_KNOT_YEARS = (2.0, 5.0, 10.0)
# Precisions of Gaussian priors on log hazard ratios, for each landmark that a person has.
_LEVEL, _FORECAST, _COVARIATE, _DURATION, _DROPOUT = 0.01, 0.5, 4.0, 25.0, 50.0


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """The fitted `coefficients`, with what is needed to give any landmark's hazards."""

    examples: Examples
    curves: RiskCurves
    covariates: np.ndarray
    """Landmarks by columns, from `landmark_covariates`."""
    mean_rates: np.ndarray
    """Causes by intervals: the forecast hazards, averaged over those whom the forecast expects to be still at risk."""
    crude_rates: np.ndarray
    """Events a year: of onset and, if anyone died, of death."""
    coefficients: np.ndarray = field(default_factory=lambda: np.zeros(0))
    excess_error: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """How the coefficients would change if the excess mortality after onset were one standard error higher."""
    influence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """How many of those errors each landmark moved the estimate."""

    @classmethod
    def fit(cls, examples: Examples, curves: RiskCurves, covariates: np.ndarray) -> WorkingModel:
        """Fit to the landmarks of `examples` that are at risk and that `curves` do not leave blank."""
        rows = _sample(examples, np.flatnonzero(examples.at_risk & curves.given))
        edges, observed = examples.time_grid, examples.observed.take(rows)
        rates = floored(curves.rates(rows, edges))
        steps = rates.sum(axis=0) * np.diff(edges)
        still_at_risk = np.exp(steps / 2 - steps.cumsum(axis=1)) + 1e-9
        mean_rates = (rates * still_at_risk).sum(axis=1) / still_at_risk.sum(axis=0)

        events = [observed.found, observed.died & ~observed.found][: 1 + int(observed.died.any())]
        years_at_risk = np.minimum(observed.found_at, observed.alive_until).sum()
        unfitted = cls(examples, curves, covariates, mean_rates, (np.sum(events, axis=1) + 0.5) / (years_at_risk + 1))
        problem = stats.Recalibration.of(observed, edges, unfitted._transitions(rows), examples.person[rows])
        coefficients, influence = problem.fit(), np.zeros(len(examples.person), np.float32)
        excess_error, influence[rows] = problem.excess_uncertainty(coefficients)
        return replace(unfitted, coefficients=coefficients, excess_error=excess_error, influence=influence)

    def chances(self, landmarks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The parts of `stats.Chances`, as times by causes (onset, then death first) by landmarks by parts."""
        chances = np.empty((len(times), 2, len(landmarks), len(stats.Chances._fields)), dtype=np.float32)
        for first in range(0, len(landmarks), _LANDMARKS_AT_ONCE):
            lot = slice(first, first + _LANDMARKS_AT_ONCE)
            chances[:, :, lot] = self._chances(landmarks[lot], times).transpose(3, 1, 2, 0)
        return chances

    def _chances(self, landmarks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Parts by causes by landmarks by times."""
        edges, observed = self.examples.time_grid, self.examples.observed.take(landmarks)

        def prior_and_posterior(hazards: stats.Hazards) -> np.ndarray:
            return np.array(
                [stats.risks_at(hazards, edges, times), stats.posterior_risks(observed, hazards, edges, times)]
            )

        transitions = self._transitions(landmarks)
        hazards = transitions.hazards(self.coefficients)
        factor = float(np.exp(_LOG_HAZARD_STEP))
        chances = prior_and_posterior(hazards)
        shifted, raised = chances, prior_and_posterior(hazards._replace(onset=factor * hazards.onset))
        if hazards.death.any():
            more_deaths = stats.Hazards(hazards.onset, factor * hazards.death, factor * hazards.death_after)
            raised[:, 1] = prior_and_posterior(more_deaths)[:, 1]
            shifted = prior_and_posterior(transitions.hazards(self.coefficients + _ERROR_STEP * self.excess_error))

        slopes, shifts = (raised - chances) / _LOG_HAZARD_STEP, (shifted - chances) / _ERROR_STEP
        influence = np.broadcast_to(self.influence[landmarks, None], chances[:1].shape)
        return np.concatenate([chances, slopes, shifts, influence])

    def _transitions(self, landmarks: np.ndarray) -> stats.Transitions:
        edges = self.examples.time_grid
        rates = floored(self.curves.rates(landmarks, edges))
        log_ratios = np.log(rates / self.mean_rates[:, None].astype(np.float32))
        early_years = np.diff(np.minimum(edges, LEVEL_YEARS))
        onset_level, death_level = np.log(rates @ early_years / (self.mean_rates @ early_years)[:, None])[:, :, None]

        log_time = np.log1p(stats.midpoints(edges))
        bends = [(log_time - np.log1p(knot)).clip(min=0) for knot in _KNOT_YEARS if knot < edges[-1]]
        shared: list[stats.Term] = [(1.0, _LEVEL), (log_time - 1, _FORECAST), *((bend, _COVARIATE) for bend in bends)]
        shared += [(level, _FORECAST) for level in (onset_level, onset_level.clip(min=0), death_level)]
        shared += [(onset_level * (log_time - 1), _COVARIATE)]
        shared += [(column[:, None], _COVARIATE) for column in self.covariates[landmarks].T]

        def cause(log_ratio: np.ndarray, crude_rate: float) -> stats.LogRate:
            return stats.LogRate.of(np.log(crude_rate) + log_ratio, [(log_ratio, _FORECAST), *shared])

        onset, *death = map(cause, log_ratios, self.crude_rates)
        years_ill = _years_ill(self.examples.observed.take(landmarks), stats.midpoints(edges))
        return stats.Transitions.of(onset, death[0] if death else None, [(years_ill - 2, _DURATION)])


def landmark_covariates(examples: Examples) -> np.ndarray:
    """What may bear on both the outcome and being lost, whatever a forecast makes of it.

    Returns
    -------
    numpy.ndarray
        Landmarks by standardised columns: age, sex, the years of history, whether there are any, and a score for how
        soon the inputs say that the person will be lost.
    """
    known = examples.landmarks.known
    columns = [known[name].to_numpy(dtype=np.float32) for name in ("age", "years") if name in known]
    columns += [known["years"].gt(0).to_numpy(), _dropout_score(examples)]
    if "sex" in known:
        columns.append(known["sex"].eq("F").to_numpy())
    return _standardised(columns)


def _sample(examples: Examples, rows: np.ndarray) -> np.ndarray:
    onsets = max(int(examples.observed.found[rows].sum()), 1)
    size = int(max(ENOUGH_LANDMARKS, ENOUGH_ONSETS * len(rows) / onsets))
    return rows if size >= len(rows) else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _years_ill(observed: stats.Observed, times: np.ndarray) -> np.ndarray:
    """Rows by `times`: about how long someone has been ill by then, if they are.

    Mortality may rise as the illness goes on. Deaths after a diagnosis would then overstate how deadly a recent,
    unseen onset is, and too many deaths would be put down to one.
    """
    free_until, found_at = observed.free_until[:, None], observed.found_at[:, None]
    likely_onset = (free_until + np.minimum(times, found_at)) / 2
    return (times - likely_onset).clip(0, _MOST_YEARS_ILL)


def _dropout_score(examples: Examples) -> np.ndarray:
    """A ridge regression of being lost on the numerical inputs. It stands for all those that could bias a result."""
    known, at_risk = examples.landmarks.known, examples.at_risk
    numbers = [each for each in examples.question.inputs if each.kind != "category" and each.modality != "radiomics"]
    names = ["years", *(each.name for each in numbers if each.name in known)]
    inputs = _standardised([known[name].to_numpy(dtype=np.float32) for name in names])

    observed, followed = examples.observed.take(at_risk), inputs[at_risk]
    last_known = np.where(observed.found, observed.found_at, observed.free_until)
    lost = stats.martingale_residuals(last_known, ~observed.found & ~observed.died).astype(np.float32)
    penalty = _DROPOUT * examples.landmarks_a_person * np.eye(inputs.shape[1])
    return inputs @ np.linalg.solve(followed.T @ followed + penalty, lost @ followed).astype(np.float32)


def _standardised(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Rows by those `columns` that vary. A gap gets the mean."""
    varying = []
    for column in columns:
        gaps = np.isnan(column)
        measured = column[~gaps].astype(np.float32)
        if len(measured) and measured.min() < measured.max():
            standard = (column - measured.mean()) / measured.std()
            varying.append(np.where(gaps, 0, standard.clip(-_LIMIT_SD, _LIMIT_SD)))
    return np.array(varying, dtype=np.float32).reshape(len(varying), len(columns[0])).T
