"""The experiments of Ho, Jeong and Kim (2023), and the figures that they published."""

from __future__ import annotations

from itertools import combinations, product

from forecog.model import Recipe
from forecog.study.papers.paper import Paper
from forecog.study.settings import Study

_PUBLISHED = [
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
_NEED_IMAGING = tuple(f"{encoder}-{fusion}" for encoder in _ENCODERS for fusion in ("aed", "concat"))[1:]

_EXPERIMENTS = {
    "Tables 2 and 3: time to dementia, and early against late MCI": ("span-aed", "cox", "logistic", "average"),
    "Table 4: encoder and fusion": ("span-aed", *_NEED_IMAGING),
    "Table 4: one modality at a time": tuple(f"{e}-{part}" for part in ("clinical", "imaging") for e in _ENCODERS),
    "Supplement: each combination of tissue and shape or texture": (_BEST_SET, *RADIOMICS_SETS),
}


def _recipe(study: Study, label: str) -> Recipe:
    plain = study.recipe("span-aed")
    if label == _BEST_SET:
        summary = "SPAN-AED with its radiomics set chosen inside each fold"
        candidates = tuple(RADIOMICS_SETS.values())
        return plain.with_settings({"imaging": "radiomics"}, candidates=candidates, label=label, summary=summary)
    if settings := RADIOMICS_SETS.get(label):
        summary = f"SPAN-AED on the {' and '.join(settings['kinds'])} of {', '.join(settings['tissues']).upper()}"
        return plain.with_settings(settings, label=label, summary=summary)
    return study.recipe(label)


SPAN_AED = Paper(
    "span-aed",
    "SPAN-AED",
    "Ho, Jeong and Kim, Scientific Reports, 2023",
    _PUBLISHED,
    _EXPERIMENTS,
    recipe=_recipe,
    needs=dict.fromkeys(_NEED_IMAGING, ("span-imaging", "There is no imaging to fuse. Add --imaging.")),
)
