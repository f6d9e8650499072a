"""Which columns of a table belong to one visit each, as `mmse_m12` and `r10cog27` do.

A name is cut into a stem and a label. A label is a visit if the map says so, if it tells a time, or if the columns
that share it hold what a visit would: a date or an age, a diagnosis, a test.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.hints import names
from forecog.cohort.hints.measures import measure_called
from forecog.cohort.layouts import Layout
from forecog.cohort.maps.table_map import INPUT, TIMES, TableMap, visit_key
from forecog.cohort.observations import OUTCOME_ROLES
from forecog.cohort.sheets import name_key
from forecog.cohort.table import Column, measure_name
from forecog.cohort.vocabulary import TIMED_LABEL, planned_years

_COUNTED = r"w|wave|v|vis|visit|time|tp|fu|follow_?up|round|r|ses|session|i|instance|exam|assessment"
_SURE_WAVE = re.compile(rf"(?:{_COUNTED})_?\d\d?|fu|follow_?up|pre|post")
_WAVE = re.compile(rf"{_SURE_WAVE.pattern}|t_?\d\d?|last|latest|final|end|sc|screening|first|second|third|fourth")
_NUMBERED = re.compile(r"\d\d?|(19|20)\d\d")
_TIMED = re.compile(TIMED_LABEL)
_ANY_LABEL = re.compile(f"{_NUMBERED.pattern}|{_WAVE.pattern}|{TIMED_LABEL}")
_SURELY_LATER = re.compile(r"m(6|\d\d+)|(months?|y|yr|years?)\d.*|.*(fu|followup).*|(w|wave|visit)([2-9]|1\d)")
_BIOBANK = re.compile(r"(?:f_|x)?(\d+)_(\d)_(\d+)")
_CLOCK = re.compile(
    r"(visit|vis|exam|assess(ment)?|int(erview)?|iw)?(date|dt|age[a-z]{0,3})((of|at|in)[a-z]+|years)?|time|month|year|alter"
)
_DIAGNOSIS = re.compile(r"(clinical|consensus)?(diag(nos[a-z]+)?|dx)|cog(nitive)?(status|stat|stage)")
_ONCE_A_PERSON = (*OUTCOME_ROLES, "birth_date", INPUT)
_LONGEST_LABEL = 16
# How much a cut is to be believed.
_ANY, _BY_NUMBER, _BY_WAVE, _BY_TIME, _BY_MAP = range(5)


class Cut(NamedTuple):
    stem: str
    label: str
    role: str
    """The role or measure that the stem names, if any. `clock` is any date, age or time."""
    grade: int

    @property
    def is_test(self) -> bool:
        return self.role == "diagnosis" or (self.role in CATALOGUE and CATALOGUE[self.role].modality == "cognitive")


Family = dict[str, Column]
"""The columns of one stem, by label."""


class VisitColumns:
    """The columns of a table that belong to one visit each, and the families of columns that only may."""

    def __init__(self, columns: Sequence[Column], layout: Layout, table_map: TableMap) -> None:
        self._layout, self._map, self._stated = layout, table_map, set(table_map.visits)
        self._stems_in_map = {
            name_key(cut.stem): entry.role
            for entry in table_map.entries
            if entry.role and (cut := self._best_cut(entry.column, {})) and cut.grade > _BY_NUMBER
        }
        self._survey(columns)
        # A label that is only known from some columns, as `_A` is from `date_A`, is then looked for in the others.
        if unusual := {cut.label for cut in self.cuts.values() if cut.grade == _ANY}:
            self._stated |= unusual
            self._survey(columns)

    def _survey(self, columns: Sequence[Column]) -> None:
        cuts = {column: cut for column in columns if (cut := self._cut(column))}
        self._plain = {self.identity(column.name) for column in columns if column not in cuts}
        self._families: dict[str, Family] = {}
        self._cuts_by_label: dict[str, list[Cut]] = {}
        for column, cut in cuts.items():
            self._families.setdefault(self.identity(cut.stem), {})[cut.label] = column
            self._cuts_by_label.setdefault(cut.label, []).append(cut)
        self._is_timed = bool(self._plain & {"date", "years", "visit"})
        labels = self._visits(cuts)
        self.cuts = {column: cut for column, cut in cuts.items() if cut.label in labels and self._belongs(cut, labels)}
        others = (family for family in self._families.values() if not self.cuts.keys() & family.values())
        self.doubtful = [family for family in others if _may_be_repeated(family, cuts)]

    def identity(self, stem: str) -> str:
        """One name for the stems that mean the same, such as `dx` and `diagnosis`."""
        return self._layout.roles.get(name_key(stem)) or name_key(stem)

    def role(self, stem: str) -> str:
        """The role or measure that a stem names, if any. `clock` is any date, age or time."""
        return self._role(stem, self._stems_in_map)

    def _role(self, stem: str, in_map: Mapping[str, str]) -> str:
        key = name_key(stem)
        role = next(iter(self._map.roles_of([key])), "") or in_map.get(key) or self._layout.roles.get(key)
        role = role or measure_called(key) or ("diagnosis" if _DIAGNOSIS.fullmatch(key) else "")
        is_clock = (
            role in ("date", "age") or (role in TIMES and "_" not in role) or (not role and _CLOCK.fullmatch(key))
        )
        return "clock" if is_clock else role

    def _cut(self, column: Column) -> Cut | None:
        roles = [*self._map.roles_of(column.keys), self._layout.roles.get(column.key, "")]
        if any(TIMES.get(role, (role,))[0] in _ONCE_A_PERSON for role in roles):
            return None
        cut = self._best_cut(column.name, self._stems_in_map)
        if cut is None or (cut.grade < _BY_WAVE and any(roles)) or cut.role in (*_ONCE_A_PERSON, "participant"):
            return cut if cut and cut.role == "died" else None
        # `age_bl` is a name in its own right, and belongs to a visit only beside `age_m12`.
        return None if roles[-1] and roles[-1] != "baseline_age" else cut

    def _best_cut(self, column: str, in_map: Mapping[str, str]) -> Cut | None:
        name = measure_name(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", column))
        name = re.sub(r"_(at_visit|(?<=age_)years|(since|from)_(baseline|bl)|at|after)(?=_|$)", "", name)
        if field := _BIOBANK.fullmatch(name):
            stem = re.sub(r"_\d_(\d+)$", lambda array: f"_{array[1]}" * (array[1] != "0"), name)
            return Cut(stem, f"i{field[2]}", self._role(stem, in_map), _BY_WAVE)
        ranked = []
        for stem, label, apart in _cuts_of(name) if not re.search(r"(kg|per)_m_?2$", name) else ():
            grade = self._grade(label, name.endswith(label))
            if grade == _ANY and not (apart and "_" not in label):
                continue
            cut = Cut(stem, _plainly(label), self._role(stem, in_map), grade)
            if _is_plausible(cut, apart, name.startswith(label)):
                ranked.append(((grade == _BY_MAP, grade > _ANY, bool(cut.role), apart, grade, len(label)), cut))
        return max(ranked)[1] if ranked else None

    def _grade(self, label: str, is_last: bool) -> int:
        if self._stated and visit_key(_plainly(label)) in self._stated:
            return _BY_MAP
        if not _ANY_LABEL.fullmatch(label):
            return _ANY
        if _TIMED.fullmatch(label):
            return _BY_TIME
        return _BY_WAVE if _WAVE.fullmatch(label) else _BY_NUMBER if is_last and _NUMBERED.fullmatch(label) else _ANY

    def _visits(self, cuts: Mapping[Column, Cut]) -> set[str]:
        proven = {cut.label for column, cut in cuts.items() if self._proves(column, cut)}
        # Where one column has `m12`, any other's `m24` or `bl` is a visit too.
        kinds = {_kind(cut.label) for cut in cuts.values() if cut.label in proven and cut.grade > _BY_NUMBER}
        is_followed = any(planned_years(label) != 0 for label in proven)
        alike = (
            cut.label
            for cut in cuts.values()
            if _kind(cut.label) in kinds or (is_followed and planned_years(cut.label) == 0)
        )
        return proven | set(alike)

    def _proves(self, column: Column, cut: Cut) -> bool:
        identity = self.identity(cut.stem)
        family, peers = self._families[identity], self._cuts_by_label[cut.label]
        is_repeated = len(family) + (identity in self._plain) > 1
        has_clock = any(peer.role == "clock" for peer in peers)
        if cut.grade == _BY_MAP:
            return True
        if planned_years(cut.label) == 0:
            return bool(cut.role) and identity not in self._plain and not self._is_timed and cut.role != "clock"
        if cut.role == "clock" or (not is_repeated and column.mentions(names.OUTCOME)):
            return False
        if cut.grade == _ANY:
            return has_clock and cut.is_test and is_repeated and not column.mentions(names.OTHER_PEOPLE)
        if cut.grade == _BY_TIME:
            is_later = bool(_SURELY_LATER.fullmatch(cut.label))
            if cut.role or self._is_timed:
                return bool(cut.role) or (is_repeated and is_later)
            return is_later or (is_repeated and not all(label[0].isdigit() for label in family))
        if (
            has_clock
            and is_repeated
            and len(self._families[self.identity(_clock_of(peers).stem)]) + len(self._plain & {"date", "age"}) > 1
        ):
            return True
        if cut.role:
            if are_items(family, cut.role):
                return False
            is_first = bool(re.fullmatch(r"\D*[01]", cut.label)) and not _SURELY_LATER.fullmatch(cut.label)
            is_shared = sum(bool(peer.role) for peer in peers) > 1
            return (
                (is_repeated and (is_shared or not self._is_timed))
                if cut.grade == _BY_NUMBER
                else is_repeated or not is_first
            )
        return bool(_SURE_WAVE.fullmatch(cut.label)) and (
            is_repeated or (bool(_SURELY_LATER.fullmatch(cut.label)) and not self._is_timed)
        )

    def _belongs(self, cut: Cut, labels: set[str]) -> bool:
        """The ten items `faq_1` to `faq_10` are not visits, though the visits are numbered 1 to 3."""
        family = self._families[self.identity(cut.stem)]
        if cut.grade != _BY_NUMBER:
            return True
        return all(label in labels for label in family if label.isdigit()) and (bool(cut.role) or len(family) > 1)


def stated_cuts(repeats: Mapping[str, Sequence[Column | None]]) -> dict[Column, Cut]:
    """The columns of a map's `repeated`, whose visits are labelled `bl`, `v2`, `v3` and so on."""
    return {
        column: Cut(stem, f"v{at + 1}" if at else "bl", "", _BY_MAP)
        for stem, columns in repeats.items()
        for at, column in enumerate(columns)
        if column
    }


