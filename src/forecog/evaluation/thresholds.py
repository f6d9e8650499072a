"""What acting on everyone whose risk reaches a threshold would find, and what it would miss."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.privacy import enough
from forecog.evaluation.targets import Risk
from forecog.stats import Bootstrap, Statistic, headcount

SHARES = ("share_above", "sensitivity", "specificity", "ppv", "npv", "share_between")
_COLUMNS = ["model", "horizon", "threshold", *(f"{name}{end}" for name in SHARES for end in ("", "_low", "_high"))]
_ROUND_RISKS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])


def assess_thresholds(target: Risk, model: str, asked: Sequence[float], bootstrap: Bootstrap) -> pd.DataFrame:
    """A row for each horizon and threshold, as `Assessment.thresholds` describes.

    A case has the endpoint by the horizon. Everyone else is a control, including anyone who died first.

    Parameters
    ----------
    target, model
        Whose forecasts are acted on.
    asked
        The thresholds, as risks from 0 to 1. If there are none, each horizon gets `usual_thresholds`.
    bootstrap
        For the intervals.
    """
    records = []
    target = target.forecast_by(model)
    for years in target.scored_horizons(model):
        thresholds = sorted(set(asked)) or usual_thresholds(target.risk(model, years).mean())
        rows = _rows(target, model, years, thresholds, bootstrap)
        records += [{"model": model, "horizon": years} | row for row in rows]
    return pd.DataFrame(records, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[1:], float))


def usual_thresholds(mean_risk: float) -> list[float]:
    """The round risks whose odds are nearest to half those of the `mean_risk`, to its own, and to twice its own."""
    round_odds = _ROUND_RISKS / (1 - _ROUND_RISKS)
    mean_risk = np.clip(mean_risk, _ROUND_RISKS[0], _ROUND_RISKS[-1])
    wanted_odds = np.array([[0.5], [1], [2]]) * mean_risk / (1 - mean_risk)
    nearest = np.abs(np.log(round_odds / wanted_odds)).argmin(axis=1)
    return _ROUND_RISKS[np.unique(nearest)].tolist()


def _rows(
    target: Risk, model: str, years: float, thresholds: Sequence[float], bootstrap: Bootstrap
) -> Iterator[dict[str, float]]:
    risk, status, person = target.risk(model, years), target.status(model, years), target.person
    cases, controls = status.total(1, 0), status.total(0, 1)
    case_share = float(np.clip(status.mean(1, 0).value, 0, 1))
    shown = _safe_to_show(thresholds, risk, person)
    next_shown = dict(pairwise(shown))

    for threshold in thresholds:
        row = {"threshold": threshold}
        if threshold not in shown:
            yield row
            continue
        above = (risk >= threshold) * 1.0
        below = 1 - above
        true_positives, true_negatives = status.total(above, 0), status.total(0, below)
        # Each share, with the number of people in its denominator.
        shares = {
            "share_above": (stats.mean(above), target.people),
            "sensitivity": (_ratio(true_positives, cases), target.people * case_share),
            "specificity": (_ratio(true_negatives, controls), target.people * (1 - case_share)),
            "ppv": (_ratio(true_positives, status.total(above, above)), headcount(person[above > 0])),
            "npv": (_ratio(true_negatives, status.total(below, below)), headcount(person[below > 0])),
        }
        if threshold in next_shown:
            shares["share_between"] = (stats.mean(above * (risk < next_shown[threshold])), target.people)
        for name, (statistic, people) in shares.items():
            figures = bootstrap.estimate(statistic, person).as_share(people) if people else (np.nan,) * 3
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))
        yield row


def _ratio(part: Statistic, whole: Statistic) -> Statistic:
    return stats.combine(np.divide, part, whole)


def _safe_to_show(thresholds: Sequence[float], risk: np.ndarray, person: np.ndarray) -> list[float]:
    """Those that leave no small group above them, or between them and the last one shown.

    Two rows that differed by a few people would give away what became of those people.
    """
    shown: list[float] = []
    for threshold in thresholds:
        since_last = (risk < threshold) & (risk >= max(shown, default=-np.inf))
        if all(enough(person[side]) or not side.any() for side in (since_last, risk >= threshold)):
            shown.append(threshold)
    return shown
