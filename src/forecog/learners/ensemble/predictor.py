"""The fitted ensemble, which forecasts with NumPy alone: its members, and how their coefficients become outputs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.blend import Blend
from forecog.learners.ensemble.few_inputs import FewInputs
from forecog.learners.ensemble.forest import Trees, with_heights
from forecog.learners.ensemble.history import History, State
from forecog.learners.ensemble.network import Network
from forecog.learners.ensemble.outcomes import Outcome, TimeBasis, fill_slots, sigmoid
from forecog.learners.ensemble.ridge import Ridge
from forecog.learners.ensemble.risks import Risks
from forecog.learners.ensemble.scores import ErrorModel, Score
from forecog.learners.forecast import Forecast
from forecog.stats import midpoints
from forecog.tasks import Examples, Landmarks, WhatIfs


@dataclass(frozen=True, eq=False)
class Stages:
    first_review: float
    """Years before which hardly anyone was seen again. Over them, the odds move away from the present diagnosis."""

    @classmethod
    def prepare(cls, examples: Examples, time_basis: TimeBasis) -> tuple[Stages, Outcome]:
        later = examples.later
        later = later[later["diagnosis"].isin(["CN", "MCI"]) & examples.at_risk[later["landmark"]]]
        used, time, impaired = fill_slots(later, len(examples), later["time"], later["diagnosis"].eq("MCI"))
        first_review = round(float(np.quantile(time[used], 0.05)), 1) if used.any() else 0.0
        return cls(max(first_review, 0.1)), Outcome(
            time_basis.basis(time), np.zeros_like(time), impaired, used, binary=True
        )

    def forecast(
        self, coefficients: np.ndarray, time_basis: TimeBasis, risks: Forecast, diagnosis: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`diagnosis` is each landmark's latest, or empty."""
        assert risks.risk is not None
        impaired = sigmoid(coefficients @ time_basis.basis(risks.horizons))
        unchanged = np.isin(diagnosis, ["CN", "MCI"])[:, None] * (1 - risks.horizons / self.first_review).clip(0, 1)
        impaired += unchanged * ((diagnosis == "MCI")[:, None] - impaired)
        free = (1 - risks.risk - (0.0 if risks.competing_risk is None else risks.competing_risk)).clip(0)
        return {"CN": free * (1 - impaired), "MCI": free * impaired, "dementia": risks.risk}


@dataclass(frozen=True, eq=False)
class Outputs:
    """The outcomes are in this order: each score, each cause of `risks`, then `stages`."""

    time_basis: TimeBasis
    scores: tuple[Score, ...]
    risks: Risks | None
    stages: Stages | None
    whole_medians: bool
    error_models: tuple[ErrorModel, ...] = ()
    """One for each score, once calibrated."""

    @classmethod
    def prepare(cls, examples: Examples, state: State, *, whole_medians: bool) -> tuple[Outputs, list[Outcome]]:
        question = examples.question
        time_basis = TimeBasis.fit(np.concatenate([examples.later["time"], examples.time[examples.at_risk]]))
        prepared = [Score.prepare(measure, examples, state, time_basis) for measure in question.scores]
        outcomes, risks, stages = [outcome for _, outcome in prepared], None, None
        if question.endpoint:
            risks, causes = Risks.prepare(examples, state, time_basis)
            outcomes += causes
            if question.stages:
                stages, outcome = Stages.prepare(examples, time_basis)
                outcomes.append(outcome)
        return cls(time_basis, tuple(score for score, _ in prepared), risks, stages, whole_medians), outcomes

    def calibrated(self, examples: Examples, held_out: np.ndarray, state: State, *, intervals: bool) -> Outputs:
        error_models = (
            ErrorModel.fit(s, examples, held_out[:, place], state, self.time_basis)
            for place, s in enumerate(self.scores)
        )
        risks = self.risks and self.risks.calibrated(
            examples, held_out[:, self.causes], state, self.time_basis, intervals=intervals
        )
        return replace(self, risks=risks, error_models=tuple(error_models))

    def forecast(self, coefficients: np.ndarray, risks: Forecast, state: State, diagnosis: np.ndarray) -> Forecast:
        """The `risks`, with the stages and the scores added. `diagnosis` is each landmark's latest, or empty."""
        stages = self.stages.forecast(coefficients[:, -1], self.time_basis, risks, diagnosis) if self.stages else {}
        parts = replace(risks, stages=stages).arrays()
        for place, (score, errors) in enumerate(zip(self.scores, self.error_models, strict=True)):
            parts |= errors.forecast(
                score, coefficients[:, place], state, self.time_basis, risks.horizons, whole_medians=self.whole_medians
            )
        return replace(Forecast.from_arrays(risks.horizons, parts), hazards=risks.hazards)

    @property
    def causes(self) -> slice:
        assert self.risks is not None
        return slice(len(self.scores), len(self.scores) + len(self.risks.baseline))


