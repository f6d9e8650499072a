"""Fitting an illness-death model by penalised likelihood: smooth baselines, and log-linear effects of any design."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecog.stats.illness_death import MAX_LOG_HAZARD, Expected, Hazards, Likelihood, Observed, time_grid
from forecog.stats.solver import maximise

ASSUMED_EXCESS_MORTALITY = 3.0
"""How many times the illness multiplies the hazard of death, where too few die after a diagnosis to tell."""
_MIN_DEATHS_AFTER = 5
_EXCESS_PRECISION = 4.0
_SMOOTHNESS = 100.0
"""One over the variance, a year, of the change in a log baseline's slope. Unlimited, it would give Gompertz's law."""
_SLOPE_PRECISION = 10.0
_EXACT_SMOOTHNESS = 0.003
"""The share of those two penalties that exact times get. They identify each interval's hazard without help."""
_CAPPED = 0.9999 * np.exp(MAX_LOG_HAZARD)

Offsets = tuple[np.ndarray | float, np.ndarray | float]


@dataclass(frozen=True, eq=False)
class IllnessDeath:
    """A fitted model. Its arrays have onset first and then, if anyone died, death."""

    edges: np.ndarray
    baselines: np.ndarray
    """Log hazards, as causes by intervals."""
    effects: np.ndarray
    """Log hazard ratios, as causes by columns by `time_shapes`."""
    log_excess: float
    """The log hazard ratio of death, for the ill against the healthy."""
    converged: bool = True

    @property
    def time_shapes(self) -> np.ndarray:
        """Shapes by intervals: a constant, and if effects may change with time, `log((1 + years) / 4)`."""
        log_time = np.log((1 + midpoints(self.edges)) / 4)
        return np.array([np.ones_like(log_time), log_time])[: self.effects.shape[2]]

    def hazards(self, design: np.ndarray, offsets: Offsets = (0.0, 0.0)) -> Hazards:
        """Each row's hazards, in the precision of `design`."""
        dtype, rates = design.dtype, []
        for baseline, effects, offset in zip(self.baselines, self.effects, offsets, strict=False):
            log_hazard = (
                design @ effects.astype(dtype) @ self.time_shapes.astype(dtype) + baseline.astype(dtype) + offset
            )
            rates.append(np.exp(np.minimum(log_hazard, MAX_LOG_HAZARD), dtype=dtype))
        death = rates[1] if len(rates) > 1 else np.zeros_like(rates[0])
        return Hazards(rates[0], death, death * float(np.exp(self.log_excess)))


def midpoints(edges: np.ndarray) -> np.ndarray:
    """The middle of each interval."""
    return (edges[:-1] + edges[1:]) / 2


def assumes_excess(observed: Observed, rows_a_person: float) -> bool:
    """Whether a fit takes `ASSUMED_EXCESS_MORTALITY` as given."""
    return bool((observed.died & observed.found).sum() < _MIN_DEATHS_AFTER * rows_a_person)


def fit_illness_death(
    observed: Observed,
    design: np.ndarray,
    *,
    ridge: float | np.ndarray = 0.0,
    time_ridge: float | np.ndarray | None = None,
    offsets: Offsets = (0.0, 0.0),
    edges: np.ndarray | None = None,
    rows_a_person: float = 1.0,
    start: IllnessDeath | None = None,
    tolerance: float = 0.01,
) -> IllnessDeath:
    """The most likely model, under penalties that are Gaussian priors.

    Parameters
    ----------
    observed
        What was seen of each row.
    design
        Rows by columns, centred and without a constant. It may have no columns.
    ridge
        The precision of each column's effects, or of them as causes by columns.
    time_ridge
        The precision of their change over time. By default hazards are proportional.
    offsets
        Added to the log hazards of onset and of death, as rows by intervals or by 1.
    edges
        Of the intervals. By default, the `time_grid` of the longest follow-up.
    rows_a_person
        Where a person has several rows, each is that much less evidence against the baselines' smoothness.
    start
        A model of the same shape to start from.
    tolerance
        Stop when the log-likelihood is within about this much of its maximum.
    """
    problem = PenalisedLikelihood(observed, design, ridge, time_ridge, offsets, edges, rows_a_person)
    return problem.maximise(start, tolerance)


