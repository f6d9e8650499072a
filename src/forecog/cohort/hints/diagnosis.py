"""Which column gives the diagnosis at each visit, and its cause."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from forecog.cohort.findings import UNANSWERED, Fix, Problem, column_fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.measures import flag_of, is_flag
from forecog.cohort.hints.outcome_columns import is_time
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import Facts, label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import DEMENTIA_LABELS, SPELLINGS, diagnosis_of

_MOST_CODES = 12
_ENOUGH_TO_TELL = 30
_NOT_THE_VISITS = f"{names.END}|{names.PROGRESSION}|outcome|endpoint|event|next|future|ever|worst|{names.NO_OUTCOME}"
_TICKS = ("x", "✓", "✔")


def diagnosed_share(column: Column) -> float:
    """The share of a column's answers that are diagnoses."""
    if column.is_numeric or not 0 < len(column.labels) <= 60:
        return 0
    return float(column.where(lambda label: diagnosis_of(label) not in (None, "dead")).sum() / column.filled.sum())


def find_diagnosis(roles: Roles) -> None:
    for column in [each for each in roles.free if _is_coded_as_diagnoses(each, roles)][: "diagnosis" not in roles]:
        roles.confirm("diagnosis", column)
    if "diagnosis" not in roles:
        _find_ticked_stages(roles)
    if "diagnosis" not in roles:
        _find_stage(roles)
    _doubt_unchanging_diagnosis(roles)
    causes = [each for each in roles.free if each.is_called("a?etiology|cause|(sub)?type", "dem(entia)?|of|dx|primary")]
    for column in causes if "diagnosis" in roles and "cause" not in roles else ():
        spellings = SPELLINGS["cause"]
        if column.labels and all(label_key(each) in spellings or diagnosis_of(each) for each in column.labels):
            return roles.confirm("cause", column)
    return None


def _doubt_unchanging_diagnosis(roles: Roles) -> None:
    """A clinic's database may hold each person's latest diagnosis, and print it beside all their visits."""
    column = roles.column("diagnosis")
    if (
        not column
        or len(roles.table.rows) < 2 * _ENOUGH_TO_TELL
        or roles.table.wave is not None
        or roles.has_row_a_person
    ):
        return
    demented = column.where(lambda label: diagnosis_of(label) in DEMENTIA_LABELS)
    is_repeated = (roles.people.count(column.filled) > 1).mean() > 0.5
    if roles.table_map.roles_of(column.keys) or not (demented.any() and is_repeated and roles.is_fixed(column)):
        return
    is_dated = any(each.mentions(names.DIAGNOSIS) and (each.is_date or names.is_age(each)) for each in roles.free)
    best = roles.people.highest(roles.values("mmse"))[demented]
    if not demented.all() and (is_dated or (best >= 27).mean() > 0.5):
        answers = {
            "If it held from their first visit on": "diagnosis",
            "If it is their latest, whose date is an onset": "ignore",
        }
        roles.withdraw("diagnosis")
        roles.ask(column, "nobody's diagnosis ever changes, so it may be their latest", answers)


def find_other_diagnoses(roles: Roles) -> None:
    """A diagnosis that only a second column has is used or asked about, and never dropped."""
    if "diagnosis" not in roles:
        return
    for other in [each for each in roles.free if _holds_stages(each) and not each.mentions(_NOT_THE_VISITS)]:
        columns, stated = roles.given["diagnosis"]
        is_lacking = other.filled & ~np.any([each.filled for each in columns], axis=0)
        is_documented = other.key in roles.layout.keys
        if roles.is_fixed(other) and (roles.people.count(other.filled) > 1).any():
            is_first = roles.time == roles.people.lowest(roles.time)
            if other.mentions(names.BASELINE) and (is_lacking & is_first).any():
                roles.leave(other, "it is the first visit's diagnosis")
                roles.give(
                    "diagnosis", *columns, other.without(~is_first, "it repeats the first visit's"), field=stated
                )
                roles.found.append(f"{other.name} as the first visit's diagnosis")
        elif is_lacking.any() or (is_documented and roles.has_row_a_person):
            both = {each.name: {"role": "diagnosis"} for each in (*columns, other)}
            fixes = [
                Fix(("columns",), both, "If each gives the diagnosis at some visits"),
                column_fix(other.name, "role", "ignore", "To go on without it"),
            ]
            what = f"it gives diagnoses that {quoted([columns[0].name])} does not"
            roles.findings.problems.append(roles.problem(other, what, fixes[not is_lacking.any() :]))
            roles.leave(other, "its role is in question")


def _holds_stages(column: Column) -> bool:
    return diagnosed_share(column) > 0.5 and any(diagnosis_of(each) not in (None, "CN") for each in column.labels)


def _find_ticked_stages(roles: Roles) -> None:
    """A column for each diagnosis, of which one is ticked at each visit."""
    ticks = {}
    for column in roles.free:
        if diagnosis_of(column.name) not in (None, "dead") and (is_flag(column) or _is_ticked(column)):
            ticks[column] = column.where(flag_of) if is_flag(column) else column.filled
    stages = {diagnosis_of(column.name) for column in ticks}
    if (
        not (stages & set(DEMENTIA_LABELS) and stages - set(DEMENTIA_LABELS))
        or (np.sum(list(ticks.values()), axis=0) > 1).any()
    ):
        return
    if not any((roles.people.count(is_set) % roles.people.sizes).any() for is_set in ticks.values()):
        return
    # Where all are answered and none is set, the person has none of them.
    labels = np.where(np.all([column.filled for column in ticks], axis=0), "nondemented", np.array(None))
    for column, is_set in ticks.items():
        labels[is_set] = column.name
        roles.leave(column, "it is part of the diagnosis")
    facts = Facts(conversion="a diagnosis is put together from its ticks")
    roles.give("diagnosis", replace(next(iter(ticks)), cells=pa.array(labels, pa.string()), facts=facts))
    roles.found.append(f"{' with '.join(column.name for column in ticks)} as diagnosis")


