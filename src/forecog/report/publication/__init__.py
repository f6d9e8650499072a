"""A formula as others meet it: its file, a table for a paper, and a calculator."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files as package_files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from forecog import files
from forecog.learners.forecast import Z_90
from forecog.model.formula import YEARS_FOLLOWED, Formula, FormulaInput, Survival, formula_text, inputs_of
from forecog.stats import Z_95
from forecog.stats.integration import MAX_LOG_HAZARD, NEVER
from forecog.tasks import find_endpoint

_EXAMPLE_YEARS = 5

_OFFERED_YEARS = (1, 2, 3, 5, 10, 15)


def coefficient_table(formula: Formula, causes: Sequence[str]) -> pd.DataFrame:
    """A row for each term and each of the `causes`, with the coefficient's exponential and its 95% interval."""
    coefficients = np.array([cause.coefficients for cause in formula.causes])
    errors = np.full(coefficients.shape, np.nan)
    if formula.covariance is not None:
        errors = np.sqrt(formula.covariance.diagonal()).reshape(len(causes), -1)[:, len(formula.years) :]
    table = pd.DataFrame(
        {
            "cause": np.repeat(causes, len(formula.terms)),
            "term": list(formula.terms.values()) * len(causes),
            "mean": np.tile(formula.means, len(causes)),
            "coefficient": coefficients.ravel(),
            "standard_error": errors.ravel(),
        }
    )
    if formula.document.kind == "points":
        return table
    sides = {"ratio": 0, "ratio_low": -Z_95 * errors, "ratio_high": Z_95 * errors}
    return table.assign(**{name: np.exp(coefficients + side).ravel().round(6) for name, side in sides.items()})


@dataclass(frozen=True, eq=False)
class WorkedExample:
    """An invented person, and every step from their inputs to their risk."""

    person: dict[str, float | str]
    values: np.ndarray
    """Of each term."""
    contributions: np.ndarray
    """Terms by causes: the coefficient times the term less its mean."""
    totals: np.ndarray
    """For each cause, the sum of its contributions and its intercept."""
    years: np.ndarray
    """The ends of the intervals, up to the example's horizon."""
    hazards: np.ndarray
    """Intervals by causes: the person's hazard, summed over the interval."""
    risks: np.ndarray
    """Intervals by causes: the chance of the cause by the interval's end."""


def worked_example(formula: Formula) -> WorkedExample | None:
    """The example of a person whose inputs are typical, or None if the formula has no risk for such a person."""
    person = {name: each.typical for name, each in formula.inputs.items()}
    values, _ = formula.term_values({name: np.array([value]) for name, value in person.items()})
    log_hazards = formula.log_hazards(values)
    if np.isnan(log_hazards.values).any():
        return None

    coefficients = np.column_stack([cause.coefficients for cause in formula.causes])
    contributions = (values[0] - formula.means)[:, None] * coefficients
    totals = contributions.sum(axis=0) + [cause.kind.equation.intercept for cause in formula.causes]

    years = formula.years[: np.searchsorted(formula.years, _EXAMPLE_YEARS) + 1]
    hazards = np.exp(log_hazards.values[0, :, : len(years)]) * np.diff(years, prepend=0)
    risks = np.concatenate(log_hazards.risks(years)[: len(formula.causes)]).T
    return WorkedExample(person, values[0], contributions, totals, years, hazards.T, risks)


def render_publication(formula: Formula) -> dict[str, bytes]:
    """The formula's file, its calculator, and its coefficients as a page and as a table, by file name."""
    endpoint = find_endpoint(formula.document.endpoint)
    labels = [endpoint.label, f"{endpoint.competing_label} first"][: len(formula.causes)]
    offered = [years for years in _OFFERED_YEARS if years <= formula.years[-1]] if formula.is_continuous else []
    coefficients = coefficient_table(formula, labels)
    facts = {
        "formula": formula,
        "document": formula.document,
        "endpoint": endpoint,
        "causes": labels,
        "horizons": offered or formula.years.tolist(),
        "inputs": [_field(each) for each in formula.inputs.values()],
        "style": _source("publication.css"),
    }
    calculator = {"script": _source("risk.js") + _source("calculator.js"), "data": _for_calculator(formula, facts)}
    paper = {"coefficients": coefficients, "example": worked_example(formula)}
    labelled = coefficients.assign(data="synthetic") if formula.document.synthetic else coefficients
    return {
        "formula.toml": formula_text(formula.document).encode(),
        "calculator.html": _templates().get_template("calculator.html").render(facts | calculator).encode(),
        "coefficients.html": _templates().get_template("coefficients.html").render(facts | paper).encode(),
        "coefficients.csv": files.csv_bytes(labelled),
    }


def _field(each: FormulaInput) -> dict[str, Any]:
    measure = each.measure
    return {
        "name": measure.name,
        "label": measure.label,
        "unit": measure.unit,
        "measured_by": measure.source,
        "options": list(measure.categories or each.entry.choices) or None,
        "low": measure.low,
        "high": measure.high,
        "allowed": each.allowed,
        "usual": each.entry.usual,
        "if_absent": each.entry.if_absent,
    }


def _for_calculator(formula: Formula, facts: dict[str, Any]) -> dict[str, Any]:
    """What `risk.js` evaluates. Terms go as parsed trees, so that the page needs no parser."""
    document = formula.document
    return {
        "kind": document.kind,
        "years": formula.years.tolist(),
        "horizons": facts["horizons"],
        "inputs": facts["inputs"],
        "derived": YEARS_FOLLOWED,
        "defaults": [
            [name, each.entry.if_absent] for name, each in formula.inputs.items() if each.entry.if_absent is not None
        ],
        "terms": [
            {"tree": tree, "mean": mean, "inputs": sorted(set(inputs_of(tree)))}
            for tree, mean in zip(formula.terms, formula.means.tolist(), strict=True)
        ],
        "causes": [
            {
                "intercept": cause.kind.equation.intercept,
                "coefficients": cause.coefficients.tolist(),
                "baseline": cause.kind.baseline.tolist() if isinstance(cause.kind, Survival) else None,
                "recalibration": cause.kind.equation.recalibration,
                "bands": [band.model_dump() for band in cause.kind.equation.bands],
            }
            for cause in formula.causes
        ],
        "imputation": document.imputation and document.imputation.model_dump(),
        "directions": document.uncertainty.directions if document.uncertainty else [],
        "hazardLimits": np.exp([NEVER, MAX_LOG_HAZARD]).tolist(),
        "z": Z_90,
    }


def _source(name: str) -> str:
    return package_files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"digest": _digest, "shown": _shown}
    return templates


def _digest(source: str) -> str:
    """How a Content-Security-Policy names the one script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _shown(value: float | str, digits: int = 5) -> str:
    """A number to so many significant digits, without an exponent. A text stays as it is."""
    if isinstance(value, str):
        return value
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-").replace("-", "\N{MINUS SIGN}")