@dataclass(frozen=True, eq=False)
class Members:
    ridge: Ridge | None = None
    forest: Trees | None = None
    network: Network | None = None
    course: Ridge | None = None

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Coefficients, as fitted members by landmarks by outcomes by shapes."""
        ridge = self.ridge.predict(features) if self.ridge else None
        forest = self.forest.predict(with_heights(features, ridge)) if self.forest else None
        others = (member.predict(features) for member in (self.network, self.course) if member)
        return np.array([each for each in (ridge, forest, *others) if each is not None])


@dataclass(frozen=True, eq=False)
class EnsemblePredictor:
    history: History
    members: Members
    blend: Blend
    outputs: Outputs
    uses_diagnosis: bool
    """Whether it is an input, and so may say who is already past the endpoint and what stage they start in."""
    splines: Ridge | None = None
    """Smooth, nonlinear effects, where the cohort is large enough to show them."""
    few_inputs: FewInputs | None = None

    def coefficients(self, state: State) -> np.ndarray:
        """Landmarks by outcomes by shapes."""
        blended = self.blend.combine(self.members.predict(state.features))
        return blended + self.splines.predict(state.curves) if self.splines else blended

    def without_intervals(self) -> EnsemblePredictor:
        """The same forecasts, a little sooner, with no word of how sure the risks are."""
        risks = self.outputs.risks
        if not isinstance(risks, Risks):
            return self
        return replace(self, outputs=replace(self.outputs, risks=replace(risks, uncertainty=None)))

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        record = self.history.record(landmarks)
        copies = landmarks.copies if isinstance(landmarks, WhatIfs) else 1
        state = self.history.describe(record, [score.name for score in self.outputs.scores], copies=copies)
        coefficients = self.coefficients(state)
        diagnosis = _latest_diagnosis(landmarks) if self.uses_diagnosis else np.full(len(landmarks), "")
        forecast = Forecast(np.asarray(horizons, dtype=float))
        if risks := self.outputs.risks:
            causes = coefficients[:, self.outputs.causes]
            corrected = causes + self.few_inputs.shift(record, causes) if self.few_inputs else causes
            curves = self.outputs.time_basis.curves(corrected, midpoints(risks.edges))
            forecast = risks.forecast(curves, state, forecast.horizons, height=causes[:, 0, 0], intervals=copies == 1)
            _mark_reached(forecast, np.isin(diagnosis, risks.past))
        return self.outputs.forecast(coefficients, forecast, state, diagnosis)


def _mark_reached(risks: Forecast, reached: np.ndarray) -> None:
    """Someone who has `reached` the endpoint has a risk of one, and no time free of it."""
    for name, values in risks.arrays().items():
        values[reached] = name == "risk"


def _latest_diagnosis(landmarks: Landmarks) -> np.ndarray:
    codes, diagnoses = landmarks.latest("diagnosis").factorize()
    return np.array([*diagnoses, ""])[codes]