def _is_ticked(column: Column) -> bool:
    return bool(column.labels) and all(label.lower() in _TICKS for label in column.labels)


def _find_stage(roles: Roles) -> None:
    free = [column for column in roles.free if not column.mentions(_NOT_THE_VISITS) and not column.facts.outcome]
    telling = f"{names.DIAGNOSIS}|{names.DEMENTIA}|cog|stage|status|group|syndrom|consensus|class|categ|state"
    # "Normal" and "control" describe many things, so they need a telling name or a worse diagnosis beside them.
    worded = [
        column
        for column in free
        if diagnosed_share(column) > 0.5
        and (
            column.mentions(f"{names.DIAGNOSIS}|cog")
            or any(diagnosis_of(each) not in (None, "CN") for each in column.labels)
        )
        and not ("alive" in map(str.lower, column.labels) or "censored" in map(str.lower, column.labels))
    ]
    worded = [column for column in worded if not _is_kind_of_later_dementia(column, roles)]
    varying = [column for column in worded if not roles.is_fixed(column)]
    if not roles.has_row_a_person and len(roles.table.rows) > _ENOUGH_TO_TELL:
        # One diagnosis on all of a person's rows may be their last.
        worded = varying or [
            each for each in worded if each.mentions(names.DIAGNOSIS) and not each.mentions(names.BASELINE)
        ]
    elif roles.has_row_a_person and len(worded) > 1:
        worded = [each for each in worded if each.mentions(names.BASELINE)] or worded
    worded = [each for each in worded if each.mentions(names.DIAGNOSIS)] or worded
    if len(worded) == 1:
        return roles.confirm("diagnosis", worded[0])
    for column in worded:
        what = f"it is one of several columns of diagnoses ({quoted(each.name for each in worded)})"
        roles.ask(column, what, {"If it is the diagnosis at the visit": "diagnosis", "If not": "ignore"})
    if not worded and not any(name in roles for name in ("event", "onset_date", "onset_age", "onset_years")):
        _find_coded_stage(roles, [each for each in free if each.mentions(telling)])
    return None


def _is_kind_of_later_dementia(column: Column, roles: Roles) -> bool:
    """Whether a column names only dementias, and is filled for just those whose dementia another column dates."""
    stages = set(map(diagnosis_of, column.labels))
    if column.filled.all() or not stages <= {None, *DEMENTIA_LABELS} or not roles.is_fixed(column):
        return False
    named = [each for each in roles.table.columns if each.mentions(names.DEMENTIA)]
    dated = [each.filled for each in named if is_time(each)]
    flagged = [each.where(flag_of) for each in named if dated and is_flag(each)]
    return any((rows == column.filled).mean() > 0.95 for rows in dated + flagged)


def _as_in_a_map(diagnosis: str | None) -> str:
    return "non-AD dementia" if diagnosis == "non-AD" else diagnosis or UNANSWERED


def _find_coded_stage(roles: Roles, columns: list[Column]) -> None:
    for column in columns:
        is_named = column.is_called("dem(entia|ented|enz)?|demene", "has|is|any|allcause|status|dx|diagnosis|flag|yn")
        # A worksheet that holds one visit has one row for each person.
        is_each_visits = not roles.is_fixed(column) or (roles.table.visit is not None and roles.table.wave is None)
        if is_named and is_flag(column) and is_each_visits:
            stages = {label: ("nondemented", "dementia")[flag_of(label)] for label in column.labels}
            return roles.confirm("diagnosis", column, codes=stages)
    stage = r"diagnos[a-z]+|diag|dx|cog(nitive|n)?(status|stat|stage|state|function)|syndrome|stage"
    for column in columns:
        is_named = column.is_called(stage, "clinical|clin|consensus|current|visit|code|group|cat|primary|main|at")
        is_vague = column.is_called("status|group|state", "clinical|current|visit") or column.mentions("<dx>")
        if (
            (is_named or (is_vague and not roles.is_fixed(column)))
            and 0 < len(column.labels) <= _MOST_CODES
            and not column.is_date
        ):
            roles.findings.problems.append(_question(roles, column))
            roles.leave(column, "its role is in question")
            break
    return None


def _is_coded_as_diagnoses(column: Column, roles: Roles) -> bool:
    """A map that gives a column's codes the meanings of diagnoses has said what the column is."""
    meanings = roles.table_map.about(column.keys, "diagnosis").codes.values()
    return any(diagnosis_of(str(meaning)) in ("CN", "MCI", *DEMENTIA_LABELS) for meaning in meanings)


def _question(roles: Roles, column: Column) -> Problem:
    codes = {label: _as_in_a_map(diagnosis_of(label)) for label in sorted(column.labels)}
    choices = ("CN", "MCI", "nondemented", "dementia", "dead", "")
    fixes = [
        column_fix(column.name, "codes", codes, "If it is the diagnosis", choices),
        column_fix(column.name, "role", "input", "If it is not"),
    ]
    what = f"it may be the diagnosis, and {quoted(sorted(column.labels))} cannot be understood"
    return roles.problem(column, what, fixes)
