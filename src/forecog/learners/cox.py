"""Ridge proportional hazards on each measure's latest value: a formula that can be written down and published."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeFloat

from forecog.learners.forecast import Forecast
from forecog.learners.hazards import integrate
from forecog.learners.preprocessing import MAX_CHAINED_COLUMNS, Mice, log_floor, varying_columns
from forecog.learners.protocol import MIN_PEOPLE_STORED, Abilities, Array, Learner
from forecog.stats import IllnessDeathFit, PenalisedLikelihood, headcount
from forecog.stats.integration import LogHazards
from forecog.tasks import Examples, Landmarks, WhatIfs

YEARS_FOLLOWED = "years_followed"
"""The name of the term that is the years since the person's first visit."""


@dataclass(frozen=True)
class Term:
    """One column of the regression: a number, its logarithm, or whether a measure has one category."""

    measure: str
    category: str | None = None
    log_floor: float | None = None
    """If given, the term is `log(max(value, log_floor))`."""
    ceiling: float | None = None
    """If given, a higher value counts as this."""
    mean: float = 0.0
    sd: float = 1.0
    """With `mean`, of the term among the training landmarks."""

    def read(self, landmarks: Landmarks) -> np.ndarray:
        """The term's value at each landmark, or NaN where its measure is absent."""
        if self.measure == YEARS_FOLLOWED:
            return np.clip(landmarks.years_followed, None, self.ceiling)
        values = landmarks.known[self.measure]
        if self.category is not None:
            return np.where(values.isna(), np.nan, values.eq(self.category))
        numbers = values.to_numpy(dtype=float)
        return numbers if self.log_floor is None else np.log(np.maximum(numbers, self.log_floor))


@dataclass(frozen=True, eq=False)
class CoxPredictor:
    """`log hazard[cause, interval] = baseline[cause, interval] + coefficients[cause] @ (terms - their means)`."""

    terms: tuple[Term, ...]
    imputation: Mice
    """Equations for the standardised values of the leading terms. Any other absent term takes its mean."""
    edges: Array
    baseline: Array
    """Causes by intervals."""
    coefficients: Array
    """Causes by terms, for one unit of each term."""
    follow_up: float
    covariance: Array | None = None
    """Of the parameters, which are for each cause its baseline and then its coefficients."""

    def predict(self, landmarks: Landmarks, horizons: np.ndarray) -> Forecast:
        sd = np.array([term.sd for term in self.terms])
        design = sd * _filled(_standardised(self.terms, landmarks), self.terms, self.imputation)
        values = self.baseline + (design @ self.coefficients.T)[..., None]
        hazards = LogHazards.capped(self.edges, values, self.follow_up)
        if self.covariance is None or isinstance(landmarks, WhatIfs):
            return integrate(hazards, horizons)
        return integrate(hazards, horizons, hazards.errors(horizons, design, self.covariance))

    def without_intervals(self) -> CoxPredictor:
        """The same risks, a little sooner."""
        return replace(self, covariance=None)


class Cox(Learner):
    """An illness-death model with proportional hazards, and baselines that are constant within each interval."""

    stores = CoxPredictor
    mixes_diagnoses = False

    ridge: NonNegativeFloat | None = None
    """The penalty on standardised coefficients. By default the number of columns, times the landmarks a person: a
    prior under which the log-hazard varies by about one, however many inputs there are."""

    def abilities(self) -> Abilities:
        return Abilities(("conversion", "forecast"), ("risk",))

    def fit(self, examples: Examples, seed: int) -> CoxPredictor:
        return self._fit(examples, intervals=False)

    def fit_with_intervals(self, examples: Examples, seed: int) -> CoxPredictor:
        return self._fit(examples, intervals=True)

    def notes(self, examples: Examples, predictor: CoxPredictor) -> Iterator[str]:
        if logged := [term.measure for term in predictor.terms if term.log_floor is not None]:
            yield f"it takes the logarithms of {', '.join(logged)}"

    def _fit(self, examples: Examples, *, intervals: bool) -> CoxPredictor:
        examples = examples if examples.at_risk.all() else examples.take(examples.at_risk)
        terms, kinds = _choose_terms(examples)
        standard = _standardised(terms, examples.landmarks)
        imputation = Mice.fit(standard[:, : min(np.sum(kinds == "input"), MAX_CHAINED_COLUMNS)])
        design = _filled(standard, terms, imputation)

        repeats = examples.landmarks_a_person
        ridge = repeats * _default_ridge(kinds) if self.ridge is None else self.ridge
        problem = PenalisedLikelihood(examples.observed, design, ridge, rows_a_person=repeats)
        model = problem.maximise()

        sd = np.array([term.sd for term in terms])
        coefficients = model.effects[..., 0] / sd
        predictor = CoxPredictor(terms, imputation, model.edges, model.baselines, coefficients, examples.risk_horizon)
        if not intervals:
            return predictor
        units = np.tile(np.append(np.ones(len(model.edges) - 1), sd), len(coefficients))
        covariance = IllnessDeathFit(problem, model=model).robust_covariance(examples.person)
        return replace(predictor, covariance=covariance / np.outer(units, units))


def _choose_terms(examples: Examples) -> tuple[tuple[Term, ...], np.ndarray]:
    """The terms, and the kind of each: first every `input`, then `radiomics`, then any `history`."""
    landmarks = examples.landmarks
    chosen: dict[str, list[Term]] = {"input": [], "radiomics": [], "history": []}
    for column in varying_columns(landmarks.known, examples.question.inputs):
        measure = column.source
        term = Term(measure.name, column.category, log_floor(measure, column.read(landmarks.known)))
        chosen["radiomics" if measure.modality == "radiomics" else "input"].append(term)
    # People who stay free for years are the slow decliners, which their latest values do not show.
    followed = landmarks.years_followed > 0
    if min(headcount(examples.person[side]) for side in (followed, ~followed)) >= MIN_PEOPLE_STORED:
        chosen["history"].append(Term(YEARS_FOLLOWED, ceiling=round(float(landmarks.years_followed.max()), 1)))

    terms = tuple(_centred(term, landmarks) for group in chosen.values() for term in group)
    return terms, np.repeat(list(chosen), [len(group) for group in chosen.values()])


def _centred(term: Term, landmarks: Landmarks) -> Term:
    values = term.read(landmarks)
    return replace(term, mean=float(np.nanmean(values)), sd=float(np.nanstd(values)) or 1.0)


def _standardised(terms: Sequence[Term], landmarks: Landmarks) -> np.ndarray:
    return np.array([(term.read(landmarks) - term.mean) / term.sd for term in terms]).T


def _filled(standard: np.ndarray, terms: Sequence[Term], imputation: Mice) -> np.ndarray:
    """Standardised terms with every gap filled. The chance of a category stays between 0 and 1."""
    if not np.isnan(standard).any():
        return standard
    chained = len(imputation.intercepts)
    filled = np.nan_to_num(standard)
    filled[:, :chained] = imputation.fill(standard[:, :chained])
    for column, term in enumerate(terms):
        if term.category is not None:
            filled[:, column] = filled[:, column].clip(-term.mean / term.sd, (1 - term.mean) / term.sd)
    return filled


def _default_ridge(kinds: np.ndarray) -> np.ndarray:
    """Each kind of term shares a prior of its own, so that hundreds of radiomics do not flatten the clinical inputs."""
    alike = (kinds[:, None] == kinds).sum(axis=1)
    return np.where(kinds == "radiomics", 4 * alike, alike)
