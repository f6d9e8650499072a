"""The complete map of one table, in which every column has a role or a reason for being unread.

Facts come first: the user's map, a study's layout, and documented names. Hints then go through the columns that are
still free, and either confirm a role from the data or ask.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR, Groups, either
from forecog.cohort.findings import Findings, Fix, Problem, column_fix, printable
from forecog.cohort.layouts import Field, Layout
from forecog.cohort.maps.table_map import INPUT, SHAPING_ROLES, TIMES, TableMap
from forecog.cohort.observations import OUTCOME_ROLES, OUTCOMES, ROLES
from forecog.cohort.sheets import label_key, name_key
from forecog.cohort.table import Column, Table

# A typing slip may make a lasting fact differ between the rows of this share of people.
SLIPS = 0.02


class Assignment(NamedTuple):
    """The columns that are read as one role or measure: their sum if the field says so, or else the first filled."""

    columns: tuple[Column, ...]
    field: Field


class Witness(NamedTuple):
    """An unread column that says that some people had an outcome. The cohort must bear it out."""

    outcome: str
    """`dementias`, `deaths`, or `progressions` where the column does not say to what."""
    people: Mapping[str, int]
    """The row that says it of each."""
    problem: Problem
    """What to report if the cohort does not."""


class Unexplained(NamedTuple):
    """A column that has no role which a fact or a hint vouches for. It is held against the assembled cohort."""

    file: str
    ids: Column
    column: Column
    unread_because: str
    """Nothing, if it is an input."""


@dataclass
class Roles:
    table: Table
    layout: Layout
    table_map: TableMap
    findings: Findings
    is_only_table: bool = True
    given: dict[str, Assignment] = field(default_factory=dict)
    free: list[Column] = field(default_factory=list)
    """The columns that have neither a role nor a reason yet."""
    inputs: list[Column] = field(default_factory=list)
    """The columns that are measures of the user's own, under their own names."""
    witnesses: list[Witness] = field(default_factory=list)
    unexplained: list[Unexplained] = field(default_factory=list)
    clock: str = ""
    found: list[str] = field(default_factory=list)
    """What hints have confirmed, in words."""

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def give(self, role: str, *columns: Column, field: Field | None = None) -> None:
        name, scale = TIMES.get(role, (role, 1))
        self.given[name] = Assignment(columns, field or Field(scale=scale))
        self._take(columns)

    def confirm(self, role: str, *columns: Column, codes: Mapping[str, str | float] | None = None) -> None:
        """Give a role that a hint suggests and the data bear out, and note the line of a map that would state it."""
        scale = TIMES.get(role, (role, 1))[1]
        keyed = {label_key(label): meaning for label, meaning in (codes or {}).items()}
        self.give(role, *columns, field=Field(scale=scale, codes=keyed))
        self.found.append(f"{' or '.join(column.name for column in columns)} as {role}")
        if len(columns) > 1:
            self.findings.hints += [Fix(("columns", column.name, "role"), role) for column in columns]
        else:
            self.findings.hints.append(Fix(map_key(role), columns[0].name))
            for label, meaning in (codes or {}).items():
                self.findings.hints.append(Fix(("columns", columns[0].name, "codes", label), meaning))

    def withdraw(self, role: str) -> None:
        """Take back a role, and whatever was noted of it."""
        name = self.given.pop(TIMES.get(role, (role,))[0]).columns[0].name
        self.found = [words for words in self.found if words != f"{name} as {role}"]
        self.findings.hints = [hint for hint in self.findings.hints if name not in (hint.value, *hint.key)]

    def leave(self, column: Column, reason: str) -> None:
        self.table.leave_unread(column, reason)
        self._take([column])

    def doubt(self, column: Column, unread_because: str = "") -> None:
        """Note a column that nothing explains, and leave it unread if there is a reason to."""
        if self.layout.is_general and not self.table_map.roles_of(column.keys):
            ids = self.given["participant"].columns[0]
            self.unexplained.append(Unexplained(self.table.name, ids, column, unread_because))
        if unread_because:
            self.leave(column, unread_because)

    def ask(self, column: Column, what: str, answers: Mapping[str, object]) -> None:
        """Refuse the table until the map gives a column one of these roles, each under the words for when it holds."""
        fixes = tuple(column_fix(column.name, "role", role, when) for when, role in answers.items())
        self.findings.problems.append(self.problem(column, what, fixes))
        self.leave(column, "its role is in question")

    def problem(self, column: Column, what: str, fixes: Sequence[Fix]) -> Problem:
        return Problem(self.table.name, what, "", printable(column.name), skippable=False, fixes=tuple(fixes))

    def column(self, name: str) -> Column | None:
        return self.given[name].columns[0] if name in self.given else None

    def values(self, name: str) -> np.ndarray:
        """A first look at a role's numbers, with dates and times in years. All NaN if no column has the role."""
        if name not in self.given:
            return np.full(len(self.table.rows), np.nan)
        (column, *_), stated = self.given[name]
        return column.values * (1 / DAYS_A_YEAR if name.endswith("date") else stated.scale)

    @property
    def time(self) -> np.ndarray:
        """A first look at each row's time in years, on whichever clock it has."""
        return either(*(self.values(clock) for clock in ("years", "date", "age")))

    @cached_property
    def people(self) -> Groups:
        return Groups(self.given["participant"].columns[0].distinct[1])

    @cached_property
    def has_row_a_person(self) -> bool:
        named = self.given["participant"].columns[0].filled
        return not (self.people.sizes[named] > 1).any()

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to 5,000 pairs of a person's successive visits: the earlier row, the later row, and the years between."""
        time = self.time
        order = np.lexsort((time, self.people.index))
        pairs = np.flatnonzero((np.diff(self.people.index[order]) == 0) & (np.diff(time[order]) > 0))[:5000]
        earlier, later = order[pairs], order[pairs + 1]
        return earlier, later, time[later] - time[earlier]

    def is_fixed(self, column: Column) -> bool:
        return is_fixed(column, self.people)

    def _take(self, columns: Sequence[Column]) -> None:
        for column in columns:
            if column in self.free:
                self.free.remove(column)


