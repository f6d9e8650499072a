"""The ensemble's hazards: what its members are asked to learn, and the calibration of what they give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.history import State
from forecog.learners.ensemble.outcomes import Outcome, TimeBasis
from forecog.learners.forecast import Forecast
from forecog.learners.hazards import integrate
from forecog.learners.onset import expected_events
from forecog.learners.protocol import MIN_PEOPLE_STORED, Array
from forecog.stats import Expected, IllnessDeathFit, PenalisedLikelihood, midpoints
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import DEMENTIA, Examples

_TRIALS_A_YEAR = 2.0
"""Against this many non-events for each year of exposure, an event's odds are its hazard over as many. So a bounded
logistic loss learns the log hazard."""
_NEARNESS = 1.2
_PRIOR_EVENTS = 10
_CALIBRATION_RIDGE = np.array([1.0, 10, 10, 10])
_CALIBRATION_TILT_RIDGE = 10.0
_FIXED = 1e8
"""A penalty that holds a coefficient at 0."""
_CLEAR_GAIN = 2.0
_HEIGHTS = (-6.0, 4.0)
_MOST_COMPONENTS = 30
_COMPONENT_RIDGE = 0.4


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
    """Features by components."""
    covariance: Array
    """Of the parameters, which are for each cause its baseline and then the coefficients of the terms."""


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
        """With the baselines and the calibration under which the `held_out` coefficients best explain what was seen."""
        at_risk, repeats = examples.at_risk, examples.landmarks_a_person
        observed = examples.observed.take(at_risk)
        curves = time_basis.curves(held_out[at_risk], midpoints(self.edges)).astype(np.float32)
        offsets = curves[:, 0], curves[:, -1]
        longest = float(np.quantile(state.years_followed[at_risk], 0.99).round(1))
        calibration = Calibration(longest, np.zeros((len(_CALIBRATION_RIDGE), curves.shape[2])))
        terms = calibration.terms(held_out[:, 0, 0], state)[at_risk]
        ridge, tilt_ridge = (_on_onset(repeats * each) for each in (_CALIBRATION_RIDGE, _CALIBRATION_TILT_RIDGE))

        problem = PenalisedLikelihood(observed, terms, ridge, tilt_ridge, offsets, self.edges, repeats)
        model = problem.maximise()
        if _CLEAR_GAIN:
            plain = PenalisedLikelihood(observed, terms[:, :0], 0.0, None, offsets, self.edges, repeats)
            other = plain.maximise()
            if problem.value(model) - plain.value(other) < _CLEAR_GAIN * repeats:
                model = replace(other, effects=0 * model.effects)
        calibration = replace(calibration, effects=model.effects[0] @ model.modes)
        baseline = np.full_like(self.baseline, NEVER)
        baseline[: len(model.baselines)] = model.baselines[: len(baseline)]
        risks = replace(self, baseline=baseline, calibration=calibration)
        if not intervals or len(model.baselines) != len(baseline):
            return risks

        features = state.every_feature[at_risk]
        variances, axes = np.linalg.eigh(features.T @ features / len(features))
        axes = axes[:, ::-1][:, : min(_MOST_COMPONENTS, examples.people // (2 * MIN_PEOPLE_STORED))]
        design = np.hstack([terms, features @ axes], dtype=np.float32)
        on_components = np.full((2, axes.shape[1]), _COMPONENT_RIDGE * repeats * max(variances.sum(), 1))
        offsets = offsets[0] + (terms @ calibration.effects).astype(np.float32), offsets[1]
        ridge = np.hstack([ridge, on_components])
        around = PenalisedLikelihood(observed, design, ridge, None, offsets, self.edges, repeats)
        unmoved = replace(model, effects=np.zeros((len(baseline), design.shape[1], 1)))
        covariance = IllnessDeathFit(around, model=unmoved).robust_covariance(examples.person[at_risk])
        return replace(risks, uncertainty=Uncertainty(np.ascontiguousarray(axes), covariance))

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
        design = np.hstack([self.calibration.terms(height, state), state.every_feature @ self.uncertainty.axes])
        return integrate(hazards, horizons, hazards.errors(horizons, design, self.uncertainty.covariance))


def _on_onset(ridge: np.ndarray | float) -> np.ndarray:
    """A penalty for each cause and term of the calibration, which leaves the competing event alone."""
    return np.array(np.broadcast_arrays(ridge, np.full(len(_CALIBRATION_RIDGE), _FIXED)))
