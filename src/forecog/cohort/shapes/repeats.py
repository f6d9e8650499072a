"""Columns that may hold one measure at several visits, under labels that no rule knows, such as `aMMSE` and `bMMSE`.

The labels are learnt from a diagnosis or a test that has several columns. What is found is only ever put to the user,
as the `repeated` of a map.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.hints import names
from forecog.cohort.hints.diagnosis import diagnosed_share
from forecog.cohort.shapes.labels import Family, VisitColumns, are_alike, are_items
from forecog.cohort.table import Column

Repeats = dict[str, list[Column | None]]
"""For the name that some columns share, the column of each visit in turn."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_MOST_WORDS, _MOST_WORDS_OF_A_LABEL = 8, 3
_FIRST, _LAST = re.compile(names.BASELINE), re.compile("last|final|latest|recent|current|follow")


def likely_repeats(columns: Sequence[Column], found: VisitColumns) -> Repeats:
    """What the map would say if the columns of a diagnosis or a test, and those labelled like them, are visits.

    Parameters
    ----------
    columns
        The columns of a table with a row for each person, less those whose role the map states.
    found
        The columns whose labels are understood already.
    """
    families: dict[str, Family] = {}
    for column in (each for each in columns if not each.mentions(names.OTHER_PEOPLE)):
        for stem, label in _cuts_of(column.name):
            families.setdefault(stem, {}).setdefault(label, column)
    telling = {stem: each for stem, family in families.items() if (each := _if_repeated(stem, family, found))}
    if not telling:
        return {}
    labels = _in_order(max(telling.values(), key=len))
    repeats: Repeats = {}
    taken: set[Column] = set()
    for stem, family in sorted(families.items(), key=lambda each: (each[0] not in telling, -len(each[1]))):
        # `Initial MMSE` and `Final MMSE` may stand beside `First diagnosis` and `Last diagnosis`.
        own = _in_order(telling[stem]) if len(telling.get(stem, ())) == len(labels) else labels
        row = [None if family.get(label) in taken else family.get(label) for label in own]
        present = [(label, column) for label, column in zip(own, row, strict=True) if column]
        # Any name may begin with a letter that is a label, so a column alone needs a label that is a word of its own.
        is_apart = any(label and label.split()[0] in _words(column.name) for label, column in present)
        if len(present) > 1 or (is_apart and not row[0] and not present[0][1].mentions(names.OUTCOME)):
            repeats[stem] = row
            taken.update(filter(None, row))
    roles = set(map(found.role, repeats))
    if "diagnosis" in roles and "clock" not in roles:
        repeats = _clock([each for each in columns if each not in taken], len(labels)) | repeats
    return repeats


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _cuts_of(name: str) -> Iterator[tuple[str, str]]:
    """Each stem that is left when a few words in a row, or the first or last letter, are taken for a label."""
    words = _words(name)
    yield " ".join(words), ""
    for start in range(len(words) if len(words) <= _MOST_WORDS else 0):
        for stop in range(start + 1, min(start + _MOST_WORDS_OF_A_LABEL, len(words)) + 1):
            if rest := words[:start] + words[stop:]:
                yield " ".join(rest), " ".join(words[start:stop])
    # In `bMMSE` the letter is a word already, and in `BMMSE` and `bmmse` it is not.
    for stem, letter in ((name[1:], name[:1]), (name[:-1], name[-1:])):
        if letter.isalpha() and len(stem) > 1:
            yield " ".join(_words(stem)), letter.lower()


def _if_repeated(stem: str, family: Family, found: VisitColumns) -> Family:
    """Those columns of a stem that hold diagnoses, or one test on one scale, unless their labels are understood."""
    role = found.role(stem) if len(family) > 1 else ""
    if role == "diagnosis":
        fits, matches = _is_like_a_diagnosis, _share_an_answer
    elif role in CATALOGUE and CATALOGUE[role].modality == "cognitive":
        fits, matches = _is_like_a_score, are_alike
    else:
        return {}
    # `CDR SB` is a measure of its own, and no visit's CDR.
    own = {label: each for label, each in family.items() if found.role(each.name) in ("", role) and fits(each)}
    if not (pair := next((pair for pair in pairwise(own) if matches(own[pair[0]], own[pair[1]])), None)):
        return {}
    # A late visit has too few people to show that it is alike, so one letter vouches for the others.
    is_lettered = max(map(len, pair)) == 1
    alike = {
        label: each
        for label, each in own.items()
        if label in pair or (len(label) <= 1 if is_lettered else any(matches(own[one], each) for one in pair))
    }
    understood = [column in found.cuts for label, column in alike.items() if label]
    return alike if sum(understood) < min(2, len(understood)) and not are_items(alike, role) else {}


def _is_like_a_score(column: Column) -> bool:
    return column.is_numeric and not column.is_date


def _is_like_a_diagnosis(column: Column) -> bool:
    is_coded = column.is_numeric and len(column.labels) <= 8 and not column.is_date
    return is_coded or diagnosed_share(column) > 0.5


def _share_an_answer(first: Column, second: Column) -> bool:
    """Whether anyone has the same answer in both columns. A stage and a cause seldom agree."""
    ones, others = (np.array(column.meanings)[column.distinct[1]] for column in (first, second))
    return bool(((ones == others) & (ones != "")).any())


def _in_order(family: Mapping[str, Column]) -> list[str]:
    """The labels as the file orders them, unless their words say which is first or last."""
    return sorted(family, key=lambda label: bool(_LAST.search(label)) - bool(not label or _FIRST.search(label)))


def _clock(others: Sequence[Column], visits: int) -> Repeats:
    """A date or an age for each visit, or a time for each but the first, under names that have nothing in common."""
    others = [each for each in others if not each.mentions(f"{names.BIRTH}|{names.OUTCOME}")]
    clocks = {"date": [each for each in others if each.is_date], "age": list(filter(names.is_age, others))}
    for each in (each for each in others if each.is_numeric and each.mentions(f"{names.END}|time|interval|between")):
        clocks.setdefault(names.unit_of(each), []).append(each)
    for clock, own in clocks.items():
        untimed: list[Column | None] = [] if clock in ("date", "age") else [None]
        if clock and len(untimed + own) == visits:
            return {clock: [*untimed, *sorted(own, key=_typical)]}
    return {}


def _typical(column: Column) -> float:
    known = column.values[~np.isnan(column.values)]
    return float(np.median(known)) if len(known) else math.inf
