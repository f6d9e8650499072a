"""The trial that is being planned: two arms, in which everyone has the same visits."""

from __future__ import annotations

from itertools import pairwise
from math import isclose
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, field_validator, model_validator

from forecog.errors import InputError
from forecog.tasks import Endpoint, Event, Examples, Settings
from forecog.trial.changes import Changes

MAX_CUTOFFS = 20
MAX_VISITS = 40
_MAX_YEARS = 40
_LONG_TRIAL = 5.0

Analysis = Literal["mmrm", "ancova", "slopes"]

FEWEST_PEOPLE = 20
FEWEST_AT_THE_END = 10
USUAL_YEARS = (3.0, 5.0, 2.0, 10.0, 1.0)
_USUAL_EVENTS = 20
_EARLINESS, _LATENESS = 0.95, 1.15
"""A visit between these shares of the trial's length counts as being at its end."""
_SHORTEST = 1 / 3
"""As a share of the time until people were first seen again."""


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


def choose_length(
    examples: Examples, landmarks: np.ndarray, design: TrialDesign, changes: Changes | None, endpoint: Endpoint | None
) -> tuple[float, str]:
    """Settle the trial's length: the one asked for, or else the first usual one that the cohort supports.

    Parameters
    ----------
    examples
        The run's landmarks and outcomes.
    landmarks
        The candidates' positions among them.
    design
        The trial.
    changes
        The candidates' changes in the score, if there is one.
    endpoint
        The event to delay, if there is one.

    Returns
    -------
    tuple
        The length in years, and the reason if it is neither what was asked for nor the most usual.
    """
    time, event = examples.time[landmarks], examples.event[landmarks]
    followed = np.where(event != Event.COMPETING, time, 0) if endpoint else np.zeros(len(time))
    followed = np.maximum(followed, changes.last_measured) if changes else followed
    longest = float(np.sort(followed)[-FEWEST_AT_THE_END])
    if not longest:
        raise InputError(
            f"Fewer than {FEWEST_AT_THE_END} of these people were seen again, so no trial can be planned from them. "
            "Use a cohort with more follow-up, or another --score."
        )
    if asked := design.asked_years:
        _require_length(asked, longest, design, changes)
        return asked, ""
    if examples.question.horizons:
        return examples.question.horizons[-1], ""

    usual = USUAL_YEARS[0]
    possible = [years for years in USUAL_YEARS if _EARLINESS * years <= longest] or [_whole_months(longest) / 12]
    eventful = [years for years in possible if np.sum((event == Event.ENDPOINT) & (time <= years)) >= _USUAL_EVENTS]
    years = (eventful if endpoint and eventful else possible)[0]
    if years == usual:
        return years, ""
    if endpoint and usual in possible:
        return years, f"the cohort's visits found {endpoint.label} in under {_USUAL_EVENTS} people by year {usual:g}"
    return years, f"fewer than {FEWEST_AT_THE_END} people were followed for {usual:g} years"


def reach_the_end(last_seen: np.ndarray, years: float) -> bool:
    """Whether enough of some people, each `last_seen` at some time, were followed for a trial of `years`."""
    return bool(np.sum(last_seen >= _EARLINESS * years) >= FEWEST_AT_THE_END)


def ends_before_next_score(changes: Changes | None, years: float) -> bool:
    """Whether a trial of `years` ends well before the cohort's `changes` begin."""
    return changes is not None and changes.soonest(FEWEST_PEOPLE) > _LATENESS * years


def _require_length(asked: float, longest: float, design: TrialDesign, changes: Changes | None) -> None:
    if _EARLINESS * asked > longest:
        remedy = f"End --visits by month {_whole_months(longest):g}"
        if not design.visits:
            remedy = f"Give --years {np.floor(10 * longest) / 10 or longest:g} or less"
        length = f"{12 * asked:g} months" if design.visits else f"{asked:g} years"
        raise InputError(f"Too few people were followed for {length}: fewer than {FEWEST_AT_THE_END}. {remedy}.")
    if changes and asked < _SHORTEST * (soonest := changes.soonest(FEWEST_PEOPLE)):
        raise InputError(
            f"The trial ends at month {12 * asked:g}, and {changes.score.label} was hardly measured again before "
            f"month {12 * soonest:.0f}. Plan a longer trial. Note that --visits are in months."
        )


def _whole_months(years: float) -> float:
    return float(np.floor(12 * years) or round(12 * years, 2))
