"""Outcomes that a table gives once for a person: flags of dementia and of death, and their times.

Whatever speaks of an outcome and gets no role becomes a witness. It is never an input, and if the cohort lacks an
outcome that it tells of, the table is refused.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.findings import UNANSWERED, Fix, column_fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.measures import diagnosed_share, flag_of, is_flag
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.observations import CLOCKS
from forecog.cohort.roles import Roles, Witness
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import SPELLINGS, YEARS_IN, YES_NO, diagnosis_of

_FILLER = (
    r"date|dt|dat|datum|age|time|years?|yrs?|months?|mos?|weeks?|days?|at|of|to|in|on|is|has|had|ever|any|all|cause|the"
    r"|status|stat|flag|fl|ind|indicator|yn|bin|patient|pt|during|follow|up|fu|from|baseline|since|until|first|dx"
    r"|diagnosis|diag|diagnosed|incident|inc|developed|s|de|or|censor(ing|ed)?|overall"
)
_DEATH = r"death|died|dead|deceased|dod|dth|mortality|vital|deces|tod|todes|sterbe|verstorben|fallecido"
_DEMENTIA = r"dementia|demented|demenz|demence|dem|ad|onset|conversion|converted|converter|convert|conv|event"
_END = r"followup|follow|fu|fup|end|exit|final|censor(ing|ed)?|survival|surv|time|t|duration|observation|study|stop"
_LAST = r"last|latest|known|seen|contact|visit|alive|assessment"
_NO_DEATH_TIME = r"withdr|dischar|contact|next|last|end|exit|cens|follow|lost|drop|nursing|admis|institut"
_ROUNDING = 0.01


def find_outcomes(roles: Roles) -> None:
    times = [column for column in roles.free if _is_time(column) and roles.is_fixed(column)]
    _find_death_flag(roles)
    for column in times:
        if not _has_time(roles, "death") and column.is_called(_DEATH, _FILLER) and _clock(column, roles):
            roles.confirm(f"death_{_clock(column, roles)}", column)
        elif (
            not _has_time(roles, "alive") and column.is_called("alive", f"{_FILLER}|{_LAST}") and _clock(column, roles)
        ):
            roles.confirm(f"alive_{_clock(column, roles)}", column)
    times = [column for column in times if column in roles.free]
    if not _has_diagnoses(roles) or "event" in roles or _has_time(roles, "onset"):
        _find_onset(roles, times)
    if "died" in roles and not _has_time(roles, "death"):
        _find_death_time(roles, [column for column in times if column in roles.free])
    if _has_time(roles, "death") and not _has_time(roles, "alive"):
        contacts = (each for each in times if each in roles.free and each.is_called(f"{_LAST}|{_END}", _FILLER))
        if contact := next((each for each in contacts if _clock(each, roles)), None):
            roles.confirm(f"alive_{_clock(contact, roles)}", contact)


def _has_time(roles: Roles, outcome: str) -> bool:
    return any(f"{outcome}_{clock}" in roles for clock in CLOCKS)


def _has_diagnoses(roles: Roles) -> bool:
    """Whether the visits' own diagnoses tell who developed dementia."""
    column = roles.column("diagnosis")
    return column is not None and not roles.is_fixed(column)


def _is_time(column: Column) -> bool:
    if column.mentions(names.NO_OUTCOME):
        return False
    timed = f"{names.DEATH}|{names.DEMENTIA}|{names.PROGRESSION}|{names.END}|{names.AGE}|time|<t>|duration|<stop>"
    is_named = (
        column.mentions(timed) or column.facts.outcome or (column.mentions(names.DIAGNOSIS) and names.unit_of(column))
    )
    return column.is_date or bool(
        is_named and column.is_numeric and np.nanmax(column.values, initial=0) > 0 and not _is_coded(column)
    )


def _is_coded(column: Column) -> bool:
    """Whether a column holds a few small codes, and its name has no unit that would make them times."""
    values = column.values[~np.isnan(column.values)]
    return not names.unit_of(column) and not column.mentions("time") and bool(np.isin(values, (0, 1, 2, 3, 9)).all())


def _clock(column: Column, roles: Roles) -> str:
    """`date`, `age` or a unit of elapsed time, where the column settles it and the visits can be placed on it."""
    is_calendar = column.is_numeric and np.nanmedian(column.values) > 1900 and names.unit_of(column) == "years"
    if column.is_date or is_calendar:
        return "date" if "date" in roles or not roles.is_only_table else ""
    return "age" if names.is_age(column) else "" if column.mentions(names.AGE) else names.unit_of(column)


