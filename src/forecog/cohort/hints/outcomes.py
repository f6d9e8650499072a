"""Roles for the outcomes that a table gives once for a person: flags of dementia and of death, and their times."""

from __future__ import annotations

import itertools

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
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
    flags_beside,
    has_diagnoses,
    has_time,
    is_everyones,
    is_time,
    is_worded,
    own_times,
    possible_clocks,
    says,
    time_column,
    years_after,
)
from forecog.cohort.hints.witnesses import call_witness, says_died
from forecog.cohort.layouts import Field
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import diagnosis_of

_VAGUE_FLAG = r"f?status|censor(ed)?|cens|cnsr"
_MOST_TIMES = 12
_ENOUGH_PEOPLE = 20


def find_outcomes(roles: Roles) -> None:
    _find_intervals(roles)
    times = [column for column in roles.free if is_time(column) and roles.is_fixed(column)]
    _find_death_flag(roles)
    for outcome, words, beside in (("death", DEATH, FILLER), ("alive", "alive", f"{FILLER}|{LAST}")):
        named = [each for each in times if each in roles.free and each.is_called(words, beside)]
        if named and not has_time(roles, outcome) and clock_of(named[0], roles):
            _give_time(roles, outcome, named[:1])
    _doubt_universal_death(roles)
    _prefer_dated_deaths(roles)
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
        _ask_time(roles, outcome, column, meaning)


def _ask_time(roles: Roles, outcome: str, column: Column, meaning: str) -> None:
    answers = {f"If it is that, as {each}": f"{outcome}_{each}" for each in possible_clocks(column, roles)}
    roles.ask(column, f"it may be {meaning}, as under [{outcome}] in a map", answers | {"If it is not": "ignore"})


def _find_intervals(roles: Roles) -> None:
    """Where each row stops when the next one starts, as for a Cox model, its flags say what happened at its stop."""
    if "years" not in roles or roles.has_row_a_person:
        return
    (start, *_), stated = roles.given["years"]
    earlier, later, _ = roles.steps
    stops = (each for each in roles.table.columns if each.mentions("stop|end|<to>|exit|<t_[12]>") and each.is_numeric)
    stop = next(
        (each for each in stops if len(later) and (each.values[earlier] == start.values[later]).mean() > 0.9), None
    )
    if stop is None:
        return
    diagnosis = roles.column("diagnosis")
    if diagnosis and is_flag(diagnosis):
        roles.withdraw("diagnosis")
        roles.give("event", diagnosis)
        roles.found.append(f"{diagnosis.name} as event")
    for outcome in ("onset", "death"):
        if not has_time(roles, outcome) and (outcome == "death" or "event" in roles):
            roles.give(f"{outcome}_years", stop, field=Field(scale=stated.scale))
    _find_death_flag(roles)
    if "died" not in roles:
        roles.given["alive_years"] = roles.given.pop("death_years")
    roles.found.append(f"{stop.name} as the end of each row's interval")


def _find_death_flag(roles: Roles) -> None:
    visit = roles.column("visit")
    if visit and "died" not in roles and len(visit.labels) <= 60 and _marks_own_rows(visit.where(says_died), roles):
        roles.give("died", visit, field=Field(codes={label_key(each): int(says_died(each)) for each in visit.labels}))
        roles.found.append(f"{visit.name} as died too")
    for column in [] if "died" in roles else [each for each in roles.free if not each.mentions(names.OTHER_PEOPLE)]:
        is_named = column.is_called(DEATH, f"{FILLER}|event") or _names_the_time(column, roles, "death")
        is_named = is_named and not is_time(column) and 0 < len(column.labels) <= 3
        if is_named or is_worded(column, "died"):
            roles.confirm("died", column)
            if is_worded(column, "event") and not has_diagnoses(roles) and "event" not in roles:
                roles.confirm("event", column)
            return
        if column.is_called("alive|survived", f"{FILLER}|{LAST}|still") and is_flag(column):
            roles.confirm("died", column, codes={label: 1 - flag_of(label) for label in column.labels})
            return
        if (
            not column.is_numeric
            and len(column.labels) <= _MOST_TIMES
            and _marks_own_rows(column.where(says_died), roles)
        ):
            roles.confirm("died", column, codes={label: int(says_died(label)) for label in column.labels})
            return


def _names_the_time(flag: Column, roles: Roles, outcome: str) -> bool:
    """Whether an outcome's time is named after a flag, as `t2acd` is after `acd`."""
    time = time_column(roles, outcome)
    return time is not None and len(flag.key) > 1 and time.key.endswith(flag.key) and is_flag(flag)


def _marks_own_rows(died: np.ndarray, roles: Roles) -> bool:
    """Whether deaths are rows of their own, as in a panel: each has a time, and no test or diagnosis."""
    if not died.any() or roles.has_row_a_person:
        return False
    is_timed = ~np.isnan(roles.time)
    examined = [name for name in roles.given if name == "diagnosis" or (name in CATALOGUE and CATALOGUE[name].score)]
    is_examined = any(roles.given[name].columns[0].filled[died].any() for name in examined)
    return bool(examined) and not is_examined and bool(is_timed[died].all())


