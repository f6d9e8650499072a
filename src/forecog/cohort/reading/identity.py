"""Finding a cohort's people under the IDs that other tables give them."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.findings import Findings, quoted
from forecog.cohort.layouts.adni import PTID, roster_id
from forecog.cohort.observations import Observations
from forecog.cohort.sheets import name_key

_ROUNDED_ID = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_PART = re.compile(r"(?:0(?=\d))*(\d+|[^\W\d_]+)")


def identity(participant: str) -> tuple[str, ...]:
    """What is left of an ID whoever rewrites it: its words and numbers, without capitals, padding or `sub-`."""
    return tuple(_PART.findall(roster_id(participant.removeprefix("sub-")).casefold())) or (participant,)


class Roster:
    """The one rule by which two IDs are the same person's, in reading, in joining and in looking for overlap.

    They have one `identity`; or one is the other without its punctuation, as in BIDS. `1-11` is not `11-1`.
    """

    def __init__(self, participants: Iterable[str]) -> None:
        self._participants = set(participants)

    def candidates(self, participant: str) -> list[str]:
        """Everyone whose ID this may be."""
        if participant in self._participants:
            return [participant]
        if same := self._by_identity.get(identity(participant)):
            return same
        alike = self._by_letters.get(_letters(participant), [])
        return [each for each in alike if _is_unpunctuated(each) or _is_unpunctuated(participant)]

    def find(self, participant: str) -> str | None:
        """The person whose ID this is, if only one fits."""
        found = self.candidates(participant)
        return found[0] if len(found) == 1 else None

    def split(self, folder: str) -> tuple[str | None, str | None]:
        """The person and the session in a name such as `sub-01_ses-M012` or `002_S_0413_bl`."""
        ptid = PTID.match(folder)
        ends = [ptid.end()] if ptid else [len(folder), *reversed([gap.start() for gap in re.finditer("[_.-]", folder)])]
        for end in ends:
            if person := self.find(folder[:end]):
                return person, folder[end:].lstrip("_.-") or None
        return None, None

    @cached_property
    def _by_identity(self) -> dict[Hashable, list[str]]:
        return _grouped(self._participants, identity)

    @cached_property
    def _by_letters(self) -> dict[Hashable, list[str]]:
        return _grouped(self._participants, _letters)


def check_spellings(observations: Observations, findings: Findings) -> None:
    """Within one table, two spellings of an ID may be one person or two, so they are refused."""
    spellings = pd.unique(observations["participant"])
    alike = [
        each for same in _grouped(_sharing_a_number(spellings), identity).values() if len(same) > 1 for each in same
    ]
    rounded = [each for each in spellings if "+" in each and _ROUNDED_ID.fullmatch(each)]
    for ids, fault, remedy in (
        (alike, "differ only in capitals, zeros or punctuation", "Spell each ID one way, or two people's apart."),
        (rounded, "have lost digits to a spreadsheet", "Export the table again, with the IDs as text."),
    ):
        if ids:
            rows = pd.Index(observations["participant"]).isin(ids)
            findings.problems += observations.problems(
                rows, f"IDs such as {quoted(ids, 2)} {fault}", remedy, skippable=False
            )


def _sharing_a_number(participants: np.ndarray) -> np.ndarray:
    """The IDs that end in the same number as another, or in none. Only these can be two spellings of one."""
    if len(participants) < 2:
        return participants[:0]
    numbers = pc.extract_regex(pa.array(participants, pa.string()), r"0*(?P<last>\d+)\D*$").field("last")
    places = numbers.dictionary_encode(null_encoding="encode").indices.to_numpy()
    return participants[np.bincount(places)[places] > 1]


def _grouped(participants: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for participant in participants:
        groups.setdefault(key(participant), []).append(participant)
    return groups


def _letters(participant: str) -> str:
    return name_key(participant.removeprefix("sub-")).lstrip("0")


def _is_unpunctuated(participant: str) -> bool:
    return participant.removeprefix("sub-").isalnum()
