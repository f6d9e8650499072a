"""The ordinary words for diagnoses, categories, gaps and visits.

A label is understood only if all of it is. Anything else is left for the user to explain, so no word here can make a
value vanish. Keys are as `sheets.label_key` gives them, and the meaning None is a gap.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from itertools import permutations, product
from typing import Any

from forecog.cohort.arrays import DAYS_A_YEAR
from forecog.cohort.sheets import label_key

DIAGNOSES = ("CN", "MCI", "nondemented", "dementia", "dead")

DEMENTIA_LABELS = ("dementia", "AD", "non-AD")

Codes = Mapping[str, str | float | None]


def codes(spellings: Mapping[Any, str]) -> Codes:
    """Turn `{meaning: "one spelling|another"}` into a look-up by spelling."""
    return {label_key(text): meaning for meaning, texts in spellings.items() for text in texts.split("|")}


# EMCI, LMCI, AD and non-AD say more than a stage. They are split into stage and detail later.
DIAGNOSIS = codes(
    {
        "CN": "CN|NL|NC|HC|CU|SMC|SCD|control|normal|cognitively normal|cognitively unimpaired"
        "|MCI to NL|Dementia to NL",
        "MCI": "MCI|MCI-converter|aMCI|naMCI|sMCI|pMCI|mild cognitive impairment|NL to MCI|Dementia to MCI",
        "EMCI": "EMCI|early MCI",
        "LMCI": "LMCI|late MCI",
        "nondemented": "nondemented|not demented|no dementia",
        "dementia": "dementia|demented|DEM|MCI to Dementia|NL to Dementia",
        "AD": "AD|AD dementia|Alzheimer|Alzheimer's|Alzheimer's disease",
        "non-AD": "non-AD dementia",
        "dead": "dead|died|death|deceased|verstorben|décédé|fallecido",
        None: "unknown",
    }
)
YES_NO = codes({1: "1|yes|y|true|checked|ja|oui|sí", 0: "0|no|n|false|unchecked|nein|non|nee"})
_DEMENTED = (
    "dementia|demented|AD|incident dementia|converted|converter|conversion|progressed|progressor"
    "|pMCI|MCI-converter|MCI-c"
)
_NOT_DEMENTED = (
    "no dementia|nondemented|not demented|dementia-free|non-converter|not converted|non-progressor|stable"
    "|sMCI|MCI-stable|MCI-nc"
)
_DEAD = "dead|died|death|deceased|verstorben|décédé|fallecido"
_ALIVE = "alive|living|lebend|vivant|vivo"
_CENSORED = "censored|censor|no event|lost|lost to follow-up|withdrawn|withdrew|end of study|completed|moved"
_RACES = {
    "White": "White",
    "Black": "Black|Black or African American",
    "Asian": "Asian",
    "American Indian or Alaska Native": "Am Indian/Alaskan|American Indian or Alaskan Native",
    "Native Hawaiian or Pacific Islander": "Hawaiian/Other PI|Native Hawaiian or Other Pacific Islander"
    "|Native Hawaiian|Other Pacific Islander",
}
_LISTED_RACES = [label_key(each) for texts in _RACES.values() for each in texts.split("|") if "/" not in each]
_SEVERAL_RACES = ["".join(races) for size in (2, 3, 4) for races in permutations(_LISTED_RACES, size)]

_GENOTYPE_FORMS = ("{}/{}", "{}.{}", "e{}/e{}", "e{}/{}", "ε{}/ε{}", "ε{}/{}", "ɛ{}/ɛ{}", "APOE{}/{}", "APOE e{}/e{}")
APOE_GENOTYPE: Codes = {
    label_key(form.format(*pair)): pair.count("4") for pair in product("234", repeat=2) for form in _GENOTYPE_FORMS
}

SPELLINGS: Mapping[str, Codes] = {
    "apoe4": APOE_GENOTYPE,
    "diagnosis": DIAGNOSIS,
    "mci_stage": codes({"early": "early|EMCI", "late": "late|LMCI"}),
    "cause": codes(
        {
            "alzheimer": "alzheimer|Alzheimer's|Alzheimer's disease|AD",
            "other": "other|vascular|VaD|Lewy body|DLB|frontotemporal|FTD|Parkinson's|mixed",
            None: "unknown",
        }
    ),
    # One column may tell how follow-up ended, so each of these knows the other's words.
    "event": {**YES_NO, **codes({1: f"event|{_DEMENTED}", 0: f"{_NOT_DEMENTED}|{_CENSORED}|{_DEAD}|{_ALIVE}"})},
    "died": {**YES_NO, **codes({1: _DEAD, 0: f"{_ALIVE}|{_CENSORED}|{_DEMENTED}|{_NOT_DEMENTED}"})},
    "sex": codes(
        {
            "F": "F|female|woman|women|W|weiblich|femme|féminin|mujer|femenino|vrouw",
            "M": "M|male|man|men|männlich|homme|masculin|hombre|masculino",
            None: "unknown|O|other",
        }
    ),
    "marital_status": codes(
        {
            "married": "married|living as married|domestic partnership|civil partnership|cohabiting|partnered",
            "widowed": "widowed|widow|widower",
            "divorced": "divorced|separated|divorced/separated|separated/divorced",
            "never married": "never married|single",
            None: "unknown|other",
        }
    ),
    "cdr_global": codes({0: "none|normal", 0.5: "questionable|very mild", 1: "mild", 2: "moderate", 3: "severe"}),
    "field_strength": codes({"1.5T": "1.5|1.5T|1.5 Tesla|1.5 Tesla MRI", "3T": "3|3T|3.0T|3 Tesla|3 Tesla MRI"}),
    "race": {
        **dict.fromkeys(_SEVERAL_RACES, "More than one"),
        **codes({**_RACES, "More than one": "More than one|More than one race|Multiracial", None: "unknown"}),
    },
    "ethnicity": codes(
        {
            "Hispanic": "Hispanic|Hisp/Latino|Hispanic or Latino",
            "Not Hispanic": "Not Hispanic|Not Hisp/Latino|Not Hispanic or Latino",
            None: "unknown",
        }
    ),
}

# The terms of which diagnoses are composed, in the order in which they are looked for.
_TERMS = {
    "nondemented": r"(no|non|not|without|free of|keine|sin|pas de) ?demen\w*|dementia free|cind",
    "other cause": r"(non|not) ?(ad|alzheimer\w*)|vascular|vaskulare|lewy|fronto ?temporal|parkinson\w*|other",
    "CN": r"(no cognitive|subjective( cognitive| memory)?) (impairment|decline|complaints?|concerns?)|unimpaired"
    r"|no impairment|normal|healthy|controls?|preclinical|gesund|cn|nl|nc|hc|cu|nci|sm[ci]|sc[dic]",
    "MCI": r"(mild|minor) (neuro)?cognitive (impairment|disorder)|leichte kognitive \w+|(n?a|[spv])?mci"
    r"|(mild|minor) ncd|tcl|lkb|prodromal|f06 ?7|g31 ?84",
    "other dementia": r"vad|dlb|lbd|(bv)?ftd|pdd|f0[12]( ?[\dx]+)?",
    "dementia": r"demen(tia|ted|z|ce|cia|za|tie)|major (ncd|neurocognitive disorder)|f03( ?[\dx]+)?",
    "AD": r"alzheimer\w*|ad|dat|(f00|g30)( ?[\dx]+)?",
    "mixed": r"mixed",
    "": r"prob(able)?|poss(ible)?|very|mild|moderate|severe|early|late|onset|due|to|disease|with|in|of|the|type|s"
    r"|bod(y|ies)|non ?amnestic|amnestic|single|multi(ple)?|domain|a?etiology|cause|unknown|uncertain"
    r"|unspecified|nos|and|stable|cognitively|cognition|cognitive impairment|behaviou?ral|variant|incident|\d",
}
_TERM = re.compile("|".join(rf"\b(?P<term{at}>{terms})\b" for at, terms in enumerate(_TERMS.values())))

_NO_ANSWER = re.compile(
    r"((data|value|test|participant|patient|subject|system|user)? ?(missing|refus(ed|al)|declined)( data| value)?"
    r"|(refused|declined|prefer not) to (answer|say)|unknown|unk|no (answer|response|data)|(do ?n.?t|do not) know"
    r"|not (done|known|applicable|assessed|available|administered|collected|tested|asked|answered|recorded|measured)"
    r"|unable( to complete)?|n ?[adkr]|dk|dna)"
)
_DIGIT = re.compile(r"\d")
MISSING_CODES = (
    *(-9999, -999, -888, -777, -99, -98, -97, -88, -77, -66, *range(-9, 0), 7, 8, 9, 77, 88, *range(95, 100), 99.9),
    *(99.99, 777, 888, 888.8, *range(995, 1000), 999.9, 999.99, 7777, 8888, 9998, 9999, 99_999, 999_999),
)

YEARS_IN = {"years": 1, "months": 1 / 12, "weeks": 7 / DAYS_A_YEAR, "days": 1 / DAYS_A_YEAR}
_UNIT_WORDS = {"years": "y|yrs?|years?", "months": "m|mos?|mths?|months?", "weeks": "wks?|weeks?", "days": "days?"}
_BASELINE = "bl|bsl|base|baseline"
_ANY_UNIT = "|".join(_UNIT_WORDS.values())
_AMOUNT = r"(?:\d[._][27]?5(?!\d|_?[mwd])|\d{1,4})"
_FOLLOW_UP = r"(?:fu|follow_?up)"
TIMED_LABEL = (
    rf"{_BASELINE}|(?:{_FOLLOW_UP}_?)?(?:(?:{_ANY_UNIT})_?{_AMOUNT}|{_AMOUNT}_?(?:{_ANY_UNIT}))(?:_?{_FOLLOW_UP})?"
)
_PLANNED = re.compile(rf"(?:ses_|visit_)?({TIMED_LABEL})(?:_(?:visit|assessment|review|\(?arm_\d).*)?")


def _plain_words(label: str) -> str:
    letters = unicodedata.normalize("NFKD", label.casefold())
    return " ".join(re.findall(r"[^\W_]+", "".join(each for each in letters if not unicodedata.combining(each))))


def is_no_answer(label: str) -> bool:
    """Whether a label says only that there is no value, as "Not done" does and "Dementia, cause unknown" does not."""
    if _DIGIT.search(label):
        return False
    return all(_NO_ANSWER.fullmatch(_plain_words(part)) for part in re.split(r"(?<=\w\w) ?/ ?| or ", label))


@lru_cache(maxsize=4096)
def diagnosis_of(label: str) -> str | None:
    """The diagnosis that a label such as "Probable DLB" or "MCI due to AD" gives, or None if a word is in doubt."""
    if stated := DIAGNOSIS.get(label_key(label)):
        return None if "?" in label else str(stated)
    words = _plain_words(label)
    if "?" in label or len(words) > 100 or _TERM.sub("", words).strip() or re.search(r"(?<!due) to ", words):
        return None
    names = list(_TERMS)
    terms = {names[int(str(match.lastgroup).removeprefix("term"))] for match in _TERM.finditer(words)}
    stages = terms & {"CN", "MCI", "dementia"}
    if len(stages) > 1 or {"nondemented", "dementia"} <= terms:
        return None
    if milder := stages - {"dementia"} or terms & {"nondemented"}:
        return milder.pop()
    if not terms & {"dementia", "other dementia", "AD"}:
        return None
    is_other, is_alzheimer = bool(terms & {"other dementia", "other cause"}), "AD" in terms
    if "mixed" in terms or is_other == is_alzheimer:
        return "dementia"
    return "AD" if is_alzheimer else "non-AD"


def understood(name: str, labels: list[str]) -> Codes:
    """The usual spellings of a role's or a measure's values, with those of `labels` that can be worked out."""
    spellings = SPELLINGS.get(name, {})
    if name not in ("diagnosis", "cause"):
        return spellings
    causes = {"AD": "alzheimer", "non-AD": "other"}
    found = {label_key(label): diagnosis_of(label) for label in labels}
    if name == "cause":
        return {key: causes[each] for key, each in found.items() if each in causes} | dict(spellings)
    doubted = {label_key(label) for label in labels if "?" in label}
    return {key: each for key, each in (found | dict(spellings)).items() if each and key not in doubted}


@lru_cache(maxsize=4096)
def planned_years(label: str) -> float:
    """When a visit such as `baseline`, `m06`, `Year 2` or `12_months_arm_1` was planned for, or NaN."""
    match = _PLANNED.fullmatch(re.sub(r"[\s_-]+", "_", label.lower()))
    if not match:
        return math.nan
    unit = re.sub(rf"[\d._]|{_FOLLOW_UP}", "", match[1])
    amount = re.sub(r"^\D*|\D*$", "", match[1]).replace("_", ".")
    units = (name for name, words in _UNIT_WORDS.items() if re.fullmatch(words, unit))
    return next((float(amount) / (1 / YEARS_IN[name]) for name in units), 0)
