"""Finding a cohort's people under the IDs that other tables give them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from forecog.cohort.layouts.adni import PTID, roster_id
from forecog.cohort.sheets import name_key


class Roster:
    """An ID matches as it stands; or else, where only one person fits, as BIDS or a spreadsheet would rewrite it."""

    def __init__(self, participants: Iterable[str]) -> None:
        self._participants = set(participants)

    def find(self, participant: str) -> str | None:
        return participant if participant in self._participants else self._by_key.get(_loose_key(participant))

    def split(self, folder: str) -> tuple[str | None, str | None]:
        """The person and the session in a name such as `sub-01_ses-M012` or `002_S_0413_bl`."""
        ptid = PTID.match(folder)
        ends = [ptid.end()] if ptid else [len(folder), *reversed([gap.start() for gap in re.finditer("[_.-]", folder)])]
        for end in ends:
            if person := self.find(folder[:end]):
                return person, folder[end:].lstrip("_.-") or None
        return None, None

    @cached_property
    def _by_key(self) -> dict[str, str]:
        keys = {participant: _loose_key(participant) for participant in self._participants}
        counts = Counter(keys.values())
        return {key: participant for participant, key in keys.items() if counts[key] == 1}


def _loose_key(participant: str) -> str:
    return name_key(roster_id(participant.removeprefix("sub-")))
