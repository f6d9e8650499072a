"""Roles for the outcomes that a table gives once for a person: flags of dementia and of death, and their times."""

from __future__ import annotations

import itertools

import numpy as np

from forecog.cohort.findings import column_fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.measures import flag_of, is_flag
from forecog.cohort.hints.outcome_columns import (
    CONVERSION,
    DEATH,
    DEMENTIA,
    END,
    FILLER,
    LAST,
    ROUNDING,
    clock_of,
    has_diagnoses,
    has_time,
    is_everyones,
    is_time,
    is_worded,
    possible_clocks,
    says,
    time_column,
    years_after,
)
from forecog.cohort.hints.witnesses import call_witness
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import diagnosis_of

_VAGUE_FLAG = r"status|censor(ed)?|cens|cnsr"
_MOST_TIMES = 12
_ENOUGH_PEOPLE = 20


def find_outcomes(roles: Roles) -> None:
    times = [column for column in roles.free if is_time(column) and roles.is_fixed(column)]
    _find_death_flag(roles)
    for outcome, words, beside in (("death", DEATH, FILLER), ("alive", "alive", f"{FILLER}|{LAST}")):
        named = [each for each in times if each in roles.free and each.is_called(words, beside)]
        if named and not has_time(roles, outcome) and clock_of(named[0], roles):
            _give_time(roles, outcome, named[:1])
    _doubt_universal_death(roles)
    if not has_diagnoses(roles) or "event" in roles or has_time(roles, "onset"):
        _find_onset(roles, [column for column in times if column in roles.free])
    if "died" in roles and not has_time(roles, "death"):
        _find_death_time(roles, [column for column in times if column in roles.free])
    contacts = [each for each in times if each in roles.free and each.is_called(f"{LAST}|{END}", FILLER)]
    if contacts and has_time(roles, "death") and not has_time(roles, "alive") and clock_of(contacts[0], roles):
        _give_time(roles, "alive", contacts[:1])


def _give_time(roles: Roles, outcome: str, columns: list[Column], meaning: str = "") -> None:
    """Read the one column that is sure to be an outcome's time, or else ask whether each has that `meaning`."""
    if len(columns) == 1 and clock_of(columns[0], roles):
        roles.confirm(f"{outcome}_{clock_of(columns[0], roles)}", columns[0])
        return
    for column in columns:
        clocks = possible_clocks(column, roles)
        answers = {f"If it is that, as {each}": f"{outcome}_{each}" for each in clocks}
        roles.ask(column, f"it may be {meaning}, as under [{outcome}] in a map", answers | {"If it is not": "ignore"})


def _find_death_flag(roles: Roles) -> None:
    for column in [] if "died" in roles else [each for each in roles.free if not each.mentions(names.OTHER_PEOPLE)]:
        is_named = column.is_called(DEATH, f"{FILLER}|event") and not is_time(column) and 0 < len(column.labels) <= 3
        if is_named or is_worded(column, "died"):
            roles.confirm("died", column)
            if is_worded(column, "event") and not has_diagnoses(roles) and "event" not in roles:
                roles.confirm("event", column)
            return
        if column.is_called("alive|survived", f"{FILLER}|{LAST}|still") and is_flag(column):
            roles.confirm("died", column, codes={label: 1 - flag_of(label) for label in column.labels})
            return


def _doubt_universal_death(roles: Roles) -> None:
    """A time of death that everyone has may be, for some, the end of their follow-up. A flag would say for whom."""
    column = time_column(roles, "death")
    if not column or "died" in roles or roles.people.size < _ENOUGH_PEOPLE or not is_everyones(column, roles):
        return
    flags = [each for each in roles.free if each.is_called(f"{_VAGUE_FLAG}|event", FILLER) and len(each.labels) == 2]
    what = f"everyone has a time in {quoted([column.name])}, and this column may say who died"
    for flag in flags:
        roles.ask(flag, what, {"If 1 marks a death": "died", "If everyone died": "ignore"})
    role = f"death_{clock_of(column, roles)}"
    if not flags and f"{column.name} as {role}" in roles.found:
        roles.withdraw(role)
        answers = {"If everyone died": role, "If for some it is only the end of follow-up": "ignore"}
        roles.ask(column, "everyone has a time of death, and no column is known to say who died", answers)


def _find_onset(roles: Roles, times: list[Column]) -> None:
    times = [each for each in times if not (years_after(each, roles, "first") <= ROUNDING).all()]
    ends = [each for each in times if each.is_called(f"{END}|{LAST}", FILLER) or each.facts.outcome]
    onsets = [each for each in times if each.is_called(f"{DEMENTIA}|{CONVERSION}|diagnosis|dx", f"{FILLER}|{END}")]
    onsets = _of_dementia(onsets)
    is_flagged = "event" in roles or _find_event_flag(roles, times, bool(ends or onsets))
    if not has_time(roles, "onset"):
        # Without a flag, a time tells of an onset only if it is named for dementia and some people lack it.
        sparse = [
            each
            for each in onsets
            if each.is_called(DEMENTIA, f"{FILLER}|{CONVERSION}") and not is_everyones(each, roles)
        ]
        candidates = (onsets or ends) if is_flagged else sparse
        _give_time(roles, "onset", candidates, "the time of dementia, or for others the end of follow-up")
    onset = time_column(roles, "onset")
    if onset and not has_time(roles, "free") and not is_everyones(onset, roles) and roles.has_row_a_person:
        ends = [each for each in ends if each in roles.free and not each.mentions("alive|contact|surv")]
        _give_time(roles, "free", ends, "the last time that people were known to be free of dementia")