class PenalisedLikelihood:
    """What `fit_illness_death` maximises. It takes the same parameters.

    Its vector of parameters has each cause's baseline and effects, and then the logarithm of the excess mortality.
    """

    def __init__(
        self,
        observed: Observed,
        design: np.ndarray,
        ridge: float | np.ndarray,
        time_ridge: float | np.ndarray | None = None,
        offsets: Offsets = (0.0, 0.0),
        edges: np.ndarray | None = None,
        rows_a_person: float = 1.0,
    ) -> None:
        edges = time_grid(observed.alive_until.max()) if edges is None else edges
        self.assumes_excess = assumes_excess(observed, rows_a_person)
        if self.assumes_excess:  # Such a study does not report those deaths, so survival after diagnosis means nothing.
            alive_until = np.minimum(observed.alive_until, observed.found_at)
            observed = replace(observed, alive_until=alive_until, died=observed.died & ~observed.found)
        smoothing = rows_a_person
        if observed.is_exact:
            observed, smoothing = observed.with_ties_spread(), _EXACT_SMOOTHNESS * smoothing
        self.observed, self.offsets, self.rows_a_person = observed, offsets, rows_a_person
        self.design = np.ascontiguousarray(design, dtype=np.float32)
        self.likelihood = Likelihood(observed, edges, np.float32)

        by_shape = [np.broadcast_to(each, (2, design.shape[1])) for each in (ridge, time_ridge) if each is not None]
        self.crude = _crude(observed, edges, (design.shape[1], len(by_shape)), offsets)
        self.time_shapes = self.crude.time_shapes.astype(np.float32)
        self.prior_mean = self.pack(self.crude)

        causes, intervals = self.crude.baselines.shape
        self.precisions = np.hstack(by_shape)[:causes] + 1e-6
        self.size = intervals + self.precisions.shape[1]
        on_excess = 1e8 if self.assumes_excess else rows_a_person * _EXCESS_PRECISION
        self.penalty = np.diag(np.append(np.hstack([np.full((causes, intervals), 1e-3), self.precisions]), on_excess))
        for first in self.size * np.arange(causes):
            baseline = slice(first, first + intervals)
            self.penalty[baseline, baseline] += smoothing * _roughness(edges)

    def maximise(self, start: IllnessDeath | None = None, tolerance: float = 0.01) -> IllnessDeath:
        """The best model, to within `tolerance` for each row of a person."""
        solution = maximise(
            self.objective,
            self.pack(start or self.crude),
            self.penalty,
            prior_mean=self.prior_mean,
            tolerance=tolerance * self.rows_a_person,
            what="The model of hazards",
        )
        return replace(self.unpack(solution.parameters), converged=solution.converged)

    def value(self, model: IllnessDeath) -> float:
        """The log-likelihood of `model`, less its penalty."""
        departure = self.pack(model) - self.prior_mean
        return self.objective(self.pack(model))[0] - departure @ self.penalty @ departure / 2

    def pack(self, model: IllnessDeath) -> np.ndarray:
        """A model as a vector of parameters."""
        effects = model.effects.transpose(0, 2, 1).reshape(len(model.baselines), -1)
        return np.append(np.hstack([model.baselines, effects]), model.log_excess)

    def unpack(self, vector: np.ndarray) -> IllnessDeath:
        """The model that a `vector` of parameters stands for."""
        causes, columns, shapes = self.crude.effects.shape
        baselines, effects = np.split(vector[:-1].reshape(causes, -1), [len(self.crude.edges) - 1], axis=1)
        effects = effects.reshape(causes, shapes, columns).transpose(0, 2, 1)
        return IllnessDeath(self.crude.edges, baselines, effects, float(vector[-1]))

    def objective(self, vector: np.ndarray) -> tuple[float, np.ndarray, Callable[[], np.ndarray]]:
        """The log-likelihood, its gradient by Fisher's identity, and the information of complete data."""
        hazards = self.unpack(vector).hazards(self.design, self.offsets)
        seen = self.likelihood.expect(hazards)
        fitted = _fitted_events(hazards, seen)
        after = seen.deaths_after - fitted.death_after
        residuals = [seen.onsets - fitted.onset, seen.deaths - fitted.death + after][: len(self.crude.baselines)]
        for residual, hazard in zip(residuals, hazards, strict=False):
            residual[hazard >= _CAPPED] = 0  # No parameter moves a hazard that is at its limit.
        gradient = np.append([self._project(each) for each in residuals], after.sum(dtype=float))
        return seen.log_likelihood.sum(dtype=float), gradient, partial(self._information, fitted)

    def _information(self, fitted: Hazards) -> np.ndarray:
        """What the curvature would be if every onset had been seen."""
        information = np.zeros_like(self.penalty)
        information[: self.size, : self.size] += self._curvature(fitted.onset)
        if len(self.crude.baselines) > 1:
            death = slice(self.size, -1)
            information[death, death] += self._curvature(fitted.death + fitted.death_after)
            information[death, -1] = information[-1, death] = self._project(fitted.death_after)
            information[-1, -1] += fitted.death_after.sum()
        return information

    def _project(self, values: np.ndarray) -> np.ndarray:
        """Rows by intervals, summed against what each of one cause's parameters multiplies."""
        return np.append(values.sum(axis=0, dtype=float), self.time_shapes @ values.T @ self.design)

    def _curvature(self, events: np.ndarray) -> np.ndarray:
        design, by_interval = self.design, events.T @ self.design
        mixed = np.hstack([shape[:, None] * by_interval for shape in self.time_shapes])
        shapes = self.time_shapes
        effects = np.block([[(design.T * (events @ (a * b))) @ design for a in shapes] for b in shapes])
        return np.block([[np.diag(events.sum(axis=0, dtype=float)), mixed], [mixed.T, effects]])


