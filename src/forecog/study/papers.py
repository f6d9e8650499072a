"""The two papers: their published figures, their experiments, and how their protocols differ from ours."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any, NamedTuple

from forecog.model import Recipe
from forecog.study.settings import Study

_YEARS = (0, 0.5, 1, 2)
_RMSE = {
    "ktmnet": (1.79, 2.10, 2.42, 2.97),
    "elastic-net": (1.84, 2.58, 2.91, 3.64),
    "svr": (1.75, 2.02, 2.52, 3.12),
    "random-forest": (1.74, 1.98, 2.36, 3.15),
    "ktmnet-direct": (5.93, 6.02, 5.855, 6.45),
    "ktmnet-dense": (1.84, 2.46, 2.50, 3.17),
    "ktmnet-gaussian": (2.19, 2.39, 2.63, 3.25),
    "ktmnet-scores-only": (1.74, 2.09, 2.46, 3.10),
}
# Two are left out, which Table 3 misprints.
_RMSE_SD = {
    "ktmnet": (0.12, 0.15, 0.28, 0.45),
    "elastic-net": (0.35, 0.34, 0.53, 0.56),
    "svr": (0.44, 0.53, None, 0.41),
    "random-forest": (None, 0.45, 0.36, 0.28),
    "ktmnet-direct": (1.29, 1.17, 1.30, 1.08),
    "ktmnet-dense": (0.15, 0.22, 0.25, 0.32),
    "ktmnet-gaussian": (0.20, 0.35, 0.29, 0.32),
    "ktmnet-scores-only": (0.13, 0.14, 0.19, 0.26),
}
_CORRELATION = {
    "ktmnet": (0.66, 0.71, 0.71, 0.75),
    "elastic-net": (0.71, 0.54, 0.51, 0.50),
    "svr": (0.42, 0.54, 0.54, 0.51),
    "random-forest": (0.78, 0.67, 0.73, 0.70),
    "ktmnet-direct": (0.52, 0.50, 0.51, 0.52),
    "ktmnet-dense": (0.62, 0.61, 0.58, 0.69),
    "ktmnet-gaussian": (0.56, 0.62, 0.62, 0.70),
}
_ACCURACY = {
    "ktmnet": (0.6685, 0.0377),
    "svm": (0.5849, 0.0401),
    "random-forest": (0.6028, 0.0283),
    "ktmnet-direct": (0.6098, 0.0307),
    "ktmnet-dense": (0.6442, 0.0437),
    "ktmnet-gaussian": (0.6316, 0.0513),
    "ktmnet-classes-only": (0.6553, 0.0375),
}
_CLASS_METRICS = ("precision", "recall", "f1", "auc")
_BY_CLASS = {
    "CN": ((0.7789, 0.0662), (0.7978, 0.0974), (0.7810, 0.0589), (0.94, None)),
    "MCI non-converter": ((0.6972, 0.0863), (0.6757, 0.0700), (0.6816, 0.0506), (0.84, None)),
    "MCI converter": ((0.4533, 0.0722), (0.5079, 0.0942), (0.4772, 0.0762), (0.83, None)),
    "dementia": ((0.7049, 0.0933), (0.5721, 0.0941), (0.6272, 0.1011), (0.94, None)),
}


class Reported(NamedTuple):
    """One of the authors' figures."""

    model: str
    metric: str
    value: float
    sd: float | None = None
    """Over folds."""
    horizon: float | None = None
    subgroup: str = ""


@dataclass(frozen=True)
class Paper:
    name: str
    """Also the name of its model."""
    title: str
    citation: str
    published: Sequence[Reported]
    experiments: Mapping[str, tuple[str, ...]]
    """Each of its tables and figures that compares models, by title. The headline comparison comes first."""
    recipe: Callable[[Study, str], Recipe] = Study.recipe
    """The recipe behind a label in `experiments`."""
    needs: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Models that are pointless if another cannot run: that other, and the reason to give."""
    authors_start: tuple[str, ...] = ()
    """The models that train from the authors' initialisation, where forecog's own differs. The full one is first."""
    grid: Sequence[Mapping[str, Any]] = ()
    """The settings that it searched, on `grid_share` of the people."""
    grid_share: float = 0.0
    other_scores: Mapping[str, str] = field(default_factory=dict)
    """The measures that it also forecast, by their labels."""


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


SPAN_AED: Paper = Paper(
    "span-aed",
    "SPAN-AED",
    "Ho, Jeong and Kim, Scientific Reports, 2023",
    [*_PUBLISHED, *(figure._replace(model=figure.model + _GLOROT) for figure in _PUBLISHED)],
    _EXPERIMENTS,
    recipe=_recipe,
    authors_start=_AUTHORS_START,
    needs=dict.fromkeys(_NEED_IMAGING, ("span-imaging", "There is no imaging to fuse. Add --imaging.")),
)


_KTMNET_PUBLISHED = [
    *(Reported(model, "accuracy", value, sd) for model, (value, sd) in _ACCURACY.items()),
    *(
        Reported(model, "mmse_rmse", value, sd, years)
        for model, values in _RMSE.items()
        for years, value, sd in zip(_YEARS, values, _RMSE_SD[model], strict=True)
    ),
    *(
        Reported(model, "mmse_correlation", value, horizon=years)
        for model, values in _CORRELATION.items()
        for years, value in zip(_YEARS, values, strict=True)
    ),
    *(
        Reported("ktmnet", metric, value, sd, subgroup=f"class={name}")
        for name, figures in _BY_CLASS.items()
        for metric, (value, sd) in zip(_CLASS_METRICS, figures, strict=True)
    ),
]

_KTMNET_EXPERIMENTS = {
    "Table 3: scores": ("ktmnet", "elastic-net", "svr", "random-forest", "carry-forward", "average"),
    "Table 4: classes": ("ktmnet", "svm", "random-forest", "logistic", "carry-forward", "average"),
    "Table 5: without tensorisation": ("ktmnet", "ktmnet-direct", "ktmnet-dense", "ktmnet-gaussian"),
    "Each task alone": ("ktmnet", "ktmnet-scores-only", "ktmnet-classes-only"),
    "Figures 7 and 8: sets of modalities": ("ktmnet-c1", "ktmnet-c2", "ktmnet-c3", "ktmnet-c4"),
}

KTMNET: Paper = Paper(
    "ktmnet",
    "KTMnet",
    "Tabarestani and others, Frontiers in Aging Neuroscience, 2022",
    _KTMNET_PUBLISHED,
    _KTMNET_EXPERIMENTS,
    grid=[{"filters": filters, "beta": beta} for filters in (8, 16, 32, 64, 128, 256) for beta in (10, 20, 200)],
    grid_share=0.15,
    other_scores={"ravlt": "ravlt_immediate", "adas11": "adas11"},
)
