"""Columns of the user's own that seem to have been filled in afterwards.

A final status or a count of visits looks like any other input, and makes a model seem far better than it is. Such a
column stops a run until the user names it or leaves it out.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from forecog import stats
from forecog.cohort import Cohort
from forecog.cohort.findings import column_fix
from forecog.errors import InputError
from forecog.evaluation import find_leakage
from forecog.evaluation.audits.leakage import PURITY
from forecog.evaluation.audits.strong_inputs import AUC_THRESHOLDS, MOST_LEVELS
from forecog.evaluation.privacy import SMALLEST_GROUP
from forecog.study.settings import Study
from forecog.tasks import Examples

_LEVEL = 1e-4
_COPY = 0.99
_SLIPS = 0.02
_FEWEST_FOLLOWED = 30
_MOST_PEOPLE = 20_000


def refuse_hindsight(cohort: Cohort, examples: Examples, study: Study) -> None:
    """Raise `InputError` for each input of `examples` that seems to hold hindsight, unless the user has named it."""
    named = {name.lower() for name in (*study.rules.inputs, *study.added_value)}
    named |= {column.used_as for column in cohort.columns if column.named}
    own = [name for name, measure in cohort.measures.items() if measure.modality == "other" and name not in named]
    unknown = [name for name in own if name in examples.question.measures]
    if not unknown:
        return
    cohort = _sample_of(cohort)
    fixed = _fixed(cohort, unknown)
    found = dict(_looking_ahead(cohort, [name for name in unknown if name not in fixed]))
    if fixed:
        found |= dict(_foretelling(cohort, fixed))
        firsts = examples.take(~pd.Index(examples.person).duplicated() & _sampled(examples.person))
        # The audit's findings end in a remedy of their own.
        audited = find_leakage(firsts).items()
        found |= {name: words.partition(" That is leakage")[0] for name, words in audited if name in fixed}
    columns = {column.used_as: column.column for column in cohort.columns}
    faults = (
        f"{words} If it was recorded after the visit, leave it out with --exclude {name}. "
        f"{column_fix(columns.get(name, name), 'role', 'input', 'If it was known by then')}"
        for name, words in found.items()
    )
    if found:
        raise InputError("\n".join(faults))


def _sample_of(cohort: Cohort) -> Cohort:
    chosen = _sampled(pd.factorize(cohort.visits["participant"])[0])
    return cohort if chosen.all() else replace(cohort, visits=cohort.visits[chosen].reset_index(drop=True))


def _sampled(person: np.ndarray) -> np.ndarray:
    """Everyone, or in a biobank enough people to show a leak."""
    people = person.max() + 1
    return (np.random.default_rng(0).random(people) < _MOST_PEOPLE / people)[person]


def _fixed(cohort: Cohort, unknown: list[str]) -> list[str]:
    """Those of these columns that never change within a person."""
    visits = cohort.visits
    first = visits.groupby("participant", sort=False)[unknown].transform("first")
    changed = (visits[unknown].ne(first) & visits[unknown].notna()).groupby(visits["participant"], sort=False).any()
    return [name for name in unknown if changed[name].mean() <= _SLIPS]


def _looking_ahead(cohort: Cohort, names: list[str]) -> Iterator[tuple[str, str]]:
    """Each of these changing columns that repeats something of the next visit, or of the visits still to come."""
    if not names:
        return
    visits = cohort.visits[cohort.is_visit]
    people = visits.groupby("participant", sort=False)
    scores = [name for name, measure in cohort.measures.items() if measure.score and measure.kind != "category"]
    following, left = people[[*scores, "years"]].shift(-1), people.cumcount(ascending=False)
    later = {
        "the time to the next visit": following["years"] - visits["years"],
        "the time to the last visit": people["years"].transform("last") - visits["years"],
        "the number of visits still to come": left.astype(float),
        "which visit is the last": left.eq(0).astype(float),
    }
    later |= {f"the next visit's {name}": following[name] for name in scores}
    later |= {f"the coming change in {name}": following[name] - visits[name] for name in scores}
    # A count of the visits so far is no hindsight, though with equal follow-up it mirrors those to come.
    present = [visits["years"]] * 2 + [people.cumcount().astype(float)] * 2 + [visits[name] for name in scores] * 2
    columns = visits[names].select_dtypes("number")
    for name, copied in _copies(columns, pd.DataFrame(later), pd.concat(present, axis=1)).items():
        yield name, f'The input "{name}" repeats {copied}.'


def _foretelling(cohort: Cohort, names: list[str]) -> Iterator[tuple[str, str]]:
    """Each of these fixed columns that gives away who died or repeats later visits, with the words that say so."""
    visits = cohort.visits[cohort.is_visit]
    firsts = visits.drop_duplicates("participant").set_index("participant")
    died = firsts.index.isin(cohort.visits["participant"][cohort.visits["diagnosis"].eq("dead")])
    copies = _copies(firsts[names].select_dtypes("number"), *_later_facts(cohort, visits))
    for name in names:
        if _tells_who_died(firsts[name], firsts.get("age"), died):
            yield name, f'The input "{name}" tells almost exactly who died.'
        elif name in copies:
            yield name, f'The input "{name}" repeats {copies[name]}.'


def _tells_who_died(values: pd.Series, age: pd.Series | None, died: np.ndarray) -> bool:
    if min(died.sum(), (~died).sum()) < SMALLEST_GROUP:
        return False
    counts = values.value_counts()
    levels = counts.index[counts >= SMALLEST_GROUP] if len(counts) <= 2 * MOST_LEVELS else []
    for marked in (values.isna(), values.notna(), *(values.eq(level) for level in levels)):
        marked = marked.to_numpy()
        if SMALLEST_GROUP <= marked.sum() < len(marked):
            survivors, elsewhere = 1 - died[marked].mean(), 1 - died[~marked].mean()
            if survivors <= min(1 - PURITY, elsewhere / 10) and stats.fisher_exact(marked, died) < _LEVEL:
                return True
    if not pd.api.types.is_numeric_dtype(values):
        return False
    # An age at death or at last contact looks innocent until the present age is taken from it.
    for feature in (values, *([] if age is None else [values - age])):
        known = feature.notna().to_numpy()
        if min(died[known].sum(), (~died[known]).sum()) >= SMALLEST_GROUP:
            area = stats.auc_value(died[known], feature.to_numpy()[known], np.zeros(known.sum(), int))
            if max(area, 1 - area) >= AUC_THRESHOLDS.unknown:
                return True
    return False


def _later_facts(cohort: Cohort, visits: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What could be worked out from each person's later visits, and in the same shape what their first visit gave."""
    people = visits.groupby("participant", sort=False)
    span = cohort.visits.groupby("participant", sort=False)["years"].last()
    later = {
        "the number of each person's visits": people.size().astype(float),
        "the time of each person's last visit": people["years"].last(),
        "the length of each person's follow-up": span,
    }
    early = {}
    names = [
        name for name, each in cohort.measures.items() if (each.score and each.kind != "category") or name == "age"
    ]
    first = people[names].first()
    for word, summary in {"last": "last", "lowest": "min", "highest": "max", "mean": "mean"}.items():
        for name, values in people[names].agg(summary).items() if names else ():
            later[f"each person's {word} {name}"], early[f"each person's {word} {name}"] = values, first[name]
    later |= {f"each person's change in {name}": later[f"each person's last {name}"] - first[name] for name in names}
    if "age" in names:
        words = "each person's age at the end of follow-up"
        later[words], early[words] = first["age"] + span, first["age"]
    facts = pd.DataFrame(later, first.index)
    return facts, pd.DataFrame(early, first.index).reindex(columns=facts.columns)


