"""What a predictor returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from forecog.errors import ForecogError
from forecog.stats.integration import LogHazards
from forecog.tasks import Question

_TIMELESS = ("median_years", "mean_years", "classes")
RISK_PARTS = ("risk", "competing_risk", "median_years", "mean_years", "risk_error", "competing_risk_error")
"""The parts of a forecast that follow from hazards."""
Z_90 = 1.6448536269514722


@dataclass(frozen=True, eq=False)
class Forecast:
    """Forecasts as arrays, which is what a `Learner`'s predictor returns.

    A predictor fills in the parts that it has, and the others stay None or empty. Unless it says otherwise, each array
    has a row for each landmark (a visit that a forecast starts from) and a column for each horizon.

    Examples
    --------
    >>> forecog.Forecast(np.array([1.0, 3.0]), risk=np.array([[0.05, 0.2], [0.3, 0.6]]))
    """

    horizons: np.ndarray
    """Years from each landmark, increasing."""
    risk: np.ndarray | None = None
    """The chance of the endpoint by each horizon."""
    competing_risk: np.ndarray | None = None
    """The chance of the competing event, before the endpoint, by each horizon."""
    median_years: np.ndarray | None = None
    """The years until each landmark's risk reaches one half, or NaN if that is beyond the training follow-up."""
    mean_years: np.ndarray | None = None
    """Each landmark's mean years alive and free of the endpoint, counting no further than the training follow-up."""
    classes: np.ndarray | None = None
    """The probability of each class, as landmarks by classes."""
    stages: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The probability of each later diagnosis, by its name. With `competing_risk` they sum to one."""
    scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The central forecast of each score, by its name."""
    lows: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The lower end of each score's 90% interval."""
    highs: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The upper end of each score's 90% interval."""
    lows_50: Mapping[str, np.ndarray] = field(default_factory=dict)
    """With `highs_50`, the 50% interval that TADPOLE scores."""
    highs_50: Mapping[str, np.ndarray] = field(default_factory=dict)
    means: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each score's expected value, where the central forecast is a median."""
    risk_error: np.ndarray | None = None
    """How much the risk would vary between training cohorts: the standard error of `log(-log(1 - risk))`."""
    competing_risk_error: np.ndarray | None = None
    hazards: LogHazards | None = None
    """What the risks were integrated from. It is not among the `arrays`, and is dropped wherever they are rebuilt."""

    @property
    def expected_scores(self) -> dict[str, np.ndarray]:
        """Unrounded, as a trial's covariate should be."""
        return {name: self.means.get(name, central) for name, central in self.scores.items()}

    def arrays(self) -> dict[str, np.ndarray]:
        """List the parts that are filled in.

        Returns
        -------
        dict[str, numpy.ndarray]
            Every array that has a row for each landmark, under a flat name such as `risk` or `scores/mmse`.
        """
        flat: dict[str, np.ndarray] = {}
        for part in fields(self)[1:-1]:
            value = getattr(self, part.name)
            if isinstance(value, Mapping):
                flat |= {f"{part.name}/{name}": array for name, array in value.items()}
            elif value is not None:
                flat[part.name] = value
        return flat

    @classmethod
    def from_arrays(cls, horizons: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Forecast:
        """Put a forecast together from its `arrays`.

        Parameters
        ----------
        horizons
            The years from each landmark, in increasing order.
        arrays
            The parts, under the flat names that `arrays` gives them.

        Returns
        -------
        Forecast
            A new forecast.
        """
        parts: dict = {}
        for key, array in arrays.items():
            part, nested, name = key.partition("/")
            parts[part] = {**parts.get(part, {}), name: array} if nested else array
        return cls(horizons, **parts)

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Forecast:
        """Apply one function to every part.

        Parameters
        ----------
        change
            A function from an array, whose first axis is the landmarks, to its replacement.

        Returns
        -------
        Forecast
            A new forecast.
        """
        return self.from_arrays(self.horizons, {key: change(array) for key, array in self.arrays().items()})

    def take(self, landmarks: np.ndarray) -> Forecast:
        """Keep some of the landmarks.

        Parameters
        ----------
        landmarks
            Their positions, or a mask.

        Returns
        -------
        Forecast
            A new forecast.
        """
        return self.map(lambda array: array[landmarks])

    def interpolated(self, horizons: np.ndarray) -> Forecast:
        """Read the forecast at other horizons. It is linear between the present ones, and level beyond them.

        Parameters
        ----------
        horizons
            The years to read it at.

        Returns
        -------
        Forecast
            A new forecast.
        """
        arrays = {
            key: array if key in _TIMELESS else interpolate(self.horizons, array, horizons)
            for key, array in self.arrays().items()
        }
        return self.from_arrays(horizons, arrays)

    def within(self, follow_up: float, of_scores: Mapping[str, float] | None = None) -> Forecast:
        """Blank whatever lies beyond the training follow-up.

        Parameters
        ----------
        follow_up
            The last horizon that has a forecast, in years.
        of_scores
            The last such horizon for any score that was followed for a different time, by its name.

        Returns
        -------
        Forecast
            A new forecast.
        """
        arrays = self.arrays()
        for key in arrays.keys() - _TIMELESS:
            limit = (of_scores or {}).get(key.partition("/")[2], follow_up)
            if self.horizons[-1] > limit:
                arrays[key] = np.where(self.horizons > limit, np.nan, arrays[key])
        return self.from_arrays(self.horizons, arrays)

    def answering(self, question: Question) -> Forecast:
        """Keep the parts that a run asks for, with the stages and the scores in the run's order.

        Parameters
        ----------
        question
            The outcomes that the run forecasts.

        Returns
        -------
        Forecast
            A new forecast.
        """
        stages = {name: self.stages[name] for name in question.stages if name in self.stages}
        scores = {score.name: self.scores[score.name] for score in question.scores if score.name in self.scores}
        asked = replace(self, stages=stages, scores=scores, classes=self.classes if question.classes else None)
        if question.endpoint:
            return asked
        no_risks: dict = dict.fromkeys(RISK_PARTS)
        return replace(asked, **no_risks)

    @classmethod
    def concatenate(cls, forecasts: Sequence[Forecast]) -> Forecast:
        """Stack the forecasts of several folds.

        Parameters
        ----------
        forecasts
            Forecasts at the same horizons. One that lacks a competing risk, while others have it, comes from a fold
            that saw no such event, and gets zeros.

        Returns
        -------
        Forecast
            The landmarks of each forecast, one after another.
        """
        parts = [forecast.arrays() for forecast in forecasts]
        if any("competing_risk" in part for part in parts):
            parts = [{"competing_risk": np.zeros_like(part["risk"])} | part for part in parts]
        if any(part.keys() != parts[0].keys() for part in parts):
            raise ForecogError("Some folds could not forecast every outcome. Use fewer folds, or more people.")
        joined = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return cls.from_arrays(forecasts[0].horizons, joined)


def risk_interval(risk: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 90% interval of a risk: `1 - (1 - risk) ** exp(±1.645 error)`, where `error` is `Forecast.risk_error`."""
    low, high = (1 - (1 - risk.clip(0, 1)) ** np.exp(sign * Z_90 * error.clip(max=20)) for sign in (-1, 1))
    return np.where(np.isnan(error), np.nan, low), np.where(np.isnan(error), np.nan, high)


def interpolate(known_times: np.ndarray, curves: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each row of `curves` at `times`: linear between `known_times`, and level outside them.

    `times` is one list for every row, or a row of times for each. A known time keeps its value beside a blank one.
    """
    position = np.atleast_2d(np.interp(times, known_times, np.arange(len(known_times))))
    before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
    if len(position) == 1:
        first, second = curves.take(before[0], axis=1), curves.take(after[0], axis=1)
    else:
        first, second = np.take_along_axis(curves, before, axis=1), np.take_along_axis(curves, after, axis=1)
    return first + (position - before) * (second - first)
