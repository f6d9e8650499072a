"""The trial that is being planned: two equal arms, each person followed for the same time."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from forecog.tasks import Settings

MAX_CUTOFFS = 20


def _share(value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError("give a share from 0 to under 1, such as 0.25 for 25%")
    return value


Share = Annotated[float, AfterValidator(_share)]


class TrialDesign(Settings):
    years: PositiveFloat | None = None
    """By default 3, or the nearest usual length that the cohort can speak to."""
    cutoffs: tuple[Share, ...] | None = Field(None, max_length=MAX_CUTOFFS)
    """The least forecast risk, by the end of the trial, at which a person is enrolled."""
    hazard_ratio: float = Field(0.75, ge=0.01, le=0.99)
    """Of the endpoint, between whole arms. Treatment leaves the competing event alone."""
    score: str | None = None
    slowing: Share = Field(0.25, ge=0.01)
    """The share of the score's mean worsening that treatment prevents."""
    dropout: Share = 0.05
    """The share of those still in the trial who leave it each year, apart from deaths."""
    power: Share = Field(0.8, ge=0.5)
    alpha: Share = Field(0.05, gt=0)
    """Two-sided."""
    screening_cost: NonNegativeFloat = 1000
    """Of each person screened."""
    yearly_cost: NonNegativeFloat = 10_000
    """Of each person randomised, for each year of the trial."""
    where: str | None = None
    """Who may be screened, by facts known at the landmark."""
    resamples: int = Field(1000, ge=20, le=10_000)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _attainable(self) -> TrialDesign:
        if self.alpha >= self.power:
            raise ValueError("The power must be greater than alpha")
        return self
