"""Columns that speak of an outcome and have no role.

Such a witness is never an input. If the cohort lacks a dementia or a death that it tells of, the table is refused.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from forecog.cohort.catalogue import CATALOGUE
from forecog.cohort.findings import UNANSWERED, Fix, Problem, allowing, column_fix, quoted
from forecog.cohort.hints import names
from forecog.cohort.hints.diagnosis import diagnosed_share
from forecog.cohort.hints.measures import flag_of, is_flag
from forecog.cohort.hints.outcome_columns import (
    CONVERSION,
    DEMENTIA,
    END,
    FILLER,
    ROUNDING,
    has_diagnoses,
    has_time,
    is_coded,
    is_everyones,
    is_time,
    is_worded,
    own_times,
    possible_clocks,
    says,
    years_after,
)
from forecog.cohort.layouts.layout import FUTURE
from forecog.cohort.roles import Roles, Witness
from forecog.cohort.sheets import label_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import DEMENTIA_LABELS, SPELLINGS, diagnosis_of

# A short answer such as "Patient died" or "Withdrawn (deceased)", where no relative is meant.
_DIED = re.compile(
    r"\b(died|dead|death|deceased|passed away|fatal|obituary|rip|exitus|verstorben|décédée?|fallecid[oa])\b",
    re.IGNORECASE,
)
_DEMENTIA = re.compile(r"demen|^(f0[0-3]|g30)", re.IGNORECASE)
_LONGEST_ANSWER = 6


def find_witnesses(roles: Roles) -> None:
    for column in [column for column in roles.free if not column.mentions(names.NO_OUTCOME)]:
        if _flags_prevalent_dementia(column):
            _witness_prevalence(roles, column)
        elif (
            column.mentions(names.DEATH) and _is_about_dementia(column) and is_flag(column) and has_time(roles, "death")
        ):
            # With the deaths known, what such a flag can add is who had dementia by then.
            what = "it may tell of dementias that the rest of the table lacks"
            call_witness(roles, column, "dementias", column.where(flag_of), what)
        elif column.mentions(names.DEATH) or is_worded(column, "died"):
            _witness_by_name(roles, column, "deaths")
        elif _is_about_dementia(column):
            _witness_by_name(roles, column, "dementias")
        elif _is_about_progression(column, roles):
            _witness_by_name(roles, column, "progressions")
        if not column.is_numeric and not column.is_date:
            _witness_by_words(roles, column)
    _witness_other_outcome(roles)
    _witness_by_title(roles)


def find_deaths_among_scores(roles: Roles) -> None:
    """A test's column may say "died" in place of a score, or have a missing code that is labelled so."""
    for name, ((column, *_), _) in roles.given.items():
        is_score = name in CATALOGUE and CATALOGUE[name].score
        if is_score and (column.facts.levels or np.isinf(column.numbers).any()):
            texts, places = column.distinct
            died = np.array([says_died(column.facts.levels.get(text, text)) for text in texts], bool)[places]
            what = "it tells of deaths that the rest of the table lacks"
            problem = roles.problem(column, what, [allowing("deaths")])
            roles.witnesses += [Witness("deaths", _people_in(roles, died), problem)] if died.any() else []


def _people_in(roles: Roles, rows: np.ndarray) -> dict[str, int]:
    texts, places = roles.given["participant"].columns[0].distinct
    return {texts[place]: int(row) for place, row in zip(places[rows], roles.table.rows[rows], strict=True)}


def call_witness(
    roles: Roles, column: Column, outcome: str, rows: np.ndarray, what: str, fixes: Sequence[Fix] = ()
) -> None:
    """Leave a column unread, and hold the cohort to what it says of the people in these `rows`."""
    if column in roles.table.columns:
        roles.doubt(column, FUTURE)
    people = _people_in(roles, rows)
    ignoring = column_fix(column.name, "role", "ignore", "To go on without it")
    if people and not any(each.problem.column == column.name and each.outcome == outcome for each in roles.witnesses):
        roles.witnesses.append(Witness(outcome, people, roles.problem(column, what, [*fixes, ignoring])))


def _flags_prevalent_dementia(column: Column) -> bool:
    is_named = column.mentions(names.DEMENTIA) and column.mentions(f"{names.BASELINE}|<prev")
    # `dem_0_6` is dementia between two waves.
    is_named = is_named and not column.mentions(r"<0_\d")
    return (is_named or column.mentions("<prev(alent)?dem")) and is_flag(column) and not column.mentions("free|<non?>")