def _fitted_events(hazards: Hazards, seen: Expected) -> Hazards:
    exposures = seen.exposure, seen.exposure, seen.exposure_after
    return Hazards(*(hazard * exposure for hazard, exposure in zip(hazards, exposures, strict=True)))


def _crude(observed: Observed, edges: np.ndarray, shape: tuple[int, ...], offsets: Offsets) -> IllnessDeath:
    """Constant hazards, and no effects."""
    years = np.minimum(observed.found_at, observed.alive_until).sum() + 1
    counts = [observed.found.sum(), (observed.died & ~observed.found).sum()][: 1 + int(observed.died.any())]
    levels = [
        np.log((count + 0.5) / years / np.mean(np.exp(each))) for count, each in zip(counts, offsets, strict=False)
    ]
    baselines = np.outer(levels, np.ones(len(edges) - 1))
    return IllnessDeath(edges, baselines, np.zeros((len(counts), *shape)), np.log(ASSUMED_EXCESS_MORTALITY))


def _roughness(edges: np.ndarray) -> np.ndarray:
    """The penalty on a log baseline: on its first slope, and on each change of slope, more so far ahead."""
    times = midpoints(edges)
    slopes = np.diff(np.eye(len(times)), axis=0) / np.diff(times)[:, None]
    bends = np.diff(slopes, axis=0)
    precision = _SMOOTHNESS * (1 + times[1:-1] / 3) / np.diff(edges)[1:-1]
    return (bends.T * precision) @ bends + _SLOPE_PRECISION * slopes[:1].T @ slopes[:1]
