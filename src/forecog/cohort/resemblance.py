"""How much a column's name looks like a measure's. It is only ever a reason to ask, never to read it as that."""

from __future__ import annotations

import re
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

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
    "centiloids": "amyloid",
    "diagnosis": "dx diag dementia demented",
}
# These say "diagnosis" only by themselves: a blood group and a smoking status are none.
_VAGUE_DIAGNOSIS = re.compile(r"(clinical|cognitive|cog|current|baseline)?(status|stage|group|state)")
_MOST_WORDS = 12
_GENERAL = {"total", "score", "test", "scale", "volume", "years", "visit", "cortex", "gyrus", "plasma", "status"}
_LETTERS = str.maketrans({"β": "beta", "ε": "e", "τ": "tau"})


def runs_of(column: str) -> set[str]:
    """Every run of whole words in a name, so that `CDR-SB (sum)` holds `cdrsb`, and `dosage` does not hold `age`."""
    words = _words(column)
    return {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}


def keys_of(measure: Measure) -> set[str]:
    """The names of a measure, spelt as `runs_of` spells them."""
    return {"".join(_words(name)) for name in (measure.name, measure.label, *measure.aliases)}


def resemblance(column: str, measure: Measure) -> float:
    """From 0 to 1. From `LIKELY` on, a person would suspect that `column` holds `measure`."""
    words, names = _words(column), [_words(name) for name in (measure.name, measure.label, *measure.aliases)]
    key, keys, runs = "".join(words), keys_of(measure), runs_of(column)
    if runs & keys:
        return 1 if key in keys else SURE
    # `protein_12` is not a misspelling of `protein_13`.
    numbers = [set(filter(str.isdecimal, name)) for name in (words, names[0])]
    if measure.modality == "other" and all(numbers) and numbers[0] != numbers[1]:
        return 0
    if measure.name == "diagnosis" and _VAGUE_DIAGNOSIS.fullmatch(key):
        return 0.85
    if runs.intersection(_HINTS.get(measure.name, "").split()) or _initials(words) in keys:
        return 0.85
    parts = [part for name in names for part in _telling(name)]
    shares_a_stem = any(part.startswith(word[:5]) or part in word for word in _telling(words) for part in parts)
    if shares_a_stem or key in map(_initials, names):
        return 0.8
    near = get_close_matches(key, keys, 1, LIKELY)
    return min(SequenceMatcher(None, key, near[0]).ratio(), 0.8) if near else 0


@lru_cache(maxsize=8192)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold().translate(_LETTERS)
    return tuple(name_key(word) for word in re.findall(r"[^\W\d_]+|\d+", spaced))[:_MOST_WORDS]


def _telling(words: tuple[str, ...]) -> list[str]:
    stems = (re.sub(r"(?<=....)(ing|er|ed|s)$", "", word) for word in words if word not in _GENERAL)
    return [stem for stem in stems if len(stem) > 3]


def _initials(words: tuple[str, ...]) -> str | None:
    return "".join(word[:1] for word in words) if len(words) > 2 else None
