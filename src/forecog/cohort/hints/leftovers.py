"""Columns that no fact or hint has claimed. They are inputs, unless they are IDs, dates, free text or hindsight."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np

from forecog.cohort.arrays import Groups, only
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import Fix, printable
from forecog.cohort.hints import names
from forecog.cohort.hints.measures import flag_of, is_flag
from forecog.cohort.hints.outcome_columns import time_column
from forecog.cohort.hints.times import TIMES_VISITS
from forecog.cohort.layouts import Field
from forecog.cohort.layouts.features import RADIOMICS, imaging_measure
from forecog.cohort.layouts.layout import BOOKKEEPING, FUTURE, IDENTIFIER, UNREADABLE
from forecog.cohort.maps.table_map import MAP_ROLES
from forecog.cohort.observations import OUTCOME_ROLES, OUTCOMES, ROLES
from forecog.cohort.roles import Assignment, Roles, is_fixed
from forecog.cohort.sheets import label_key, name_key, tidy_text
from forecog.cohort.table import Column, measure_name
from forecog.cohort.vocabulary import YEARS_IN, YES_NO

MAX_CATEGORIES = 20
MAX_CATEGORY_LENGTH = 40

# Each pattern is matched against a whole name, in lower case with underscores between its words.
_NEVER_INPUTS = {
    r"|unnamed_\d+|x|index|level_0|index_level_\d+|row|row_?(no|num|number|names)": "it numbers the rows",
    r"(.*_)?(id|uid|rid|ptid|naccid|mrn|guid|subject|patient|name|surname|initials)|u?subjid|studyid|siteid|id_.*"
    r"|(.*_)?(subject|patient|record|image)u?id|.*(record|patient|subject|hospital|nhs|case)_(no|num|number|code)": (
        IDENTIFIER
    ),
    r"(.*_)?(date|datetime|timestamp|stamp|dob)(_.*)?|(exam|vis|visit|scan|user|birth)date\d?": "it is a date",
    r"(.*_)?(comments?|notes?|remarks?)": "it is free text",
    r"redcap_.*|repeat_inst.*|survey_identifier": BOOKKEEPING,
    r"(year|month|week|day)s?|time|wave|a?visit_?(n|no|num|number|code)": TIMES_VISITS,
    r"nacc(idem|mcii|norm|avst|nvst|days|died|actv|yod|mod|autp|nurp)|decage"
    r"|(n|num|number|no|total)_?(of_)?(visits|waves|assessments)|(total_)?(follow_?up|fu)_?(years|months|days|time)?"
    r"|(.*_)?(time|years|months|days)_(to|until)_(mci|event|end|dx|diag.*|last.*)|(.*_)?(years|months)_(of_)?follow.*"
    r"|(.*_)?(final|last|future|next|ever)_(dx|diagnosis|status|visit|mci|mmse|moca|cdr|age)(_.*)?"
    r"|(dx|diagnosis|status|mmse|moca|cdr|age)_(at_)?(final|last|next|end).*"
    r"|(mmse|moca|cdr|adas)(_.*)?_(slope|trajectory)|eosstt|trtdurd?|dcsreas"
    r"|incident_.*|.*_(during_)?(fu|follow_?up)|(fast_)?decliner|pp_?(population|flag)|per_protocol|(pprot|compl)fl"
    r"|(reason_(for_)?)?(exit|discharge|leaving|discontinuation|end_of_study)(_reason|_status)?"
    r"|(.*_)?(drop_?out|dropped_out|withdr[ae]w(n|al)?|lost_to.*|ltfu|completer|autopsy)(_.*)?": FUTURE,
}
_PATTERNS = [(re.compile(pattern), reason) for pattern, reason in _NEVER_INPUTS.items()]
_STATISTIC = "mean|avg|average|median|sd|cv|var|variability|min|max|slope|range"
_SUMMARY = re.compile(rf"(?P<before>.+)_({_STATISTIC})|({_STATISTIC})_(?P<after>.+)")
_CONTEXT = re.compile(r"(race|ethnicity|site)_\d+|(race|ethnicity)_choice_.*")


def sort_leftovers(roles: Roles) -> None:
    """Describe each of the user's own measures, and leave the other free columns unread."""
    if roles.free:
        _pass_over_undated_forms(roles)
        _pass_over_closing_forms(roles)
        _pass_over_other_events(roles)
    for name, (columns, stated) in list(roles.given.items()):
        if not (stated.measure or name in ROLES or name in CATALOGUE or name.startswith("_")):
            roles.given[name] = Assignment(columns, Field(measure=_described(name, columns[0], roles)))
    for column in roles.inputs:
        name = measure_name(column.name) or "column"
        name += "_own" * (name in CATALOGUE or name in MAP_ROLES or name in roles)
        roles.give(name, column, field=Field(measure=_described(name, column, roles)))

    _ask_about_tests(roles)
    # Beside other tables, one that gives outcomes and nothing of the first visit was filled in afterwards.
    has_only_outcomes = not roles.is_only_table and roles.given.keys() - OUTCOME_ROLES == {"participant"}
    afterwards = FUTURE * (has_only_outcomes and len(roles.given) > 1)

    # The list is emptied first, since a table may have thousands of such columns.
    free, roles.free = roles.free, []
    for column in free:
        name = measure_name(column.name)
        measure = imaging_measure(name)
        reason = "" if measure else _why_no_input(column, roles) or afterwards
        measure = None if reason else measure or _described(name, column, roles)
        if measure and not any(measure.name in taken for taken in (roles, ROLES, CATALOGUE)):
            roles.give(measure.name, column, field=Field(measure=measure))
            if measure.modality == "other":
                roles.doubt(column)
        else:
            roles.doubt(column, reason or f"the name {name} is taken")


