"""Which column names the participants."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecog.cohort.arrays import Groups
from forecog.cohort.findings import Findings, Fix, Problem, printable, quoted
from forecog.cohort.hints.names import BIRTH
from forecog.cohort.layouts import Layout
from forecog.cohort.maps.table_map import TableMap
from forecog.cohort.roles import is_fixed
from forecog.cohort.table import Column, Table

NO_IDS = "none of its columns is known to name the participants"
_PERSON = (
    r"u?subj(ect)?|subjid|sub|pat(ient(en)?)?|pt|particip(ant)?|person|proband|pacientes?|individual|resp(ondent)?"
    r"|resident|client|member|volunteer|ptid|[pres]id|hhidpn|mrn|nhs|hospital|pseudonym|sujet"
)
_NUMBER = r"id|identifier|no|nr|num|number|nummer|numero|code|key|ref"
_QUALIFIER = rf"{_NUMBER}|study|studien|unique|anon(ymous|ymised|ymized)?|research|the|f"
_NOT_A_PERSON = (
    r"site|cent(re|er)|clinic|famil|house|visit|sess|wave|scan|image|sample|rater|doctor|nurse|row|event|form|test|arm"
    r"|diag|post|zip|icd|<no_of|<num(ber)?_of"
)
_ENOUGH_PEOPLE = 10


def find_participants(table: Table, layout: Layout, table_map: TableMap, findings: Findings) -> Column | Problem:
    """The column of IDs, or the problem that there is none or that several could be it."""
    if mapped := [column for column in table.columns if "participant" in table_map.roles_of(column.keys)]:
        return _joined(mapped, table)
    documented = [column for column in table.columns if layout.roles.get(column.key) == "participant"]
    if named := [column for column in documented if column.key.startswith("participant")]:
        return named[0]
    # REDCap numbers its records, which are people only if the project has events or repeating forms.
    if documented and any(column.key.startswith(("redcap", "eventname", "repeatinst")) for column in table.columns):
        return documented[0]

    free = [each for each in table.columns if each.key not in layout.keys and not table_map.roles_of(each.keys)]
    candidates = _candidates([*documented, *free], table)
    candidates = candidates or _first_if_unique(free, table)
    if candidates and all(_same_people(candidates[0], other) for other in candidates[1:]):
        if candidates[0] not in documented:
            findings.hints.append(Fix(("participant",), candidates[0].name))
            findings.notes.append(printable(f"Going by its name and values, {candidates[0].name} holds the IDs."))
        return candidates[0]
    names = [column.name for column in candidates or free or table.columns if column.key]
    what = f"{'several columns could name the participants' if candidates else NO_IDS} ({quoted(names, 6) or 'none'})"
    fixes = (Fix(("participant",), name, f"If {quoted([name])} does") for name in names[:3])
    return Problem(table.name, what, 'Call that column "participant".', skippable=False, fixes=tuple(fixes))


def _candidates(columns: list[Column], table: Table) -> list[Column]:
    """Names that say "person" come before those that say only "ID". A number for each row loses to one that recurs."""
    possible = [column for column in columns if not column.mentions(_NOT_A_PERSON)]
    personal = [column for column in possible if column.is_called(_PERSON, _QUALIFIER) and _can_be_ids(column)]
    numbered = [column for column in possible if column.mentions(f"<({_NUMBER})>|id$") and _can_be_ids(column)]
    leading = [column for column in possible if column in table.columns[:3] and _can_be_ids(column)]
    if len(personal) == 1 and _recurs(personal[0]):
        return personal
    grouping = [each for each in dict.fromkeys(personal + numbered + leading) if _groups_people(each, table)]
    if grouping:
        return (
            [each for each in grouping if each in personal]
            or [each for each in grouping if each in numbered]
            or grouping
        )
    return personal or [
        each for each in numbered if each.is_called(_NUMBER, _QUALIFIER + "|record|case") or each in leading
    ]


def _first_if_unique(columns: list[Column], table: Table) -> list[Column]:
    """A first column that numbers its rows holds the IDs, if no other column groups those rows into people."""
    first = [column for column in columns[:1] if column is table.columns[0] and _can_be_ids(column)]
    is_unique = first and len(first[0].labels) == len(table.rows) >= _ENOUGH_PEOPLE
    return first if is_unique and all(re.search(r"\d", label) for label in first[0].labels[:100]) else []


def _can_be_ids(column: Column) -> bool:
    """IDs are neither dates nor fractions, and in a table of any size they are many."""
    filled, people = int(column.filled.sum()), len(column.labels)
    if not filled or (column.is_date and not column.is_numeric) or (filled > 500 and people < filled / 250):
        return False
    is_constant = people == 1 and filled > 1 and column.mentions("study|trial|project")
    return not is_constant and not (column.is_numeric and (column.values % 1 > 0).any())


def _recurs(column: Column) -> bool:
    return len(column.labels) < column.filled.sum()


def _groups_people(column: Column, table: Table) -> bool:
    """Whether rows that share a value also share a sex or a date of birth, as one person's do."""
    if len(column.labels) < _ENOUGH_PEOPLE or 1.2 * len(column.labels) > column.filled.sum():
        return False
    lasting = [
        each for each in table.columns if each.mentions(f"<sex|gender|geschl|male>|{BIRTH}") and each is not column
    ]
    people = Groups(column.distinct[1])
    if lasting:
        return all(len(each.labels) > 1 and is_fixed(each, people) for each in lasting)
    # In any language, a sex is two words, and one person has few rows.
    pairs = (each for each in table.columns[:12] if not each.is_numeric and len(each.labels) == 2)
    return column is table.columns[0] and people.sizes.mean() < 30 and any(is_fixed(each, people) for each in pairs)


def _same_people(one: Column, other: Column) -> bool:
    both = one.filled & other.filled
    first, second = one.distinct[1][both], other.distinct[1][both]
    return Groups(first, second).size == len(np.unique(first)) == len(np.unique(second))


def _joined(columns: list[Column], table: Table) -> Column:
    """Where each site numbers its people from 1, the ID is the site and the number together."""
    if len(columns) == 1:
        return columns[0]
    parts = [
        pa.array([text or None for text in each.distinct[0]], pa.string()).take(each.distinct[1]) for each in columns
    ]
    last = columns[-1]
    table.columns.remove(last)
    return replace(last, cells=pc.binary_join_element_wise(*parts, "/"))