def _witness_prevalence(roles: Roles, column: Column) -> None:
    codes = {label: "dementia" if flag_of(label) else "" for label in sorted(column.labels)}
    stated = Fix(("columns", column.name), {"role": "diagnosis", "codes": codes}, "If they had dementia from the start")
    what = "it tells of dementias at baseline that the rest of the table lacks"
    call_witness(roles, column, "dementias", column.where(flag_of), what, [stated])


def _is_about_dementia(column: Column) -> bool:
    is_named = column.mentions("demen|<dem>") or column.is_called(DEMENTIA, f"{FILLER}|{CONVERSION}")
    return (
        is_named
        and not column.mentions(names.BASELINE)
        and (is_time(column) or len(column.labels) <= 4 or not column.is_numeric)
    )


def _is_about_progression(column: Column, roles: Roles) -> bool:
    if column.mentions(names.PROGRESSION) or column.is_called(CONVERSION, f"{FILLER}|{END}|mci|primary"):
        return True
    if column.mentions("<event>") and is_flag(column) and not has_diagnoses(roles) and "event" not in roles:
        return True
    if column.is_called("status|state", "final|end|last|fu|followup|f"):
        is_untold = not has_diagnoses(roles) and "event" not in roles
        return is_worded(column, "event") or (is_untold and column.is_numeric and is_coded(column))
    return column.facts.outcome or is_worded(column, "event")


def _witness_by_words(roles: Roles, column: Column) -> None:
    """Any column may say "died" or "dementia" among other things, as a reason for leaving a study does."""
    if deaths := {label for label in column.labels if says_died(label)}:
        answers = (column.facts.levels.get(text, text) for text in column.distinct[0] if text)
        codes = {label: int(label in deaths) for label in answers}
        is_flag_like = len(codes) <= 12 and roles.is_fixed(column) and "died" not in roles
        stated = Fix(("columns", column.name), {"role": "died", "codes": codes}, "If it is the vital status")
        if is_flag_like and any(diagnosis_of(label) in DEMENTIA_LABELS for label in codes) and not has_diagnoses(roles):
            stated = _as_ending(column)
        what = f"{quoted(sorted(deaths))} tells of deaths that the rest of the table lacks"
        call_witness(roles, column, "deaths", column.where(deaths.__contains__), what, [stated] * is_flag_like)
    if column.mentions(names.BASELINE):
        return
    is_few = len(column.labels) <= 60
    stages = {label: diagnosis_of(label) for label in column.labels if is_few or _DEMENTIA.search(label)}
    demented = column.where(lambda label: stages.get(label) in DEMENTIA_LABELS)
    is_plain = any(stage in DEMENTIA_LABELS and _DEMENTIA.search(label) for label, stage in stages.items())
    is_graded = diagnosed_share(column) > 0.5 and not set(stages.values()) <= {None, "CN"}
    is_later = demented.any() and (deaths or column.mentions(f"{names.END}|reason|dischar"))
    # Without a diagnosis of its own among its labels, "AD" may be what a scan or a test suggests.
    if (
        is_later
        or is_plain
        or (is_graded and not column.mentions("pet|csf|mri|scan|profile|biomarker|patholog|pattern"))
    ):
        stated = column_fix(column.name, "role", "diagnosis", "If it is the diagnosis at each visit")
        what = "it gives diagnoses of dementia that no visit has"
        call_witness(roles, column, "dementias", demented, what, [stated] * (is_graded and not roles.is_fixed(column)))


def _witness_by_title(roles: Roles) -> None:
    """Those who converted may be kept in a worksheet or a file of their own."""
    title = PurePath(roles.table.name).name.lower()
    if not roles.is_only_table and re.search(r"(?<!non)(?<!non.)(?<!not.)(converters|converted|progressors)", title):
        what = "its name says that its people converted, which no diagnosis or onset shows"
        remedy = "Add a column that flags dementia to each table, with its time."
        problem = Problem(roles.table.name, what, remedy, skippable=False, fixes=(allowing("dementias"),))
        everyone = _people_in(roles, roles.given["participant"].columns[0].filled)
        roles.witnesses.append(Witness("progressions", everyone, problem))


def _witness_other_outcome(roles: Roles) -> None:
    """A column that is read as one flag may tell of the other outcome too: "dementia" is no death, and the reverse."""
    for role, other, outcome in (("died", "event", "dementias"), ("event", "died", "deaths")):
        column = roles.column(role)
        if column and not column.is_numeric and column is not roles.column(other):
            told = column.where(says_died if other == "died" else says_dementia)
            what = f"it also tells of {outcome} that the rest of the table lacks"
            problem = roles.problem(column, what, [_as_ending(column), allowing(outcome)])
            roles.witnesses += [Witness(outcome, _people_in(roles, told), problem)] if told.any() else []


