"""The experiments of Ho, Jeong and Kim (2023), and the figures that they published."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations, product

from forecog.evaluation import Entrant
from forecog.study.lineup import with_settings
from forecog.study.settings import Study

TASK = "conversion"
CITATION = "Ho, Jeong and Kim, Scientific Reports, 2023"
PUBLISHED = [
    ("span-aed", "c_index", 0.846, None),
    ("span-aed", "brier", 0.132, None),
    ("span-aed", "accuracy", 0.8319, None),
    ("span-aed", "auc", 0.91, None),
    ("span-clinical", "c_index", 0.82, None),
    ("span-clinical", "mae_days", 454, None),
    ("ra-clinical", "c_index", 0.80, None),
    ("ra-clinical", "mae_days", 510, None),
]

_ENCODERS = ("span", "ra", "mlp")
_TISSUES = [tissues for count in (1, 2, 3) for tissues in combinations(("gm", "wm", "csf"), count)]
_KINDS = [("shape",), ("texture",), ("shape", "texture")]
RADIOMICS_SETS = {
    "-".join(("span", *tissues, *kinds)): {"imaging": "radiomics", "tissues": tissues, "kinds": kinds}
    for tissues, kinds in product(_TISSUES, _KINDS)
}
_BEST_SET = "span-best-radiomics"
NEED_IMAGING = tuple(f"{encoder}-{fusion}" for encoder in _ENCODERS for fusion in ("aed", "concat"))[1:]

EXPERIMENTS = {
    "Tables 2 and 3: time to dementia, and early against late MCI": ("span-aed", "cox", "logistic", "average"),
    "Table 4: encoder and fusion": ("span-aed", *NEED_IMAGING),
    "Table 4: one modality at a time": tuple(f"{e}-{part}" for part in ("clinical", "imaging") for e in _ENCODERS),
    "Supplement: each combination of tissue and shape or texture": (_BEST_SET, *RADIOMICS_SETS),
}


def entrant(label: str, study: Study) -> Entrant:
    if label == _BEST_SET:
        untuned = with_settings(study.entrant("span-aed"), {"imaging": "radiomics"}, label=label)
        summary = "SPAN-AED with its radiomics set chosen inside each fold"
        return replace(untuned, candidates=tuple(RADIOMICS_SETS.values()), summary=summary)
    if settings := RADIOMICS_SETS.get(label):
        summary = f"SPAN-AED on the {' and '.join(settings['kinds'])} of {', '.join(settings['tissues']).upper()}"
        return replace(with_settings(study.entrant("span-aed"), settings, label=label), summary=summary)
    return study.entrant(label)
