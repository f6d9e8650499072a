"""What a user's map says, in the one form that the reader consults."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from forecog.cohort.catalogue import Measure
from forecog.cohort.observations import OUTCOMES, ROLES
from forecog.cohort.sheets import label_key, name_key
from forecog.cohort.vocabulary import YEARS_IN

IGNORE, INPUT = "ignore", "input"
SHAPING_ROLES = ("test", "result", "result_unit")
TIMES = {
    f"{prefix}{unit}": (f"{prefix}years", scale)
    for prefix in ("", "since_previous_", *(f"{outcome}_" for outcome in OUTCOMES))
    for unit, scale in YEARS_IN.items()
}
"""For a role such as `death_months`, the role in years and the factor that leads to it."""
MAP_ROLES = (*ROLES, *TIMES, *SHAPING_ROLES, IGNORE, INPUT)


@dataclass(frozen=True)
class Entry:
    """One statement about a column. With no `column`, it is about whichever column has its `role`."""

    column: str = ""
    role: str = ""
    """One of `MAP_ROLES`, or the name of a measure. With none, the statement holds for any role."""
    codes: Mapping[str, str | float] = field(default_factory=dict)
    missing: tuple[str | float, ...] | None = None
    unit: str = ""
    source: str = ""
    measure: Measure | None = None
    """The description of a measure that is not in the catalogue."""


@dataclass(frozen=True)
class TableMap:
    entries: tuple[Entry, ...] = ()
    missing: tuple[str | float, ...] = ()
    visits: Mapping[str, float] = field(default_factory=dict)
    """Years since baseline, by the `visit_key` of each label."""
    repeated: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a name that some columns of a wide table share, the `name_key` of each visit's column in turn."""
    clock: str = ""
    """Which of date, years and age times the visits."""
    readings: str = ""
    """How several values of one measure at one visit become one."""
    carry_forward: bool = False
    """Whether a visit with tests and no diagnosis has the one before it."""
    allowed: frozenset[str] = frozenset()
    """The outcomes, `dementias` or `deaths`, whose evidence may be left out where it cannot be used."""
    written: Mapping[str, Any] = field(default_factory=dict)
    """The map as the user wrote it."""

    @cached_property
    def _by_key(self) -> dict[str, list[Entry]]:
        by_key: dict[str, list[Entry]] = {}
        for entry in self.entries:
            by_key.setdefault(name_key(entry.column), []).append(entry)
        return by_key

    @property
    def keys(self) -> set[str]:
        return self._by_key.keys() - {""}

    def roles_of(self, keys: Iterable[str]) -> list[str]:
        """The roles that the map gives to a column that goes by any of `keys`."""
        return [entry.role for key in keys if key for entry in self._by_key.get(key, ()) if entry.role]

    def about(self, keys: Iterable[str], role: str) -> Entry:
        """All that the map says of a column in this role."""
        if not self.entries:
            return _NOTHING
        own = [each for key in keys if key for each in self._by_key.get(key, ()) if each.role in ("", role, INPUT)]
        entries = [*(each for each in self._by_key.get("", ()) if each.role == role), *own]
        listed = [each.missing for each in entries if each.missing is not None]
        return Entry(
            role=role,
            codes={code: meaning for each in entries for code, meaning in each.codes.items()},
            missing=tuple(code for codes in listed for code in codes) if listed else None,
            unit=next((each.unit for each in reversed(entries) if each.unit), ""),
            source=next((each.source for each in entries if each.source), ""),
            measure=next((each.measure for each in entries if each.measure), None),
        )


_NOTHING = Entry()
NO_MAP = TableMap()


def visit_key(label: str) -> str:
    """`W_02` and `w2` share a key, and `y0.5` keeps its own."""
    key = label_key(label.replace(".", "point")) if any(map(str.isalpha, label)) else label_key(label)
    head = key.rstrip("0123456789")
    return head + (key[len(head) :].lstrip("0") or "0" * (key != head)) if head.isalpha() else key
