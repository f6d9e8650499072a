"""A formula as a predictor: from inputs to terms, from terms to hazards, and from hazards to risks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.learners import Forecast
from forecog.learners.hazards import integrate
from forecog.model.formula import terms
from forecog.model.formula.inputs import FormulaInput
from forecog.model.formula.kinds import KINDS, Kind
from forecog.model.formula.schema import MAX_TERMS, MAX_YEARS, Document, Mistake, Place
from forecog.stats.integration import LogHazards
from forecog.tasks import Landmarks, WhatIfs, find_endpoint
from forecog.tasks.where import Condition

_SAME_YEAR = 1e-6


@dataclass(frozen=True, eq=False)
class Cause:
    """The equation of the endpoint, or of the event that competes with it."""

    kind: Kind
    coefficients: np.ndarray
    """One for each of the formula's terms, with 0 for those of the other cause alone."""
    columns: dict[str, list[int]]
    """For each of its own terms as written, the positions of the coefficients. A spline has several."""


class Formula:
    """A checked formula, which forecasts like any fitted predictor.

    For each cause, a person's total is `intercept + sum(coefficient * (term - mean))`. The formula's kind turns that
    into a cumulative hazard at each of its `years`, and the hazard is taken as constant between them.

    Parameters
    ----------
    document
        The contents of its file. `Mistake` is raised if they contradict each other.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self.years = np.array(document.years)
        self.inputs = {name: FormulaInput.of(name, entry) for name, entry in document.inputs.items()}
        self.terms: dict[terms.Tree, str] = {}
        """Each term as it is written, in the order of first appearance."""
        self._require_sound_heading()

        equations = {"risk": document.risk} | ({"death": document.death} if document.death else {})
        kinds = [KINDS[document.kind](equation, cause, self.years) for cause, equation in equations.items()]
        parsed = [(kind, *self._add_terms(kind)) for kind in kinds]
        self.causes = [Cause(kind, self._by_term(weights), columns) for kind, weights, columns in parsed]
        self.means = self._by_term(self._means())
        self._require_sound_parts()

    @property
    def allows_for_death(self) -> bool:
        """Whether its risk is of onset before death, and not of onset in someone who is sure to live."""
        return self.document.allows_for_death or len(self.causes) > 1

    @property
    def is_continuous(self) -> bool:
        """Whether it gives a risk at any time up to its last year, and not only at its own years."""
        return self.document.between_years != "blank"

    @cached_property
    def covariance(self) -> np.ndarray | None:
        """Of the parameters, which are for each cause the log-hazard of each interval and then the coefficients."""
        if not self.document.uncertainty:
            return None
        directions = np.array(self.document.uncertainty.directions)
        return directions.T @ directions

    def gives(self, horizons: np.ndarray) -> np.ndarray:
        """Which of `horizons` it has a risk for. Every formula has one at 0."""
        if self.is_continuous:
            return horizons <= self.years[-1] + _SAME_YEAR
        return np.abs(horizons[:, None] - np.append(0, self.years)).min(axis=1) < _SAME_YEAR

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        """The risks of `landmarks` at `horizons`, blank for the people in `refusals` and at horizons not given."""
        values, _ = self.term_values(self._read(landmarks))
        hazards, errors = self.log_hazards(values), None
        if self.covariance is not None and not isinstance(landmarks, WhatIfs):
            errors = hazards.errors(horizons, values - self.means, self.covariance)
        forecast = integrate(hazards, horizons, errors)
        if self.is_continuous:
            return forecast
        forecast = replace(forecast, median_years=None, mean_years=None)
        return replace(forecast.map(lambda curves: np.where(self.gives(horizons), curves, np.nan)), hazards=hazards)

    def refusals(self, landmarks: Landmarks) -> np.ndarray:
        """For each of `landmarks`, why the formula gives it no risk, or an empty text."""
        values, reasons = self.term_values(self._read(landmarks))
        unanswered = np.isnan(self.log_hazards(values).values).any(axis=(1, 2))
        return np.where((reasons == "") & unanswered, "the total of points is outside the formula's table", reasons)

    def term_values(self, people: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """People by terms, from the values of each input; and the reason that a person's row is NaN, or no text."""
        reasons = np.full(len(next(iter(people.values()))), "", dtype=object)

        def refuse(rows: np.ndarray, reason: str) -> None:
            reasons[rows & (reasons == "")] = reason

        given, absent, lacking = {}, {}, {}
        for name, each in self.inputs.items():
            values = people[name]
            absent[name] = pd.isna(values)
            given[name] = (
                values if each.entry.if_absent is None else np.where(absent[name], each.entry.if_absent, values)
            )
            lacking[name] = pd.isna(given[name])
            refuse(each.impossible(values), f"the formula takes {name} only as {each.allowed}")
            if not self.document.imputation:
                refuse(lacking[name], f"{name} is not given, and the formula has no value to use for it")

        columns, gaps = np.empty((2, len(reasons), len(self.terms)))
        for position, (tree, text) in enumerate(self.terms.items()):
            columns[:, position] = terms.evaluate(tree, given, absent)
            gaps[:, position] = np.any([lacking[name] for name in terms.inputs_of(tree)], axis=0)
            refuse(~np.isfinite(columns[:, position]) & (gaps[:, position] == 0), f'the term "{text}" has no value')
        columns = self._imputed(np.nan_to_num(columns, posinf=0, neginf=0), gaps == 1)
        return np.where((reasons == "")[:, None], columns, np.nan), reasons

    def log_hazards(self, values: np.ndarray) -> LogHazards:
        """The hazards of people whose terms have these `values`."""
        cumulative = [
            cause.kind.cumulative_hazards(cause.kind.equation.intercept + (values - self.means) @ cause.coefficients)
            for cause in self.causes
        ]
        hazards = LogHazards.from_steps(np.append(0, self.years), np.diff(np.stack(cumulative, axis=1), prepend=0))
        return LogHazards.capped(hazards.edges, hazards.values, self.years[-1])

    def _read(self, landmarks: Landmarks) -> dict[str, np.ndarray]:
        return {name: each.read(landmarks) for name, each in self.inputs.items()}

    def _imputed(self, values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Each gap starts at its term's mean, and is then estimated from all the other terms, round after round."""
        if not (imputation := self.document.imputation):
            return values
        values = np.where(gaps, self.means, values)
        for position in np.tile(np.flatnonzero(gaps.any(axis=0)), imputation.rounds):
            rows = gaps[:, position]
            expected = imputation.intercepts[position] + (values[rows] - self.means) @ imputation.weights[position]
            values[rows, position] = expected.clip(imputation.lows[position], imputation.highs[position])
        is_category = [isinstance(tree, tuple) and tree[0] == "is" for tree in self.terms]
        return np.where(is_category, values.clip(0, 1), values)

    def _columns(self, text: str, numbers: float | list[float], place: Place) -> Iterator[tuple[terms.Tree, float]]:
        """The columns that a term stands for, each with its one of `numbers`."""
        try:
            trees = terms.parse(text, {name: each.measure.categories for name, each in self.inputs.items()})
        except terms.TermError as error:
            raise Mistake(place, str(error)) from None
        if not all(any(terms.inputs_of(tree)) for tree in trees):
            raise Mistake(place, f'"{text}" names no input. Give a constant as the intercept.')
        if len(trees) != np.size(numbers):
            wanted = f"a list of {len(trees)} numbers, one fewer than its knots" if len(trees) > 1 else "one number"
            raise Mistake(place, f'"{text}" needs {wanted}.')
        return zip(trees, np.atleast_1d(numbers).tolist(), strict=True)

    def _add_terms(self, kind: Kind) -> tuple[dict[terms.Tree, float], dict[str, list[int]]]:
        """Add one equation's terms to `terms`, and return their coefficients and their positions."""
        coefficients: dict[terms.Tree, float] = {}
        columns: dict[str, list[int]] = {}
        for table in kind.weights:
            for text, numbers in getattr(kind.equation, table).items():
                place = (kind.cause, table, text)
                for order, (tree, number) in enumerate(self._columns(text, numbers, place)):
                    if tree in coefficients:
                        raise Mistake(place, f'"{text}" repeats the term "{self.terms[tree]}". Remove one of them.')
                    coefficients[tree] = np.log(number) if table.endswith("ratios") else number
                    self.terms.setdefault(tree, text + "'" * order)
                    columns.setdefault(text, []).append(list(self.terms).index(tree))
                if len(self.terms) > MAX_TERMS:
                    raise Mistake(place, f"A formula may have at most {MAX_TERMS:,} terms. Remove some.")
        return coefficients, columns

    def _means(self) -> dict[terms.Tree, float]:
        means: dict[terms.Tree, float] = {}
        for text, numbers in self.document.means.items():
            means |= self._columns(text, numbers, ("means", text))
            if not means.keys() <= self.terms.keys():
                raise Mistake(("means", text), f'"{text}" is not one of the terms. Write it as it stands under [risk].')
        return means

    def _by_term(self, numbers: dict[terms.Tree, float]) -> np.ndarray:
        return np.array([numbers.get(tree, 0.0) for tree in self.terms])

    def _require_sound_heading(self) -> None:
        document = self.document
        if not 1 <= len(self.years) <= MAX_YEARS:
            raise Mistake(("years",), f"Give between 1 and {MAX_YEARS} horizons, as in years = [3, 5].")
        if (np.diff(self.years) <= 0).any() or self.years[-1] > 80:
            raise Mistake(("years",), "The years must rise, and end by 80. If these are months, divide them by 12.")
        if document.death and document.kind != "survival":
            raise Mistake(("death",), "Only a survival formula can have [death]. Remove it, or change the kind.")
        for key, parse in (("endpoint", find_endpoint), ("where", lambda text: Condition.parse(text, "where"))):
            try:
                _ = (text := getattr(document, key)) is None or parse(text)
            except InputError as error:
                raise Mistake((key,), str(error)) from None

    def _require_sound_parts(self) -> None:
        document, count = self.document, len(self.terms)
        used = {name for tree in self.terms for name in terms.inputs_of(tree)}
        for name in (name for name in self.inputs if name not in used):
            raise Mistake(("inputs", name), f"No term uses {name}. Add its term, or remove the input.")
        if imputation := document.imputation:
            lists = [imputation.lows, imputation.highs, imputation.intercepts, *imputation.weights]
            if {len(imputation.weights), *map(len, lists)} != {count}:
                raise Mistake(("imputation",), f"Each list needs {count} entries, one a term. Mend it, or remove it.")
        if document.uncertainty:
            width = len(self.causes) * (len(self.years) + count)
            if document.kind != "survival" or {*map(len, document.uncertainty.directions)} != {width}:
                problem = f"This is for a survival formula, and each row needs {width} numbers. Mend it, or remove it."
                raise Mistake(("uncertainty",), problem)
