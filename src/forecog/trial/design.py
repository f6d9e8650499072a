"""The trial that is being planned: two arms, in which everyone has the same visits."""

from __future__ import annotations

from itertools import pairwise
from math import isclose
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, field_validator, model_validator

from forecog.tasks import Settings

MAX_CUTOFFS = 20
MAX_VISITS = 40
_MAX_YEARS = 40
_LONG_TRIAL = 5.0

Analysis = Literal["mmrm", "ancova", "slopes"]


def _share(value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError("give a share from 0 to under 1, such as 0.25 for 25%")
    return value


Share = Annotated[float, AfterValidator(_share)]


class TrialDesign(Settings):
    """The options of `forecog trial`, checked."""

    years: float | None = Field(None, gt=0, le=_MAX_YEARS)
    """By default the last of `visits`, or 3, or the nearest usual length that the cohort can speak to."""
    visits: tuple[NonNegativeFloat, ...] | None = Field(None, max_length=MAX_VISITS)
    """Months after randomisation."""
    cutoffs: tuple[Share, ...] | None = Field(None, max_length=MAX_CUTOFFS)
    """The least forecast risk, by the end of the trial, at which a person is enrolled."""
    hazard_ratio: float = Field(0.75, ge=0.01, le=0.99)
    """Of the endpoint, between whole arms. Treatment leaves the competing event alone."""
    score: str | None = None
    """The score or MRI measure to slow. By default CDR-SB, or else the run's first score."""
    slowing: Share = Field(0.25, ge=0.01)
    """The share of the score's mean decline that treatment prevents, at every visit. Practice is no part of it."""
    analysis: Analysis = "mmrm"
    """Of the score."""
    allocation: float = Field(1, ge=0.1, le=10)
    """People treated for each control."""
    dropout: Share = 0.05
    """The share of those still in the trial who leave it each year, apart from deaths."""
    power: Share = Field(0.8, ge=0.5)
    alpha: Share = Field(0.05, gt=0)
    """Two-sided."""
    size: int | None = Field(None, ge=20, le=1_000_000)
    """A number of people to randomise, for which the power and the smallest detectable effect are wanted."""
    screening_cost: NonNegativeFloat = 1000
    """Of each person screened."""
    yearly_cost: NonNegativeFloat = 10_000
    """Of each person randomised, for each year of the trial."""
    where: str | None = None
    """Who may be screened, by facts known at the landmark."""
    resamples: int = Field(1000, ge=20, le=10_000)
    seed: int = Field(0, ge=0)

    @field_validator("visits")
    @classmethod
    def _after_baseline(cls, months: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if months is None:
            return None
        if not any(months) or any(later <= earlier for earlier, later in pairwise(months)):
            raise ValueError("give months in increasing order, such as 6 12 18")
        return tuple(month for month in months if month)

    @field_validator("analysis", mode="before")
    @classmethod
    def _in_any_case(cls, name: object) -> object:
        return name.lower() if isinstance(name, str) else name

    @model_validator(mode="after")
    def _consistent(self) -> TrialDesign:
        if self.alpha >= self.power:
            raise ValueError("The power must be greater than alpha")
        if self.visits and self.years and not isclose(self.visits[-1], 12 * self.years, rel_tol=0.01):
            raise ValueError(
                f"The last of --visits is month {self.visits[-1]:g}, and --years {self.years:g} ends at month "
                f"{12 * self.years:g}. Leave out --years"
            )
        return self

    @property
    def asked_years(self) -> float | None:
        """The length that the user gave, by `visits` or by `years`."""
        return self.visits[-1] / 12 if self.visits else self.years

    @property
    def has_costs(self) -> bool:
        """Whether both costs are the user's own, rather than placeholders."""
        return {"screening_cost", "yearly_cost"} <= self.model_fields_set

    @property
    def shares(self) -> tuple[float, float]:
        """Of the people randomised: the controls, and the treated."""
        return 1 / (1 + self.allocation), self.allocation / (1 + self.allocation)

    def schedule(self, years: float) -> np.ndarray:
        """The visits in years. By default half-yearly, or yearly in a long trial, with the last at `years`."""
        if self.visits:
            return np.array(self.visits) / 12
        gap = 1.0 if years > _LONG_TRIAL else 0.5
        return np.append(np.arange(gap, years - gap / 4, gap), years)
