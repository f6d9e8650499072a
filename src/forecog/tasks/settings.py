"""The base of every group of settings, frozen and strict about unknown keys, and the settings that define a task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from forecog.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_list(cls, value: Any, info: ValidationInfo) -> Any:
        """Where a list is wanted, a single value is a list of one, and commas separate names."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        if tuple not in map(get_origin, (annotation, *get_args(annotation))):
            return value
        values = (value,) if isinstance(value, str | int | float) else value
        if isinstance(values, list | tuple) and all(isinstance(each, str) for each in values):
            return tuple(name for each in values for name in map(str.strip, each.split(",")) if name)
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, place: str = "") -> Self:
        """Settings from a user's values, or one error that lists every bad key. `place` prefixes the keys."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError("\n".join(cls._describe(problem, place) for problem in error.errors())) from None

    @classmethod
    def _describe(cls, problem: Mapping[str, Any], place: str) -> str:
        key = ".".join(part for part in (place, *problem["loc"]) if part and isinstance(part, str))
        if problem["type"] != "extra_forbidden":
            message = problem["msg"].removeprefix("Value error, ")
            return f"Setting {key} = {problem['input']!r}: {message}." if problem["loc"] else f"{message}."
        owner: Any = cls
        for group in problem["loc"][:-1]:
            owner = owner.model_fields[group].annotation
        guess = get_close_matches(problem["loc"][-1], owner.model_fields, n=1)
        remedy = f'Did you mean "{guess[0]}"?' if guess else f"Choose from: {', '.join(owner.model_fields) or 'none'}."
        return f'There is no setting "{key}". {remedy}'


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


@dataclass(frozen=True)
class StudyProtocol:
    """A way to choose a study's people and date their onsets. It names the results that were got that way."""

    name: str
    label: str
    """What a report calls it."""
    selection: str = ""
    """How its choice of people looks into the future, which goes with every figure. Blank if it does not."""

    @property
    def follows_paper(self) -> bool:
        """Whether a task applies its paper's own rules, which exclude people for what their later visits show."""
        return bool(self.selection)


_BY_LATER_VISITS = "people selected by their later visits"
DEFAULT_PROTOCOL = StudyProtocol("default", "Default protocol")
AS_PUBLISHED = StudyProtocol("as-published", f"As published: {_BY_LATER_VISITS}", _BY_LATER_VISITS)
ONSET_MIDWAY = StudyProtocol("onset-midway", "Onset dated midway between visits")
"""The default protocol again, as a check of how much the dating of onsets matters."""


def find_protocol(name: str) -> StudyProtocol:
    """The protocol of that `name`. Any other label of results, such as a paper's own figures, stands for itself."""
    known = {protocol.name: protocol for protocol in (DEFAULT_PROTOCOL, AS_PUBLISHED, ONSET_MIDWAY)}
    return known.get(name) or StudyProtocol(name, name)


class TaskSettings(Settings):
    task: str = "forecast"
    protocol: Literal["default", "as-published"] = "default"
    """`as-published` applies a paper's own selection of people, which looks at later visits."""
    where: str | None = None
    """Who is included, by facts known at the landmark: `age >= 65 and apoe4 > 0`."""
    inputs: tuple[str, ...] = ()
    """Measures or modalities to use in place of the task's own choice."""
    exclude: tuple[str, ...] = ()
    baseline_only: bool = False
    """Forecast from each person's first visit alone, as the papers' tasks always do."""
    endpoint: str = "dementia"
    confirmed: bool = False
    """Count the endpoint only once the next diagnosis agrees."""
    onset: Literal["auto", "interval", "symptoms", "exact", "visit", "midway"] = "auto"
    """How people were watched, as an `Observation`. By default the pattern that the visits show."""
    conversion: ConversionSettings = ConversionSettings()
    trajectory: TrajectorySettings = TrajectorySettings()
    forecast: ForecastSettings = ForecastSettings()

    @property
    def follows_paper(self) -> bool:
        """Whether people are chosen, and onsets dated, as in the task's paper."""
        return find_protocol(self.protocol).follows_paper