def _as_ending(column: Column) -> Fix:
    """The change to the map that reads a column as how each person's follow-up ended."""
    codes = {
        label: "dead" if says_died(label) else "dementia" if diagnosis_of(label) in DEMENTIA_LABELS else UNANSWERED
        for label in sorted(column.labels)
    }
    stated = {"role": ["event", "died"], "codes": codes}
    return Fix(("columns", column.name), stated, "If it tells how follow-up ended", ("censored", "dementia", "dead"))


def says_dementia(label: str) -> bool:
    return diagnosis_of(label) in DEMENTIA_LABELS


def says_died(label: str) -> bool:
    return (
        bool(_DIED.search(label))
        and len(re.findall(r"[^\W\d]{2,}", label)) <= _LONGEST_ANSWER
        and not names.NOT_THEIRS.search(label)
    )


def _witness_by_name(roles: Roles, column: Column, outcome: str) -> None:
    what = f"it seems to tell of {outcome} that the rest of the table lacks"
    time, flag = ("death", "died") if outcome == "deaths" else ("onset", "event")
    if is_time(column):
        # Symptoms may have begun before the first visit, and a time that everyone has may be the end of follow-up.
        is_past = outcome == "progressions" and (years_after(column, roles, "first") <= ROUNDING).any()
        is_silent = is_past or is_everyones(own_times(column), roles) or column.mentions("alive|surv|cens")
        clocks = possible_clocks(column, roles)
        fixes = [column_fix(column.name, "role", f"{time}_{each}", f"If it is the {time}'s {each}") for each in clocks]
        call_witness(roles, column, outcome, own_times(column) & (not is_silent), what, fixes)
    elif column.is_numeric and not is_coded(column):
        roles.doubt(column, FUTURE)
    else:
        as_input = column_fix(column.name, "role", "input", "If it was known at each visit")
        fixes = [*(_staging_by_cdr(roles) if flag == "event" else ()), *_as_flag(roles, column, flag), as_input]
        call_witness(roles, column, outcome, _claims(column, flag, roles), what, fixes)


def _staging_by_cdr(roles: Roles) -> list[Fix]:
    rating = roles.column("cdr_global")
    if rating is None or "diagnosis" in roles or roles.has_row_a_person:
        return []
    codes = {"0": "CN", "0.5": "MCI"} | dict.fromkeys("123", "dementia")
    return [Fix(("diagnosis",), {"column": rating.name, "codes": codes}, "If the global CDR gives the diagnosis")]


def _claims(column: Column, flag: str, roles: Roles) -> np.ndarray:
    """The rows in which a column of codes says that the outcome happened, as far as that can be told."""
    if column.mentions("alive|surv|cens|cnsr|free") and is_flag(column):
        return column.where(lambda label: not flag_of(label))
    if all(label_key(label) in SPELLINGS[flag] for label in column.labels):
        return says(column, flag)
    is_told = has_time(roles, "death") if flag == "died" else has_diagnoses(roles) or has_time(roles, "onset")
    if column.is_numeric:
        return (column.values > np.nanmin(column.values)) & (not is_told)
    # A cause of death, or words that nobody knows, may say anything.
    return column.filled & (not is_told) & (flag == "died" or len(column.labels) > 1 or not column.filled.all())


def _as_flag(roles: Roles, column: Column, flag: str) -> list[Fix]:
    """The change to the map that would read a column of codes as the outcome that it seems to be."""
    key, codes = ("columns", column.name), dict.fromkeys(sorted(column.labels), UNANSWERED)
    if len(codes) > 12 or (flag in roles and not column.mentions("prev")):
        return []
    if flag == "died":
        return [Fix(key, {"role": "died", "codes": codes}, "If it is the vital status", ("alive", "dead"))]
    # Beside other tables, one with dated tests and a row a person may be one wave of several.
    is_a_wave = not roles.is_only_table and "date" in roles and any(map(CATALOGUE.get, roles.given))
    if not roles.is_fixed(column) or is_a_wave or (column.mentions("prev") and "diagnosis" not in roles):
        stages = ("nondemented", "dementia", "dead")
        return [Fix(key, {"role": "diagnosis", "codes": codes}, "If it is the diagnosis", stages)]
    if not has_time(roles, "onset") and not any(is_time(each) for each in roles.table.columns if each is not column):
        return []
    if len(codes) > 2 or not is_flag(column):
        return [_as_ending(column)]
    return [column_fix(column.name, "role", "event", "If it marks dementia, as event does under [onset]")]
