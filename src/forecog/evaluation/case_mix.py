"""How a new cohort differs from the training one: in its people, and in what it records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.evaluation.privacy import behind_the_mean, enough, shown, shown_together
from forecog.evaluation.subgroups import in_order
from forecog.stats import headcount
from forecog.tasks import Examples

if TYPE_CHECKING:
    from forecog.model import Card, InputSummary

LARGE_DIFFERENCE = 0.5
LARGE_CHANGE_IN_GAPS = 0.3
COLUMNS = [
    *("variable", "label", "unit", "level", "training", "training_sd", "new", "new_sd", "difference"),
    *("training_missing", "new_missing", "unusual", "flagged"),
]


def compare_case_mix(inputs: Sequence[InputSummary], examples: Examples) -> pd.DataFrame:
    """A row for each numeric input and each level of a category, over the landmarks, as in a model's summary.

    `training` and `new` are means, or shares for a level. `difference` is new minus training in pooled standard
    deviations. `unusual` is the share of new values outside the training range or categories. A row is `flagged` for a
    large difference or a large change in the share missing. Figures that rest on too few people are NaN.
    """
    records = []
    for summary in inputs:
        measure, values = summary.measure, examples.landmarks.known[summary.measure.name]
        measured = values.notna().to_numpy()
        missing = 1 - measured.mean() if enough(examples.person) else np.nan
        *shares, unusual = _shares(summary, values, examples.person)
        gaps_changed = abs(1 - measured.mean() - summary.missing) >= LARGE_CHANGE_IN_GAPS
        for level, training, training_sd, new, new_sd in _moments(summary, values, examples.person, shares):
            pooled = np.sqrt((training_sd**2 + new_sd**2) / 2)
            difference = (new - training) / pooled if pooled > 0 else np.nan
            flagged = gaps_changed or abs(difference) >= LARGE_DIFFERENCE or (pooled == 0 and new != training)
            figures = training, training_sd, new, new_sd, difference, summary.missing, missing, unusual
            records.append((measure.name, measure.label, measure.unit, level, *figures, bool(flagged)))
    return pd.DataFrame(records, columns=COLUMNS)


def _moments(
    summary: InputSummary, values: pd.Series, person: np.ndarray, shares: Sequence[float]
) -> Iterator[tuple[str, float, float, float, float]]:
    if summary.shares:
        for (level, training), new in zip(summary.shares.items(), shares, strict=True):
            yield level, training, np.sqrt(training * (1 - training)), new, np.sqrt(new * (1 - new))
        return
    known = summary.measure.kind != "category" and enough(person[values.notna()])
    known = known and not np.isnan(shown(headcount(person[behind_the_mean(values.to_numpy(dtype=float))])))
    training_mean, training_sd = (np.nan if figure is None else figure for figure in (summary.mean, summary.sd))
    mean, sd = (values.mean(), values.std()) if known else (np.nan, np.nan)
    yield "", training_mean, training_sd, mean, sd


def _shares(summary: InputSummary, values: pd.Series, person: np.ndarray) -> list[float]:
    """Of the recorded values: the share at each level of a category, and last the share that is unusual."""
    marks = [*(values.eq(level).to_numpy() for level in summary.shares or ()), summary.unusual(values)]
    people = shown_together([headcount(person[marked]) for marked in marks])
    told = ~np.isnan(people) & enough(person[values.notna()])
    return [marked.sum() / values.count() if safe else np.nan for marked, safe in zip(marks, told, strict=True)]


class Records(NamedTuple):
    """How a new cohort records deaths and diagnoses unlike the training one."""

    ignored_deaths: int
    """How many it records, if the model does not allow for death."""
    lacks_deaths: bool
    """Whether it records none, although the model learned from deaths."""
    new_diagnoses: Sequence[str]
    """Those that the model never saw, if enough people have them to be shown."""
    share_with_new_diagnoses: float


def compare_records(card: Card, cohort: Cohort, examples: Examples) -> Records:
    """`card` is that of the frozen model, and `examples` are the landmarks of `cohort` that it was tested on."""
    ignored_deaths, lacks_deaths = 0, False
    if examples.question.endpoint:
        dead = cohort.visits.loc[cohort.visits["diagnosis"].eq("dead"), "participant"]
        deaths = len({*dead} & {*examples.landmarks.participants})
        ignored_deaths = 0 if card.question.competing else deaths
        lacks_deaths = bool(card.question.competing and card.training.competing_events and not deaths)

    summarised = (tuple(each.shares) for each in card.training.inputs if each.measure.name == "diagnosis")
    seen = card.training.diagnoses or next(summarised, ())
    diagnosis = examples.landmarks.known["diagnosis"]
    is_new = (diagnosis.notna() & ~diagnosis.isin(seen)).to_numpy()
    if not (seen and enough(examples.person[is_new])):
        return Records(ignored_deaths, lacks_deaths, (), np.nan)
    return Records(ignored_deaths, lacks_deaths, in_order(diagnosis[is_new]), is_new.mean())
