"""Writing a fitted `cox` model down as a formula."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from forecog.errors import InputError
from forecog.learners.cox import YEARS_FOLLOWED, CoxPredictor, Term
from forecog.learners.preprocessing import LIMIT_SD, ROUNDS
from forecog.model.card import Card
from forecog.model.formula.formula import Formula
from forecog.model.formula.schema import MAX_TERMS, Document
from forecog.model.formula.terms import written_category, written_name
from forecog.model.model import Model
from forecog.model.risk_correction import RiskCorrection
from forecog.model.summary import InputSummary

_DIGITS = 6
# An interval needs fewer digits than a risk, and no direction in which the standardised parameters hardly vary.
_DIGITS_OF_ERRORS = 4
_LEAST_VARIANCE = 1e-6
_TRAIN_COX = "Train one with `forecog train TABLE --model cox -o cox.forecog`."


def formula_of(model: Model) -> Formula:
    """The formula that gives a `model`'s risks, or an `InputError` that says how to get a model which has one."""
    if isinstance(model.predictor, Formula):
        return model.predictor
    card, cox = model.card, _publishable(model)
    endpoint, facts = card.question.endpoint, card.facts()
    assert endpoint is not None

    follow_up = card.training.risk_follow_up or card.training.follow_up
    intervals = int(np.sum(cox.edges[:-1] < follow_up))
    years = np.minimum(cox.edges[1 : intervals + 1], follow_up)
    kept = np.tile(np.r_[np.arange(len(cox.edges) - 1) < intervals, [True] * len(cox.terms)], len(cox.baseline))
    covariance = None if cox.covariance is None else cox.covariance[np.ix_(kept, kept)]

    columns = {_written(term): [position] for position, term in enumerate(cox.terms)}
    source = f"A ridge-penalised illness-death model, fitted with forecog {card.version} to {facts['Trained on']}."
    source += "".join(f" Recalibrated on {text}." for heading, text in facts.items() if heading.startswith("Updated"))
    diagnoses = " or ".join(f"diagnosis == {each}" for each in card.question.population)
    conditions = [condition for condition in (diagnoses, card.rules.where) if condition]
    content = {
        "name": f"Risk of {endpoint.label}"[:200],
        "source": source,
        "validation": facts["Validation"][0].upper() + facts["Validation"][1:] if card.performance else "",
        "synthetic": card.synthetic,
        "kind": "survival",
        "endpoint": endpoint.name,
        "confirmed": card.rules.confirmed,
        "where": " and ".join(f"({each})" if len(conditions) > 1 else each for each in conditions) or None,
        "between_years": "constant hazard",
        "inputs": _inputs(card, cox.terms),
        "means": dict(zip(columns, rounded([term.mean for term in cox.terms]), strict=True)),
        "imputation": _imputation(cox),
    }
    content |= linear_parts(
        [columns] * len(cox.baseline), years, cox.baseline[:, :intervals], cox.coefficients, covariance
    )
    return Formula(Document.model_validate(content))


def linear_parts(
    columns: Sequence[Mapping[str, Sequence[int]]],
    years: np.ndarray,
    baseline: np.ndarray,
    coefficients: np.ndarray,
    covariance: np.ndarray | None,
) -> dict[str, Any]:
    """The keys of a survival formula that hold its parameters.

    Parameters
    ----------
    columns
        For each cause, its terms as they are written, each with the positions of its coefficients.
    years
        The ends of the intervals.
    baseline
        Log-hazards a year, as causes by intervals.
    coefficients
        Causes by terms.
    covariance
        Of those two, cause by cause. Without it the formula gives no intervals.
    """
    cumulative = np.cumsum(np.exp(baseline) * np.diff(years, prepend=0), axis=1)
    parts: dict[str, Any] = {"years": rounded(years)}
    for cause, terms, hazards, own in zip(("risk", "death"), columns, cumulative, coefficients, strict=False):
        written = {text: rounded(own[list(positions)].squeeze()) for text, positions in terms.items()}
        parts[cause] = {"baseline_hazard": rounded(hazards), "coefficients": written}
    if covariance is not None:
        sd = np.sqrt(covariance.diagonal()).clip(min=np.finfo(float).tiny ** 0.25)
        variances, axes = np.linalg.eigh(covariance / np.outer(sd, sd))
        main = np.flatnonzero(variances > _LEAST_VARIANCE)[::-1]
        directions = (axes[:, main] * np.sqrt(variances[main])).T.round(_DIGITS_OF_ERRORS + 1) * sd
        parts["uncertainty"] = {"directions": rounded(directions, _DIGITS_OF_ERRORS)}
    return parts


def rounded(numbers: Any, digits: int = _DIGITS) -> Any:
    """A number, or an array as nested lists, to so many significant digits."""
    return [rounded(each, digits) for each in numbers] if np.ndim(numbers) else float(f"{numbers:.{digits}g}") + 0.0