def _after_visits(column: Column, roles: Roles, first: bool = False) -> np.ndarray:
    """By how many years a time follows each person's last visit, or their first. NaN where it cannot be told."""
    clock, people = _clock(column, roles), roles.people
    if clock in ("date", "age"):
        own, visits = column.values / (DAYS_A_YEAR if clock == "date" else 1), roles.values(clock)
    else:
        own, visits = column.values * YEARS_IN.get(clock, np.nan), np.nan_to_num(roles.values("years"))
    return (people.highest(own) - (people.lowest(visits) if first else people.highest(visits)))[people.first_rows]


def _says(column: Column, role: str) -> np.ndarray:
    """The rows in which a flag is set."""
    return column.where(lambda label: SPELLINGS[role].get(label_key(label)) == 1)


def _is_worded(column: Column, role: str) -> bool:
    """Whether the cells themselves say "dead" or "converted", whatever the column is called."""
    if column.is_numeric or not 0 < len(column.labels) <= 6:
        return False
    keys = {label_key(label) for label in column.labels}
    is_told = any(SPELLINGS[role].get(key) == 1 for key in keys - YES_NO.keys()) or (role == "died" and "alive" in keys)
    return is_told and keys <= SPELLINGS[role].keys()


def _find_death_flag(roles: Roles) -> None:
    for column in roles.free if "died" not in roles else ():
        if column.mentions(names.OTHER_PEOPLE):
            continue
        is_named = column.is_called(_DEATH, _FILLER)
        if _is_worded(column, "died") or (is_named and not _is_time(column) and 0 < len(column.labels) <= 3):
            roles.confirm("died", column)
            if _is_worded(column, "event") and not _has_diagnoses(roles) and "event" not in roles:
                roles.confirm("event", column)
            return
        if column.is_called("alive|survived", f"{_FILLER}|{_LAST}|still") and is_flag(column):
            roles.confirm("died", column, codes={label: 1 - flag_of(label) for label in column.labels})
            return


def _find_onset(roles: Roles, times: list[Column]) -> None:
    times = [each for each in times if not (_after_visits(each, roles, first=True) <= _ROUNDING).all()]
    ends = [each for each in times if each.is_called(f"{_END}|{_LAST}", _FILLER) or each.facts.outcome]
    onsets = [each for each in times if each.is_called(f"{_DEMENTIA}|diagnosis|dx", f"{_FILLER}|{_END}")]
    onsets = [
        each for each in onsets if not each.mentions("onset") or each.mentions(names.DEMENTIA) or "event" in roles
    ]
    flags = [each for each in roles.free if each not in times and _is_event_flag(each) and roles.is_fixed(each)]
    if "event" not in roles and len(flags) == 1 and (ends or onsets or times or _has_time(roles, "onset")):
        if (pair := _bracket(flags[0], times, roles)) and not _has_time(roles, "onset"):
            roles.confirm(f"free_{_clock(pair[0], roles)}", pair[0])
            roles.confirm(f"onset_{_clock(pair[1], roles)}", pair[1])
        if ends or onsets or _has_time(roles, "onset"):
            roles.confirm("event", flags[0])
    if not _has_time(roles, "onset"):
        # Without a flag, a time tells of an onset only if some people lack it.
        sparse = [
            each for each in onsets if each.mentions(names.DEMENTIA + "|conver") and not _is_everyones(each, roles)
        ]
        candidates = (onsets or ends) if "event" in roles else sparse
        if len(candidates) == 1 and _clock(candidates[0], roles):
            roles.confirm(f"onset_{_clock(candidates[0], roles)}", candidates[0])
        else:
            for column in candidates:
                _ask_time(roles, column, "onset", "the time of dementia, or for others the end of follow-up")
            return
    onset = next((roles.column(f"onset_{clock}") for clock in CLOCKS if f"onset_{clock}" in roles), None)
    ends = [each for each in ends if each in roles.free and not each.mentions("alive|contact|surv")]
    if onset and not _has_time(roles, "free") and not _is_everyones(onset, roles) and roles.has_row_a_person:
        if len(ends) == 1 and _clock(ends[0], roles):
            roles.confirm(f"free_{_clock(ends[0], roles)}", ends[0])
        else:
            for column in ends:
                _ask_time(roles, column, "free", "the last time that people were known to be free of dementia")


def _is_everyones(column: Column, roles: Roles) -> bool:
    return bool((roles.people.count(column.filled) > 0)[roles.people.first_rows].mean() > 0.95)


