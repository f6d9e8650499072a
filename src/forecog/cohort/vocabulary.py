"""How cohorts spell diagnoses and categories. Keys are as `sheets.label_key` gives them, and None means missing."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from itertools import permutations, product
from typing import Any

from forecog.cohort.sheets import label_key

DIAGNOSES = ("CN", "MCI", "nondemented", "dementia", "dead")

Codes = Mapping[str, str | float | None]


def codes(spellings: Mapping[Any, str]) -> Codes:
    """Turn `{meaning: "one spelling|another"}` into a look-up by spelling."""
    return {label_key(text): meaning for meaning, texts in spellings.items() for text in texts.split("|")}


# EMCI, LMCI and AD say more than a stage. They are split into stage and detail once the visits are in order.
DIAGNOSIS = codes(
    {
        "CN": "CN|NL|NC|HC|CU|SMC|SCD|control|normal|cognitively normal|cognitively unimpaired"
        "|MCI to NL|Dementia to NL",
        "MCI": "MCI|aMCI|naMCI|sMCI|pMCI|mild cognitive impairment|NL to MCI|Dementia to MCI",
        "EMCI": "EMCI|early MCI",
        "LMCI": "LMCI|late MCI",
        "nondemented": "nondemented|not demented|no dementia",
        "dementia": "dementia|demented|DEM|MCI to Dementia|NL to Dementia",
        "AD": "AD|AD dementia|Alzheimer|Alzheimer's|Alzheimer's disease",
        "dead": "dead|died|death|deceased",
        None: "unknown",
    }
)
YES_NO = codes({1: "1|yes|y|true|checked", 0: "0|no|n|false|unchecked"})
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

SPELLINGS: Mapping[str, Codes] = {
    "diagnosis": DIAGNOSIS,
    "mci_stage": codes({"early": "early|EMCI", "late": "late|LMCI"}),
    "cause": codes(
        {
            "alzheimer": "alzheimer|Alzheimer's|Alzheimer's disease|AD",
            "other": "other|vascular|Lewy body|DLB|frontotemporal|FTD|Parkinson's",
            None: "unknown",
        }
    ),
    "event": {
        **YES_NO,
        **codes({1: "event|dementia|demented|converted|converter", 0: "censored|no event|no dementia|nondemented"}),
    },
    "died": {**YES_NO, **codes({1: "dead|died|deceased", 0: "alive|living|censored"})},
    "sex": codes({"F": "F|female|woman", "M": "M|male|man", None: "unknown|O|other"}),
    "marital_status": codes(
        {
            "married": "married|living as married|domestic partnership",
            "widowed": "widowed",
            "divorced": "divorced|separated",
            "never married": "never married|single",
            None: "unknown|other",
        }
    ),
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

_GENOTYPE_FORMS = ("{}/{}", "{}.{}", "e{}/e{}", "e{}/{}", "ε{}/ε{}", "ε{}/{}", "ɛ{}/ɛ{}", "APOE{}/{}", "APOE e{}/e{}")
APOE_GENOTYPE: Codes = {
    label_key(form.format(*pair)): pair.count("4") for pair in product("234", repeat=2) for form in _GENOTYPE_FORMS
}

# What a file's own labels say of a code that stands for no value.
NO_ANSWER = re.compile(
    r"missing|refus|unknown|declined|no (answer|response)|(don.?t|not) know|^(n/?a|dk)$"
    r"|not (done|applicable|assessed|available|administered|collected|tested|asked|answered|recorded)",
    re.IGNORECASE,
)
MISSING_CODES = (
    *(-9999, -999, -99, -88, -77, -9, -8, -7, -4, -1, 7, 8, 9, 77, 88, 95, 96, 97, 98, 99, 99.9, 99.99),
    *(777, 888, 888.8, 995, 996, 997, 998, 999, 999.9, 999.99, 7777, 8888, 9998, 9999, 99_999, 999_999),
)

_UNITS_A_YEAR = {"y|yrs?|years?": 1, "m|mos?|months?": 12, "wks?|weeks?": 365.25 / 7, "days?": 365.25}
_BASELINE = "bl|bsl|base|baseline"
_ANY_UNIT = "|".join(_UNITS_A_YEAR)
_AMOUNT = r"(?:\d[._][27]?5(?!\d|_?[mwd])|\d{1,4})"
TIMED_LABEL = rf"{_BASELINE}|(?:{_ANY_UNIT})_?{_AMOUNT}|{_AMOUNT}_?(?:{_ANY_UNIT})"


def planned_years(label: str) -> float:
    """When a visit such as `baseline`, `m06`, `Year 2` or `12_months_arm_1` was planned for."""
    words = re.sub(r"[\s_-]+", "_", label.lower())
    match = re.fullmatch(rf"(?:ses_|visit_|follow_?up_)?({TIMED_LABEL})(?:_(?:visit|follow_?up|\(?arm_\d).*)?", words)
    if not match:
        return math.nan
    unit, amount = re.sub(r"[\d._]", "", match[1]), re.sub(r"^\D*|\D*$", "", match[1]).replace("_", ".")
    return next((float(amount) / each for units, each in _UNITS_A_YEAR.items() if re.fullmatch(units, unit)), 0)
