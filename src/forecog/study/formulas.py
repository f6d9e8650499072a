"""Formulas in a study: publishing one, and entering one in a comparison."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from forecog import files
from forecog.cohort import Cohort
from forecog.errors import InputError
from forecog.evaluation import Comparison
from forecog.evaluation.recalibration import frozen_forecast
from forecog.files import PathLike
from forecog.learners import Forecast, make_learner
from forecog.learners.hazards import integrate
from forecog.model import Model, as_model, with_inputs_of
from forecog.model.cautions import outside_population, require_same_sources
from forecog.model.risk_curves import RiskCurves
from forecog.stats.integration import NEVER, LogHazards
from forecog.tasks import Examples, Landmarks
from forecog.tasks.selection import visits_for


def publish(model: Model | PathLike, folder: PathLike, *, overwrite: bool = False) -> Path:
    """Write a `cox` model as a formula, as tables for a paper, and as a calculator that works offline.

    Each gives the same risks as the model, to within 0.001, and none holds a participant's row or ID.

    Parameters
    ----------
    model
        A `cox` model, updated or not, or a formula; or the file of either.
    folder
        Where to write `formula.toml`, `coefficients.html`, `coefficients.csv` and `calculator.html`.
    overwrite
        Whether to replace any of those files that holds something else.

    Returns
    -------
    pathlib.Path
        The formula's file, which `load_model` opens.

    Examples
    --------
    >>> model = forecog.fit("visits.csv", model="cox", folds=5)
    >>> forecog.publish(model, "published")
    """
    from forecog.model.formula import formula_of
    from forecog.report.publication import render_publication

    if Path(folder).is_file():
        raise InputError(f"{folder} is a file. Give the name of a folder to write to.")
    contents = render_publication(formula_of(as_model(model)))
    files.publish_together({Path(folder, name): content for name, content in contents.items()}, overwrite=overwrite)
    return Path(folder, "formula.toml")


def fixed_forecasts(label: str, formula: Model, cohort: Cohort, comparison: Comparison) -> list[Forecast]:
    """What a `formula` says of the people of a `comparison`, in each repeat. It is blank for those it cannot take.

    The models of a run must forecast the same thing. So where they allow for death and the formula does not, it is
    given a hazard of death, fitted in each fold to the training people.
    """
    card, examples = formula.card, comparison.examples
    if card.question.endpoint != examples.question.endpoint:
        raise InputError(
            f'The formula "{label}" gives the risk of {card.rules.endpoint}, and this run does not. '
            f'Use the forecast task, with --endpoint "{card.rules.endpoint}".'
        )
    people = with_inputs_of(card, replace(cohort, visits=examples.landmarks.visits))
    require_same_sources(card, people)
    landmarks = Landmarks(visits_for(people, card.question), examples.landmarks.rows)
    examples = replace(examples, landmarks=landmarks, question=replace(examples.question, inputs=card.question.inputs))

    outside = outside_population(card, landmarks.known)
    forecast = frozen_forecast(formula, examples).within(card.training.follow_up)
    forecast = forecast.map(lambda values: np.where(outside, np.nan, values.T).T)
    curves = RiskCurves(forecast, card.training.follow_up)
    if not (curves.given & examples.at_risk).any():
        reason = next(filter(None, formula.refusals(landmarks)), "none is in its population, or followed for its years")
        raise InputError(
            f'The formula "{label}" gives nobody here a risk: {reason}. Leave it out, or use another table.'
        )
    if card.question.competing or not examples.question.competing:
        return [forecast] * len(comparison.folds)
    return [_with_local_deaths(curves, examples, folds, comparison.seed) for folds in comparison.folds]


def _with_local_deaths(curves: RiskCurves, examples: Examples, folds: np.ndarray, seed: int) -> Forecast:
    """The risk of onset before death, from a formula's hazard of onset and a Cox model of death on the same inputs."""
    horizons = curves.forecast.horizons
    assert curves.forecast.risk is not None
    risk = np.full_like(curves.forecast.risk, np.nan)
    for fold in np.unique(folds[curves.given]):
        held_out = (folds == fold) & curves.given
        cox = make_learner("cox").fit(examples.take(folds != fold), seed)
        local = cox.predict(examples.landmarks.take(held_out), horizons)
        rows = np.arange(held_out.sum())
        onset = curves.rates(np.flatnonzero(held_out), horizons)[0]
        death = RiskCurves(local, np.inf).rates(rows, horizons)[1]
        log_hazards = np.log(np.stack([onset, death], axis=1).clip(min=np.exp(NEVER)), dtype=float)
        risk[held_out] = integrate(LogHazards(horizons, log_hazards), horizons).risk
    return Forecast(horizons, np.where(np.isnan(curves.forecast.risk), np.nan, risk))
