"""How a new cohort differs from the training one: in its people, and in what it records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.evaluation.privacy import behind_the_mean, enough, shown, shown_together
from forecog.evaluation.subgroups import in_order
from forecog.stats import headcount
from forecog.tasks import Examples, Observation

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


def compare_records(card: Card, cohort: Cohort, examples: Examples) -> tuple[str, ...]:
    """A sentence for each way in which the new `cohort` records deaths, onsets or diagnoses unlike the training one.

    `card` is that of the frozen model, and `examples` are the landmarks of `cohort` that it was tested on.
    """
    return (*_deaths(card, cohort, examples), *_onsets(card, examples), *_diagnoses(card, examples))


def _deaths(card: Card, cohort: Cohort, examples: Examples) -> Iterator[str]:
    if not examples.question.endpoint:
        return
    visits = cohort.visits
    dead = visits.loc[visits["diagnosis"].eq("dead"), "participant"]
    deaths = len({*dead} & {*examples.landmarks.participants})
    if deaths and not card.question.competing:
        yield (
            f"It records {deaths:,} death{'s' * (deaths > 1)}, and the model does not allow for death. So the "
            "forecast and observed risks are both as if nobody died first, and are higher than the cohort's own."
        )
    if card.training.competing_events and card.question.competing and not deaths:
        yield (
            "It records no deaths, and the training cohort did. The forecast risks allow for dying first and the "
            "observed ones cannot, so the forecasts may look too low."
        )


def _onsets(card: Card, examples: Examples) -> Iterator[str]:
    if not examples.question.endpoint or "risk" in card.omits or card.is_formula:
        return
    if card.training.onset != examples.observation:
        here, there = _dating(examples.observation), _dating(card.training.onset)
        yield f"Its events are {here}, and those of training were {there}."
    if card.dating_caveat:
        yield f"The model was {card.dating_caveat}."


def _dating(observation: Observation) -> str:
    return f"recorded {observation.words}" if observation.dates_onset else observation.words


def _diagnoses(card: Card, examples: Examples) -> Iterator[str]:
    summarised = (tuple(each.shares) for each in card.training.inputs if each.measure.name == "diagnosis")
    seen = card.training.diagnoses or next(summarised, ())
    diagnosis = examples.landmarks.known["diagnosis"]
    unseen = (diagnosis.notna() & ~diagnosis.isin(seen)).to_numpy()
    if seen and enough(examples.person[unseen]):
        names = " or ".join(in_order(diagnosis[unseen]))
        cases = "people" if len(examples) == examples.people else "landmarks"
        yield f"{unseen.mean():.0%} of its {cases} have a diagnosis that the model never saw ({names})."
