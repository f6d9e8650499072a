"""From log hazards to risks, times and standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecog.stats.illness_death import MAX_LOG_HAZARD, Hazards, cumulative_risks, risks_at

NEVER = -30.0
"""The log hazard of an event that does not happen."""
_TINY = 1e-12
_FORECASTS_AT_ONCE = 5000


@dataclass(frozen=True, eq=False)
class LogHazards:
    """What a learner says of each landmark. Hazards are constant within each interval, so all integrals are exact."""

    edges: np.ndarray
    """Of the intervals, in years from 0."""
    values: np.ndarray
    """Logarithms of rates a year, as landmarks by causes by intervals. Onset is first, and a competing event next."""
    follow_up: float = np.inf
    """How long the endpoint was looked for. The mean and the median time go no further, nor past the last edge."""

    @classmethod
    def from_risks(cls, times: np.ndarray, risk: np.ndarray, competing: np.ndarray | None = None) -> LogHazards:
        """The hazards that give these curves, each as landmarks by `times`. The first time is 0."""
        rises = np.diff([risk] if competing is None else [risk, competing]).clip(min=0).transpose(1, 0, 2)
        either = rises.sum(axis=1, keepdims=True)
        cumulative = -np.log((1 - either.cumsum(axis=2)).clip(min=_TINY))
        return cls.from_steps(times, np.diff(cumulative, prepend=0) * rises / either.clip(min=_TINY**2))

    @classmethod
    def from_steps(cls, edges: np.ndarray, steps: np.ndarray) -> LogHazards:
        """From the rise in each cumulative hazard, as landmarks by causes by intervals."""
        return cls(edges, np.log((steps / np.diff(edges)).clip(min=np.exp(NEVER))))

    @classmethod
    def capped(cls, edges: np.ndarray, values: np.ndarray, follow_up: float) -> LogHazards:
        """From a regression's values, with the same upper limit as it had in fitting."""
        return cls(edges, np.minimum(values, MAX_LOG_HAZARD, dtype=float), follow_up)

    @property
    def competes(self) -> bool:
        """Whether there is a competing event."""
        return self.values.shape[1] > 1

    @cached_property
    def rates(self) -> Hazards:
        """The hazards themselves. Death after onset plays no part in a risk, and is given that before it."""
        onset = np.exp(self.values[:, 0])
        death = np.exp(self.values[:, 1]) if self.competes else np.zeros_like(onset)
        return Hazards(onset, death, death)

    def risks(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances of onset, and of the competing event before it, as landmarks by `times`.

        The risk of cause `c` is the integral of `h_c(u) S(u)`, where `S(u) = exp(-H_onset(u) - H_competing(u))` is the
        chance of being alive and free. Risks are level beyond the last edge.
        """
        risk, competing = risks_at(self.rates, self.edges, times.clip(_TINY, self.edges[-1]))
        return risk * (times > 0), competing * (times > 0)

    def years_free(self) -> tuple[np.ndarray, np.ndarray]:
        """When the risk of onset reaches one half (NaN if it does not), and the mean time alive and free of it."""
        onset, death, _ = self.rates
        either, widths = onset + death, self._years_until(self.follow_up)
        risk, competing = cumulative_risks(onset * widths, death * widths)
        free_at_start = 1 - _at_start(risk + competing)
        mean = (free_at_start * widths * _mean_survival(either * widths)).sum(axis=1)

        median = np.full(len(risk), np.nan)
        reached = np.flatnonzero(risk[:, -1] >= 0.5)
        crossing = reached, (risk[reached] >= 0.5).argmax(axis=1)
        leaving = (0.5 - _at_start(risk)[crossing]) * either[crossing] / onset[crossing] / free_at_start[crossing]
        median[reached] = self.edges[crossing[1]] - np.log1p(-leaving.clip(max=1 - _TINY)) / either[crossing]
        return median, mean

    def errors(self, times: np.ndarray, design: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """The standard error of `log(-log(1 - risk))` by the delta method, as causes by landmarks by `times`.

        Parameters
        ----------
        times
            In years.
        design
            Landmarks by terms. A change in a term's coefficient moves a log hazard alike in every interval.
        covariance
            Of the parameters, which are for each cause its baseline in each interval, and then its coefficients.
        """
        _, causes, intervals = self.values.shape
        own = _covariance_of_log_hazards(design, covariance, causes, intervals)
        lots = np.array_split(times, min(len(times), 1 + len(design) * len(times) // _FORECASTS_AT_ONCE))
        errors = []
        for lot in lots:
            slopes, risks = self._slopes(lot.clip(min=_TINY))
            slopes /= ((1 - risks) * -np.log1p(-risks))[..., None, None]
            errors.append(np.sqrt(own.variance(slopes).clip(min=0)))
        return np.concatenate(errors, axis=1).transpose(0, 2, 1)

    def _slopes(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The derivative of each risk in each log hazard, and the risks themselves.

        The risks are causes by `times` by landmarks. The derivatives have two more axes: whose hazard, and when.
        """
        causes = self.values.shape[1]
        steps = np.array(self.rates[:causes])[:, None] * self._years_until(times[:, None, None])
        either = steps.sum(axis=0)
        free_at_start = np.exp(either - either.cumsum(axis=-1))
        survival = _mean_survival(either)
        rises = free_at_start * steps * survival
        risks = rises.sum(axis=-1)

        # More of any hazard leaves fewer people at risk, both later in its own interval and in all that follow.
        thinning = np.where(either > 1e-5, (survival - np.exp(-either)) / either.clip(min=_TINY), 0.5)
        lost = free_at_start * steps * thinning + risks[..., None] - rises.cumsum(axis=-1)
        slopes = -lost[..., None, :] * np.moveaxis(steps, 0, -2)
        for cause in range(causes):
            slopes[cause, ..., cause, :] += rises[cause]
        return slopes, risks.clip(_TINY**3, 1 - 1e-6)

    def _years_until(self, time: np.ndarray | float) -> np.ndarray:
        return (time - self.edges[:-1]).clip(0, np.diff(self.edges))


@dataclass(frozen=True, eq=False)
class _Covariance:
    """Of each landmark's log hazards, which are baselines that all share plus a linear predictor for each cause."""

    baselines: np.ndarray
    between: np.ndarray
    """Landmarks by causes by baselines."""
    predictors: np.ndarray
    """Landmarks by causes by causes."""

    def variance(self, slopes: np.ndarray) -> np.ndarray:
        """Of figures that have these derivatives in the log hazards, given as `LogHazards._slopes` gives them."""
        in_baselines = slopes.reshape(*slopes.shape[:-2], len(self.baselines))
        in_predictors = slopes.sum(axis=-1)
        between = np.einsum("rtnc,ncb->rtnb", in_predictors, self.between)
        shared = np.tensordot(in_baselines, self.baselines, axes=1) + 2 * between
        own = np.einsum("rtnc,ncd,rtnd->rtn", in_predictors, self.predictors, in_predictors)
        return np.einsum("rtnb,rtnb->rtn", shared, in_baselines) + own


def _covariance_of_log_hazards(design: np.ndarray, covariance: np.ndarray, causes: int, intervals: int) -> _Covariance:
    landmarks, terms = design.shape
    blocks = covariance.astype(float).reshape(causes, intervals + terms, causes, intervals + terms)
    baselines = blocks[:, :intervals, :, :intervals].reshape(causes * intervals, -1)
    with_predictors = np.tensordot(design, blocks[:, intervals:], axes=(1, 1))
    between = with_predictors[..., :intervals].reshape(landmarks, causes, causes * intervals)
    predictors = np.einsum("ncdt,nt->ncd", with_predictors[..., intervals:], design)
    return _Covariance(baselines, between, predictors)


def _at_start(at_end: np.ndarray) -> np.ndarray:
    """A curve that starts from 0, at each interval's start."""
    return np.hstack([np.zeros((len(at_end), 1)), at_end[:, :-1]])


def _mean_survival(step: np.ndarray) -> np.ndarray:
    """The mean share still there over an interval in which the cumulative hazard rises by `step`."""
    step = step.clip(min=_TINY)
    return -np.expm1(-step) / step