def _copies(columns: pd.DataFrame, later: pd.DataFrame, early: pd.DataFrame) -> dict[str, str]:
    """By column, the later fact that it follows exactly, and far more closely than it does the first visit's."""
    distance, early_distance = (1 - np.abs(_correlations(columns, facts)) for facts in (later, early))
    is_copy = (distance < 1 - _COPY) & (early_distance > 10 * distance + 1e-6)
    return {name: later.columns[np.argmax(row)] for name, row in zip(columns, is_copy, strict=True) if row.any()}


def _correlations(ones: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Pearson's correlation of each pair of columns over the people who have both, or 0 where it cannot be told."""
    has_x, has_y = (frame.notna().to_numpy(float) for frame in (ones, others))
    x, y = ((frame - frame.mean()).fillna(0).to_numpy(float) for frame in (ones, others))
    people = np.maximum(has_x.T @ has_y, 1)
    sum_x, sum_y = x.T @ has_y, has_x.T @ y
    covariance = x.T @ y - sum_x * sum_y / people
    spread_x = (x**2).T @ has_y - sum_x**2 / people
    spread_y = has_x.T @ y**2 - sum_y**2 / people
    is_told = (people >= _FEWEST_FOLLOWED) & (spread_x > 1e-9) & (spread_y > 1e-9)
    return np.where(is_told, covariance / np.sqrt(np.where(is_told, spread_x * spread_y, 1)), 0)
