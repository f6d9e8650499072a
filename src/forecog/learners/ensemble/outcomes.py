"""Everything that is asked for: how it is put to the members as heads, and read back from their coefficients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import Clock, Head
from forecog.learners.ensemble.history import Anchor
from forecog.learners.ensemble.risks import Risks
from forecog.learners.ensemble.scores import Score
from forecog.learners.ensemble.stages import Stages
from forecog.learners.forecast import Forecast
from forecog.tasks import Examples

Anchors = Mapping[str, Anchor]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The heads are in this order: each score, each cause of `risks`, then `stages`."""

    clock: Clock
    scores: tuple[Score, ...]
    risks: Risks | None
    stages: Stages | None
    reached: tuple[str, ...]
    """The diagnoses with which the endpoint is already past."""
    whole_medians: bool

    @classmethod
    def pose(cls, examples: Examples, anchors: Anchors, *, whole_medians: bool) -> tuple[Outcomes, list[Head]]:
        question = examples.question
        clock = Clock.fit(np.concatenate([examples.later["time"], examples.time[examples.at_risk]]))
        posed = [Score.pose(measure, examples, anchors.get(measure.name), clock) for measure in question.scores]
        heads, risks, stages = [head for _, head in posed], None, None
        if question.endpoint:
            risks, causes = Risks.pose(examples, clock)
            heads += causes
            if question.stages:
                stages, head = Stages.pose(examples, clock)
                heads.append(head)
        reached = ("MCI", "dementia") if question.endpoint == "impairment" else ("dementia",)
        return cls(clock, tuple(score for score, _ in posed), risks, stages, reached, whole_medians), heads

    def calibrated(self, examples: Examples, heads: Sequence[Head], held_out: np.ndarray, anchors: Anchors) -> Outcomes:
        scores = tuple(
            score.calibrated(examples, held_out[:, h], anchors.get(score.name), self.clock)
            for h, score in enumerate(self.scores)
        )
        risks = self.risks and self.risks.calibrated(heads[self._causes], held_out[:, self._causes])
        return replace(self, scores=scores, risks=risks)

    def forecast(
        self, coefficients: np.ndarray, anchors: Anchors, diagnosis: np.ndarray, horizons: np.ndarray, coverage: float
    ) -> Forecast:
        forecast = Forecast(horizons)
        if self.risks:
            reached = np.isin(diagnosis, self.reached)
            forecast = self.risks.forecast(coefficients[:, self._causes], self.clock, horizons, reached)
        stages = self.stages.forecast(coefficients[:, -1], self.clock, forecast, diagnosis) if self.stages else {}
        scores, lows, highs = {}, {}, {}
        for h, score in enumerate(self.scores):
            name = score.name
            median, lows[name], highs[name] = score.forecast(
                coefficients[:, h], anchors.get(name), self.clock, horizons, coverage
            )
            scores[name] = score.values.nearest(median) if self.whole_medians else median.clip(lows[name], highs[name])
        return replace(forecast, stages=stages, scores=scores, lows=lows, highs=highs)

    @property
    def _causes(self) -> slice:
        assert self.risks is not None
        return slice(len(self.scores), len(self.scores) + len(self.risks.baseline))