def _is_event_flag(column: Column) -> bool:
    if column.mentions(f"{names.NO_OUTCOME}|{names.BASELINE}|prevalent|mci"):
        return False
    is_named = column.is_called(f"{_DEMENTIA}|progress(ed|or|ion)", _FILLER)
    return _is_worded(column, "event") or (is_named and 0 < len(column.labels) <= 2 and not column.is_date)


def _bracket(flag: Column, times: list[Column], roles: Roles) -> tuple[Column, Column] | None:
    """Two times that are equal for those without dementia and in order for those with it: last free, first found."""
    found = _says(flag, "event")
    for before, after in ((one, other) for one in times[:12] for other in times[:12] if one is not other):
        if _clock(before, roles) and _clock(before, roles) == _clock(after, roles) and found.any() and not found.all():
            gap = after.values - before.values
            if (gap[found] > 0).mean() > 0.9 and (np.abs(gap[~found & flag.filled]) < _ROUNDING).mean() > 0.98:
                return before, after
    return None


def _ask_time(roles: Roles, column: Column, outcome: str, meaning: str) -> None:
    clocks = [clock] if (clock := _clock(column, roles)) else ["date"] if column.is_date else list(YEARS_IN)
    answers = {f"If it is that{f', in {each}' * (len(clocks) > 1)}": f"{outcome}_{each}" for each in clocks}
    what = f"it may be {meaning}, as under [{outcome}] in a map"
    roles.ask(column, what, answers | {"If it is not": "ignore"})


def _find_death_time(roles: Roles, times: list[Column]) -> None:
    """A flag of death needs a time. The end of follow-up is one, unless it is called a contact or a visit."""
    flag = roles.given["died"].columns[0]
    died = _says(flag, "died")
    ends = [each for each in times if each.is_called(_END, _FILLER) and _clock(each, roles)]
    ends = [each for each in ends if not (_after_visits(each, roles) < -_ROUNDING).mean() > 0.05]
    dead = (roles.people.count(died) > 0)[roles.people.first_rows]
    if len(ends) == 1 and (not dead.any() or (_after_visits(ends[0], roles)[dead] > _ROUNDING).mean() > 0.9):
        roles.confirm(f"death_{_clock(ends[0], roles)}", ends[0])
        return
    # One time serves both outcomes where nobody has both.
    onset = next((name for name in roles.given if name.startswith("onset_")), "")
    event = roles.column("event")
    if onset and event and not (died & _says(event, "event")).any() and roles.has_row_a_person:
        columns, stated = roles.given[onset]
        roles.give(onset.replace("onset_", "death_"), *columns, field=stated)
        roles.found.append(f"{columns[0].name} as the time of death too")
        return
    if roles.table_map.roles_of(flag.keys) or not died.any() or flag is event:
        return
    late = [each for each in times if each.mentions(f"{names.END}|{names.DEATH}|time|cens") or each.is_date]
    late += [roles.given[name].columns[0] for name in roles.given if name.startswith("alive_")]
    fixes = [
        column_fix(each.name, "role", f"death_{clock}", f"If {quoted([each.name])} gives the {clock} of death")
        for each in late[:1]
        for clock in ([_clock(each, roles)] if _clock(each, roles) else () if each.is_date else YEARS_IN)
    ]
    del roles.given["died"]
    roles.found = [each for each in roles.found if each != f"{flag.name} as died"]
    roles.findings.hints = [each for each in roles.findings.hints if flag.name not in (each.value, *each.key)]
    _call_witness(roles, flag, "deaths", died, "it marks people as dead, and no column is known to say when", fixes)


def find_witnesses(roles: Roles) -> None:
    for column in list(roles.free):
        if column.mentions(names.NO_OUTCOME):
            continue
        if column.mentions(names.DEATH) or _is_worded(column, "died") or _follows_everything(column, roles):
            _witness_of(roles, column, "deaths", "died")
        elif (
            column.mentions(names.DEMENTIA)
            and (_is_time(column) or len(column.labels) <= 4)
            and not column.mentions(names.BASELINE)
        ):
            _witness_of(roles, column, "dementias", "event")
        elif column.mentions(names.PROGRESSION) or column.facts.outcome or _is_worded(column, "event"):
            _witness_of(roles, column, "progressions", "event")
        elif diagnosed_share(column) > 0.5 and _tells_of_later(column, roles):
            demented = column.where(lambda label: diagnosis_of(label) in ("dementia", "AD", "non-AD"))
            _call_witness(roles, column, "dementias", demented, "it gives diagnoses of dementia that no visit has")
        elif column.is_called("status|state", "final|end|last|fu|followup") and _lacks_outcome(column, roles):
            _witness_of(roles, column, "progressions", "event")


