"""Columns that no layout names. They become predictors, unless they are IDs, dates, outcomes or free text."""

from __future__ import annotations

import re
import unicodedata

import numpy as np
import pyarrow as pa

from forecog.cohort.catalogue import CATALOGUE, Measure
from forecog.cohort.layouts.features import RADIOMICS
from forecog.cohort.layouts.layout import FUTURE, IDENTIFIER, ROLES, UNREADABLE
from forecog.cohort.sheets import DecimalMark, distinct, label_key, tidy_text, to_days, to_numbers
from forecog.cohort.vocabulary import YES_NO

MAX_CATEGORIES = 20
MAX_CATEGORY_LENGTH = 40

# Each pattern is matched against a whole name, in lower case with underscores between its words.
_NEVER_INPUTS = {
    r"|unnamed_\d+|x|index|level_0|index_level_\d+|row|row_?(no|num|number|names)": "it numbers the rows",
    r"(.*_)?(id|uid|rid|ptid|naccid|mrn|guid|subject|patient|name|surname|initials|(subject|patient|record|image)u?id)"
    r"|id_.*|.*(record|patient|subject|hospital|nhs|case)_(no|num|number|code)": IDENTIFIER,
    r"(.*_)?(date|datetime|timestamp|stamp|dob)(_.*)?|(exam|vis|visit|scan|user|birth)date\d?": "it is a date",
    r"(.*_)?(comments?|notes?|remarks?)": "it is free text",
    r"(year|month|week|day)s?|time|wave|visit_(no|num|number|code)": "another column times the visits",
    r"dem|agedem|nacc(idem|mcii|norm|avst|nvst|days|died|actv|yod|mod|autp|nurp)|decage|died|dead|death|deceased"
    r"|event|outcome|censored|convert(ed|er)|conversion|progress(ed|or)|n_?visits|follow_?up(_(years|months|days|time))?"
    r"|(.*_)?(time|years|months|days)_to_(event|dementia|death|conversion|ad|mci|onset)"
    r"|age_(at_|of_)?(death|dementia|onset|conversion)"
    r"|alive|mortality|(overall_)?survival(_.*)?|death_.*|(cause|year|month|time)_of_death"
    r"|(final|last|future)_(dx|diagnosis|status)|ever_.*dement.*": FUTURE,
}
_SIGNS = str.maketrans({"%": " percent", "#": " count", "+": " plus", "<": " under ", ">": " over "})
_PATTERNS = [(re.compile(pattern), reason) for pattern, reason in _NEVER_INPUTS.items()]


def measure_name(column: str) -> str:
    """`School certificate` is `school_certificate`. Radiomics keep their names."""
    text = unicodedata.normalize("NFKC", column).strip()
    return text if RADIOMICS.fullmatch(text) else re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def spelt_out(column: str) -> str:
    """A name with words for the signs that `measure_name` would drop."""
    return column.translate(_SIGNS)


def refused_by_name(column: str) -> str:
    """Why a column's name alone keeps it from being a predictor, or nothing."""
    if RADIOMICS.fullmatch(column):
        return ""
    name = measure_name(column)
    if name in CATALOGUE or name in ROLES:
        return f"the name {name} is taken"
    spaced = measure_name(re.sub(r"(?<=[a-z])(?=ID$|Id$|Date)", "_", column))
    return next((reason for pattern, reason in _PATTERNS if pattern.fullmatch(name) or pattern.fullmatch(spaced)), "")


def can_be_categories(texts: list[str]) -> bool:
    keys = set(map(label_key, texts[: 4 * MAX_CATEGORIES]))
    return len(keys) <= MAX_CATEGORIES and all(len(text) <= MAX_CATEGORY_LENGTH for text in texts)


def infer(column: str, cells: pa.Array, mark: DecimalMark) -> Measure | str:
    """The measure that a column's cells amount to, or the reason why they are none."""
    name, label = measure_name(column), tidy_text(column)
    numbers = to_numbers(cells, mark, limits=True)
    readable, unreadable = np.isfinite(numbers), np.isinf(numbers)
    if readable.sum() >= unreadable.sum():
        whole = readable.any() and not (numbers[readable] % 1).any()
        return Measure(name, label, kind="whole" if whole else "continuous", aliases=(label,))
    texts = [text for text in distinct(cells)[0] if text]
    days, ambiguous = to_days(pa.array(texts[:50]))
    if np.mean(np.isfinite(days) | ambiguous) > 0.5:
        return "it is a date"
    if all(label_key(text) in YES_NO for text in texts):
        return Measure(name, label, kind="whole", low=0, high=1, aliases=(label,))
    if not can_be_categories(texts):
        return UNREADABLE
    return Measure(name, label, kind="category", aliases=(label,))