def _publishable(model: Model) -> CoxPredictor:
    card = model.card
    if card.name != "cox":
        raise InputError(
            f"Only a cox model can be written as a formula, and this is {card.name}. {_TRAIN_COX} To see what that "
            f"costs in accuracy, run `forecog evaluate TABLE --models {card.name} cox -o run`, and read the "
            "comparison of the two in run/report.html."
        )
    corrections = [update.correction.risks for update in card.updates if update.correction.risks]
    is_linear = all(isinstance(each, RiskCorrection) and each.folded_in for each in corrections)
    if not (isinstance(model.predictor, CoxPredictor) and is_linear):
        raise InputError(f"This model was made by forecog {card.version}, which kept no formula. {_TRAIN_COX}")
    if model.harmoniser:
        raise InputError("A harmonised model suits only its own sites. Train it again without --harmonise.")
    if (count := len(model.predictor.terms)) > MAX_TERMS:
        raise InputError(f"This model has {count:,} terms, and a formula at most {MAX_TERMS}. Choose fewer --inputs.")
    return _without_repeats(model.predictor)


def _without_repeats(cox: CoxPredictor) -> CoxPredictor:
    """Each update may add a term for the years followed. Those that differ only in their centre are joined."""
    texts = [_written(term) for term in cox.terms]
    firsts = np.array([texts.index(text) for text in texts])
    kept = np.unique(firsts)
    means = np.array([term.mean for term in cox.terms])
    causes, intervals = cox.baseline.shape

    # One cause's old parameters, as rows, go to its new ones. A moved centre moves the baseline.
    joining = np.zeros((intervals + len(texts), intervals + len(kept)))
    joining[:intervals, :intervals] = np.eye(intervals)
    joining[intervals:, :intervals] = (means[firsts] - means)[:, None]
    joining[intervals:, intervals:] = firsts[:, None] == kept
    baseline, coefficients = np.split(np.hstack([cox.baseline, cox.coefficients]) @ joining, [intervals], axis=1)
    of_all = np.kron(np.eye(causes), joining)
    covariance = None if cox.covariance is None else of_all.T @ cox.covariance @ of_all
    terms = tuple(cox.terms[position] for position in kept)
    return replace(cox, terms=terms, baseline=baseline, coefficients=coefficients, covariance=covariance)


def _written(term: Term) -> str:
    text = written_name(term.measure)
    if term.category is not None:
        return f"{text} == {written_category(term.category)}"
    if term.ceiling is not None:
        text = f"min({text}, {term.ceiling:g})"
    return text if term.log_floor is None else f"log(max({text}, {term.log_floor:g}))"


def _inputs(card: Card, terms: Sequence[Term]) -> dict[str, dict[str, Any]]:
    used = {term.measure for term in terms}
    assert card.question.endpoint is not None
    inputs = {each.measure.name: _entry(each) for each in card.training.inputs if each.measure.name in used}
    if "diagnosis" in inputs:
        at_risk = [each for each in inputs["diagnosis"]["categories"] if each not in card.question.endpoint.diagnoses]
        inputs["diagnosis"]["categories"] = at_risk
    if YEARS_FOLLOWED in used:
        inputs[YEARS_FOLLOWED] = {"label": "Time since the person's first visit", "unit": "years", "if_absent": 0}
    return inputs


def _entry(summary: InputSummary) -> dict[str, Any]:
    measure = summary.measure
    entry: dict[str, Any] = {"label": measure.label, "unit": measure.unit or None, "measured_by": measure.source}
    if measure.kind == "category":
        return entry | {"categories": list(measure.categories or summary.shares), "shares": summary.shares}
    if choices := measure.possible_values or ((0, 1) if measure.high is None and summary.is_yes_or_no else ()):
        entry["choices"] = list(choices)
        measure = replace(measure, low=min(choices), high=max(choices))
    else:
        entry |= {"low": measure.low, "high": measure.high}
    usual = np.clip([summary.low, summary.high], measure.low, measure.high).tolist()
    return entry | {"usual": usual, "mean": summary.mean, "sd": summary.sd}


def _imputation(cox: CoxPredictor) -> dict[str, Any]:
    """The model's chained equations, moved from standardised terms to the terms' own scales."""
    mean, sd = np.array([(term.mean, term.sd) for term in cox.terms]).T
    unchained = len(cox.terms) - len(cox.imputation.intercepts)
    weights = np.pad(cox.imputation.weights.T, (0, unchained))
    return {
        "rounds": ROUNDS,
        "lows": rounded(mean - LIMIT_SD * sd),
        "highs": rounded(mean + LIMIT_SD * sd),
        "intercepts": rounded(mean + sd * np.pad(cox.imputation.intercepts, (0, unchained))),
        "weights": rounded(weights * sd[:, None] / sd),
    }
