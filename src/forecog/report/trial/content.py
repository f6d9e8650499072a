"""Everything that a trial's report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from forecog.cohort import Measure
from forecog.report.wording import listed, when
from forecog.tasks import Endpoint, Question
from forecog.trial import SampleSizes, TrialDesign

ANALYSES = {"mmrm": "MMRM", "ancova": "ANCOVA", "slopes": "difference in slopes"}


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialContent:
    plan: SampleSizes
    design: TrialDesign
    model: str
    question: Question
    months: tuple[float, ...]
    """Of the visits."""
    why_this_length: str
    interpolated: bool
    """Whether the trial ends before the cohort measured the score again."""
    endpoint: Endpoint | None
    onset: str
    """How the run dates the endpoint."""
    score: Measure | None
    adjusted_for: tuple[str, ...]
    has_risk: bool
    unseen: bool
    """Whether the model is known not to have learned from the people whom it screens."""
    run_warnings: Sequence[str]
    protocol: str
    synthetic: bool

    @property
    def length(self) -> str:
        in_months = self.design.visits is not None or self.months[-1] % 12 != 0
        return when(self.months[-1] / 12, months=in_months)

    @property
    def endpoint_label(self) -> str:
        return self.endpoint.label if self.endpoint else "the endpoint"

    @property
    def score_label(self) -> str:
        return self.score.label if self.score else "a score"

    @property
    def aims(self) -> dict[str, str]:
        """What each trial that could be sized sets out to show, by the prefix of its columns."""
        aims = {
            "score": f"{100 * self.design.slowing:g}% slowing on {self.score_label}",
            "event": f"a hazard ratio of {self.design.hazard_ratio:g} for {self.endpoint_label}",
        }
        return {kind: aim for kind, aim in aims.items() if f"{kind}_randomise" in self.plan.table}

    @property
    def covariates(self) -> str:
        """Those of ordinary adjustment."""
        return f"baseline {listed(self.adjusted_for)}" if self.adjusted_for else "nothing, as the table has none"

    def analysis(self, kind: str) -> str:
        """The one that the people to randomise are for."""
        return "log-rank test" if kind == "event" else ANALYSES[self.design.analysis]

    @property
    def change_decimals(self) -> int:
        """Enough for a score in points, or for a volume that changes by hundredths of a millilitre."""
        spread = self.plan.table["score_sd"].max()
        return next((places for places in (2, 3, 4) if spread >= 3 * 10 ** (1 - places)), 5)
