"""Everything that a trial's report shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from forecog.cohort import Measure
from forecog.report.wording import when
from forecog.tasks import Endpoint, Question
from forecog.trial import SampleSizes, TrialDesign

ANALYSES = {"mmrm": "MMRM", "ancova": "ANCOVA", "slopes": "difference in slopes"}


@dataclass(frozen=True, eq=False, kw_only=True)
class TrialContent:
    """A plan's figures, and the facts about its run that the templates need to describe them."""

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
    onset_words: str
    """How the run dates the endpoint."""
    dated_at_visit: bool
    """Whether it dates it at the visit that found it, and not at onset."""
    counts_deaths: bool
    """Whether anyone dies in the planned trial."""
    score: Measure | None
    adjusted_for: tuple[str, ...]
    has_risk: bool
    unseen: bool
    """Whether the model is known not to have learned from the people whom it screens."""
    run_warnings: Sequence[str]
    protocol: str
    synthetic: bool

    @property
    def basis(self) -> str:
        """Whose forecasts of whom the plan rests on."""
        forecasts = "Held-out forecasts" if self.unseen else "Forecasts"
        at_risk = f" at risk of {self.endpoint.label}" if self.endpoint else ""
        where = f", where {self.design.where}" if self.design.where else ""
        return f"{forecasts} by {self.model} of {self.plan.table['people'][0]:,.0f} people{at_risk}{where}"

    @property
    def has_cutoffs(self) -> bool:
        """Whether the plan has a row besides the one with everyone."""
        return len(self.plan.table) > 1

    @property
    def withholds_figures(self) -> bool:
        """Whether some row lacks a size."""
        return bool(self.plan.table[["passing", *(f"{kind}_randomise" for kind in self.aims)]].isna().any(axis=None))

    @property
    def length(self) -> str:
        """The trial's length, in months if its visits were given so."""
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

    def analysis(self, kind: str) -> str:
        """The one that the people to randomise are for."""
        return "log-rank test" if kind == "event" else ANALYSES[self.design.analysis]

    @property
    def change_decimals(self) -> int:
        """Enough for a score in points, or for a volume that changes by hundredths of a millilitre."""
        spread = self.plan.table["score_sd"].max()
        return next((places for places in (2, 3, 4) if spread >= 3 * 10 ** (1 - places)), 5)
