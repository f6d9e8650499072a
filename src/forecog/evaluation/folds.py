"""Dividing people among folds."""

from __future__ import annotations

import numpy as np
import pandas as pd

from forecog.errors import InputError
from forecog.evaluation.cohorts import first_values
from forecog.tasks import Event, Examples

MIN_FOLD_PEOPLE = 4
MIN_TRAINING_PEOPLE = 10
MIN_TRAINING_EVENTS = 2


def derive_seed(*numbers: int) -> int:
    """A seed that is unrelated to that of any other list of numbers."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0] >> 1)


def most_folds(examples: Examples) -> int:
    return examples.people // MIN_FOLD_PEOPLE


def make_folds(examples: Examples, *, folds: int, repeats: int, seed: int, leave_out: str | None = None) -> np.ndarray:
    """Repeats by examples: each one's fold. With `leave_out`, that column's groups are held out whole."""
    if folds > most_folds(examples):
        raise InputError(
            f"--folds {folds} is too many for the {examples.people} eligible people: forecasts are ranked within a "
            f"fold, which needs {MIN_FOLD_PEOPLE} or more. Use at most {most_folds(examples)}."
        )
    seeds = [derive_seed(seed, repeat) for repeat in range(repeats)]
    assigned = np.array(
        [_by_group(examples, leave_out, folds, s) if leave_out else examples.assign_folds(folds, s) for s in seeds]
    )
    for repeat in assigned:
        for fold in np.unique(repeat):
            _require_trainable(examples, repeat != fold)
    return assigned


def _by_group(examples: Examples, column: str, folds: int, seed: int) -> np.ndarray:
    """Largest first, each group joins the smallest fold. A person belongs to the first group that they were in."""
    by_person = first_values(examples, column).groupby(examples.person).first()
    group = pd.factorize(by_person, use_na_sentinel=False)[0]
    sizes = np.bincount(group)
    if len(sizes) < 2:
        raise InputError(f'--leave-out {column} needs a "{column}" column with two or more values. Leave it out.')
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of_group, fold_sizes = np.zeros(len(sizes), dtype=int), np.zeros(min(folds, len(sizes)))
    for each in np.lexsort((shuffled, -sizes)):
        fold_of_group[each] = fold_sizes.argmin()
        fold_sizes[fold_of_group[each]] += sizes[each]
    return fold_of_group[group][examples.person]


def _require_trainable(examples: Examples, training: np.ndarray) -> None:
    people = len(np.unique(examples.person[training]))
    events = len(np.unique(examples.person[training & (examples.event == Event.ENDPOINT)]))
    if people < MIN_TRAINING_PEOPLE or (examples.question.endpoint and events < MIN_TRAINING_EVENTS):
        raise InputError(
            f"One fold leaves only {people} people and {events} events to train on. Use more or more even folds."
        )
