"""What a formula's file may hold. Each class is one of its tables, and each field one of its keys."""

from __future__ import annotations

from typing import Annotated, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
    StringConstraints,
)

VERSION = 1
MAX_TERMS = 200
MAX_YEARS = 240

Text = Annotated[str, StringConstraints(max_length=2000)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Survival = Annotated[float, Field(gt=0, le=1)]

Number = TypeVar("Number")
Several = Annotated[
    list[Number],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    PlainSerializer(lambda values: values[0] if len(values) == 1 else values),
]
"""A list of numbers, which may be written without brackets if there is only one."""


class Table(BaseModel):
    """A table of the file. It is strict, so that `"0.5"` or `true` is never taken for a number."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Input(Table):
    """One thing that must be known about a person. A measure of the catalogue takes its defaults from there."""

    label: Text | None = None
    unit: Text | None = None
    categories: list[Text] = []
    choices: list[float] = []
    """The only numbers that it can be, such as 0 and 1 for no and yes."""
    low: float | None = None
    """With `high`, the limits of what is possible."""
    high: float | None = None
    usual: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    """The range in the training data."""
    mean: float | None = None
    """With `sd`, or for categories `shares`, what the training people were like. It changes no risk."""
    sd: NonNegativeFloat | None = None
    shares: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    if_absent: float | str | None = None
    """The value to use for a person who lacks this input."""
    measured_by: Text = ""
    """The assay or program, where another would give values on another scale."""


class Band(Table):
    """One row of a table of points: the risk at each horizon, for totals from `low` to `high` inclusive."""

    low: float | None = None
    high: float | None = None
    risk: Several[Probability]


class Equation(Table):
    """The terms of one cause, and what turns their sum into a risk."""

    intercept: float = 0.0
    coefficients: dict[str, Several[float]] = {}
    hazard_ratios: dict[str, Several[PositiveFloat]] = {}
    odds_ratios: dict[str, Several[PositiveFloat]] = {}
    points: dict[str, float] = {}
    baseline_survival: Several[Survival] | None = None
    baseline_hazard: Several[NonNegativeFloat] | None = None
    """Cumulative, as R's `basehaz` gives it."""
    bands: list[Band] = []
    recalibration: Annotated[list[float], Field(min_length=2, max_length=2)] = [0.0, 1.0]
    """What `update` did to a logistic model: `ln H` becomes the first number plus the second times `ln H`."""


class Imputation(Table):
    """Chained equations for the terms of absent inputs. Each list follows the order of the terms."""

    rounds: int = Field(ge=1, le=100)
    lows: list[float]
    highs: list[float]
    intercepts: list[float]
    weights: list[list[float]]
    """A row for each term: its equation's weight on every term."""


class Uncertainty(Table):
    directions: list[list[float]]
    """A square root of the parameters' covariance, with a row for each independent direction of error.

    For each cause in turn, a row holds the log-hazard of each interval and then the coefficient of each term.
    """


class Document(Table):
    """The whole file."""

    format: int = Field(VERSION, ge=1)
    name: Annotated[str, StringConstraints(min_length=1, max_length=200)]
    source: Annotated[Text, StringConstraints(min_length=1)]
    validation: Text = ""
    synthetic: bool = False

    kind: Literal["survival", "logistic", "points"]
    endpoint: Text = "dementia"
    confirmed: bool = False
    where: Text | None = None
    years: Several[PositiveFloat]
    between_years: Literal["blank", "constant hazard"] = "blank"
    allows_for_death: bool = False
    """Whether `risk` is already a cumulative incidence, as Fine and Gray's is. With `death` it need not be said."""

    inputs: Annotated[dict[str, Input], Field(min_length=1, max_length=MAX_TERMS)]
    means: dict[str, Several[float]] = {}
    risk: Equation
    death: Equation | None = None
    imputation: Imputation | None = None
    uncertainty: Uncertainty | None = None


Place = tuple[str | int, ...]
"""The keys that lead to a value in the file, such as `("risk", "coefficients", "age")`."""


class Mistake(ValueError):
    """Something in a formula that cannot be right, with its remedy. Whoever read the file adds the line."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place = place
