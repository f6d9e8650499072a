"""Whether forecasts that forecog did not make are possible ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import model_serializer

from forecog.errors import InputError
from forecog.learners.forecast import Forecast
from forecog.learners.protocol import Abilities, Learner, Predictor
from forecog.tasks import Examples, Landmarks

# Forecasts that were rounded to three decimals still pass.
_SLACK = 0.005


class Fault(NamedTuple):
    key: str
    """As in `Forecast.arrays`."""
    problem: str
    where: np.ndarray
    """True for each value at fault, in the shape of that array."""


def find_fault(forecast: Forecast) -> Fault | None:
    """The first thing that cannot be so in `forecast`, if there is one."""
    return next((fault for fault in _possible_faults(forecast) if fault.where.any()), None)


def _possible_faults(forecast: Forecast) -> Iterator[Fault]:
    for key, values in forecast.arrays().items():
        kind = key.partition("/")[0]
        if kind != "median_years":
            yield Fault(key, "is blank or not a number", ~np.isfinite(values))
        if kind in ("risk", "competing_risk", "stages", "classes"):
            yield Fault(key, "is not a chance between 0 and 1", (values < -1e-6) | (values > 1 + 1e-6))
        if kind in ("risk", "competing_risk"):
            fall = np.maximum.accumulate(values, axis=1) - values
            yield Fault(key, "falls with time, as a chance of survival would", fall > _SLACK)
    if forecast.risk is not None and forecast.competing_risk is not None:
        either = forecast.risk + forecast.competing_risk
        yield Fault("competing_risk", "and the endpoint's risk add up to more than 1", either > 1 + _SLACK)
    if forecast.classes is not None:
        astray = np.abs(forecast.classes.sum(axis=1, keepdims=True) - 1) > _SLACK
        yield Fault("classes", "do not add up to 1", np.broadcast_to(astray, forecast.classes.shape))
    for level, lows, highs in (("", forecast.lows, forecast.highs), ("_50", forecast.lows_50, forecast.highs_50)):
        for name in sorted(lows.keys() | highs.keys()):
            key = f"lows{level}/{name}" if name in lows else f"highs{level}/{name}"
            if name in lows and name in highs and name in forecast.scores:
                yield Fault(key, "lies above the interval's other end", lows[name] > highs[name])
            else:
                ends = lows[name] if name in lows else highs[name]
                yield Fault(key, "needs the score and both ends of its interval", np.ones_like(ends, dtype=bool))


class Guarded(Learner):
    """A user's own learner, whose forecasts are checked before anything is made of them."""

    stores = None

    label: str
    learner: Any

    def abilities(self) -> Abilities:
        return self.learner.abilities()

    def require_inputs(self, question: Any) -> None:
        if isinstance(self.learner, Learner):
            self.learner.require_inputs(question)

    def fit(self, examples: Examples, seed: int) -> Predictor:
        predictor = self.learner.fit(examples, seed)
        if not hasattr(predictor, "predict"):
            raise InputError(f'Model "{self.label}": fit must return an object with predict(landmarks, horizons).')
        promised = examples.question.outputs.keys() & self.abilities().outputs
        return _GuardedPredictor(self.label, predictor, frozenset(promised), len(examples.question.classes))

    @model_serializer
    def _plain_settings(self) -> dict[str, Any]:
        """Reports are shared, and a setting that is no plain value could be a table of people."""
        settings = dict(self.learner) if isinstance(self.learner, Learner) else {}
        return {name: value for name, value in settings.items() if isinstance(value, str | int | float)}


@dataclass(frozen=True, eq=False)
class _GuardedPredictor:
    label: str
    predictor: Predictor
    promised: frozenset[str]
    classes: int

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        forecast = self.predictor.predict(landmarks, horizons)
        if not isinstance(forecast, Forecast):
            raise self._error(f"predict gave a {type(forecast).__name__}. Return a forecog.Forecast")
        forecast = forecast.map(lambda values: np.asarray(values, dtype=float))
        arrays = forecast.arrays()
        for output in sorted(self.promised - {key.partition("/")[0] for key in arrays}):
            raise self._error(f"its abilities list {output}, which its forecast lacks. Give it, or leave it out")
        widths = {"median_years": (), "mean_years": (), "classes": (self.classes,)}
        for key, values in arrays.items():
            shape = (len(landmarks), *widths.get(key, (len(horizons),)))
            if values.shape != shape:
                raise self._error(f"{key} has the shape {values.shape}. Give {shape}, with a row a landmark")
        if fault := find_fault(forecast):
            raise self._error(f"{fault.key} {fault.problem}. Correct its predict method")
        return forecast

    def _error(self, problem: str) -> InputError:
        return InputError(f'Model "{self.label}": {problem}.')
