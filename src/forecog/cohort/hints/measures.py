"""Measures of the catalogue, and the diagnosis, under other names than their own."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from forecog.cohort.arrays import Groups, either
from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import UNANSWERED, column_fix, printable, quoted
from forecog.cohort.hints import names
from forecog.cohort.layouts import Field
from forecog.cohort.layouts.layout import known
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key, name_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import APOE_GENOTYPE, DEMENTIA_LABELS, MISSING_CODES, SPELLINGS, YES_NO, diagnosis_of

# Words that leave a measure what it is. Any other word, as in `mmse_orientation`, makes it the user's own.
_NEUTRAL = (
    r"total|tot|score|sum|raw|value|points|pts|visit|current|patient|pt|years|yrs|in|of|at|seconds|secs?|time"
    r"|volume|vol|bilateral|ml|mm3|cm3|pgml|ngl|gesamt|punkte"
)
_SYNONYMS = {
    "sex": r"geschlecht|geslacht|sexe|sexo|sesso|genero|sexatbirth|biologicalsex",
    "education": r"edu|educ|educat|yoe|school(ing)?|bildung(sjahre)?|ausbildungsjahre|scolarite|escolaridad",
    "marital_status": r"marital|civilstatus",
    "apoe4": r"apoe(e?4)?(count|alleles?|copies|dose|genotype|geno|status)|n?e4(alleles|count)",
    "mmse": r"mmst|mms|mmse30|s?minimental(state)?(exam(ination)?)?|folstein",
    "moca": r"moca30|montrealcognitiveassessment",
    "cdr_sb": r"cdrs(um)?o?f?b(oxes)?|cdrboxes",
    "cdr_global": r"cdrgs|cdrglobal|cdrg",
    "adas11": r"adascog11",
    "trails_b": r"tmtb|trailb|trailmaking(test)?(part)?b|trailspartb",
    "digit_symbol": r"dsst",
    "hippocampus": r"hippo|hippocampal",
    "abeta": r"csf(abeta|ab|amyloidbeta)(42|142)|ab42",
    "tau": r"(csf)?t(otal)?tau|csftau",
    "ptau": r"csfptau(181)?",
    "site": r"siteid|zentrum",
}
_SYNONYM = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SYNONYMS.items()))
_FIRST_NEUTRAL, _LAST_NEUTRAL = re.compile(f"^({_NEUTRAL})"), re.compile(f"({_NEUTRAL})$")
_MOST_CODES = 12
_MOST_LEVELS_OF_SCHOOLING = 7
_ENOUGH_TO_TELL = 30


@cache
def _measures_by_key() -> dict[str, str]:
    usable = [name for name in CATALOGUE if name not in ("age", "mmse_converted")]
    return {name_key(alias): name for name in usable for alias in known(name)}


def measure_called(title: str) -> str:
    """The measure of the catalogue that a name means, such as `mmse` for `MMST_tot`, or nothing.

    Neutral words come off one at a time, so that `cdr_sum_score` is the sum of boxes before it is the CDR.
    """
    key = name_key(title)
    for _ in range(4):
        if key in _measures_by_key():
            return _measures_by_key()[key]
        if synonym := _SYNONYM.fullmatch(key):
            return str(synonym.lastgroup)
        key, stripped = _LAST_NEUTRAL.subn("", key)
        if not stripped and key == (key := _FIRST_NEUTRAL.sub("", key)):
            break
    return ""


def find_measures(roles: Roles) -> None:
    for column in list(roles.free):
        name = next(filter(None, map(measure_called, column.titles)), "")
        if name and name not in roles and _fits(column, CATALOGUE[name]):
            roles.confirm(name, column)
        elif "sex" not in roles and column.is_called("(fe)?male|woman|man", "is|sex|gender") and is_flag(column):
            sexes = ("M", "F") if column.mentions("female|woman") else ("F", "M")
            roles.confirm("sex", column, codes={label: sexes[flag_of(label)] for label in column.labels})


def is_flag(column: Column) -> bool:
    if column.is_numeric and (column.values > 1).any():
        return False
    return 0 < len(column.labels) <= 4 and all(label_key(label) in YES_NO for label in column.labels)


def flag_of(label: str) -> int:
    return int(YES_NO[label_key(label)] or 0)


def _fits(column: Column, measure: Measure) -> bool:
    """Whether the cells are values that the measure can have."""
    if measure.kind == "category":
        spellings = SPELLINGS.get(measure.name)
        return bool(column.labels) and (not spellings or all(label_key(each) in spellings for each in column.labels))
    if measure.name == "apoe4" and column.labels and all(label_key(each) in APOE_GENOTYPE for each in column.labels):
        return True
    values = column.values[~np.isnan(column.values)] if column.is_numeric else np.empty(0)
    low, high = measure.low or 0, measure.high or np.inf
    values = values[~np.isin(values, MISSING_CODES) | ((values >= low) & (values <= high))]
    if not len(values) or (measure.high and measure.high > 3 and values.max() <= 1 and measure.worse == "low"):
        return False
    if measure.name == "education" and values.max() <= _MOST_LEVELS_OF_SCHOOLING:
        return False
    if measure.name == "apoe4" and not column.mentions("count|allele|copies|dose"):
        return False
    values = values / 1000 if measure.is_volume and np.median(values) > high else values
    is_whole = measure.kind != "whole" or (values % 0.5 == 0).all() or measure.unit in ("s", "years")
    return bool(is_whole and ((values >= low) & (values <= high)).mean() >= 0.95)


def set_aside_namesakes(roles: Roles) -> None:
    """A column that has a measure's name and plainly holds something else is the user's own: `csf` as yes or no."""
    for name, ((column, *_), _) in list(roles.given.items()):
        measure = CATALOGUE.get(name)
        if not measure or measure.kind == "category" or name == "age":
            continue
        stated = roles.table_map.about(column.keys, name)
        if stated.codes or roles.table_map.roles_of(column.keys) or not _holds_something_else(column, measure):
            continue
        own = {"apoe4": "apoe4_carrier", "education": "education_level"}.get(name, f"{name}_category")
        del roles.given[name]
        roles.give(own, column, field=Field())
        note = f"{column.name} does not hold {measure.label}{f' in {measure.unit}' * bool(measure.unit)}"
        roles.findings.notes.append(printable(f"{note}, so it is read as {own}."))


def _holds_something_else(column: Column, measure: Measure) -> bool:
    if column.is_numeric:
        if measure.name != "education" or np.isfinite(column.numbers).sum() < _ENOUGH_TO_TELL:
            return False
        return bool(np.nanmax(np.where(np.isin(column.values, (9, 99)), 0, column.values)) <= _MOST_LEVELS_OF_SCHOOLING)
    spellings = SPELLINGS.get(measure.name, {})
    if len(column.labels) > _MOST_CODES or any(label_key(label) in spellings for label in column.labels):
        return False
    if column.facts.levels:
        return not (measure.name == "apoe4" and {"0", "1", "2"} <= column.facts.levels.keys())
    return measure.modality != "cognitive" and all(label[0].isalpha() or label in "+-" for label in column.labels)


def diagnosed_share(column: Column) -> float:
    """The share of a column's answers that are diagnoses."""
    if column.is_numeric or not 0 < len(column.labels) <= 60:
        return 0
    return float(column.where(lambda label: diagnosis_of(label) not in (None, "dead")).sum() / column.filled.sum())