def _doubt_universal_death(roles: Roles) -> None:
    """A time of death that everyone has may be, for some, the end of their follow-up. A flag would say for whom."""
    column = time_column(roles, "death")
    if not column or "died" in roles or roles.people.size < _ENOUGH_PEOPLE or not is_everyones(column.filled, roles):
        return
    flags = [each for each in roles.free if each.is_called(f"{_VAGUE_FLAG}|event", FILLER) and len(each.labels) == 2]
    flags = flags or flags_beside(column, roles)[:1]
    # Beside other tables, one that describes nobody may list only the dead.
    lists_the_dead = not roles.is_only_table and not any(map(CATALOGUE.get, roles.given))
    what = f"everyone has a time in {quoted([column.name])}, and this column may say who died"
    for flag in flags:
        roles.ask(flag, what, {"If 1 marks a death": "died", "If everyone died": "ignore"})
    role = f"death_{clock_of(column, roles)}"
    if not (flags or lists_the_dead or names.holds_years(column)) and f"{column.name} as {role}" in roles.found:
        roles.withdraw(role)
        answers = {"If everyone died": role, "If for some it is only the end of follow-up": "ignore"}
        roles.ask(column, "everyone has a time of death, and no column is known to say who died", answers)


def _prefer_dated_deaths(roles: Roles) -> None:
    """A reason for leaving a study misses those who died later. If few others have a date of death, those count."""
    flag, time = roles.column("died"), time_column(roles, "death")
    if not flag or not time or f"{flag.name} as died" not in roles.found or flag is roles.column("event"):
        return
    flagged, dated = (roles.people.count(rows) > 0 for rows in (says(flag, "died"), own_times(time)))
    if is_worded(flag, "died") and (~flagged).any() and 0 < dated[~flagged].mean() < 0.5:
        roles.withdraw("died")
        roles.free.append(flag)


def _find_onset(roles: Roles, times: list[Column]) -> None:
    times = [each for each in times if not (years_after(each, roles, "first") <= ROUNDING).all()]
    ends = [each for each in times if each.is_called(f"{END}|{LAST}", FILLER) or each.facts.outcome]
    onsets = [each for each in times if each.is_called(f"{DEMENTIA}|{CONVERSION}|diagnosis|dx", f"{FILLER}|{END}")]
    onsets = _of_dementia(onsets)
    is_flagged = "event" in roles or _find_event_flag(roles, times)
    if not has_time(roles, "onset"):
        # Without a flag, a time tells of an onset only if it is named for dementia and some people lack it.
        sparse = [
            each
            for each in onsets
            if each.is_called(DEMENTIA, f"{FILLER}|{CONVERSION}") and not is_everyones(each.filled, roles)
        ]
        candidates = (onsets or ends) if is_flagged else sparse
        meaning = "the time of dementia, or for others the end of follow-up"
        _give_time(roles, "onset", candidates, meaning)
        for column in times if is_flagged and not candidates else ():
            _ask_time(roles, "onset", column, meaning)
    onset = time_column(roles, "onset")
    if (
        onset
        and not has_time(roles, "free")
        and not is_everyones(own_times(onset), roles)
        and _has_no_later_visits(roles)
    ):
        meaning = "the last time that people were known to be free of dementia"
        ends = [each for each in ends if each in roles.free and not each.mentions("alive|contact|surv")]
        _give_time(roles, "free", ends, meaning)
        # Without that time, those who were spared would have no follow-up at all.
        for column in [] if ends else [each for each in times if each in roles.free and each.is_date]:
            if is_everyones(column.filled, roles):
                _ask_time(roles, "free", column, meaning)
        if (alive := time_column(roles, "alive")) and not has_time(roles, "free"):
            both = [f"{outcome}_{clock_of(alive, roles) or 'years'}" for outcome in ("free", "alive")]
            what = "those with no onset have no time until which they were free of dementia"
            fix = column_fix(alive.name, "role", both, "If dementia would have been known of until then")
            roles.findings.problems.append(roles.problem(alive, what, [fix]))


def _has_no_later_visits(roles: Roles) -> bool:
    return roles.has_row_a_person or (roles.table.wave is not None and not has_diagnoses(roles) and roles.is_only_table)


def _of_dementia(columns: list[Column]) -> list[Column]:
    """Of columns for dementia and for one of its kinds, such as Alzheimer's, the former."""
    return [column for column in columns if column.mentions("dem") and not column.mentions("other")] or columns


