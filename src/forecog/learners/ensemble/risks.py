"""The ensemble's hazards: what its members are asked to learn, and the calibration of what they give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forecog.learners.ensemble.history import State
from forecog.learners.ensemble.outcomes import Outcome, TimeBasis
from forecog.learners.forecast import Forecast
from forecog.learners.hazards import integrate
from forecog.learners.onset import expected_events
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import Expected, IllnessDeath, IllnessDeathFit, PenalisedLikelihood, midpoints
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import DEMENTIA, Examples

_TRIALS_A_YEAR = 2.0
"""Against this many non-events for each year of exposure, an event's odds are its hazard over as many. So a bounded
logistic loss learns the log hazard."""
_NEARNESS = 1.2
"""How fast an interval's weight falls with its horizon."""
_PRIOR_EVENTS = 10
_CALIBRATION_RIDGE = np.array([1.0, 10, 10, 10])
_CALIBRATION_TIME_RIDGE = 10.0
_FIXED = 1e8
"""A penalty that holds a coefficient at 0."""
_CLEAR_GAIN = 2.0
"""The calibration is kept if it raises the penalised log-likelihood of a landmark a person by this much."""
_HEIGHTS = (-6.0, 4.0)
_MOST_COMPONENTS = 30
_COMPONENT_RIDGE = 0.4
"""Of the usual penalty. A regression that is shrunk this much varies between cohorts about as the ensemble does."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is added to the blend's log hazard of onset, by the length of the history and by the blend's own height.

    Shrinkage leaves too little of the effect of having stayed free for years, and a linear member cannot follow a
    hazard that levels off in the worst affected.
    """

    longest_history: float
    """In years. A longer history counts as this long."""
    effects: Array
    """The `terms` by intervals."""

    def terms(self, height: np.ndarray, state: State) -> np.ndarray:
        """Landmarks by 4: the years followed, in threes; the height of the onset curve; their product; its square."""
        followed = state.years_followed.clip(max=self.longest_history) / 3
        height = height.clip(*_HEIGHTS)
        return np.column_stack([followed, height, followed * height, height**2 / 2])


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """How much the log hazards would vary from one training cohort to the next.

    They are taken to vary as a ridge regression would, if it were fitted to the same people around the ensemble's
    held-out forecasts. Its terms are those of the `Calibration`, and the leading principal components of the features.
    """

    axes: Array
    """The leading features by components."""
    covariance: Array
    """Of the parameters, which are for each cause its baseline and then the coefficients of the terms."""

    @classmethod
    def fit(
        cls,
        examples: Examples,
        curves: np.ndarray,
        model: IllnessDeath,
        terms: np.ndarray,
        ridge: np.ndarray,
        features: np.ndarray,
    ) -> Uncertainty:
        """Estimate it from the landmarks at risk.

        Parameters
        ----------
        examples
            The training landmarks. The arrays have a row for each one that is at risk.
        curves, model
            The held-out log hazards are the first plus the baselines of the second.
        terms, ridge
            The calibration's, with their penalties.
        features
            All that the members were given.
        """
        variances, axes = np.linalg.eigh(features.T @ features / len(features))
        count = min(_MOST_COMPONENTS, examples.people // (2 * MIN_PEOPLE_STORED))
        axes = np.ascontiguousarray(axes[:, ::-1][:, :count])
        design = np.hstack([terms, features @ axes], dtype=np.float32)
        on_component = _COMPONENT_RIDGE * examples.landmarks_a_person * max(variances.sum(), 1)
        ridge = np.hstack([ridge, np.full((len(ridge), axes.shape[1]), on_component)])

        regression = _regression_around(curves, examples, model.edges, design, ridge)
        unmoved = replace(model, effects=np.zeros((len(model.baselines), design.shape[1], 1)))
        person = examples.person[examples.at_risk]
        return cls(axes, IllnessDeathFit(regression, model=unmoved).robust_covariance(person))


@dataclass(frozen=True, eq=False)
class Risks:
    """How the blend's coefficients for each cause become log hazards."""

    edges: Array
    """Of the intervals, in years from 0."""
    baseline: Array
    """Log hazards, as causes by intervals."""
    past: tuple[str, ...]
    """The diagnoses with which the endpoint has already been reached."""
    follow_up: float
    calibration: Calibration | None = None
    uncertainty: Uncertainty | None = None

    @classmethod
    def prepare(cls, examples: Examples, state: State, time_basis: TimeBasis) -> tuple[Risks, list[Outcome]]:
        """The cohort's crude hazards, and an outcome for each cause, on each interval's expected events."""
        expected = expected_events(examples, state.every_feature)
        exposure = expected.exposure.sum(axis=0, dtype=float)
        baselines = []
        for events in (expected.onsets, expected.deaths)[: 1 + examples.question.competing]:
            counts = events.sum(axis=0, dtype=float)
            usual = (counts.sum() + 0.5) / (exposure.sum() + 1)
            baselines.append(np.log((counts + _PRIOR_EVENTS) / (exposure + _PRIOR_EVENTS / usual)))
        past = (examples.question.endpoint or DEMENTIA).diagnoses
        risks = cls(examples.time_grid, np.array(baselines), past, examples.risk_horizon)
        return risks, risks._outcomes(expected, time_basis)

    def _outcomes(self, expected: Expected, time_basis: TimeBasis) -> list[Outcome]:
        times = midpoints(self.edges)
        basis = time_basis.basis(times)
        # An event counts again for every earlier landmark, so distant intervals would otherwise outvote near ones.
        nearness = np.exp(-_NEARNESS * (time_basis.phase(times) + 0.5)).astype(np.float32)
        outcomes = []
        for events, baseline in zip((expected.onsets, expected.deaths), self.baseline, strict=False):
            trials = events + _TRIALS_A_YEAR * expected.exposure
            offset = np.broadcast_to(baseline - np.log(_TRIALS_A_YEAR), events.shape)
            outcomes.append(Outcome(basis, offset, events / trials.clip(min=1e-9), nearness * trials, binary=True))
        return outcomes

    def calibrated(
        self, examples: Examples, held_out: np.ndarray, state: State, time_basis: TimeBasis, *, intervals: bool
    ) -> Risks:
        """With the baselines and the calibration under which the held-out forecasts best explain what was seen.

        Parameters
        ----------
        examples, state
            The training landmarks, and where each stands.
        held_out
            Their coefficients from members that never saw them, as landmarks by causes by shapes.
        time_basis
            What turns those into curves.
        intervals
            Whether to estimate the `uncertainty` too.
        """
        at_risk, repeats = examples.at_risk, examples.landmarks_a_person
        curves = time_basis.curves(held_out[at_risk], midpoints(self.edges)).astype(np.float32)
        longest = float(np.quantile(state.years_followed[at_risk], 0.99).round(1))
        calibration = Calibration(longest, np.zeros((len(_CALIBRATION_RIDGE), curves.shape[2])))
        terms = calibration.terms(held_out[:, 0, 0], state)[at_risk]
        around = partial(_regression_around, curves, examples, self.edges)

        ridge, time_ridge = (_on_onset(repeats * each) for each in (_CALIBRATION_RIDGE, _CALIBRATION_TIME_RIDGE))
        plain, full = around(terms[:, :0], 0.0), around(terms, ridge, time_ridge)
        model, fuller = plain.maximise(), full.maximise()
        if full.value(fuller) - plain.value(model) > _CLEAR_GAIN * repeats:
            model, calibration = fuller, replace(calibration, effects=fuller.effects[0] @ fuller.time_shapes)
        baseline = np.full_like(self.baseline, NEVER)
        baseline[: len(model.baselines)] = model.baselines[: len(baseline)]
        risks = replace(self, baseline=baseline, calibration=calibration)
        if not intervals or len(model.baselines) != len(baseline):
            return risks

        curves[:, 0] += terms @ calibration.effects
        uncertainty = Uncertainty.fit(examples, curves, model, terms, ridge, state.every_feature[at_risk])
        return replace(risks, uncertainty=uncertainty)

    def baselines_of(self, height: np.ndarray, state: State) -> np.ndarray:
        """The log hazards that the blend's curves are added to, as landmarks by causes by intervals."""
        baselines = np.tile(self.baseline, (len(height), 1, 1))
        if self.calibration:
            baselines[:, 0] += self.calibration.terms(height, state) @ self.calibration.effects
        return baselines

    def rebased(self, outcomes: Sequence[Outcome], height: np.ndarray, state: State) -> list[Outcome]:
        """The causes' `outcomes` for some landmarks, with these calibrated baselines in place of the crude ones."""
        offsets = self.baselines_of(height, state) - np.log(_TRIALS_A_YEAR)
        return [replace(outcome, offset=offsets[:, cause]) for cause, outcome in enumerate(outcomes)]

    def forecast(
        self, curves: np.ndarray, state: State, horizons: np.ndarray, *, height: np.ndarray, intervals: bool
    ) -> Forecast:
        """The risks of some landmarks.

        Parameters
        ----------
        curves
            What the blend adds to the baselines, as landmarks by causes by intervals.
        state
            Where each landmark stands.
        horizons
            In years.
        height
            The first coefficient of each landmark's curve for onset.
        intervals
            Whether to say how sure the risks are, if this model can.
        """
        hazards = LogHazards.capped(self.edges, self.baselines_of(height, state) + curves, self.follow_up)
        if not (intervals and self.calibration and self.uncertainty):
            return integrate(hazards, horizons)
        axes = self.uncertainty.axes
        design = np.hstack([self.calibration.terms(height, state), state.every_feature[:, : len(axes)] @ axes])
        return integrate(hazards, horizons, hazards.errors(horizons, design, self.uncertainty.covariance))


def _regression_around(
    curves: np.ndarray,
    examples: Examples,
    edges: np.ndarray,
    design: np.ndarray,
    ridge: np.ndarray | float,
    time_ridge: np.ndarray | None = None,
) -> PenalisedLikelihood:
    """A regression on the landmarks at risk, which takes their `curves` as given."""
    observed, offsets = examples.observed.take(examples.at_risk), (curves[:, 0], curves[:, -1])
    return PenalisedLikelihood(observed, design, ridge, time_ridge, offsets, edges, examples.landmarks_a_person)


def _on_onset(ridge: np.ndarray | float) -> np.ndarray:
    """A penalty for each cause and term of the calibration, which leaves the competing event alone."""
    return np.array(np.broadcast_arrays(ridge, np.full(len(_CALIBRATION_RIDGE), _FIXED)))
