"""How many people it takes to develop a model of risk, by Riley's criteria."""

from __future__ import annotations

import math
from dataclasses import dataclass

from forecog.stats import headcount
from forecog.tasks.examples import Event, Examples

CAUTIOUS_STRENGTH = 0.15
"""The Nagelkerke R² to assume when nothing is known of how well the inputs forecast."""
LEAST_SHRINKAGE = 0.9
MOST_OPTIMISM = 0.05


@dataclass(frozen=True)
class SampleSize:
    """The people and events that a cohort has, beside those that a regression on its inputs would need."""

    people: int
    events: int
    parameters: int

    @classmethod
    def of(cls, examples: Examples) -> SampleSize | None:
        """Count the people at risk, their events and the inputs' parameters. None if no risk can be learned."""
        person = examples.person
        events = headcount(person[examples.at_risk & (examples.event == Event.ENDPOINT)])
        parameters = _parameters(examples) if events else 0
        return cls(headcount(person[examples.at_risk]), events, parameters) if parameters else None

    def people_needed(self, strength: float = CAUTIOUS_STRENGTH) -> int:
        """The people needed if the model's Nagelkerke R² is `strength`, and events are as common as here."""
        event_share = self.events / self.people
        return riley_sample_size(self.parameters, strength * largest_r_squared(event_share), event_share)

    def events_needed(self, strength: float = CAUTIOUS_STRENGTH) -> int:
        """The events that `people_needed` would have."""
        return math.ceil(self.people_needed(strength) * self.events / self.people)

    def __str__(self) -> str:
        return (
            f"By Riley's criteria, {self.parameters:,} parameter{'s need' if self.parameters > 1 else ' needs'} about "
            f"{self.people_needed():,} people and {self.events_needed():,} events, if the model proves weak "
            f"(Nagelkerke R-squared {CAUTIOUS_STRENGTH}). There are {self.people:,} and {self.events:,}."
        )


def riley_sample_size(parameters: int, r_squared: float, event_share: float, shrinkage: float = LEAST_SHRINKAGE) -> int:
    r"""The fewest people from whom to develop a regression model of a time to an event, as pmsampsize gives it.

    With $p$ parameters, a model's coefficients are expected to need shrinking by a factor $S$ when there are
    $n = p / ((S - 1) \ln(1 - R^2 / S))$ people. The first criterion asks for $S$ of at least `shrinkage`. The second
    asks that the apparent Nagelkerke R² be at most 0.05 too high, which means $S \ge R^2 / (R^2 + 0.05 R^2_{max})$.

    Parameters
    ----------
    parameters
        The candidate parameters: one for a number, and one fewer than its levels for a category.
    r_squared
        The Cox-Snell R² that the model is expected to have.
    event_share
        The share of people who have the event during follow-up: the event rate times the mean follow-up.
    shrinkage
        The least acceptable shrinkage factor.

    Returns
    -------
    int
        The number of people that meets both criteria.
    """
    for_little_optimism = r_squared / (r_squared + MOST_OPTIMISM * largest_r_squared(event_share))
    return max(
        math.ceil(parameters / ((factor - 1) * math.log(1 - r_squared / factor)))
        for factor in (shrinkage, for_little_optimism)
    )


def largest_r_squared(event_share: float) -> float:
    """The Cox-Snell R² of a perfect model, from the null model's log-likelihood for each person."""
    log_likelihood = event_share * math.log(event_share) - event_share
    return 1 - math.exp(2 * log_likelihood)


def _parameters(examples: Examples) -> int:
    """An input that is the same for everyone has none."""
    known = examples.landmarks.known
    total = 0
    for measure in examples.question.inputs:
        values = known[measure.name]
        total += max(values.nunique() - 1, 0) if measure.kind == "category" else int(values.max() > values.min())
    return total