def _pass_over_undated_forms(roles: Roles) -> None:
    """A repeating form of REDCap with no dates, such as a list of medicines, belongs to no visit."""
    form = next((column for column in roles.free if column.key.endswith("repeatinstrument")), None)
    if form is None:
        return
    placed = _rows_of_visits(roles)
    for title in form.labels:
        rows = form.where(title.__eq__)
        own = [each for each in roles.free if each.filled[rows].any() and not each.filled[~rows].any()]
        if own and not placed[rows].any():
            roles.findings.notes.append(printable(f'The repeating form "{title}" has no dates, and is passed over.'))
            for column in own:
                roles.leave(column, printable(f'the repeating form "{title}" has no dates'))


def _pass_over_closing_forms(roles: Roles) -> None:
    """What is only ever on an undated row below a person's visits, such as why they left, belongs to no visit."""
    if not roles.layout.is_general or ("date" not in roles and "years" not in roles):
        return
    placed, rows = _rows_of_visits(roles), np.arange(len(roles.table.rows), dtype=float)
    closing = rows > roles.people.highest(only(placed, rows))
    if closing.any() and roles.table.wave is None:
        for column in [each for each in roles.free if each.filled.any() and closing[each.filled].all()]:
            roles.doubt(column, FUTURE)


def _rows_of_visits(roles: Roles) -> np.ndarray:
    placing = [name for name in roles.given if name in ("date", "years", "age", "diagnosis") or _is_test(name)]
    filled = [column.filled for name in placing for column in roles.given[name].columns]
    return np.any([np.zeros(len(roles.table.rows), bool), *filled], axis=0)


def _pass_over_other_events(roles: Roles) -> None:
    """A flag beside a time of the same name, which those without the flag have too, is a stroke or such to come.

    A condition that is known at the start has a duration only for those who have it.
    """
    for pair in list(pairwise(roles.table.columns)) if roles.layout.is_general else ():
        words = [column.titles[0].split("_") for column in pair]
        if not {words[0][0], words[0][-1]} & {words[1][0], words[1][-1]}:
            continue
        for flag, time in permutations(pair):
            is_duration = time.is_numeric and (names.unit_of(time) or time.mentions("time|surv|<fu>"))
            is_duration = is_duration or (time.is_numeric and _often_equals_an_outcomes_time(time, roles))
            if is_duration and flag in roles.free and is_flag(flag) and len(time.labels) > MAX_CATEGORIES:
                spared = flag.where(lambda label: not flag_of(label))
                is_followed = spared.any() and (time.values[spared] > 0).mean() > 0.95
                if is_followed and roles.is_fixed(flag) and roles.is_fixed(time) and time in roles.free:
                    roles.doubt(flag, FUTURE)
                    roles.doubt(time, FUTURE)


def _often_equals_an_outcomes_time(column: Column, roles: Roles) -> bool:
    """For those to whom nothing happened, every time to an event is the end of follow-up."""
    times = filter(None, (time_column(roles, outcome) for outcome in OUTCOMES))
    return any((each.values == column.values).mean() > 0.3 for each in times)


def _ask_about_tests(roles: Roles) -> None:
    """Rows of one visit are averaged as readings, so an unread column that tells them apart may name their tests."""
    if roles.table.by_test or roles.table_map.readings or roles.has_row_a_person or not roles.layout.is_general:
        return
    time = roles.time
    visits = Groups(roles.people.index, time)
    if np.isnan(time).all() or visits.size > 0.75 * len(time):
        return
    differing = [each for each in roles.free if not each.is_date and not is_fixed(each, visits)]
    unread = [each for each in differing if _why_no_input(each, roles)]
    tests = [each for each in unread if 4 * len(each.labels) < visits.size]
    results = [each for each in differing if each.is_numeric and each not in unread]
    if tests and results:
        test, result = min(tests, key=lambda each: each.is_numeric), max(results, key=lambda each: len(each.labels))
        fixes = [
            Fix(("tests",), {"name": test.name, "result": result.name}, f"If it names the test of {result.name}"),
            Fix(("readings",), "mean", "If they are readings of one measure"),
        ]
        roles.findings.problems.append(roles.problem(test, "it tells the rows of one visit apart", fixes))
        roles.leave(result, "its role is in question")