def _lacks_outcome(column: Column, roles: Roles) -> bool:
    return column.is_numeric and _is_coded(column) and not _has_diagnoses(roles) and "event" not in roles


def _tells_of_later(column: Column, roles: Roles) -> bool:
    is_graded = any(diagnosis_of(label) not in (None, "CN") for label in column.labels)
    return is_graded and not column.mentions(names.BASELINE)


def _follows_everything(column: Column, roles: Roles) -> bool:
    """Whatever it is called, a date that only some people have, and only after their last visit, may be a death."""
    if not column.is_date or column.mentions(
        f"{_NO_DEATH_TIME}|{names.DEMENTIA}|{names.PROGRESSION}|{names.DIAGNOSIS}"
    ):
        return False
    if (
        _has_time(roles, "death")
        or roles.has_row_a_person
        or _is_everyones(column, roles)
        or not roles.is_fixed(column)
    ):
        return False
    after = _after_visits(column, roles)
    return bool(np.isfinite(after).sum() >= 3 and (after > 0).sum() >= 0.9 * np.isfinite(after).sum())


def _witness_of(roles: Roles, column: Column, outcome: str, flag: str) -> None:
    what = f"it seems to tell of {outcome} that the rest of the table lacks"
    time = "death" if outcome == "deaths" else "onset"
    if _is_time(column):
        is_past = (_after_visits(column, roles, first=True) <= _ROUNDING).any() and outcome == "progressions"
        is_silent = is_past or _is_everyones(column, roles) or column.mentions("alive|surv|cens")
        clocks = [clock] if (clock := _clock(column, roles)) else () if column.is_date else YEARS_IN
        fixes = [column_fix(column.name, "role", f"{time}_{each}", f"If it is the {time}'s {each}") for each in clocks]
        _call_witness(roles, column, outcome, column.filled & (not is_silent), what, fixes)
    elif column.is_numeric and not _is_coded(column):
        roles.leave(column, FUTURE)
    else:
        _call_witness(roles, column, outcome, _claims(column, flag, roles), what, _flag_fixes(roles, column, flag))


def _claims(column: Column, flag: str, roles: Roles) -> np.ndarray:
    """The rows in which a column of codes says that the outcome happened, as far as that can be told."""
    if column.mentions("alive|surv|cens|cnsr|free") and is_flag(column):
        return column.where(lambda label: not flag_of(label))
    if all(label_key(label) in SPELLINGS[flag] for label in column.labels):
        return _says(column, flag)
    if column.is_numeric:
        is_told = _has_time(roles, "death") if flag == "died" else _has_diagnoses(roles) or _has_time(roles, "onset")
        return (column.values > np.nanmin(column.values)) & (not is_told)
    if column.mentions("cause"):
        return column.filled & (not _has_time(roles, "death"))
    return column.where(
        lambda label: diagnosis_of(label) in (("dead",) if flag == "died" else ("dementia", "AD", "non-AD"))
    )


def _flag_fixes(roles: Roles, column: Column, flag: str) -> list[Fix]:
    if flag == "died":
        return []
    if not roles.is_fixed(column):
        codes = dict.fromkeys(sorted(column.labels), UNANSWERED)
        stated = {"role": "diagnosis", "codes": codes}
        return [Fix(("columns", column.name), stated, "If it is the diagnosis", ("nondemented", "dementia", "dead"))]
    if not _has_time(roles, "onset") and not any(_is_time(each) for each in roles.table.columns if each is not column):
        return [column_fix(column.name, "role", "input", "If it was known at the first visit")]
    if len(column.labels) > 2 and column.is_numeric:
        stated = {"role": ["event", "died"], "codes": dict.fromkeys(sorted(column.labels), UNANSWERED)}
        return [
            Fix(("columns", column.name), stated, "If it tells how follow-up ended", ("censored", "dementia", "dead"))
        ]
    return [column_fix(column.name, "role", "event", "If it marks dementia, as event does under [onset]")]


def _call_witness(
    roles: Roles, column: Column, outcome: str, rows: np.ndarray, what: str, fixes: Sequence[Fix] = ()
) -> None:
    roles.leave(column, FUTURE)
    texts, places = roles.given["participant"].columns[0].distinct
    people = {texts[place]: int(row) for place, row in zip(places[rows], roles.table.rows[rows], strict=True)}
    ignoring = column_fix(column.name, "role", "ignore", "To go on without it")
    if people:
        roles.witnesses.append(Witness(outcome, people, roles.problem(column, what, [*fixes, ignoring])))
