"""The words in the names of columns that hint at a role. In a pattern, `<` and `>` mark the ends of a word."""

from __future__ import annotations

import re

import numpy as np

from forecog.cohort.table import Column

DEATH = (
    r"death|<(age|date|year)?died|<dead>|deceas|<dod>|<dth|<mort(?!g)|expired|vital_?stat|surviv|alive|<os>|<deces>|<tod(es|>)"
    r"|sterbe|verstorb|fallec|exitus|overled"
)
DEMENTIA = r"demen|<(age|date|inc|time)?dem(age|date|dt|time)?>|alzh|<ad>"
PROGRESSION = r"conver(t|sion)|progress(ed|or|ion)|incident|censor|<cens>|cnsr"
OUTCOME = rf"{DEATH}|{DEMENTIA}|{PROGRESSION}|onset|<event>|outcome|endpoint"
END = r"follow|<fup?>|futime|last|final|<end>|exit|contact|latest"
BIRTH = r"birth|<dob>|<yob>|born|gebu|geboo|naiss|nasc|nacim|brth"
BASELINE = r"base|<bs?l>|init|entry|enrol|inclu|recruit|referral|start|first|index|screen|<0>"
DIAGNOSIS = r"diag|dx"
AGE = r"<age|age>|<alter>|<edad>|<eta>|idade|leeftijd|<a?lder>"
AGE_LOOK_ALIKES = r"(st|im|dos|aver|percent|langu|us|cover|mess|pack|volt|marri|dam|link|heri?t|rrh)age|agen"
RELATIVES = r"fam|<fhx?>|<[mf][oa]ther|parent|[mp]aternal|sibling|spous|partner|relative|child"
OTHER_PEOPLE = rf"{RELATIVES}|informant|carer|caregiver"
NOT_THEIRS = re.compile(r"ther\b|husband|wife|spouse|partner|sister|\bson\b|daughter|carer|\bnot?\b", re.IGNORECASE)
"""An answer with one of these words is not about the person's own death or dementia."""
# A column with one of these words is about dementia or death, and is not the person's own outcome.
NO_OUTCOME = (
    rf"{RELATIVES}|drug|<meds?>|medicat|treat|risk|score|scale|rating|prs|signature|anxi|fear|worr|adverse|life_ev"
    r"|stroke|cardi|vascular_ev|diabet|cancer|hyperten|depress|sympt|mmse|moca"
)

_UNITS = {
    "years": r"year|<yrs?>|<y>|yrs>|jahr|annee",
    "months": r"month|<mos?>|<mths?>|monat|<mois>",
    "weeks": r"week|<wks?>|woche",
    "days": r"days?>|<day|<a?dy>|dy>|<tage>|<jours?>",
}


def unit_of(column: Column) -> str:
    """The unit of time that the file states for a column or that its name holds, or nothing."""
    stated = column.facts.unit.lower()
    units = [unit for unit in _UNITS if stated and unit.startswith(stated.rstrip("s")) and stated != "m"]
    units = units or [unit for unit, words in _UNITS.items() if column.mentions(words)]
    return units[0] if len(units) == 1 else ""


def is_age(column: Column) -> bool:
    """Whether a column is named like an age and holds the ages of adults."""
    if not column.mentions(AGE) or column.mentions(f"{AGE_LOOK_ALIKES}|{OTHER_PEOPLE}") or not column.is_numeric:
        return False
    values = column.values[~np.isnan(column.values)]
    return len(values) > 0 and bool(((values >= 16) & (values <= 120)).mean() > 0.9)


def holds_years(column: Column) -> bool:
    """Whether a column holds years of the calendar."""
    if not column.is_numeric or not (column.values > 1880).any():
        return False
    values = column.values[(column.values > 0) & (column.values < 8888)]
    return len(values) > 0 and bool(((values > 1880) & (values < 2100) & (values % 1 == 0)).mean() > 0.9)
