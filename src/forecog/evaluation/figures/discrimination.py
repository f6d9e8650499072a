"""ROC curves and confusion matrices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from forecog import stats
from forecog.evaluation.privacy import enough, shown_together
from forecog.evaluation.targets import Categorical, Risk, Target

FALSE_RATES = np.linspace(0, 1, 51)


def risk_roc(target: Risk, model: str) -> Iterator[tuple]:
    for years in target.estimable:
        status = target.censoring.status(years)
        group = f"by {years:g} year{'' if years == 1 else 's'}"
        yield from _roc(target, (group, years), status.outcome, target.risk(model, years), status.weights)


def class_roc(target: Categorical, model: str) -> Iterator[tuple]:
    chances = target.chances(model)
    for one in target.common:
        if enough(target.person[target.truth != one]):
            yield from _roc(target, (target.classes[one], np.nan), target.truth == one, chances[:, one], None)


def _roc(
    target: Target, names: tuple[str, float], outcome: np.ndarray, score: np.ndarray, weights: np.ndarray | None
) -> Iterator[tuple]:
    area = stats.auc(outcome, score, weights=weights, strata=target.fold).value
    curve = stats.roc_curve(outcome, score, FALSE_RATES, weights=weights, strata=target.fold)
    if np.isfinite(area):
        yield from ((target.name, *names, *point, area) for point in zip(FALSE_RATES, curve, strict=True))


def confusion(target: Categorical, model: str) -> Iterator[tuple]:
    chosen, repeats = target.chances(model).argmax(axis=1), len(target.held_out.folds)
    counts = stats.confusion(target.truth, chosen, len(target.classes)) / repeats
    for true, (observed, row) in enumerate(zip(target.classes, counts, strict=True)):
        cells = [target.person[(target.truth == true) & (chosen == called)] for called in range(len(row))]
        few = np.array([len(person) > 0 and not enough(person) for person in cells])
        for predicted, count in zip(target.classes, shown_together(row, also=few), strict=True):
            yield target.name, observed, predicted, count, count / max(row.sum(), 1)
