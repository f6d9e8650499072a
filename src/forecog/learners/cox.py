"""Ridge proportional hazards: an illness-death model, or for exact times Cox's, with Efron's correction for ties."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat

from forecog.learners.forecast import Forecast
from forecog.learners.hazard_curves import HazardCurves
from forecog.learners.preprocessing import Preprocessor
from forecog.learners.protocol import Abilities, Array, Learner
from forecog.stats import fit_illness_death
from forecog.tasks import Event, Examples, Landmarks

_MAX_ITERATIONS = 100


def fit_cox(inputs: np.ndarray, time: np.ndarray, happened: np.ndarray, *, ridge: float | np.ndarray) -> np.ndarray:
    """The coefficients that minimise the negative log partial likelihood plus `ridge` / 2 times their squares."""
    likelihood = _PartialLikelihood(inputs, time, happened)
    penalty = np.diag(np.broadcast_to(ridge, inputs.shape[1]))

    def objective(coefficients: np.ndarray) -> float:
        return likelihood.loss(coefficients) + coefficients @ penalty @ coefficients / 2

    coefficients = np.zeros(inputs.shape[1])
    loss = objective(coefficients)
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = likelihood.derivatives(coefficients)
        step = np.linalg.solve(hessian + penalty + 1e-10 * np.eye(len(penalty)), gradient + penalty @ coefficients)
        while not (trial := objective(coefficients - step)) <= loss and np.abs(step).max() > 1e-12:
            step /= 2
        coefficients = coefficients - step
        if loss - trial <= 1e-12 * abs(loss):
            break
        loss = trial
    return coefficients


class _PartialLikelihood:
    """Efron's form. The k-th of d events tied at one time sees its risk set less k/d of the tied."""

    def __init__(self, inputs: np.ndarray, time: np.ndarray, happened: np.ndarray) -> None:
        order = np.argsort(time, kind="stable")
        self.inputs, self.happened = inputs[order], happened[order]
        _, self.first, self.tie = np.unique(time[order], return_index=True, return_inverse=True)
        self.event_tie = self.tie[self.happened]
        rank = np.arange(len(self.event_tie)) - np.searchsorted(self.event_tie, self.event_tie)
        self.fraction = rank / np.bincount(self.event_tie)[self.event_tie]

    def loss(self, coefficients: np.ndarray) -> float:
        log_hazard = self._log_hazard(coefficients)
        with np.errstate(divide="ignore", invalid="ignore"):
            loss = np.log(self._risk_sums(np.exp(log_hazard)[:, None])).sum() - log_hazard[self.happened].sum()
        return loss if np.isfinite(loss) else np.inf

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazard = np.exp(self._log_hazard(coefficients))
        total = self._risk_sums(hazard[:, None])
        means = self._risk_sums(hazard[:, None] * self.inputs) / total
        whole, removed = (
            np.bincount(self.event_tie, share / total[:, 0], len(self.first)) for share in (1, self.fraction)
        )
        expected = hazard * (np.cumsum(whole)[self.tie] - self.happened * removed[self.tie])
        return (expected - self.happened) @ self.inputs, (self.inputs.T * expected) @ self.inputs - means.T @ means

    def _log_hazard(self, coefficients: np.ndarray) -> np.ndarray:
        log_hazard = self.inputs @ coefficients
        return log_hazard - log_hazard.max()

    def _risk_sums(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of `values` over its risk set."""
        at_risk = np.cumsum(np.add.reduceat(values, self.first)[::-1], axis=0)[::-1]
        tied = np.add.reduceat(values * self.happened[:, None], self.first)
        return at_risk[self.event_tie] - self.fraction[:, None] * tied[self.event_tie]


@dataclass(frozen=True, eq=False)
class CoxPredictor:
    preprocessor: Preprocessor
    coefficients: Array
    competing_coefficients: Array
    curves: HazardCurves

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        inputs = self.preprocessor.transform(landmarks)
        return self.curves.forecast(inputs @ self.coefficients, horizons, inputs @ self.competing_coefficients)


class Cox(Learner):
    stores = CoxPredictor

    ridge: NonNegativeFloat | None = None
    """The penalty on standardised coefficients. By default the number of columns, times the landmarks a person: a
    prior under which the log-hazard varies by about one, however many inputs there are."""

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "forecast"), ("risk",))

    def fit(self, examples: Examples, seed: int) -> CoxPredictor:
        examples = examples.take(examples.at_risk)
        preprocessor = Preprocessor.fit(examples.landmarks, examples.question.inputs)
        inputs, time = preprocessor.transform(examples.landmarks), examples.time
        ridge = (
            self._default_ridge(preprocessor) * len(examples) / examples.people if self.ridge is None else self.ridge
        )
        if examples.observation.between_visits:
            repeats = examples.landmarks_a_person
            model = fit_illness_death(examples.observed, inputs, ridge=ridge, rows_a_person=repeats)
            own, rival = np.pad(model.effects[..., 0], ((0, 2 - len(model.effects)), (0, 0)))
            return CoxPredictor(preprocessor, own, rival, HazardCurves.of(model))
        own, rival = (
            fit_cox(inputs, time, examples.event == event, ridge=ridge)
            if (examples.event == event).any()
            else np.zeros(inputs.shape[1])
            for event in (Event.ENDPOINT, Event.COMPETING)
        )
        return CoxPredictor(
            preprocessor, own, rival, HazardCurves.fit(time, examples.event, inputs @ own, inputs @ rival)
        )

    @staticmethod
    def _default_ridge(preprocessor: Preprocessor) -> np.ndarray:
        """Radiomics share a prior of their own, so that hundreds of them do not flatten the clinical inputs."""
        radiomic = np.array([measure.modality == "radiomics" for measure in preprocessor.sources])
        return np.where(radiomic, 4 * radiomic.sum(), (~radiomic).sum())