def is_fixed(column: Column, people: Groups) -> bool:
    """Whether a column is the same on all of a person's rows that fill it."""
    first = people.first_rows
    repeated = (people.count(~np.isnan(column.values)) > 1)[first]
    varies = (people.highest(column.values) > people.lowest(column.values))[first]
    return bool(varies.sum() <= SLIPS * repeated.sum())


def map_key(role: str) -> tuple[str, ...]:
    """The key under which a map names the column that has this role."""
    outcome, _, clock = role.partition("_")
    if role in ("participant", "visit"):
        return (role,)
    if role in ("diagnosis", "cause"):
        return role, "column"
    if role in ("event", "died"):
        return "onset" if role == "event" else "death", "event"
    if outcome in OUTCOMES and (role in ROLES or role in TIMES):
        return outcome, clock
    return ("time", role) if role == "date" or role in TIMES else ("measures", role)


def assign_facts(roles: Roles) -> None:
    """Give each column the role that the user's map, or else the layout, states for it."""
    table, layout = roles.table, roles.layout
    roles.free, roles.clock = list(table.columns), roles.table_map.clock
    if table.ids:
        roles.give("participant", table.ids)
    if table.visit:
        roles.give("visit", table.visit)
    _assign_mapped(roles)

    by_key: dict[str, Column] = {}
    for column in roles.free:
        by_key.setdefault(column.key, column)
    for column in roles.free if layout.is_general else ():
        if column.facts.label and column.key not in layout.keys:
            by_key.setdefault(name_key(column.facts.label), column)
    # A map's clock replaces the table's own elapsed times.
    taken = {*roles.given, *["years"] * bool(roles.clock)}
    for name, stated in layout.choices:
        columns = [by_key[key] for key in stated.keys if key in by_key] if name not in taken else []
        if columns and len(columns) >= (len(stated.keys) if stated.total else 1):
            roles.give(name, *(columns if stated.total else columns[:1]), field=stated)
            taken.add(name)
    for column in list(roles.free):
        if layout.by_pattern and (matched := layout.by_pattern(column.name)) and matched.measure:
            roles.give(matched.measure.name, column, field=matched)
        elif reason := layout.why_ignored(column.name):
            roles.leave(column, reason)
        elif layout.is_general and layout.roles.get(column.key) in ("diagnosis", *OUTCOME_ROLES):
            # A second column of outcomes may know what the first does not, so it must be explained like any other.
            continue
        elif column.key in layout.keys:
            roles.leave(column, "another column gives it")
        elif layout.others:
            roles.leave(column, layout.others)


def _assign_mapped(roles: Roles) -> None:
    for column in list(roles.free) if roles.table_map.entries else ():
        for role in dict.fromkeys(roles.table_map.roles_of(column.keys)):
            name = TIMES.get(role, (role, 1))[0]
            if role == INPUT:
                roles.inputs.append(column)
                roles.free = [each for each in roles.free if each is not column]
            elif role in (*SHAPING_ROLES, "participant"):
                continue
            elif name in roles.given:
                roles.give(role, *roles.given[name].columns, column)
            else:
                roles.give(role, column)
