"""The experiments of Ho, Jeong and Kim (2023), and the figures that they published."""

from __future__ import annotations

from itertools import combinations, product

from forecog.model import Recipe
from forecog.study.papers.paper import Paper, Reported
from forecog.study.settings import Study

_PUBLISHED = [
    Reported("span-aed", "c_index", 0.846),
    Reported("span-aed", "brier", 0.132),
    Reported("span-aed", "accuracy", 0.8319),
    Reported("span-aed", "auc", 0.91),
    Reported("span-clinical", "c_index", 0.82),
    Reported("span-clinical", "mae_days", 454),
    Reported("ra-clinical", "c_index", 0.80),
    Reported("ra-clinical", "mae_days", 510),
]

_ENCODERS = ("span", "ra", "mlp")
_TISSUES = [tissues for count in (1, 2, 3) for tissues in combinations(("gm", "wm", "csf"), count)]
_KINDS = [("shape",), ("texture",), ("shape", "texture")]
RADIOMICS_SETS = {
    "-".join(("span", *tissues, *kinds)): {"imaging": "radiomics", "tissues": tissues, "kinds": kinds}
    for tissues, kinds in product(_TISSUES, _KINDS)
}
_BEST_SET = "span-best-radiomics"
_FUSED = tuple(f"{encoder}-{fusion}" for encoder in _ENCODERS for fusion in ("aed", "concat"))
_SINGLE = tuple(f"{encoder}-{part}" for part in ("clinical", "imaging") for encoder in _ENCODERS)
_GLOROT = "-glorot"
_AUTHORS_START = tuple(label + _GLOROT for label in (*_FUSED, *_SINGLE))
_NEED_IMAGING = tuple(label + start for start in ("", _GLOROT) for label in _FUSED[1:])

_HEADLINE = ("span-aed", "span-aed-glorot", "cox", "logistic", "average")
_EXPERIMENTS = {
    "Tables 2 and 3: time to dementia, and early against late MCI": _HEADLINE,
    "Table 4: encoder and fusion": _FUSED,
    "Table 4: one modality at a time": _SINGLE,
    "Table 4: every variant from the authors' initialisation": _AUTHORS_START,
    "Supplement: each combination of tissue and shape or texture": (_BEST_SET, *RADIOMICS_SETS),
}


def _recipe(study: Study, label: str) -> Recipe:
    if label in _AUTHORS_START:
        variant = study.recipe(label.removesuffix(_GLOROT))
        summary = f"{variant.summary}, from the authors' Glorot initialisation"
        return variant.with_settings({"start": "glorot"}, candidates=variant.candidates, label=label, summary=summary)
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
    [*_PUBLISHED, *(figure._replace(model=figure.model + _GLOROT) for figure in _PUBLISHED)],
    _EXPERIMENTS,
    recipe=_recipe,
    authors_start=_AUTHORS_START,
    needs=dict.fromkeys(_NEED_IMAGING, ("span-imaging", "There is no imaging to fuse. Add --imaging.")),
)