def _of_dementia(columns: list[Column]) -> list[Column]:
    """Of columns for dementia and for one of its kinds, such as Alzheimer's, the former."""
    return [column for column in columns if column.mentions("dem")] or columns


def _find_event_flag(roles: Roles, times: list[Column], has_named_time: bool) -> bool:
    """Read the flag of dementia, or ask about a flag that may be it, and say whether there is one."""
    diagnosis = roles.column("diagnosis")
    # Papers label their groups stable and progressive MCI, which is a diagnosis and an outcome in one.
    grouped = [diagnosis] if diagnosis and "pmci" in map(label_key, diagnosis.labels) else []
    flags = [each for each in (*roles.free, *grouped) if each not in times and _may_be_event(each, roles)]
    if len(flags := _of_dementia(flags)) != 1:
        return False
    if not has_time(roles, "onset") and (pair := _bracket(flags[0], times, roles)):
        _give_time(roles, "free", [pair[0]])
        _give_time(roles, "onset", [pair[1]])
    if not (has_named_time or has_time(roles, "onset")):
        return False
    if _is_dementia(flags[0], diagnosis):
        roles.confirm("event", flags[0])
    else:
        answers = {"If it marks dementia": "event", "If it marks something else": "ignore"}
        roles.ask(flags[0], "it seems to flag an outcome, and nothing says that this is dementia", answers)
    return True


def _may_be_event(column: Column, roles: Roles) -> bool:
    if column.mentions(f"{names.NO_OUTCOME}|{names.BASELINE}|prevalent"):
        return False
    is_named = column.is_called(f"{DEMENTIA}|{CONVERSION}|{_VAGUE_FLAG}", FILLER) or column.facts.outcome
    is_binary = is_named and 0 < len(column.labels) <= 2 and (column.is_numeric or is_flag(column))
    return (is_worded(column, "event") or is_binary) and roles.is_fixed(column)


def _is_dementia(flag: Column, diagnosis: Column | None) -> bool:
    """A flag is of dementia if its name or its words say so, or if those who convert had MCI."""
    if flag.is_called(DEMENTIA, f"{FILLER}|{CONVERSION}") or any(map(diagnosis_of, flag.labels)):
        return True
    if not diagnosis or not (flag.mentions("conv|progress") or is_worded(flag, "event")):
        return False
    had_mci = diagnosis.where(lambda label: diagnosis_of(label) in ("MCI", "EMCI", "LMCI"))
    return bool(had_mci[diagnosis.filled].all())


def _bracket(flag: Column, times: list[Column], roles: Roles) -> tuple[Column, Column] | None:
    """Two times that are equal for those without dementia and in order for those with it: last free, first found."""
    found = says(flag, "event")
    spared = flag.filled & ~found
    for before, after in itertools.permutations(times[:_MOST_TIMES], 2) if found.any() and spared.any() else ():
        gap = after.values - before.values
        is_comparable = clock_of(before, roles) == clock_of(after, roles) != ""
        if is_comparable and (gap[found] > 0).mean() > 0.9 and (np.abs(gap[spared]) < ROUNDING).mean() > 0.98:
            return before, after
    return None


def _find_death_time(roles: Roles, times: list[Column]) -> None:
    """A flag of death needs a time. The end of follow-up is one, unless it is called a contact or a visit."""
    (flag, *_), stated = roles.given["died"]
    died = flag.where(lambda label: stated.codes[label_key(label)]) if stated.codes else says(flag, "died")
    dead = (roles.people.count(died) > 0)[roles.people.first_rows]
    ends = [each for each in times if each.is_called(END, FILLER) and clock_of(each, roles)]
    if len(ends) == 1 and (not dead.any() or (years_after(ends[0], roles, "last")[dead] > ROUNDING).mean() > 0.9):
        _give_time(roles, "death", ends)
        return
    # One time serves both outcomes where nobody has both.
    onset, event = next((name for name in roles.given if name.startswith("onset_")), ""), roles.column("event")
    if onset and event and roles.has_row_a_person and not (died & says(event, "event")).any():
        columns, stated = roles.given[onset]
        roles.give(onset.replace("onset_", "death_"), *columns, field=stated)
        roles.found.append(f"{columns[0].name} as the time of death too")
    elif died.any() and flag is not event:
        late = [each for each in times if each.is_date or each.mentions(f"{names.END}|{names.DEATH}|time|cens")]
        late.sort(key=lambda each: not each.mentions(names.DEATH))
        _ask_when_they_died(roles, flag, died, next(iter(late), time_column(roles, "alive")))


def _ask_when_they_died(roles: Roles, flag: Column, died: np.ndarray, candidate: Column | None) -> None:
    """The flag becomes a witness, since the visits may tell of these deaths themselves."""
    fixes = [
        column_fix(
            candidate.name, "role", f"death_{clock}", f"If {quoted([candidate.name])} gives the {clock} of death"
        )
        for clock in (possible_clocks(candidate, roles) if candidate else ())
        if candidate
    ]
    roles.withdraw("died")
    call_witness(roles, flag, "deaths", died, "it marks people as dead, and no column is known to say when", fixes)
