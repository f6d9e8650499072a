"""Everything that a trial's report shows."""

from __future__ import annotations

from dataclasses import dataclass

from forecog.cohort import Measure
from forecog.report.wording import when
from forecog.tasks import DEMENTIA, Question
from forecog.trial import SampleSizes, TrialDesign


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialContent:
    plan: SampleSizes
    design: TrialDesign
    model: str
    question: Question
    years: float
    score: Measure | None
    adjusted_for: tuple[str, ...]
    has_risk: bool
    protocol: str
    synthetic: bool

    @property
    def endpoint(self) -> str:
        return (self.question.endpoint or DEMENTIA).label

    @property
    def length(self) -> str:
        return when(self.years)

    @property
    def aims(self) -> dict[str, str]:
        """What each trial that could be sized sets out to show, by the prefix of its columns."""
        aims = {"event": f"a hazard ratio of {self.design.hazard_ratio:g} for {self.endpoint}"}
        if self.score:
            aims["score"] = f"{100 * self.design.slowing:g}% slowing on {self.score.label}"
        return {kind: aim for kind, aim in aims.items() if f"{kind}_randomise" in self.plan.table}
