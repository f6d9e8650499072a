"""A model's recalibration for another cohort, and what the card says of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecog.learners import Forecast
from forecog.model.legacy import ClippedRiskCorrection
from forecog.model.risk_correction import RiskCorrection
from forecog.model.score_correction import ScoreCorrection
from forecog.tasks import DEMENTIA, Endpoint


@dataclass(frozen=True)
class Correction:
    """A few numbers for each output, which are 0 wherever the local people gave no good reason for a change."""

    risks: RiskCorrection | ClippedRiskCorrection | None
    scores: tuple[ScoreCorrection, ...]

    def apply(self, forecast: Forecast, years_followed: np.ndarray) -> Forecast:
        """The corrected `forecast`, whose horizons begin at 0, of landmarks with these `years_followed`."""
        forecast = self.risks.corrected(forecast, years_followed) if self.risks else forecast
        for score in self.scores:
            forecast = score.apply(forecast)
        return forecast

    def changes(self, endpoint: Endpoint) -> Iterator[str]:
        """In words, for a model of this `endpoint`."""
        if self.risks and self.risks.redated:
            yield "risks now of onset and not of its diagnosis, with their level and course in time refitted"
        elif self.risks:
            yield from self.risks.changes(endpoint)
        for each in self.scores:
            if any(each.terms):
                yield f"{each.score.label} {each.typical:+g} on average"
            if widening := each.widening[0]:
                yield f"{each.score.label} intervals {abs(2 * widening):.0%} {'wider' if widening > 0 else 'narrower'}"


@dataclass(frozen=True)
class Gain:
    """One figure for the local people, before and after. Each is corrected by an update fitted to the others."""

    metric: str
    label: str
    before: float
    after: float
    low: float | None = None
    """With `high`, the 95% interval of after less before."""
    high: float | None = None

    def __str__(self) -> str:
        if self.before == self.after:
            return f"{self.label} stays {self.after:.3g}"
        change = "" if self.low is None else f" (change {self.low:+.2g} to {self.high:+.2g})"
        return f"{self.label} from {self.before:.3g} to {self.after:.3g}{change}"


@dataclass(frozen=True)
class Update:
    people: int
    events: int
    """People who reached the endpoint."""
    layout: str
    synthetic: bool
    where: str | None
    correction: Correction
    gains: tuple[Gain, ...]

    def facts(self, endpoint: Endpoint | None) -> dict[str, str]:
        """As headings and plain sentences, for a model of this `endpoint`."""
        cohort = [f"{self.people:,} {'SYNTHETIC ' if self.synthetic else ''}people ({self.layout} layout)"]
        cohort += [f"where {self.where}"] if self.where else []
        cohort += [f"{self.events:,} reached {endpoint.label}"] if endpoint and self.correction.risks else []
        changes = "; ".join(self.correction.changes(endpoint or DEMENTIA))
        gains = "; ".join(map(str, self.gains))
        return {
            "Updated on": "; ".join(cohort),
            "Changes": changes or "none: these people gave no good reason for any",
            "Gain": f"cross-validated among them: {gains}" if gains else "too few people to tell",
        }
