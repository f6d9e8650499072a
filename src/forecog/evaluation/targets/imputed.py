"""The model that fills in unseen outcomes, fitted afresh to the people who are being scored.

The forecasts enter it as columns whose effects are estimated, with a free level, slope and bend. So they can say who
is at higher risk, if the data agrees, and can never vouch for their own calibration.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.subgroups import VARIABLES, split
from forecog.tasks import ONSET_WORDS, Examples

MOST_GROUPS = 8
LIMIT_SD = 4.0
SMALLEST_RISK = 1e-5
# Precisions of the priors on log hazard ratios, in people's worth of evidence.
FORECAST_RIDGE, OTHER_RIDGE, TILT_RIDGE, DROPOUT_RIDGE = 0.5, 4.0, 10.0, 50.0


def impute(examples: Examples, risks: Sequence[np.ndarray], times: Iterable[float]) -> stats.Imputation:
    """The chances of each outcome, for the landmarks of `examples` that are at risk.

    Parameters
    ----------
    examples
        The people who are being scored.
    risks
        Forecasts for those landmarks, the one of chief interest first.
    times
        The horizons that will be asked for.
    """
    at_risk, weight = examples.at_risk, examples.landmarks_a_person
    observed = examples.observed.take(at_risk)
    forecasts = _forecast_columns(risks)
    is_first = ~pd.Index(examples.person[at_risk]).duplicated()
    others = _standardised([*_known(examples, ["age"]), is_first, _dropout_score(examples, observed)])
    design = np.hstack([forecasts, others, _groups(examples)], dtype=np.float32)
    ridge = np.where(np.arange(design.shape[1]) < forecasts.shape[1], FORECAST_RIDGE, OTHER_RIDGE)
    problem = stats.PenalisedLikelihood(observed, design, weight * ridge, weight * TILT_RIDGE, rows_a_person=weight)
    return stats.Imputation(stats.IllnessDeathFit(problem), examples.person[at_risk], times)


def describe_estimator(examples: Examples, imputation: stats.Imputation | None) -> tuple[str, str]:
    """What estimated the observed risks, as a noun phrase and as sentences for a paper's methods."""
    competing = examples.question.competing
    if imputation is None:
        name = "Aalen-Johansen" if competing else "Kaplan-Meier"
        return name, f"Onset was {ONSET_WORDS[examples.onset]}, and censoring was taken to be unrelated to risk."
    name = "an illness-death model" if competing else "a hazard model"
    unseen = "Outcomes after a person was censored were"
    if examples.onset == "interval":
        unseen = f"Onset lies between two visits{', or unseen before death' if competing else ''}, so outcomes were"
    method = (
        f"{unseen} replaced by their chances given all that was seen, under {name} fitted to the scored people, with "
        "the forecasts, age, the subgroups and a score for dropout as covariates. Intervals allow for that fit. It "
        "assumes that leaving depends on nothing that was unknown at the landmark. C and errors in time use the "
        "recorded dates."
    )
    if competing and examples.onset == "interval" and imputation.fit.problem.assumes_excess:
        times = f"{stats.ASSUMED_EXCESS_MORTALITY:g}"
        method += (
            f" Too few died after diagnosis to estimate it, so onset was assumed to multiply mortality by {times}."
        )
    return name, method


def _forecast_columns(risks: Sequence[np.ndarray]) -> np.ndarray:
    """Each forecast's log cumulative hazard, and two bends in the first."""
    clipped = (np.nan_to_num(risk).clip(SMALLEST_RISK, 1 - SMALLEST_RISK) for risk in risks)
    columns = _standardised([np.log(-np.log1p(-risk)) for risk in clipped])
    bends = np.maximum(columns[:, :1] - (-0.5, 0.5), 0) if columns.shape[1] else columns
    return np.hstack([columns, bends - bends.mean(axis=0)])


def _known(examples: Examples, names: Iterable[str]) -> list[np.ndarray]:
    known, at_risk = examples.landmarks.known, examples.at_risk
    return [known[name].to_numpy(dtype=np.float32)[at_risk] for name in dict.fromkeys(names) if name in known]


def _dropout_score(examples: Examples, observed: stats.Observed) -> np.ndarray:
    """How soon each landmark's inputs say that it will be lost. It stands for all those that could bias a result."""
    numbers = [each for each in examples.question.inputs if each.kind != "category" and each.modality != "radiomics"]
    inputs = _standardised(_known(examples, ["years", *(each.name for each in numbers)]))
    last_known = np.where(observed.found, observed.found_at, observed.free_until)
    lost = stats.martingale_residuals(last_known, ~observed.found & ~observed.died)
    penalty = DROPOUT_RIDGE * examples.landmarks_a_person * np.eye(inputs.shape[1])
    return inputs @ np.linalg.solve(inputs.T @ inputs + penalty, lost.astype(np.float32) @ inputs).astype(np.float32)


def _groups(examples: Examples) -> np.ndarray:
    """The subgroups that results are given for, so that none is pulled towards the rest."""
    at_risk, columns = examples.at_risk, []
    for variable in VARIABLES:
        masks = [mask[at_risk] for mask in split(examples, variable).values()]
        columns += sorted((mask for mask in masks if mask.any()), key=np.count_nonzero, reverse=True)[1:MOST_GROUPS]
    groups = np.array(columns, dtype=np.float32).reshape(len(columns), at_risk.sum()).T
    return groups - groups.mean(axis=0)


def _standardised(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Rows by those `columns` that vary. A gap gets the mean."""
    varying = []
    for column in columns:
        gaps = np.isnan(column)
        measured = column[~gaps].astype(np.float32)
        if len(measured) and measured.min() < measured.max():
            standard = (column - measured.mean()) / measured.std()
            varying.append(np.where(gaps, 0, standard.clip(-LIMIT_SD, LIMIT_SD)))
    return np.array(varying, dtype=np.float32).reshape(len(varying), len(columns[0])).T
