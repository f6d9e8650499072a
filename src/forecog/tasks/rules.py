"""The settings that define a task."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from forecog.tasks.question import Endpoint, TaskName
from forecog.tasks.settings import Settings

Protocol = Literal["default", "as-published"]


class ConversionSettings(Settings):
    delay_years: NonNegativeFloat = 0.0
    """Added to the time of each censored person: the paper's "delaying time"."""


class TrajectorySettings(Settings):
    score: str = "mmse"
    months: tuple[NonNegativeFloat, ...] = Field(default=(0.0, 6.0, 12.0, 24.0), min_length=1)
    """When the score is forecast. The class is that of the last of these."""
    window_months: PositiveFloat | None = None
    """How far a visit may be from its month. By default, half the way to the nearest other month."""

    @field_validator("months")
    @classmethod
    def _increasing(cls, months: tuple[float, ...]) -> tuple[float, ...]:
        if months[-1] == 0 or any(later <= earlier for earlier, later in pairwise(months)):
            raise ValueError("the months must increase, and the last must lie after baseline")
        return months


class ForecastSettings(Settings):
    scores: tuple[str, ...] | None = None
    """By default, those of MMSE, ADAS13, CDR-SB and ventricles that the cohort follows."""
    risk: bool = True
    """Whether to forecast the endpoint as well as the scores."""


class TaskSettings(Settings):
    task: TaskName = "forecast"
    protocol: Protocol = "default"
    """`as-published` applies a paper's own selection of people, which looks at later visits."""
    where: str | None = None
    """Who is included, by facts known at the landmark: `age >= 65 and apoe4 > 0`."""
    inputs: tuple[str, ...] = ()
    """Measures or modalities to use in place of the task's own choice."""
    exclude: tuple[str, ...] = ()
    endpoint: Endpoint = "dementia"
    confirmed: bool = False
    """Count the endpoint only once the next diagnosis agrees."""
    onset: Literal["visit", "midway"] = "visit"
    """Date the endpoint at the visit that found it, or midway from the diagnosis before."""
    conversion: ConversionSettings = ConversionSettings()
    trajectory: TrajectorySettings = TrajectorySettings()
    forecast: ForecastSettings = ForecastSettings()
