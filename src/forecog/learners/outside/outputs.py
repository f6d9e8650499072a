"""How an estimator is put to each part of a forecast."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecog.cohort import Measure
from forecog.learners.forecast import Forecast
from forecog.learners.hazards import integrate
from forecog.learners.onset import with_imputed_onsets
from forecog.learners.outside import hazards
from forecog.learners.outside.horizons import HorizonEstimator, Trainer
from forecog.learners.outside.summaries import without_redundancy
from forecog.learners.targets import fit_to_scores, score_forecast
from forecog.stats.integration import LogHazards
from forecog.tasks import DEMENTIA, Event, Examples, Landmarks

Hazard = hazards.ClassifiedHazard | hazards.SurvivalHazard

_MIN_EVENT_PEOPLE = 2
_CURVE_POINTS = 97


@dataclass(frozen=True, eq=False)
class Risks:
    """The hazards of the endpoint and of any competing event, each of which censors the other."""

    columns: pd.Index
    """The features that say something among those at risk."""
    grid: np.ndarray
    causes: tuple[Hazard, ...]

    @classmethod
    def fit(cls, trainer: Trainer, kind: type[Hazard], features: pd.DataFrame, examples: Examples) -> Risks:
        followed = with_imputed_onsets(examples, features.to_numpy(), trainer.seed).take(examples.at_risk)
        features = without_redundancy(features[examples.at_risk], followed.person)
        time, event = followed.time, followed.event
        edges = hazards.period_edges(time.max())
        causes = [Event.ENDPOINT]
        if len(np.unique(followed.person[event == Event.COMPETING])) >= _MIN_EVENT_PEOPLE:
            causes.append(Event.COMPETING)
        fitted = tuple(kind.fit(trainer, features, time, event == cause, edges) for cause in causes)
        return cls(features.columns, np.linspace(0, edges[-1], _CURVE_POINTS), fitted)

    def forecast(self, features: pd.DataFrame, horizons: np.ndarray) -> Forecast:
        cumulative = np.stack([cause.cumulative(features[self.columns], self.grid) for cause in self.causes], axis=1)
        return integrate(LogHazards.from_steps(self.grid, np.diff(cumulative)), horizons)


@dataclass(frozen=True, eq=False)
class Stages:
    """A classifier of MCI against CN at later visits shares out whatever the risks leave."""

    classifier: HorizonEstimator | None
    """None if those visits found only one of the two."""
    share_with_mci: float
    knows_diagnosis: bool

    @classmethod
    def fit(cls, trainer: Trainer, features: pd.DataFrame, examples: Examples) -> Stages:
        later = examples.later
        later = later[later["diagnosis"].isin(["CN", "MCI"]) & examples.at_risk[later["landmark"]]]
        impaired = later["diagnosis"].eq("MCI").to_numpy(dtype=int)
        pairs = later["landmark"].to_numpy(), later["time"].to_numpy()
        classifier = trainer.fit(features, *pairs, impaired) if len(np.unique(impaired)) > 1 else None
        return cls(classifier, impaired.sum() / max(len(impaired), 1), "diagnosis" in examples.question.input_names)

    def forecast(self, features: pd.DataFrame, landmarks: Landmarks, risks: Forecast) -> dict[str, np.ndarray]:
        assert risks.risk is not None
        impaired: np.ndarray | float = self.share_with_mci
        if self.classifier is not None:
            impaired = self.classifier.predict(features, risks.horizons, chance=True)
        ill = (DEMENTIA.reached(landmarks.known).to_numpy() & self.knows_diagnosis)[:, None]
        alive = 1 - (0.0 if risks.competing_risk is None else risks.competing_risk)
        free = np.where(ill, 0.0, (alive - risks.risk).clip(min=0))
        return {"CN": free * (1 - impaired), "MCI": free * impaired, "dementia": alive - free}


@dataclass(frozen=True, eq=False)
class Scores:
    """A regressor for each of a task's fixed horizons, or else one that has the horizon among its inputs."""

    score: Measure
    regressors: list[Any]
    fixed_horizons: tuple[float, ...] = ()
    typical: float | None = None
    """Where the score is an input, its change is learned: from the latest value, or from this if there is none."""

    @classmethod
    def fit(cls, trainer: Trainer, score: Measure, features: pd.DataFrame, examples: Examples) -> Scores:
        question = examples.question
        if question.horizons:
            return cls(score, fit_to_scores(trainer.new, features, examples), question.horizons)
        later = examples.later[examples.later[score.name].notna()]
        typical = float(later[score.name].median()) if score.name in question.input_names else None
        fitted = cls(score, [], typical=typical)
        change = later[score.name].to_numpy() - fitted._start(examples.landmarks)[later["landmark"]]
        fitted.regressors.append(trainer.fit(features, later["landmark"].to_numpy(), later["time"].to_numpy(), change))
        return fitted

    def forecast(self, features: pd.DataFrame, landmarks: Landmarks, horizons: np.ndarray) -> np.ndarray:
        score = self.score
        if self.fixed_horizons:
            values = np.column_stack([regressor.predict(features) for regressor in self.regressors])
            return score_forecast(score, self.fixed_horizons, values, horizons)[score.name]
        change = self.regressors[0].predict(features, horizons)
        return np.clip(self._start(landmarks)[:, None] + change, score.low, score.high)

    def _start(self, landmarks: Landmarks) -> np.ndarray:
        if self.typical is None:
            return np.zeros(len(landmarks))
        return landmarks.known[self.score.name].fillna(self.typical).to_numpy(dtype=float)
