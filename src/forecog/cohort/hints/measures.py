"""Measures of the catalogue under other names than their own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.findings import printable
from forecog.cohort.hints import names
from forecog.cohort.layouts import Field
from forecog.cohort.layouts.layout import known
from forecog.cohort.roles import Roles
from forecog.cohort.sheets import label_key, name_key
from forecog.cohort.table import Column
from forecog.cohort.vocabulary import APOE_GENOTYPE, MISSING_CODES, SPELLINGS, YES_NO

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
_AT_BASELINE = re.compile("^(baseline|bl)_|_?(at_)?(baseline|bl)$|_0$")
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
        name = next(filter(None, map(measure_called, _plain_titles(column, roles))), "")
        if name and name not in roles and _fits(column, CATALOGUE[name]):
            roles.confirm(name, column)
        elif "sex" not in roles and column.is_called("(fe)?male|woman|man", "is|sex|gender") and is_flag(column):
            sexes = ("M", "F") if column.mentions("female|woman") else ("F", "M")
            roles.confirm("sex", column, codes={label: sexes[flag_of(label)] for label in column.labels})


def _plain_titles(column: Column, roles: Roles) -> Iterator[str]:
    """A column's titles, and then what is left of them without words that change nothing here."""
    yield from column.titles
    if column.mentions("^(sex|gender)>") and not column.mentions(names.OTHER_PEOPLE):
        yield "sex"
    # Where each person has one visit, a value at baseline is that visit's.
    for title in column.titles if roles.is_only_table and roles.has_row_a_person else ():
        yield _AT_BASELINE.sub("", title)


def doubt_allele_counts(roles: Roles) -> None:
    """About one carrier of APOE e4 in six has two copies, so a column with no 2 is probably a flag."""
    column = roles.column("apoe4")
    if column and column.is_numeric and not (column.values == 2).any():
        carriers = len(np.unique(roles.people.index[column.values == 1]))
        note = f"{column.name} is never 2. If it flags carriers, those with two copies of APOE e4 count as having one."
        roles.findings.notes += [printable(note)] * (carriers >= _ENOUGH_TO_TELL)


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