def find_diagnosis(roles: Roles) -> None:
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


def _goes_with_cognition(column: Column, roles: Roles) -> bool:
    """Whether a column of a few words changes within people, and holds a diagnosis or sorts them by a test's score."""
    if column.is_numeric or column.is_date or not 2 <= len(column.labels) <= 6 or roles.is_fixed(column):
        return False
    if any(diagnosis_of(label) not in (None, "CN") for label in column.labels):
        return True
    tests = [each.values for each in roles.free if each.mentions("mmse|moca") and each.is_numeric]
    scores = either(roles.values("mmse"), roles.values("moca"), *tests[:1])
    known = column.filled & np.isfinite(scores)
    if known.sum() < 2 * _ENOUGH_TO_TELL or is_flag(column):
        return False
    return bool(Groups(column.distinct[1][known]).mean(scores[known]).var() > scores[known].var() / 4)


def _find_stage(roles: Roles) -> None:
    later = f"{names.END}|{names.PROGRESSION}|outcome|endpoint|event|next|future|ever|worst|{names.NO_OUTCOME}"
    free = [column for column in roles.free if not column.mentions(later) and not column.facts.outcome]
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
        _find_coded_stage(roles, [each for each in free if each.mentions(telling) or _goes_with_cognition(each, roles)])
    return None


def _as_in_a_map(diagnosis: str | None) -> str:
    return "non-AD dementia" if diagnosis == "non-AD" else diagnosis or UNANSWERED


def _find_coded_stage(roles: Roles, columns: list[Column]) -> None:
    for column in columns:
        is_named = column.is_called("dem(entia|ented|enz)?|demene", "has|is|any|allcause|status|dx|diagnosis|flag|yn")
        if is_named and is_flag(column) and not roles.is_fixed(column):
            stages = {label: ("nondemented", "dementia")[flag_of(label)] for label in column.labels}
            return roles.confirm("diagnosis", column, codes=stages)
    stage = r"diagnos[a-z]+|diag|dx|cog(nitive|n)?(status|stat|stage|state|function)|syndrome|stage"
    for column in columns:
        is_named = column.is_called(stage, "clinical|clin|consensus|current|visit|code|group|cat|primary|main|at")
        is_vague = column.is_called("status|group|state", "clinical|current|visit") and not roles.is_fixed(column)
        if (
            (is_named or is_vague or _goes_with_cognition(column, roles))
            and 0 < len(column.labels) <= _MOST_CODES
            and not column.is_date
        ):
            codes = {label: _as_in_a_map(diagnosis_of(label)) for label in sorted(column.labels)}
            choices = ("CN", "MCI", "nondemented", "dementia", "dead", "")
            if roles.table_map.about(column.keys, "diagnosis").codes:
                return roles.confirm("diagnosis", column)
            fixes = [
                column_fix(column.name, "codes", codes, "If it is the diagnosis", choices),
                column_fix(column.name, "role", "input", "If it is not"),
            ]
            what = f"it may be the diagnosis, and {quoted(sorted(column.labels))} cannot be understood"
            roles.findings.problems.append(roles.problem(column, what, fixes))
            return roles.leave(column, "its role is in question")
    return None
