"""How much a column's name looks like a measure's. It is only ever a reason to ask, never to read it as that."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from forecog.cohort.catalogue import Measure
from forecog.cohort.sheets import name_key

SURE, LIKELY = 0.9, 0.75

# Other words for a measure, in the field and in other languages, that share no letters with its names.
_HINTS = {
    "age": "alter edad eta idade leeftijd alder old born birth yob",
    "sex": "male female woman man geschlecht geslacht genero genre",
    "education": "school schooling yoe edu bildung scolarite escolaridad",
    "marital_status": "married widowed partner",
    "apoe4": "apoe e4 apolipoprotein genotype allele carrier",
    "mmse": "minimental folstein mms mmst",
    "moca": "montreal",
    "cdr_sb": "sob sb clinicaldementiarating",
    "cdr_global": "clinicaldementiarating",
    "adas11": "adas alzheimersdiseaseassessment",
    "adas13": "adas alzheimersdiseaseassessment",
    "ravlt_immediate": "avlt rey",
    "logical_memory_delayed": "lm lmii wms story",
    "digit_symbol": "dsst dst wais coding",
    "trails_b": "tmt tmtb",
    "faq": "pfeffer iadl",
    "hippocampus": "hc hcv hv hip hpc hipp",
    "whole_brain": "wb wbv tbv",
    "icv": "head skull",
    "abeta": "amyloid ab ab42 ab142 beta",
    "ptau": "phospho phosphorylated pt181",
    "tau": "ttau",
    "fdg": "glucose fluorodeoxyglucose",
    "av45": "amyloid",
    "diagnosis": "dx diag status stage group",
}
_GENERAL = {"total", "score", "test", "scale", "volume", "years", "visit", "cortex", "gyrus", "plasma", "status"}
_LETTERS = str.maketrans({"β": "beta", "ε": "e", "τ": "tau"})


def resemblance(column: str, measure: Measure) -> float:
    """From 0 to 1. From `LIKELY` on, a person would suspect that `column` holds `measure`."""
    words = _words(column)
    # Every run of whole words, so that `CDR-SB (sum)` holds `cdrsb`, and `dosage` does not hold `age`.
    runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
    names = [_words(name) for name in (measure.name, measure.label, *measure.aliases)]
    keys = {"".join(name) for name in names}
    if "".join(words) in keys:
        return 1
    if runs & keys:
        return SURE
    initials = {"".join(word[0] for word in each) for each in names if len(each) > 2}
    parts = {word for name in names for word in name if len(word) > 3 and word not in _GENERAL}
    if runs & {*_HINTS.get(measure.name, "").split()} or "".join(word[0] for word in words) in keys:
        return 0.85
    if "".join(words) in initials or any(
        word[:5] == part[: len(word)][:5] or word.startswith(part)
        for word in words
        for part in parts
        if len(word) > 3 and word not in _GENERAL
    ):
        return 0.8
    return min(max(SequenceMatcher(None, "".join(words), key).ratio() for key in keys), 0.85)


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold().translate(_LETTERS)
    return [name_key(word) for word in re.findall(r"[^\W\d_]+|\d+", spaced)]
