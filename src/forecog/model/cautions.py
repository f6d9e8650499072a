"""What to bear in mind about each person's forecast."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from forecog.cohort import Cohort
from forecog.cohort.arrays import columns_of
from forecog.errors import InputError
from forecog.model.card import Card
from forecog.model.effects import by_measure, by_modality
from forecog.model.summary import InputSummary
from forecog.tasks.where import Condition

_USUALLY_PRESENT = 0.5
# Among hundreds of radiomics, a few are always unusual.
_UNUSUAL_SHARE = 0.1


def mismatched_sources(card: Card, cohort: Cohort) -> dict[str, tuple[str, str]]:
    """The measures known to be made one way in training and another way here, with both sources."""
    return {
        name: (trained.source, here.source)
        for name, trained in card.question.measures.items()
        if (here := cohort.measures.get(name)) and "" != trained.source != here.source != ""
        if cohort.visits[name].notna().any()
    }


def require_same_sources(card: Card, cohort: Cohort) -> None:
    for name, (trained, here) in mismatched_sources(card, cohort).items():
        raise InputError(
            f'"{name}" comes from {here} here, and from {trained} in the training data, so their scales differ. '
            "Measure it as in training, leave it out of the table, or see what the difference costs with "
            "`forecog validate`."
        )


def unusual(card: Card, known: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each input, who lies outside the training data."""
    numeric = [each.measure.name for each in card.training.inputs if each.measure.kind != "category"]
    numbers = dict(zip(numeric, columns_of(known, numeric).T, strict=True))

    def flags(summary: InputSummary) -> np.ndarray:
        name = summary.measure.name
        return summary.unusual(numbers[name] if name in numbers else known[name])

    return {name: np.mean(list(map(flags, group)), axis=0) > _UNUSUAL_SHARE for name, group in by_measure(card).items()}


def absent_modalities(card: Card, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each modality that most training people had, who has none of it. `given` says who has each input."""
    return {
        modality: ~np.any([given[each.measure.name] for each in group], axis=0)
        for modality, group in by_modality(card).items()
        if min(each.missing for each in group) < _USUALLY_PRESENT
    }


def outside_population(card: Card, known: pd.DataFrame) -> np.ndarray:
    """Who fails the condition that says whom the model is for. Nobody does if the table cannot tell."""
    if card.rules.where:
        with suppress(InputError):
            condition = Condition.parse(card.rules.where, "where")
            condition.require(known)
            return ~condition.truth(known).fillna(True).to_numpy(bool)
    return np.zeros(len(known), dtype=bool)


def listed(flags: Mapping[str, np.ndarray], count: int, *, prefix: str = "", separator: str = ", ") -> np.ndarray:
    """For each of `count` people, the names whose flag is set, after `prefix`; or an empty text."""
    texts = np.full(count, "", dtype=object)
    for name, flag in flags.items():
        if flag.any():
            texts[flag] = np.where(texts[flag] == "", prefix + name, texts[flag] + (separator + name))
    return texts


def joined(*columns: np.ndarray) -> np.ndarray:
    """Row by row, the texts that are not empty, with semicolons between them."""
    texts = columns[0].copy()
    for column in columns[1:]:
        rows = column != ""
        texts[rows] = np.where(texts[rows] == "", column[rows], texts[rows] + "; " + column[rows])
    return texts
