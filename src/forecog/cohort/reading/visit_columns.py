"""Which columns of a table belong to one visit each, as `mmse_m12` does, going by their names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.layouts import TIDY, Field, Layout
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.reading.inference import measure_name, refused_by_name
from forecog.cohort.sheets import name_key
from forecog.cohort.vocabulary import TIMED_LABEL, planned_years

_WAVE = (
    r"(?:w|wave|v|visit|t|time|tp|fu|follow_?up|round|ses)_?\d\d?|fu|follow_?up|pre|post|last|latest|final|sc|screening"
)
_WORDED = re.compile(f"{TIMED_LABEL}|{_WAVE}")
_NUMBERED = re.compile(r"\d\d?|(19|20)\d\d")
_SURELY_LATER = re.compile(r"m(6|\d\d+)|(months?|y|yr|years?)\d.*|fu\d?|followup\d?|(w|wave|visit)[2-9]")
_MAY_HAVE_LABEL = re.compile(r"\d|bl|bsl|base|fu|follow|pre|post|last|latest|final|sc")
_LONGEST_LABEL = 14
_ONCE_A_PERSON = ("participant", "event", "died", "onset_", "death_", "alive_", "birth_date")


class VisitColumn(NamedTuple):
    stem: str
    label: str
    role: str
    """What the layout reads the stem as, if anything."""


def names_a_visit(column: str) -> bool:
    """Whether a name is one that the tidy layout knows, with a visit's label."""
    found = _split(column, TIDY.roles)
    return bool(found and found.role and name_key(column) not in TIDY.roles)


def with_stems(layout: Layout) -> Layout:
    """A map that names one visit's column, as in `mmse = "score_bl"`, speaks for the other visits' too."""
    fields = dict(layout.fields)
    for name, field in layout.fields.items() if layout.name == "mapped" else ():
        if not isinstance(field, Field) or name == "baseline_age" or name.startswith(_ONCE_A_PERSON):
            continue
        found = _split(field.columns[0], {})
        if found and (name in TIDY.fields or planned_years(found.label) == 0):
            fields[name] = [field, field.under(found.stem)]
    return replace(layout, fields=fields) if fields != layout.fields else layout


def visit_columns(header: Sequence[str], layout: Layout, roles: Mapping[str, str]) -> dict[int, VisitColumn]:
    """By position, the columns that belong to one visit; or none, unless some of them prove the table wide."""
    open_to = [at for at, each in enumerate(header) if not layout.why_ignored(each) and refused_by_name(each) != FUTURE]
    open_to = [at for at in open_to if not roles.get(name_key(header[at]), "").startswith(_ONCE_A_PERSON)]
    split = {at: column for at in open_to if (column := _split(header[at], roles))}
    stems = {column.stem for at, column in split.items() if name_key(header[at]) not in roles}
    split = {at: column for at, column in split.items() if column.stem in stems}
    plain = {name_key(header[at]) for at in open_to if at not in split}
    timed = any(roles.get(key) in ("years", "date", "visit") for key in plain)

    labels: dict[str, set[str]] = {}
    for column in split.values():
        labels.setdefault(column.stem, {""} if name_key(column.stem) in plain else set()).add(column.label)
    several_numbered = len({each.stem for each in split.values() if each.role and each.label.isdigit()}) > 1

    proven = {each.label for each in split.values() if _proves_wide(each, labels[each.stem], timed, several_numbered)}

    # Where one column has `m12`, any other's `m24` or `bl` is a visit too.
    kinds = {_kind(label) for label in proven} - {""}
    if any(planned_years(label) != 0 for label in proven):
        proven |= {each.label for each in split.values() if planned_years(each.label) == 0}
    return {at: each for at, each in split.items() if each.label in proven or _kind(each.label) in kinds}


def _proves_wide(column: VisitColumn, labels: set[str], timed: bool, several_numbered: bool) -> bool:
    """`labels` are all those of the column's stem, and `timed` says that the rows have a time of their own."""
    label, repeated = column.label, len(labels) > 1
    if label.isdigit():
        # Numbers may count a test's items instead.
        return bool(column.role) and repeated and (several_numbered or not timed)
    if planned_years(label) == 0:
        return bool(column.role) and "" not in labels and not timed
    if column.role in ("date", "visit"):
        return False
    if column.role:
        return repeated or planned_years(label) > 0 or not re.fullmatch(r"\D+[01]", label)
    # Beside an unknown name, `4m` may be a distance and `t2` a kind of scan.
    if timed:
        return repeated and bool(_SURELY_LATER.fullmatch(label))
    return bool(_SURELY_LATER.fullmatch(label)) or (repeated and not all(each[:1].isdigit() for each in labels))


def _kind(label: str) -> str:
    return re.sub(r"[\d.]", "", label)


def _split(column: str, roles: Mapping[str, str]) -> VisitColumn | None:
    """A name as a stem and a visit's label. Only a stem that the layout knows may run into its label."""
    name = re.sub(r"_(at|after)_", "_", measure_name(column))
    if not _MAY_HAVE_LABEL.search(name):
        return None
    found = []
    for size in range(1, min(len(name), _LONGEST_LABEL)):
        for label, rest, ends in ((name[-size:], name[:-size], True), (name[:size], name[size:], False)):
            apart = rest.endswith("_") if ends else rest.startswith("_")
            numbered = ends and _NUMBERED.fullmatch(label) and (apart or size == 1)
            if numbered or _WORDED.fullmatch(label):
                role = roles.get(name_key(rest), "")
                if _can_vary(role, bool(numbered)) and (role or apart) and not re.search(r"(kg|per)_m_?2$", name):
                    found.append(VisitColumn(rest.strip("_"), _plainly(label), role))
    return max(found, key=lambda each: (bool(each.role), len(each.label)), default=None)


def _plainly(label: str) -> str:
    """`m_06` is `m6`, and `y0_5` is `y0.5`."""
    return re.sub(r"_|(?<!\d)0(?=\d)", "", re.sub(r"(?<=\d)_(?=\d)", ".", label))


def _can_vary(role: str, numbered: bool) -> bool:
    """A number after APOE or a protein is part of its name."""
    measure = CATALOGUE.get(role)
    return role != "participant" and not (numbered and measure and (measure.constant or measure.unit == "pg/ml"))
