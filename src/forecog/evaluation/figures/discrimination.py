"""ROC curves and confusion matrices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from forecog import stats
from forecog.evaluation.privacy import enough, shown_together
from forecog.evaluation.targets import Categorical, Risk, Target

FALSE_RATES = np.linspace(0, 1, 51)


def risk_roc(target: Risk, model: str) -> Iterator[tuple]:
    for years in target.scored_horizons(model):
        status, risk = target.status(model, years), target.risk(model, years)
        area = stats.time_auc(status, risk, strata=target.fold).value
        curve = stats.roc_curve(status.outcome, risk, FALSE_RATES, weights=status.weights, strata=target.fold)
        yield from _points(target, f"by {years:g} year{'' if years == 1 else 's'}", years, curve, area)


def class_roc(target: Categorical, model: str) -> Iterator[tuple]:
    for one in target.common:
        member, rank = target.truth == one, target.ranks(model)[:, one]
        if enough(target.person[~member]):
            area = stats.auc(member, rank, strata=target.fold).value
            curve = stats.roc_curve(member, rank, FALSE_RATES, strata=target.fold)
            yield from _points(target, target.classes[one], np.nan, curve, area)


def _points(target: Target, group: str, years: float, curve: np.ndarray, area: float) -> Iterator[tuple]:
    if np.isfinite(area):
        yield from ((target.name, group, years, *point, area) for point in zip(FALSE_RATES, curve, strict=True))


def confusion(target: Categorical, model: str) -> Iterator[tuple]:
    chosen, repeats = target.likeliest(model), len(target.held_out.folds)
    counts = stats.confusion(target.truth, chosen, len(target.classes)) / repeats
    for true, (observed, row) in enumerate(zip(target.classes, counts, strict=True)):
        cells = [target.person[(target.truth == true) & (chosen == other)] for other in range(len(row))]
        few = np.array([len(person) > 0 and not enough(person) for person in cells])
        for predicted, count in zip(target.classes, shown_together(row, also=few), strict=True):
            yield target.name, observed, predicted, count, count / max(row.sum(), 1)
