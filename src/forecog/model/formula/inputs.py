"""A formula's inputs: what each one is, and its value for each person."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecog.cohort import CATALOGUE, DIAGNOSES, Measure
from forecog.learners.cox import YEARS_FOLLOWED
from forecog.model.formula.schema import Input, Mistake
from forecog.model.summary import InputSummary
from forecog.tasks import Landmarks

_KNOWN = {
    **CATALOGUE,
    "diagnosis": Measure("diagnosis", "Diagnosis", "cognitive", "category", categories=tuple(DIAGNOSES)),
    YEARS_FOLLOWED: Measure(YEARS_FOLLOWED, "Time since the first visit", unit="years", low=0, high=80),
}


@dataclass(frozen=True)
class FormulaInput:
    """One input, with whatever its entry in the file leaves out taken from the catalogue."""

    measure: Measure
    entry: Input

    @classmethod
    def of(cls, name: str, entry: Input) -> FormulaInput:
        """The input called `name`, or a `Mistake` if its `entry` contradicts itself or what forecog reads."""
        known = _KNOWN.get(name)
        if known is None and name.lower() in _KNOWN:
            raise Mistake(("inputs", name), f'forecog calls this measure "{name.lower()}". Write it so here.')
        if known:
            _require_same_scale(known, entry)
        measure = known or Measure(name, name, kind="category" if entry.categories else "continuous")
        limits = {"low": min(entry.choices, default=entry.low), "high": max(entry.choices, default=entry.high)}
        stated = {"label": entry.label, "unit": entry.unit, "categories": tuple(entry.categories) or None, **limits}
        stated = {key: value for key, value in stated.items() if value is not None}
        measure = replace(measure, source=entry.measured_by, **stated)  # type: ignore[arg-type]
        if entry.choices and not known and all(choice.is_integer() for choice in entry.choices):
            measure = replace(measure, kind="whole")
        complete = cls(measure, entry)
        complete._require_consistent()
        return complete

    def read(self, landmarks: Landmarks) -> np.ndarray:
        """Each landmark's latest value: numbers with NaN for a gap, or categories with None."""
        if self.measure.name == YEARS_FOLLOWED:
            return landmarks.years_followed
        latest = landmarks.latest(self.measure.name)
        return latest.to_numpy(object, na_value=None) if self.measure.categories else latest.to_numpy(float)

    def impossible(self, values: np.ndarray) -> np.ndarray:
        """Which of `values` this input cannot take. A gap is not impossible."""
        if allowed := self.measure.categories or self.entry.choices:
            return pd.notna(values) & ~pd.Index(values).isin(allowed)
        low = -np.inf if self.measure.low is None else self.measure.low
        high = np.inf if self.measure.high is None else self.measure.high
        return (values < low) | (values > high)

    @property
    def allowed(self) -> str:
        """The values that it can take, in words. Blank if any number will do."""
        measure = self.measure
        if listed := measure.categories or tuple(f"{choice:g}" for choice in self.entry.choices):
            return " or ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
        if measure.low is not None and measure.high is not None:
            return f"{measure.low:g} to {measure.high:g}"
        limits = {"at least": measure.low, "at most": measure.high}
        return "".join(f"{words} {limit:g}" for words, limit in limits.items() if limit is not None)

    @property
    def typical(self) -> float | str:
        """A round value near the training people's mean, or else in the middle of what is known of its range."""
        entry, measure = self.entry, self.measure
        if measure.categories:
            return max(measure.categories, key=lambda category: entry.shares.get(category, 0))
        limits = [limit for limit in entry.usual or (measure.low, measure.high) if limit is not None]
        middle = next(value for value in (entry.mean, entry.if_absent, np.mean(limits or [1])) if value is not None)
        rounded = np.clip(float(f"{middle:.2g}"), measure.low, measure.high)
        return float(min(entry.choices, key=lambda choice: abs(choice - rounded), default=rounded))

    @property
    def summary(self) -> InputSummary:
        """What a model's card would say of it, with NaN for each figure that the formula leaves out."""
        entry, measure = self.entry, self.measure
        if measure.categories:
            shares = entry.shares or dict.fromkeys(measure.categories, np.nan)
            return InputSummary(measure, np.nan, self.typical, shares=shares)
        mean, sd = (np.nan if figure is None else figure for figure in (entry.mean, entry.sd))
        low, high = entry.usual or (None, None)
        return InputSummary(measure, np.nan, self.typical, mean, sd, low, high)

    def _require_consistent(self) -> None:
        measure, place = self.measure, ("inputs", self.measure.name)
        if measure.categories and (measure.low is not None or measure.high is not None or self.entry.usual):
            raise Mistake(place, f"{measure.name} has categories, so it can have no range. Remove one or the other.")
        for low, high in ((measure.low, measure.high), self.entry.usual or (None, None)):
            if low is not None and high is not None and low > high:
                raise Mistake(place, f"{measure.name} runs from {low:g} down to {high:g}. Put the lower limit first.")
        if self.entry.if_absent is not None:
            is_right_kind = isinstance(self.entry.if_absent, str) == bool(measure.categories)
            if not is_right_kind or self.impossible(np.array([self.entry.if_absent]))[0]:
                remedy = f"Give {self.allowed or 'a number'}."
                raise Mistake((*place, "if_absent"), f"{measure.name} cannot be {self.entry.if_absent!r}. {remedy}")


def _require_same_scale(known: Measure, entry: Input) -> None:
    """The reader gives a known measure in its own unit and categories, whatever a formula would like."""
    name, place = known.name, ("inputs", known.name)
    if known.unit and entry.unit and entry.unit.lower().rstrip("s") != known.unit.lower().rstrip("s"):
        raise Mistake(
            (*place, "unit"),
            f'forecog reads {name} in {known.unit}, not {entry.unit}. Write unit = "{known.unit}", '
            f'and convert it inside the terms if the formula needs another, as in "{name} * 1000".',
        )
    if entry.categories and known.kind != "category":
        raise Mistake((*place, "categories"), f'forecog reads {name} as a number. Use terms such as "{name} >= 1".')
    if known.kind == "category" and not (known.categories or entry.categories):
        raise Mistake(place, f'{name} is a category. List its values, as in categories = ["A", "B"].')
    if known.categories and (unknown := [each for each in entry.categories if each not in known.categories]):
        remedy = f"Choose from {', '.join(known.categories)}."
        raise Mistake((*place, "categories"), f'forecog never reads {name} as "{unknown[0]}". {remedy}')