def _is_plausible(cut: Cut, apart: bool, leads: bool) -> bool:
    """A label may run into a stem only if the stem is known, or if a number marks where one ends, as in `r10cog`."""
    measure = CATALOGUE.get(cut.role)
    if cut.grade == _ANY:
        return bool(cut.role)
    # A number after APOE or a protein is part of its name.
    if cut.grade == _BY_NUMBER and measure and (measure.constant or measure.unit == "pg/ml"):
        return False
    if apart or (cut.role and len(cut.label) > 1):
        return True
    if cut.grade == _BY_NUMBER:
        return len(cut.label) == 1 and cut.stem[-1].isalpha()
    return cut.label[-1].isdigit() and (cut.grade == _BY_MAP or (leads and cut.stem[0].isalpha()))


def _clock_of(cuts: Sequence[Cut]) -> Cut:
    return next(cut for cut in cuts if cut.role == "clock")


def _cuts_of(name: str) -> Iterator[tuple[str, str, bool]]:
    """Each way to take a label from the end, the start or the middle of a name, and whether it stood apart."""
    for size in range(1, min(len(name), _LONGEST_LABEL)):
        for label, rest, edge in ((name[-size:], name[:-size], -1), (name[:size], name[size:], 0)):
            stem = rest.strip("_")
            splits_a_number = rest[edge].isdigit() and label[~edge].isdigit()
            if stem and label == label.strip("_") and not splits_a_number:
                yield stem, label, rest[edge] == "_"
    words = name.split("_")
    for at in range(1, len(words) - 1):
        if _TIMED.fullmatch(words[at]) or _SURE_WAVE.fullmatch(words[at]):
            yield "_".join(words[:at] + words[at + 1 :]), words[at], True


