"""Everything that is asked for: how it is put to the members as heads, and read back from their coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecog.learners.ensemble.heads import Clock, Head
from forecog.learners.ensemble.history import Present
from forecog.learners.ensemble.risks import Risks
from forecog.learners.ensemble.scores import Score, Spread
from forecog.learners.ensemble.stages import Stages
from forecog.learners.forecast import Forecast
from forecog.tasks import Examples


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The heads are in this order: each score, each cause of `risks`, then `stages`."""

    clock: Clock
    scores: tuple[Score, ...]
    risks: Risks | None
    stages: Stages | None
    whole_medians: bool
    spreads: tuple[Spread, ...] = ()
    """One for each score, once calibrated."""

    @classmethod
    def pose(cls, examples: Examples, present: Present, *, whole_medians: bool) -> tuple[Outcomes, list[Head]]:
        question = examples.question
        clock = Clock.fit(np.concatenate([examples.later["time"], examples.time[examples.at_risk]]))
        posed = [Score.pose(measure, examples, present, clock) for measure in question.scores]
        heads, risks, stages = [head for _, head in posed], None, None
        if question.endpoint:
            risks, causes = Risks.pose(examples, clock)
            heads += causes
            if question.stages:
                stages, head = Stages.pose(examples, clock)
                heads.append(head)
        return cls(clock, tuple(score for score, _ in posed), risks, stages, whole_medians), heads

    def calibrated(self, examples: Examples, heads: Sequence[Head], held_out: np.ndarray, present: Present) -> Outcomes:
        spreads = (Spread.fit(s, examples, held_out[:, h], present, self.clock) for h, s in enumerate(self.scores))
        risks = self.risks and self.risks.calibrated(heads[self._causes], held_out[:, self._causes])
        return replace(self, risks=risks, spreads=tuple(spreads))

    def forecast(
        self, coefficients: np.ndarray, present: Present, diagnosis: np.ndarray, horizons: np.ndarray, coverage: float
    ) -> Forecast:
        """`diagnosis` is each start's latest, or empty."""
        forecast = Forecast(horizons)
        if self.risks:
            forecast = self.risks.forecast(coefficients[:, self._causes], self.clock, horizons, diagnosis)
        stages = self.stages.forecast(coefficients[:, -1], self.clock, forecast, diagnosis) if self.stages else {}
        scores, lows, highs = {}, {}, {}
        for h, (score, spread) in enumerate(zip(self.scores, self.spreads, strict=True)):
            low, median, high = spread.forecast(score, coefficients[:, h], present, self.clock, horizons, coverage)
            lows[score.name], highs[score.name] = low, high = score.values.nearest(low), score.values.nearest(high)
            scores[score.name] = score.values.nearest(median) if self.whole_medians else median.clip(low, high)
        return replace(forecast, stages=stages, scores=scores, lows=lows, highs=highs)

    @property
    def _causes(self) -> slice:
        assert self.risks is not None
        return slice(len(self.scores), len(self.scores) + len(self.risks.baseline))
