"""How cohorts spell diagnoses and categories. Keys are as `sheets.label_key` gives them, and None means missing."""

from __future__ import annotations

from collections.abc import Mapping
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
YES_NO = codes({1: "1|yes|y|true", 0: "0|no|n|false"})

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
    "event": YES_NO,
    "died": YES_NO,
    "sex": codes({"F": "F|female|woman", "M": "M|male|man", None: "unknown"}),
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
    "race": codes(
        {
            "White": "White",
            "Black": "Black|Black or African American",
            "Asian": "Asian",
            "American Indian or Alaska Native": "Am Indian/Alaskan|American Indian or Alaskan Native",
            "Native Hawaiian or Pacific Islander": "Hawaiian/Other PI|Native Hawaiian or Other Pacific Islander",
            "More than one": "More than one|More than one race|Multiracial",
            None: "unknown",
        }
    ),
    "ethnicity": codes(
        {
            "Hispanic": "Hispanic|Hisp/Latino|Hispanic or Latino",
            "Not Hispanic": "Not Hispanic|Not Hisp/Latino|Not Hispanic or Latino",
            None: "unknown",
        }
    ),
}

_GENOTYPES = [(first, second) for first in "234" for second in "234"]
APOE_GENOTYPE: Codes = {
    label_key(form.format(*pair)): pair.count("4") for pair in _GENOTYPES for form in ("{}{}", "{}/{}", "e{}/e{}")
}