def _plainly(label: str) -> str:
    """`m_06` is `m6`, and `y0_5` is `y0.5`."""
    label = re.sub(r"_|(?<!\d)0(?=\d)", "", re.sub(r"(?<=\d)_(?=\d)", ".", label))
    return "bl" if planned_years(label) == 0 else label


def _kind(label: str) -> str:
    return re.sub(r"[\d.]", "", label)


def are_items(family: Family, role: str) -> bool:
    """Whether numbered columns are the items or trials of a test, whose sum is a possible score."""
    measure = CATALOGUE.get(role)
    parts = [column for label, column in family.items() if re.fullmatch(r"t?\d\d?", label) and column.is_numeric]
    if not (measure and measure.score and measure.high) or len(parts) < 2:
        return False
    values = np.array([column.values for column in parts])
    is_small = measure.worse == "low" or len(parts) > 4 or np.nanmax(values, initial=0) <= 3
    return is_small and bool((np.nansum(values, axis=0) <= measure.high).mean() > 0.95)


def _may_be_repeated(family: Family, cuts: Mapping[Column, Cut]) -> bool:
    """Whether columns look like one measure taken twice: alike in scale, correlated, and counted or named as a test."""
    if len(family) < 2 or not all(column.is_numeric for column in family.values()):
        return False
    (first_label, first), (_, second), *_ = family.items()
    cut = cuts[first]
    is_counted = cut.grade > _ANY and re.fullmatch(r"\D*[01]", first_label)
    if not (is_counted or cut.is_test) or are_items(family, cut.role):
        return False
    return are_alike(first, second)


def are_alike(first: Column, second: Column) -> bool:
    """Whether two columns of numbers have one scale and are correlated, and are not a pair of flags."""
    pair = np.array([first.values, second.values])
    pair = pair[:, np.isfinite(pair).all(axis=0)]
    if pair.shape[1] < 20 or not pair.std(axis=1).all():
        return False
    is_alike = abs(pair[0].mean() - pair[1].mean()) < 2 * pair.std(axis=1).max()
    return bool(is_alike and np.corrcoef(pair)[0, 1] > 0.3 and not math.isclose(np.ptp(pair), 1))
