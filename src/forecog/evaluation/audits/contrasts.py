"""Outcomes for one input to predict, beyond what was already plain at the landmark."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecog import stats
from forecog.evaluation.privacy import SMALLEST_GROUP, headcount
from forecog.evaluation.targets import Classes, Risk, Stages, Target
from forecog.stats import Statistic
from forecog.tasks import Event


class Tested(NamedTuple):
    statistic: Statistic
    person: np.ndarray
    error: float
    """The statistic's standard error if the input were noise, counting people rather than landmarks."""


@dataclass(frozen=True, eq=False)
class Contrast:
    text: str
    landmark: np.ndarray
    person: np.ndarray
    outcome: np.ndarray
    """Yes or no, compared among those with the same diagnosis; or a score, compared at the same latest score."""
    given: np.ndarray
    """That diagnosis or latest score."""

    @property
    def chance(self) -> float:
        return 0.5 if self.outcome.dtype == bool else 0.0

    def test(self, values: np.ndarray) -> Tested | None:
        """The AUC or partial correlation of `values`, one for each landmark. None if too few people can say."""
        rows = ~np.isnan(values[self.landmark] + self.given)
        person, x, outcome, given = self.person[rows], values[self.landmark[rows]], self.outcome[rows], self.given[rows]
        if (people := headcount(person)) < 2 * SMALLEST_GROUP:
            return None
        if outcome.dtype != bool:
            return Tested(stats.correlation(_beyond(outcome, given), _beyond(x, given)), person, people**-0.5)
        paired = np.isin(given, np.intersect1d(given[outcome], given[~outcome]))
        cases, controls = headcount(person[paired & outcome]), headcount(person[paired & ~outcome])
        if min(cases, controls) < SMALLEST_GROUP:
            return None
        error = np.sqrt((cases + controls + 1) / (12 * cases * controls))
        return Tested(stats.auc(outcome, x, strata=given), person, error)


def contrasts(target: Target) -> Iterator[Contrast]:
    examples, rows = target.held_out.examples, target.rows
    known = examples.landmarks.known
    diagnosis = pd.factorize(known["diagnosis"], use_na_sentinel=False)[0]

    def among(text: str, landmark: np.ndarray, outcome: np.ndarray) -> Contrast:
        return Contrast(text, landmark, examples.person[landmark], outcome, diagnosis[landmark])

    if isinstance(target, Risk):
        yield among("who ever reaches the endpoint", target.landmark, target.event == Event.ENDPOINT)
        if years := target.main_horizon:
            status = target.censoring.status(years)
            seen = status.weights > 0
            yield among(f"who reaches the endpoint by year {years:g}", target.landmark[seen], status.outcome[seen])
    elif isinstance(target, Classes):
        for one in target.common[: 1 if len(target.classes) == 2 else None]:
            yield among(f'who is in the class "{target.classes[one]}"', target.landmark, target.truth == one)
    elif isinstance(target, Stages):
        stage = pd.Index(target.classes).get_indexer(known["diagnosis"])
        stage[stage < 0] = len(target.classes) - 2  # Only dementia is surely worse than an unknown stage.
        for which, visit in _next_and_last(rows).items():
            landmark = visit["landmark"].to_numpy()
            worse = visit["label"].to_numpy() > stage[landmark]
            yield among(f"who has a worse diagnosis at the {which} visit", landmark, worse)
    else:
        fixed = {f"month {12 * years:g}": part for years, part in rows.groupby("horizon")}
        ends = {f"the {which} visit": visit for which, visit in _next_and_last(rows).items()}
        for when, visit in (fixed if examples.question.horizons else ends).items():
            landmark = visit["landmark"].to_numpy()
            latest = known[target.name].to_numpy()[landmark]
            observed = visit["observed"].to_numpy()
            yield Contrast(f"{target.label} at {when}", landmark, examples.person[landmark], observed, latest)


def _next_and_last(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"next": rows.drop_duplicates("landmark"), "last": rows.drop_duplicates("landmark", keep="last")}


def _beyond(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What a straight line in `given` leaves of `values`, with nothing left of an exact copy."""
    values, given = values - values.mean(), given - given.mean()
    left = values - given * (values @ given) / max(given @ given, 1e-12)
    return left if left @ left > 1e-12 * (values @ values) else np.zeros(len(left))