def _is_test(name: str) -> bool:
    return name in CATALOGUE and not CATALOGUE[name].describes_person


def _why_no_input(column: Column, roles: Roles) -> str:
    if RADIOMICS.fullmatch(column.name):
        return ""
    spellings = {measure_name(column.name), measure_name(re.sub(r"(?<=[a-z])(?=ID$|Id$|Date)", "_", column.name))}
    if reason := next((why for pattern, why in _PATTERNS if any(map(pattern.fullmatch, spellings))), ""):
        return reason
    if column.is_date:
        return "it is a date"
    has_numbered_levels = bool(column.facts.levels) and not np.isinf(column.numbers).any()
    if not column.is_numeric and not has_numbered_levels and not _can_be_categories(column.labels):
        return UNREADABLE
    if roles.table.by_test and not column.facts.form and not roles.is_fixed(column):
        return "it describes a test's row, and not the visit"
    is_incident = column.titles[0].startswith("inc_") and is_flag(column)
    if is_incident or _counts_down(column, roles) or _summarises_visits(column, roles):
        return FUTURE
    if column.mentions(f"{names.AGE}|time") and column.is_numeric and (original := _copied_time(column, roles)):
        return f"it repeats {original}"
    return ""


def _summarises_visits(column: Column, roles: Roles) -> bool:
    """Whether a column is named as a summary of a changing one, as `sbp_sd` is, and is the same at every visit."""
    summary = _SUMMARY.fullmatch(measure_name(column.name))
    if not summary or (roles.has_row_a_person and roles.is_only_table) or not roles.is_fixed(column):
        return False
    if column.mentions("<slope>") and not column.mentions("learn"):
        return True
    stem = name_key(summary["before"] or summary["after"])
    return any(each.key == stem and not roles.is_fixed(each) for each in roles.table.columns)


def _counts_down(column: Column, roles: Roles) -> bool:
    """Whether a column falls by a year each year, in some unit, as the time that is left until an outcome does."""
    if not column.is_numeric or roles.has_row_a_person:
        return False
    earlier, later, elapsed = roles.steps
    rates = (column.values[earlier] - column.values[later]) / elapsed
    rates = rates[np.isfinite(rates)]
    if len(rates) < 20 or 2 * np.count_nonzero(rates > 0.9) < len(rates):
        return False
    return any((np.abs(rates * years - 1) < 0.1).mean() > 0.9 for years in YEARS_IN.values())


def _copied_time(column: Column, roles: Roles) -> str:
    """The column of ages or times that this one only shifts or rescales, as `(age - 65) / 10` does."""
    for name, (columns, _) in roles.given.items():
        if name.endswith(("age", "years")) and name in (*ROLES, "age"):
            both = np.isfinite(column.values + columns[0].values)
            pair = np.array([column.values[both], columns[0].values[both]])
            if both.sum() >= 10 and pair.std(axis=1).all() and abs(np.corrcoef(pair)[0, 1]) > 1 - 1e-7:
                return columns[0].name
    return ""


def _can_be_categories(texts: list[str]) -> bool:
    keys = set(map(label_key, texts[: 4 * MAX_CATEGORIES]))
    return len(keys) <= MAX_CATEGORIES and all(len(text) <= MAX_CATEGORY_LENGTH for text in texts)


def _described(name: str, column: Column, roles: Roles) -> Measure:
    """The measure that the map describes, or else that a column's cells amount to."""
    stated, label = roles.table_map.about(column.keys, name), tidy_text(column.name)
    if stated.measure:
        return stated.measure
    measure = Measure(name, label, "context" if _CONTEXT.fullmatch(name) else "other", aliases=(label,))
    if meanings := [meaning for meaning in stated.codes.values() if meaning != ""]:
        return replace(measure, kind="category") if any(isinstance(each, str) for each in meanings) else measure
    if column.is_numeric or (column.facts.levels and not _can_be_categories(column.labels)):
        is_whole = not (np.floor(column.numbers) < column.numbers).any() and np.isfinite(column.numbers).any()
        return replace(measure, kind="whole") if is_whole else measure
    # In plain text, "unknown" beside yes and no is an answer of its own.
    answers = column.labels if column.facts.levels else filter(None, column.distinct[0])
    if all(label_key(answer) in YES_NO for answer in answers):
        return replace(measure, kind="whole", low=0, high=1)
    return replace(measure, kind="category")