def _find_event_flag(roles: Roles, times: list[Column]) -> bool:
    """Read the flag of dementia, or ask about a flag that may be it, and say whether there is one."""
    diagnosis = roles.column("diagnosis")
    # Papers label their groups stable and progressive MCI, which is a diagnosis and an outcome in one.
    grouped = [diagnosis] if diagnosis and _are_groups(diagnosis) else []
    flags = [each for each in (*roles.free, *grouped) if each not in times and _may_be_event(each, roles)]
    flags = _of_dementia(flags)
    is_timed = bool(times) or has_time(roles, "onset")
    if len(flags) > 1 and is_timed and all(is_flag(each) and each.is_called(DEMENTIA, FILLER) for each in flags):
        # Each kind of dementia has a flag of its own.
        roles.confirm("event", *flags)
        return True
    if len(flags) != 1:
        return False
    if not has_time(roles, "onset") and (pair := _bracket(flags[0], times, roles)):
        _give_time(roles, "free", [pair[0]])
        _give_time(roles, "onset", [pair[1]])
    if not is_timed:
        return False
    if _is_dementia(flags[0], diagnosis) or _names_the_time(flags[0], roles, "onset"):
        roles.confirm("event", flags[0])
    else:
        answers = {"If it marks dementia": "event", "If it marks something else": "ignore"}
        roles.ask(flags[0], "it seems to flag an outcome, and nothing says that this is dementia", answers)
    return True


def _are_groups(diagnosis: Column) -> bool:
    return is_worded(diagnosis, "event") and all(diagnosis_of(label) == "MCI" for label in diagnosis.labels)


def _may_be_event(column: Column, roles: Roles) -> bool:
    if column.mentions(f"{names.NO_OUTCOME}|{names.BASELINE}|prevalent"):
        return False
    is_named = column.is_called(f"{DEMENTIA}|{CONVERSION}|{_VAGUE_FLAG}", FILLER) or column.facts.outcome
    is_named = is_named or _names_the_time(column, roles, "onset")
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
        # A time of dementia and one of death or of leaving are in that order too.
        if after.mentions(f"{names.DEATH}|<end>|exit|cens") or before.is_called(DEMENTIA, f"{FILLER}|{END}"):
            continue
        is_comparable = clock_of(before, roles) == clock_of(after, roles) != ""
        if is_comparable and (gap[found] > 0).mean() > 0.9 and (np.abs(gap[spared]) < ROUNDING).mean() > 0.98:
            return before, after
    return None


def _find_death_time(roles: Roles, times: list[Column]) -> None:
    """A flag of death needs a time. The end of follow-up is one, unless it is called a contact or a visit."""
    (flag, *_), stated = roles.given["died"]
    codes = {
        label_key(code): each for code, each in roles.table_map.about(flag.keys, "died").codes.items()
    } or stated.codes
    died = flag.where(lambda label: codes.get(label_key(label)) in (1, "dead")) if codes else says(flag, "died")
    if _marks_own_rows(died, roles):
        return
    dead = (roles.people.count(died) > 0)[roles.people.first_rows]
    ends = [each for each in times if each.is_called(END, FILLER) and clock_of(each, roles)]
    if len(ends) == 1 and (not dead.any() or _follows(ends[0], dead, roles)):
        _give_time(roles, "death", ends)
        return
    # One time serves both outcomes where nobody has both.
    onset, event = next((name for name in roles.given if name.startswith("onset_")), ""), roles.column("event")
    if onset and event and roles.has_row_a_person and (flag is event or not (died & says(event, "event")).any()):
        columns, stated = roles.given[onset]
        roles.give(onset.replace("onset_", "death_"), *columns, field=stated)
        roles.found.append(f"{columns[0].name} as the time of death too")
    elif died.any() and flag is not event and (times or not roles.table_map.roles_of(flag.keys)):
        late = [
            each
            for each in times
            if each.is_date or each.mentions(f"{names.END}|{names.DEATH}|time|cens") or _follows(each, dead, roles)
        ]
        late.sort(key=lambda each: not each.mentions(names.DEATH))
        _ask_when_they_died(roles, flag, died, next(iter(late), time_column(roles, "alive")))


def _follows(column: Column, chosen: np.ndarray, roles: Roles) -> bool:
    """Whether a time comes after the last visit of nearly all the `chosen` people."""
    return bool((years_after(column, roles, "last")[chosen] > ROUNDING).mean() > 0.9)


def _ask_when_they_died(roles: Roles, flag: Column, died: np.ndarray, candidate: Column | None) -> None:
    """The flag becomes a witness, since the visits may tell of these deaths themselves."""
    fixes = [
        column_fix(
            candidate.name, "role", f"death_{clock}", f"If {quoted([candidate.name])} gives the {clock} of death"
        )
        for clock in (possible_clocks(candidate, roles) if candidate else ())
        if candidate
    ]
    if not fixes and not roles.table_map.roles_of(flag.keys):
        fixes = [column_fix(flag.name, "role", "died", "If the map gives the time of death too")]
    roles.withdraw("died")
    call_witness(roles, flag, "deaths", died, "it marks people as dead, and no column is known to say when", fixes)
