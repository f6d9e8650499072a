"""What a paper prints of a formula: each term's coefficient, and one person's risk worked out step by step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecog.model.formula import Formula

_Z_95 = 1.959964
_EXAMPLE_YEARS = 5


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
    sides = {"ratio": 0, "ratio_low": -_Z_95 * errors, "ratio_high": _Z_95 * errors}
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
